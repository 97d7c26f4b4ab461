"""The role of each label that the layout model PP-DocLayoutV3 gives."""

from ocr_worker.model.labels import Role

LAYOUT_LABELS: dict[str, Role] = {
    "abstract": "paragraph",
    "algorithm": "algorithm",
    "aside_text": "aside",
    "chart": "figure",
    "content": "contents",
    "display_formula": "formula",
    "doc_title": "title",
    "figure_title": "caption",
    "footer": "footer",
    "footer_image": "footer",
    "footnote": "footnote",
    "formula_number": "formula_number",
    "header": "header",
    "header_image": "header",
    "image": "figure",
    "inline_formula": "formula",
    "number": "page_number",
    "paragraph_title": "heading",
    "reference": "reference",
    "reference_content": "reference",
    "seal": "seal",
    "table": "table",
    "text": "paragraph",
    "vertical_text": "vertical_text",
    "vision_footnote": "note",
}
