"""Has a second reader check every number, and the model look again at each line where the two differ."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rapidfuzz.distance import Hamming

from ocr_worker.checks.check import Check, Checking, Prepared
from ocr_worker.checks.numbers.comparison import Number, words_of
from ocr_worker.checks.numbers.likelihood import numbers_in
from ocr_worker.checks.numbers.passes import Pass, StripReader
from ocr_worker.checks.numbers.spelling import has_digit, in_the_width_of
from ocr_worker.markup.words import printed_words, with_word_replaced
from ocr_worker.model.boxes import FULL_BOX, box_on_page
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region, Word, worst_number
from ocr_worker.rendering.crops import enlarged_line
from ocr_worker.runtime.concurrency import gather_all

# The lines of one strip that the model is asked about again.
_MOST_ASKED = 24
# Readings that differ in more characters may be of different places, so the one never replaces the other.
_MOST_CHANGED = 2
_LINE = Region("text", "paragraph", "text", FULL_BOX)


async def _run(read: list[Prepared], checking: Checking) -> list[Prepared]:
    checked = [
        replace(each, region=replace(each.region, numbers="unchecked")) if _has_numbers(each.region) else each
        for each in read
    ]
    # A region that comes from the PDF itself has no pixels.
    strips = dict.fromkeys(each.strip for each in read if each.strip.shape)
    on_strips = [[index for index, each in enumerate(read) if each.strip == strip] for strip in strips]
    with checking.job.stage("numbers"):
        found = await gather_all(_check_strip([checked[index] for index in own], checking) for own in on_strips)
    for index, region in zip(itertools.chain(*on_strips), itertools.chain(*found), strict=True):
        checked[index] = replace(checked[index], region=region)
    return checked


def _has_numbers(region: Region) -> bool:
    return has_digit(region.printed_text) and any(map(has_digit, printed_words(region.text)))


def _is_excused(region: Region, checking: Checking) -> bool:
    """Whether its print need not stand in its text, word for word."""
    is_answer = region.role == "page" and bool(checking.options.prompt)
    is_unread = region.is_estimate or region.status in ("skipped", "failed")
    return is_answer or is_unread or region.kind == "formula" or region.role == "seal"


async def _check_strip(read: Sequence[Prepared], checking: Checking) -> list[Region]:
    regions, strip = [each.region for each in read], read[0].strip
    compared = [replace(each, text="", words=()) if _is_excused(each, checking) else each for each in regions]
    # A page that is one picture has its print read all the same.
    has_text = any(each.printed_text for each in regions)
    excused = [each.box for each in regions if _is_excused(each, checking) and (has_text or each.kind != "image")]
    reader = StripReader(checking.job, checking.decoders, await checking.second_reader.ready(), strip)
    for found in await reader.read(compared, excused):
        looks = await _second_looks(found, read, checking)
        for index in found.regions:
            if compared[index].text:
                regions[index] = _with_findings(found.parted.get(index, regions[index]), index, found, looks)
        for text, box, phrase in found.comparison.missing:
            if found.phrases[phrase].region in found.regions:
                message = f"The second reader finds {text} in the print, and the text lacks it."
                on_page = box_on_page(found.upright(box), strip.top, strip.bottom)
                checking.warnings.append(Finding("number_missing", message, box=on_page, second_reading=text))
    return regions


async def _second_looks(found: Pass, read: Sequence[Prepared], checking: Checking) -> dict[int, list[str]]:
    """By phrase: the numbers that the model reads when it is shown that phrase alone, enlarged."""

    async def look(phrase: int) -> list[str]:
        crop = await checking.decoders.decode(checking.job, enlarged_line, found.phrases[phrase].phrase.image)
        again = await checking.read_again(_LINE, crop)
        return [number for word in printed_words(again.text if again else "") for number in numbers_in(word)]

    doubted = dict.fromkeys(
        number.phrase
        for (region, _), number in found.comparison.numbers.items()
        if number.verdict == "doubted"
        and number.phrase is not None
        and region in found.regions
        and read[region].region.source == "model"
    )
    asked = list(doubted)[:_MOST_ASKED]
    return dict(zip(asked, await gather_all(map(look, asked)), strict=True))


def _with_findings(region: Region, index: int, found: Pass, looks: Mapping[int, list[str]]) -> Region:
    words, warnings = list(_with_boxes(words_of(region), index, found)), list(region.warnings)
    for position, word in enumerate(words):
        if not (number := found.comparison.numbers.get((index, position))):
            continue
        words[position] = word._replace(number=number.verdict)
        if number.verdict != "doubted":
            continue
        other = in_the_width_of(word.text, number.second_reading)
        message = f"The text has {word.text}, and the second reader finds {other}."
        warning = Finding("number_doubted", message, box=word.box, word=position, text=word.text, second_reading=other)
        if _model_now_agrees(word.text, number, found, looks) and (
            text := with_word_replaced(region.text, position, other)
        ):
            region, words[position] = replace(region, text=text), word._replace(text=other, number="confirmed")
            message = f"The model first read {word.text}. The second reader found {other}, and then so did the model."
            warning = replace(warning, code="number_corrected", message=message)
        warnings.append(warning)
    return replace(region, numbers=worst_number(words), words=tuple(words), warnings=tuple(warnings))


def _with_boxes(words: Sequence[Word], index: int, found: Pass) -> Iterator[Word]:
    """The second reader knows a word by its letters, and the ink check only by its width."""
    for position, word in enumerate(words):
        if (box := found.comparison.boxes.get((index, position))) and not word.more_boxes:
            yield Word(word.text, found.upright(box))
        else:
            yield word


def _model_now_agrees(word: str, number: Number, found: Pass, looks: Mapping[int, list[str]]) -> bool:
    """Whether its second look has each new number more often than the rest of that phrase explains."""
    if number.phrase is None or number.phrase not in looks:
        return False
    # Both have seen the same cut of the page. It may lack a part of the word, or hold a stray stroke. So a mend only
    # exchanges characters, and never makes a word shorter or longer.
    if len(word) != len(number.second_reading) or Hamming.distance(word, number.second_reading) > _MOST_CHANGED:
        return False
    in_phrase = [
        each
        for other in found.comparison.numbers.values()
        if other.phrase == number.phrase
        for each in numbers_in(other.second_reading)
    ]
    new, seen = numbers_in(number.second_reading), looks[number.phrase]
    old = set(numbers_in(word)) - set(new)
    return (
        bool(new)
        and all(seen.count(each) >= in_phrase.count(each) for each in new)
        and all(seen.count(each) <= in_phrase.count(each) for each in old)
    )


CHECK = Check("number", 25, lambda options: bool(options.check_numbers), _run, needs_pixels=True)
