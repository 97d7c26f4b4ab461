"""A form's true values in the text: each box's state, and all of a value that is longer than its field shows."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz import fuzz

from ocr_worker.checks.comparing.gaps import gap_for, with_gap_filled
from ocr_worker.documents.pdf_stated import Tick
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import Box, box_around, holds_middle
from ocr_worker.model.editing import edited, words_in
from ocr_worker.model.page import FormField
from ocr_worker.model.region import Region
from ocr_worker.reading.stated.placed import PlacedText
from ocr_worker.structure.plain_text import letters_and_digits

# Of 100: how alike the model's reading of a value must be to that value, or to a part of it.
_ALIKE = 80
# What a model writes for a box, ticked or not.
_WRITTEN_BOX = r"[☐☑☒□■▢◻◼✓✔✗✘○●◯◉◎⊙]|\[[ xX✓✔]?\]|\([ xX✓✔]\)|\$\\(?:square|boxtimes|checkmark|Box|bigcirc)\s*\$"
_TICKS = {True: "☑", False: "☐"}
# Of 1000: how far from a box its label may stand.
_REACH = 250


def add_values(text: PlacedText, fields: Sequence[FormField]) -> None:
    for field in fields:
        if field.type == "text" and isinstance(field.value, str) and letters_and_digits(field.value):
            _add_value(text, field.value.strip(), field.box)


def _add_value(text: PlacedText, value: str, box: Box) -> None:
    """A value that is shown in another form, such as an amount with its currency, stays as it is shown."""
    words, letters = text.words_at(box), letters_and_digits(value)
    read = letters_and_digits("".join(each.word.text for each in words))
    if read and (len(letters) <= len(read) + 1 or fuzz.partial_ratio(read, letters) < _ALIKE):
        return
    if words and words[0].region == words[-1].region and words[-1].position - words[0].position < len(words):
        region, (start, end) = text.regions[words[0].region], (words[0].start, words[-1].end)
        is_in_a_cell = region.kind == "table" or "<td" in region.text[:start]
        own = html.escape(" ".join(value.split()), quote=False) if is_in_a_cell else value
        if not re.search(r"[<|]", region.text[start:end] + value):
            text.regions[words[0].region] = edited(region, region.text[:start] + own + region.text[end:], box)
            text.settle(box)
            return
    around = (
        letters_and_digits(each.text)
        for each in text.regions
        if holds_middle(each.box, box) or holds_middle(box, each.box)
    )
    if words or not any(len(each) >= len(letters) and fuzz.partial_ratio(letters, each) >= 90 for each in around):
        text.add(_region_of(value, box))
        text.settle(box)


def add_ticks(text: PlacedText, ticks: Sequence[Tick]) -> None:
    for tick in ticks:
        sign, label = _TICKS[tick.is_on], _label_of(text, tick.box)
        text.settle(tick.box)
        if not label or not (region := _with_tick(text, label[0], label[1], tick)):
            text.add(_region_of(sign, tick.box))
        else:
            text.regions[label[0]] = region


def _label_of(text: PlacedText, box: Box) -> tuple[int, Box] | None:
    """The region and the box of the nearest word in its row. One to its right counts as nearer."""
    middle = (box[1] + box[3]) // 2
    row = box_around([(box[0] - 3 * _REACH, box[1], box[2] + _REACH, box[3])])
    words = (
        each for each in text.words_at(row) if len(letters_and_digits(each.word.text)) > holds_middle(box, each.box)
    )
    near = (
        (
            each.box[0] - box[2] if each.box[0] >= box[0] else 2 * (box[0] - each.box[2]),
            abs(each.box[1] + each.box[3] - 2 * middle),
            each.region,
            each.box,
        )
        for each in words
    )
    return found[2:] if (found := min(near, default=None)) else None


def _with_tick(text: PlacedText, index: int, label: Box, tick: Tick) -> Region | None:
    region, sign = text.regions[index], _TICKS[tick.is_on]
    if region.role in ("checked_box", "unchecked_box"):
        return replace(region, role="checked_box" if tick.is_on else "unchecked_box")
    follows, place = label[0] >= tick.box[0], (tick.box[0], label[1], tick.box[2], label[3])
    word = next(each for each in text.words_at(label) if each.region == index and each.box == label)
    # The model may have written a box there, with any state. In a table, that may be in the next cell.
    between = r"(?:\s|\||</?t[dh][^<>]*>)*"
    if follows:
        own = re.compile(rf"({_WRITTEN_BOX}){between}$").search(region.text, max(0, word.start - 60), word.start)
        own = re.compile(f"({_WRITTEN_BOX})").match(region.text, word.start) or own
    else:
        own = re.compile(rf"{between}({_WRITTEN_BOX})").match(region.text, word.end)
    if own and not _is_another_ticks(region, own, tick):
        rest = region.text[own.end(1) :]
        changed = region.text[: own.start(1)] + sign + " " * rest[:1].isalnum() + rest
        return edited(region, changed, box_around([place, label]) if own.start(1) == word.start else place)
    gap = gap_for(place, region.text, region.words or (), label_follows=follows)
    gap = gap or gap_for(label, region.text, region.words or (), label_follows=False)
    return with_gap_filled(region, gap, sign, place) if gap else None


def _is_another_ticks(region: Region, found: re.Match[str], tick: Tick) -> bool:
    """Whether we have just written it there, for the box beside this one."""
    index = len(printed_words(region.text[: found.start(1)] + "x")) - 1
    word = region.words[index] if region.words and index < len(region.words) else None
    return bool(
        word
        and word.text in _TICKS.values()
        and word.box
        and not word.box[0] <= (tick.box[0] + tick.box[2]) / 2 <= word.box[2]
    )


def _region_of(value: str, box: Box) -> Region:
    words = tuple(words_in(box, printed_words(value)))
    return Region("text", "paragraph", "form_field", box, status="ok", text=value, source="text_layer", words=words)
