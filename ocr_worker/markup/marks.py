"""What a file states about stretches of a text: that they are struck, a link, a footnote or its mark.

Marks are kept apart from the text. On the way to an output they travel inside it, as characters that no print has.
"""

import html
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

MarkKind = Literal["struck", "link", "cites", "note"]
# Unicode's invisible tag characters spell each state.
_TAGS, _OPENS, _CLOSES = 0xE0000, "\U000e0001", "\U000e007f"
TAG_CHARACTERS = "\U000e0001-\U000e007f"
_STATE = re.compile(f"{_OPENS}([\U000e0020-\U000e007e]*){_CLOSES}")
_LIVE = re.compile(r"(?i)https?://|mailto:")


class Mark(NamedTuple):
    kind: MarkKind
    # In the text's characters. A note's stretch begins with its label.
    start: int
    end: int
    # A link's address in printable ASCII with no space, or a footnote's name.
    target: str = ""


class State(NamedTuple):
    """Of one stretch."""

    is_struck: bool = False
    link: str = ""
    # The name of the footnote whose mark it is, and of the one whose label it is.
    cites: str = ""
    note: str = ""

    @property
    def is_live(self) -> bool:
        return bool(_LIVE.match(self.link))


def with_marks(text: str, marks: Sequence[Mark]) -> str:
    """A footnote gets a line of its own."""
    if not marks:
        return text
    text, pieces = text.replace(_OPENS, " "), []
    labels = [each._replace(end=_label_end(text, each)) if each.kind == "note" else each for each in marks]
    notes = [each for each in marks if each.kind == "note"]
    edges = sorted({0, len(text), *(min(edge, len(text)) for each in (*labels, *notes) for edge in each[1:3])})
    for start, end in itertools.pairwise(edges):
        active = {each.kind: each.target for each in labels if each.start <= start < each.end}
        piece = text[start:end]
        if any(each.start <= start < each.end for each in notes):
            piece = re.sub(r"\s+", " ", piece)
        starts_a_line = any(start in (each.start, each.end) for each in notes) and text[:start].strip()
        pieces.append("\n" * bool(starts_a_line))
        if active and piece.strip():
            fields = ("s" * ("struck" in active), *(active.get(kind, "") for kind in ("link", "cites", "note")))
            spelled = "".join(chr(_TAGS + ord(each)) for each in " ".join(fields).encode("unicode_escape").decode())
            piece = piece.replace(piece.strip(), f"{_OPENS}{spelled}{_CLOSES}{piece.strip()}{_OPENS}{_CLOSES}", 1)
        pieces.append(piece)
    return "".join(pieces)


def _label_end(text: str, note: Mark) -> int:
    return note.start + len((text[note.start : note.end].split() or [""])[0])


def has_marks(text: str) -> bool:
    return _OPENS in text


def stretches_of(text: str, state: State) -> Iterator[tuple[str, State]]:
    """Each with its state. `state` is that before the text. Some are empty."""
    for index, piece in enumerate(_STATE.split(text)):
        if index % 2:
            spelled = "".join(chr(ord(each) - _TAGS) for each in piece).encode().decode("unicode_escape")
            struck, *others = spelled.split(" ")
            state = State(bool(struck), *others[:3])
        else:
            yield piece, state


def without_marks(text: str) -> str:
    return _STATE.sub("", text)


def as_plain(text: str) -> str:
    """Without a sign, a struck price would still hold."""
    return "".join(f"~~{each}~~" if state.is_struck and each else each for each, state in stretches_of(text, State()))


def as_html(text: str) -> str:
    """For a text that is HTML already. An address that may not be followed is shown."""
    pieces = []
    for piece, state in stretches_of(text, State()) if has_marks(text) else [(text, State())]:
        piece, address = f"<del>{piece}</del>" if state.is_struck and piece else piece, html.escape(state.link)
        if state.link and piece:
            piece = f'<a href="{address}">{piece}</a>' if state.is_live else f"{piece} ({address})"
        pieces.append(piece)
    return "".join(pieces)


def moved_marks(marks: Sequence[Mark], old: str, new: str) -> tuple[Mark, ...]:
    """After one stretch of the text has changed. A word that is changed inside a mark stays inside it."""
    if not marks:
        return ()
    same_start = next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )
    rests = zip(reversed(old[same_start:]), reversed(new[same_start:]), strict=False)
    same_end = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], rests))
    old_end, new_end = len(old) - same_end, len(new) - same_end
    added = new[same_start:new_end]
    moved = []
    for each in marks:
        start, end = each.start, each.end
        grows = each.kind in ("struck", "link") and bool(re.fullmatch(r"[^\W\d²³¹⁰-⁹]+|\d+", added))
        if start > old_end or (start == old_end and not grows):
            start += new_end - old_end
        else:
            start = min(start, same_start)
        if end > same_start or (end == same_start and grows):
            end = max(end, old_end) + new_end - old_end
        moved += [each._replace(start=start, end=end)] * (start < end)
    return tuple(moved)
