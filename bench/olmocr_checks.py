"""`make score`: reads a folder in olmOCR-bench's format, and scores it with olmOCR's own checks."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from olmocr.bench.tests import load_single_test

from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.runtime.logs import log_to_stderr
from ocr_worker.settings import load_settings


def score(worker: JsonWorker, folder: Path, fields: dict[str, Any]) -> tuple[list[tuple[Any, bool]], int]:
    """Each check and whether it passed, and the tokens of all pages.

    The folder has .jsonl files of checks, beside the PDFs or above a pdfs folder. Checks of formulas are left out,
    because they need a browser that olmOCR downloads.
    """
    checks = [load_single_test(each) for each in _entries(folder) if each["type"] != "math"]
    root = folder / "pdfs" if (folder / "pdfs").is_dir() else folder
    pages = sorted({(check.pdf, check.page) for check in checks})

    def read(page: tuple[str, int]) -> dict[str, Any]:
        return worker.submit({"input": {"url": str(root / page[0]), "pages": page[1], **fields}}).result()

    with ThreadPoolExecutor(worker.services.settings.concurrency) as threads:
        results = dict(zip(pages, threads.map(read, pages), strict=True))
    # A job that failed has no text, and would pass every check that asks for a text to be absent.
    outcomes = [
        (check, "error" not in (result := results[check.pdf, check.page]) and check.run(result["markdown"])[0])
        for check in checks
    ]
    return outcomes, sum(result.get("usage", {}).get("total_tokens", 0) for result in results.values())


def print_scores(worker: JsonWorker, folder: Path) -> None:
    for check_ink in (False, True):
        outcomes, tokens = score(worker, folder, {"check_ink": check_ink, "headers_footers": "layout"})
        print(f"\n{worker.services.model.name} with check_ink {'on' if check_ink else 'off'}, {tokens:,} tokens")
        print('"headers_footers" is "layout" and not the default, because the checks want every header left out.')
        passed, asked = (
            Counter(check.type for check, good in outcomes if good),
            Counter(check.type for check, _ in outcomes),
        )
        print(*(f"failed: {check.id}" for check, good in outcomes if not good), sep="\n")
        kinds = ", ".join(f"{kind} {passed[kind]} of {count}" for kind, count in asked.items())
        print(f"{passed.total()} of {asked.total()} checks pass: {kinds}")


def _entries(folder: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(folder.glob("*.jsonl")):
        yield from (json.loads(line) for line in path.read_bytes().splitlines() if line.strip())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make score ARGS=…", description=__doc__)
    parser.add_argument("folder", type=Path)
    chosen = parser.parse_args().folder.absolute()
    log_to_stderr(engine_log=False)
    with JsonWorker(load_settings()) as started:
        print_scores(started, chosen)
