"""`make bench`: us and the plain way to run the SDK, side by side. docs/performance.md has the method."""

import argparse
import json
import os
import platform
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench import (
    checks,
    checks_cost,
    corpus,
    detector,
    fast,
    front_end,
    host,
    http_server,
    image_tokens,
    invoices,
    platform_loop,
    real_engine,
    review,
    scheduling,
    searchable,
    sizes,
    structure,
    workbook,
)
from bench.inputs import make_inputs

SIMULATED = {
    "cpu": host.cpu,
    "memory": host.memory,
    "large": host.many_large_jobs,
    "jobs": host.jobs_per_second,
    "resampling": host.resampling,
    "detector": detector.detector,
    "sharing": scheduling.sharing,
    "reactions": scheduling.reactions,
    "first-page": scheduling.first_page,
    "fast-scans": fast.curve,
    "fast-pdfs": fast.born_digital,
    "collector": scheduling.collector,
    "structure": structure.scores,
    "structure-cost": structure.cost,
    "checks": checks.scores,
    "checks-real": checks.real_errors,
    "checks-cost": checks_cost.cost,
    "invoices": invoices.verdicts,
    "workbook": workbook.next_month,
    "review": review.many_doubts,
    "pdf": searchable.beside_ocrmypdf,
    "loop": platform_loop.loop_rate,
    "arrivals": platform_loop.arrivals,
    "http": http_server.rate,
    "crowd": http_server.crowd,
    "stalled": corpus.beside_stalled_callers,
    "small-files": corpus.small_files,
    "corpus": corpus.shards,
    "long": sizes.long_documents,
    "huge": sizes.huge_images,
    "huge-pdf": sizes.huge_searchable,
    "evidence": sizes.evidence,
    "uploads": sizes.uploads,
    "image-tokens": image_tokens.saved,
    "ready": platform_loop.ready_after_healthy,
    "fleet": platform_loop.fleet,
}

parser = argparse.ArgumentParser(prog="make bench ARGS=…", description=__doc__)
parser.add_argument(
    "--engine",
    choices=["simulated", "tiny", "cpu", "url"],
    default="url" if os.environ.get("ENGINE_URL") else "simulated",
)
parser.add_argument(
    "--only",
    nargs="+",
    choices=SIMULATED,
    default=[each for each in SIMULATED if each != "corpus"],
    help="parts of the simulated run; corpus runs only if it is named",
)
parser.add_argument("--dollars-per-hour", type=float, default=1.0, help="the price of the GPU behind ENGINE_URL")
parser.add_argument("--replay-boxes", action="store_true", help="with ENGINE_URL: load no layout model")
parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
flags = parser.parse_args()

machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
print(
    f"Engine: {flags.engine}. Machine: {machine}.\n\n| Measure | Median (range) | Target | Detail |\n|---|---|---|---|"
)
rows = []
with tempfile.TemporaryDirectory() as folder:
    inputs = make_inputs(Path(folder))
    if flags.engine == "simulated":
        parts = [SIMULATED[name](inputs) for name in flags.only]
    elif flags.engine == "tiny":
        parts = [front_end.whole_way_in(inputs)]
    elif flags.engine == "cpu":
        parts = [real_engine.on_the_cpu(inputs)]
    else:
        parts = [real_engine.at_a_url(inputs, flags.dollars_per_hour, flags.replay_boxes)]
    for row in (row for part in parts for row in part):
        print(row, flush=True)
        rows.append(asdict(row) | {"median": row.median, "verdict": row.verdict})
flags.json.parent.mkdir(parents=True, exist_ok=True)
flags.json.write_text(json.dumps({"engine": flags.engine, "machine": machine, "rows": rows}, indent=2))
