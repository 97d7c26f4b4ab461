"""Text files as people's editors save them."""

import codecs
import json
from pathlib import Path
from typing import Any

from ocr_worker.errors import InvalidInput


def read_text(path: Path) -> str:
    """Read UTF-8 or UTF-16, with or without a byte order mark, or Windows-1252."""
    try:
        data = path.read_bytes()
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            text = data.decode("utf-16")
        elif b"\0" in data[:2]:
            text = data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
        else:
            try:
                text = data.decode("utf-8-sig")
            except UnicodeDecodeError:
                text = data.decode("cp1252")
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not a text file. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{path} is not valid JSON, at line {error.lineno}: {error.msg}.") from None
