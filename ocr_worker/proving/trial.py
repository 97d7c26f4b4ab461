"""Sending the known pages, and judging what comes back."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Iterable
from dataclasses import asdict, dataclass, field
from typing import cast

from ocr_worker.dispatch.endpoints import Endpoints
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import JobFailed
from ocr_worker.options import ParseFields
from ocr_worker.proving import known_pages as known
from ocr_worker.proving.known_pages import KnownPage
from ocr_worker.proving.scores import Errors, bare_formulas, character_errors, digit_errors, words_in_place
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.wire import Json, data_url

KNOWN_PAGES, SPEED_PAGES = 8, 256
_STREAMED_PAGES, _FULL_PAGE_LINES = 3, 25
# An engine that takes longer for the known pages would take too long for the run that measures its speed.
_SLOW_S, _FEWEST_FOR_SPEED = 60, 16
_MOST_ERRORS, _MOST_ON_ONE_PAGE, _LEAST_SHARE = 0.02, 0.05, 0.8
_NOT_YET = ("starting", "restarting")
_WRONG_MODEL = "Check that MODEL_NAME is the model that the engine serves, then try without QUANTIZATION and with "
_REMEDIES = {
    "engine": "Mend what the message names. The worker's log has more.",
    "default flags": "vLLM failed with MTP on, and runs more slowly without it. Its log says why.",
    "pages": "See the error's code in docs/errors.md.",
    "characters": f"{_WRONG_MODEL}SPECULATIVE_CONFIG=off.",
    "digits": f"{_WRONG_MODEL}SPECULATIVE_CONFIG=off. Unset CROP_LINE_HEIGHT.",
    "turned scan": "The second reader tells which way is up. Use the image, which has it.",
    "tables": "Leave USE_GLMOCR_SDK on, and use a model that writes tables.",
    "formulas": "Leave USE_GLMOCR_SDK on, and use a model that writes LaTeX.",
    "boxes": "Use a model that has a profile, and a worker of this release.",
    "streams": "Check that no proxy cuts off long answers, and upgrade the worker.",
    "second reader": "Use the image, or let the worker reach huggingface.co, or set LINE_MODEL and NUMBER_MODEL.",
}


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    detail: str
    remedy: str | None


@dataclass
class Trial:
    session: Session
    # The most pages for measuring the speed.
    speed_pages: int
    dollars_per_hour: float
    _checks: list[CheckResult] = field(default_factory=list)
    _figures: Json = field(default_factory=dict)
    _failures: list[str] = field(default_factory=list)

    async def run(self) -> Json:
        """The report. It holds none of the worker's settings."""
        self._figures = {"endpoint": None if self.session.is_local else self.session.target.name, "pages_sent": 0}
        if await self._starts():
            began = time.monotonic()
            await self._read_known_pages()
            if not self._failures:
                await self._measure_speed(time.monotonic() - began)
        passed = all(each.passed for each in self._checks)
        self._checks.sort(key=lambda each: list(_REMEDIES).index(each.name))
        return {"passed": passed, **self._figures, "checks": list(map(asdict, self._checks))}

    def _record(self, name: str, passed: bool, detail: str) -> None:
        self._checks.append(CheckResult(name, passed, detail, None if passed else _REMEDIES[name]))

    async def _starts(self) -> bool:
        began = time.monotonic()
        try:
            self.session.check_key()
            while (status := await self.session.run({"task": "status"}))["engine"].get("health") in _NOT_YET:
                self.session.notify("Waiting for the engine to start.")
                await asyncio.sleep(0.5)
        except JobFailed as error:
            self._record("engine", False, str(error))
            return False
        engine = status["engine"]
        self._figures |= {name: status.get(name) for name in ("model", "profile", "device", "versions")}
        self._figures["cold_start"] = {
            "ready_after_seconds": round(time.monotonic() - began, 2),
            "startup_seconds": engine.get("startup_seconds", {}),
        }
        self._record("engine", not engine.get("failure"), engine.get("failure") or str(engine.get("health")))
        self._figures["engine_lacks"] = engine.get("lacks", [])
        if engine.get("speculation_dropped"):
            self._record("default flags", False, "MTP was switched off")
        return not engine.get("failure")

    async def _read_known_pages(self) -> None:
        pages = {
            "prose": known.prose(),
            "amounts": known.amounts(),
            "formula": known.formula(),
            "two columns": known.two_columns(),
        }
        images = {name: known.as_image(page) for name, page in pages.items()}
        letter, book = known.letter(), [known.ledger(week, 3) for week in range(1, _STREAMED_PAGES + 1)]
        *results, turned, streamed = await gather_all(
            [
                *(self._read(name, image) for name, image in images.items()),
                self._read_turned(known.as_image(letter, as_turned_scan=True)),
                self._read_streamed(known.as_pdf(book)),
            ]
        )
        self._figures["pages_sent"], read = KNOWN_PAGES, dict(zip(pages, results, strict=True))
        self._record("pages", not self._failures, self._failures[0] if self._failures else "all were read whole")
        texts = {name: (pages[name].text, read[name].get("markdown", "")) for name in pages}
        texts["turned scan"] = letter.text, turned.get("markdown", "")
        texts["PDF"] = " ".join(each.text for each in book), streamed["markdown"]
        self._judge_text(texts)
        self._judge_table(read["amounts"])
        has_formula = known.FORMULA in bare_formulas(markdown := texts["formula"][1])
        detail = f"{known.FORMULA} is there" if has_formula else f"{known.FORMULA} is not in {markdown[:300]!r}"
        self._record("formulas", has_formula, detail)
        self._judge_boxes((pages[name], read[name]) for name in ("prose", "amounts", "two columns"))
        self._judge_numbers(read["amounts"])

    async def _read(self, name: str, image: bytes) -> Json:
        job = _job(image, words=True, tables=name == "amounts")
        if name != "amounts":
            return await self._result(name, self.session.run(job))
        try:
            return self._if_whole(name, await self.session.run(job | {"check_numbers": True}))
        except JobFailed as error:
            # It is refused before any reading.
            again = self.session.run(job | {"check_numbers": False})
            return await self._result(name, again) | {"second_reader": str(error)}

    async def _read_turned(self, scan: bytes) -> Json:
        result = await self._result("turned scan", self.session.run(_job(scan, rotate="auto")))
        rotation = result["page_info"][0]["rotation"]
        self._record("turned scan", rotation == 90, f"it lay on its side, and was turned by {rotation} degrees")
        return result

    async def _read_streamed(self, pdf: bytes) -> Json:
        target = self.session.target
        assert not isinstance(target, Endpoints)
        try:
            chunks = await target.stream(_job(pdf))
        except JobFailed as error:
            chunks = [{"error": str(error)}]
        pages, last = (
            [page for each in chunks if each.get("type") == "pages" for page in each["pages"]],
            (chunks or [{}])[-1],
        )
        is_whole = [each["page"] for each in pages] == list(range(1, _STREAMED_PAGES + 1)) and last.get(
            "type"
        ) == "done"
        self._record("streams", is_whole, str(last.get("error") or f"{len(pages)} of {_STREAMED_PAGES} pages came"))
        if is_whole:
            self._if_whole("PDF", last | {"warnings": [each for page in pages for each in page["warnings"]]})
        return {"markdown": "\n\n".join(each["markdown"] for each in pages)}

    async def _result(self, name: str, reading: Awaitable[Json]) -> Json:
        try:
            return self._if_whole(name, await reading)
        except JobFailed as error:
            self._failures.append(f"{name}: {error}")
            return {}

    def _if_whole(self, name: str, result: Json) -> Json:
        if not result["complete"]:
            causes = ", ".join(dict.fromkeys(each["code"] for each in result["warnings"]))
            self._failures.append(f"{name} is incomplete: {causes}")
        return result

    def _judge_text(self, texts: dict[str, tuple[str, str]]) -> None:
        """`texts` are the true one and the Markdown, by page."""
        for name, key, count in (("characters", "character", character_errors), ("digits", "digit", digit_errors)):
            errors = {page: count(*pair) for page, pair in texts.items()}
            total, worst = sum(errors.values(), Errors()), max(errors, key=lambda page: errors[page].rate or 0)
            self._figures[f"{key}_error_rate"] = total.rate
            passed = (total.rate or 0) <= _MOST_ERRORS
            passed &= name == "digits" or (errors[worst].rate or 0) <= _MOST_ON_ONE_PAGE
            detail = f"{total.rate:.1%} wrong, {total.edits} of {total.length}"
            self._record(
                name, passed, detail + f". The worst is {worst}, with {errors[worst].rate:.0%}" * bool(total.edits)
            )

    def _judge_table(self, result: Json) -> None:
        rows = [tuple(row) for table in result.get("tables", ()) for row in (*table["header"], *table["rows"])]
        right = sum(row in rows for row in known.AMOUNTS)
        self._record(
            "tables", right >= _LEAST_SHARE * len(known.AMOUNTS), f"{right} of {len(known.AMOUNTS)} rows are right"
        )

    def _judge_boxes(self, pairs: Iterable[tuple[KnownPage, Json]]) -> None:
        counts = [(words_in_place(page, _regions(result)), len(page.text.split())) for page, result in pairs]
        right, total = map(sum, zip(*counts, strict=True))
        self._record("boxes", right >= _LEAST_SHARE * total, f"{right} of {total} words have a box on their print")

    def _judge_numbers(self, result: Json) -> None:
        total = sum(any(map(str.isdigit, word)) for word in known.amounts().text.split())
        right = sum(
            word.get("number") == "confirmed" for region in _regions(result) for word in region.get("words", ())
        )
        detail = result.get("second_reader") or f"it confirms {right} of {total} numbers"
        self._record("second reader", right >= _LEAST_SHARE * total, detail)

    async def _measure_speed(self, seconds: float) -> None:
        """`seconds` is what the known pages took. It sets the length of these runs, and stands in if need be."""
        count = min(self.speed_pages, int(self.speed_pages * _SLOW_S / 8 / seconds))
        if not (count >= min(_FEWEST_FOR_SPEED, self.speed_pages) > 0 and seconds < _SLOW_S and self._reads_right()):
            self._figures["speed"] = self._speed(KNOWN_PAGES, seconds) | {"from_known_pages": True}
            return
        pdf = await asyncio.to_thread(known.as_pdf, [known.ledger(week, _FULL_PAGE_LINES) for week in range(count)])
        # The second reader is the witness, as for a scan.
        options = ParseFields(include_raw=False, text_layer="off")
        for key, is_fast in (("speed", False), ("fast_speed", True)):
            before, began = await self._seconds_on_the_gpu(), time.monotonic()
            self._figures["pages_sent"] += count
            await self._result("the run for speed", self._parse(pdf, options.with_values(fast=is_fast)))
            if self._failures:
                self._record("pages", False, self._failures[0])
                return
            seconds, after = time.monotonic() - began, await self._seconds_on_the_gpu()
            share = None if before is None or after is None else round((after - before) / seconds, 3)
            self._figures[key] = self._speed(count, seconds) | {"from_known_pages": False, "witness_share": share}

    async def _seconds_on_the_gpu(self) -> float | None:
        """The second reader's, so far."""
        with contextlib.suppress(JobFailed):
            return cast(float | None, (await self.session.run({"task": "status"})).get("second_reader_gpu_seconds"))
        return None

    def _speed(self, pages: int, seconds: float) -> Json:
        return {
            "pages": pages,
            "pages_per_second": float(f"{pages / seconds:.3g}"),
            "dollars_per_hour": self.dollars_per_hour,
            "dollars_per_1000_pages": float(f"{1000 * self.dollars_per_hour / 3600 * seconds / pages:.3g}"),
        }

    async def _parse(self, pdf: bytes, options: ParseFields) -> Json:
        return (await self.session.parse(pdf, options)).as_json()

    def _reads_right(self) -> bool:
        """The speed of nonsense is not worth paying for."""
        return all(each.passed for each in self._checks if each.name == "characters")


def _job(content: bytes, **fields: object) -> Json:
    url = data_url(content, "application/octet-stream")
    return {"url": url, "headers_footers": "markdown", "include_raw": False, **fields}


def _regions(result: Json) -> list[Json]:
    return [region for page in result.get("layout_json", ()) for region in page]
