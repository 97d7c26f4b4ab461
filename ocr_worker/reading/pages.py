"""One page to its regions: render, find the regions, crop them, read them, and account for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ocr_worker.errors import EngineDown, WorkerError
from ocr_worker.model.answer import Likelihood
from ocr_worker.model.boxes import box_on_page, y_on_page
from ocr_worker.model.labels import FURNITURE, HEADING_LEVELS
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.warnings import JobWarning
from ocr_worker.reading import layer_checks
from ocr_worker.reading.layout import Layout
from ocr_worker.reading.recognition import Recognizer
from ocr_worker.reading.regions import WHOLE_PAGE, RegionReader
from ocr_worker.rendering.crops import crop_regions, is_blank_outside, strip_as_crop
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.text_layer import read_layer
from ocr_worker.rendering.values import Crop, CropRequest, LayerText, SourceFile, Strip
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import gather_all, off_loop
from ocr_worker.runtime.gates import Slot

# Text that the model would mark up, or that a text layer tends to get wrong.
_NEVER_FROM_LAYER = frozenset({"page", "algorithm", "contents", "seal", "vertical_text"})

# Of 1000. A taller "header" is a page's text under the wrong label.
_TALLEST_FURNITURE = 150


@dataclass(frozen=True)
class _Prepared:
    """A region with all that is needed to read it, so that the page's pixels can be deleted."""

    region: Region
    strip: Strip
    # None if there is nothing to read.
    crop: Crop | None
    layer: LayerText | None


class PageReader:
    """Reads pages for one job."""

    def __init__(self, recognizer: Recognizer, layout: Layout | None) -> None:
        self._job, self._options, self._profile = recognizer.job, recognizer.options, recognizer.profile
        self._renderer, self._request_gate = recognizer.renderer, recognizer.request_gate
        self._regions, self._layout = RegionReader(recognizer), layout

    async def read(self, number: int, source: SourceFile, frame: int, page_slot: Slot) -> Page:
        strips: tuple[Strip, ...] = ()
        try:
            with self._job.stage("render"):
                rendered = await self._renderer.decode(
                    self._job, render_page, source, frame, self._options.render, self._job.new_path()
                )
            strips, prepared, warnings = rendered.strips, [], list(rendered.warnings)
            for strip, found in zip(strips, await self._find_regions(strips, page_slot, warnings), strict=True):
                layers = await self._layers(source, frame, rendered.rotation, strip, found)
                prepared += await self._prepare(strip, found, layers, warnings)
        except EngineDown:
            raise
        except WorkerError as error:
            return Page.failed(number, error)
        finally:
            for strip in strips:
                strip.path.unlink(missing_ok=True)
        regions = _with_pdf_regions(await self._read_all(prepared, page_slot), rendered.regions)
        if self._options.text_layer != "off" and prepared and not any(each.layer for each in prepared):
            warnings.append(JobWarning("text_layer_unused", "The page has no text layer that can be trusted."))
        if strips and not any(region.text or region.warnings for region in regions):
            warnings.append(JobWarning("no_text", "The page has ink, but no text was read from it."))
        return Page(
            number=number,
            width=rendered.width,
            height=rendered.height,
            rotation=rendered.rotation,
            blank=not strips and not regions,
            regions=tuple(regions),
            warnings=tuple(warnings),
            confidence=sum((region.likelihood for region in regions), Likelihood()).confidence,
        )

    async def _find_regions(
        self, strips: Sequence[Strip], page_slot: Slot, warnings: list[JobWarning]
    ) -> list[list[Region]]:
        if not self._options.find_regions:
            return [[WHOLE_PAGE] for _ in strips]
        if self._layout:
            return [await self._detect(self._layout, strip, warnings) for strip in strips]
        rules = self._profile.crop_rules
        crops = [await self._renderer.decode(self._job, strip_as_crop, strip, rules) for strip in strips]
        with_ink = [crop for crop in crops if crop]
        # The page gives up its place here, or a job would have only as many requests in flight as there are places.
        with self._request_gate.request_all(self._job, len(with_ink), page_slot) as slots:
            found = iter(await gather_all(map(self._regions.find_and_read, with_ink, slots)))
        return [next(found) if crop else [] for crop in crops]

    async def _detect(self, layout: Layout, strip: Strip, warnings: list[JobWarning]) -> list[Region]:
        try:
            with self._job.stage("layout"):
                found = await layout.detect(self._job, strip)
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
        warnings.append(JobWarning("read_whole", f"The layout model {why}, so the page was read whole."))
        return [*(each for each in found if each.kind == "image"), WHOLE_PAGE]

    async def _holds_nothing_else(self, strip: Strip, furniture: Sequence[Region]) -> bool:
        boxes = [each.box for each in furniture]
        are_small = all(bottom - top < _TALLEST_FURNITURE for _, top, _, bottom in boxes)
        has_text = any(each.kind == "text" for each in furniture)
        return are_small and has_text and await self._renderer.decode(self._job, is_blank_outside, strip, boxes)

    async def _layers(
        self, source: SourceFile, frame: int, rotation: int, strip: Strip, found: Sequence[Region]
    ) -> list[LayerText | None]:
        if self._options.text_layer == "off" or source.format != "PDF":
            return [None] * len(found)
        boxes = [region.box for region in found]
        try:
            with self._job.stage("text_layer"):
                layers = await self._renderer.decode(
                    self._job, read_layer, source, frame, self._options.render, rotation, strip, boxes
                )
        except WorkerError:
            return [None] * len(found)
        return await off_loop(lambda: [layer and layer_checks.tidied(layer, source) for layer in layers])

    async def _prepare(
        self, strip: Strip, found: Sequence[Region], layers: Sequence[LayerText | None], warnings: list[JobWarning]
    ) -> list[_Prepared]:
        read_whole, use_polygon = WHOLE_PAGE in found, self._layout is not None and self._layout.use_polygon
        requests = [
            CropRequest(
                region.box,
                region.polygon if use_polygon else (),
                for_model=self._needs_reading(region, read_whole),
                for_user=self._options.figures and region.kind == "image",
                measure_print=self._options.measure_headings and region.role in HEADING_LEVELS,
            )
            for region in found
        ]
        with self._job.stage("crop"):
            results, stray = await self._renderer.decode(
                self._job, crop_regions, strip, requests, self._profile.crop_rules, not read_whole
            )
        if stray:
            box = list(box_on_page(stray, strip.top, strip.bottom))
            warnings.append(JobWarning("unread_ink", f'Print within {box} is in no region. Try "layout": false.'))
        prepared = []
        for region, request, result, layer in zip(found, requests, results, layers, strict=True):
            if request.for_model and not result.has_ink:
                region = replace(region, status="empty")
            elif self._is_skipped(region):
                region = replace(region, status="skipped", text="", source=None)
            if result.figure or result.print_style:
                region = replace(region, figure=result.figure, print_style=result.print_style)
            prepared.append(_Prepared(region, strip, result.crop, layer))
        return prepared

    def _is_skipped(self, region: Region) -> bool:
        return self._options.skip_furniture and region.role in FURNITURE and region.status != "truncated"

    def _needs_reading(self, region: Region, read_whole: bool) -> bool:
        """A model that finds regions also reads them, but at times leaves a table or a paragraph empty."""
        if region.status not in ("skipped", "empty") or self._is_skipped(region):
            return False
        return region.kind != "image" or (self._options.read_figures and not read_whole)

    async def _read_all(self, prepared: Sequence[_Prepared], page_slot: Slot) -> list[Region]:
        for_model = [bool(each.crop) and not self._usable_layer(each) for each in prepared]
        with self._request_gate.request_all(self._job, sum(for_model), page_slot) as queued:
            slots = iter(queued)
            return await gather_all(
                self._read_one(each, next(slots) if asks else None)
                for each, asks in zip(prepared, for_model, strict=True)
            )

    def _usable_layer(self, prepared: _Prepared) -> LayerText | None:
        region, layer = prepared.region, prepared.layer
        is_plain_text = region.kind == "text" and region.role not in _NEVER_FROM_LAYER
        return layer if self._options.text_layer == "use" and is_plain_text and layer and layer.plain else None

    async def _read_one(self, prepared: _Prepared, slot: Slot | None) -> Region:
        region, crop, strip = prepared.region, prepared.crop, prepared.strip
        if crop and slot:
            prompt = self._options.prompt if region.role == "page" else None
            region = await self._regions.from_model(region, crop, slot, prompt)
        elif crop and (layer := self._usable_layer(prepared)):
            region = await self._regions.from_layer(region, crop, layer)
        checks_numbers = self._options.text_layer == "check" and region.status == "ok" and region.kind != "formula"
        if checks_numbers and prepared.layer:
            mismatches = await off_loop(layer_checks.compare_numbers, prepared.layer.text, region.text)
            region = replace(region, warnings=region.warnings + mismatches)
        if (strip.top, strip.bottom) == (0, 1):
            return region
        polygon = tuple((x, y_on_page(y, strip.top, strip.bottom)) for x, y in region.polygon)
        return replace(region, box=box_on_page(region.box, strip.top, strip.bottom), polygon=polygon)


def _with_pdf_regions(read: Sequence[Region], from_pdf: Sequence[Region]) -> list[Region]:
    """Comments come last. Text that could not be drawn goes after the last region above it in its column."""
    regions = list(read)
    for new in from_pdf:
        left, top, right, bottom = new.box
        above = [index for index, each in enumerate(regions) if each.box[1] < (top + bottom) / 2]
        in_column = [index for index in above if regions[index].box[0] < right and left < regions[index].box[2]]
        beside = [index for index in above if regions[index].box[3] > top and regions[index].box[0] <= left]
        regions.insert(len(regions) if new.role == "comment" else max([*in_column, *beside] or above or [-1]) + 1, new)
    return regions
