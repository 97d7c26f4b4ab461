"""Putting lost print into the text at its place, once the model has read it as the witness did."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ocr_worker.checks.comparing.cells import Grid
from ocr_worker.checks.comparing.lost import Lost
from ocr_worker.checks.comparing.matching import Matching, Subject
from ocr_worker.checks.comparing.sheet import Place, Seen, Sheet
from ocr_worker.checks.comparing.table_edits import lies_in, with_cells_filled
from ocr_worker.checks.comparing.written import Written
from ocr_worker.checks.spelling import has_unknown_letters
from ocr_worker.markup.words import joined, printed_words, with_word_replaced
from ocr_worker.model.boxes import FULL_BOX
from ocr_worker.model.region import Region

# The share of an answer's letters that the witness must have too, and of the witness's that the answer must have.
_LEAST_ALIKE, _LEAST_READ = 0.75, 0.5


def with_print_added(subject: Subject, answers: Sequence[tuple[Lost, Region]]) -> tuple[list[Region], list[Region]]:
    """The regions, and the answers that have their place in none of them."""
    regions, apart = list(subject.regions), []
    for lost, answer in answers:
        own = replace(subject.witness, lines=tuple(lost.lines.values()))
        alone = Matching(Subject([replace(answer, box=FULL_BOX)], own))
        if not _agrees(alone):
            continue
        if lost.region is None:
            apart.append(answer)
        elif not (region := regions[lost.region]).text:
            regions[lost.region] = replace(region, status="ok", text=answer.text, source="model", warnings=())
        elif text := _with_answer(Matching(replace(subject, regions=regions)), lost, alone):
            regions[lost.region] = replace(region, text=text)
    return regions, apart


def _agrees(alone: Matching) -> bool:
    """No word enters the text on the model's word alone. Only in a script that the witness cannot read do widths do."""
    words = [each for each in alone.written[0] if each.key]
    if not words or not all(
        each in alone.pair_of or (each in alone.on_ink and has_unknown_letters(each.text)) for each in words
    ):
        return False
    pairs = [[("".join(each.key for each in side)) for side in (pair.written, pair.seen)] for pair in alone.pairs]
    alike = sum(len(ours) for ours, theirs in pairs if ours == theirs)
    printed = sum(len(each.key) for each in alone.sheet.words if each not in alone.excused)
    return not alone.skipped and alike >= max(_LEAST_ALIKE * sum(len(ours) for ours, _ in pairs), _LEAST_READ * printed)


def _with_answer(matching: Matching, lost: Lost, alone: Matching) -> str | None:
    """None if its place is not clear."""
    assert lost.region is not None
    text, printed = matching.subject.regions[lost.region].text, matching.print_of(lost.region)
    # The lost lines, on the same level page as all the others.
    witness = matching.subject.witness
    sheet = Sheet(replace(witness, lines=(*witness.lines, *lost.lines.values())), ())
    places = {each.index - len(witness.lines): each.place for each in sheet.lines if each.index >= len(witness.lines)}
    whole = {each.index: each.place for each in matching.sheet.lines}
    for table in matching.tables[lost.region]:
        grid = Grid(table, printed)
        if grid.places and (matching.subject.regions[lost.region].kind == "table" or lies_in(grid, places)):
            return with_cells_filled(text, grid, places, [whole[each] for each in lost.lines], _by_line(alone))
    if matching.subject.regions[lost.region].kind == "table" and "<" in text:
        return None
    return _in_prose(text, matching, lost.region, min(places.values(), key=lambda each: each.top), alone)


def _in_prose(text: str, matching: Matching, region: int, place: Place, alone: Matching) -> str | None:
    written, printed = matching.written[region], matching.print_of(region)
    new = alone.subject.regions[0].text.strip()
    in_one_line = joined(printed_words(new))
    ends = {written[position]: own[-1] for position, own in printed.items() if own[-1].place.turn == place.turn}
    beside = {word: seen for word, seen in ends.items() if seen.place.is_in_row_with(place)}
    # On a page with columns, a row goes on in the next one.
    if matching.subject.regions[region].role == "page":
        beside = {word: seen for word, seen in beside.items() if seen.line.place.gap_to(place) < 3} or beside
    in_order = sorted(beside, key=lambda word: (ends[word].place.left, word.position))
    if before := [word for word in in_order if ends[word].place.left < place.left]:
        return with_word_replaced(text, before[-1].position, f"{before[-1].text} {in_one_line}")
    if in_order:
        return with_word_replaced(text, in_order[0].position, f"{in_one_line} {in_order[0].text}")
    above = [word for word, seen in ends.items() if seen.place.middle < place.middle]
    if not above:
        return f"{new}\n\n{text}" if ends else None
    in_column = [word for word in above if ends[word].line.place.gap_to(place) < 0] or above
    lowest = ends[max(in_column, key=lambda word: ends[word].place.middle)].place
    last = max((word for word in in_column if ends[word].place.is_in_row_with(lowest)), key=lambda word: word.position)
    last = _with_its_row(last, written, ends)
    if last.cell:
        end = next(each.span[1] for each in matching.tables[region] if last.cell in each.cells)
        return f"{text[:end].rstrip()}\n\n{new}\n\n{text[end:].lstrip()}".rstrip()
    ends_a_line = not any(map(last.stands_with, written[last.position + 1 :][:1]))
    gap = "\n" if place.top - lowest.bottom < 1.2 * place.height else "\n\n"
    return with_word_replaced(text, last.position, last.text + (gap + new if ends_a_line else f" {in_one_line}"))


def _with_its_row(word: Written, written: Sequence[Written], ends: Mapping[Written, Seen]) -> Written:
    """The last of the words that follow it in its row of print, with any signs after that."""
    place = ends[word].place
    for following in written[word.position + 1 :]:
        is_in_row = following in ends and ends[following].place.is_in_row_with(place)
        if not (is_in_row or (not following.key and following.stands_with(word))):
            break
        word = following
    return word


def _by_line(alone: Matching) -> dict[int, str]:
    """The answer's words, by the index of the lost line that each is printed in. A sign goes with its print."""
    words, lines, line = alone.written[0], defaultdict[int, list[str]](list), None
    for word in words:
        following = next((each for each in words[word.position :] if each in alone.pair_of), None)
        if word.key and word is not following:
            return {}
        ahead = alone.pair_of[following].seen[0].line if following else None
        if ahead and (word.key or line is None or ahead.words[0].spelled.startswith(word.spelled)):
            line = ahead.index
        lines[line or 0].append(word.text)
    return {index: joined(own) for index, own in lines.items()}
