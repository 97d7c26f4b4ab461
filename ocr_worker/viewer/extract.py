"""An extract result in the viewer: each value beside the place where it is printed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from html import escape

from ocr_worker.export.rebuild import rebuild_extraction
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import leaves, shown, unsupported_values
from ocr_worker.model.results import Record
from ocr_worker.viewer.document import (
    Numbered,
    box_html,
    corrections_html,
    header,
    sides,
    warning_boxes,
    warning_notes,
    without_places,
)
from ocr_worker.wire import Json

_OUTCOMES = {True: "<span class=fine>passed</span>", False: "<b class=bad>failed</b>", None: "a value is missing"}


def extract_html(
    title: str, result: Json, back: str | None, sizes: Mapping[int, tuple[int, int]], pictures: Mapping[int, str]
) -> str:
    """The page's body. `sizes` has the width and height of each page to show."""
    extraction, count = rebuild_extraction(result), sum(1 for _ in leaves(result["data"]))
    counts = {"value": count, "warning": len(result.get("warnings", ()))}
    is_split = extraction.separators is not None
    parts = [
        header(title, result, ({"document": len(extraction.records)} if is_split else {}) | counts, back),
        warning_notes(without_places(extraction.summary.warnings)),
        corrections_html(result),
        f"<p>Separators: page {format_ranges(extraction.separators)}</p>" if extraction.separators else "",
    ]
    for number, record in enumerate(extraction.records, 1):
        parts += [f'<h2 class="document">Document {number}, page {format_ranges(record.pages)}</h2>'] * is_split
        own = {page: sizes.get(page, (3, 4)) for page in record.pages} if is_split else sizes
        parts += _record_html(record, number, own, pictures)
    return "".join(parts)


def _record_html(
    record: Record, number: int, sizes: Mapping[int, tuple[int, int]], pictures: Mapping[int, str]
) -> Iterator[str]:
    evidence, unsupported = record.evidence, set(unsupported_values(record.data, dict(record.evidence)))
    by_pointer: dict[str, list[Numbered]] = defaultdict(list)
    by_page: dict[int | None, list[Numbered]] = defaultdict(list)
    boxes: dict[int | None, str] = defaultdict(str)
    texts: dict[int | None, str] = defaultdict(str)
    in_failed_rules = {pointer for each in record.warnings for pointer in each.pointers or ()}
    for index, warning in enumerate(record.warnings):
        name = f"{number}-w{index}"
        # A rule's note stands at the last of its values, and it has a box at each.
        pointer = warning.pointer or next(reversed(warning.pointers or ()), None)
        (by_pointer[pointer] if pointer else by_page[warning.page if warning.page in sizes else None]).append(
            (warning, name)
        )
        boxes[warning.page] += warning_boxes([(warning, name)])
        for place in filter(None, map(evidence.get, warning.pointers or ())):
            boxes[place["page"]] += warning_boxes([(replace(warning, box=place["bbox_2d"]), name)])
    for index, (pointer, value) in enumerate(leaves(record.data)):
        place, pair = evidence.get(pointer), f'data-region="{number}-{index}"'
        is_warned = pointer in unsupported or pointer in in_failed_rules or bool(by_pointer[pointer])
        classes, page = "warned" if is_warned else "text" if place else "image", place["page"] if place else None
        if place:
            boxes[page] += box_html(place["bbox_2d"], "box value text", pair)
        # The first releases gave such a warning no pointer.
        note = escape(pointer) + " · stands nowhere in the text" * (pointer in unsupported and not by_pointer[pointer])
        texts[page] += (
            f'<div class="region {classes}" {pair} tabindex="0"><small>{note}</small>'
            f'<div dir="auto">{escape(shown(value))}</div>{warning_notes(by_pointer[pointer])}</div>'
        )
    yield warning_notes(each for each in by_page[None] if each[0].code != "no_evidence")
    yield from (
        f'<p class="rule"><code>{escape(each["rule"])}</code> {_OUTCOMES[each["passed"]]}</p>' for each in record.checks
    )
    yield f"<section><h2>Without a place</h2>{texts[None]}</section>" if texts[None] else ""
    for page in sorted({*sizes, *filter(None, texts)}):
        both = sides(*sizes.get(page, (3, 4)), pictures.get(page), boxes[page], texts[page])
        yield f'<section id="page-{int(page)}"><h2>Page {int(page)}</h2>{warning_notes(by_page[page])}{both}</section>'
