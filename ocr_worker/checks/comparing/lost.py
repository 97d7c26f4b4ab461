"""Print that no written word accounts for: in blocks that the model can be shown, or as the print in a picture."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ocr_worker.checks.comparing.matching import Matching
from ocr_worker.checks.comparing.sheet import Place, Seen, SeenLine, in_rows
from ocr_worker.checks.spelling import is_ideograph
from ocr_worker.checks.witness.values import Line
from ocr_worker.markup.scripts import has_digit
from ocr_worker.markup.words import joined
from ocr_worker.model.boxes import Box, box_around, holds_middle, overlap

# A line that cannot be read is print if it is so many heights long, and has so many runs of ink.
_SHORTEST_UNREAD, _FEWEST_BLOTS = 3, 3
# In heights of a line: the gaps that a block goes on over, beside it and below it.
_BESIDE, _BELOW = 8, 1.6
# A picture is a table or a screenshot if it has so many rows and words, and its print covers this share of it.
_FEWEST_ROWS, _FEWEST_WORDS, _LEAST_COVERED = 3, 8, 0.05
# Of 1000: a number that stands alone so near the top or the bottom is the page's.
_PAGE_EDGE = 90
_MOST_BLOCKS = 200


@dataclass(frozen=True)
class Lost:
    # The region that it lies in, unless that is a picture.
    region: int | None
    box: Box
    # Only what is lost of each, with its index in the witness.
    lines: dict[int, Line]
    # As the witness has it. It is empty for print that could not be read.
    text: str
    numbers: tuple[tuple[str, Box], ...]
    has_words: bool
    is_table: bool = False

    @property
    def is_from_a_pdf(self) -> bool:
        return all(each.font is not None for each in self.lines.values())


@dataclass(eq=False)
class _Piece:
    line: SeenLine
    # None of them if the line could not be read.
    words: list[Seen]

    @property
    def box(self) -> Box:
        return box_around([each.box for each in self.words]) if self.words else self.line.box

    @property
    def place(self) -> Place:
        places = [each.place for each in self.words] or [self.line.place]
        return self.line.place._replace(
            left=min(each.left for each in places), right=max(each.right for each in places)
        )


def find_lost(matching: Matching) -> tuple[list[Lost], dict[int, list[Seen]]]:
    """The blocks, and by region the words in each picture."""
    if matching.subject.witness.only_places_words:
        return [], {}
    regions, by_region = matching.subject.regions, defaultdict[int | None, list[_Piece]](list)
    exempt = [each.box for each in regions if matching.subject.is_exempt(each) and each.kind != "image"]
    for piece in (each for line in matching.sheet.lines for each in _pieces(matching, line)):
        if not any(holds_middle(box, piece.box) for box in exempt):
            by_region[piece.line.region].append(piece)
    lost, in_pictures, has_text = list[Lost](), {}, any(each.printed_text for each in regions)
    for index, pieces in by_region.items():
        if index is None or regions[index].kind != "image":
            kept = [each for each in pieces if not _is_a_page_number(each, matching)]
            lost += [_with_what_adjoins(_lost(index, each), each, matching) for each in _blocks(kept, matching)]
            continue
        picture, legible = regions[index], [each for each in pieces if each.words]
        in_pictures[index] = [word for each in legible for word in each.words]
        if picture.is_estimate or picture.text:
            continue
        words = [word for line in matching.sheet.lines if line.region == index for word in line.words]
        # It is no picture if the page has nothing else, or if most of its print is in the text of the whole page.
        if not has_text or 2 * sum(each in matching.pair_of for each in words) > len(words):
            page = next((at for at, each in enumerate(regions) if each.role == "page"), None)
            lost += [_lost(page, each) for each in _blocks(legible, matching)]
        elif picture.native_label != "chart" and _is_mostly_print(legible, picture.box):
            rows = in_rows([each.line for each in legible])
            lost.append(replace(_lost(None, legible), is_table=2 * sum(len(row) > 1 for row in rows) > len(rows)))
    return lost, in_pictures


def _pieces(matching: Matching, line: SeenLine) -> Iterator[_Piece]:
    if not line.line.is_plain_print:
        return
    is_untouched = all(map(matching.is_free, line.words))
    if (
        is_untouched
        and 2 * sum(each.word.end - each.word.start for each in line.words if each.is_sure) < line.line.frame.length
    ):
        is_long = (
            line.line.frame.length >= _SHORTEST_UNREAD * line.place.height and len(line.line.blots) >= _FEWEST_BLOTS
        )
        yield from [_Piece(line, [])] * (is_long and not line.has_only_signs and line not in matching.excused)
        return
    for is_free, run in itertools.groupby(line.words, matching.is_free):
        words = list(run)
        keys = "".join(each.key for each in words if each.is_sure)
        spelled = "".join(each.spelled for each in words if each.is_sure)
        # Outside a table or a PDF's own line of words, a lone letter is as likely a bullet, a tick or a stroke.
        is_in_a_table = line.region is not None and bool(matching.tables[line.region])
        is_typed = bool(line.line.font) and len(line.words) > 1 and spelled.isascii()
        is_telling = (
            len(keys) > 1
            or (spelled.isupper() and (is_in_a_table or is_typed))
            or has_digit(spelled)
            or (len(line.words) > 1 and any(map(is_ideograph, spelled)))
        )
        if is_free and is_telling:
            yield _Piece(line, words if is_untouched else _without_signs_at_the_ends(words))


def _without_signs_at_the_ends(words: list[Seen]) -> list[Seen]:
    """They may be in the text."""
    indexes = [index for index, each in enumerate(words) if each.key]
    return words[indexes[0] : indexes[-1] + 1]


def _is_a_page_number(piece: _Piece, matching: Matching) -> bool:
    _, top, _, bottom = piece.box
    if bottom > _PAGE_EDGE and top < 1000 - _PAGE_EDGE:
        return False
    is_alone = not any(
        each is not piece.line and each.place.is_in_row_with(piece.line.place) for each in matching.sheet.lines
    )
    digits = "".join(each.spelled for each in piece.line.words).strip("-[]")
    return is_alone and digits.isdecimal() and len(digits) < 4


def _is_mostly_print(pieces: Sequence[_Piece], picture: Box) -> bool:
    covered = sum(overlap(each.box, picture) for each in pieces)
    has_enough = (
        len(in_rows([each.line for each in pieces])) >= _FEWEST_ROWS
        and sum(len(each.words) for each in pieces) >= _FEWEST_WORDS
    )
    return has_enough and covered >= _LEAST_COVERED * overlap(picture, picture)


def _blocks(pieces: Sequence[_Piece], matching: Matching) -> list[list[_Piece]]:
    """Pieces that stand together, with no other print between them."""
    read = [each.box for each in matching.sheet.words if each in matching.pair_of]
    blocks: list[list[_Piece]] = []

    def can_join(block: list[_Piece], piece: _Piece) -> bool:
        in_a_table = piece.line.region is not None and bool(matching.tables[piece.line.region])
        is_near = any(_are_near(each.place, piece.place, in_a_table) for each in block[-20:])
        if not is_near or bool(block[0].words) != bool(piece.words):
            return False
        around = box_around([each.box for each in (*block, piece)])
        return not any(holds_middle(around, each) for each in read)

    for piece in pieces:
        block = next((each for each in blocks[::-1][:8] if can_join(each, piece)), None)
        if block or len(blocks) >= _MOST_BLOCKS:
            (block or blocks[-1]).append(piece)
        else:
            blocks.append([piece])
    return blocks


def _are_near(first: Place, second: Place, in_a_table: bool) -> bool:
    if first.is_in_row_with(second):
        return in_a_table or first.gap_to(second) < _BESIDE
    below = max(first.top - second.bottom, second.top - first.bottom) / max(1, min(first.height, second.height))
    return first.turn == second.turn and first.gap_to(second) < 0 and below < _BELOW * (1 + in_a_table)


def _lost(region: int | None, pieces: Sequence[_Piece]) -> Lost:
    words: dict[SeenLine, list[Seen]] = defaultdict(list)
    for piece in pieces:
        words[piece.line] += piece.words
    rows = ([each.word.text for line in row for each in words[line]] for row in in_rows(list(words)))
    sure = [each for own in words.values() for each in own if each.is_sure and each.key]
    return Lost(
        region,
        box_around([each.box for each in pieces]),
        {line.index: _part_of(line.line, own) for line, own in words.items()},
        "\n".join(joined(row) for row in rows if row),
        tuple((each.word.text, each.box) for each in sure if has_digit(each.spelled)),
        has_words=not sure or not all(has_digit(each.spelled) for each in sure),
    )


def _with_what_adjoins(lost: Lost, pieces: Sequence[_Piece], matching: Matching) -> Lost:
    """A mark that the reader is unsure of may be dirt. Right beside lost words, the model is shown it with them."""
    beside = {
        line.index: line.line
        for line in matching.sheet.lines
        if line.words and all(matching.is_free(each) and not each.is_sure for each in line.words)
        if any(each.words and each.place.is_beside(line.place) for each in pieces)
    }
    return replace(lost, lines=beside | lost.lines)


def _part_of(line: Line, words: Sequence[Seen]) -> Line:
    if not words or len(words) == len(line.words):
        return line
    start, end = min(each.word.start for each in words), max(each.word.end for each in words)
    blots = line.blots[(line.blots[:, 1] > start) & (line.blots[:, 0] < end)] - start
    moved = tuple(each.word._replace(start=each.word.start - start, end=each.word.end - start) for each in words)
    return replace(line, frame=line.frame.part(start, end, 0, line.frame.height), words=moved, blots=blots)
