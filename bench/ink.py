"""How well words are tied to their ink, against the word boxes of born-digital PDFs, and what that costs."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image

from bench.measuring import Row, share_row
from ocr_worker.checks.ink.fit import fit
from ocr_worker.checks.ink.measuring import lines_of_regions
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Arrangement, CropRequest
from stand_ins.printed import article, is_on, printed_pages, prose, scanned, spoiled
from stand_ins.replay import NAMES, SHARED, recorded

# Those whose text layer is the text that they were typeset from.
_PUBLIC = (
    "structure/report.pdf",
    "structure/schools.pdf",
    "structure/bookmark_sample.pdf",
    "structure/sample_document_hierarchical.pdf",
    "documents/multicolumn.pdf",
    "documents/invoice.pdf",
    "olmocr-sample/pdfs/olmo2-pg4.pdf",
    "olmocr-sample/pdfs/mathfuncs.pdf",
    "olmocr-sample/pdfs/multi_column_miss.pdf",
    "olmocr-sample/pdfs/discoverworld_crazy_table4.pdf",
    "olmocr-sample/pdfs/headers_footers/ff0f0b22c55d8b90dd77d153f48e144fc9db_pg2.pdf",
)
_FONTS = ("Times-Roman", "Helvetica", "Courier", "Times-Italic", "Helvetica-Bold")
_SHORTEST_PROSE = 8
# In these two regions of code.png, GLM-OCR really left out half a line.
_REAL_FAULTS = {("code", 3), ("code", 4)}


def count_page(pixels: Pixels, regions: Sequence[Any]) -> Counter[str]:
    counts, other_words = Counter[str](), prose(1, 500)
    for index, (region, ink) in enumerate(zip(regions, lines_of_regions(pixels, _requests(regions)), strict=True)):
        found = fit(region.text, ink, with_words=True)
        counts.update({"regions": 1, found.verdict: 1})
        kind = "cell" if region.rows else "prose"
        if len(region.words) >= _SHORTEST_PROSE and len(found.words) == len(region.words):
            right = sum(is_on(word.box, box) for word, (_, box) in zip(found.words, region.words, strict=True))
            counts.update({f"{kind} words": len(region.words), f"{kind} words placed": right})
        faults = ["dropped"] * 4 if region.rows else ["invented", "dropped"] * (len(region.words) >= _SHORTEST_PROSE)
        for number, fault in enumerate(faults):
            warnings = fit(spoiled(region, fault, other_words, 10 * index + number), ink, with_words=False).warnings
            code = "words_without_ink" if fault == "invented" else "ink_without_words"
            counts.update(
                {f"{kind} {fault}": 1, f"{kind} {fault} flagged": any(each.code == code for each in warnings)}
            )
    return counts


def scores(_: object) -> Iterator[Row]:
    generated = [article(seed, font, justified=seed % 2 == 0) for seed, font in enumerate(_FONTS * 2)]
    public = [(SHARED / name).read_bytes() for name in _PUBLIC if SHARED.is_dir()]
    for source, documents in (("generated", generated), ("public", public)):
        pages = [page for document in documents for page in printed_pages(document, 2)]
        worn = [scanned(*page, (1.5, -0.8)[index % 2], index) for index, page in enumerate(pages)]
        for state, chosen in (("clean", pages), ("scanned", worn)) if pages else ():
            counts = sum((count_page(*page) for page in chosen), Counter[str]())
            for measure, part, whole, target in (
                ("words of prose on their ink", "prose words placed", "prose words", ">= 97"),
                ("words of tables on their ink", "cell words placed", "cell words", ""),
                ("invented runs flagged", "prose invented flagged", "prose invented", ">= 90"),
                ("dropped runs flagged", "prose dropped flagged", "prose dropped", ">= 90"),
                ("dropped table rows flagged", "cell dropped flagged", "cell dropped", ">= 90"),
                ("correct regions flagged", "mismatched", "regions", "<= 2"),
                ("regions unchecked", "unchecked", "regions", ""),
            ):
                yield share_row(f"{source}, {state}: {measure}", counts[part], counts[whole], target)
    if SHARED.is_dir():
        yield _replayed()


def _replayed() -> Row:
    verdicts, arrangements = Counter[str](), dict[str, Arrangement](text="lines", table="table")
    for name in NAMES:
        regions = recorded(SHARED / "replay", name)[1]
        requests = [CropRequest(tuple(box["bbox_2d"]), lines=arrangements.get(box["task_type"])) for box, _ in regions]
        inks = lines_of_regions(np.array(Image.open(SHARED / "replay" / f"{name}.png").convert("RGB")), requests)
        for index, ((_, text), request, ink) in enumerate(zip(regions, requests, inks, strict=True)):
            # A seal's letters stand in a circle, so the worker does not check it.
            if request.lines and name != "seal" and (name, index) not in _REAL_FAULTS:
                verdicts[fit(text, ink, with_words=False).verdict] += 1
    share = 100 * verdicts["mismatched"] / verdicts.total()
    return Row("GLM-OCR's recorded answers: other regions flagged", [share], "%", "<= 2", str(dict(verdicts)))


def cost(_: object) -> Iterator[Row]:
    cv2.setNumThreads(1)
    page = next(printed_pages(article(0, table=False)))
    for state, (pixels, regions) in (("clean", page), ("scanned", scanned(*page))):
        times = []
        for _round in range(9):
            began = time.process_time()
            for region, ink in zip(regions, lines_of_regions(pixels, _requests(regions)), strict=True):
                fit(region.text, ink, with_words=False)
            times.append(1000 * (time.process_time() - began))
        detail = f"{len(regions)} regions, {sum(len(each.words) for each in regions)} words"
        yield Row(f"CPU of the ink check for a dense page, {state}", times[1:], " ms", "<= 20", detail)


def _requests(regions: Sequence[Any]) -> list[CropRequest]:
    return [CropRequest(each.box, lines="table" if each.rows else "lines") for each in regions]
