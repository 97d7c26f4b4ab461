"""The warnings that a result can carry. docs/errors.md explains each code."""

from dataclasses import dataclass
from typing import Literal

from ocr_worker.model.boxes import Box

Code = Literal[
    "unknown_field",
    "prompt_unused",
    "pages_past_end",
    "frames_ignored",
    "xfa_form",
    "attachments_unread",
    "glyphs_missing",
    "page_damaged",
    "downscaled",
    "rotation_unsure",
    "page_failed",
    "read_whole",
    "unread_ink",
    "words_without_ink",
    "ink_without_words",
    "read_again",
    "no_text",
    "table_malformed",
    "region_retried",
    "region_empty",
    "region_truncated",
    "region_failed",
    "text_layer_unused",
    "number_mismatch",
    "number_doubted",
    "number_missing",
    "number_corrected",
    "numbers_unchecked",
    "check_failed",
    "schema_unmet",
    "pages_unassigned",
    "correction_unplaced",
    "deadline",
    "upload_failed",
    "raw_dropped",
    "figures_dropped",
    "pages_dropped",
    "pdf_failed",
    "pdf_dropped",
    "signature_invalidated",
    "text_layer_replaced",
    "text_layer_kept",
    "changes_accepted",
    "cells_cut_off",
    "date_is_today",
    "not_drawn",
    "warnings_dropped",
    "output_cut",
    "values_disagree",
    "items_dropped",
    "no_evidence",
    "evidence_failed",
    "no_confidence",
    "pages_unjoined",
    "internal",
]
# Something was left unread or undelivered, though every page may have been read.
LEFT_UNREAD: frozenset[Code] = frozenset(
    {"attachments_unread", "items_dropped", "evidence_failed", "pdf_failed", "pdf_dropped", "schema_unmet", "not_drawn"}
)
# The model was shown only a part of the page.
PARTLY_DRAWN: frozenset[Code] = frozenset({"glyphs_missing", "page_damaged"})
MAKE_INCOMPLETE: frozenset[Code] = (
    LEFT_UNREAD
    | PARTLY_DRAWN
    | frozenset[Code]({"page_failed", "region_failed", "region_truncated", "deadline", "pages_dropped"})
)
OF_THE_PDF: frozenset[Code] = frozenset({"signature_invalidated", "text_layer_replaced", "text_layer_kept"})
# These tell of the request, or of a fault that was mended. They cast no doubt on the text.
HARMLESS: frozenset[Code] = OF_THE_PDF | frozenset[Code](
    {"unknown_field", "prompt_unused", "pages_past_end", "text_layer_unused", "read_again", "number_corrected"}
)


@dataclass(frozen=True)
class JobWarning:
    code: Code
    message: str
    page: int | None = None
    region: int | None = None
    box: Box | None = None
    # For a number: its index among its region's words, the word as the model wrote it, and as the second reader has it.
    word: int | None = None
    text: str | None = None
    second_reading: str | None = None
    # In an extraction: the value that it is about, or the values of a rule.
    pointer: str | None = None
    pointers: tuple[str, ...] | None = None
    # In an extraction that is split: the index of its document.
    document: int | None = None
