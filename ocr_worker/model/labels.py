"""Our own names for what a region is. Each profile maps its model's labels to these."""

from typing import Literal

# How a region is read. A result has it as "label".
Kind = Literal["text", "table", "formula", "image"]

# What a region is for, in its document.
Role = Literal[
    "title",
    "heading",
    "paragraph",
    "list_item",
    "caption",
    # A note under a table or a figure.
    "note",
    "footnote",
    "reference",
    "aside",
    # A sticky note, or a comment on marked text.
    "comment",
    "contents",
    # Code or pseudocode, which the model marks up itself.
    "algorithm",
    # Code that comes with no markup.
    "code",
    "seal",
    "vertical_text",
    "checked_box",
    "unchecked_box",
    "formula",
    "formula_number",
    "table",
    "figure",
    "header",
    "footer",
    "page_number",
    # A page that was read whole, as one region.
    "page",
    "other",
]

# For a region that we made of print which the model had left out.
STRAY_LABEL = "stray_text"
# What printers call a page's furniture.
FURNITURE: frozenset[Role] = frozenset({"header", "footer", "page_number"})
# For a model that gives no level.
HEADING_LEVELS: dict[Role, int] = {"title": 1, "heading": 2}
