"""The text and the files inside an email, whichever format it has."""

from pathlib import Path

from ocr_worker.errors import CorruptDocument
from ocr_worker.inputs.containers import Member
from ocr_worker.inputs.mail_text import with_own_text
from ocr_worker.inputs.mime import DAMAGE, in_message, is_wrapped_mail, unwrapped
from ocr_worker.inputs.outlook import in_outlook_message

OLE_START = b"\xd0\xcf\x11\xe0"


def email_members(path: Path, name: str) -> list[Member]:
    data = path.read_bytes()
    try:
        if data.startswith(OLE_START):
            return list(in_outlook_message(data))
        return list(with_own_text(unwrapped(data, name) if is_wrapped_mail(data) else in_message(data), {}))
    except DAMAGE:
        raise CorruptDocument("this email is damaged. Save it again.") from None
