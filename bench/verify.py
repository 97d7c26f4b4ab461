"""`make verify-gpu`: start the real models, read pages whose text is known, and print pass or fail."""

import argparse
import difflib
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium

from bench.inputs import make_inputs
from bench.measuring import side
from bench.olmocr_checks import print_scores
from bench.real_engine import at_a_url
from bench.sweep import letters_as_printed, print_sweep
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.runtime.logs import log_to_stderr
from ocr_worker.settings import load_settings
from scripts.make_test_input import invoice
from stand_ins.pages import paragraph, pdf
from stand_ins.servers import free_port

PROSE = [
    "On 25.12.2026 the company paid 1.250,00 EUR for 3.14 tonnes of steel.",
    "The spare parts cost $5 and $10 on the same day.",
]
# What each page must hold once its spaces are gone.
EXPECTED = {
    "invoice": ["Invoice2041", "188.50EUR", "<td>Toner</td><td>2</td><td>61.25</td>"],
    "article": ["25.12.2026", "1.250,00EUR", "3.14tonnes", "$5and$10", "a^2+b^2=c^2"],
}


def _article(canvas: Any) -> None:
    paragraph(canvas, ["A Report on Steel"], 70, "Times-Bold", 18)
    paragraph(canvas, PROSE, 120, size=12)
    paragraph(canvas, ["The sides of each right-angled plate are related by the equation"], 170, size=12)
    formula = canvas.beginText(265, 575)
    for text, font, size, rise in (
        each
        for letter, sign in ("a+", "b=", "c ")
        for each in ((letter, "Times-Italic", 14, 0), ("2", "Times-Roman", 9, 6), (f" {sign} ", "Times-Roman", 14, 0))
    ):
        formula.setFont(font, size)
        formula.setRise(rise)
        formula.textOut(text)
    canvas.drawText(formula)
    paragraph(canvas, ["where the last term belongs to the longest side."], 235, size=12)


def _known_pages(worker: JsonWorker, folder: Path, ours: dict[Path, str]) -> Iterator[tuple[str, bool]]:
    for name, content in {"invoice": invoice(), "article": pdf(_article)}.items():
        pdfium.PdfDocument(content)[0].render(2.3 if name == "article" else 3.8).to_pil().save(
            path := folder / f"{name}.png"
        )
        result = worker.submit({"input": str(path)}).result()
        ours[path] = result.get("markdown", "")
        print(f"\n--- {name}, by us\n{result.get('error') or ours[path]}\n")
        yield f"{name} is complete, with regions", bool(result.get("complete")) and len(result["layout_json"][0]) > 2
        for wanted in EXPECTED[name]:
            yield f"{name} holds {wanted}", wanted in re.sub(r"[\s{}\\]", "", ours[path])


def _beside_the_sdk(ours: dict[Path, str]) -> Iterator[tuple[str, bool]]:
    with side("baseline") as baseline:
        theirs = baseline.read([{"url": str(path)} for path in ours]).markdown
    for (path, own), other in zip(ours.items(), theirs, strict=True):
        print(f"\n--- {path.stem}, by the SDK\n{other}\n")
        letters = [letters_as_printed(text) for text in (own, other)]
        yield (
            f"{path.stem} has the SDK's letters and digits",
            difflib.SequenceMatcher(None, letters[0], letters[1], autojunk=False).ratio() > 0.97,
        )


def main() -> bool:
    parser = argparse.ArgumentParser(prog="make verify-gpu ARGS=…", description=__doc__)
    parser.add_argument("--score", type=Path, help="also score this folder, in olmOCR-bench's format")
    parser.add_argument("--dollars-per-hour", type=float, default=1.0)
    parser.add_argument("--sweep-pdf", type=Path, help="a born-digital PDF of your own, for the sweep of settings")
    parser.add_argument("--no-sweep", action="store_true", help="leave out the sweep, which starts vLLM for each row")
    flags = parser.parse_args()
    log_to_stderr(engine_log=False)
    settings = load_settings().model_copy(update={"engine_port": (port := free_port())})
    with JsonWorker(settings) as worker, tempfile.TemporaryDirectory() as folder:
        worker.wait_until_started()
        status = worker.submit({"input": {"task": "status"}}).result()
        print(f"{status['model']} on {status['device']}, {status['versions']}")
        checks = [(f"the models start ({status['engine']['failure'] or 'yes'})", not worker.broken)]
        if not worker.broken:
            checks.append(("the engine starts with our default flags", not status["engine"]["speculation_dropped"]))
            ours: dict[Path, str] = {}
            checks += _known_pages(worker, Path(folder), ours)
            if flags.score:
                print_scores(worker, flags.score.absolute())
            if worker.services.layout:
                # Each side loads a layout model of its own, and the GPU has room for one.
                worker.call(worker.services.layout.stop())
                os.environ["ENGINE_URL"] = settings.engine_url or f"http://127.0.0.1:{port}"
                checks += _beside_the_sdk(ours)
                print(*at_a_url(make_inputs(Path(folder)), flags.dollars_per_hour, False), sep="\n")
            else:
                print("Not run, because the SDK reads with GLM-OCR only: the comparison with it, and the benchmark.")
    if not flags.no_sweep and checks[0][1]:
        # The lines of each start would break up the sweep's table.
        logging.getLogger("ocr_worker").setLevel(logging.WARNING)
        document = flags.sweep_pdf and flags.sweep_pdf.absolute()
        checks.append(("the sweep measures the defaults", print_sweep(settings, flags.dollars_per_hour, document)))
    for name, passed in checks:
        print("pass" if passed else "FAIL", name)
    return all(passed for _, passed in checks)


if __name__ == "__main__":
    everything_passed = main()
    print("PASS" if everything_passed else "FAIL")
    sys.exit(not everything_passed)
