"""The page that lists a folder's documents, worst first."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ocr_worker.model.findings import Finding
from ocr_worker.model.verdicts import Verdict, urgency
from ocr_worker.output.schema import ParseResult, Result
from ocr_worker.viewer.page import LOW_CONFIDENCE
from ocr_worker.viewer.result import part_read
from ocr_worker.viewer.templates import render_page

# The script shows this many more at a time.
_SHOWN_AT_FIRST = 500


@dataclass(frozen=True)
class IndexRow:
    name: str
    verdict: Verdict
    # To its own page, if it has one.
    link: str | None = None
    pages: int = 0
    # Its doubts and losses.
    findings: Sequence[Finding] = ()
    error: str = ""
    # Such as "1 of 10 pages read".
    part_read: str = ""
    # Those with a low confidence.
    unsure_pages: Sequence[int] = ()

    def showing(self, result: Result) -> "IndexRow":
        layout = result.layout_json if isinstance(result, ParseResult) else itertools.repeat(())
        unsure = [
            info.page
            for info, regions in zip(result.page_info, layout, strict=False)
            if any(
                each is not None and each < LOW_CONFIDENCE
                for each in (info.confidence, *(one.confidence for one in regions))
            )
        ]
        findings = [each for each in result.findings() if each.severity != "note"]
        pages = result.pages or len(result.page_info)
        return replace(self, pages=pages, findings=findings, part_read=part_read(result), unsure_pages=unsure)

    @property
    def first_page(self) -> int | None:
        """The first that needs a look."""
        return min([each.page for each in self.findings if each.page] or self.unsure_pages, default=None)

    @property
    def why(self) -> str:
        codes = Counter([*(each.code for each in self.findings), *("low confidence" for _ in self.unsure_pages)])
        listed = ", ".join(f"{code} ×{count}" if count > 1 else code for code, count in codes.items())
        place = f"(from page {self.first_page})" if self.first_page else ""
        return " ".join(filter(None, [self.error, self.part_read, listed, place]))


def index_html(title: str, documents: Sequence[IndexRow], passed_over: Sequence[tuple[str, str]]) -> str:
    """`passed_over` has each such file, with the reason."""

    def rank(row: IndexRow) -> tuple[object, ...]:
        verdict, *counts = urgency(row.verdict, row.findings)
        return verdict, not row.error, counts, -len(row.unsure_pages), not row.part_read, row.name

    rows = sorted(documents, key=rank)
    counts, scripts = Counter(each.verdict for each in rows), ("words.js", "index.js")
    return render_page(
        "index.html", title, scripts, rows=rows, counts=counts, passed_over=passed_over, step=_SHOWN_AT_FIRST
    )
