"""Tying footnotes to their marks, however the model has spelled those, or if it has left them out."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.checks.spelling import RAISED
from ocr_worker.checks.witness.values import Piece
from ocr_worker.markup.cells import written_tables
from ocr_worker.markup.marks import Mark
from ocr_worker.markup.scripts import has_digit
from ocr_worker.model.boxes import box_around
from ocr_worker.model.editing import edited
from ocr_worker.model.labels import FURNITURE
from ocr_worker.reading.stated.placed import PlacedText, PlacedWord
from ocr_worker.structure.plain_text import letters_and_digits


def tie_footnotes(text: PlacedText, pieces: Sequence[Piece]) -> None:
    """Markdown has no footnotes in a table, so a note that is cited only there keeps its raised label."""
    for note in (each for each in pieces if each.kind == "note"):
        marks = [each for each in pieces if each.kind == "cites" and note.text in each.text.split(",")]
        marks = [each for each in marks if _word_of(text, each)]
        if not marks or not (first := _word_of(text, note)) or _is_in_a_table(text, first):
            continue
        is_cited = False
        for word, span in filter(None, (_with_its_mark(text, each, note.text) for each in marks)):
            if not _is_in_a_table(text, word) and text.regions[word.region].role not in FURNITURE:
                text.mark(word.region, Mark("cites", *span, note.text))
                is_cited = True
        _with_its_label(text, note, is_cited=is_cited)


def _word_of(text: PlacedText, piece: Piece) -> PlacedWord | None:
    words = [each for each in text.words_at(piece.word_box or piece.box) if letters_and_digits(each.word.text)]
    return next(iter(words if piece.kind == "note" else reversed(words)), None)


def _is_in_a_table(text: PlacedText, word: PlacedWord) -> bool:
    region = text.regions[word.region]
    cells = (cell for table in written_tables(region.text) for cell in table.cells)
    return region.kind == "table" or any(word.position in cell.words for cell in cells)


def _spellings(label: str, *, plain: bool) -> str:
    own = r",\s*".join(rf"\\?{re.escape(each)}" for each in label.split(","))
    in_latex = rf"(?:\$|\\\()\s*(?:\{{\s*\}})?\s*\^\s*\{{?\s*(?:\\\w+\s*\{{\s*)?{own}[\s}}]*(?:\$|\\\))"
    raised = [in_latex, rf"<sup>\s*{own}\s*</sup>", rf"\[\^?{own}\]", rf"\^{own}"]
    return "|".join([*raised, *[own.translate(RAISED)] * has_digit(label), *[own] * plain])


def _with_its_mark(text: PlacedText, piece: Piece, cited: str) -> tuple[PlacedWord, tuple[int, int]] | None:
    """The word that the mark follows, and where the mark's label `cited` then stands in the text."""
    if not (word := _word_of(text, piece)):
        return None
    region, label, base = text.regions[word.region], piece.text.translate(RAISED), letters_and_digits(piece.word)
    # A plain digit is the mark only if the word is whole without it.
    letters = letters_and_digits(word.word.text)
    is_glued = letters.endswith(base[-3:] + letters_and_digits(piece.text)) and (
        letters != base or not piece.text.isalnum()
    )
    following = region.words[word.position + 1 : word.position + 2] if region.words else ()
    stands_apart = any(each in following for each in (one.word for one in text.words_at(piece.box)))
    pattern = re.compile(rf" ?(?:{_spellings(piece.text, plain=is_glued or stands_apart)})(?![^\W_])")
    found = [each for each in pattern.finditer(region.text, word.start + 1, word.end + 40) if each.start() <= word.end]
    start, end = found[-1].span() if found else (word.end, word.end)
    if not found and not piece.word.endswith(tuple(".,;:")):
        start = end = word.start + len(region.text[word.start : word.end].rstrip(".,;:"))
    changed = edited(region, region.text[:start] + label + region.text[end:], box_around([word.box, piece.box]))
    # A word that was misread in more than its mark is no better for this.
    if not letters_and_digits(region.text[word.start : start]).endswith(base) and changed.words:
        words = list(changed.words)
        words[word.position] = words[word.position]._replace(verdict=word.word.verdict)
        own = (replace(each, text=words[word.position].text) for each in region.warnings if each.word == word.position)
        changed = replace(changed, words=tuple(words), warnings=tuple(dict.fromkeys((*changed.warnings, *own))))
    text.regions[word.region] = changed
    text.settle(piece.box)
    start += f",{piece.text},".index(f",{cited},")
    return word, (start, start + len(cited))


def _with_its_label(text: PlacedText, note: Piece, *, is_cited: bool) -> None:
    """It starts a line of its own."""
    if not (word := _word_of(text, note)):
        return
    region, is_glued = text.regions[word.region], not letters_and_digits(note.word).startswith(note.text)
    own = re.compile(rf"(?:{_spellings(note.text, plain=is_glued)})[.)]?").match(region.text, word.start)
    before = re.compile(rf"(?<!\S)(?:{_spellings(note.text, plain=True)})[.)]?[ \t]*$")
    own = own or before.search(region.text, max(0, word.start - 40), word.start)
    start, end = own.span() if own else (word.start, word.start)
    head, label = region.text[:start].rstrip(" "), note.text.translate(RAISED)
    head += "\n" * (bool(head) and not head.endswith("\n"))
    box = box_around([note.box, word.box]) if end > word.start else note.box
    region = edited(region, f"{head}{label} {region.text[end:].lstrip()}", box)
    text.regions[word.region] = replace(region, role="footnote") if not head and region.role != "page" else region
    text.settle(note.box)
    if is_cited:
        last = [each.end for each in text.words_at(note.last_box or note.box) if each.region == word.region]
        line_end = (region.text + "\n").index("\n", len(head))
        end = max(last) if last and max(last) > len(head) else line_end
        # The signs after its last word belong to it.
        end += len(re.split(r"[\w\n<]", region.text[end:], maxsplit=1)[0].rstrip())
        text.mark(word.region, Mark("note", len(head), end, note.text))
