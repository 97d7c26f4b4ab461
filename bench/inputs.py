"""The benchmark's documents, with the boxes and the text that stand in for the two models."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from bench.simulated_engine import KEY_LENGTH
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.model.boxes import FULL_BOX
from ocr_worker.profiles.choice import all_profiles
from ocr_worker.rendering.crops import crop_regions
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.pixels import patch_size
from ocr_worker.rendering.values import CropRequest, CropRules
from stand_ins import boxes, replay
from stand_ins.pages import data_url, file_bytes, paragraph, pdf, sentence, text_image
from stand_ins.replay import SHARED

_RULES = CropRules(28, 6272, 1 << 40)
# The text of pages that are read whole, and each line of a small job's page.
PLAIN_LINES, _SMALL_LINE = [sentence(line, 8) for line in range(20)], sentence(0, 6)
# A paper's page: each region's label, lines and font.
_PAPER = (
    ("paragraph_title", 1, "Times-Bold"),
    ("text", 7, "Times-Roman"),
    ("text", 5, "Times-Roman"),
    ("display_formula", 2, "Times-Italic"),
    ("text", 8, "Times-Roman"),
    ("table", 4, "Helvetica"),
    ("text", 6, "Times-Roman"),
    ("text", 3, "Times-Roman"),
)


@dataclass(frozen=True)
class Document:
    path: Path
    pages: int


@dataclass(frozen=True)
class Inputs:
    documents: dict[str, Document]
    # For the replaying detector: regions by page size. For the simulated engine: the text of each crop.
    boxes: Path
    texts: Path


def make_inputs(folder: Path) -> Inputs:
    regions: list[tuple[dict[str, Any], str]] = []

    def paint(canvas: Any) -> None:
        regions.clear()
        top = 60.0
        for index, (label, count, font) in enumerate(_PAPER):
            lines = [sentence(100 * index + line, 12 if label == "text" else 6) for line in range(count)]
            regions.append((boxes.region(paragraph(canvas, lines, top, font), label), " ".join(lines)))
            top += count * 14.3 + 18

    documents, one_page = {}, pdf(paint)
    scan = file_bytes(_photographed(one_page, 2550, 3300).convert("L"), "JPEG", quality=75)
    files = {"12 MP photo.jpg": (file_bytes(_photographed(one_page, 3024, 4032), "JPEG", quality=92), 1)}
    for count in (40, 400):
        files[f"text, {count} pages.pdf"] = (pdf(*[paint] * count), count)
        files[f"scan, {count} pages.pdf"] = (_scanned(scan, count), count)
    small = [(boxes.region((40, top, 900, top + 160)), "\n".join([_SMALL_LINE] * 3)) for top in range(30, 800, 168)]
    by_size = {"800x1000": [each for each, _ in small]}
    texts = _texts((1700, 2200), regions) | _texts((1425, 1900), regions) | _texts((800, 1000), small)
    for size, lines in (((800, 1000), [_SMALL_LINE] * 15), ((1700, 2200), PLAIN_LINES), ((1240, 1754), PLAIN_LINES)):
        texts |= _texts(size, [(boxes.region(FULL_BOX), "\n".join(lines))])
    for name in replay.NAMES if (SHARED / "replay").is_dir() else ():
        size, recorded = replay.recorded(SHARED / "replay", name)
        shrunk = tuple(int(side * min(1, 1900 / max(size)) + 1e-6) for side in size)
        by_size[f"{shrunk[0]}x{shrunk[1]}"] = [each for each, _ in recorded]
        texts = _texts(shrunk, recorded) | texts
        documents[f"{name}.png"] = Document(path := SHARED / "replay" / f"{name}.png", 1)
        texts |= _texts_by_content(path, recorded, folder / "page")
    for name, (content, count) in files.items():
        (folder / name).write_bytes(content)
        documents[name] = Document(folder / name, count)
    boxes.record(folder / "boxes.json", [each for each, _ in regions], **by_size)
    (folder / "texts.json").write_text(json.dumps(texts))
    return Inputs(documents, folder / "boxes.json", folder / "texts.json")


def small_jobs() -> list[dict[str, Any]]:
    """Jobs that cost little, so that whatever carries them shows."""
    return [{"url": data_url(text_image([_SMALL_LINE] * 15, (800, 1000), mode="L"))}] * 128


def _texts(size: tuple[int, ...], regions: list[tuple[dict[str, Any], str]]) -> dict[str, str]:
    texts = {}
    for region, text in regions:
        left, top, right, bottom = (edge * side // 1000 for edge, side in zip(region["bbox_2d"], size * 2, strict=True))
        texts["{}x{}".format(*patch_size(right - left, bottom - top, _RULES))] = text
    return texts


def _texts_by_content(path: Path, regions: list[tuple[dict[str, Any], str]], scratch: Path) -> dict[str, str]:
    """Many crops of a page have one size. With another's text, each would fail the ink check and be read again."""
    (strip,) = render_page(inspect(path, None, 250, scratch), 0, RenderOptions(200, 1900, 250), scratch).strips
    requests = [CropRequest(tuple(region["bbox_2d"])) for region, _ in regions]
    results = crop_regions(strip, requests, all_profiles()["glm-ocr"].crop_rules)
    return {
        each.crop.data_url[-KEY_LENGTH:]: text for each, (_, text) in zip(results, regions, strict=True) if each.crop
    }


def _photographed(page: bytes, width: int, height: int) -> Image.Image:
    """On tinted paper, unevenly lit, with a sensor's noise."""
    printed = np.asarray(pdfium.PdfDocument(page)[0].render(width / 612).to_pil().resize((width, height)), np.float32)
    light = np.linspace(0.97, 0.85, height, dtype=np.float32)[:, None, None] * np.array([1, 0.97, 0.9], np.float32)
    noise = np.random.default_rng(0).normal(0, 3, (height, width, 1))
    return Image.fromarray((printed * light + noise).clip(0, 255).astype(np.uint8))


def _scanned(jpeg: bytes, count: int) -> bytes:
    document = pdfium.PdfDocument.new()
    for _ in range(count):
        image, page = pdfium.PdfImage.new(document), document.new_page(612, 792)
        image.load_jpeg(io.BytesIO(jpeg), inline=True)
        image.set_matrix(pdfium.PdfMatrix().scale(612, 792))
        page.insert_obj(image)
        page.gen_content()
    document.save(file := io.BytesIO())
    return file.getvalue()
