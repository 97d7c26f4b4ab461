"""A page's regions while they are being changed, with their words found by place."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.markup.marks import Mark
from ocr_worker.markup.words import word_offsets
from ocr_worker.model.boxes import Box, holds_middle, overlap
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region, Word
from ocr_worker.reading.order import with_inserted


class PlacedWord(NamedTuple):
    region: int
    position: int
    word: Word
    # The one of its boxes that was found.
    box: Box
    # Where each of its characters starts and ends in its region's text.
    characters: Sequence[tuple[int, int]]

    @property
    def start(self) -> int:
        return self.characters[0][0]

    @property
    def end(self) -> int:
        return self.characters[-1][1]


class PlacedText:
    def __init__(self, regions: Sequence[Region], warnings: Sequence[Finding]) -> None:
        self.regions, self.warnings = list(regions), list(warnings)
        self._offsets: dict[str, list[list[tuple[int, int]]] | None] = {}

    def words_at(self, box: Box) -> list[PlacedWord]:
        """Those whose middle lies in the box, or that hold its middle. They come in the text's order."""
        return list(self._words_at(box))

    def _words_at(self, box: Box) -> Iterator[PlacedWord]:
        for index, region in enumerate(self.regions):
            for position, word in enumerate(
                region.words or () if region.printed_text and region.kind != "formula" else ()
            ):
                for own in (
                    each for each in (word.box, *word.more_boxes) if each and each[1] <= box[3] and box[1] <= each[3]
                ):
                    if (holds_middle(box, own) or holds_middle(own, box)) and (offsets := self._offsets_in(region)):
                        yield PlacedWord(index, position, word, own, offsets[position])
                        break

    def _offsets_in(self, region: Region) -> list[list[tuple[int, int]]] | None:
        if region.text not in self._offsets:
            self._offsets[region.text] = word_offsets(region.text)
        offsets = self._offsets[region.text]
        return offsets if offsets and len(offsets) == len(region.words or ()) else None

    def is_unread(self, box: Box) -> bool:
        """Whether it lies in a header or a footer that the job skips."""
        return any(
            each.status == "skipped" and each.kind != "image" and holds_middle(each.box, box) for each in self.regions
        )

    def mark(self, region: int, mark: Mark) -> None:
        self.regions[region] = replace(self.regions[region], marks=(*self.regions[region].marks, mark))

    def add(self, region: Region) -> None:
        self.regions = with_inserted(self.regions, [region])

    def settle(self, box: Box) -> None:
        """The text now has all the print that lies there."""

        def others(findings: Sequence[Finding]) -> list[Finding]:
            return [
                each
                for each in findings
                if not (each.kind.lacks_text and each.box and 2 * overlap(each.box, box) > overlap(each.box, each.box))
            ]

        self.warnings = others(self.warnings)
        self.regions = [
            replace(each, warnings=tuple(others(each.warnings))) if each.warnings else each for each in self.regions
        ]
