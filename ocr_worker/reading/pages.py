"""One page to its regions: render, find the regions, crop them, read them, and account for the rest."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ocr_worker.checks.check import Checking, Prepared, wanted_checks
from ocr_worker.checks.witness.direction import turn_within
from ocr_worker.checks.witness.values import Piece, Witness
from ocr_worker.documents.source import SourceFile
from ocr_worker.errors import EngineDown, WorkerError, as_worker_error
from ocr_worker.model.answer import Likelihood
from ocr_worker.model.boxes import box_on_page
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import FURNITURE, HEADING_LEVELS, STRAY_LABEL
from ocr_worker.model.page import Page, coverage_of
from ocr_worker.model.region import Region
from ocr_worker.reading.batches import Batch, batches
from ocr_worker.reading.layer_text import LayerText, read_layer
from ocr_worker.reading.layout import Layout
from ocr_worker.reading.order import with_inserted
from ocr_worker.reading.recognition import Recognizer
from ocr_worker.reading.regions import WHOLE_PAGE, RegionReader
from ocr_worker.reading.second_reader import SecondReader
from ocr_worker.reading.stated.laying import with_what_is_stated
from ocr_worker.reading.sure_text import read_sure_text
from ocr_worker.reading.witnesses import Witnesses
from ocr_worker.rendering.barcodes import read_barcodes
from ocr_worker.rendering.crops import crop_regions, is_blank_outside, strip_as_crop
from ocr_worker.rendering.values import Crop, CropRequest, Strip
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import gather_all, off_loop
from ocr_worker.runtime.gates import Slot

# Text that the model would mark up, or that a text layer tends to get wrong.
_NEVER_FROM_LAYER = frozenset({"page", "algorithm", "contents", "seal", "vertical_text"})

_NOT_FAST = Finding("text_layer_unused", "fast needs the layout model's regions, so the model read all of the page.")
# Of 1000. A taller "header" is a page's text under the wrong label.
_TALLEST_FURNITURE = 150
# For the regions that come from the PDF itself, and have no pixels.
_WHOLE_STRIP = Strip(Path(), ())


class PageReader:
    """Reads pages for one job."""

    def __init__(self, recognizer: Recognizer, layout: Layout | None, second_reader: SecondReader) -> None:
        self._job, self._options, self._rules = recognizer.job, recognizer.options, recognizer.crop_rules
        self._decoders, self._request_gate = recognizer.decoders, recognizer.request_gate
        self._engine, self._regions, self._layout = recognizer.engine, RegionReader(recognizer), layout
        self._witnesses = Witnesses(self._job, self._options, self._decoders, second_reader, erase_undrawn_lines=True)
        self._charts = recognizer.profile.chart_prompts
        self._checks = wanted_checks(self._options)

    async def read(self, number: int, source: SourceFile, frame: int, page_slot: Slot) -> Page:
        with contextlib.ExitStack() as pixel_files:
            return await self._read(number, source, frame, page_slot, pixel_files)

    async def _read(
        self, number: int, source: SourceFile, frame: int, page_slot: Slot, pixel_files: contextlib.ExitStack
    ) -> Page:
        try:
            rendered, witnesses = await self._witnesses.upright_page(source, frame, pixel_files)
            strips, prepared, layers, warnings = rendered.strips, [], [], list(rendered.warnings)
            barcodes = (
                await self._decoders.decode(self._job, read_barcodes, number, strips) if self._options.barcodes else ()
            )
            for strip, found in zip(strips, await self._find_regions(strips, page_slot, warnings), strict=True):
                own = await self._layers(source, frame, rendered.rotation, strip, found, warnings)
                layers += await self._with_sure_text(own, strip, found, witnesses.get(strip))
                prepared += await self._prepare(strip, found, witnesses.get(strip))
        except EngineDown:
            raise
        except WorkerError as error:
            return Page.failed(number, error)
        if not any(layers) and not any(check.needs_pixels for check in self._checks):
            pixel_files.close()
        from_pdf = [Prepared(region, _WHOLE_STRIP, None, needs_reading=False) for region in rendered.regions]
        read = await self._check([*await self._read_all(prepared, layers, page_slot), *from_pdf], witnesses, warnings)
        are_ordered = [each.region.native_label != STRAY_LABEL and each.strip is not _WHOLE_STRIP for each in read]
        regions = with_inserted(
            [each.on_page() for each, is_ordered in zip(read, are_ordered, strict=True) if is_ordered],
            [each.on_page() for each, is_ordered in zip(read, are_ordered, strict=True) if not is_ordered],
        )
        pieces = [_on_page(piece, strip) for strip, each in witnesses.items() for piece in each.pieces]
        if witnesses and (pieces or rendered.stated):
            regions, warnings = await off_loop(with_what_is_stated, regions, warnings, rendered.stated, pieces)
        has_a_layer = (
            any(layers)
            if self._options.text_layer == "use"
            else any(line.font for each in witnesses.values() for line in each.lines)
        )
        if (self._options.text_layer == "use" or self._options.asks_for_the_layer) and prepared and not has_a_layer:
            warnings.append(Finding("text_layer_unused", "The page has no text layer that can be trusted."))
        if self._options.fast and strips and not (self._layout and self._options.layout):
            warnings.append(_NOT_FAST)
        if strips and not any(region.printed_text or region.warnings for region in regions):
            warnings.append(Finding("no_text", "The page has ink, but no text was read from it."))
        return Page(
            number=number,
            width=rendered.width,
            height=rendered.height,
            rotation=rendered.rotation,
            blank=not strips and not regions,
            regions=tuple(map(self._with_words_as_asked, regions)),
            warnings=tuple(warnings),
            coverage=coverage_of(regions),
            barcodes=barcodes,
            form_fields=rendered.stated.fields,
            confidence=sum((region.likelihood for region in regions), Likelihood()).confidence,
        )

    def _with_words_as_asked(self, region: Region) -> Region:
        """A region that was compared with nothing still gets its words, though without their boxes."""
        if not self._options.words:
            return replace(region, words=None)
        return region if region.words is not None else region.with_unplaced_words()

    async def _find_regions(
        self, strips: Sequence[Strip], page_slot: Slot, warnings: list[Finding]
    ) -> list[list[Region]]:
        if not self._options.layout:
            return [[WHOLE_PAGE] for _ in strips]
        if self._layout:
            return [await self._detect(self._layout, strip, warnings) for strip in strips]
        crops = [await self._decoders.decode(self._job, strip_as_crop, strip, self._rules) for strip in strips]
        with_ink = [crop for crop in crops if crop]
        # The page gives up its place here, or a job would have only as many requests in flight as there are places.
        with self._request_gate.request_all(self._job, [1] * len(with_ink), page_slot) as slots:
            found = iter(await gather_all(map(self._regions.find_and_read, with_ink, slots)))
        return [next(found) if crop else [] for crop in crops]

    async def _detect(self, layout: Layout, strip: Strip, warnings: list[Finding]) -> list[Region]:
        try:
            with self._job.stage("layout"):
                found = await layout.ask(self._job, strip)
        except CallFailed as error:
            found, why = [], f"failed ({error})"
        else:
            sized = [each for each in found if each.box[0] < each.box[2] and each.box[1] < each.box[3]]
            body = {each.kind for each in sized if each.role not in FURNITURE}
            if body - {"image"}:
                return found
            why = "found only pictures" if body else "found no region"
            if sized and not body:
                if await self._holds_nothing_else(strip, sized):
                    return found
                why = "found only a header, a footer or a page number"
        warnings.append(Finding("read_whole", f"The layout model {why}, so the page was read whole."))
        return [*(each for each in found if each.kind == "image"), WHOLE_PAGE]

    async def _holds_nothing_else(self, strip: Strip, furniture: Sequence[Region]) -> bool:
        boxes = [each.box for each in furniture]
        are_small = all(bottom - top < _TALLEST_FURNITURE for _, top, _, bottom in boxes)
        has_text = any(each.kind == "text" for each in furniture)
        return are_small and has_text and await self._decoders.decode(self._job, is_blank_outside, strip, boxes)

    async def _layers(
        self,
        source: SourceFile,
        frame: int,
        rotation: int,
        strip: Strip,
        found: Sequence[Region],
        warnings: list[Finding],
    ) -> list[LayerText | None]:
        if not self._options.takes_the_layer or source.format != "PDF" or not any(map(_may_be_plain, found)):
            return [None] * len(found)
        boxes = [region.box for region in found]
        try:
            with self._job.stage("text_layer"):
                return await self._decoders.decode(
                    self._job, read_layer, source, frame, self._witnesses.render_options(rotation), strip, boxes
                )
        except WorkerError as error:
            warnings += [Finding("internal", f"The text layer is not used: {error}")] * (error.code == "internal")
            return [None] * len(found)

    async def _with_sure_text(
        self, layers: list[LayerText | None], strip: Strip, found: Sequence[Region], witness: Witness | None
    ) -> list[LayerText | None]:
        is_scanned = witness and any(each.words and not each.font for each in witness.lines)
        if not (self._options.fast and witness and is_scanned and any(map(_may_be_plain, found))):
            return layers
        with self._job.stage("text_layer"):
            sure = await self._decoders.decode(self._job, read_sure_text, witness, strip, [each.box for each in found])
        return [own or other for own, other in zip(layers, sure, strict=True)]

    async def _prepare(self, strip: Strip, found: Sequence[Region], witness: Witness | None) -> list[Prepared]:
        read_whole, prepared = WHOLE_PAGE in found, []
        found = [replace(each, is_estimate=True) if each.native_label in self._charts else each for each in found]
        requests = [self._crop_request(region, read_whole, witness) for region in found]
        with self._job.stage("crop"):
            results = await self._decoders.decode(self._job, crop_regions, strip, requests, self._rules)
        for region, request, result in zip(found, requests, results, strict=True):
            if request.for_model and not result.has_ink:
                region = replace(region, status="empty")
            elif self._is_skipped(region):
                region = replace(region, status="skipped", text="", source=None)
            if result.figure or result.print_style:
                region = replace(region, figure=result.figure, print_style=result.print_style)
            prepared.append(Prepared(region, strip, result.crop, request.for_model and result.has_ink))
        return prepared

    def _crop_request(self, region: Region, read_whole: bool, witness: Witness | None) -> CropRequest:
        options, for_model = self._options, self._needs_reading(region, read_whole)
        may_lie_on_its_side = for_model and region.kind != "image" and region.role not in ("page", "seal")
        return CropRequest(
            region.box,
            region.polygon if self._layout and self._layout.use_polygon else (),
            for_model=for_model,
            for_user=options.figures and region.kind == "image",
            measure_print=options.include_page_data and region.role in HEADING_LEVELS,
            turn=turn_within(witness, region.box) if witness and may_lie_on_its_side else 0,
        )

    def _is_skipped(self, region: Region) -> bool:
        return self._options.headers_footers == "skip" and region.role in FURNITURE and region.status != "truncated"

    def _needs_reading(self, region: Region, read_whole: bool) -> bool:
        """A model that finds regions also reads them, but at times leaves a table or a paragraph empty."""
        if region.status not in ("skipped", "empty") or self._is_skipped(region):
            return False
        return region.kind != "image" or region.is_estimate or (self._options.read_figures and not read_whole)

    async def _read_all(
        self, prepared: Sequence[Prepared], layers: Sequence[LayerText | None], page_slot: Slot
    ) -> list[Prepared]:
        regions = [each.region for each in prepared]
        for_model: dict[int, Crop] = {}
        from_layers: dict[int, tuple[Crop, LayerText]] = {}
        for index, (each, layer) in enumerate(zip(prepared, layers, strict=True)):
            if not each.crop or not each.needs_reading:
                continue
            if layer and layer.plain and _may_be_plain(each.region):
                from_layers[index] = each.crop, layer
            elif known := self._regions.from_memory(each.region, each.crop):
                regions[index] = known
            else:
                for_model[index] = each.crop

        async def read_batch(batch: Batch, slot: Slot) -> None:
            read = await self._regions.from_model([(regions[each], for_model[each]) for each in batch.members], slot)
            for index, region in zip(batch.members, read, strict=True):
                regions[index] = region

        async def take_from_layer(index: int) -> None:
            read_lines = functools.partial(self._witnesses.read_lines, prepared[index].strip)
            regions[index] = await self._regions.from_layer(regions[index], *from_layers[index], read_lines)

        groups = batches(for_model, self._engine.crops_per_request)
        with self._request_gate.request_all(self._job, (each.sequences for each in groups), page_slot) as slots:
            await gather_all([*map(read_batch, groups, slots), *map(take_from_layer, from_layers)])
        return [replace(each, region=region) for each, region in zip(prepared, regions, strict=True)]

    async def _check(
        self, read: list[Prepared], witnesses: Mapping[Strip, Witness], warnings: list[Finding]
    ) -> list[Prepared]:
        """The text has been paid for, so a check that fails costs only a warning."""
        checking = Checking(
            self._job,
            self._options,
            self._decoders,
            self._rules,
            witnesses,
            self._regions.read_again,
            self._regions.read_print,
            self._witnesses.ask_second_reader,
            warnings,
        )
        for check in self._checks:
            try:
                read = await check.run(read, checking)
            except EngineDown:
                raise
            except Exception as error:
                warnings.append(
                    Finding("internal", f"The {check.name} check failed: {as_worker_error(error, check.name)}")
                )
        return read


def _may_be_plain(region: Region) -> bool:
    """A model that finds regions has read them already."""
    return region.kind == "text" and region.role not in _NEVER_FROM_LAYER and not region.text


def _on_page(piece: Piece, strip: Strip) -> Piece:
    word_box, last_box = (
        each and box_on_page(each, strip.top, strip.bottom) for each in (piece.word_box, piece.last_box)
    )
    return piece._replace(box=box_on_page(piece.box, strip.top, strip.bottom), word_box=word_box, last_box=last_box)
