"""A whole result in the viewer."""

from collections.abc import Mapping, Sequence

from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves
from ocr_worker.output.reader import extraction_of, reading_of
from ocr_worker.output.schema import ParseResult, Result
from ocr_worker.output.stored import StoredResult
from ocr_worker.viewer.extract import record_html
from ocr_worker.viewer.page import page_html
from ocr_worker.viewer.templates import VIEWER_SCRIPTS, render_page


def result_html(
    title: str, stored: StoredResult, back: str | None, pictures: Mapping[int, str], pages: Sequence[Page] | None
) -> str:
    """`back` links to the index. `pictures` are data URLs by page number, and `pages` take the place of its own."""
    if isinstance(result := stored.result, ParseResult):
        reading = reading_of(result)
        pairs = zip(pages or reading.pages, result.page_info, strict=True)
        rendered = [page_html(page, info.verdict, pictures.get(page.number)) for page, info in pairs]
        summary, counts = reading.summary, {"page": len(rendered)}
    else:
        # Imported here, so that the client loads OpenCV only when it draws.
        from ocr_worker.rendering import pixels

        extraction = extraction_of(result)
        sizes = {number: pixels.decode(picture).shape[1::-1] for number, picture in pictures.items()}
        rendered = [record_html(extraction, index, sizes, pictures) for index in range(len(extraction.records))]
        summary, counts = extraction.summary, {"document": len(rendered)} if result.documents else {}
        counts["value"] = sum(1 for _ in leaves(result.data))
    return render_page(
        "result.html",
        title,
        VIEWER_SCRIPTS,
        result=result,
        back=back,
        counts=counts | {"warning": len(result.warnings)},
        part_read=part_read(result),
        findings=[(each, "") for each in summary.warnings],
        corrections=stored.provenance.corrections,
        rendered=rendered,
    )


def part_read(result: Result) -> str:
    """Empty unless only some of its document's pages were asked for."""
    return f"{result.pages:,} of {result.total_pages:,} pages read" if 0 < result.pages < result.total_pages else ""
