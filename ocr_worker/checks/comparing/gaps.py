"""Where in a region's text some lost print belongs, so that a person's correction goes in there."""

from collections.abc import Sequence

from ocr_worker.markup.cells import WrittenTable, written_tables
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.findings import Gap
from ocr_worker.model.region import Word

# Higher print, in heights of the word beside it, has several lines.
_ONE_LINE = 1.8


def gap_for(box: Box, text: str, words: Sequence[Word]) -> Gap | None:
    """None if no word of the text stands in its row, or if a table has no cell for it."""
    beside = {index: own for index, each in enumerate(words) if (own := each.box) and _is_in_row(own, box)}
    if not beside:
        return None
    # Its label stands before it.
    index = min(beside, key=lambda each: (beside[each][0] > box[0], abs(beside[each][0] - box[0])))
    cells = 0
    for table in (each for each in written_tables(text) if any(index in cell.words for cell in each.cells)):
        if not (found := _in_its_cell(box, table, index, words)):
            return None
        index, cells = found
    word = words[index]
    return Gap(word.text, sum(each.text == word.text for each in words[:index]), (word.box or box)[0] <= box[0], cells)


def _is_in_row(word: Box, lost: Box) -> bool:
    height = word[3] - word[1]
    return 2 * (min(word[3], lost[3]) - max(word[1], lost[1])) > height and lost[3] - lost[1] < _ONE_LINE * height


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
