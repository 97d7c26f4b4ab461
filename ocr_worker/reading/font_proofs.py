"""Which characters of a PDF's fonts are what they show. A font's character map can be wrong for any one of them."""

import asyncio
import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from ocr_worker.checks.spelling import TWINS, plain
from ocr_worker.checks.witness.values import Frame
from ocr_worker.markup.scripts import IDEOGRAPHS

# A reading that is less like the PDF's text proves nothing: a few characters agree by chance.
_LEAST_ALIKE = 0.8
# Chinese, Japanese and Korean have thousands of characters, so those count as one for each font.
_OF_A_LARGE_SCRIPT = re.compile(f"[{IDEOGRAPHS}\uac00-\ud7af]")


class Glyph(NamedTuple):
    font: str
    # What the PDF says that it is.
    text: str
    # The edges of its ink. They tell two glyphs apart that claim to be the same character.
    outline: tuple[int, ...] = ()


class Sample(NamedTuple):
    """A few words of one line, without their spaces."""

    frame: Frame
    characters: tuple[Glyph, ...]


def glyphs_in(samples: Iterable[Sample]) -> set[Glyph]:
    return set(map(_as_proved, {each for sample in samples for each in sample.characters}))


def covering(samples: Sequence[Sample], glyphs: set[Glyph]) -> list[Sample]:
    """A few samples that together have all these glyphs."""
    chosen, left, own = [], set(glyphs), [glyphs_in([each]) for each in samples]
    while left:
        best = max(range(len(samples)), key=lambda index: len(own[index] & left))
        chosen.append(samples[best])
        left -= own[best]
    return chosen


class FontProofs:
    """For one job. A glyph is proved once the second reader or the model has read it as the PDF has it."""

    def __init__(self) -> None:
        self._proved: set[Glyph] = set()
        # For each glyph that has been met: set once the first try to prove it is over.
        self._first_tries: dict[Glyph, asyncio.Event] = {}

    def are_proved(self, glyphs: set[Glyph]) -> bool:
        return glyphs <= self._proved

    @contextlib.contextmanager
    def first_try(self, glyphs: set[Glyph]) -> Iterator[set[Glyph]]:
        """Gives those that no other region has tried. Other regions wait for them until the block ends."""
        new, is_over = glyphs - self._first_tries.keys(), asyncio.Event()
        self._first_tries |= dict.fromkeys(new, is_over)
        try:
            yield new
        finally:
            is_over.set()

    async def wait_for_first_tries(self, glyphs: set[Glyph]) -> None:
        for is_over in {self._first_tries[each] for each in glyphs - self._proved}:
            await is_over.wait()

    def learn(self, samples: Sequence[Sample], reading: str) -> None:
        """`reading` is of these samples. It proves each glyph that it agrees with more often than not."""
        spelled = [(each, _compared(each.text)) for sample in samples for each in sample.characters]
        owners = [_as_proved(each) for each, letters in spelled for _ in letters]
        own, other = "".join(letters for _, letters in spelled), _compared(reading)
        if Levenshtein.normalized_similarity(own, other) < _LEAST_ALIKE:
            return
        votes = Counter[Glyph]()
        for block in Levenshtein.opcodes(own, other):
            (votes.update if block.tag == "equal" else votes.subtract)(owners[block.src_start : block.src_end])
        self._proved.update(+votes)


def _as_proved(glyph: Glyph) -> Glyph:
    return Glyph(glyph.font, "") if glyph.text.isalpha() and _OF_A_LARGE_SCRIPT.match(glyph.text) else glyph


def _compared(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", plain(text)).casefold().translate(TWINS).split())
