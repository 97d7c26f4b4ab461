"""`make verify-gpu`: `ocr-worker check` on this machine, then the SDK beside us, the benchmark and the sweep."""

import argparse
import asyncio
import difflib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.inputs import make_inputs
from bench.measuring import side
from bench.olmocr_checks import print_scores
from bench.real_engine import at_a_url
from bench.sweep import letters_as_printed, print_sweep
from ocr_worker.cli.check import check
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.profiles.choice import choose_model
from ocr_worker.proving import known_pages
from ocr_worker.runtime.logs import log_to_stderr
from ocr_worker.settings import load_settings
from stand_ins.servers import free_port


def _read_by_us(worker: JsonWorker, folder: Path) -> dict[Path, str]:
    ours = {}
    for page in (known_pages.prose, known_pages.amounts):
        (path := folder / f"{page.__name__}.png").write_bytes(known_pages.as_image(page()))
        ours[path] = worker.submit({"input": str(path)}).result().get("markdown", "")
        print(f"\n--- {path.stem}, by us\n{ours[path]}\n")
    return ours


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
    checks = [("ocr-worker check", asyncio.run(check(None, flags.dollars_per_hour, None, as_json=False)))]
    settings = load_settings().model_copy(update={"engine_port": (port := free_port())})
    has_layout = choose_model(settings, has_gpu=bool(visible_gpus())).profile.name == "glm-ocr"
    if flags.score or has_layout:
        with JsonWorker(settings) as worker, tempfile.TemporaryDirectory() as folder:
            worker.wait_until_started()
            if flags.score and not worker.broken:
                print_scores(worker, flags.score.absolute())
            if has_layout and worker.services.layout and not worker.broken:
                ours = _read_by_us(worker, Path(folder))
                # Each side loads a layout model of its own, and the GPU has room for one.
                worker.call(worker.services.layout.stop())
                os.environ["ENGINE_URL"] = settings.engine_url or f"http://127.0.0.1:{port}"
                checks += _beside_the_sdk(ours)
                print(*at_a_url(make_inputs(Path(folder)), flags.dollars_per_hour, False), sep="\n")
    if not has_layout:
        print("Not run, because the SDK reads with GLM-OCR only: the comparison with it, and the benchmark.")
    if not flags.no_sweep:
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
