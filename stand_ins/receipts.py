"""The labelled receipts in ../shared/receipts, in two halves, with the writing that their labels leave out."""

import json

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


def receipt_halves(folder):
    """The names of the receipts that the rules were tuned on, and of those that were kept apart."""
    names = sorted(json.loads((folder / "truth.json").read_text()))
    return names[::2], names[1::2]


def unlabelled_writing(name):
    return _UNLABELLED_WRITING.get(name, ())
