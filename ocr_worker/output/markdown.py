"""Regions to Markdown. The model's text is data: markup is tidied around it, and no letter or digit changes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ocr_worker.reading.values import Region
from ocr_worker.words import join_at_hyphen

_HEADINGS = {"doc_title": 1, "title": 1, "paragraph_title": 2} | {
    f"section_header_level_{n}": n + 1 for n in range(1, 6)
}
_CHECKBOXES = {"checkbox_selected": "☑ ", "checkbox_unselected": "☐ "}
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
_FORMULA_WRAPPERS = (("$$", "$$"), ("\\[", "\\]"), ("\\(", "\\)"), ("$", "$"))
_FORMULA_NUMBER = re.compile(r"[(（]\s*([\w.\-–′']+)\s*[)）]|([\w.\-–′']+)")
_CAN_BREAK = frozenset({"text", "abstract", "reference_content", "footnote"})


@dataclass(frozen=True)
class Block:
    native_label: str
    content: str
    is_formula: bool = False


def format_region(region: Region) -> str:
    text = region.text.strip()
    if not text:
        return ""
    if region.label == "formula":
        return _formula(text)
    if region.native_label == "code" and not text.startswith("```"):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        return f"{fence}\n{text}\n{fence}"
    if level := _HEADINGS.get(region.native_label):
        title = " ".join(re.sub(r"^#{1,6}\s+", "", text).split("\n"))
        return f"{'#' * level} {_inline(title)}"
    pieces = _VERBATIM.split(text)
    # The space keeps a piece that follows inline code from passing for the start of a line.
    pieces[::2] = [_prose(" " * (index > 0) + piece)[index > 0 :] for index, piece in enumerate(pieces[::2])]
    text = "".join(pieces)
    if region.native_label == "list_item" and not re.match(r"- |\d+[.)] ", text):
        text = f"- {text}"
    return _CHECKBOXES.get(region.native_label, "") + _closed(text)


def join_blocks(blocks: Sequence[Block]) -> str:
    """One page's Markdown. Formulas take their numbers, and words that were broken between regions mend."""
    joined: list[Block] = []
    context = " ".join(block.content for block in blocks)
    for block in (each for each in blocks if each.content):
        merged = _merge(joined[-1], block, context) if joined else None
        if merged:
            joined[-1] = merged
        else:
            joined.append(block)
    return "\n\n".join(block.content for block in joined)


def _merge(first: Block, second: Block, context: str) -> Block | None:
    if _takes_a_number(first) and (tag := _tag(second)):
        return Block(first.native_label, f"{first.content[:-3]} {tag}\n$$")
    if _takes_a_number(second) and (tag := _tag(first)):
        return Block(second.native_label, f"$$\n{tag} {second.content[3:]}")
    broken = first.content.endswith("-") and first.content[-2:-1].isalpha() and second.content[0].islower()
    if broken and first.native_label == second.native_label and first.native_label in _CAN_BREAK:
        return Block(first.native_label, join_at_hyphen(first.content[:-1], second.content, context))
    return None


def _takes_a_number(block: Block) -> bool:
    content = block.content
    return block.is_formula and content.startswith("$$\n") and content.endswith("\n$$") and "\\tag" not in content


def _tag(block: Block) -> str | None:
    match = _FORMULA_NUMBER.fullmatch(block.content) if block.native_label == "formula_number" else None
    return match and f"\\tag{{{match[1] or match[2]}}}"


def _formula(text: str) -> str:
    for opening, closing in _FORMULA_WRAPPERS:
        if text.startswith(opening):
            inner = text[len(opening) :].removesuffix(closing)
            # Several formulas, each in its own delimiters.
            if closing in inner.replace("\\$", ""):
                return text
            text = inner.strip()
            break
    return f"$$\n{text}\n$$"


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
