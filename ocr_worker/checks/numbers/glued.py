"""Words in which the model has run the lines of a table's cell together, such as "310.0058.90"."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.checks.numbers.comparison import PlacedPhrase, words_of
from ocr_worker.checks.numbers.recogniser import ReadWord
from ocr_worker.checks.numbers.spelling import folded, has_digit
from ocr_worker.markup.words import with_line_breaks
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region, Word

# In heights of a letter: the most from the middle of a cell's line to that of its next.
_LINE_SPACING = 2.8


class _Piece(NamedTuple):
    """A printed word that begins or ends its phrase."""

    key: str
    box: Box
    placed: PlacedPhrase
    ends_its_line: bool


def with_lines_parted(
    regions: Sequence[Region], phrases: Sequence[PlacedPhrase], readings: Mapping[int, Sequence[ReadWord]]
) -> dict[int, Region]:
    """The regions that change, by their indexes. No character is added or lost."""
    printed: dict[int, list[str]] = defaultdict(list)
    # By region and key.
    line_starts: dict[tuple[int, str], list[_Piece]] = defaultdict(list)
    line_ends: dict[tuple[int, str], list[_Piece]] = defaultdict(list)
    for placed, words in ((phrases[index], each) for index, each in readings.items() if each):
        printed[placed.region] += [folded(word.text) for word in words]
        for word, pieces in ((words[0], line_starts), (words[-1], line_ends)):
            box = placed.phrase.box_between(word.start, word.end)
            pieces[placed.region, folded(word.text)].append(_Piece(folded(word.text), box, placed, word is words[-1]))
    for placed in (each for index, each in enumerate(phrases) if index not in readings):
        for index, position in placed.plain_words:
            printed[index].append(folded(words_of(regions[index])[position].text))

    def chains(region: int, rest: str, above: _Piece | None) -> Iterator[list[_Piece]]:
        """The ways in which words that stand below one another spell `rest`."""
        for length in range(1, len(rest) + bool(above)):
            for piece in (line_starts if above else line_ends).get((region, rest[:length]), ()):
                if above and not _is_below(above.placed, piece.placed):
                    continue
                if length == len(rest):
                    yield [piece]
                elif piece.ends_its_line:
                    yield from ([piece, *others] for others in chains(region, rest[length:], piece))

    changed = {}
    for index, region in enumerate(regions):
        written = [folded(word.text) for word in words_of(region)]
        # The print that the text has no word for, and the words that are printed nowhere.
        unwritten, unprinted = Counter(printed[index]) - Counter(written), set(written) - set(printed[index])
        found, taken = {}, set[Box]()
        for position in (each for each, key in enumerate(written) if key in unprinted):
            for chain in chains(index, written[position], None):
                if all(unwritten[each.key] > 0 and each.box not in taken for each in chain):
                    found[position] = chain
                    taken.update(each.box for each in chain)
                    unwritten.subtract(each.key for each in chain)
                    break
        for position in reversed(found):
            region = _parted(region, position, found[position])
        if region is not regions[index]:
            changed[index] = region
    return changed


def _is_below(first: PlacedPhrase, second: PlacedPhrase) -> bool:
    spacing = (second.phrase.middle - first.phrase.middle) / max(first.phrase.height, second.phrase.height)
    return 0.8 < spacing < _LINE_SPACING and first.box[0] < second.box[2] and second.box[0] < first.box[2]


def _parted(region: Region, position: int, chain: Sequence[_Piece]) -> Region:
    words = words_of(region)
    glued, ends = words[position].text, list(itertools.accumulate((len(each.key) for each in chain), initial=0))
    lines = [glued[start:end] for start, end in itertools.pairwise(ends)]
    # A word or a code that goes on in the next line was joined rightly.
    is_one_word = not has_digit(glued) and not all(each[0].isupper() for each in lines[1:])
    if is_one_word or any(each.endswith(("-", "/")) for each in lines[:-1]):
        return region
    if not (text := with_line_breaks(region.text, position, lines, is_table=region.kind == "table")):
        return region
    parts = [Word(line, piece.box) for line, piece in zip(lines, chain, strict=True)]
    warning = Finding(
        "number_corrected",
        f"The model read {glued}, which is printed on {len(lines)} lines: {' '.join(lines)}.",
        box=box_around([each.box for each in chain]),
        word=position,
        text=glued,
        second_reading=" ".join(lines),
    )
    later = (
        replace(each, word=each.word + len(parts) - 1) if each.word and each.word > position else each
        for each in region.warnings
    )
    words = (*words[:position], *parts, *words[position + 1 :])
    return replace(region, text=text, words=words, warnings=(warning, *later))
