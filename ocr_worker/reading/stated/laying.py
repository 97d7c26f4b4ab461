"""Struck text and links, and the order in which all that a PDF states is laid on a page."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.checks.witness.values import Piece
from ocr_worker.documents.pdf_stated import Link, Stated, Tick
from ocr_worker.markup.marks import Mark
from ocr_worker.model.boxes import box_around, holds_middle, overlap
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region
from ocr_worker.reading.stated.footnotes import tie_footnotes
from ocr_worker.reading.stated.forms import add_ticks, add_values
from ocr_worker.reading.stated.placed import PlacedText, PlacedWord

# Two marked words join into one stretch unless more than spaces and plain signs stands between them.
_PLAIN_GAP = re.compile(r"[^\w<>|*`$~\\\n]*")
_MARKUP = re.compile(r"<[^<>]*>|\*+|`|~~")
_MOST_QUOTED = 200


def with_what_is_stated(
    regions: Sequence[Region], warnings: Sequence[Finding], stated: Stated, pieces: Sequence[Piece]
) -> tuple[list[Region], list[Finding]]:
    """The regions have their words, and all boxes are on the page."""
    text = PlacedText(regions, warnings)
    add_values(text, stated.fields)
    # A drawn box counts only if its label is in the text, and so not in a chart's legend.
    boxes = (each for each in pieces if each.kind in ("ticked", "unticked"))
    own = (Tick(each.box, each.kind == "ticked") for each in boxes if not each.word_box or text.words_at(each.word_box))
    # A form's box may lie over an empty one that is part of the page.
    add_ticks(
        text, [*stated.ticks, *(each for each in own if not any(overlap(each.box, one.box) for one in stated.ticks))]
    )
    tie_footnotes(text, pieces)
    struck = [each for each in pieces if each.kind == "struck"]
    # On a scan, only the annotation says where it strikes.
    areas = (Piece("struck", box) for box in stated.struck if not any(overlap(box, each.box) for each in struck))
    _strike(text, [*struck, *areas], [each for each in pieces if each.kind == "crossed"])
    _link(text, stated.links)
    return list(map(_with_marks_joined, text.regions)), text.warnings


def _strike(text: PlacedText, struck: Sequence[Piece], crossed: Sequence[Piece]) -> None:
    unplaced = []
    for piece in struck:
        found = [(word.region, span) for word in text.words_at(piece.box) if (span := _struck_part(word, piece))]
        for region, span in found:
            text.mark(region, Mark("struck", *span))
        is_telling = not piece.text or any(map(str.isalnum, piece.text))
        in_a_picture = any(each.kind == "image" and holds_middle(each.box, piece.box) for each in text.regions)
        unplaced += [piece] * (not found and is_telling and not in_a_picture and not text.is_unread(piece.box))
    unsure = [each for each in crossed if any(map(str.isalnum, each.text)) and text.words_at(each.box)]
    for own, what in (
        (unplaced, "The text does not show that this print is struck"),
        (unsure, "A long line runs through this print, and may strike it"),
    ):
        if own:
            quoted = " ".join(each.text for each in own).strip()
            message = f"{what}: {quoted:.{_MOST_QUOTED}}" if quoted else f"{what}."
            text.warnings.append(Finding("strike_unsure", message, box=box_around([each.box for each in own])))


def _struck_part(word: PlacedWord, piece: Piece) -> tuple[int, int] | None:
    """A word that was changed in a draft may have its struck letters right beside the new ones."""
    letters, (left, _, right, _) = "".join(word.word.text.split()), word.box
    starts = [each.start() for each in re.finditer(f"(?={re.escape(piece.text)})", letters)] if piece.text else []
    if starts:
        expected = len(letters) * (piece.box[0] - left) / max(1, right - left)
        start = min(starts, key=lambda each: abs(each - expected))
        return word.characters[start][0], word.characters[start + len(piece.text) - 1][1]
    is_mostly_struck = 2 * (min(right, piece.box[2]) - max(left, piece.box[0])) >= right - left
    return (word.start, word.end) if is_mostly_struck else None


def _link(text: PlacedText, links: Sequence[Link]) -> None:
    """The address of one that has no words, as on a logo, becomes a region at the end of the page."""
    placed, others = set[str](), dict[str, Link]()
    for link in links:
        for box, word in ((each, one) for each in link.boxes for one in text.words_at(each)):
            letters = "".join(word.word.text.split())
            # The sign after its last word is as a rule no part of it.
            is_cut = word.box[2] > box[2] and len(letters) > 1 and letters[-1] in ".,;:!?)"
            text.mark(word.region, Mark("link", word.start, word.characters[-1 - is_cut][1], link.address))
            placed.add(link.address)
        others |= {} if text.is_unread(link.boxes[0]) else {link.address: link}
    for address, link in ((address, link) for address, link in others.items() if address not in placed):
        region = Region("text", "comment", "link", link.boxes[0], status="ok", text=address, source="text_layer")
        is_live = address.lower().startswith(("http://", "https://", "mailto:"))
        text.add(replace(region, marks=(Mark("link", 0, len(address), address),) * is_live))


def _with_marks_joined(region: Region) -> Region:
    """No mark of a strike or a link reaches across other markup."""
    joined: list[Mark] = []
    for _, own in itertools.groupby(
        sorted(region.marks, key=lambda each: (each.kind, each.start)), lambda each: each.kind
    ):
        first = len(joined)
        for mark in own:
            last = joined[-1] if len(joined) > first and mark.kind in ("struck", "link") else None
            if last and last.target == mark.target and _PLAIN_GAP.fullmatch(region.text[last.end : mark.start]):
                joined[-1] = last._replace(end=max(last.end, mark.end))
            elif not last or last.end <= mark.start:
                joined.append(mark)
    parts = (part for each in joined for part in _between_markup(region.text, each))
    return replace(region, marks=tuple(sorted(parts, key=lambda each: each.start))) if joined else region


def _between_markup(text: str, mark: Mark) -> list[Mark]:
    if mark.kind not in ("struck", "link") or "$" in text[mark.start : mark.end]:
        return [mark]
    edges = [
        mark.start,
        *(edge for each in _MARKUP.finditer(text, mark.start, mark.end) for edge in each.span()),
        mark.end,
    ]
    return [
        mark._replace(start=start, end=end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end
    ]
