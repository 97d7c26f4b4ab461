"""Zip files, emails, portfolios and office documents, made for a test."""

import io
import struct
import zipfile
from email.message import EmailMessage

import pypdf
from asn1crypto.cms import ContentInfo


def zip_file(members):
    """`members` are pairs of a name and bytes, or a dict of them."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content)
    return file.getvalue()


def email(attachments, text=""):
    message = EmailMessage()
    message["Subject"] = "Scans"
    message.set_content(text)
    for name, content in attachments.items():
        if isinstance(content, EmailMessage):
            message.add_attachment(content)
        else:
            message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def portfolio(cover, attachments):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(cover))
    for name, content in attachments.items():
        writer.add_attachment(name, content)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def open_document(body, kind="text"):
    namespaces = {name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0" for name in ("office", "text")}
    namespaces |= {
        "draw": "urn:oasis:names:tc:opendocument:xmlns:drawing:1.0",
        "svg": "urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0",
        "xlink": "http://www.w3.org/1999/xlink",
    }
    declared = " ".join(f'xmlns:{name}="{address}"' for name, address in namespaces.items())
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    content = (
        f'<office:document-content {declared} office:version="1.2">'
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    entries = "".join(
        f'<m:file-entry m:full-path="{name}" m:media-type="{media_type if name == "/" else "text/xml"}"/>'
        for name in ("/", "content.xml")
    )
    manifest = f'<m:manifest xmlns:m="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0">{entries}</m:manifest>'
    return zip_file({"mimetype": media_type, "META-INF/manifest.xml": manifest, "content.xml": content})


def word_file(*pages):
    """With one line of text on each page."""
    schemas = "http://schemas.openxmlformats.org"
    page_break = '<w:p><w:r><w:br w:type="page"/></w:r></w:p>'
    body = page_break.join(
        f'<w:p><w:r><w:rPr><w:sz w:val="32"/></w:rPr><w:t>{text}</w:t></w:r></w:p>' for text in pages
    )
    main_type = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    return zip_file(
        {
            "[Content_Types].xml": f'<Types xmlns="{schemas}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Override PartName="/word/document.xml" ContentType="{main_type}"/></Types>',
            "_rels/.rels": f'<Relationships xmlns="{schemas}/package/2006/relationships"><Relationship Id="a" '
            f'Type="{schemas}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
            "</Relationships>",
            "word/document.xml": f'<w:document xmlns:w="{schemas}/wordprocessingml/2006/main">'
            f"<w:body>{body}</w:body></w:document>",
        }
    )


def zip_with_names(names, content):
    """`names` are pairs of a name's bytes, which are not marked as UTF-8, and an extra field."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for number, (name, extra) in enumerate(names):
            (entry := zipfile.ZipInfo(chr(ord("A") + number) * len(name))).extra = extra
            archive.writestr(entry, content(number))
    data = file.getvalue()
    for number, (name, _) in enumerate(names):
        data = data.replace(chr(ord("A") + number).encode() * len(name), name)
    return data


def winmail(attachments, rtf=b""):
    """By their names, in Windows' western code page. `rtf` is its text, compressed."""

    def record(level, kind, data):
        return struct.pack("<BII", level, kind, len(data)) + data + struct.pack("<H", sum(data) & 0xFFFF)

    records = [record(1, 0x89006, struct.pack("<I", 0x10000)), record(1, 0x69007, struct.pack("<II", 1252, 0))]
    if rtf:
        records.append(
            record(1, 0x69003, struct.pack("<IIII", 1, 0x10090102, 1, len(rtf)) + rtf + bytes(-len(rtf) % 4))
        )
    for name, content in attachments.items():
        records += [record(2, 0x69002, bytes(14)), record(2, 0x18010, name.encode("cp1252") + b"\0")]
        records.append(record(2, 0x6800F, content))
    return b"\x78\x9f\x3e\x22\x01\x00" + b"".join(records)


def pkcs7(content, *, encrypted=False):
    """With no signer: nothing here verifies one."""
    if encrypted:
        inner = {
            "content_type": "data",
            "content_encryption_algorithm": {"algorithm": "aes128_cbc"},
            "encrypted_content": content,
        }
        body = {"version": "v0", "recipient_infos": [], "encrypted_content_info": inner}
    else:
        inner = {"content_type": "data", "content": content}
        body = {"version": "v1", "digest_algorithms": [], "encap_content_info": inner, "signer_infos": []}
    return ContentInfo({"content_type": "enveloped_data" if encrypted else "signed_data", "content": body}).dump()


def outlook_message(attachments, content_type="", streams=None):
    """An attachment is bytes, or a dict of the attachments of a message inside it."""

    def tree(own):
        found = {"__properties_version1.0": bytes(32)}
        for number, (name, content) in enumerate(own.items()):
            data = (
                {"__substg1.0_3701000D": tree(content)}
                if isinstance(content, dict)
                else {"__substg1.0_37010102": content}
            )
            texts = {"__substg1.0_3707001F": name, "__substg1.0_370E001F": content_type}
            data |= {stream: text.encode("utf-16-le") for stream, text in texts.items() if text}
            found[f"__attach_version1.0_#{number:08X}"] = data
        return found

    return _compound_file(tree(attachments) | (streams or {}))


def _compound_file(tree):
    """Microsoft's container of streams, for up to 64 kB."""
    end, free, sectors, entries = 0xFFFFFFFE, 0xFFFFFFFF, {512: ([], []), 64: ([], [])}, []

    def store(data, size):
        pieces, links = sectors[size]
        start, count = len(pieces), -(-len(data) // size)
        pieces += [data[at : at + size].ljust(size, b"\0") for at in range(0, len(data), size)]
        links += [*range(start + 1, start + count), end][:count]
        return start if count else end

    def add(name, content, kind):
        entries.append(entry := {"name": name, "kind": kind, "right": free, "child": free, "start": 0, "size": 0})
        if isinstance(content, bytes):
            entry |= {"start": store(content, 64 if len(content) < 4096 else 512), "size": len(content)}
            return entry
        before, link = entry, "child"
        for inner, value in content.items():
            before[link] = len(entries)
            before, link = add(inner, value, 2 if isinstance(value, bytes) else 1), "right"
        return entry

    root, (small, small_links) = add("Root Entry", tree, 5), sectors[64]
    root |= {"start": store(b"".join(small), 512), "size": 64 * len(small)}
    small_table = struct.pack(f"<{len(small_links)}I", *small_links)
    small_start = store(small_table.ljust(-(-len(small_table) // 512) * 512, b"\xff"), 512)
    listing = b"".join(
        struct.pack(
            "<64sHBBIII36xIQ",
            each["name"].encode("utf-16-le"),
            2 * len(each["name"]) + 2,
            each["kind"],
            1,
            free,
            each["right"],
            each["child"],
            each["start"],
            each["size"],
        )
        for each in entries
    )
    listing_start, (pieces, links) = store(listing, 512), sectors[512]
    head = struct.pack(
        "<8s16xHHHHH10xIIIIIIIII",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        62,
        3,
        0xFFFE,
        9,
        6,
        1,
        listing_start,
        0,
        4096,
        small_start,
        -(-len(small_table) // 512),
        end,
        0,
        len(pieces),
    )
    table = struct.pack(f"<{len(links) + 1}I", *links, 0xFFFFFFFD)
    return head.ljust(512, b"\xff") + b"".join(pieces) + table.ljust(512, b"\xff")
