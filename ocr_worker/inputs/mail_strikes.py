"""Struck words in an email's HTML. LibreOffice knows few of the ways to write them, and sees no style sheet."""

import contextlib
import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

_NO_RULES = re.compile(r"(?s)/\*.*?(?:\*/|\Z)|<!--|-->")


def with_strikes_as_tags(page: str) -> str:
    """Each piece of struck text gets an <s> of its own."""
    tree = LexborHTMLParser(page)
    struck = tree.css('del, [style*="line-through" i]')
    for selector in _striking_selectors(" ".join(each.text() for each in tree.css("style"))):
        # A browser passes over a rule that it does not understand too. An element's own style overrides a rule.
        with contextlib.suppress(SelectolaxError):
            struck += (each for each in tree.css(selector) if "text-decoration" not in (each.attrs.get("style") or ""))
    texts = {one.mem_id: one for each in struck for one in each.traverse(include_text=True) if one.is_text_node}
    for node in texts.values():
        if (text := node.text()).strip():
            (tag := tree.create_node("s")).insert_child(text)
            node.replace_with(tag)
    return tree.html or ""


def _striking_selectors(sheet: str) -> Iterator[str]:
    for rule in _NO_RULES.sub("", sheet).split("}"):
        before, _, declarations = rule.rpartition("{")
        if "line-through" in declarations.lower():
            yield re.split("[{;]", before)[-1]
