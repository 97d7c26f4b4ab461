"""A region's Markdown as HTML in which a document's text can only ever be text."""

import html
import re
from typing import Any

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

_TABLE_TAGS = {"table", "thead", "tbody", "tfoot", "tr", "td", "th", "caption", "br", "sup", "sub", "b", "i"}
_TEXT_TAGS = set("p h1 h2 h3 h4 h5 h6 ul ol li pre code em strong blockquote hr div span".split())  # noqa: SIM905
_MATH_TAGS = set(
    "math mrow mi mn mo ms mtext mspace mfrac msqrt mroot mstyle mpadded mphantom menclose "  # noqa: SIM905
    "msub msup msubsup munder mover munderover mtable mtr mtd".split()
)
_MATH_ATTRIBUTES = {
    "display",
    "displaystyle",
    "mathvariant",
    "stretchy",
    "fence",
    "form",
    "accent",
    "columnalign",
    "linethickness",
    "width",
}
_CLEANER = nh3.Cleaner(
    tags=_TABLE_TAGS | _TEXT_TAGS | _MATH_TAGS,
    attributes={"td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}, "ol": {"start"}}
    | dict.fromkeys(_MATH_TAGS, _MATH_ATTRIBUTES),
)
# A "<" that opens no table tag is text, and the cleaner would drop it with all that it seems to enclose.
_NOT_A_TABLE_TAG = re.compile(rf"<(?!/?(?:{'|'.join(_TABLE_TAGS)})(?:\s[^<>]*)?/?>)", re.IGNORECASE)


def _formula(latex: str, options: dict[str, Any]) -> str:
    spelled = re.sub(r"\\tag\{([^{}]*)\}", r"\\qquad(\1)", latex)
    try:
        # The converter passes \text{...} through unescaped.
        if not re.search(r"<[A-Za-z/!]", spelled):
            return str(convert(spelled, display="block" if options["display_mode"] else "inline"))
    except Exception:
        # It raises many types for LaTeX that it does not know. The source is then the best there is to show.
        pass
    return f"<code>{html.escape(latex)}</code>"


_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .enable("table")
    .disable(["link", "image", "autolink", "reference"])
    .use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_labels=False, renderer=_formula)
)


def content_html(content: str) -> str:
    # The odd pieces are HTML tables.
    pieces = [content] if content.startswith("```") else re.split(r"(<table\b.*?</table>)", content, flags=re.DOTALL)
    marked_up = (
        _NOT_A_TABLE_TAG.sub("&lt;", piece) if index % 2 else _MARKDOWN.render(piece)
        for index, piece in enumerate(pieces)
    )
    return "".join(map(_CLEANER.clean, marked_up))
