"""One page to its regions: render, find the regions, crop them, read them, and account for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ocr_worker.budget import Gate, Slot, together
from ocr_worker.documents.crops import cut_out, whole_crop
from ocr_worker.documents.document import Documents
from ocr_worker.documents.rendering import render_page
from ocr_worker.documents.text_layer import read_layer
from ocr_worker.documents.values import WHOLE, CropRules, Cut, Cutout, LayerText, Source, Strip, place, within
from ocr_worker.errors import EngineDown, WorkerError
from ocr_worker.job import Job
from ocr_worker.notices import Notice
from ocr_worker.processes.child import CallFailed
from ocr_worker.reading import doctags, layer_checks
from ocr_worker.reading.layout import Layout
from ocr_worker.reading.regions import RETRIED, TRUNCATED, RegionReader
from ocr_worker.reading.values import FURNITURE, Page, ReadOptions, Region

_WHOLE_PAGE = Region("text", "page", WHOLE)
# Text that the model would mark up, or that a text layer tends to get wrong.
_NEVER_FROM_LAYER = frozenset({"page", "algorithm", "content", "seal", "vertical_text"})


@dataclass(frozen=True)
class _Plan:
    """A region with all that is needed to read it, so that the page's pixels can go."""

    region: Region
    strip: Strip
    cutout: Cutout
    layer: LayerText | None


@dataclass(frozen=True)
class PageReader:
    """Reads pages for one job."""

    job: Job
    options: ReadOptions
    documents: Documents
    requests: Gate
    regions: RegionReader
    rules: CropRules
    # Who finds the regions: the layout model, the model itself, or neither.
    layout: Layout | None
    model_finds_regions: bool
    use_polygon: bool

    async def read(self, number: int, source: Source, frame: int, page_slot: Slot) -> Page:
        strips: tuple[Strip, ...] = ()
        try:
            with self.job.stage("render"):
                rendered = await self.documents.decode(
                    self.job, render_page, source, frame, self.options.render, self.job.new_path()
                )
            strips, plans, notices = rendered.strips, [], list(rendered.notices)
            for strip in strips:
                found = await self._find_regions(strip, notices)
                layers = await self._layers(source, frame, rendered.rotation, strip, found)
                plans += await self._plan(strip, found, layers, notices)
        except EngineDown:
            raise
        except WorkerError as error:
            return Page(number, error=error, notices=(Notice("page_failed", str(error)),))
        finally:
            for strip in strips:
                strip.path.unlink(missing_ok=True)
        regions = await self._read_all(plans, page_slot)
        if self.options.text_layer != "off" and plans and not any(plan.layer for plan in plans):
            notices.append(Notice("text_layer_unused", "The page has no text layer that can be trusted."))
        if strips and not any(region.text or region.notices for region in regions):
            notices.append(Notice("no_text", "The page has ink, but no text was read from it."))
        return Page(
            number, rendered.width, rendered.height, rendered.rotation, not strips, tuple(regions), tuple(notices)
        )

    async def _find_regions(self, strip: Strip, notices: list[Notice]) -> list[Region]:
        if self.model_finds_regions:
            return await self._ask_for_regions(strip)
        if self.layout is None:
            return [_WHOLE_PAGE]
        try:
            with self.job.stage("layout"):
                found = await self.layout.detect(self.job, strip)
        except CallFailed as error:
            found, why = [], f"failed ({error})"
        else:
            sized = [each for each in found if each.box[0] < each.box[2] and each.box[1] < each.box[3]]
            body = {each.label for each in sized if each.native_label not in FURNITURE}
            if any(each.label != "image" for each in sized) and body != {"image"}:
                return found
            why = "found only pictures" if sized else "found no region"
        notices.append(Notice("read_whole", f"The layout model {why}, so the page was read whole."))
        return [*(each for each in found if each.label == "image"), _WHOLE_PAGE]

    async def _ask_for_regions(self, strip: Strip) -> list[Region]:
        whole = await self.documents.decode(self.job, whole_crop, strip, self.rules)
        answers = await self.regions.ask(_WHOLE_PAGE, whole, self.regions.reserve()) if whole else []
        if isinstance(answers, Region):
            return [answers]
        found = [region for answer in answers for region in doctags.regions_of(answer)]
        if found and answers[0].retried:
            found[0] = replace(found[0], notices=(RETRIED,))
        return [replace(each, notices=(TRUNCATED,)) if each.status == "truncated" else each for each in found]

    async def _layers(
        self, source: Source, frame: int, rotation: int, strip: Strip, found: Sequence[Region]
    ) -> list[LayerText | None]:
        if self.options.text_layer == "off" or source.format != "PDF":
            return [None] * len(found)
        boxes = [region.box for region in found]
        try:
            with self.job.stage("text_layer"):
                layers = await self.documents.decode(self.job, read_layer, source, frame, rotation, strip, boxes)
        except WorkerError:
            return [None] * len(found)
        return [layer if layer and layer_checks.looks_like_text(layer.text) else None for layer in layers]

    async def _plan(
        self, strip: Strip, found: Sequence[Region], layers: Sequence[LayerText | None], notices: list[Notice]
    ) -> list[_Plan]:
        read_whole = _WHOLE_PAGE in found
        cuts = [
            Cut(
                region.box,
                region.polygon if self.use_polygon else (),
                for_model=self._needs_reading(region, read_whole),
                for_user=self.options.figures and region.label == "image",
            )
            for region in found
        ]
        with self.job.stage("crop"):
            cutouts, stray = await self.documents.decode(self.job, cut_out, strip, cuts, self.rules, not read_whole)
        if stray:
            box = list(within(stray, strip.top, strip.bottom))
            notices.append(Notice("unread_ink", f'Print within {box} is in no region. Try "layout": false.'))
        plans = []
        for region, cut, cutout, layer in zip(found, cuts, cutouts, layers, strict=True):
            if cut.for_model and not cutout.has_ink:
                region = replace(region, status="empty")
            elif self._is_skipped(region):
                region = replace(region, status="skipped", text="", source=None)
            plans.append(_Plan(replace(region, figure=cutout.figure), strip, cutout, layer))
        return plans

    def _is_skipped(self, region: Region) -> bool:
        return self.options.skip_furniture and region.native_label in FURNITURE and region.status != "truncated"

    def _needs_reading(self, region: Region, read_whole: bool) -> bool:
        """A model that finds regions also reads them, but at times leaves a table or a paragraph empty."""
        if region.status not in ("skipped", "empty") or self._is_skipped(region):
            return False
        return region.label != "image" or (self.options.read_figures and not read_whole)

    async def _read_all(self, plans: Sequence[_Plan], page_slot: Slot) -> list[Region]:
        for_model = [bool(plan.cutout.crop) and not self._usable_layer(plan) for plan in plans]
        with self.requests.request_all(self.job, sum(for_model), page_slot) as queued:
            slots = iter(queued)
            return await together(
                self._read_one(plan, next(slots) if asks else None) for plan, asks in zip(plans, for_model, strict=True)
            )

    def _usable_layer(self, plan: _Plan) -> LayerText | None:
        plain = plan.region.label == "text" and plan.region.native_label not in _NEVER_FROM_LAYER
        return plan.layer if self.options.text_layer == "use" and plain and plan.layer and plan.layer.plain else None

    async def _read_one(self, plan: _Plan, slot: Slot | None) -> Region:
        region, crop, strip = plan.region, plan.cutout.crop, plan.strip
        if crop and slot:
            prompt = self.options.prompt if region.native_label == "page" else None
            region = await self.regions.from_model(region, crop, slot, prompt)
        elif crop and (layer := self._usable_layer(plan)):
            region = await self.regions.from_layer(region, crop, layer)
        if self.options.text_layer == "check" and plan.layer and region.status == "ok" and region.label != "formula":
            region = replace(
                region, notices=region.notices + layer_checks.compare_numbers(plan.layer.text, region.text)
            )
        if (strip.top, strip.bottom) == (0, 1):
            return region
        polygon = tuple((x, place(y, strip.top, strip.bottom)) for x, y in region.polygon)
        return replace(region, box=within(region.box, strip.top, strip.bottom), polygon=polygon)
