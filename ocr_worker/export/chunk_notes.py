"""The footnotes of a document's Markdown, so that each chunk can carry those that it cites."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.export.markdown import Paragraph, WrittenBlock
from ocr_worker.model.table import Origin
from ocr_worker.options import ChunkFields

_RAISED = "[⁰¹²³⁴⁵⁶⁷⁸⁹]+"
_NOTE = re.compile(rf"^(?:\[\^(?P<name>[^\]\s]+)\]:|(?P<raised>{_RAISED})) .*$", re.MULTILINE)
_MARK = re.compile(r"(?<!\\)\[\^([^\]\s]+)\]")


class Note(NamedTuple):
    text: str
    origins: tuple[Origin, ...]


class Notes:
    def __init__(self, blocks: Sequence[WrittenBlock], limit: ChunkFields) -> None:
        """A note that would fill half a chunk stays where it is printed."""
        # By name, and for a mark in a table by page and label.
        self._notes: dict[object, Note] = {}
        segments = [one for block in blocks for each in block.paragraphs if not each.table for one in each.segments]
        cited = {name for each in segments for name in _MARK.findall(_NOTE.sub("", each.text))}
        for segment, match in ((each, one) for each in segments for one in _NOTE.finditer(each.text)):
            if limit.allows(match[0] * 2) and segment.origins and (match["raised"] or match["name"] in cited):
                note, label = Note(match[0], segment.origins), match["raised"] or match["name"].partition("-p")[0]
                self._notes[segment.origins[0].page, unicodedata.normalize("NFKC", label)] = note
                self._notes |= {match["name"]: note} if match["name"] else {}

    def without_them(self, paragraphs: Sequence[Paragraph]) -> Iterator[Paragraph]:
        """Those under a table stay there as well."""
        for paragraph in paragraphs:
            if self._notes and not paragraph.table:
                texts = (
                    _NOTE.sub(lambda one: "" if one["name"] in self._notes else one[0], each.text)
                    for each in paragraph.segments
                )
                segments = (
                    each._replace(text=text.strip("\n")) for each, text in zip(paragraph.segments, texts, strict=True)
                )
                paragraph = replace(paragraph, segments=tuple(segments))
            yield from [paragraph] * bool(paragraph.text.strip())

    def cited_in(self, text: str, origins: Sequence[Origin], *, is_a_row: bool) -> tuple[Note, ...]:
        if not self._notes:
            return ()
        labels = (unicodedata.normalize("NFKC", each) for each in re.findall(_RAISED, text) if is_a_row)
        keys = [*_MARK.findall(text), *((origin.page, label) for label in labels for origin in origins)]
        return tuple(dict.fromkeys(self._notes[each] for each in keys if each in self._notes))
