"""One region's text as Markdown. Markup is tidied around the model's text, and no letter or digit changes."""

import re

from ocr_worker.model.labels import HEADING_LEVELS
from ocr_worker.model.region import Region
from ocr_worker.structure.formulas import bare_latex

_CHECKBOXES = {"checked_box": "☑ ", "unchecked_box": "☐ "}
# Stretches whose line breaks and spaces mean something: code, display formulas and tables.
_VERBATIM = re.compile(
    r"(^ {0,3}```.*?(?:^ {0,3}```[ \t]*$|\Z)|\$\$.*?\$\$|<table\b.*?(?:</table>|\Z)"
    r"|(?:^[ \t]*\|[^\n]*\n)+[ \t]*\|[^\n]*|`[^`\n]+`)",
    re.DOTALL | re.MULTILINE,
)
_BULLET = re.compile(r"^(?:[•▪◦●][ \t]*|·(?![·\d]| ·)[ \t]*|\* (?!\*))(?=\S)", re.MULTILINE)
# "1.Scope" and "(a)范围", but not "3.14", "2.E5", "U.S." or "(s)he".
_TIGHT_MARKER = re.compile(
    r"^(\d{1,3}[.)]|\((?:\d{1,3}|[a-z])\))(?=[A-Z][a-z]|[\u3040-\u9fff\uac00-\ud7af])", re.MULTILINE
)
_DOLLARS = re.compile(r"(?<![\\$])\$([^$\n]+)\$(?!\$)")


def region_markdown(region: Region) -> str:
    text = region.text.strip()
    if not text or region.formatted:
        return text
    if region.kind == "formula":
        latex = bare_latex(text)
        return text if latex is None else f"$$\n{latex}\n$$"
    if region.role == "code" and not text.startswith("```"):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}\n{text}\n{fence}"
    if level := region.level or HEADING_LEVELS.get(region.role):
        title = " ".join(re.sub(r"^#{1,6}\s+", "", text).split("\n"))
        return f"{'#' * level} {_inline(title)}"
    pieces = _VERBATIM.split(text)
    # The space keeps a piece that follows inline code from passing for the start of a line.
    pieces[::2] = [_prose(" " * (index > 0) + piece)[index > 0 :] for index, piece in enumerate(pieces[::2])]
    text = "".join(pieces)
    if region.role == "list_item" and not re.match(r"- |\d+[.)] ", text):
        text = f"- {text}"
    return _CHECKBOXES.get(region.role, "") + _closed(text)


def _prose(text: str) -> str:
    text = _TIGHT_MARKER.sub(r"\1 ", _BULLET.sub("- ", _inline(text)))
    # Markdown would run single lines together.
    return re.sub(r"(?<!\n)\n(?!\n)", "\n\n", text)


def _inline(text: str) -> str:
    # A picture that the model links to is a file that nobody has.
    text = re.sub(r"!\[(?=[^\]\n]*\]\()", r"!\\[", text).replace("<img", "\\<img")
    return _DOLLARS.sub(_tighten_formula, text) if "$" in text else text


def _tighten_formula(match: re.Match[str]) -> str:
    """Markdown takes `$ x $` for plain text. Two prices in one line must stay as they are."""
    inner, before, after = (
        match[1].strip(),
        match.string[max(0, match.start() - 2) : match.start()],
        match.string[match.end() : match.end() + 2],
    )
    has_words = re.search(r"(?<![\\{a-zA-Z])[a-zA-Z]{3}|[^\x00-\x7f]", inner) and not re.search(r"[\\^_]", inner)
    beside_amount = re.search(r"\d ?$", before) or re.match(r" ?\d", after)
    if not inner or inner.endswith("\\") or has_words or (beside_amount and not re.search(r"[\\^_]", inner)):
        return match[0]
    return f"${inner}$"


def _closed(text: str) -> str:
    """An open code fence or table would swallow the rest of the document."""
    if len(re.findall(r"^ {0,3}```[^`\n]*$", text, re.MULTILINE)) % 2:
        return f"{text}\n```"
    if text.startswith("<table") and text.count("<table") > text.count("</table>"):
        return f"{text}{'>' * (text.rfind('<') > text.rfind('>'))}</table>"
    return text
