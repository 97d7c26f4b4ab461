"""The parts of a table that goes on over pages or columns, as one table."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ocr_worker.model.document import NEW_PARAGRAPH, Block, Part
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.table import Row, Table, spread
from ocr_worker.structure.grids import cell_of, is_numeric
from ocr_worker.structure.hyphens import hyphen_joint
from ocr_worker.structure.plain_text import letters_and_digits, plain_text

_CONTINUED = re.compile(
    r"\(?\b(?:continued|cont'?d|cont\b\.|continuation|fortsetzung|suite|continuaci[oó]n|continua|segue|продолжение)"
    r"(?: (?:on|from) (?:the )?(?:next|previous|last) page| overleaf)?\)?|[续續]上?表|[(（][续續続]き?[)）]",
    re.IGNORECASE,
)
_CAN_STAND_BETWEEN = frozenset({"footnote", "note", "comment", "seal", "aside", *FURNITURE})
# How many rows on each side of a break show what its columns hold.
_ROWS_COMPARED = 20
# Of 1000. A table that ends above this had room to go on.
_LOW_ON_THE_PAGE = 600


@dataclass
class _OpenTable:
    """A table that the next one may continue."""

    # Its block's index in the result.
    position: int
    first: Table
    header: tuple[Row, ...]
    body: list[Row]
    parts: list[Part]
    captions: list[Part]
    # The rows of its latest part.
    latest: tuple[Row, ...]

    def block(self) -> Block:
        table = replace(self.first, header=self.header, body=tuple(self.body))
        return Block("table", tuple(self.parts), table=table, captions=tuple(self.captions))


def join_tables(blocks: Sequence[Block], follows: Callable[[int, int], bool]) -> list[Block]:
    """`follows` says whether no page is missing from one page number to another."""
    result: list[Block | None] = []
    tables: list[_OpenTable] = []
    # The indexes of lines such as "continued on next page", since the open table.
    notices: list[int] = []
    is_open = False
    for block in blocks:
        if block.table:
            previous = tables[-1] if is_open and follows(tables[-1].parts[-1].page, block.parts[0].page) else None
            if previous and _append(previous, block, block.table, announced=bool(notices)):
                for index in notices:
                    previous.captions += _new_captions(previous, (result[index] or block).parts)
                    result[index] = None
            else:
                parts, table = list(block.parts), block.table
                tables.append(
                    _OpenTable(
                        len(result), table, table.header, list(table.body), parts, list(block.captions), table.body
                    )
                )
                result.append(block)
            is_open, notices = True, []
            continue
        if block.role in ("paragraph", "caption", "heading") and _says_continued(block.parts):
            notices.append(len(result))
        elif block.role not in _CAN_STAND_BETWEEN and not _is_logo(block):
            is_open = False
        result.append(block)
    for each in tables:
        result[each.position] = each.block()
    return [block for block in result if block]


def _is_logo(block: Block) -> bool:
    box = block.parts[0].region.box
    return block.role == "figure" and not block.captions and (box[3] < 130 or box[1] > 870)


def _says_continued(parts: Sequence[Part]) -> bool:
    """A line that is mostly the word, or has it in brackets. "Sales continued to rise" is a sentence."""
    text = " ".join(plain_text(part.region) for part in parts)
    if len(text) > 150 or (match := _CONTINUED.search(text)) is None:
        return False
    at_an_end = not letters_and_digits(text[match.end() :]) or (match.start() == 0 and len(text) < 40)
    return match[0][0] in "(（" or (
        at_an_end and (len(text) < 40 or bool(re.search(r"[-–—,:] ?$", text[: match.start()])))
    )


def _new_captions(table: _OpenTable, captions: Sequence[Part]) -> list[Part]:
    """Those that say more than that the table goes on."""
    known = letters_and_digits(" ".join(plain_text(each.region) for each in table.captions[:1]))
    rests = (letters_and_digits(_CONTINUED.sub("", plain_text(each.region))) for each in captions)
    return [
        replace(each, separator=NEW_PARAGRAPH) for each, rest in zip(captions, rests, strict=True) if rest not in known
    ]


def _append(previous: _OpenTable, block: Block, table: Table, *, announced: bool) -> bool:
    """Add the table to the one before if it continues it."""
    last, part = previous.parts[-1], block.parts[0]
    before, after = last.region.box, part.region.box
    in_next_column = part.page == last.page and after[0] >= before[2] - 10
    announced = announced or _says_continued(block.captions)
    has_own_caption = _new_captions(previous, block.captions)
    if table.width != previous.first.width or not (part.page == last.page + 1 or in_next_column):
        return False
    if (has_own_caption and not announced) or table.title not in ("", previous.first.title):
        return False
    rows = (*table.header, *table.body)
    header = previous.header or tuple(previous.body[:1])
    repeated = _count_repeated(header, rows)
    if not announced:
        as_wide = abs((before[2] - before[0]) - (after[2] - after[0])) <= 0.15 * (before[2] - before[0])
        if not as_wide or (in_next_column and not repeated) or _starts_over(previous.latest, rows[repeated:]):
            return False
        if not repeated and not _reads_on(previous, table, ends_low=before[3] >= _LOW_ON_THE_PAGE):
            return False
    if repeated and not previous.header:
        previous.header = (previous.body.pop(0),)
    previous.latest = rows = rows[repeated:]
    if rows and previous.body and (mended := _mended_row(previous.body, rows, table.width)):
        previous.body[-1], rows = mended, rows[1:]
    previous.body += rows
    previous.parts.append(part)
    previous.captions += _new_captions(previous, block.captions)
    return True


def _count_repeated(header: Sequence[Row], rows: Sequence[Row]) -> int:
    """How many of the first rows repeat rows of the header. A misread letter is allowed for, but no other digit."""

    def text_of(row: Row) -> str:
        return "|".join(letters_and_digits(_CONTINUED.sub("", cell.text)) for cell in row.cells)

    def is_same(first: str, second: str) -> bool:
        if first == second or re.findall(r"\d+", first) != re.findall(r"\d+", second):
            return first == second
        return difflib.SequenceMatcher(None, first, second, autojunk=False).ratio() >= 0.93

    wanted, count = [text_of(row) for row in header], 0
    while count < min(len(rows), len(wanted)) and any(is_same(text_of(rows[count]), each) for each in wanted):
        count += 1
    reaches_below = any(index + cell.rowspan > count for index, row in enumerate(rows[:count]) for cell in row.cells)
    return 0 if reaches_below else count


def _starts_over(before: Sequence[Row], after: Sequence[Row]) -> bool:
    """Whether the rows are the same ones again, or count from 1 again."""
    old, new = spread(before[:3], 1), spread(after[:3], 1)
    return len(old) > 1 and (old == new or [row[0] for row in old[:2]] == [row[0] for row in new[:2]] == ["1", "2"])


def _reads_on(previous: _OpenTable, table: Table, *, ends_low: bool) -> bool:
    """For a part that repeats no header: whether its columns hold what those of the part before hold."""
    before = spread(previous.body[-_ROWS_COMPARED:], table.width)
    after = spread((*table.header, *table.body)[:_ROWS_COMPARED], table.width)
    numeric_columns = 0
    for old, new in zip(zip(*before, strict=False), zip(*after, strict=False), strict=False):
        old_share, new_share = _numeric_share(old), _numeric_share(new)
        if old_share is None or new_share is None:
            continue
        # Words at the top of a column of numbers are another table's header.
        has_label = old_share > 0.7 and any(map(str.isalpha, new[0])) and not is_numeric(new[0]) and new[0] not in old
        if abs(old_share - new_share) > 0.6 or (has_label and len(set(after[0])) > 1):
            return False
        numeric_columns += old_share > 0.7
    if numeric_columns:
        is_years = sum(bool(re.fullmatch(r"(?:19|20)\d\d", each)) for each in after[0]) > 1
        return not (table.header and is_years)
    return bool(before) and ends_low and not table.header_is_marked


def _numeric_share(column: Sequence[str]) -> float | None:
    filled = [text for text in column if any(map(str.isalnum, text))]
    return sum(map(is_numeric, filled)) / len(filled) if filled else None


def _mended_row(before: Sequence[Row], after: Sequence[Row], width: int) -> Row | None:
    """The last row before a break and the first after it as one, if that one is certain to be only its rest.

    It must lack a value that every other row has, and hold nothing but words that go on from the cell above.
    """
    upper, lower = before[-1], after[0]
    if any(len(row.cells) != width or any(cell.rowspan > 1 for cell in row.cells) for row in (upper, lower)):
        return None
    others = spread([*before[-_ROWS_COMPARED:], *after[1:_ROWS_COMPARED]], width)
    columns = list(zip(*others, strict=False))
    if len(others) < 2 or not any(
        all(column) and not cell.text for column, cell in zip(columns, lower.cells, strict=False)
    ):
        return None
    cells = []
    for above, below, column in zip(upper.cells, lower.cells, columns, strict=False):
        if not below.text:
            cells.append(above)
            continue
        rows_start_small = sum(text[:1].islower() for text in column) > 1
        if not above.text or not (above.text[-1] in "-," or (below.text[0].islower() and not rows_start_small)):
            return None
        if is_numeric(above.text) or is_numeric(below.text) or above.text == "-":
            return None
        drops_hyphen, separator = (
            hyphen_joint(above.text[:-1], below.text, "") if above.html[-1] == "-" else (False, " ")
        )
        cells.append(cell_of((above.html[:-1] if drops_hyphen else above.html) + separator + below.html))
    return Row(tuple(cells), upper.origins + lower.origins) if any(cell.text for cell in lower.cells) else None
