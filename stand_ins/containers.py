"""Zip files, emails, portfolios and office documents, made for a test."""

import io
import zipfile
from email.message import EmailMessage

import pypdf


def zip_file(members):
    """`members` are pairs of a name and bytes, or a dict of them."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content)
    return file.getvalue()


def email(attachments):
    message = EmailMessage()
    message["Subject"] = "Scans"
    message.set_content("Here they are.")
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
