"""Our searchable PDF beside OCRmyPDF's, on the same scans of pages whose words' places are known."""

import base64
import hashlib
import io
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from PIL import Image

from bench.inputs import Inputs
from bench.measuring import Row
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.reading import layout
from ocr_worker.settings import Settings
from stand_ins import boxes
from stand_ins.engine import ScriptedEngine
from stand_ins.pages import file_bytes
from stand_ins.printed import article, is_on, printed_pages, scanned
from stand_ins.servers import Server

_FONTS = ("Times-Roman", "Helvetica", "Courier", "Times-Italic")


def beside_ocrmypdf(inputs: Inputs) -> Iterator[Row]:
    """Our engine is given the true text, so our figure is for placing words. OCRmyPDF's is for reading them too."""
    scan, script = inputs.boxes.with_name("scan.pdf"), inputs.boxes.with_name("scan.json")
    counts: dict[str, Counter[str]] = {"ours": Counter(), "OCRmyPDF": Counter()}
    engine, layout.DETECTOR_CLASS = ScriptedEngine(), boxes.CLASS
    boxes.record(script)
    with Server(engine.application()) as server:
        settings = Settings(engine_url=server.url, layout_model=str(script), glmocr_layout_device="cpu")
        with JsonWorker(settings) as worker:
            for seed, font in enumerate(_FONTS):
                pixels, regions = scanned(*next(printed_pages(article(seed, font))), (1.5, -0.8)[seed % 2], seed)
                scan.write_bytes(original := file_bytes(Image.fromarray(pixels), "PDF", resolution=200))
                boxes.record(script, [boxes.region(each.box, "table" if each.rows else "text") for each in regions])
                engine.answer = _true_text(worker, engine, scan, regions)
                result = worker.submit({"input": {"url": str(scan), "pdf": True}}).result()
                made = {"ours": base64.b64decode(result["pdf"].partition(",")[2])}
                if shutil.which("ocrmypdf"):
                    command = ["ocrmypdf", "--quiet", "--output-type=pdf", "--optimize=0", "-", "-"]
                    made["OCRmyPDF"] = subprocess.run(command, input=original, capture_output=True, check=True).stdout
                words = [word for each in regions for word in each.words]
                for name, content in made.items():
                    counts[name].update(
                        words=len(words), found=_found(content, words), size=len(content) - len(original)
                    )
    for name, count in filter(lambda pair: pair[1], counts.items()):
        share, detail = 100 * count["found"] / count["words"], f"of {count['words']:,}"
        yield Row(f"searchable PDF, {name}: words that a search finds at their place", [share], "%", detail=detail)
        kilobytes = count["size"] / len(_FONTS) / 1000
        yield Row(f"searchable PDF, {name}: growth for a page", [kilobytes], " kB", "<= 15" * (name == "ours"))


def _true_text(worker: JsonWorker, engine: ScriptedEngine, scan: Path, regions: Sequence[Any]) -> Callable[[Any], str]:
    """A first reading, in which each crop is answered with its own digest, tells which crop is which region."""
    engine.answer = _digest
    (read,) = worker.submit({"input": str(scan)}).result()["layout_json"]
    by_box = {tuple(each.box): each.text for each in regions}
    texts = {each["content"]: by_box.get(tuple(each["bbox_2d"]), "") for each in read}
    return lambda question: texts.get(_digest(question), "")


def _digest(question: Any) -> str:
    return hashlib.sha256(question.urls[0].encode()).hexdigest()


def _found(content: bytes, words: Sequence[tuple[str, Any]]) -> int:
    with pdfium.PdfDocument(io.BytesIO(content)) as document:
        (width, height), text = document[0].get_size(), document[0].get_textpage()

        def places(word: str) -> Iterator[tuple[float, ...]]:
            search = text.search(word, match_case=True)
            while match := search.get_next():
                lefts, bottoms, rights, tops = zip(
                    *(text.get_charbox(match[0] + at, loose=True) for at in range(match[1])), strict=True
                )
                edges = (min(lefts) / width, 1 - max(tops) / height, max(rights) / width, 1 - min(bottoms) / height)
                yield tuple(1000 * edge for edge in edges)

        return sum(any(is_on(place, box) for place in places(word)) for word, box in words)
