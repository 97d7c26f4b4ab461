"""One page of a parse result in the viewer."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.markup.words import printed_words
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.verdicts import Verdict
from ocr_worker.viewer.content import content_html
from ocr_worker.viewer.templates import render
from ocr_worker.wire import Json

LOW_CONFIDENCE = 0.9


def page_html(page: Page, verdict: Verdict, picture: str | None) -> str:
    """`picture` is a data URL."""
    findings = defaultdict(list)
    for number, finding in enumerate(page.all_warnings()):
        findings[finding.region].append((finding, f"{page.number}-w{number}"))
    regions = list(map(_region, page.regions))
    return render("page.html", page=page, verdict=verdict, picture=picture, regions=regions, findings=findings)


def notes_html(findings: Iterable[Finding]) -> str:
    """For those that have no place."""
    return render("notes.html", findings=[(each, "") for each in findings])


def _region(region: Region) -> Json:
    """The script marks the words that have no ink, and those that are doubted."""
    confidence, doubts = region.likelihood.confidence, [each for each in region.warnings if each.severity != "note"]
    is_unsure = confidence is not None and confidence < LOW_CONFIDENCE
    words = [[word.text, *filter(None, (word.box, *word.more_boxes))] for word in region.words or ()]
    return {
        "box": region.box,
        "classes": region.kind + " warned" * bool(doubts) + " doubtful" * is_unsure,
        "cleaned_html": content_html(region_markdown(region)),
        "words": json.dumps(words, ensure_ascii=False, separators=(",", ":")),
        "invented": any(each.code == "words_without_ink" for each in doubts),
        "doubted": _doubted_words(region, doubts),
        "remarks": [
            region.native_label,
            "" if region.status == "ok" else region.status,
            "the model's estimate" if region.is_estimate else "",
            str(region.source).replace("_", " ") if region.is_plain_text else "",
            "ink unchecked" if region.ink == "unchecked" and region.kind != "formula" else "",
            f"numbers {region.numbers}" if region.numbers else "",
            f"print: {region.print_in_picture}" if region.print_in_picture else "",
            "" if confidence is None else f"confidence {confidence:.2f}",
        ],
    }


def _doubted_words(region: Region, doubts: Sequence[Finding]) -> str:
    """Each with how many equal words come before it."""
    doubted = [each for each in doubts if each.word is not None and each.code != "words_without_ink"]
    printed = printed_words(region.text) if doubted else []
    return json.dumps([[each.text, printed[: each.word].count(each.text or "")] for each in doubted]) if doubted else ""
