"""An email's HTML in the simple tags that LibreOffice knows. It sees no style sheet, and drops forms and drawings."""

import contextlib
import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

_NO_RULES = re.compile(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->")
_BLOCKS = (
    "address, article, aside, details, dialog, fieldset, figcaption, figure, footer, form, header, hgroup, legend, "
    "main, menu, nav, search, section, summary"
)


def simplified(page: str) -> str:
    tree = LexborHTMLParser(page)
    _write_controls_as_text(tree)
    _write_drawings_as_text(tree)
    _keep_blocks_apart(tree)
    _write_strikes_as_tags(tree)
    return tree.html or ""


def _write_controls_as_text(tree: LexborHTMLParser) -> None:
    # A menu that folds is often switched by a hidden checkbox.
    hidden = {each.mem_id for each in (*tree.css("input[hidden]"), *_styled(tree, "display", "none"))}
    for node in tree.css("input"):
        kind = (node.attrs.get("type") or "").lower()
        if kind in ("checkbox", "radio"):
            if node.mem_id not in hidden:
                node.insert_before(" ☑ " if "checked" in node.attributes else " ☐ ")
        elif kind not in ("hidden", "password"):
            node.insert_before(f" {node.attrs.get('alt' if kind == 'image' else 'value') or ''} ")
    for node in tree.css("select"):
        # A closed list shows its chosen option alone.
        options = node.css("option[selected]") or ([] if "multiple" in node.attributes else node.css("option")[:1])
        node.replace_with(f" {', '.join(each.text().strip() for each in options)} ")


def _write_drawings_as_text(tree: LexborHTMLParser) -> None:
    while node := tree.css_first("svg, math"):
        pieces = node.css("text, foreignObject") if node.tag == "svg" else node.css("mi, mn, mo, ms, mtext")
        node.replace_with(f" {' '.join(each.text() for each in pieces)} ")


def _keep_blocks_apart(tree: LexborHTMLParser) -> None:
    """Else 12 in one and 34 in the next would be 1234."""
    for node in tree.css(_BLOCKS):
        node.insert_before(tree.create_node("div"))
        node.insert_after(tree.create_node("div"))
    items = [item for each in _styled(tree, "display", "flex|grid") for item in each.iter()]
    styled = _styled(tree, "display", "(?<!inline-)block|flex|grid|table|list-item")
    for node in (*tree.css("button, textarea"), *items, *styled, *_styled(tree, "float", "left|right")):
        if node.tag not in ("html", "head", "body"):
            node.insert_before(" ")
            node.insert_after(" ")


def _write_strikes_as_tags(tree: LexborHTMLParser) -> None:
    """Each piece of struck text gets an <s> of its own."""
    struck = [*tree.css("del"), *_styled(tree, "text-decoration", "line-through")]
    texts = {one.mem_id: one for each in struck for one in each.traverse(include_text=True) if one.is_text_node}
    for node in texts.values():
        if (text := node.text()).strip():
            (tag := tree.create_node("s")).insert_child(text)
            node.replace_with(tag)


def _styled(tree: LexborHTMLParser, name: str, value: str) -> list[LexborNode]:
    """The elements whose property `name` has the pattern `value`. An element's own style overrides a sheet's rule."""
    declaration = re.compile(rf"{name}[-a-z]{{0,20}}\s*:[^;]{{0,200}}(?:{value})", re.IGNORECASE)
    found = [each for each in tree.css("[style]") if declaration.search(_style_of(each))]
    for selector in _selectors(" ".join(each.text() for each in tree.css("style")), declaration):
        # A browser passes over a rule that it does not understand too.
        with contextlib.suppress(SelectolaxError):
            found += (each for each in tree.css(selector) if name not in _style_of(each))
    return list({each.mem_id: each for each in found}.values())


def _style_of(node: LexborNode) -> str:
    return (node.attrs.get("style") or "").lower()


def _selectors(sheet: str, declaration: re.Pattern[str]) -> Iterator[str]:
    for rule in _NO_RULES.sub("", sheet).split("}"):
        before, _, declarations = rule.rpartition("{")
        if declaration.search(declarations):
            yield re.split("[{;]", before)[-1]
