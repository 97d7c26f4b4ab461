"""LaTeX as Word's own equations."""

from collections import Counter
from typing import Any
from xml.etree import ElementTree

import mathml2omml
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from latex2mathml.converter import convert

_NO_DEGREE = (f'<m:radPr {nsdecls("m")}><m:degHide m:val="1"/></m:radPr>', f"<m:deg {nsdecls('m')}/>")


def equation(latex: str) -> Any | None:
    """None unless every letter and digit of it comes through."""
    try:
        # The converter knows "align", and would print the & of "aligned".
        mathml = convert(latex.replace("{aligned}", "{align*}"))
        # It closes the properties of a brace or an arrow with the wrong tag.
        markup = mathml2omml.convert(mathml).replace("</m:groupChr><m:e>", "</m:groupChrPr><m:e>")
        element = parse_xml(markup.replace("<m:oMath>", f"<m:oMath {nsdecls('m')}>", 1))
        wanted = "".join(ElementTree.fromstring(mathml).itertext())
    # Both converters raise errors of many kinds for what they do not know.
    except Exception:
        return None
    written = "".join(each.text or "" for each in element.iter(qn("m:t")))
    # A command that it does not know stays in the text, with its backslash.
    if not written or "\\" in written or Counter(filter(str.isalnum, wanted)) - Counter(written):
        return None
    for root in element.iter(qn("m:rad")):
        if root.find(qn("m:deg")) is None:
            root[:0] = map(parse_xml, _NO_DEGREE)
    return element
