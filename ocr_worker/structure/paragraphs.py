"""Paragraphs that a column, a page or a figure broke."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ocr_worker.markup.scripts import has_no_spaces, line_joint
from ocr_worker.model.document import Block, Part
from ocr_worker.model.labels import FURNITURE
from ocr_worker.structure.hyphens import hyphen_joint

_PROSE = frozenset({"paragraph", "reference", "list_item", "vertical_text"})
# A sentence can go on after these. They then follow its paragraph.
_FLOATS = frozenset({"figure", "table", "caption", "note", "footnote", "aside", "comment", "seal", *FURNITURE})
# A full stop, then perhaps closing marks and a footnote's number.
_SENTENCE_END = re.compile(
    r"(?:[.!?:;。！？：；؟।։。□∎■]|\$\$|```|</table>)[\"'”’»)\]）」』*]*"
    r"(?:(?<!\d\.)\d{1,2}|[⁰-⁹¹²³]+| ?\[[\d,– -]+\]| ?\$ ?\^[^$]{1,12}\$|<sup>\w+</sup>)?$"
)
_ABBREVIATION = re.compile(r"\b(?:et al|e\.g|i\.e|cf|vs|Figs?|Eqs?|Sec|No|Dr|Prof|Mrs?|Ms|pp|z\. ?B|bzw)\.$")
_LIST_MARKER = re.compile(r"[•▪◦●·]|[-*–] |\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)] |[(（]\d{1,2}[)）]|\[\d{1,3}\] ")
# With a capital, these start a sentence or a labelled paragraph. They are no names that a sentence could go on with.
_SENTENCE_START = re.compile(
    r"(?:The|This|These|That|There|It|In|We|For|If|An?|As|However|Der|Die|Das|Le|La|Les) [^A-Z]"
    r"|(?:Proof|Theorem|Lemma|Corollary|Definition|Assumption|Remark|Example|Note|Table|Figure)(?: [\w.]+)?[.:] "
)
# Characters. Labels, addresses and signatures are shorter, and end with no full stop either.
_LEAST_BEFORE_SMALL_LETTER, _LEAST_BEFORE_CAPITAL = 25, 70


def join_paragraphs(blocks: Sequence[Block], follows: Callable[[int, int], bool]) -> list[Block]:
    """`follows` says whether text can go on from one page number to another."""
    result: list[Block] = []
    # The parts of each paragraph so far, by its index in the result.
    parts: dict[int, list[Part]] = {}
    open_paragraph, float_between = None, False
    for block in blocks:
        if block.role in _FLOATS:
            float_between |= block.role not in FURNITURE
            result.append(block)
            continue
        first = block.parts[0]
        if open_paragraph is not None and block.role in _PROSE:
            last = parts[open_paragraph][-1]
            if follows(last.page, first.page) and _goes_on(last, first, float_between):
                parts[open_paragraph] += [_with_joint(last, first), *block.parts[1:]]
                float_between = False
                continue
        open_paragraph, float_between = len(result) if block.role in _PROSE else None, False
        parts[len(result)] = list(block.parts)
        result.append(block)
    return [
        replace(block, parts=tuple(parts[index])) if index in parts else block for index, block in enumerate(result)
    ]


def _goes_on(last: Part, first: Part, float_between: bool) -> bool:
    before, after = last.region.text.strip().rpartition("\n")[2], first.region.text.strip()
    if not (first.region.continues or float_between or first.page > last.page or _is_next_column(last, first)):
        return False
    if _LIST_MARKER.match(after) or after.startswith(("#", "```", "$$", "|", "<")) or last.region.status != "ok":
        return False
    if before.endswith(("```", "$$", "|", "</table>")):
        return False
    if first.region.continues:
        return True
    starts_small = bool(re.match(r"[^\W\d_]+(?![\w@])", after)) and after[0].islower()
    if before.endswith("-") and before[-2:-1].isalpha() and starts_small:
        return True
    # A script with no spaces says in one character what takes others two or three.
    length = len(before) * (3 if any(map(has_no_spaces, before[-4:])) else 1)
    if starts_small:
        return length >= _LEAST_BEFORE_SMALL_LETTER
    if (
        _SENTENCE_END.search(before[-40:]) and not _ABBREVIATION.search(before[-10:])
    ) or first.region.role == "list_item":
        return False
    if _SENTENCE_START.match(after):
        return False
    # With no small letter to show it, only a full column of prose is sure to go on.
    widths = [part.region.box[2] - part.region.box[0] for part in (last, first)]
    starts_anew = first.page > last.page or _is_next_column(last, first)
    return length >= _LEAST_BEFORE_CAPITAL and starts_anew and widths[1] <= 1.15 * widths[0]


def _is_next_column(last: Part, first: Part) -> bool:
    """To the right or, in a right-to-left script, to the left; and not further down."""
    before, after = last.region.box, first.region.box
    return (after[0] >= before[2] - 10 or after[2] <= before[0] + 10) and after[1] < before[3]


def _with_joint(last: Part, first: Part) -> Part:
    before, after = last.region.text.strip(), first.region.text.strip()
    ends_in_a_mark = any(each.end >= len(last.region.text.rstrip()) for each in last.region.marks)
    if before.endswith("-") and before[-2:-1].isalpha() and after[0].islower() and not ends_in_a_mark:
        drops_hyphen, separator = hyphen_joint(before[:-1], after, f"{before} {after}")
        return replace(first, separator=separator, drops_hyphen=drops_hyphen)
    return replace(first, separator=line_joint(before, after))
