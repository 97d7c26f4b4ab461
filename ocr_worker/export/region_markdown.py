"""One region's text as Markdown that shows what was printed. No letter or digit changes."""

import re

from ocr_worker.export.prose import Style, heading_markdown, inline_markdown, prose_markdown
from ocr_worker.model.labels import HEADING_LEVELS
from ocr_worker.model.region import Region
from ocr_worker.structure.formulas import bare_latex
from ocr_worker.structure.grids import NOT_A_TAG
from ocr_worker.structure.mixed_text import Stretch, pipe_rows, verbatim_stretches
from ocr_worker.structure.plain_text import HEADING_MARKS

_CHECKBOXES = {"checked_box": "☑ ", "unchecked_box": "☐ "}


def region_markdown(region: Region, *, joined: bool = False, level: int | None = None) -> str:
    """With `joined`, it is safe to put another region's text on the same line. `level` makes it a heading."""
    text = region.text.strip().replace("\r\n", "\n").replace("\r", "\n")
    if region.formatted and level:
        return f"{'#' * level} {' '.join(re.sub(r'^#{1,6} ', '', text).split())}"
    if not text or region.formatted:
        return text
    if region.kind == "formula":
        latex = bare_latex(text)
        return text if latex is None else f"$$\n{latex}\n$$"
    if region.role == "code" and not text.startswith("```"):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}\n{text}\n{fence}"
    style = Style(region.source == "text_layer", region.role == "page", region.role in ("footnote", "note"), joined)
    if level := level or region.level or HEADING_LEVELS.get(region.role):
        marks = None if style.literal else HEADING_MARKS.match(text)
        return heading_markdown(text[marks.end() :] if marks else text, level, style)
    if region.role == "list_item" and not re.match(r"[•▪◦●]|- (?!\d)|\d+[.)] ", text):
        text = f"• {text}"
    return _mixed_markdown(_CHECKBOXES.get(region.role, "") + text, style)


def _mixed_markdown(text: str, style: Style) -> str:
    pieces, position = [], 0
    for stretch in () if style.literal else verbatim_stretches(text):
        pieces += [prose_markdown(text[position : stretch.start], style), _verbatim(stretch, style)]
        position = stretch.end
    return "\n\n".join(filter(None, [*pieces, prose_markdown(text[position:], style)]))


def _verbatim(stretch: Stretch, style: Style) -> str:
    """An open code fence or table would swallow the rest of the document, so it is closed."""
    text = stretch.text
    if stretch.kind == "code":
        fence = "`" * (len(text) - len(text.lstrip("`")))
        return text if re.search(rf"\n {{0,3}}{fence}`*$", text) else f"{text}\n{fence}"
    if stretch.kind == "html":
        # A blank line would end the HTML, and a renderer hides what looks like an unknown tag.
        text = NOT_A_TAG.sub("&lt;", "\n".join(line for line in text.split("\n") if line.strip()))
        return text + "</table>" * max(0, len(re.findall(r"<table\b", text)) - text.count("</table>"))
    return _pipe_table(text, style) if stretch.kind == "pipes" else text


def _pipe_table(text: str, style: Style) -> str:
    header, alignments, *body = pipe_rows(text)
    # A renderer drops the cells that the header has no column for.
    width = max(map(len, (header, *body)))
    header += [""] * (width - len(header))
    alignments = [*alignments, *["---"] * width][:width]

    def row(cells: list[str]) -> str:
        escaped = (inline_markdown(cell, style).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join([row(header), f"|{'|'.join(alignments)}|", *map(row, body)])
