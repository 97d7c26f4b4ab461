"""Where in a region's text some print that it lacks belongs, and putting it there."""

import html
from collections.abc import Sequence

from ocr_worker.markup.cells import WrittenTable, written_tables
from ocr_worker.markup.words import printed_words, with_word_replaced
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.editing import edited
from ocr_worker.model.findings import Gap
from ocr_worker.model.region import Region, Word

# Higher print, in heights of the word beside it, has several lines.
_ONE_LINE = 1.8


def gap_for(box: Box, text: str, words: Sequence[Word], *, label_follows: bool = False) -> Gap | None:
    """None if no word of the text stands in its row, or if a table has no cell for it."""
    beside = {index: own for index, each in enumerate(words) if (own := each.box) and _is_in_row(own, box)}
    if not beside:
        return None
    index = min(beside, key=lambda each: ((beside[each][0] > box[0]) != label_follows, abs(beside[each][0] - box[0])))
    cells = 0
    for table in (each for each in written_tables(text) if any(index in cell.words for cell in each.cells)):
        if not (found := _in_its_cell(box, table, index, words)):
            return None
        index, cells = found
    word = words[index]
    return Gap(word.text, sum(each.text == word.text for each in words[:index]), (word.box or box)[0] <= box[0], cells)


def _is_in_row(word: Box, lost: Box) -> bool:
    height = word[3] - word[1]
    return (
        2 * (min(word[3], lost[3]) - max(word[1], lost[1])) > min(height, lost[3] - lost[1])
        and lost[3] - lost[1] < _ONE_LINE * height
    )


def _in_its_cell(box: Box, table: WrittenTable, index: int, words: Sequence[Word]) -> tuple[int, int] | None:
    """A word of that cell. If it is empty, the word at `index`, and how many cells on the empty one stands."""
    own = next(each for each in table.cells if index in each.words)
    row = [each for each in table.cells if each.rows.start == own.rows.start]

    def shared_width(columns: range) -> int:
        cells = (each for each in table.cells if each.columns == columns)
        boxes = [there for each in cells for at in each.words if (there := words[at].box)]
        left, _, right, _ = box_around(boxes) if boxes else (0, 0, 0, 0)
        return min(right, box[2]) - max(left, box[0])

    if shared_width((cell := max(row, key=lambda each: shared_width(each.columns))).columns) <= 0:
        return None
    if not cell.words:
        return index, row.index(cell) - row.index(own)
    return min(cell.words, key=lambda each: abs(each - index)), 0


def with_gap_filled(region: Region, gap: Gap, new: str, box: Box) -> Region | None:
    """None if the text no longer has that place, or if `new` cannot be written there as plain text."""
    before = printed_words(region.text)
    if len(equal := [index for index, each in enumerate(before) if each == gap.word]) <= gap.occurrence:
        return None
    index = equal[gap.occurrence]
    if gap.cells:
        text, index = _in_an_empty_cell(region.text, index, gap.cells, new)
    else:
        text = with_word_replaced(region.text, index, f"{gap.word} {new}" if gap.follows else f"{new} {gap.word}")
        index += gap.follows
    if text is None or printed_words(text) != [*before[:index], *new.split(), *before[index:]]:
        return None
    return edited(region, text, box)


def _in_an_empty_cell(text: str, index: int, cells: int, new: str) -> tuple[str | None, int]:
    """With the index of the first new word."""
    for table in written_tables(text):
        for number in (at + cells for at, each in enumerate(table.cells) if index in each.words):
            if 0 <= number < len(table.cells):
                cell, spelled = table.cells[number], html.escape(new, quote=False) if table.is_html else f" {new} "
                end = cell.content[1]
                return text[:end].rstrip(" ") + " " * bool(cell.words and table.is_html) + spelled + text[
                    end:
                ], cell.words.stop
    return None, index
