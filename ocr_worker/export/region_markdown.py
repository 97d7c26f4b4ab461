"""One region's text as Markdown that shows what was printed. No letter or digit changes."""

import re
from dataclasses import replace

from ocr_worker.export.escaping import escape_start, runs_markdown
from ocr_worker.markup.inline import read_runs
from ocr_worker.markup.lines import Line
from ocr_worker.markup.marks import as_html, as_plain
from ocr_worker.markup.stretches import Stretch, pipe_rows
from ocr_worker.model.region import Region
from ocr_worker.structure.grids import NOT_A_TAG


def region_markdown(region: Region, *, joined: bool = False, level: int | None = None) -> str:
    """With `joined`, it is safe to put another region's text on the same line. `level` makes it a heading."""
    if region.formatted:
        text = region.text.strip().replace("\r\n", "\n").replace("\r", "\n")
        return f"{'#' * level} {' '.join(re.sub(r'^#{1,6} ', '', text).split())}" if level else text
    content = (replace(region, level=level) if level and not region.heading_level else region).content
    # Each line becomes a paragraph, because Markdown would run single lines together.
    return "\n\n".join(
        _line(each, joined, level) if isinstance(each, Line) else _verbatim(each, joined) for each in content
    )


def _line(line: Line, joined: bool, level: int | None) -> str:
    text = runs_markdown(line.runs, joined=joined)
    if line.level:
        # A renderer drops a closing run of #.
        return f"{'#' * (level or line.level)} " + re.sub(r"(^| )(#+)$", r"\1\\\2", text)
    if line.runs and line.runs[0].note:
        label, _, body = text.partition(" ")
        return f"{label} {escape_start(body)}"
    return " " * sum(map(len, line.inside)) + line.marker + escape_start(text)


def _verbatim(stretch: Stretch, joined: bool) -> str:
    """An open code fence or table would swallow the rest of the document, so it is closed."""
    text = stretch.text if stretch.kind in ("html", "pipes") else as_plain(stretch.text)
    if stretch.kind == "code":
        fence = "`" * (len(text) - len(text.lstrip("`")))
        return text if re.search(rf"\n {{0,3}}{fence}`*$", text) else f"{text}\n{fence}"
    if stretch.kind == "html":
        # A blank line would end the HTML, and a renderer hides what looks like an unknown tag.
        text = as_html(NOT_A_TAG.sub("&lt;", "\n".join(line for line in text.split("\n") if line.strip())))
        return text + "</table>" * max(0, len(re.findall(r"<table\b", text)) - text.count("</table>"))
    return _pipe_table(text, joined) if stretch.kind == "pipes" else text


def _pipe_table(text: str, joined: bool) -> str:
    header, alignments, *body = pipe_rows(text)
    # A renderer drops the cells that the header has no column for.
    width = max(map(len, (header, *body)))
    header += [""] * (width - len(header))
    alignments = [*alignments, *["---"] * width][:width]

    def row(cells: list[str]) -> str:
        escaped = (runs_markdown(read_runs(cell), joined=joined).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join([row(header), f"|{'|'.join(alignments)}|", *map(row, body)])
