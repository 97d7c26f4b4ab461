"""Word's own bullets and numbers, which show the numbers that were printed."""

from typing import Any

from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

_LEVELS, _INDENT = 9, 360


class Lists:
    def __init__(self, document: Any) -> None:
        self._numbering = document.part.numbering_part.element
        self._definitions = max(map(int, self._numbering.xpath("w:abstractNum/@w:abstractNumId")))
        self._bullets = self._new_list("bullet", 1)
        # For each level that is open: its list, and the number that Word will show next.
        self._counting: dict[int, tuple[int, int]] = {}

    def make_item(self, paragraph: Any, marker: str, depth: int) -> None:
        depth = min(depth, _LEVELS - 1)
        self._counting = {level: each for level, each in self._counting.items() if level <= depth}
        list_id = self._bullets
        if marker[0].isdigit():
            number, (list_id, expected) = int(marker.rstrip(". ")), self._counting.get(depth, (0, -1))
            list_id = list_id if number == expected else self._new_list("decimal", number)
            self._counting[depth] = list_id, number + 1
        properties = paragraph._p.get_or_add_pPr().get_or_add_numPr()
        properties.get_or_add_ilvl().val, properties.get_or_add_numId().val = depth, list_id

    def _new_list(self, form: str, start: int) -> int:
        self._definitions += 1
        shown = "•" if form == "bullet" else "%{}."
        levels = "".join(
            f'<w:lvl w:ilvl="{level}"><w:start w:val="{start}"/><w:numFmt w:val="{form}"/>'
            f'<w:lvlText w:val="{shown.format(level + 1)}"/>'
            f'<w:pPr><w:ind w:left="{_INDENT * (level + 2)}" w:hanging="{_INDENT}"/></w:pPr></w:lvl>'
            for level in range(_LEVELS)
        )
        definition = f'<w:abstractNum {nsdecls("w")} w:abstractNumId="{self._definitions}">{levels}</w:abstractNum>'
        # Word wants every definition before the first list.
        self._numbering.insert(0, parse_xml(definition))
        return int(self._numbering.add_num(self._definitions).numId)
