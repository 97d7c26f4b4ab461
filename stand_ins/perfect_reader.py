"""An engine's answers for the pages of `ocr-worker check`, in LightOnOCR's format."""

import functools
import io

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from ocr_worker.model.boxes import box_around
from ocr_worker.proving import known_pages as known

MODEL = "lightonai/LightOnOCR-3-0.8B"


def read_known_page(question):
    """Of the known page that looks most like the image. A crop gets no text."""
    if question.prompt != "grounding":
        return ""
    seen = _thumbnail(question.image)
    return max(_answers(), key=lambda each: np.corrcoef(each[0], seen)[0, 1])[1]


@functools.cache
def _answers():
    pages = [known.prose(), known.amounts(), known.formula(), known.two_columns(), known.letter()]
    pages += [known.ledger(week, 3) for week in (1, 2, 3)]
    images = (pdfium.PdfDocument(io.BytesIO(known.as_pdf([page])))[0].render(2).to_pil() for page in pages)
    return [(_thumbnail(image), _answer(page)) for image, page in zip(images, pages, strict=True)]


def _thumbnail(image):
    return np.asarray(image.convert("L").resize((204, 264), Image.Resampling.BOX), float).ravel()


def _answer(page):
    def block(label, start, end, text=None):
        left, top, right, bottom = box_around(page.boxes[start:end])
        text = text or " ".join(each[0] for each in page.texts[start:end])
        return f"![{label}]({left - 4},{top - 4},{right + 4},{bottom + 4})\n{text}\n\n"

    title = block("title", 0, 1)
    if page.rules:
        rows = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in known.AMOUNTS)
        return title + block("table", 1, -1, f"<table>{rows}</table>") + block("text", -1, None)
    if page.texts == known.formula().texts:
        return (
            title
            + block("text", 1, 2)
            + block("formula", 2, -1, r"a ^ { 2 } \, + \, b^{2} = c^{2}")
            + block("text", -1, None)
        )
    if page.texts == known.two_columns().texts:
        return title + block("text", 1, 4) + block("text", 4, None)
    return title + block("text", 1, None)
