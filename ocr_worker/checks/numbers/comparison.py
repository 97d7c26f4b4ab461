"""A page's text beside the phrases that the second reader read: which to read, and what they show."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from ocr_worker.checks.ink.widths import word_width
from ocr_worker.checks.numbers.likelihood import judge
from ocr_worker.checks.numbers.pairing import Pair, Side, pair_words
from ocr_worker.checks.numbers.phrases import Phrase, find_phrases
from ocr_worker.checks.numbers.recogniser import ReadWord
from ocr_worker.checks.numbers.spelling import folded, has_digit, has_unknown_letters, plain
from ocr_worker.markup.inline import FORMULA
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import Box, box_around, overlap
from ocr_worker.model.region import NumberVerdict, Region, Word
from ocr_worker.rendering import pixels
from ocr_worker.rendering.values import Strip

# A line fits if this share of its letters is in the text. Fewer letters than this say nothing.
_FITS, _FEW_LETTERS = 0.5, 4
# A number counts as missing if the reader is this sure of each digit. A lone digit is more often dirt.
_SURE, _SURE_OF_ONE = 0.8, 0.9
# In heights of a letter: the least gap between two words, and the em of a wide font.
_SPACE, _WIDEST_EM = 0.3, 1.8
# In the same heights.
_MOST_INK_PER_CHARACTER = 2
# A picture counts as print if it has so many phrases, and they cover this share of it.
_PRINT_PHRASES, _PRINT_SHARE = 8, 0.12
# In a narrowed image the reader may drop one of a long number's repeated digits, just as the model does.
_LONG_WITH_A_REPEAT = re.compile(r"(?=\d{6})\d*(\d)\1\1")
_FORMULA, _LATEX = re.compile(FORMULA), re.compile(r"\\[A-Za-z]+|[\\$^_{}\s]")
# A word's region and its index there.
Place = tuple[int, int]


@dataclass(frozen=True)
class PlacedPhrase:
    phrase: Phrase
    box: Box
    # The index of the region that it lies in, or else of the nearest.
    region: int
    # The words that the ink check found on it, if they cover it and have no digit. It need not be read then.
    plain_words: tuple[Place, ...]


class Number(NamedTuple):
    verdict: NumberVerdict
    second_reading: str = ""
    # The index of its phrase, if it was found.
    phrase: int | None = None


class Missing(NamedTuple):
    text: str
    box: Box
    phrase: int


@dataclass
class Comparison:
    # For each word that has a digit.
    numbers: dict[Place, Number] = field(default_factory=dict)
    missing: list[Missing] = field(default_factory=list)
    # For each word that the reader found.
    boxes: dict[Place, Box] = field(default_factory=dict)
    # The phrases in which something may be a number, but was not read well.
    unclear: set[int] = field(default_factory=set)
    # For each region: the characters of its words that were found, or that need not be.
    found: Counter[int] = field(default_factory=Counter)


def words_of(region: Region) -> tuple[Word, ...]:
    return region.words or tuple(Word(each, None) for each in printed_words(region.text))


def place_phrases(strip: Strip, turn: int, regions: Sequence[Region], excused: Sequence[Box]) -> list[PlacedPhrase]:
    """In reading order, without those in the `excused` boxes. All boxes are on the strip after its turn."""
    words = [
        (index, number, word, box)
        for index, region in enumerate(regions)
        for number, word in enumerate(region.words or ())
        for box in filter(None, (word.box, *word.more_boxes))
    ]
    word_boxes = np.array([box for *_, box in words]).reshape(-1, 4)
    x, y = (word_boxes[:, :2] + word_boxes[:, 2:]).T / 2
    placed = []
    phrases = find_phrases(pixels.turn(pixels.load(strip), turn))
    pictures = [each.box for each in regions if each.kind == "image"]
    excused = [each for each in excused if each not in pictures or not _is_mostly_print(each, phrases)]
    for phrase in phrases:
        left, top, right, bottom = box = phrase.box
        if any(2 * overlap(box, each) > overlap(box, box) for each in excused):
            continue
        own = [words[each] for each in np.flatnonzero((left <= x) & (x <= right) & (top <= y) & (y <= bottom))]
        is_plain = all(regions[index].ink == "matched" and not has_digit(word.text) for index, _, word, _ in own)
        # A word that goes on in a cell's next line may be two.
        is_plain = is_plain and not any(word.more_boxes and regions[index].kind == "table" for index, _, word, _ in own)
        is_plain = is_plain and all(one[0] == two[0] and two[1] - one[1] <= 1 for one, two in itertools.pairwise(own))
        is_plain = is_plain and _is_covered(phrase, [(word.text, box) for *_, word, box in own])
        region = min(range(len(regions)), key=lambda index: _distance(box, regions[index].box), default=0)
        placed.append(PlacedPhrase(phrase, box, region, tuple(each[:2] for each in own if is_plain)))
    by_region = itertools.groupby(
        sorted(placed, key=lambda each: (each.region, each.phrase.middle)), lambda each: each.region
    )
    return [each for _, own in by_region for each in _row_by_row(list(own))]


def _is_mostly_print(picture: Box, phrases: Sequence[Phrase]) -> bool:
    """A model may call half a receipt a picture. A chart or a photo has far less print."""
    areas = [area for each in phrases if (area := overlap(each.box, picture))]
    return len(areas) >= _PRINT_PHRASES and sum(areas) >= _PRINT_SHARE * overlap(picture, picture)


def _distance(box: Box, region: Box) -> tuple[float, int]:
    """Print beside a region goes on its lines, so a step down counts for far more than one across."""
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    return max(region[0] - x, x - region[2], 0) + 20 * max(region[1] - y, y - region[3], 0), overlap(region, region)


def _is_covered(phrase: Phrase, words: Sequence[tuple[str, Box]]) -> bool:
    """Whether the words' boxes leave no letter of its ink free, and none spans a space or is too wide."""
    scale, _, shift = phrase.to_page[0]
    columns, free = np.arange(len(phrase.inked)) * scale + shift, phrase.inked.copy()
    spaces = np.array(phrase.gaps(_SPACE)) * len(columns) * scale + shift
    for text, (left, _, right, _) in words:
        is_too_wide = (right - left) / scale > phrase.height * (_WIDEST_EM * word_width(text)[0] + _SPACE)
        if not is_too_wide and not ((left + 2 < spaces) & (spaces < right - 2)).any():
            free &= (columns < left - 1.5) | (columns > right + 1.5)
    return bool(words and np.count_nonzero(free) < 0.2 * phrase.height)


def _row_by_row(from_the_top: list[PlacedPhrase]) -> Iterator[PlacedPhrase]:
    rows: list[list[PlacedPhrase]] = []
    for each in from_the_top:
        last = rows[-1][-1].phrase if rows else None
        if not last or each.phrase.middle - last.middle > 0.6 * max(last.height, each.phrase.height):
            rows.append([])
        rows[-1].append(each)
    return (each for row in rows for each in sorted(row, key=lambda each: each.phrase.left))


def compare(
    regions: Sequence[Region], phrases: Sequence[PlacedPhrase], readings: Mapping[int, Sequence[ReadWord]]
) -> Comparison:
    """`readings` are by the index of their phrase."""
    passed_over = {place for index, each in enumerate(phrases) if index not in readings for place in each.plain_words}
    result, written = Comparison(), []
    for index, region in enumerate(regions):
        for number, word in enumerate(words_of(region)):
            if (index, number) in passed_over:
                result.found[index] += len(word.text)
            else:
                written.append(_Written((index, number), word, region.box))
    printed = [_Printed(index, phrases[index], word) for index in sorted(readings) for word in readings[index]]
    pairs = pair_words([each.side for each in written], [each.side for each in printed])
    result.numbers = {each.place: Number("unchecked") for each in written if has_digit(each.text)}
    other_scripts = {index for index, each in enumerate(regions) if has_unknown_letters(each.text)}
    unread = {index for index, words in readings.items() if _is_unread(phrases[index], words, other_scripts)}
    misfits, accounted_for = unread | _phrases_that_do_not_fit(written, printed, pairs), set[int]()
    for pair in pairs:
        ours, theirs = [written[each] for each in pair.written], [printed[each] for each in pair.printed]
        _add_pair(result, ours, theirs, fits=not any(each.phrase_index in misfits for each in theirs))
        is_doubted = any(result.numbers[each.place].verdict == "doubted" for each in ours if each.side.is_number)
        if is_doubted or _stands_for(ours, theirs):
            accounted_for.update(pair.printed)
    accounted_for.update(_beside_formulas(written, printed, pairs))
    for index, each in enumerate(printed):
        if index not in accounted_for and each.is_mostly_digits and each.phrase_index not in unread:
            result.unclear.add(each.phrase_index)
            # Outside the regions, a lone "1" is the paper's edge or a bar of a barcode.
            is_in_a_region = any(overlap(each.side.box, region.box) for region in regions)
            if each.is_surely_a_number and (is_in_a_region or len(each.word.text) > 1):
                result.missing.append(Missing(each.word.text, each.side.box, each.phrase_index))
    return result


class _Written:
    def __init__(self, place: Place, word: Word, region_box: Box) -> None:
        self.place, self.text, self.is_formula = place, word.text, bool(_FORMULA.search(word.text))
        key = folded(_LATEX.sub("", word.text) if self.is_formula else word.text)
        self.side = Side(key, has_digit(word.text), word.box or region_box, region_box)


class _Printed:
    def __init__(self, phrase_index: int, placed: PlacedPhrase, word: ReadWord) -> None:
        self.phrase_index, self.phrase, self.word = phrase_index, placed.phrase, word
        self.side = Side(
            folded(word.text), has_digit(word.text), placed.phrase.box_between(word.start, word.end), placed.box
        )
        self._digits = [share for each, share in zip(word.text, word.certainties, strict=True) if each.isdecimal()]

    @property
    def is_mostly_digits(self) -> bool:
        return len(self._digits) > min(2, sum(map(str.isalpha, self.word.text)) - 1) and bool(self._digits)

    @property
    def is_surely_a_number(self) -> bool:
        return bool(np.mean(self._digits) >= _SURE if len(self._digits) > 1 else self._digits[0] >= _SURE_OF_ONE)


def _key(words: Sequence[_Written] | Sequence[_Printed]) -> str:
    return "".join(each.side.key for each in words)


def _stands_for(ours: Sequence[_Written], theirs: Sequence[_Printed]) -> bool:
    """Whether the text has that print. The second reader may take a letter or two for digits, as in "5/8" for "S/B"."""
    written, printed = _key(ours), _key(theirs)
    digits = sum(map(str.isdecimal, "".join(each.word.text for each in theirs)))
    if written == printed or (len(written) == len(printed) and digits <= 2):
        return True
    is_similar = 2 * LCSseq.similarity(written, printed) >= len(printed)
    # Digits of another script are read as anything.
    return any(each.side.is_number and (is_similar or not plain(each.text).isascii()) for each in ours)


def _add_pair(result: Comparison, ours: Sequence[_Written], theirs: Sequence[_Printed], *, fits: bool) -> None:
    shared = LCSseq.similarity(_key(ours), _key(theirs))
    result.found[ours[0].place[0]] += shared * (4 * shared >= 3 * max(len(_key(ours)), len(_key(theirs))))
    is_plain = fits and not any(
        each.is_formula or not all(digit.isascii() for digit in plain(each.text) if digit.isdecimal()) for each in ours
    )
    if not is_plain:
        return
    anchor = next((each for each in theirs if each.side.is_number), theirs[0])
    for each, judged, box in zip(
        ours, judge([each.text for each in ours], [each.word for each in theirs]), _boxes(ours, theirs), strict=True
    ):
        if each.place in result.numbers:
            result.numbers[each.place] = Number(*judged, anchor.phrase_index)
            if judged.verdict != "confirmed" or _LONG_WITH_A_REPEAT.search(each.side.key):
                result.unclear.add(anchor.phrase_index)
        if 2 * shared > len(_key(ours)) or judged.verdict == "doubted":
            result.boxes[each.place] = box


def _boxes(ours: Sequence[_Written], theirs: Sequence[_Printed]) -> list[Box]:
    """Words that the reader ran together share their ink by their lengths."""
    left, top, right, bottom = box_around([each.side.box for each in theirs])
    ends = list(itertools.accumulate((len(each.text) for each in ours), initial=0))
    return [
        box_around([(left + (right - left) * start / ends[-1], top, left + (right - left) * end / ends[-1], bottom)])
        for start, end in itertools.pairwise(ends)
    ]


def _is_unread(placed: PlacedPhrase, words: Sequence[ReadWord], other_scripts: Collection[int]) -> bool:
    """In a script that it does not know, the reader gives wrong letters or none, and may drop digits with them."""
    text = "".join(each.text for each in words)
    if len(text) * _MOST_INK_PER_CHARACTER * placed.phrase.height < np.count_nonzero(placed.phrase.inked):
        return True
    return placed.region in other_scripts and sum(map(str.isalpha, text)) >= _FEW_LETTERS


def _phrases_that_do_not_fit(
    written: Sequence[_Written], printed: Sequence[_Printed], pairs: Sequence[Pair]
) -> set[int]:
    """Those whose letters the two read very differently, as happens with handwriting and with other scripts."""
    letters: dict[int, list[int]] = defaultdict(lambda: [0, 0])
    for pair in pairs:
        ours = "".join(filter(str.isalpha, "".join(written[each].text for each in pair.written)))
        counts = letters[printed[pair.printed[0]].phrase_index]
        counts[0] += LCSseq.similarity(folded(ours), _key([printed[each] for each in pair.printed]))
        counts[1] += len(ours)
    return {index for index, (shared, total) in letters.items() if total >= _FEW_LETTERS and shared < _FITS * total}


def _beside_formulas(written: Sequence[_Written], printed: Sequence[_Printed], pairs: Sequence[Pair]) -> Iterator[int]:
    """The print between the neighbours of each formula. Its digits are the formula's, in whatever order they stand."""
    words = [each for each in pairs if not any(written[index].is_formula for index in each.written)]
    edges = [Pair(range(0), range(0)), *words, Pair(range(len(written), 0), range(len(printed), 0))]
    for before, after in itertools.pairwise(edges):
        if any(each.is_formula for each in written[before.written.stop : after.written.start]):
            yield from range(before.printed.stop, after.printed.start)
