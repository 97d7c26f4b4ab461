"""A comparison's outcome, as the warnings and verdicts that a job has asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ocr_worker.checks.comparing.comparison import Compared, Difference
from ocr_worker.checks.comparing.gaps import gap_for
from ocr_worker.checks.comparing.lost import Lost
from ocr_worker.checks.witness.values import Line
from ocr_worker.markup.words import joined
from ocr_worker.model.boxes import Box
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import InkVerdict, Region, worst_number
from ocr_worker.options import ParseFields

_FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")
_MOST_QUOTED = 300


def with_outcome(
    region: Region, compared: Compared, lost: Sequence[Lost], lines: Sequence[Line], options: ParseFields
) -> Region:
    """`lost` is the print that this region lacks."""
    checks_numbers = options.check_numbers or options.asks_for_the_layer
    placed = replace(region, words=tuple(compared.words))
    lacking = (with_its_gap(lost_print(each), placed) for each in lost if each.has_words)
    of_ink = [*compared.findings, *lacking] if options.check_ink else []
    differences = (each for each in compared.differences if (checks_numbers if each.is_number else options.check_ink))
    warnings = [_differing(each, compared, lines[each.line], options) for each in differences]
    if options.asks_for_the_layer:
        missing = ", ".join(text for each in lost if each.is_from_a_pdf for text, _ in each.numbers)
        warnings += [Finding("number_mismatch", f"The model read nothing where the PDF has {missing}.")] * bool(missing)
    # A word has a verdict only from a check that would have said if it were wrong.
    with_a_warning = {each.word for each in warnings}
    words = tuple(
        each._replace(verdict="unchecked")
        if not (checks_numbers if each.is_number else options.check_ink)
        or (each.verdict == "doubted" and not options.check_ink and index not in with_a_warning)
        else each
        for index, each in enumerate(compared.words)
    )
    in_picture = compared.print_words if options.check_ink else []
    return replace(
        region,
        words=words or tuple(in_picture),
        print_in_picture=joined([each.text for each in in_picture]),
        ink=_ink(compared, lost) if region.printed_text and (options.check_ink or options.words) else None,
        numbers=worst_number(words) if checks_numbers else None,
        warnings=(*region.warnings, *of_ink, *warnings),
    )


def with_its_gap(finding: Finding, region: Region) -> Finding:
    return replace(finding, gap=gap_for(finding.box, region.text, region.words or ()) if finding.box else None)


def lost_print(lost: Lost) -> Finding:
    code = "unread_ink" if lost.region is None else "ink_without_words"
    if not lost.text:
        return Finding(
            code, "The text lacks some print or handwriting, which the second reader cannot read either.", box=lost.box
        )
    quoted = " ".join(lost.text.split())
    return Finding(code, f"The text lacks this print: {quoted:.{_MOST_QUOTED}}", box=lost.box, second_reading=quoted)


def lost_numbers(lost: Lost) -> Iterator[Finding]:
    def missing(text: str, box: Box) -> Finding:
        finds = "The PDF's own text has" if lost.is_from_a_pdf else "The second reader finds"
        return Finding(
            "number_missing", f"{finds} {text} in the print, and the text lacks it.", box=box, second_reading=text
        )

    return (missing(*each) for each in lost.numbers)


def _differing(difference: Difference, compared: Compared, line: Line, options: ParseFields) -> Finding:
    text, other = difference.text, difference.second_reading
    other = other.translate(_FULL_WIDTH) if any("０" <= each <= "９" for each in text) else other
    code = "number_doubted" if difference.is_number else "word_doubted"
    message = f"The text has {text}, and {'the second reader finds' if line.font is None else 'the PDF has'} {other}."
    if difference.is_number and line.font is not None and options.asks_for_the_layer:
        code, message = "number_mismatch", f"The model read {text} where the PDF has {other}."
    box = compared.words[difference.position].box
    return Finding(code, message, box=box, word=difference.position, text=text, second_reading=other)


def _ink(compared: Compared, lost: Sequence[Lost]) -> InkVerdict:
    if lost or any(each.code == "words_without_ink" for each in compared.findings):
        return "mismatched"
    return (
        "matched"
        if compared.is_judged and 2 * sum(bool(each.box) for each in compared.words) > len(compared.words)
        else "unchecked"
    )
