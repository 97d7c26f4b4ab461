"""The one comparison of a strip's text with its witness. It runs in the pool's processes."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ocr_worker.checks.comparing.cells import COLUMNS, Grid
from ocr_worker.checks.comparing.judging import Judged, Side, judge
from ocr_worker.checks.comparing.lost import Lost, find_lost
from ocr_worker.checks.comparing.matching import Matching, Subject
from ocr_worker.checks.comparing.pairing import Pair
from ocr_worker.checks.comparing.sheet import Seen
from ocr_worker.checks.comparing.signs import around, to_compare
from ocr_worker.checks.comparing.written import Written
from ocr_worker.checks.spelling import has_digit
from ocr_worker.markup.words import joined, printed_words
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Word, WordVerdict

_MOST_QUOTED = 200
# So many words on each side of a number show whether it is in its place.
_NEAR = 3
# A number with so many letters and digits is not printed elsewhere by chance.
_TELLING_LENGTH = 7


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
        self._places = {each: index for index, each in enumerate(matching.sheet.words)}
        self.regions = [
            Compared([_word(each, matching.boxes_on_ink(each)) for each in own]) for own in matching.written
        ]
        for pair in matching.pairing.pairs:
            self._take(pair)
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
        written, seen = self._matching.words_of(pair)
        compared, verdicts = self.regions[written[0].region], self._judge(written, seen)
        if pieces := _glued(written, seen):
            compared.glued.append(pieces)
        for word, boxes, judged in zip(written, _boxes(written, seen, self._matching), verdicts, strict=True):
            compared.words[word.position] = _word(word, boxes)._replace(verdict=judged.verdict)
            compared.agreed[word.text] += judged.verdict == "confirmed"
            if judged.verdict == "doubted":
                is_number = has_digit(word.spelled) or has_digit(judged.second_reading)
                difference = Difference(word.position, word.text, judged.second_reading, seen[0].line.index, is_number)
                compared.differences.append(difference)

    def _judge(self, written: list[Written], seen: list[Seen]) -> list[Judged]:
        if len(written) == len(seen) == 1 and written[0].spelled == seen[0].spelled and written[0].spelled.isalpha():
            return [Judged("confirmed")]
        all_written, all_seen = self._matching.written[written[0].region], self._matching.sheet.words
        ours = all_written[written[0].position : written[-1].position + 1]
        first, last = self._places[seen[0]], self._places[seen[-1]]
        is_one_run = [each for each in all_seen[first : last + 1] if each.key] == seen
        theirs = all_seen[first : last + 1] if is_one_run else seen
        signs, apart, is_sure = [("", ""), ("", "")], list[list[Seen]]([[], []]), self._is_in_its_place(written, seen)
        for end, (word, index, step) in enumerate(((written[0], first, -1), (written[-1], last, 1))):
            if has_digit(word.spelled):
                own = around(all_written, word.position, step, self._is_a_sign)
                printed = around(all_seen, index, step, self._is_a_printed_sign)
                signs[end] = to_compare(own, printed)
                apart[end] = [printed.beside] if printed.beside and printed.near in signs[end][1] else []
                is_sure &= own.near in printed.anywhere and not self._lacks_its_unit(index, step)
        texts = [each.spelled for each in theirs]
        for index, (before, after) in enumerate(itertools.pairwise(theirs)):
            # A hyphen at a line's end may only break the word.
            if before.line is not after.line and "-" not in "".join(each.spelled for each in ours):
                texts[index] = texts[index].removesuffix("-")
        sides = Side([each.spelled for each in ours], signs[0][0], signs[1][0]), Side(texts, signs[0][1], signs[1][1])
        judged = judge(ours, sides[0], [*apart[0], *theirs, *apart[1]], sides[1])
        doubts = [each for each, word in zip(judged, ours, strict=True) if not word.key and each.verdict != "confirmed"]
        return [
            Judged("unchecked")
            if each.verdict == "confirmed" and has_digit(word.spelled) and (doubts or not is_sure)
            else each
            for each, word in zip(judged, ours, strict=True)
            if word.key
        ]

    def _is_in_its_place(self, written: Sequence[Written], seen: Sequence[Seen]) -> bool:
        """A short number may be printed in many places. Most of the words near it must be printed near it too."""
        if sum(len(each.key) for each in seen) >= _TELLING_LENGTH:
            return True
        words, near = self._matching.written[written[0].region], list[bool | None]()
        for step, word, printed in ((-1, written[0], seen[0]), (1, written[-1], seen[-1])):
            others = (
                each for each in words[word.position :: step][1 : 2 * _NEAR] if each.key and each.stands_with(word)
            )
            for between, other in enumerate(itertools.islice(others, _NEAR)):
                if pair := self._matching.pair_of.get(other):
                    first, second = (self._matching.words_of(pair)[1][-1 if step < 0 else 0], printed)[::-step]
                    near.append(self._follows(first, second, between))
                else:
                    near.append(None)
        return not near or near.count(True) > near.count(False)

    def _follows(self, first: Seen, second: Seen, between: int) -> bool:
        """Whether the second is printed after the first with so many words between: in its row, or in the next line."""
        if not first.place.is_in_row_with(second.place):
            above, below = ([each for each in word.line.words if each.key] for word in (first, second))
            count = above[::-1].index(first) + below.index(second)
            return first.place.top < second.place.top and count == between
        others = self._matching.sheet.words[self._places[first] + 1 : self._places[second]]
        count = sum(bool(each.key) and each.place.is_in_row_with(second.place) for each in others)
        return first.place.left < second.place.left and count <= between

    def _is_a_sign(self, sign: Written, word: Written) -> bool:
        """A dash that begins a line marks an item of a list, and one between two words only parts them."""
        words = self._matching.written[word.region]
        beyond = words[2 * sign.position - word.position :][:1] if sign.position else []
        is_at_an_end = not any(map(sign.stands_with, beyond))
        is_punctuation = sign.spelled == "-" and (
            is_at_an_end and not word.cell if sign.position < word.position else not is_at_an_end
        )
        return sign.stands_with(word) and not is_punctuation

    def _is_a_printed_sign(self, sign: Seen, word: Seen) -> bool:
        is_between = sign.spelled == "-" and sign.line is word.line and sign is not sign.line.words[-1]
        return sign.place.is_beside(word.place) and not (is_between and sign.place.left > word.place.left)

    def _lacks_its_unit(self, index: int, step: int) -> bool:
        """Such as the CR after an amount. It is reported as lost print."""
        words = self._matching.sheet.words
        beside = words[index + step] if 0 <= index + step < len(words) else None
        is_lost = bool(beside and beside.is_sure and beside.key and self._matching.is_free(beside))
        return bool(beside and is_lost and len(beside.key) <= 3 and beside.place.is_beside(words[index].place))

    def _place_signs(self, region: int) -> None:
        """A word of signs alone has the box of the same signs beside its neighbour's print, or at its edge."""
        written, words, seen = self._matching.written[region], self.regions[region].words, self._matching.sheet.words
        for word, step in itertools.product((each for each in written if not each.key), (1, -1)):
            other = written[word.position - step] if 0 <= word.position - step < len(written) else None
            if words[word.position].box or not other or not (pair := self._matching.pair_of.get(other)):
                continue
            edge = self._matching.words_of(pair)[1][-1 if step > 0 else 0]
            beside = seen[min(len(seen) - 1, max(0, self._places[edge] + step))]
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
        lines = [
            self._matching.words_of(pair)[1][0].line for each in beside if (pair := self._matching.pair_of.get(each))
        ]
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


def _word(word: Written, boxes: Sequence[Box]) -> Word:
    return Word(word.text, boxes[0] if boxes else None, tuple(boxes[1:]), "unchecked")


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
