"""The letters of a level page, chained into phrases. A chain has a row for each: left, top, width and height."""

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from ocr_worker.checks.ink.mask import Integers, Mask, runs_of
from ocr_worker.checks.numbers.page_mask import LevelPage

# All sizes are in heights of a letter.
# Each letter reaches so far to both sides, and so much of its middle joins it to its neighbours.
_REACH, _MIDDLE = 0.8, 0.4
# A chain grows by up to so much beyond the letters that were found as marks, over gaps up to the second.
_MOST_GROWTH, _WIDEST_GAP = 6, 1.3
# A mark that is this much higher than those beside it is a pen's stroke, or what is left of a rule.
_OUTSIZED = 1.9
# A longer chain is cut at its widest gap, which bounds the recogniser's memory.
_LONGEST = 110


def find_chains(page: LevelPage) -> list[Integers]:
    letter, rules = page.letter_height, page.rules_down
    in_line = [
        each[each[:, 3] < _OUTSIZED * max(letter, float(np.median(each[:, 3])))]
        for each in _chains(page.letters, letter, rules)
    ]
    chains = _chains(np.concatenate([page.letters[:0], *in_line]), letter, rules)
    chains = _without_strays([part for chain in chains for part in _short_parts(chain)], rules.shape)
    return _rejoined([_grown(each, page.ink, rules) for each in chains], rules)


def _chains(letters: Integers, letter: float, upright_rules: Mask) -> list[Integers]:
    """The letters that stand side by side, from left to right."""
    painted = np.zeros_like(upright_rules)
    for x, y, across, down in letters.tolist():
        # A faint letter may be in pieces, which reach as far as a whole one.
        reach, edge = round(_REACH * max(down, letter)), int(down - _MIDDLE * max(down, letter)) // 2
        painted[y + edge : y + down - edge, max(0, x - reach) : x + across + reach] = 1
    _, labels = cv2.connectedComponents(painted & ~upright_rules, connectivity=4)
    chain_of = labels[letters[:, 1] + letters[:, 3] // 2, letters[:, 0] + letters[:, 2] // 2]
    order = np.lexsort((letters[:, 0], chain_of))
    order = order[chain_of[order] > 0]
    return np.split(letters[order], np.flatnonzero(np.diff(chain_of[order])) + 1) if len(order) else []


def _short_parts(chain: Integers) -> Iterator[Integers]:
    """Cuts apart two lines that a tall mark has joined, and a line that is very long."""
    x, y, across, down = chain.T
    height, middles = float(np.median(down)), y + down / 2
    if len(chain) > 3:
        rows = np.sort(middles[down < 1.5 * height])
        off_line = np.abs(middles - np.polyval(np.polyfit(x, middles, 1), x)) if np.ptp(x) else middles - rows[0]
        if np.percentile(off_line, 80) > 0.4 * height and np.ptp(rows) > height:
            cut = (rows[len(rows) // 10] + rows[-1 - len(rows) // 10]) / 2
            if 0 < np.count_nonzero(is_above := middles < cut) < len(chain):
                yield from (part for side in (chain[is_above], chain[~is_above]) for part in _short_parts(side))
                return
    gaps = x[1:] - np.maximum.accumulate(x + across)[:-1]
    if len(chain) > 3 and x[-1] - x[0] > _LONGEST * height:
        quarter = len(gaps) // 4
        cut = 1 + quarter + int(gaps[quarter : len(gaps) - quarter].argmax())
        yield from (*_short_parts(chain[:cut]), *_short_parts(chain[cut:]))
    else:
        yield from np.split(chain, np.flatnonzero(gaps > 4 * _REACH * height) + 1)


def _without_strays(chains: list[Integers], shape: tuple[int, ...]) -> list[Integers]:
    """A piece of a broken letter, or two letters that touch across lines, is in the image of a longer phrase."""
    taken, kept = np.zeros(shape, np.bool_), []
    for chain in sorted(chains, key=lambda each: -len(each)):
        (left, top), (right, bottom) = chain[:, :2].min(axis=0), (chain[:, :2] + chain[:, 2:]).max(axis=0)
        if len(chain) > 2 or taken[top:bottom, left:right].mean() < 0.5:
            kept.append(chain)
            top, bottom = np.percentile(chain[:, 1], 20), np.percentile(chain[:, 1] + chain[:, 3], 80)
            margin = int(bottom - top) // 2
            taken[int(top) : int(bottom), max(0, left - margin) : right + margin] = True
    return kept


def _grown(chain: Integers, mask: Mask, upright_rules: Mask) -> Integers:
    """With the letters at its ends that are no marks of their own: they are in pieces, or touch another line."""
    top, bottom = int(np.percentile(chain[:, 1], 30)), int(np.percentile(chain[:, 1] + chain[:, 3], 60))
    height, left, right = bottom - top, int(chain[0, 0]), int((chain[:, 0] + chain[:, 2]).max())
    added = []
    for step, columns in (
        (-1, np.s_[max(0, left - _MOST_GROWTH * height) : left]),
        (1, np.s_[right : right + _MOST_GROWTH * height]),
    ):
        band, reached = mask[top:bottom, columns][:, ::step], 0
        is_behind_a_rule = np.logical_or.accumulate(upright_rules[(top + bottom) // 2, columns][::step])
        for start, end in zip(*runs_of(band.any(axis=0) & ~is_behind_a_rule), strict=True):
            if start - reached > _WIDEST_GAP * height:
                break
            if np.ptp(np.flatnonzero(band[:, start:end].any(axis=1))) > 0.45 * height:
                added.append((right + start if step > 0 else left - end, top, end - start, height))
                reached = end
    grown = np.concatenate((chain, np.array(added, np.int64).reshape(-1, 4)))
    return cast(Integers, grown[grown[:, 0].argsort()])


def _rejoined(chains: list[Integers], upright_rules: Mask) -> list[Integers]:
    """Where letters are broken, a phrase falls into parts that touch or overlap."""
    if not chains:
        return []
    edges = np.array(
        [
            (
                each[0, 0],
                np.percentile(each[:, 1], 20),
                (each[:, 0] + each[:, 2]).max(),
                np.percentile(each[:, 1] + each[:, 3], 70),
            )
            for each in chains
        ]
    )
    joined: list[list[int]] = []
    last = np.zeros((len(chains), 4))
    for index in np.argsort(edges[:, 0]).tolist():
        (left, top, right, bottom), (_, tops, rights, bottoms) = edges[index], last[: len(joined)].T
        higher = np.maximum(bottom - top, bottoms - tops)
        goes_on = (np.minimum(bottom, bottoms) - np.maximum(top, tops) > 0.5 * higher) & (
            left - rights < _WIDEST_GAP * higher
        )
        own = int(goes_on.argmax()) if goes_on.any() else len(joined)
        if own < len(joined) and (
            right - edges[joined[own][0], 0] > _LONGEST * higher[own]
            or upright_rules[int(top + bottom) // 2, int(rights[own]) : int(left)].any()
        ):
            own = len(joined)
        joined += [[]] * (own == len(joined))
        joined[own].append(index)
        last[own] = edges[index] if right > last[own, 2] else last[own]
    merged = (np.concatenate([chains[index] for index in own]) for own in joined)
    return [each[each[:, 0].argsort()] for each in merged]
