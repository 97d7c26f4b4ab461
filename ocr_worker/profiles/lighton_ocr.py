"""LightOnOCR-3, which finds a page's regions itself. Each starts with a marker such as `![title](80,40,900,70)`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ocr_worker.markup.inline import bare_latex
from ocr_worker.model.answer import Answer
from ocr_worker.model.boxes import FULL_BOX, Box, box_on_page
from ocr_worker.model.labels import Kind, Role
from ocr_worker.model.region import Region
from ocr_worker.profiles.profile import NO_CACHES, NO_THINKING, NO_THINKING_FLAGS, Profile
from ocr_worker.profiles.tagged_answers import without_thinking
from ocr_worker.rendering.values import CropRules

# Code is matched only to be passed over. A fence that is never closed hides nothing.
_CODE = r"```[^\n`]*\n(?s:(?!```).)*+```[ \t]*(?=\n|\Z)|`[^`\n]+`"
_EDGE = r"\s*(-?\d{1,6})(?:\.\d*)?\s*"
_MARKER = re.compile(rf"{_CODE}|!\[([\w-]+)(\+?)\]\({_EDGE},{_EDGE},{_EDGE},{_EDGE}\)")
_CUT_MARKER = re.compile(r"(?:!\[[\w+-]*(?:\](?:\([\d,\s]*)?)?|(?<=\n)!)\Z")
# A formula has a space at both of its ends or at neither, unlike the words between two prices.
_ESCAPED_FORMULA = re.compile(rf"{_CODE}|\bhttps?://\S+|(?<![\w\\])\\\$( [^$\n]+? |(?! )[^$\n]+?(?<! ))\\\$(?!\d)")
_MATHS = re.compile(r"[\\^_{]|^[a-zA-Z]$|^(?!.*[a-zA-Z]{3})(?=.*[a-zA-Z]).*[=<>]")
_HEADING = re.compile(r"(#{1,6})[ \t]")
_PICTURES = ("image", "chart", "figure", "header_image", "footer_image")
_KINDS: dict[str, Kind] = {"table": "table", "formula": "formula", **dict.fromkeys(_PICTURES, "image")}
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("text", "paragraph", "list"), "paragraph"),
    **dict.fromkeys(("title", "section"), "heading"),
    **dict.fromkeys(("caption", "figure_title"), "caption"),
    **dict.fromkeys(("footnote", "page_footnote"), "footnote"),
    **dict.fromkeys(("header", "page_header", "header_image"), "header"),
    **dict.fromkeys(("footer", "page_footer", "footer_image"), "footer"),
    **dict.fromkeys(("image", "chart", "figure"), "figure"),
    "aside_text": "aside",
    "page_number": "page_number",
    "table": "table",
    "formula": "formula",
    "code": "code",
}


def _parse_regions(answer: Answer) -> list[Region]:
    whole = without_thinking(answer.text if answer.finished else _CUT_MARKER.sub("", answer.text))
    regions = []
    for region, start, end in _blocks(whole):
        region = replace(region, box=box_on_page(region.box, answer.top, answer.bottom))
        text = whole[start:end].strip()
        if text := text if region.role == "code" else _with_dollars_mended(text, region):
            region = _with_its_level(replace(region, status="ok", text=text, source="model"))
            regions.append(
                replace(region, is_estimate=region.kind == "image", likelihood=answer.likelihood(start, end))
            )
        elif start:
            regions.append(replace(region, status="skipped" if region.kind == "image" else "empty"))
    return regions


def _parse_text(answer: Answer, region: Region) -> str:
    """With no prompt it writes plain Markdown, and may make a heading of any single line."""
    text = "\n\n".join(each.text for each in _parse_regions(answer) if each.text and not each.is_estimate)
    marks = _HEADING.match(text) if region.role != "page" and "\n" not in text else None
    return text[marks.end() :] if marks else text


def _blocks(text: str) -> Iterator[tuple[Region, int, int]]:
    """Each block with no text yet, and the span of its text."""
    markers = [each for each in _MARKER.finditer(text) if each[1]]
    ends = [*(each.start() for each in markers), len(text)]
    yield Region("text", *(("other", "untagged") if markers else ("page", "page")), FULL_BOX), 0, ends[0]
    for marker, end in zip(markers, ends[1:], strict=True):
        label = marker[1].lower()
        region = Region(_KINDS.get(label, "text"), _ROLES.get(label, "other"), label, _box(marker))
        yield replace(region, continues=bool(marker[2])), marker.end(), end


def _box(marker: re.Match[str]) -> Box:
    """A box with no area says nothing of where its text is."""
    edges = [max(0, min(1000, int(each))) for each in marker.groups()[2:]]
    (left, right), (top, bottom) = sorted(edges[::2]), sorted(edges[1::2])
    return (left, top, right, bottom) if left < right and top < bottom else FULL_BOX


def _with_its_level(region: Region) -> Region:
    if region.role != "heading":
        return region
    if re.search(r"\n[\n#]", region.text):
        # It holds more than a heading, and its own marks say which lines are.
        return replace(region, role="page")
    if not (marks := _HEADING.match(region.text)):
        return region
    level = len(marks[1])
    return replace(region, role="title" if level == 1 else "heading", level=level, text=region.text[marks.end() :])


def _with_dollars_mended(text: str, region: Region) -> str:
    """It escapes the dollar signs of some formulas as it does those of prices. In HTML nothing needs that."""

    def mended(match: re.Match[str]) -> str:
        return f"${match[1]}$" if match[1] and _MATHS.search(match[1].strip()) else match[0]

    if "\\$" not in text:
        return text
    if region.kind == "formula" and text.startswith("\\$"):
        return bare_latex(unescaped := text.replace("\\$", "$")) or unescaped
    text = _ESCAPED_FORMULA.sub(mended, text)
    return re.sub(r"(?s)<table\b.*?(?:</table>|\Z)", lambda table: table[0].replace("\\$", "$"), text)


PROFILE = Profile(
    "lightonocr",
    # Other models share its architecture, so only the name tells.
    name_pieces=("lightonocr-3", "lightonocr3", "lightonocr_3"),
    # It was trained on these two prompts and no other.
    prompts={"text": ""},
    regions_prompt="grounding",
    extract_prompt=None,
    # Its makers advise against greedy decoding.
    sampling={"max_tokens": 12288, "temperature": 0.1, "top_p": 1, **NO_THINKING},
    crop_rules=CropRules(format="PNG", longest_side=2048),
    parse_regions=_parse_regions,
    parse_text=_parse_text,
    labels=_ROLES,
    flags=(*NO_CACHES, *NO_THINKING_FLAGS, "--limit-mm-per-prompt", '{"image": 1, "video": 0}'),
    # vLLM's CPU kernel for its linear attention takes nothing else.
    needs_bfloat16=True,
    max_model_len=18000,
)
