"""One document of an extraction in the viewer: each value beside the place where it is printed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ocr_worker.model.findings import Finding
from ocr_worker.model.pointers import leaves
from ocr_worker.model.results import Extraction
from ocr_worker.viewer.templates import render
from ocr_worker.wire import Json

# A finding, and the name that ties its text to its boxes.
_Named = list[tuple[Finding, str]]


def record_html(
    extraction: Extraction, index: int, sizes: Mapping[int, tuple[int, int]], pictures: Mapping[int, str]
) -> str:
    """`sizes` has the width and height of each page that has a picture."""
    record, is_split = extraction.records[index], extraction.separators is not None
    data, evidence = dict(leaves(record.data)), record.evidence
    pages = {*(record.pages if is_split else sizes), *(place["page"] for place in evidence.values() if place)}
    at_value, on_page, flags = defaultdict[str, _Named](list), defaultdict[int | None, _Named](list), defaultdict(list)
    for number, finding in enumerate(record.warnings):
        named, pointers = (finding, f"{index + 1}-w{number}"), [each for each in finding.all_pointers if each in data]
        # A rule's text stands at the last of its values, and it has a box at each.
        (at_value[pointers[-1]] if pointers else on_page[finding.page if finding.page in pages else None]).append(named)
        flags[finding.page].append(named)
        for place in () if finding.box else filter(None, map(evidence.get, pointers)):
            flags[place["page"]].append((replace(finding, box=place["bbox_2d"]), named[1]))
    doubted = {pointer for each in record.warnings if each.severity != "note" for pointer in each.all_pointers}
    values: dict[int | None, list[Json]] = defaultdict(list)
    for number, (pointer, value) in enumerate(data.items()):
        place = evidence.get(pointer) or {}
        tone = "warned" if pointer in doubted else "text" if place else "image"
        own = {
            "name": f"{index + 1}-{number}",
            "tone": tone,
            "box": place.get("bbox_2d"),
            "findings": at_value[pointer],
        }
        values[place.get("page")].append({"pointer": pointer, "value": value} | own)
    return render(
        "record.html",
        record=record,
        heading=is_split and index + 1,
        verdict=extraction.verdict_of(record),
        sizes={page: sizes.get(page, (3, 4)) for page in pages},
        pictures=pictures,
        findings=on_page,
        flags=flags,
        values=values,
    )
