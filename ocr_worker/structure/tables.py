"""The parts of a table that goes on over pages or columns, as one table. In doubt they stay apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ocr_worker.model.document import NEW_PARAGRAPH, Block, LeftOut, Part, Reason
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.table import Row, Table, spread
from ocr_worker.structure.continued import is_table_number, without_continued
from ocr_worker.structure.data_text import is_numeric
from ocr_worker.structure.grids import is_labels
from ocr_worker.structure.plain_text import plain_text
from ocr_worker.structure.split_rows import mended_row

_CAN_STAND_BETWEEN = frozenset({"footnote", "note", "comment", "seal", "aside"})
# How many rows on each side of a break show what its columns hold.
_ROWS_COMPARED = 20
# A column holds numbers if this share of its cells does. Two parts differ if their shares are so far apart.
_MOSTLY, _OTHER_CONTENT = 0.7, 0.6
# Parts of one table differ in width by less than this share.
_SAME_WIDTH = 0.15
# Of 1000: by how much two columns of a page may overlap, and the margins in which a picture is a logo.
_OVERLAP, _MARGIN = 10, 130


@dataclass
class _OpenTable:
    """A table that the next one may continue."""

    # Its block's index in the result.
    position: int
    first: Table
    body: list[Row]
    parts: list[Part]
    captions: list[Part]
    # The rows of its latest part.
    latest: tuple[Row, ...]
    left_out: list[LeftOut] = field(default_factory=list)

    def block(self) -> Block:
        table = replace(self.first, body=tuple(self.body))
        return Block("table", tuple(self.parts), table=table, captions=tuple(self.captions))


def join_tables(blocks: Sequence[Block], follows: Callable[[int, int], bool]) -> tuple[list[Block], list[LeftOut]]:
    """`follows` says whether text can go on from one page number to another."""
    result: list[Block | None] = []
    tables: list[_OpenTable] = []
    # Lines such as "continued on next page" since the open table, by their indexes.
    notices: dict[int, Part] = {}
    is_open = False
    for block in blocks:
        first = block.parts[0]
        if (table := block.table) and not block.is_estimate:
            previous = tables[-1] if is_open and follows(tables[-1].parts[-1].page, first.page) else None
            if previous and _append(previous, first, table, [*notices.values(), *block.captions]):
                for index in notices:
                    result[index] = None
            else:
                tables.append(_OpenTable(len(result), table, [*table.body], [first], [*block.captions], table.body))
                result.append(block)
            is_open, notices = True, {}
            continue
        if _is_notice(block):
            notices[len(result)] = first
        elif not (block.role in _CAN_STAND_BETWEEN or first.is_running or _is_logo(block)):
            is_open = False
        result.append(block)
    for each in tables:
        result[each.position] = each.block()
    return [block for block in result if block], [entry for each in tables for entry in each.left_out]


def _is_notice(block: Block) -> bool:
    is_line = block.role in ("paragraph", "caption", "heading", *FURNITURE) and len(block.parts) == 1
    return is_line and without_continued(plain_text(block.parts[0].region)) is not None


def _is_logo(block: Block) -> bool:
    _, top, _, bottom = block.parts[0].region.box
    return block.role == "figure" and not block.captions and (bottom < _MARGIN or top > 1000 - _MARGIN)


def _append(previous: _OpenTable, part: Part, table: Table, lines: Sequence[Part]) -> bool:
    """Add the table to the one before if it continues it. `lines` are its caption, and any notices before it."""
    last, rows = previous.parts[-1], (*table.header, *table.body)
    before, after = last.region.box, part.region.box
    in_next_column = part.page == last.page and after[0] >= before[2] - _OVERLAP
    if table.width != previous.first.width or not (part.page == last.page + 1 or in_next_column):
        return False
    caption = plain_text(previous.captions[0].region) if previous.captions else previous.first.title
    texts = [plain_text(line.region) for line in lines] + [table.title] * bool(table.title)
    is_announced = any(without_continued(text) is not None for text in texts)
    # A table that had no caption may get one here, as in "Assets (continued)".
    own = [text for text in texts if not _says_nothing_new(text, caption)]
    if own and (caption or table.title in own or any(without_continued(text) is None for text in own)):
        return False
    repeated = _count_repeated(previous.first.header, rows)
    if repeated < len(table.header):
        return False
    if not is_announced:
        is_as_wide = abs((before[2] - before[0]) - (after[2] - after[0])) <= _SAME_WIDTH * (before[2] - before[0])
        if not is_as_wide or _starts_over(previous.latest, rows[repeated:]):
            return False
        if not repeated and (in_next_column or not _columns_continue(previous, rows)):
            return False

    for line, text in zip(lines, texts, strict=False):
        if text in own:
            previous.captions.append(replace(line, separator=NEW_PARAGRAPH))
        else:
            reason: Reason = "repeated_caption" if without_continued(text) is None else "continued"
            previous.left_out.append(LeftOut(line.region.text, reason, line.page, line.index))
    previous.left_out += [LeftOut(table.title, "repeated_caption", part.page, part.index)] * bool(table.title)
    for row in rows[:repeated]:
        text = " | ".join(cell.text for cell in row.cells)
        previous.left_out.append(LeftOut(text, "repeated_header", part.page, part.index))
    previous.latest = rows = rows[repeated:]
    nearby = previous.body[-_ROWS_COMPARED:], rows[:_ROWS_COMPARED]
    if all(nearby) and (mended := mended_row(*nearby, table.width)):
        previous.body[-1], rows = mended, rows[1:]
    previous.body += rows
    previous.parts.append(part)
    return True


def _says_nothing_new(line: str, caption: str) -> bool:
    """It repeats the caption exactly, or only adds that the table goes on, as "Table 1 (continued)" does."""
    rest = without_continued(line)
    if _is_same(line, caption) or (rest is not None and (not rest or _is_same(rest, caption))):
        return True
    if rest is None or not is_table_number(rest) or not caption.startswith(rest):
        return False
    # "Table 1" is not "Table 12" or "Table 1.2".
    return not caption[len(rest) :].removeprefix(".").removeprefix("-")[:1].isalnum()


def _is_same(first: str, second: str) -> bool:
    return "".join(first.split()) == "".join(second.split())


def _count_repeated(header: Sequence[Row], rows: Sequence[Row]) -> int:
    """How many of the first rows repeat rows of the header, cell by cell and in order."""

    def is_repeat(row: Row, of: Row) -> bool:
        texts = [cell.text if (rest := without_continued(cell.text)) is None else rest for cell in row.cells]
        return len(texts) == len(of.cells) and all(map(_is_same, texts, (cell.text for cell in of.cells)))

    # A row of numbers may be data that the model took for a header, and that really stands twice.
    wanted, count = (row for row in header if not _has_counts(row)), 0
    while count < len(rows) and any(is_repeat(rows[count], each) for each in wanted):
        count += 1
    reaches_below = any(index + cell.rowspan > count for index, row in enumerate(rows[:count]) for cell in row.cells)
    return 0 if reaches_below else count


def _has_counts(row: Row) -> bool:
    texts = [cell.text for cell in row.cells]
    # Columns that are numbered 1, 2, 3 are a header all the same.
    are_numbered = [text.strip("()") for text in texts] == [str(number + 1) for number in range(len(texts))]
    return not are_numbered and not is_labels(texts)


def _starts_over(before: Sequence[Row], after: Sequence[Row]) -> bool:
    """Whether the first column starts with the same texts again, as on the next form or invoice."""
    old, new = ([row[0] for row in spread(rows[:3], 1)] for rows in (before, after))
    return (len(set(old[:2])) > 1 and old[:2] == new[:2]) or (len(old) > 1 and spread(before[:3]) == spread(after[:3]))


def _columns_continue(previous: _OpenTable, rows: Sequence[Row]) -> bool:
    """For a part that has no header: whether it has numbers in the same columns as the part before."""
    if not previous.body:
        # The header stands alone at the foot of its page.
        return True
    before = spread(previous.body[-_ROWS_COMPARED:], previous.first.width)
    after = spread(rows[:_ROWS_COMPARED], previous.first.width)
    numeric_columns = 0
    for old, new in zip(zip(*before, strict=False), zip(*after, strict=False), strict=False):
        old_share, new_share = _numeric_share(old), _numeric_share(new)
        if old_share is None or new_share is None:
            continue
        # Words at the top of a column of numbers are another table's header.
        has_label = old_share > _MOSTLY and any(map(str.isalpha, new[0])) and not is_numeric(new[0])
        if abs(old_share - new_share) > _OTHER_CONTENT or (has_label and new[0] not in old):
            return False
        numeric_columns += old_share > _MOSTLY
    return numeric_columns > 0


def _numeric_share(column: Sequence[str]) -> float | None:
    filled = [text for text in column if any(map(str.isalnum, text))]
    return sum(map(is_numeric, filled)) / len(filled) if filled else None
