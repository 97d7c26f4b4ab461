"""Strips to their witnesses, with the second reader's networks. This runs in a child process."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import cv2
import numpy as np

from ocr_worker.checks.witness.direction import main_turn, may_run_down
from ocr_worker.checks.witness.frames import cut_out, frames_in, with_room
from ocr_worker.checks.witness.lines import contrast_of, line_of
from ocr_worker.checks.witness.networks import Files, Networks, loaded
from ocr_worker.checks.witness.values import SURE, Frame, Line, Steps, Witness
from ocr_worker.model.boxes import Box, overlap
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Strip

# In heights of a line: how much of a strip is read at most, on a CPU and on a GPU. A dense page has about 1,400.
_MOST_READ, _MOST_READ_ON_A_GPU = 3600, 20_000
# So many lines show which way those of one axis run, and so many more are tried the other way round.
_SAMPLED, _TRIED_AGAIN = 4, 10
# A line is legible if it has so many sure letters for each of its heights of length.
_LEGIBLE = 0.6
# Shares of the page's usual contrast, below which a line is faint, and may show through from the back.
_FAINT, _FROM_THE_BACK = 0.4, 0.2
# In pixels: the blur, and a square that always holds some paper.
_BLUR, _PAPER = 1.3, 41
# In degrees. A watermark slants more.
_MOST_SKEW = 15
# A line that is read once more is drawn out by this much.
_STRETCH = 1.3
# In the scan's own pixels: the lowest print that surely shows a decimal mark.
_SHOWS_MARKS = 11.5
# The detector must be this sure of a line that the text may not lack: one that can be read, and one that cannot.
_PRINT, _SURELY_PRINT = 0.45, 0.8


@dataclass(frozen=True)
class Request:
    strip: Strip
    # False if the only question is which way is up.
    reads: bool = True
    # A page that is not upright is then left unread, because it will be turned and sent again.
    may_turn: bool = False
    # If set, only the lines that touch these boxes are read.
    within: tuple[Box, ...] | None = None
    # If set, these lines are read once more, and none is looked for. The witness then has one for each.
    frames: tuple[Frame, ...] | None = None
    # The page is blurred first, which joins dot-matrix print and wipes out specks. Its shadows are taken out too.
    is_smoothed: bool = False


class Outcome(NamedTuple):
    witness: Witness
    # The direction of its print. None if that cannot be told.
    turn: int | None


@dataclass(eq=False)
class _Found:
    page: Pixels
    frame: Frame
    score: float = 1
    stretch: float = 1
    # Once it has been read.
    line: Line | None = None
    contrast: float = 0
    is_read: bool = False
    # Those of its sure words, and how many characters these have.
    letters: str = ""
    sure_characters: int = 0

    @property
    def size(self) -> float:
        return self.frame.length / self.frame.height

    @property
    def is_legible(self) -> bool:
        """A row of dashes or stars is legible too."""
        return self.sure_characters >= max(1, _LEGIBLE * (self.size - 1))

    def take_reading(self, image: Pixels, steps: Steps) -> None:
        self.line, self.contrast, self.is_read = line_of(self.frame, image, steps), contrast_of(image), True
        sure = "".join(each.text for each in (self.line.words if self.line else ()) if each.certainty >= SURE)
        self.letters, self.sure_characters = "".join(filter(str.isalnum, sure)), len(sure)

    def turn_round(self) -> None:
        self.frame, self.line, self.is_read = self.frame.reversed(), None, False
        self.letters, self.sure_characters = "", 0


def read_strips(files: Files, device: str, requests: Sequence[Request]) -> list[Outcome]:
    """The lines of all the strips share their batches."""
    networks, pages = loaded(files, device), list(map(_page, requests))
    maps = iter(networks.find_print([page for page, each in zip(pages, requests, strict=True) if each.frames is None]))
    found = [
        [_Found(page, with_room(frame), stretch=_STRETCH) for frame in request.frames]
        if request.frames is not None
        else _wanted([_Found(page, *each) for each in frames_in(next(maps), page)], request)
        for page, request in zip(pages, requests, strict=True)
    ]
    turns = _direct(networks, [own * (each.frames is None) for own, each in zip(found, requests, strict=True)])
    to_read = [
        own if request.reads and not (request.may_turn and turn) else []
        for own, request, turn in zip(found, requests, turns, strict=True)
    ]
    _read(networks, (each for own in to_read for each in _within_the_limit(own, device) if not each.is_read))
    _try_other_ways(networks, [own * (each.frames is None) for own, each in zip(to_read, requests, strict=True)])
    return list(map(Outcome, map(_witness, pages, found, requests), turns))


def _witness(page: Pixels, found: Sequence[_Found], request: Request) -> Witness:
    lines = _lines(found) if request.frames is None else (each.line or Line(each.frame) for each in found)
    lines = (replace(each, is_coarse=True) if _is_coarse(each.frame, request.strip) else each for each in lines)
    is_too_much = request.reads and any(not each.is_read and each.score >= _SURELY_PRINT for each in found)
    return Witness(page.shape[1], len(page), tuple(lines), is_too_much=is_too_much)


def _is_coarse(frame: Frame, strip: Strip) -> bool:
    """Where a scan has several layers, its print is in a mask with more pixels than any of them."""
    pictures = strip.pictures_at(*frame.middle)
    return frame.height < _SHOWS_MARKS * (pictures[0].enlarged if len(pictures) == 1 else 1)


def _page(request: Request) -> Pixels:
    page = pixels.load(request.strip)
    if not request.is_smoothed:
        return page
    blurred = cv2.GaussianBlur(pixels.grey(page), (0, 0), _BLUR)
    paper = cv2.morphologyEx(blurred, cv2.MORPH_CLOSE, np.ones((_PAPER, _PAPER), np.uint8))
    return cast(Pixels, cv2.divide(blurred, paper, scale=255))


def _wanted(found: list[_Found], request: Request) -> list[_Found]:
    if request.within is None:
        return found
    box = Witness(request.strip.shape[1], request.strip.shape[0]).box
    return [each for each in found if any(overlap(box(each.frame), other) for other in request.within)]


def _within_the_limit(found: Sequence[_Found], device: str) -> list[_Found]:
    """What the detector is surest of comes first."""
    most = _MOST_READ if device == "cpu" else _MOST_READ_ON_A_GPU
    ranked = sorted(found, key=lambda each: -each.score)
    return ranked[: int(np.searchsorted(np.cumsum([each.size + 1 for each in ranked]), most))]


def _read(networks: Networks, found: Iterable[_Found]) -> None:
    images = [(each, cut_out(each.page, each.frame)) for each in found]
    for (each, image), steps in zip(
        images, networks.read([image for _, image in images], [each.stretch for each, _ in images]), strict=True
    ):
        each.take_reading(image, steps)


def _direct(networks: Networks, pages: Sequence[list[_Found]]) -> list[int | None]:
    """Turns round the frames that run the wrong way, and gives each page's direction."""
    axes = [[each for each in found if each.frame.turn == turn] for found in pages for turn in (0, 90)]
    longer = (sorted(own, key=lambda each: -each.size)[: max(_SAMPLED, len(own) // 2)] for own in axes)
    samples = [own[:: max(1, len(own) // _SAMPLED)][:_SAMPLED] for own in longer]
    _read(networks, (each for own in samples for each in own))
    backwards = [[] if _are_legible(own) else _reversed(own) for own in samples]
    _read(networks, (each for own in backwards for each in own))
    are_known = []
    for axis, *both in zip(axes, samples, backwards, strict=True):
        ahead, back = ("".join(each.letters for each in own) for own in both)
        # Another script gives a few sure letters either way, so most of the lines must be legible.
        if is_back := _are_legible(both[1]) and len(back) >= 2 * len(ahead):
            for each in axis:
                each.turn_round()
        runs_down = bool(axis) and axis[0].frame.turn == 90 and may_run_down(ahead)
        are_known.append(is_back or (_are_legible(both[0]) and not runs_down))
    turns = [main_turn(each.frame for each in found) for found in pages]
    return [turn if are_known[2 * index + bool(turn % 180)] else None for index, turn in enumerate(turns)]


def _are_legible(found: Sequence[_Found]) -> bool:
    return 2 * sum(each.is_legible and len(each.letters) > 3 for each in found) >= len(found) > 0


def _reversed(found: Iterable[_Found]) -> list[_Found]:
    return [_Found(each.page, each.frame.reversed(), each.score) for each in found]


def _try_other_ways(networks: Networks, pages: Sequence[list[_Found]]) -> None:
    """A line that cannot be read may be upside down. A short one on its side may be a column of single characters."""
    tries: list[tuple[list[_Found], _Found, list[_Found]]] = []
    for own in pages:
        short = [
            each for each in own if each.line and each.frame.turn % 180 and each.size < 5 and len(each.letters) < 3
        ]
        long = [each for each in own if each.line and each.size >= 3 and not each.is_legible and each not in short]
        is_upright = not main_turn(each.frame for each in own) % 180
        tries += [(own, each, _as_a_column(each)) for each in short[: 3 * _TRIED_AGAIN * is_upright]]
        tries += [(own, each, _reversed([each])) for each in long[:_TRIED_AGAIN]]
    _read(networks, (each for _, _, others in tries for each in others))
    for own, first, others in tries:
        if all(each.is_legible for each in others) and sum(len(each.letters) for each in others) > len(first.letters):
            own[own.index(first) : own.index(first) + 1] = others


def _as_a_column(found: _Found) -> list[_Found]:
    assert found.line
    ink, upright = found.line.frame, []
    for start, end in found.line.blots.tolist():
        part = ink.part(start, end, 0, ink.height)
        part = part if part.turn == 90 else part.reversed()
        frame = Frame(*part.point(0, part.height), part.angle - 90, part.height, part.length)
        upright.append(_Found(found.page, with_room(frame), found.score))
    return upright


def _lines(found: Sequence[_Found]) -> Iterable[Line]:
    legible = [each for each in found if each.is_legible and len(each.letters) > 3] or found
    usual = float(np.percentile([each.contrast for each in legible if each.is_read] or [0], 75))
    for each in found:
        if not each.is_read:
            yield Line(each.frame, blots=np.array([(0, each.frame.length)], np.float32), is_plain_print=False)
        elif each.line:
            is_faint, slants = each.contrast < _FAINT * usual, abs((each.frame.angle + 45) % 90 - 45) > _MOST_SKEW
            # What is faint and cannot be read shows through from the back.
            if (each.letters and each.is_legible) or not (is_faint or each.score < _PRINT):
                is_print = (
                    each.score >= (_PRINT if each.letters else _SURELY_PRINT)
                    and each.contrast >= _FROM_THE_BACK * usual
                )
                yield replace(each.line, is_plain_print=is_print and not (is_faint and slants))
