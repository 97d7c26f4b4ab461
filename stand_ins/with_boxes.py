"""Runs handler.py with the detector that replays boxes."""

import handler
from ocr_worker.reading import layout
from stand_ins import boxes

if __name__ == "__main__":
    layout.DETECTOR_CLASS = boxes.CLASS
    handler.main()
