"""A PDF's own lines, together with what the second reader finds beside them."""

from dataclasses import replace

import numpy as np

from ocr_worker.checks.witness.values import Witness
from ocr_worker.model.boxes import holds_middle


def with_the_rest(own: Witness, read: Witness) -> Witness:
    """The PDF's text, with the words that the second reader found elsewhere."""
    text = [each for each in own.lines if each.font]
    taken, lines = np.array([own.box(each.frame) for each in text]), []
    for line in read.lines:
        middles = (
            np.array(own.boxes_along(line.frame, (each[1:3] for each in line.words))).reshape(-1, 1, 2, 2).mean(axis=2)
        )
        are_taken = ((middles >= taken[:, :2]) & (middles <= taken[:, 2:])).all(axis=2).any(axis=1)
        if not are_taken.any() and not any(holds_middle(tuple(box), own.box(line.frame)) for box in taken.tolist()):
            lines.append(line)
        elif words := tuple(each for each, is_taken in zip(line.words, are_taken, strict=True) if not is_taken):
            # Of a line that the PDF has in part, the rest may be only a stroke through it.
            lines.append(replace(line, words=words, blots=np.array([each[1:3] for each in words], np.float32)))
    return replace(own, lines=(*text, *lines), is_read=True)
