"""The id by which a stored decision names its doubt. It is the same in every review of the same reading."""

import hashlib

from ocr_worker.model.findings import Finding
from ocr_worker.model.pointers import leaves
from ocr_worker.model.results import Record

# The values of a rule that are offered: its last ones, which hold the total of a long sum.
_MOST_VALUES = 30


def short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def id_in_text(finding: Finding) -> str:
    return short_digest(finding.code, finding.page, finding.box, finding.text) if finding.box else finding.key


def offered_pointers(record: Record, finding: Finding) -> list[str]:
    values = dict(leaves(record.data)) if finding.all_pointers else {}
    return [pointer for pointer in finding.all_pointers if pointer in values][-_MOST_VALUES:]


def id_in_record(record: Record, finding: Finding) -> str:
    """A rule keeps its id while its values are corrected."""
    if not (finding.rule or finding.pointer or finding.box):
        return finding.key
    about = finding.rule or (finding.text, finding.box)
    return short_digest(finding.code, next(iter(record.pages), 1), about, offered_pointers(record, finding))
