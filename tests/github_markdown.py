"""Markdown as GitHub renders it."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options


class Reader(HTMLParser):
    """Collects the text, with the numbers that a browser puts before the items of a list."""

    def __init__(self):
        super().__init__()
        self.text, self._counters, self.depths = "", [], {}

    def handle_starttag(self, tag, attributes):
        if tag in ("ol", "ul"):
            self._counters.append(int(dict(attributes).get("start", 1)) if tag == "ol" else None)
        elif tag == "li" and self._counters[-1] is not None:
            self.text += f"{self._counters[-1]}. "
            self._counters[-1] += 1
        elif tag == "li":
            self.text += "• "

    def handle_endtag(self, tag):
        if tag in ("ol", "ul"):
            self._counters.pop()

    def handle_data(self, data):
        self.text += data
        if data.strip():
            self.depths[data.strip()] = len(self._counters)


def as_html(text):
    return cmarkgfm.markdown_to_html_with_extensions(text, Options.CMARK_OPT_UNSAFE, ["table", "strikethrough"])


def list_depths(text):
    """For each piece of text, how many lists it stands in."""
    (reader := Reader()).feed(as_html(text))
    return reader.depths


def shown(text):
    (reader := Reader()).feed(as_html(text))
    reader.close()
    return " ".join(reader.text.split())
