"""What `fast` saves, and how many wrong characters it lets through, on PDFs whose own text is the truth."""

import re
import tempfile
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

from bench.cases import worker_with_the_defaults
from bench.inputs import Inputs
from bench.measuring import Row, share_row
from ocr_worker.checks.witness.networks import ONNX_WEIGHTS, Files
from ocr_worker.checks.witness.second_reading import Request, read_strips
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.reading.sure_text import LEAST_CERTAINTY, texts_with_certainty
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.values import Strip
from stand_ins import boxes, true_pages
from stand_ins.known_pages import texts_by_crop
from stand_ins.replay import SHARED
from stand_ins.second_reader import second_reader

_BOUNDS = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_HALVES = ("tuned on", "kept apart")
# One that is typed, with dots or underscores.
_RULE = re.compile(r"(?:[._] ?){8,}")
_PLAIN_SIGNS = str.maketrans("‘’“”„–—−", '\'\'"""---')


def curve(_: Inputs) -> Iterator[Row]:
    for half, name in enumerate(_HALVES) if SHARED.is_dir() else ():
        pages = (page for _, own in true_pages.prose_files(SHARED, half) for page in own)
        regions = [each for page in pages for each in read_as_a_scan(page)]
        for bound in _BOUNDS:
            taken = [(true, found[0], tokens) for true, found, tokens in regions if found and found[1] >= bound]
            saved, wrong = sum(each[2] for each in taken), sum(wrong_characters(*each[:2]) for each in taken)
            is_ours, what = bound == LEAST_CERTAINTY, f"scanned prose, {name}, sure from {bound}"
            yield share_row(f"tokens saved: {what}", saved, sum(each[2] for each in regions), ">= 70" * is_ours)
            yield share_row(f"wrong characters: {what}", wrong, sum(len(each[0]) for each in taken), "<= 0.2" * is_ours)


def read_as_a_scan(page: Any) -> Iterator[tuple[str, tuple[str, float] | None, int]]:
    """For each region of text: its true text, the second reader's with its certainty, and the model's tokens."""
    folders = second_reader()
    scan, files = (
        true_pages.as_scan(page),
        Files(Path(folders["line_model"]), Path(folders["number_model"]), ONNX_WEIGHTS),
    )
    with tempfile.TemporaryDirectory() as folder:
        strip = _strip_of(scan, Path(folder))
        ((witness, _),) = read_strips(files, "cpu", [Request(strip)])
        regions = [each for each in scan.regions if each.kind == "text"]
        for region, found in zip(
            regions, texts_with_certainty(witness, strip, [each.box for each in regions]), strict=True
        ):
            yield region.text, found, _tokens(region, strip.shape[1] * strip.shape[0])


def _strip_of(page: Any, folder: Path) -> Strip:
    (path := folder / "source").write_bytes(page.content)
    return render_page(inspect(path, None, 250, path), 0, RenderOptions(200, 1900, 250), folder / "page").strips[0]


def _tokens(region: Any, page_pixels: int) -> int:
    """Those of its image by GLM-OCR's rule, and one for four characters of its text."""
    left, top, right, bottom = region.box
    return int((right - left) * (bottom - top) * page_pixels / 1e6 / 28**2 + len(region.text) / 4)


def wrong_characters(true: str, read: str) -> int:
    """Spaces count. The kind of a quotation mark or a dash does not, and nor a hyphen at a line's end or a rule."""
    true, read = (unicodedata.normalize("NFKC", each).translate(_PLAIN_SIGNS) for each in (true, read))
    true = " ".join(re.sub(r"(?<=\w)[-\xad]\n", "\xad", _RULE.sub("", true)).split())
    edits = Levenshtein.editops(true, " ".join(read.split()))
    return sum(each.tag == "insert" or true[each.src_pos] != "\xad" for each in edits)


def born_digital(_: Inputs) -> Iterator[Row]:
    """Each file is one job, with its pages' own boxes, and the engine answers with the true text."""
    for half, name in enumerate(_HALVES) if SHARED.is_dir() else ():
        tokens = Counter[str]()
        for path, pages in true_pages.prose_files(SHARED, half):
            tokens += tokens_by_source(path, pages)
        yield share_row(
            f"tokens saved: born-digital prose, {name}", tokens.total() - tokens["model"], tokens.total(), ">= 85"
        )


def tokens_by_source(path: Path, pages: Sequence[Any]) -> Counter[str]:
    texts, found, tokens = dict[str, str](), {}, Counter[str]()
    with worker_with_the_defaults() as (worker, engine, script):
        for page in pages:
            strip = _strip_of(page, script.parent)
            texts |= texts_by_crop(script.with_name("source"), page.regions, script)
            found[zlib.crc32(pixels.load(strip).data)] = [boxes.region(each.box, each.kind) for each in page.regions]
        boxes.record(script, by_content=found)
        engine.answer = lambda question: texts.get(question.urls[0], "")
        result = worker.submit({"input": {"url": str(path), "fast": True}}).result()
    for page, regions, info in zip(pages, result["layout_json"], result["page_info"], strict=True):
        sources = {tuple(each["bbox_2d"]): each["source"] for each in regions}
        for region in (each for each in page.regions if each.kind == "text"):
            tokens[sources.get(region.box) or "model"] += _tokens(region, info["width"] * info["height"])
    return tokens
