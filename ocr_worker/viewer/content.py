"""A region's Markdown as HTML in which a document's text can only ever be text."""

import html
import re
from typing import Any

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from ocr_worker.markup.inline import FORMULA, bare_latex

_TABLE_TAGS = {
    "table",
    "thead",
    "tbody",
    "tfoot",
    "tr",
    "td",
    "th",
    "caption",
    "br",
    "sup",
    "sub",
    "b",
    "i",
    "del",
    "s",
    "a",
}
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
    attributes={"td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}, "ol": {"start"}, "a": {"href"}}
    | dict.fromkeys(_MATH_TAGS, _MATH_ATTRIBUTES),
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)
# Any other "<" is text, and the cleaner would drop it with all that it seems to enclose.
_TABLE_TAG = re.compile(rf"(</?(?:{'|'.join(_TABLE_TAGS)})(?:\s[^<>]*)?/?>)", re.IGNORECASE)
_NOT_A_MATH_TAG = re.compile(rf"<(?!/?(?:{'|'.join(_MATH_TAGS)})[\s/>])")
_FOOTNOTE = re.compile(r"(?<!\\)\[\^(\d+|[a-z]+|[*†‡§]+)(?:-p\d+)?\](?::(?= ))?")
_FORMULA = re.compile(f"({FORMULA})")


def _formula(latex: str, options: dict[str, Any]) -> str:
    spelled = re.sub(r"\\tag\{([^{}]*)\}", r"\\qquad(\1)", latex)
    # The converter knows few environments. In the others it would show each "&", and run the rows together.
    spelled = re.sub(
        r"(?<=\\begin\{|..\\end\{)(?:aligned|alignat\*?|alignedat|eqnarray\*?|gathered|gather\*?)\}(?:\{\d\})?",
        "align*}",
        f"  {spelled}",
    ).strip()
    # It passes the content of \text{...} through unescaped.
    spelled = re.sub(
        r"\\(?:text\w*|mbox|hbox|operatorname)\s*\{[^{}]*\}|<",
        lambda each: each[0].replace("<", "\uff1c" if each[0] != "<" else " < "),
        spelled,
    )
    try:
        mathml = str(convert(spelled, display="block" if options["display_mode"] else "inline"))
        if not _NOT_A_MATH_TAG.search(mathml):
            return mathml.replace("\uff1c", "&lt;")
    except Exception:
        # It raises many types for LaTeX that it does not know. The source is then the best there is to show.
        pass
    return f"<code>{html.escape(latex)}</code>"


def _table(markup: str) -> str:
    """The odd pieces are its tags. Each formula between them is drawn."""
    pieces = _TABLE_TAG.split(markup)
    pieces[::2] = (
        "".join(
            _formula(html.unescape(bare_latex(part) or part), {"display_mode": False})
            if index % 2
            else part.replace("<", "&lt;")
            for index, part in enumerate(_FORMULA.split(text))
        )
        for text in pieces[::2]
    )
    return "".join(pieces)


_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["image", "autolink", "reference"])
    .use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_labels=False, renderer=_formula)
)


def _prose(markdown: str) -> str:
    """Of all tags in a text, only those of struck words stay tags. A footnote's name is shown raised."""
    if markdown.startswith("```"):
        return str(_MARKDOWN.render(markdown))
    marked = _FOOTNOTE.sub(lambda each: f"\ufdd0sup\ufdd1{each[1]}\ufdd0/sup\ufdd1", markdown)
    marked = re.sub(r"(?<!\\)<(/?del)>", "\ufdd0\\1\ufdd1", marked)
    return re.sub("\ufdd0(/?(?:sup|del))\ufdd1", r"<\1>", _MARKDOWN.render(marked))


def content_html(content: str) -> str:
    # The odd pieces are HTML tables.
    pieces = [content] if content.startswith("```") else re.split(r"(<table\b.*?</table>)", content, flags=re.DOTALL)
    marked_up = (_table(piece) if index % 2 else _prose(piece) for index, piece in enumerate(pieces))
    return "".join(map(_CLEANER.clean, marked_up))
