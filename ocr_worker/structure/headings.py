"""Each heading's level: from the PDF's bookmarks, else from its number, else from the size and weight of its print."""

import difflib
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ocr_worker.model.document import Block
from ocr_worker.model.page import Bookmark, Page
from ocr_worker.structure.numbering import DIVISION_ORDER, Number, read_number
from ocr_worker.structure.plain_text import letters_and_digits, plain_text

_TITLE, _SECTION, _DEEPEST = 1, 2, 6
_LONGEST_HEADING = 150
# Sizes within these ratios are the same: as measured on the ink, and as estimated from a box.
_SAME_MEASURED_SIZE, _SAME_ESTIMATED_SIZE = 1.08, 1.2
_SAME_WEIGHT = 1.25
# Sections of their own, though they have no number.
_SECTION_NAMES = re.compile(
    r"abstract|references|bibliography|acknowledge?ments?|appendix|appendices|index|(?:tableof)?contents|preface|foreword"
    r"|glossary|literatur(?:verzeichnis)?|inhaltsverzeichnis|danksagung|résumé|références|bibliographie|remerciements"
    r"|resumen|referencias|agradecimientos|摘要|参考文献|致谢|目录|目次|前言|謝辞"
)


@dataclass
class _Heading:
    # Its block's index.
    position: int
    page: int
    text: str
    number: Number | None
    size: float
    # None where the print was not measured, and its size is an estimate.
    weight: float | None
    level: int | None = None

    def looks_like(self, size: float, weight: float | None) -> bool:
        if self.weight is None or weight is None:
            return _ratio(self.size, size) <= _SAME_ESTIMATED_SIZE
        return _ratio(self.size, size) <= _SAME_MEASURED_SIZE and _ratio(self.weight, weight) <= _SAME_WEIGHT


def with_heading_levels(blocks: Sequence[Block], pages: Mapping[int, Page]) -> list[Block]:
    bookmarked = _match_bookmarks(blocks, pages)
    headings = [
        _heading(position, block, pages)
        for position, block in enumerate(blocks)
        if block.role in ("title", "heading") or position in bookmarked
    ]
    _resolve_letters(headings)
    _mark_titles(headings, blocks)
    sections = [each for each in headings if each.level is None]
    # An outline may have the title as its one root, with the sections below it.
    has_root = len(sections) < len(headings) and all(bookmarked.get(each.position, 1) for each in sections)
    for heading in (each for each in sections if each.position in bookmarked):
        heading.level = bookmarked[heading.position] + (_TITLE if has_root else _SECTION)
    _level_by_numbers(sections)
    if any(each.level for each in sections):
        _level_beside_known_ones(sections)
    else:
        _level_by_print_alone(sections)
    result = list(blocks)
    for heading in headings:
        level = min(_DEEPEST, heading.level or _SECTION)
        result[heading.position] = replace(
            blocks[heading.position], role="title" if level == _TITLE else "heading", level=level
        )
    return result


def _heading(position: int, block: Block, pages: Mapping[int, Page]) -> _Heading:
    region, page = block.parts[0].region, pages[block.parts[0].page]
    text = plain_text(region)
    if region.print_style:
        size, weight = region.print_style.size, region.print_style.weight
    elif region.native_label == "page":
        # All that is known is the level that the model gave it.
        size, weight = 1.5 ** -(region.level or 0), None
    else:
        width, height = (region.box[2] - region.box[0]) * page.width, (region.box[3] - region.box[1]) * page.height
        # A character covers a little under half the square of its line's height.
        line = min(height, math.sqrt(2.6 * max(0, width * height) / max(1, len(text))))
        size, weight = 0.7 * line / max(1, min(page.width, page.height)), None
    return _Heading(position, page.number, text, read_number(text), max(size, 1e-6), weight)


def _match_bookmarks(blocks: Sequence[Block], pages: Mapping[int, Page]) -> dict[int, int]:
    """By a block's index, the depth of the bookmark that names it."""
    unused = {number: list(page.bookmarks) for number, page in pages.items() if page.bookmarks}
    depths = {}
    # Headings first, so that a paragraph with the same words gets only a bookmark that is left over.
    for roles, least_likeness in ((("title", "heading"), 0.85), (("paragraph", "other"), 1)):
        for position, block in enumerate(blocks):
            part = block.parts[0]
            if (
                block.role in roles
                and (bookmarks := unused.get(part.page))
                and len(part.region.text) < _LONGEST_HEADING
            ):
                text = plain_text(part.region)
                likeness, index = max((_likeness(text, each), -index) for index, each in enumerate(bookmarks))
                if likeness >= least_likeness:
                    depths[position] = bookmarks.pop(-index).depth
    return depths


def _likeness(text: str, bookmark: Bookmark) -> float:
    """A bookmark often leaves the number out."""
    ours, theirs = read_number(text), read_number(bookmark.title)
    if ours and theirs and ours.steps != theirs.steps and ours.scheme == theirs.scheme:
        return 0
    first = letters_and_digits(ours.rest if ours and not theirs else text)
    matcher = difflib.SequenceMatcher(None, first, letters_and_digits(bookmark.title), autojunk=False)
    return matcher.ratio() if first and matcher.quick_ratio() > 0.8 else 0


def _resolve_letters(headings: Sequence[_Heading]) -> None:
    """Only the other headings can tell whether "I." follows "H.", or whether "A Study" is an appendix."""
    with_subsections = {each.number.steps[0] for each in headings if each.number and len(each.number.steps) > 1}
    last_letter, after_references = "", False
    for heading in headings:
        after_references |= letters_and_digits(heading.text) in ("references", "bibliography", "appendix", "appendices")
        if (number := heading.number) is None or number.scheme not in ("roman", "letter", "bare_letter"):
            continue
        letter = number.steps[0]
        is_next = len(letter) == 1 and ord(letter) == (ord(last_letter) + 1 if last_letter else ord("A"))
        if number.scheme == "roman" and not is_next:
            continue
        if letter in with_subsections or (after_references and is_next):
            heading.number = replace(number, scheme="appendix")
        else:
            heading.number = None if number.scheme == "bare_letter" else replace(number, scheme="letter")
        last_letter = letter if heading.number else last_letter


def _mark_titles(headings: Sequence[_Heading], blocks: Sequence[Block]) -> None:
    for heading in headings:
        if blocks[heading.position].role == "title" and heading.number is None:
            heading.level = _TITLE
    if not headings or any(each.level for each in headings):
        return
    # Some models call the title a section. It is then the first thing in the document, and like no other heading.
    first, *others = headings
    is_first = first.page == 1 and all(len(block.parts[0].region.text) < 100 for block in blocks[: first.position])
    if is_first and first.number is None and not _is_section_name(first):
        peers = [each for each in others if each.size >= first.size or each.looks_like(first.size, None)]
        if all(each.number or _is_section_name(each) for each in peers):
            first.level = _TITLE


def _level_by_numbers(sections: Sequence[_Heading]) -> None:
    """A scheme that is new goes below the open ones, and one that is open again closes those below it."""
    # Each open scheme, with the level of its outermost numbers and that of its latest heading.
    open_schemes: list[tuple[str, int, int]] = []
    has_whole_numbers = any(
        each.number and each.number.scheme == "decimal" and len(each.number.steps) == 1 for each in sections
    )
    chapter = step = 0
    for heading in sections:
        if (number := heading.number) is None:
            # An unnumbered bookmark, such as a part's name, holds what follows it.
            open_schemes = [("bookmark", heading.level, heading.level)] if heading.level == _SECTION else open_schemes
            continue
        scheme, depth = number.scheme, len(number.steps) - 1
        names = [name for name, _, _ in open_schemes]
        if scheme == "decimal" and number.steps[0].isdecimal():
            count = int(number.steps[0])
            starts_again = count == 1 and names[-1:] == ["decimal"] and open_schemes[-1][2] > open_schemes[-1][1]
            if not depth and (starts_again or ("steps" in names and count == step + 1 != chapter + 1)):
                # "1." and "2." under "3.1" count steps, not chapters.
                scheme, step = "steps", count
            else:
                chapter = count
        if scheme in names:
            base = open_schemes[names.index(scheme)][1]
            del open_schemes[names.index(scheme) :]
        else:
            open_schemes = [each for each in open_schemes if _holds(each[0], scheme)]
            base = open_schemes[-1][2] + 1 if open_schemes else _SECTION
            # "2.1" under "Chapter 2" is one level below it, and not two.
            if depth and open_schemes and (not has_whole_numbers or open_schemes[-1][0] in ("appendix", "chapter")):
                base -= 1
        heading.level = heading.level or base + depth
        open_schemes.append((scheme, max(_SECTION, heading.level - depth), heading.level))


def _holds(outer: str, inner: str) -> bool:
    if inner == "appendix" or (outer == "bookmark" and inner != "letter"):
        return False
    if inner in DIVISION_ORDER and outer in DIVISION_ORDER:
        # In many constitutions and contracts, an article holds sections.
        return DIVISION_ORDER.index(outer) < DIVISION_ORDER.index(inner) or (outer, inner) == ("article", "section")
    return inner not in ("part", "chapter")


def _level_beside_known_ones(sections: Sequence[_Heading]) -> None:
    """The level whose print it has. Failing that, it is a section if it is larger, and else part of the one before."""
    by_level = defaultdict(list)
    for heading in sections:
        if heading.level:
            by_level[heading.level].append(heading)
    styles = {level: _usual_style(headings) for level, headings in by_level.items()}
    latest = _TITLE
    for heading in sections:
        if heading.level:
            latest = heading.level
            continue
        alike = [level for level, style in styles.items() if heading.looks_like(*style)]
        is_largest = not alike and all(heading.size > size for size, _ in styles.values())
        # Boxes are too rough to tell levels apart, unless the document has only one.
        is_telling = heading.weight is not None or len(styles) == 1
        if _is_section_name(heading) or is_largest:
            heading.level = latest = _SECTION
        elif alike and is_telling and len(alike) == 1:
            heading.level = latest = min(alike[0], latest + 1)
        else:
            heading.level = latest + 1


def _level_by_print_alone(sections: Sequence[_Heading]) -> None:
    """Larger print ranks higher, then bolder print, then capitals."""
    sizes = _ranks(
        [each.size for each in sections],
        _SAME_MEASURED_SIZE if all(each.weight for each in sections) else _SAME_ESTIMATED_SIZE,
    )
    weights = _ranks([each.weight or 1 for each in sections], _SAME_WEIGHT)
    open_ranks: list[tuple[int, int, bool]] = []
    for heading in sections:
        rank = (sizes[heading.size], weights[heading.weight or 1], not heading.text.isupper())
        open_ranks = [*(each for each in open_ranks if each < rank), rank]
        heading.level = _TITLE + len(open_ranks)


def _ranks(values: Sequence[float], same_within: float) -> dict[float, int]:
    """0 for the largest values, 1 for the next clearly smaller ones, and so on."""
    ranks: dict[float, int] = {}
    group: list[float] = []
    rank = 0
    for value in sorted(values, reverse=True):
        if group and group[len(group) // 2] / value > same_within:
            group, rank = [], rank + 1
        group.append(value)
        ranks[value] = rank
    return ranks


def _usual_style(headings: Sequence[_Heading]) -> tuple[float, float | None]:
    weights = [each.weight for each in headings if each.weight]
    return statistics.median(each.size for each in headings), statistics.median(weights) if weights else None


def _is_section_name(heading: _Heading) -> bool:
    return bool(_SECTION_NAMES.fullmatch(letters_and_digits(heading.text)))


def _ratio(first: float, second: float) -> float:
    return max(first, second) / min(first, second)
