"""Real footnotes and links in a Word file. python-docx has no calls for either."""

import itertools
from typing import Any

from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.parts.story import StoryPart
from docx.shared import RGBColor
from docx.text.paragraph import Paragraph

# Word expects these two, with the rule that stands above a page's footnotes.
_SEPARATORS = "".join(
    f'<w:footnote w:type="{kind}" w:id="{number}"><w:p><w:r><w:{kind}/></w:r></w:p></w:footnote>'
    for number, kind in enumerate(("separator", "continuationSeparator"), -1)
)


class Footnotes:
    def __init__(self, document: Any) -> None:
        self._document, self._ids, self._counted = document, itertools.count(1), 0
        self._part: Any = None

    @property
    def part(self) -> Any:
        if self._part is None:
            element, main = (
                parse_xml(f"<w:footnotes {nsdecls('w', 'r')}>{_SEPARATORS}</w:footnotes>"),
                self._document.part,
            )
            self._part = StoryPart(PackURI("/word/footnotes.xml"), CONTENT_TYPE.WML_FOOTNOTES, element, main.package)
            main.relate_to(self._part, RELATIONSHIP_TYPE.FOOTNOTES)
        return self._part

    def add(self, paragraph: Any, label: str) -> Any:
        """Returns the paragraph for its text. Word counts it, unless that would give it another label than it had."""
        number, is_counted = str(next(self._ids)), label == str(self._counted + 1)
        self._counted += is_counted
        own = {} if is_counted else {qn("w:customMarkFollows"): "1"}
        _add_label(
            paragraph, OxmlElement("w:footnoteReference", {qn("w:id"): number} | own), "" if is_counted else label
        )
        self.part.element.append(note := OxmlElement("w:footnote", {qn("w:id"): number}))
        note.append(element := OxmlElement("w:p"))
        text = Paragraph(element, self)
        _add_label(text, OxmlElement("w:footnoteRef") if is_counted else None, "" if is_counted else label)
        return text


def _add_label(paragraph: Any, element: Any, text: str) -> None:
    (run := paragraph.add_run()).font.superscript = True
    if element is not None:
        run._r.append(element)
    if text:
        run.add_text(text)


def make_a_link(paragraph: Any, run: Any, address: str) -> None:
    link = OxmlElement(
        "w:hyperlink", {qn("r:id"): paragraph.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, True)}
    )
    run._r.addprevious(link)
    link.append(run._r)
    run.font.underline, run.font.color.rgb = True, RGBColor(0x05, 0x63, 0xC1)
