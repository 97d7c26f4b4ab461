"""How well a text fits a region's ink: the verdict, the warnings and the words' boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ocr_worker.checks.ink.differences import Difference, Stretch
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.placing import Place, place_boxes, place_words, run_boxes
from ocr_worker.checks.ink.search import Alignment
from ocr_worker.checks.ink.tokens import Text, read_text, unplaced_words
from ocr_worker.checks.ink.verdict import Judgement, judge
from ocr_worker.markup.words import joined
from ocr_worker.model.boxes import FULL_BOX, box_around
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import InkVerdict, Word

_MOST_WARNINGS = 5
# In characters: a quotation, and the part of it that is taken from the end.
_LONGEST_QUOTE, _END_OF_QUOTE = 200, 40
# A second reading replaces the first if it leaves less than this share of the misfit.
_CLEARLY_BETTER = 0.8
# Unpaired words share the ink between their neighbours if its width over theirs lies in this range.
_NARROWEST_TO_SHARE, _WIDEST_TO_SHARE = 0.45, 2.2
_LETTERS_PER_EM = 2


@dataclass(frozen=True)
class Fit:
    verdict: InkVerdict
    words: tuple[Word, ...]
    warnings: tuple[Finding, ...] = ()
    # The ems of text and of ink that the warnings are about.
    misfit: float = 0
    # How much better than by chance its words fit, as a logarithm.
    score: float = -math.inf

    @property
    def is_convincing(self) -> bool:
        """Not only does nothing speak against the text: it fits better than any text of about its length would."""
        return self.verdict == "matched" and self.score > 0

    def is_better_than(self, other: "Fit") -> bool:
        return self.verdict != "unchecked" and self.misfit < _CLEARLY_BETTER * other.misfit


def fit(content: str, ink: RegionInk | None, *, with_words: bool) -> Fit:
    """`ink` is None for a region whose ink was not looked at."""
    text = read_text(content)
    if ink and ink.as_columns and text.is_ideographic:
        ink = ink.as_columns
    judgement = judge(text, ink) if ink and len(ink.lines) else None
    unplaced = unplaced_words(text.words if with_words else ())
    fits = judgement and not judgement.found and (text.is_ideographic or judgement.alignment.score > 0)
    if ink and ink.is_blank and text.tokens and not fits:
        # Print that shows through from the back of the sheet has lines too, but the text does not fit them.
        message = f"These words stand over blank paper: {_quote(text, range(len(text.tokens)))}"
        warning = Finding("words_without_ink", message, box=ink.frame.box, word=0, text=joined(text.words))
        return Fit("mismatched", unplaced, (warning,), sum(token.width for token in text.tokens))
    if not ink or not judgement:
        return Fit("unchecked", unplaced)
    if not judgement.found:
        words = _words(text, ink, judgement) if with_words else ()
        # Ideographs are all equally wide, so their number is all that there is to go by.
        score = max(judgement.alignment.score, 1) if text.is_ideographic else judgement.alignment.score
        return Fit("unchecked" if judgement.has_doubt else "matched", words, score=score)
    found, words = judgement.found, _words(text, ink, judgement)
    largest = sorted(found, key=lambda each: -abs(each.excess))[:_MOST_WARNINGS]
    warnings = tuple(_warning(each, text, words, ink, judgement.alignment) for each in found if each in largest)
    misfit = sum(abs(each.excess) for each in found)
    return Fit("mismatched", words if with_words else (), warnings, misfit, judgement.alignment.score)


def _words(text: Text, ink: RegionInk, judgement: Judgement) -> tuple[Word, ...]:
    alignment, reported = judgement.alignment, [each.stretch for each in judgement.found]
    balanced = [each for each in judgement.stretches if each not in reported and _can_be_shared_out(alignment, each)]
    places: list[list[Place]] = place_words(text, alignment, balanced)
    boxes = iter(place_boxes(ink, [place for own in places for place in own]))
    return tuple(
        Word(word, next(boxes) if own else None, tuple([next(boxes) for _ in own[1:]]))
        for word, own in zip(text.words, places, strict=True)
    )


def _can_be_shared_out(alignment: Alignment, stretch: Stretch) -> bool:
    if not stretch.tokens or not stretch.runs:
        return False
    expected, ink = alignment.expected, alignment.runs.widths[stretch.runs].sum() / alignment.scale
    ratio = ink / expected.widths[stretch.tokens].sum()
    return bool(_NARROWEST_TO_SHARE < ratio < _WIDEST_TO_SHARE or expected.is_formula[stretch.tokens].any())


def _warning(found: Difference, text: Text, words: Sequence[Word], ink: RegionInk, alignment: Alignment) -> Finding:
    tokens, boxes = found.stretch.tokens, run_boxes(ink, alignment.runs, found.stretch.runs)
    if found.excess < 0:
        characters = -found.excess * (1 if text.is_ideographic else _LETTERS_PER_EM)
        message = f"About {characters:.0f} printed characters are not in the text."
        return Finding("ink_without_words", message, box=box_around(boxes))
    first, end = text.tokens[tokens[0]].first, text.tokens[tokens[-1]].end
    # With no ink of their own, they are marked at the word before them, or else the one after.
    neighbour = [word.box for word in (*reversed(words[:first]), *words[end:]) if word.box][:1]
    message = f"{'Some of these' if boxes else 'These'} words are not in the print: {_quote(text, tokens)}"
    box = box_around(boxes or neighbour or [FULL_BOX])
    return Finding("words_without_ink", message, box=box, word=first, text=joined(text.words[first:end]))


def _quote(text: Text, tokens: range) -> str:
    words = text.words[text.tokens[tokens[0]].first : text.tokens[tokens[-1]].end]
    quote = ("" if text.is_ideographic else " ").join(words)
    if len(quote) <= _LONGEST_QUOTE:
        return quote
    return f"{quote[: _LONGEST_QUOTE - _END_OF_QUOTE]} … {quote[-_END_OF_QUOTE:]}"
