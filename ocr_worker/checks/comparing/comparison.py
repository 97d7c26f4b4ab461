"""The one comparison of a strip's text with its witness. It runs in the pool's processes."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ocr_worker.checks.comparing.cells import COLUMNS, Grid
from ocr_worker.checks.comparing.lost import Lost, find_lost
from ocr_worker.checks.comparing.matching import Matching, Subject
from ocr_worker.checks.comparing.neighbours import Neighbours
from ocr_worker.checks.comparing.pairing import Pair
from ocr_worker.checks.comparing.sheet import Seen
from ocr_worker.checks.comparing.written import Written
from ocr_worker.markup.scripts import has_digit
from ocr_worker.markup.words import joined, printed_words
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Word, WordVerdict

_MOST_QUOTED = 200
_UNPLACED = Word("", None)


class Difference(NamedTuple):
    """A word that the witness reads otherwise."""

    position: int
    text: str
    second_reading: str
    # The index in the witness of the line that it stands in.
    line: int
    is_number: bool


class Glued(NamedTuple):
    """A word that is printed as several: below one another in a cell, or far apart in a row."""

    position: int
    pieces: tuple[str, ...]
    are_lines: bool


@dataclass
class Compared:
    """For one region."""

    words: list[Word] = field(default_factory=list)
    # The words that are printed as they are written, also if they stand in the wrong cell.
    agreed: Counter[str] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)
    glued: list[Glued] = field(default_factory=list)
    # Invented words and misplaced cells.
    findings: list[Finding] = field(default_factory=list)
    # For a picture.
    print_words: list[Word] = field(default_factory=list)
    # False if its text need not be its print.
    is_judged: bool = False


@dataclass(frozen=True)
class Comparison:
    regions: list[Compared]
    lost: list[Lost]


def compare(subject: Subject) -> Comparison:
    return compare_matched(Matching(subject))


def compare_matched(matching: Matching) -> Comparison:
    lost, in_pictures = find_lost(matching)
    comparing = _Comparing(matching)
    for index, own in in_pictures.items():
        comparing.regions[index].print_words = [Word(each.word.text, each.box, verdict="unchecked") for each in own]
    return Comparison(comparing.regions, lost)


class _Comparing:
    def __init__(self, matching: Matching) -> None:
        self._matching, subject = matching, matching.subject
        self._neighbours = Neighbours(matching)
        self.regions = [Compared([_UNPLACED] * len(own)) for own in matching.written]
        for pair in matching.pairs:
            self._take(pair)
        for word in (each for own in matching.written for each in own if each not in matching.pair_of):
            self.regions[word.region].words[word.position] = _word(word, matching.boxes_on_ink(word), "unchecked")
        for index, (region, compared) in enumerate(zip(subject.regions, self.regions, strict=True)):
            self._place_signs(index)
            if region.kind == "formula" and region.text:
                compared.words = [Word(" ".join(region.text.split()), region.box, verdict="unchecked")]
            elif subject.is_exempt(region) or region.source != "model":
                compared.differences, compared.glued = [], []
                verdict: WordVerdict = "unchecked" if region.source in ("model", "second_reader") else "confirmed"
                compared.words = [each._replace(verdict=verdict) for each in compared.words]
            else:
                compared.is_judged, compared.findings = True, [*self._invented(index), *self._misplaced(index)]
                for each in compared.findings:
                    self._doubt(compared, each)

    def _take(self, pair: Pair) -> None:
        written, seen = pair.written, pair.seen
        word, compared = written[0], self.regions[written[0].region]
        # Most pairs are one word that both have read alike.
        if len(written) == len(seen) == 1 and word.spelled == seen[0].spelled and not has_digit(word.spelled):
            compared.words[word.position] = Word(word.text, seen[0].box, (), "confirmed")
            compared.agreed[word.text] = compared.agreed.get(word.text, 0) + 1
            return
        if pieces := _glued(written, seen):
            compared.glued.append(pieces)
        verdicts = self._neighbours.verdicts(written, seen)
        for word, boxes, judged in zip(written, _boxes(written, seen, self._matching), verdicts, strict=True):
            compared.words[word.position] = _word(word, boxes, judged.verdict)
            compared.agreed[word.text] += judged.verdict == "confirmed"
            if judged.verdict == "doubted":
                is_number = has_digit(word.spelled) or has_digit(judged.second_reading)
                difference = Difference(word.position, word.text, judged.second_reading, seen[0].line.index, is_number)
                compared.differences.append(difference)

    def _place_signs(self, region: int) -> None:
        """A word of signs alone has the box of the same signs beside its neighbour's print, or at its edge."""
        written, words, seen = self._matching.written[region], self.regions[region].words, self._matching.sheet.words
        for word, step in itertools.product((each for each in written if not each.key), (1, -1)):
            other = written[word.position - step] if 0 <= word.position - step < len(written) else None
            if words[word.position].box or not other or not (pair := self._matching.pair_of.get(other)):
                continue
            edge = pair.seen[-1 if step > 0 else 0]
            beside = seen[min(len(seen) - 1, max(0, edge.index + step))]
            if beside.spelled == word.spelled:
                words[word.position] = Word(word.text, beside.box, verdict="confirmed")
            elif edge.spelled[::-step].startswith(word.spelled[::-step]):
                share = len(word.spelled) / len(edge.spelled)
                start = 1 - share if step > 0 else 0
                box = _part(edge, start, start + share, self._matching)
                words[word.position] = Word(word.text, box, verdict="confirmed")

    def _invented(self, region: int) -> Iterator[Finding]:
        matching, words = self._matching, self.regions[region].words
        own = [each for each in matching.written[region] if each.key]
        for is_free, group in itertools.groupby(enumerate(own), lambda each: matching.is_free(each[1])):
            indexes, run = zip(*group, strict=True)
            beside = [*own[max(0, indexes[0] - 1) : indexes[0]], *own[indexes[-1] + 1 : indexes[-1] + 2]]
            if not is_free or not self._could_not_be_missed(run, beside):
                continue
            text = joined([each.text for each in matching.written[region][run[0].position : run[-1].position + 1]])
            boxes = [box for each in beside if (box := words[each.position].box)]
            count = f"{len(run)} word" + "s" * (len(run) > 1)
            message = f"The print has no place for {count} of the text: {text:.{_MOST_QUOTED}}"
            box = box_around(boxes) if boxes else matching.subject.regions[region].box
            yield Finding("words_without_ink", message, box=box, word=run[0].position, text=text)

    def _could_not_be_missed(self, run: Sequence[Written], beside: Sequence[Written]) -> bool:
        """The detector may overlook a character that stands alone, but a PDF's own text lacks none."""
        lines = [pair.seen[0].line for each in beside if (pair := self._matching.pair_of.get(each))]
        is_from_a_pdf = bool(lines) and all(each.line.font is not None for each in lines)
        return sum(len(each.key) for each in run) > (not is_from_a_pdf)

    def _misplaced(self, region: int) -> Iterator[Finding]:
        printed, words = self._matching.print_of(region), self.regions[region].words
        for table in self._matching.tables[region]:
            if (grid := Grid(table, printed)).has_other_rows:
                box = box_around([each.box for cell in table.cells for at in cell.words if (each := words[at]).box])
                yield Finding("cell_misplaced", "The table's rows are not the rows that are printed.", box=box)
                continue
            for cell, axis, other in grid.misplaced():
                own = words[cell.words.start : cell.words.stop]
                text, name = joined([each.text for each in own]), "column" if axis == COLUMNS else "row"
                # A heading may stand over several columns, which a table of pipes cannot say.
                if (has_digit(text) and (table.is_html or cell.rows.start)) or cell.rows.start > 2:
                    index = (cell.columns if axis == COLUMNS else cell.rows).start
                    message = (
                        f"The table has {text:.60} in {name} {index + 1}, and it is printed in {name} {other + 1}."
                    )
                    box = box_around([each.box for each in own if each.box])
                    yield Finding("cell_misplaced", message, box=box, word=cell.words.start, text=text)

    def _doubt(self, compared: Compared, finding: Finding) -> None:
        """One with no words of its own is about them all."""
        part = slice(
            finding.word, None if finding.word is None else finding.word + len(printed_words(finding.text or ""))
        )
        compared.words[part] = [each._replace(verdict="doubted") for each in compared.words[part]]


def _word(word: Written, boxes: Sequence[Box], verdict: WordVerdict) -> Word:
    return Word(word.text, boxes[0] if boxes else None, tuple(boxes[1:]), verdict)


def _boxes(written: Sequence[Written], seen: Sequence[Seen], matching: Matching) -> Iterator[list[Box]]:
    """For each written word, a box on each of its lines. They share the print by the lengths of their keys."""
    if len(written) == len(seen) == 1:
        yield [seen[0].box]
        return
    ours, theirs = (list(itertools.accumulate((len(each.key) for each in side), initial=0)) for side in (written, seen))
    for start, end in itertools.pairwise(each * theirs[-1] / ours[-1] for each in ours):
        parts = [
            (
                word.line,
                _part(word, max(0, (start - first) / (last - first)), min(1, (end - first) / (last - first)), matching),
            )
            for word, (first, last) in zip(seen, itertools.pairwise(theirs), strict=True)
            if start < last and first < end
        ]
        yield [box_around([box for _, box in own]) for _, own in itertools.groupby(parts, lambda each: each[0])]


def _part(word: Seen, start: float, end: float, matching: Matching) -> Box:
    frame = word.frame
    return matching.sheet.witness.box(frame.part(start * frame.length, end * frame.length, 0, frame.height))


def _glued(written: Sequence[Written], seen: Sequence[Seen]) -> Glued | None:
    """A word or a code that goes on in the next line was joined rightly."""
    if len(written) != 1 or len(seen) == 1 or written[0].key != "".join(each.key for each in seen):
        return None
    word, pieces = written[0], tuple(each.spelled for each in seen)
    are_lines = all(one.line.place.is_just_above(two.line.place) for one, two in itertools.pairwise(seen))
    are_apart = all(
        one.place.is_in_row_with(two.place) and not one.place.is_beside(two.place)
        for one, two in itertools.pairwise(seen)
    )
    is_one_word = not has_digit(word.text) and not all(each[0].isupper() for each in pieces[1:])
    if "".join(pieces) != word.text or not (are_apart or (are_lines and word.cell)):
        return None
    return (
        None
        if are_lines and (is_one_word or any(each[-1] in "-/" for each in pieces[:-1]))
        else Glued(word.position, pieces, are_lines)
    )
