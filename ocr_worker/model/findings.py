"""What a result's warnings can say. docs/errors.md explains each code."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ocr_worker.model.boxes import Box

# A note needs nothing done. A person should look at a doubt. A loss makes the result incomplete.
Severity = Literal["note", "doubt", "loss"]
# What it is about:
# - "page": the reading of a page. A page with such a loss is read again by the next run.
# - "file": the source or the request as a whole.
# - "job": a limit of one job. The client gets the rest with further jobs, and does not pass it on.
# - "outputs" and "pdf": it arises anew whenever the outputs, or the searchable PDF, are written.
Scope = Literal["page", "file", "job", "outputs", "pdf"]


class Kind(NamedTuple):
    severity: Severity
    scope: Scope = "page"
    # The report and the summary count it under this name.
    counted_as: str = ""
    # Its box holds print that the text lacks, which a person can type in.
    lacks_text: bool = False
    # Some print was compared with nothing, so the verdict cannot be "verified".
    leaves_unchecked: bool = False


# Every verdict, colour, list and question of the review follows from this table. The review asks in its order.
KINDS = {
    "page_failed": Kind("loss"),
    "region_failed": Kind("loss"),
    "region_truncated": Kind("loss"),
    "glyphs_missing": Kind("loss"),
    "page_damaged": Kind("loss"),
    "items_dropped": Kind("loss"),
    "schema_unmet": Kind("loss"),
    "evidence_failed": Kind("loss"),
    "attachments_unread": Kind("loss", "file"),
    "not_drawn": Kind("loss", "file"),
    "deadline": Kind("loss", "job"),
    "pages_dropped": Kind("loss", "job"),
    "pdf_failed": Kind("loss", "pdf"),
    "pdf_dropped": Kind("loss", "pdf"),
    "number_doubted": Kind("doubt", counted_as="doubted number"),
    "number_missing": Kind("doubt", counted_as="missing number", lacks_text=True),
    "number_mismatch": Kind("doubt"),
    "cell_misplaced": Kind("doubt"),
    "several_documents": Kind("doubt"),
    "row_missing": Kind("doubt", counted_as="missing row"),
    "other_value_printed": Kind("doubt"),
    "values_disagree": Kind("doubt"),
    "date_ambiguous": Kind("doubt"),
    "no_evidence": Kind("doubt"),
    "check_failed": Kind("doubt", counted_as="failed check"),
    "check_not_run": Kind("doubt"),
    "duplicate": Kind("doubt", counted_as="duplicate"),
    "word_doubted": Kind("doubt"),
    "strike_unsure": Kind("doubt"),
    "words_without_ink": Kind("doubt"),
    "ink_without_words": Kind("doubt", lacks_text=True),
    "unread_ink": Kind("doubt", lacks_text=True),
    "region_empty": Kind("doubt"),
    "no_text": Kind("doubt"),
    "downscaled": Kind("doubt"),
    "rotation_unsure": Kind("doubt"),
    "table_malformed": Kind("doubt", "outputs"),
    "correction_unplaced": Kind("doubt", "outputs"),
    "pages_unassigned": Kind("doubt", "file"),
    "frames_ignored": Kind("doubt", "file"),
    "xfa_form": Kind("doubt", "file"),
    "changes_accepted": Kind("doubt", "file"),
    "cells_cut_off": Kind("doubt", "file"),
    "date_is_today": Kind("doubt", "file"),
    "e_invoice_unread": Kind("doubt", "file"),
    "number_corrected": Kind("note"),
    "date_corrected": Kind("note"),
    "read_again": Kind("note"),
    "read_whole": Kind("note"),
    "region_retried": Kind("note"),
    "text_layer_unused": Kind("note"),
    "internal": Kind("note"),
    "numbers_unchecked": Kind("note", "file", leaves_unchecked=True),
    "no_confidence": Kind("note", "file"),
    "unknown_field": Kind("note", "file"),
    "prompt_unused": Kind("note", "file"),
    "pages_past_end": Kind("note", "outputs"),
    "pages_unjoined": Kind("note", "outputs"),
    "signature_invalidated": Kind("note", "pdf"),
    "text_layer_replaced": Kind("note", "pdf"),
    "text_layer_kept": Kind("note", "pdf"),
    "upload_failed": Kind("note", "job"),
    "raw_dropped": Kind("note", "job"),
    "figures_dropped": Kind("note", "job"),
    "warnings_dropped": Kind("note", "job"),
    "output_cut": Kind("note", "job"),
}
# A code from a newer worker.
_UNKNOWN = Kind("doubt")


@dataclass(frozen=True)
class Candidate:
    page: int
    value: Any


@dataclass(frozen=True)
class Gap:
    # The nearest word in the same printed row, and how many equal words come before it in its region.
    word: str
    occurrence: int
    # Whether the print follows that word. In a table it may belong in an empty cell, so many cells on.
    follows: bool
    cells: int = 0


@dataclass(frozen=True)
class Finding:
    """One warning. What its message quotes is also in its fields, so no code needs to read the message."""

    code: str
    message: str
    page: int | None = None
    region: int | None = None
    box: Box | None = None
    # The index of its first word in its region, its words as the model wrote them, and another reading of them.
    word: int | None = None
    text: str | None = None
    second_reading: str | None = None
    # In an extraction: the value that it is about, with what each page gave for it; or a rule, with its values.
    pointer: str | None = None
    candidates: tuple[Candidate, ...] | None = None
    rule: str | None = None
    pointers: tuple[str, ...] | None = None
    # For a row that a list lacks: the pointer that its item would have. `candidates` has that item.
    missing_at: str | None = None
    # For print that a region's text lacks: where in that text it belongs.
    gap: Gap | None = None
    # In an extraction that is split: the index of its document.
    document: int | None = None
    # A person has looked at this doubt and accepted it.
    settled: bool = False

    @property
    def kind(self) -> Kind:
        return KINDS.get(self.code, _UNKNOWN)

    @property
    def severity(self) -> Severity:
        return "note" if self.settled else self.kind.severity

    @property
    def key(self) -> str:
        """The same only for the same finding, with the same values, at the same place."""
        place = (self.page, self.region, self.box, self.pointer, self.pointers)
        return hashlib.sha256(repr((self.code, self.message, place)).encode(errors="replace")).hexdigest()[:16]

    @property
    def all_pointers(self) -> tuple[str, ...]:
        return self.pointers or (() if self.pointer is None else (self.pointer,))


def has_loss(findings: Iterable[Finding]) -> bool:
    return any(each.severity == "loss" for each in findings)


def with_settled(findings: Iterable[Finding], accepted: Collection[str]) -> tuple[Finding, ...]:
    """`accepted` are the keys of the doubts that a person has accepted."""
    return tuple(
        replace(each, settled=True) if accepted and each.severity == "doubt" and each.key in accepted else each
        for each in findings
    )
