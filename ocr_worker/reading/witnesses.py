"""A page, turned upright, with a witness for each strip: the PDF's own text where it serves, else the second reader."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.checks.witness.direction import main_turn
from ocr_worker.checks.witness.joining import with_the_rest
from ocr_worker.checks.witness.pdf_text import pdf_witness
from ocr_worker.checks.witness.second_reading import Outcome, Request
from ocr_worker.checks.witness.shapes import shapes_witness
from ocr_worker.checks.witness.values import Frame, Witness
from ocr_worker.documents.decoders import Decoders
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.errors import SecondReaderUnavailable, WorkerError
from ocr_worker.model.findings import Finding
from ocr_worker.options import ParseFields
from ocr_worker.reading.second_reader import SecondReader
from ocr_worker.rendering.orientation import detect_rotation
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.values import RenderedPage, Strip
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.job import Job

# A PDF page with so many times as much other print as text of its own is a scan with a stamp on it.
_MOSTLY_SCANNED = 4
_TOO_MUCH = Finding("numbers_unchecked", "A page has too much print for the second reader. Send it in parts.")
_UNSURE = Finding("rotation_unsure", "There is too little print to tell which way is up.")


class Witnesses:
    """For one job."""

    def __init__(
        self,
        job: Job,
        options: ParseFields,
        decoders: Decoders,
        reader: SecondReader,
        *,
        erase_undrawn_lines: bool = False,
    ) -> None:
        self._job, self._options, self._decoders, self._reader = job, options, decoders, reader
        self._erase_undrawn_lines, self._reads = erase_undrawn_lines, options.compares or options.words or options.fast

    def render_options(self, rotation: int) -> RenderOptions:
        return replace(self._decoders.options(rotation), erase_undrawn_lines=self._erase_undrawn_lines)

    async def upright_page(
        self, source: SourceFile, frame: int, pixel_files: contextlib.ExitStack
    ) -> tuple[RenderedPage, dict[Strip, Witness]]:
        """`pixel_files` will delete the strips. There are no witnesses for a job that needs none."""
        rotate, warnings = self._options.rotate, list[Finding]()
        rendered = await self._render(source, frame, rotate if isinstance(rotate, int) else 0, pixel_files)
        witnesses = {}
        if rendered.strips and not isinstance(rotate, int):
            first = rendered.strips[0]
            witness, turn = await self._witness(source, frame, 0, first, warnings, may_turn=True)
            if turn is None and "rotate" in self._options.model_fields_set:
                # Tesseract also errs on upright pages, so it is asked only for a job that names the field.
                rotation = await self._decoders.decode(self._job, detect_rotation, first)
                warnings += [_UNSURE] * (rotation is None)
            else:
                rotation = -(turn or 0) % 360
            if rotation:
                rendered = await self._render(source, frame, rotation, pixel_files)
            else:
                witnesses[first] = witness
        for strip in (each for each in rendered.strips if self._reads and each not in witnesses):
            witnesses[strip], _ = await self._witness(source, frame, rendered.rotation, strip, warnings, may_turn=False)
        warnings += [_TOO_MUCH] * (self._options.compares and any(each.is_too_much for each in witnesses.values()))
        useful = {
            strip: each
            for strip, each in witnesses.items()
            if self._reads and (each.is_read or each.lines or self._options.words)
        }
        return replace(rendered, warnings=(*rendered.warnings, *dict.fromkeys(warnings))), useful

    async def ask_second_reader(self, request: Request) -> Witness | None:
        try:
            return (await self._reader.read(self._job, request)).witness
        except (SecondReaderUnavailable, CallFailed):
            return None

    async def read_lines(self, strip: Strip, frames: Sequence[Frame]) -> list[str]:
        """The second reader's text for each frame, or none at all without a second reader."""
        read = await self.ask_second_reader(Request(strip, frames=tuple(frames)))
        return [" ".join(word.text for word in line.words) for line in read.lines] if read else []

    async def _render(
        self, source: SourceFile, frame: int, rotation: int, pixel_files: contextlib.ExitStack
    ) -> RenderedPage:
        with self._job.stage("render"):
            options = self.render_options(rotation)
            rendered = await self._decoders.decode(self._job, render_page, source, frame, options, self._job.new_path())
        for strip in rendered.strips:
            pixel_files.callback(strip.path.unlink, missing_ok=True)
        return rendered

    async def _witness(
        self, source: SourceFile, frame: int, rotation: int, strip: Strip, warnings: list[Finding], *, may_turn: bool
    ) -> Outcome:
        own = await self._from_the_pdf(source, frame, rotation, strip, warnings)
        text, shapes = ([line for line in own.lines if bool(line.font) is has] if own else [] for has in (True, False))
        is_scanned = not own or sum(each.frame.length for each in shapes) > _MOSTLY_SCANNED * sum(
            each.frame.length for each in text
        )
        turn = None if is_scanned else main_turn(each.frame for each in text)
        if own and not is_scanned and (own.is_read or not self._reads or (may_turn and turn)):
            return Outcome(own, turn)
        within = tuple(own.box(each.frame) for each in shapes) if own and not is_scanned else None
        try:
            read = await self._reader.read(self._job, Request(strip, self._reads, may_turn and is_scanned, within))
            if own and is_scanned:
                return read._replace(witness=replace(read.witness, pieces=own.pieces))
            return Outcome(with_the_rest(own, read.witness), turn) if own else read
        except (SecondReaderUnavailable, CallFailed) as error:
            why = error.as_internal() if isinstance(error, CallFailed) else error
            message = f"Print that is not a PDF's own text was not checked, for want of the second reader: {why}"
            warnings += [Finding("numbers_unchecked", message)] * bool(
                self._options.check_ink or self._options.check_numbers
            )
        if not own and self._options.words:
            own = await self._decoders.decode(self._job, shapes_witness, strip)
        return Outcome(own or Witness(strip.shape[1], strip.shape[0], is_read=False), turn)

    async def _from_the_pdf(
        self, source: SourceFile, frame: int, rotation: int, strip: Strip, warnings: list[Finding]
    ) -> Witness | None:
        if source.format != "PDF" or self._options.text_layer == "off":
            return None
        try:
            with self._job.stage("text_layer"):
                return await self._decoders.decode(
                    self._job, pdf_witness, source, frame, self.render_options(rotation), strip
                )
        except WorkerError as error:
            warnings += [Finding("internal", f"The text layer is not used: {error}")] * (error.code == "internal")
            return None
