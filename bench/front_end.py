"""The host's CPU for a page, all the way into the engine: real vLLM, a tiny GLM-OCR, and answers of one token."""

import contextlib
import itertools
import os
import signal
import statistics
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import psutil
import pypdfium2 as pdfium
import requests

from bench.inputs import Inputs
from bench.measuring import Row, Side, cpu_seconds, family, side
from ocr_worker.engine.hardware import Gpu
from ocr_worker.engine.install import install_engine
from ocr_worker.engine.launch import Launch
from ocr_worker.profiles.choice import choose_model
from ocr_worker.settings import DEFAULT_MODEL, Settings
from stand_ins import boxes
from stand_ins.pages import paragraph, pdf, sentence
from stand_ins.servers import eventually, free_port

_REGIONS, _LINES, _PAGES, _ROUNDS = (1, 10, 30), 90, 16, 3
_CORES = (4, 8, 16)
# The layout stage with its forward pass, as `make bench ARGS="--only detector"` measured it on an H100.
_LAYOUT_PAGES_A_SECOND = {"ours": 30, "baseline": 10}
# What any vLLM needs to run the tiny model on a CPU.
_FOR_THE_CPU = ("--load-format", "dummy", "--dtype", "bfloat16", "--enforce-eager", "--max-model-len", "16384")


@dataclass(frozen=True)
class Costs:
    """Milliseconds of CPU for a page."""

    reader: float
    api_servers: float
    engine_core: float
    busiest_of_reader: float
    busiest_api_server: float

    @property
    def host(self) -> float:
        """Without the engine core, which here also does the GPU's work."""
        return self.reader + self.api_servers

    def __str__(self) -> str:
        return f"reader {self.reader:.0f}, API servers {self.api_servers:.0f}, engine core {self.engine_core:.0f} ms"


def whole_way_in(inputs: Inputs) -> Iterator[Row]:
    from stand_ins.tiny_models import make_answers_one_token_long, save_glm_ocr

    folder = inputs.boxes.parent
    save_glm_ocr(model := folder / "tiny")
    make_answers_one_token_long(model)
    own = Settings(
        model_name=DEFAULT_MODEL,
        model_path=str(model),
        vllm_bin=str(install_engine(gpu=False)),
        speculative_config="",
        max_num_seqs=256,
        api_server_count=_on_a_gpu(8).api_servers,
        vllm_extra_args=_FOR_THE_CPU,
    )
    launch, ports = Launch(own, choose_model(own, has_gpu=False), (), 0), (free_port(), free_port())
    stock = [str(own.vllm_bin), "serve", str(model), "--served-model-name", DEFAULT_MODEL, *_FOR_THE_CPU]
    stock += ["--host", "127.0.0.1", "--port", str(ports[0])]
    untuned = {name: value for name, value in launch.environment().items() if not name.startswith("MALLOC_")}
    ours = {"CROPS_PER_REQUEST": launch.crops_per_request, "API_SERVER_COUNT": launch.api_servers}
    seeds, script = itertools.count(), folder / "front-end.json"
    boxes.record(script)
    with (
        _vllm(stock, untuned, ports[0]) as their_vllm,
        _vllm(launch.command(ports[1]), launch.environment(), ports[1]) as our_vllm,
        side("baseline", ENGINE_URL=f"http://127.0.0.1:{ports[0]}", LAYOUT_MODEL=script) as baseline,
        side("ours", ENGINE_URL=f"http://127.0.0.1:{ports[1]}", LAYOUT_MODEL=script, **ours) as worker,
    ):
        asked = 0
        for count in _REGIONS:
            rounds = []
            for _ in range(_ROUNDS + 1):
                # New pages every time, or a stock vLLM would find them in its caches.
                jobs = [_page(folder / f"{index}.png", next(seeds), count, script) for index in range(_PAGES)]
                rounds.append((_costs(baseline, their_vllm, jobs), _costs(worker, our_vllm, jobs)))
            # The SDK hides a failed request, which would cost its side nothing.
            asked += count * _PAGES * len(rounds)
            assert all(asked <= _answered(port) <= asked + 2 for port in ports)
            yield from _rows(count, rounds[1:])


def _rows(count: int, rounds: Sequence[tuple[Costs, Costs]]) -> Iterator[Row]:
    theirs, own = (
        Costs(*(statistics.median(getattr(each, field.name) for each in costs) for field in fields(Costs)))
        for costs in zip(*rounds, strict=True)
    )
    shares = [ours.host / baseline.host for baseline, ours in rounds]
    yield Row(f"host CPU over the baseline's: {count} regions", shares, "×", "<= 0.5", f"ours: {own}; theirs: {theirs}")
    yield Row(
        f"busiest process, at the defaults for 8 cores: {count} regions",
        [max(ours.busiest_of_reader, ours.busiest_api_server) for _, ours in rounds],
        " ms",
        "<= 50",
        f"of the reader {own.busiest_of_reader:.0f}, of the API servers {own.busiest_api_server:.0f}",
    )
    for cores in _CORES:
        rate = _pages_a_second(own, cores, _on_a_gpu(cores).api_servers, "ours")
        detail = f"computed; the baseline {_pages_a_second(theirs, cores, 1, 'baseline'):.1f}"
        yield Row(f"pages a second that {cores} cores can feed: {count} regions", [rate], detail=detail)


def _pages_a_second(costs: Costs, cores: int, api_servers: int, name: str) -> float:
    """The least of what the cores, the API servers and the layout stage allow. One core is the engine core's."""
    layout = _LAYOUT_PAGES_A_SECOND[name]
    return min((cores - 1) * 1000 / (costs.host + 1000 / layout), api_servers * 1000 / costs.api_servers, layout)


def _on_a_gpu(cores: int) -> Launch:
    settings = Settings(cpu_cores=cores)
    return Launch(settings, choose_model(settings, has_gpu=True), (Gpu("any", 24_000),), 4)


def _costs(reader: Side, vllm: int, jobs: Sequence[dict[str, Any]]) -> Costs:
    own, engine = reader.processes(), family(vllm)
    before = {process: cpu_seconds(process) for process in (*own, *engine)}
    reader.read(jobs, len(jobs))
    spent = {process: 1000 * (cpu_seconds(process) - seconds) / len(jobs) for process, seconds in before.items()}
    front, readers = [spent[each] for each in engine if not _is_core(each)], [spent[each] for each in own]
    return Costs(sum(readers), sum(front), sum(map(spent.__getitem__, engine)) - sum(front), max(readers), max(front))


def _answered(port: int) -> int:
    """Requests that had an image, and so a long prompt."""
    lines = requests.get(f"http://127.0.0.1:{port}/metrics", timeout=30).text.splitlines()
    counts = [line for line in lines if line.startswith("vllm:request_prompt_tokens_bucket")]
    short, every = (
        sum(float(each.split()[-1]) for each in counts if f'le="{most}"' in each) for most in ("20.0", "+Inf")
    )
    return round(every - short)


def _is_core(process: psutil.Process) -> bool:
    return process.cmdline()[0].startswith(("VLLM::EngineCore", "VLLM::Worker"))


def _page(path: Path, seed: int, count: int, script: Path) -> dict[str, Any]:
    """A scan of the same amount of print, in one region or many. Their boxes go to `script`."""
    lines = [f"{seed} {sentence(1000 * seed + line, 14)}"[:100] for line in range(_LINES)]
    regions, each = [], _LINES // count

    def paint(canvas: Any) -> None:
        for index in range(count):
            top = 40 + index * (each * 6.5 + 4)
            left, upper, _, lower = paragraph(canvas, lines[index * each : (index + 1) * each], top, "Courier", 5)
            regions.append(boxes.region((left, upper, left + 500, lower)))

    pdfium.PdfDocument(pdf(paint))[0].render(200 / 72).to_pil().save(path)
    boxes.record(script, regions)
    # An answer of one token fits no ink, so the check would read every region twice.
    return {"url": str(path), "check_ink": False}


@contextlib.contextmanager
def _vllm(command: Sequence[str], environment: Mapping[str, str], port: int) -> Iterator[int]:
    def is_healthy() -> bool:
        assert process.poll() is None, f"vLLM did not start: {command}"
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok
        return False

    one_thread = {**environment, "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, env=one_thread, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        try:
            eventually(is_healthy, 900)
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)
