"""granite-docling, which finds a page's regions itself and answers in DocTags.

Unlike docling-core's parser, this one keeps cut-off and untagged text.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from ocr_worker.model.answer import Answer
from ocr_worker.model.boxes import FULL_BOX, Box, box_on_page
from ocr_worker.model.labels import Kind, Role
from ocr_worker.model.region import Region
from ocr_worker.profiles import otsl
from ocr_worker.profiles.profile import Profile
from ocr_worker.rendering.values import CropRules

_ELEMENT = re.compile(r"<(\w+)>((?:<loc_\d{1,3}>){4})")
_MARKUP = re.compile(
    r"</?(?:doctag|(?:un)?ordered_list|list_item|page_(?:break|header|footer)|text|title|paragraph|caption|footnote"
    r"|section_header_level_\d|formula|code|otsl|picture|chart|inline|form|key_value_region|checkbox_(?:un)?selected"
    r"|document_index|reference|(?:key|value|link)_\d+|loc_\d+|_\w[\w+#]*_|end_of_utterance|\|end_of_text\|)>"
)
_KINDS: dict[str, Kind] = {"otsl": "table", "formula": "formula", "picture": "image", "chart": "image"}
# The title is level 1.
_HEADING_LEVELS = {f"section_header_level_{level}": level + 1 for level in range(1, 6)}
_ROLES: dict[str, Role] = {
    "title": "title",
    "text": "paragraph",
    "paragraph": "paragraph",
    "list_item": "list_item",
    "caption": "caption",
    "footnote": "footnote",
    "reference": "reference",
    "document_index": "contents",
    "code": "code",
    "checkbox_selected": "checked_box",
    "checkbox_unselected": "unchecked_box",
    "formula": "formula",
    "table": "table",
    "picture": "figure",
    "chart": "figure",
    "page_header": "header",
    "page_footer": "footer",
    **dict.fromkeys(_HEADING_LEVELS, "heading"),
}


def _parse_text(answer: Answer, _: Region) -> str:
    return "\n\n".join(region.text for region in _parse_regions(answer) if region.text)


def _parse_regions(answer: Answer) -> list[Region]:
    regions = []
    for name, box, start, end in _elements(answer.text):
        kind, label = _KINDS.get(name, "text"), "table" if name == "otsl" else name
        text, box = _content(name, answer.text[start:end]), box_on_page(box, answer.top, answer.bottom)
        region = Region(kind, _ROLES.get(label, "other"), label, box, level=_HEADING_LEVELS.get(label))
        if text:
            regions.append(
                replace(region, status="ok", text=text, source="model", likelihood=answer.likelihood(start, end))
            )
        elif name != "untagged":
            regions.append(replace(region, status="skipped" if kind == "image" else "empty"))
    return regions


def _elements(text: str) -> Iterator[tuple[str, Box, int, int]]:
    """Each element's name, box and span. It ends at its closing tag, or where the next one starts."""
    starts = list(_ELEMENT.finditer(text))
    yield "untagged", FULL_BOX, 0, starts[0].start() if starts else len(text)
    for match, end in zip(starts, [*(each.start() for each in starts[1:]), len(text)], strict=False):
        left, top, right, bottom = (min(1000, 2 * int(value)) for value in re.findall(r"\d+", match[2]))
        box = (min(left, right), min(top, bottom), max(left, right), max(top, bottom))
        closed = text.find(f"</{match[1]}>", match.end(), end)
        yield match[1], box, match.end(), end if closed < 0 else closed
        if closed >= 0:
            yield "untagged", box, closed, end


def _content(name: str, body: str) -> str:
    if _KINDS.get(name) == "image":
        # What kind of picture it is, as in <logo>.
        body = re.sub(r"^(?:<(?!fcel|ecel|ched)\w+>)+", "", body)
    body = _MARKUP.sub("", body).strip()
    return otsl.html_table(body) if otsl.has_cells(body) else body


PROFILE = Profile(
    "granite-docling",
    name_pieces=("docling",),
    prompts={
        "text": "Convert this page to docling.",
        "table": "Convert table to OTSL.",
        "formula": "Convert formula to LaTeX.",
    },
    # Asked to convert a heading as a page, it may call it a picture. On more than a line or two, this prompt loops.
    short_text_prompt="OCR the text in a specific location: <loc_0><loc_0><loc_500><loc_500>",
    sampling={"max_tokens": 4096, "temperature": 0, "skip_special_tokens": False},
    # Its processor makes an image 2,048 px long, and cuts it into squares of 512: 4 if it is wide, and up to 16.
    crop_rules=CropRules(cheapest_aspect=4),
    parse_regions=_parse_regions,
    parse_text=_parse_text,
    labels=_ROLES,
    max_model_len=8192,
)
