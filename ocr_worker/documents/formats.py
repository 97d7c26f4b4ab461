"""What a file is, judged by its bytes alone."""

import contextlib
import itertools
import re

from ocr_worker.errors import CorruptDocument, UnsupportedFormat

# The packages that read a user's file. What they raise is taken for a fault of that file.
DECODERS = frozenset({"PIL", "pi_heif", "pypdf", "pypdfium2", "tifftools"})
# How far into a file a PDF may start.
HEAD_BYTES = 1 << 20
# A licence may stand before the root of an XML file.
XML_HEAD_BYTES = 1 << 16
SAFE_XML = {"resolve_entities": False, "no_network": True, "load_dtd": False}
_E_INVOICE = re.compile(
    r"\{urn:un:unece:uncefact:data:standard:CrossIndustryInvoice:100\}CrossIndustryInvoice"
    r"|\{urn:oasis:names:specification:ubl:schema:xsd:(Invoice|CreditNote)-2\}\1"
)
_SUPPORTED = "PDF, JPEG, PNG, WebP, TIFF, HEIC, AVIF, JPEG 2000, GIF or BMP"
_PDF = re.compile(rb"%PDF-\d\.\d")
_IMAGES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "AVIF": rb"....ftyp(?:avi[fs]|m[is]f1.{4,24}avi[fs])",
    "HEIF": rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
    "JPEG2000": rb"\x00\x00\x00\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
}
_AS_A_FOLDER = "read it with the command `ocr-worker` or with Client.parse_folder"
_CONTAINERS = {
    rb"PK\x03\x04.*?word/": f"a Word file. Convert it to PDF, or {_AS_A_FOLDER}",
    rb"PK\x03\x04.*?(?:xl/|ppt/|opendocument)|\{\\rtf": f"an office document. Convert it to PDF, or {_AS_A_FOLDER}",
    rb"\xd0\xcf\x11\xe0": f"an office document or an Outlook message. Convert it to PDF, or {_AS_A_FOLDER}",
    rb"\x78\x9f\x3e\x22": f"an email's winmail.dat. Send its attachments, or {_AS_A_FOLDER}",
    rb"PK\x03\x04.*?epub": "an e-book. Convert it to PDF",
    rb"PK\x03\x04": f"an archive. Unpack it and send each document, or {_AS_A_FOLDER}",
    rb"\x1f\x8b|Rar!|7z\xbc\xaf|.{257}ustar": "an archive. Unpack it, and send each document",
}
# An email's headers, up to one that no other kind of file has.
MAIL_START = (
    rb"(?i)\A(?:\xef\xbb\xbf)?(?:From [^\n]*\n)?(?:(?:[\w-]+:|[ \t])[^\n]*\n)*?(?:from|subject|received|delivered-to):"
)
_TEXTS = {
    MAIL_START: f"an email. Send its attachments, or {_AS_A_FOLDER}",
    rb"\A\x30.{1,5}\x06\x09\x2a\x86\x48": f"a signed or encrypted file. Unpack it, or {_AS_A_FOLDER}",
    rb"<svg": "an SVG drawing. Convert it to PDF or PNG",
    rb"<!doctype html|<html|<head|<body|<script": (
        "a web page, perhaps a login or an error page. Send a link that downloads the file itself"
    ),
    rb"\A\W{0,8}(?:<\?xml|[{\[])": "XML or JSON, perhaps an error message. Check the link",
    rb"\A\s*(?:data:|JVBERi|iVBORw|/9j/)": "base64 text, so it was encoded twice. Encode it once",
}


def identify(head: bytes) -> str:
    """The format's name as Pillow spells it, "PDF", or "XML" for an e-invoice."""
    if not head:
        raise CorruptDocument("the file is empty. Check that it was uploaded whole.")
    for name, magic in _IMAGES.items():
        if re.match(magic, head, re.DOTALL):
            return name
    # Before the search for a PDF, which an archive may hold uncompressed.
    for magic, what in _CONTAINERS.items():
        if re.match(magic, head, re.DOTALL):
            raise UnsupportedFormat(f"this is {what}.")
    if is_e_invoice(head):
        return "XML"
    if (start := pdf_start(head)) == 0 or (start > 0 and b"obj" in head[start : start + 2048]):
        return "PDF"
    for sign, what in _TEXTS.items():
        if re.search(sign, head[:2048], re.IGNORECASE):
            raise UnsupportedFormat(f"this is {what}.")
    raise UnsupportedFormat(f"the file's format is unknown. Send a {_SUPPORTED}.")


def is_e_invoice(head: bytes) -> bool:
    """Whether it is XML whose root is that of an invoice or a credit note in CII or UBL."""
    if b"<" not in head[:16]:
        return False
    # Imported here: few files are XML.
    from lxml import etree

    parser = etree.XMLPullParser(["start"], **SAFE_XML)
    with contextlib.suppress(etree.XMLSyntaxError):
        parser.feed(head[:XML_HEAD_BYTES])
    return any(_E_INVOICE.fullmatch(root.tag) for _, root in itertools.islice(parser.read_events(), 1))


def pdf_start(head: bytes) -> int:
    return match.start() if (match := _PDF.search(head)) else -1
