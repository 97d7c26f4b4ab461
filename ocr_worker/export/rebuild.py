"""A result back to its typed values. The result may be from any release, with page data or without."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ocr_worker.errors import WorkerError
from ocr_worker.model.answer import Likelihood
from ocr_worker.model.page import Barcode, Bookmark, Page
from ocr_worker.model.region import PrintStyle, Region, Word
from ocr_worker.model.results import Extraction, Reading, Record, Summary
from ocr_worker.model.warnings import JobWarning
from ocr_worker.profiles.choice import role_of_any_label
from ocr_worker.wire import Json

# By page and region, either of which may be None.
_Warnings = Mapping[tuple[int | None, int | None], list[JobWarning]]


def rebuild(result: Json) -> Reading:
    warnings: _Warnings = defaultdict(list)
    for each in map(rebuild_warning, result.get("warnings", ())):
        warnings[each.page, each.region].append(replace(each, page=None, region=None))
    barcodes = defaultdict(list)
    for code in _barcodes(result):
        barcodes[code.page].append(code)
    pages = (
        replace(_page(info, layout, result.get("images", {}), warnings), barcodes=tuple(barcodes[info["page"]]))
        for info, layout in zip(result["page_info"], result["layout_json"], strict=True)
    )
    return Reading(tuple(pages), _summary(result, warnings[None, None]))


def rebuild_extraction(result: Json) -> Extraction:
    """Its pages have only their sizes."""
    warnings = defaultdict(list)
    for each in map(rebuild_warning, result.get("warnings", ())):
        warnings[each.document if "documents" in result else 0].append(replace(each, document=None))
    pages = tuple(
        Page(each["page"], each["width"], each["height"], each["rotation"]) for each in result.get("page_info", ())
    )
    documents: list[Json] = result.get("documents") or [result | {"pages": [page.number for page in pages]}]
    records = (
        Record(
            tuple(each["pages"]),
            each["data"],
            each["evidence"],
            tuple(warnings[index]),
            bool(each.get("complete")),
            tuple(each.get("checks", ())),
        )
        for index, each in enumerate(documents)
    )
    separators = tuple(result["separators"]) if "documents" in result else None
    barcodes = _barcodes(result) if "barcodes" in result else None
    return Extraction(tuple(records), pages, _summary(result, warnings[None]), separators, barcodes)


def _summary(result: Json, warnings: Sequence[JobWarning]) -> Summary:
    return Summary(
        total_pages=result.get("total_pages", 0),
        model=result.get("model", ""),
        usage=result.get("usage", {}),
        timings=result.get("timings", {}),
        warnings=tuple(warnings),
        next_page=result.get("next_page"),
    )


def _barcodes(result: Json) -> tuple[Barcode, ...]:
    return tuple(
        Barcode(each["page"], each["format"], each["text"], tuple(each["bbox_2d"]))
        for each in result.get("barcodes", ())
    )


def rebuild_warning(entry: Json) -> JobWarning:
    plain = {
        name: entry.get(name) for name in ("page", "region", "word", "text", "second_reading", "pointer", "document")
    }
    box, pointers = (tuple(entry[name]) if entry.get(name) else None for name in ("bbox_2d", "pointers"))
    return JobWarning(entry["code"], entry["message"], box=box, pointers=pointers, **plain)


def _page(info: Json, layout: list[Json], images: Mapping[str, str], warnings: _Warnings) -> Page:
    number = info["page"]
    return Page(
        number=number,
        width=info["width"],
        height=info["height"],
        rotation=info["rotation"],
        blank=info["status"] == "blank",
        regions=tuple(_region(entry, images, warnings[number, entry["index"]]) for entry in layout),
        warnings=tuple(warnings[number, None]),
        confidence=info.get("confidence"),
        label=info.get("label", ""),
        bookmarks=tuple(Bookmark(each["depth"], each["title"]) for each in info.get("bookmarks", ())),
        answers=tuple(info["answers"]) if "answers" in info else None,
        error=WorkerError("the page failed.") if info["status"] == "failed" else None,
    )


def _region(entry: Json, images: Mapping[str, str], warnings: list[JobWarning]) -> Region:
    return Region(
        kind=entry["label"],
        role=entry.get("role") or role_of_any_label(entry["native_label"]),
        native_label=entry["native_label"],
        box=tuple(entry["bbox_2d"]),
        polygon=tuple(map(tuple, entry["polygon"])),
        score=entry["score"],
        level=entry.get("level"),
        print_style=PrintStyle(entry["print"]["size"], entry["print"]["weight"]) if "print" in entry else None,
        status=entry["status"],
        text=entry.get("text", entry["content"]) or "",
        formatted="role" not in entry,
        source=entry["source"],
        is_estimate=entry.get("estimate", False),
        continues=entry.get("continues", False),
        likelihood=Likelihood.of_confidence(entry.get("confidence")),
        ink=entry.get("ink"),
        numbers=entry.get("numbers"),
        words=tuple(map(_word, entry["words"])) if "words" in entry else None,
        figure=images.get(entry.get("image_path", "")),
        warnings=tuple(warnings),
    )


def _word(entry: Json) -> Word:
    box = entry["bbox_2d"] and tuple(entry["bbox_2d"])
    return Word(entry["text"], box, tuple(map(tuple, entry.get("more_boxes", ()))), entry.get("number"))
