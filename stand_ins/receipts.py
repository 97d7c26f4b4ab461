"""The labelled receipts in ../shared/receipts, with their labels in place of a detector's boxes and a model's text."""

import json
from dataclasses import dataclass

from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import box_around
from stand_ins.known_pages import regions_by_crop

# Model-labelled, from the pictures: where handwriting, a stamp or Chinese print stands that the labels leave out.
_UNLABELLED_WRITING = {
    "000": [(650, 735, 960, 850), (300, 870, 760, 910)],
    "031": [(490, 140, 570, 170)],
    "053": [(550, 165, 650, 205)],
    "075": [(200, 0, 720, 95)],
    "101": [(60, 30, 330, 75)],
    "115": [(90, 0, 380, 45)],
    "126": [(60, 5, 425, 50)],
    "185": [(485, 680, 825, 725)],
    "197": [(10, 0, 285, 30)],
    "208": [(0, 0, 285, 50)],
    "237": [(950, 550, 1000, 590)],
    "261": [(600, 850, 980, 975), (580, 270, 900, 300)],
    "274": [(670, 50, 965, 105), (780, 825, 920, 860), (230, 835, 500, 880)],
    "316": [(115, 45, 990, 100)],
    "444": [(20, 15, 260, 75)],
    "512": [(120, 265, 700, 310)],
}


@dataclass
class LabelledRegion:
    # On its strip.
    box: tuple
    # Each line is a list of phrases, and each phrase is its text and its box on the page.
    lines: list

    def text(self, without_line=None):
        kept = (line for index, line in enumerate(self.lines) if index != without_line or len(self.lines) == 1)
        return "\n".join(" ".join(text for text, _ in line) for line in kept)

    def phrase_boxes(self):
        """For each word, the box of the phrase that it belongs to."""
        return [box for line in self.lines for text, box in line for _ in printed_words(text)]


class ReceiptReader:
    """Makes a scripted engine answer each region's crop with its true text, and any other crop with nothing."""

    def __init__(self, path, engine, boxes_file):
        self.path, self.extra_requests, self._left_out = path, 0, None
        self._by_crop = receipt_regions(path, boxes_file)
        self.regions = list(self._by_crop.values())
        engine.answer = self._answer

    def leave_out(self, line):
        """From now on, of each region that has this line and others. Returns the indexes of those regions."""
        self._left_out = line
        return [index for index, each in enumerate(self.regions) if len(each.lines) > max(1, line)]

    def _answer(self, question):
        region = self._by_crop.get(question.urls[0])
        self.extra_requests += region is None
        return region.text(self._left_out) if region else ""


def receipt_regions(path, boxes_file):
    labels = json.loads(path.with_name("truth.json").read_text())[path.stem]["regions"]
    return regions_by_crop(path, lambda strip: _regions_on(strip, labels), boxes_file)


def receipt_halves(folder):
    """The names of the receipts that the rules were tuned on, and of those that were kept apart."""
    names = sorted(json.loads((folder / "truth.json").read_text()))
    return names[::2], names[1::2]


def unlabelled_writing(name):
    return _UNLABELLED_WRITING.get(name, ())


def _regions_on(strip, labels):
    """A tall receipt is cut into strips."""

    def on_strip(y):
        return (y - 1000 * strip.top) / (strip.bottom - strip.top)

    for region in labels:
        lines = [[(each["text"], each["bbox_2d"]) for each in line] for line in region["lines"]]
        if lines := [line for line in lines if 0 <= on_strip(sum(line[0][1][1::2]) / 2) < 1000]:
            left, top, right, bottom = region["bbox_2d"]
            yield LabelledRegion(box_around([(left, on_strip(top), right, on_strip(bottom))]), lines)
