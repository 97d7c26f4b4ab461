"""What we last wrote for one document, or for one file that shows many. Anything else is someone's work."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ocr_worker.documents.source import file_digest
from ocr_worker.output.corrections import Correction
from ocr_worker.output.schema import Model
from ocr_worker.output.stored import FORMAT_VERSION
from ocr_worker.wire import encode


class Output(Model):
    # Empty if it is not known.
    sha256: str = ""
    # A digest of what it was made from. The file is stale once that has changed.
    made_from: str = ""


class Manifest(Model):
    format_version: int = FORMAT_VERSION
    # By their names in the store.
    files: dict[str, Output] = {}
    # For a workbook: the folder whose rows it has.
    shows: str = ""
    # While its files are being replaced: the digests of the new ones, which are ours too.
    being_written: list[str] = []


def id_of(name: str) -> str:
    """Under which the state of the result or the file of this name is kept."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:24]


def digest_of(content: bytes | Path) -> str:
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else file_digest(content)


def changes_digest(corrections: Iterable[Correction]) -> str:
    """What a document's files are made from, beside its reading."""
    changes = [[each.page, each.pointer, each.old, each.new] for each in corrections if each.old != each.new]
    return digest_of(encode(changes))[:16]
