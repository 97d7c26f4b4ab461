"""Trying the settings that trade speed for cost or accuracy, one at a time, on pages whose text is known."""

import re
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from rapidfuzz.distance import Levenshtein

from bench.image_tokens import LINE_HEIGHTS
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.engine.launch import Launch
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.profiles.choice import choose_model
from ocr_worker.settings import Settings
from stand_ins.pages import paragraph, pdf, sentence

# A change is advised if it is this much quicker, and adds no more than this to the share of wrong characters.
_LEAST_GAIN, _MOST_ADDED_ERRORS = 1.05, 0.001
_GPU_PAGES = 300
_JOB_FIELDS = ("repetition_penalty",)
# As in vLLM's own recipe for GLM-OCR.
_ONE_TOKEN = '{"method": "mtp", "num_speculative_tokens": 1}'


@dataclass(frozen=True)
class Trial:
    changes: dict[str, Any]
    pages_a_second: float = 0
    error_rate: float = 1
    prompt_tokens: int = 0
    # Why it does not count, if so.
    fault: str = ""

    @property
    def name(self) -> str:
        spelled = (
            f'"{name}": {value}' if name in _JOB_FIELDS else f"{name.upper()}={value}"
            for name, value in self.changes.items()
        )
        return " ".join(spelled) or "the defaults"


def print_sweep(settings: Settings, dollars_per_hour: float, document: Path | None) -> bool:
    """`document` is a born-digital PDF. Returns whether the defaults could be measured."""
    gpus = visible_gpus()
    launch = Launch(settings, choose_model(settings, has_gpu=bool(gpus)), gpus, 0)
    print(
        f"\n| {launch.model.name} with | Pages a second | Dollars for 1,000 pages | Wrong characters | Prompt tokens |"
    )
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        if document is None:
            (document := Path(folder, "pages.pdf")).write_bytes(_known_pages(1 if launch.on_cpu else _GPU_PAGES))

        def shown(changes: dict[str, Any]) -> Trial:
            trial = _try(settings, changes, document)
            dollars = 1000 * dollars_per_hour / 3600 / (trial.pages_a_second or 1)
            figures = f"{trial.pages_a_second:.3g} | {dollars:.3g} | {trial.error_rate:.2%} | {trial.prompt_tokens:,}"
            print(f"| {trial.name} | {trial.fault or figures} |", flush=True)
            return trial

        if (defaults := shown({})).fault:
            return False
        trials = [list(map(shown, choices)) for choices in _choices(launch)]
        # The first run may have met cold caches or a busy host, which would make every change look good.
        defaults = max(defaults, shown({}), key=lambda each: each.pages_a_second)
        winners = [best(defaults, each) for each in trials]
        changes = {name: value for each in winners for name, value in each.changes.items()}
        if len(changes) > 1:
            winners.append(shown(changes))
    print(f"\nAt ${dollars_per_hour:g} an hour. Use {best(defaults, winners).name}.")
    if not launch.speculates_by_default:
        print("MTP was not tried: it is not on by default with this model and these settings.")
    return True


def best(defaults: Trial, trials: Sequence[Trial]) -> Trial:
    good = (
        each
        for each in trials
        if not each.fault
        and each.pages_a_second >= _LEAST_GAIN * defaults.pages_a_second
        and each.error_rate <= defaults.error_rate + _MOST_ADDED_ERRORS
        # A line height that saves no token was quicker by chance.
        and ("crop_line_height" not in each.changes or each.prompt_tokens < defaults.prompt_tokens)
    )
    return max(good, key=lambda each: each.pages_a_second, default=defaults)


def _choices(launch: Launch) -> list[list[dict[str, Any]]]:
    """For each setting, the values to try."""
    choices: list[list[dict[str, Any]]] = [[{"crop_line_height": height} for height in LINE_HEIGHTS]]
    if launch.model.profile.sampling.get("repetition_penalty", 1) != 1:
        choices.append([{"repetition_penalty": 1.0}])
    if launch.speculates_by_default:
        choices.append([{"speculative_config": each} for each in ("off", _ONE_TOKEN)])
    if not launch.settings.engine_url:
        counts = [each for each in (1, 2, 4, 8) if each != launch.api_servers and each <= launch.settings.cores]
        choices.append([{"api_server_count": count} for count in counts])
    return choices


def _try(settings: Settings, changes: dict[str, Any], document: Path) -> Trial:
    with pdfium.PdfDocument(document) as opened:
        truths = [letters_as_printed(page.get_textpage().get_text_range()) for page in opened]
    fields = {name: value for name, value in changes.items() if name in _JOB_FIELDS}
    own = {name: value for name, value in changes.items() if name not in fields}
    with JsonWorker(settings.model_copy(update=own)) as worker:
        worker.wait_until_started()
        began = time.monotonic()
        result = worker.submit({"input": {"url": str(document), "include_raw": False, **fields}}).result()
        seconds = time.monotonic() - began
        if "error" in result or worker.services.engine.speculation_dropped:
            return Trial(changes, fault=result.get("error", "vLLM failed with MTP on"))
    read = [
        letters_as_printed(
            re.sub(r"</?t(able|head|body|[rdh])\b[^>]*>", "", "".join(each["content"] or "" for each in regions))
        )
        for regions in result["layout_json"]
    ]
    wrong = sum(map(Levenshtein.distance, truths, read))
    error_rate = wrong / max(1, sum(map(len, truths)))
    return Trial(changes, len(truths) / seconds, error_rate, result["usage"]["prompt_tokens"])


def letters_as_printed(text: str) -> str:
    """Spaces, hyphens at a line's end and markup differ between any two right readings."""
    return "".join(filter(str.isalnum, text))


def _known_pages(count: int) -> bytes:
    """Print of 8 to 16 points, with numbers, which a model cannot guess."""

    def painter(page: int) -> Any:
        def paint(canvas: Any) -> None:
            top = 60.0
            for index, size in enumerate((16, 11, 8) if count == 1 else (16, *(11, 10, 9, 8) * 3)):
                seeds = [1000 * page + 10 * index + line for line in range(3)]
                lines = [f"{sentence(seed, 100 // size - 1)} {seed * 7919 % 100_000}.{seed % 97:02}" for seed in seeds]
                paragraph(canvas, lines, top, ("Times-Roman", "Helvetica")[page % 2], size)
                top += 5.2 * size

        return paint

    return bytes(pdf(*map(painter, range(count))))
