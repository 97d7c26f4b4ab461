"""The struck words of a PDF's own text, its checkboxes, and its footnotes with their marks."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from ocr_worker.checks.spelling import RAISED_DIGITS
from ocr_worker.checks.witness.strikes import STRUCK
from ocr_worker.checks.witness.values import Piece
from ocr_worker.checks.witness.visibility import Layer
from ocr_worker.model.boxes import Box, box_around

# The indexes of its characters.
_Word = Sequence[int]
_BOXES = ("☐", "☑", "☒")
_LABEL = re.compile(r"\d{1,3}|[a-z]|[ivx]{2,4}|[*†‡§]{1,3}")
# In heights of the print beside it: how far up a mark stands, and how much smaller it and a note's print are.
_RAISED_BY, _SMALLER, _NOTE_SIZE = 0.15, 0.9, 0.95
# In heights of a note's print: the widest step from one of its lines to the next.
_LINE_STEP = 1.6


def pieces_in(layer: Layer, lines: Sequence[Sequence[_Word]]) -> Iterator[Piece]:
    """`lines` are those that run to the right, each with its words."""
    for word in (word for line in lines for word in line) if layer.strikes.any() else ():
        for kind, run in itertools.groupby(word, lambda at: layer.strikes[at]):
            if kind and (own := list(run)) and layer.characters[own[0]].run.visible:
                yield Piece("struck" if kind == STRUCK else "crossed", _box(layer, own), _text(layer, own))
    for at in (at for line in lines for word in line for at in word if layer.characters[at].text in _BOXES):
        if layer.characters[at].run.visible and not layer.in_doubt[at]:
            yield Piece("unticked" if layer.characters[at].text == "☐" else "ticked", _box(layer, [at]))
    yield from _footnotes(layer, [each for each in lines if not layer.in_doubt[each[0][0] : each[-1][-1] + 1].all()])


def _footnotes(layer: Layer, lines: Sequence[Sequence[_Word]]) -> Iterator[Piece]:
    if not (marks := [each for line in lines for each in _marks(layer, line)]):
        return
    usual = float(np.median(layer.cells[:, 3] - layer.cells[:, 1]))
    starts = {index: start for index in range(len(lines)) if (start := _label(layer, lines[index : index + 2]))}
    cited = dict[Piece, None]()
    for label in dict.fromkeys(one for each, _ in marks for one in each.text.split(",")):
        own = [each for each in marks if label in each[0].text.split(",")]
        # A raised number after a digit or a unit is a power, unless the note has no other mark.
        own = [each for each in own if re.search(r"[^\W\d]{3}|\W$", each[0].word)] or own
        size, bottom = max(usual, *(each[1] for each in own)), own[0][0].box[3]
        notes = [
            (index, raised, first)
            for index, (raised, first) in starts.items()
            if _text(layer, raised).rstrip(".)") == label and _box(layer, raised)[1] > bottom
            if is_raised(layer, raised[0], first[0]) or _height(layer, first[0]) < _NOTE_SIZE * size
        ]
        if notes:
            index, raised, first = max(notes, key=lambda each: (is_raised(layer, each[1][0], each[2][0]), each[0]))
            last = _last_word(layer, lines[index:], first, [each - index for each in starts if each > index])
            cited |= {each: None for each, _ in own}
            yield Piece("note", _box(layer, raised), label, _text(layer, first), _box(layer, first), _box(layer, last))
    yield from cited


def _marks(layer: Layer, line: Sequence[_Word]) -> Iterator[tuple[Piece, float]]:
    """Each with the height of the print that it follows."""
    own = slice(line[0][0], line[-1][-1] + 1)
    is_level = np.ptp(layer.baselines[own]) < 0.1 and "".join(each.text for each in layer.characters[own]).isascii()
    words = list[tuple[list[int], list[int]]]()
    for word in () if is_level else line:
        # A mark may stand apart from its word, and may go on after a comma and a space.
        if not words or not is_raised(layer, word[0], words[-1][0][-1]):
            words.append(([], []))
        elif not _text(layer, words[-1][1]).endswith(","):
            words.append((words[-1][0].copy(), []))
        base, raised = words[-1]
        for at in word:
            if base and is_raised(layer, at, base[-1]):
                raised.append(at)
            elif raised:
                break
            else:
                base.append(at)
    for base, raised in words:
        if raised and all(map(_LABEL.fullmatch, (labels := _text(layer, raised)).split(","))):
            piece = Piece("cites", _box(layer, raised), labels, _text(layer, base), _box(layer, base))
            yield piece, _height(layer, base[-1])


def _label(layer: Layer, lines: Sequence[Sequence[_Word]]) -> tuple[_Word, _Word] | None:
    """What could be a note's label at the start of the first line, and the word after it. A tab parts two lines."""
    first, *others = [word for line in lines for word in line][:2]
    count = next((index for index, at in enumerate(first) if not is_raised(layer, at, first[-1])), 0)
    label, word = (first[:count], first[count:]) if count else (first, others[0] if others else ())
    is_beside = word and abs(layer.baselines[word[0]] - layer.baselines[label[0]]) < 0.7 * _height(layer, word[0])
    return (label, word) if is_beside and _LABEL.fullmatch(_text(layer, label).rstrip(".)")) else None


def _last_word(layer: Layer, lines: Sequence[Sequence[_Word]], first: _Word, starts: Sequence[int]) -> _Word:
    """A note ends at a gap, at print of another size, or at the next raised label or the next number."""
    height, last, own = _height(layer, first[0]), lines[0][-1], _text(layer, lines[0][0])
    following = str(int(number[0]) + 1) if (number := re.match(r"\d+", own)) else ""
    for index, line in enumerate(lines[1:], 1):
        label = _label(layer, lines[index : index + 2]) if index in starts else None
        is_another = label and (
            is_raised(layer, label[0][0], label[1][0]) or _text(layer, label[0]).rstrip(".)") in (following, *"*†‡§")
        )
        step, size = layer.baselines[line[-1][0]] - layer.baselines[last[0]], _height(layer, line[-1][0])
        if is_another or not -height < step < _LINE_STEP * height or not _SMALLER < size / height < 1 / _SMALLER:
            break
        last = line[-1]
    return last


def is_raised(layer: Layer, index: int, beside: int) -> bool:
    if unicodedata.decomposition(layer.characters[index].text).startswith("<super>"):
        return layer.characters[index].text.isdigit() and layer.characters[beside].text not in RAISED_DIGITS
    height = _height(layer, beside)
    return bool(
        layer.baselines[beside] - layer.baselines[index] > _RAISED_BY * height
        and _height(layer, index) < _SMALLER * height
    )


def _height(layer: Layer, index: int) -> float:
    return max(0.1, float(layer.cells[index, 3] - layer.cells[index, 1]))


def _text(layer: Layer, word: _Word) -> str:
    return unicodedata.normalize("NFKC", "".join(layer.characters[each].text for each in word)).replace("\xad", "")


def _box(layer: Layer, word: _Word) -> Box:
    return box_around(layer.cells[word[0] : word[-1] + 1].tolist())
