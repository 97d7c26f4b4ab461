"""Which way is up, by Tesseract's orientation detector, for print that the second reader cannot read."""

import re
import shutil
import subprocess

import cv2

from ocr_worker.rendering.pixels import grey, load, resize
from ocr_worker.rendering.values import Strip

_LEAST_CONFIDENCE = 1.5
_LONGEST_SIDE = 2400


def detect_rotation(strip: Strip) -> int | None:
    """Degrees clockwise that make the page upright. None where there is too little text to tell, or no Tesseract."""
    if not shutil.which("tesseract"):
        return None
    page = grey(load(strip))
    height, width = (min(side, 2 * min(page.shape)) for side in page.shape)
    scale = min(2, _LONGEST_SIDE / max(width, height))
    _, image = cv2.imencode(".pgm", resize(page[:height, :width], round(width * scale), round(height * scale)))
    command = ["tesseract", "stdin", "stdout", "--psm", "0", "--dpi", "200", "-c", "min_characters_to_try=20"]
    report = subprocess.run(command, input=image.tobytes(), capture_output=True).stdout.decode()
    found = re.search(r"Rotate: (\d+)\s+Orientation confidence: ([\d.]+)", report)
    return int(found[1]) if found and float(found[2]) >= _LEAST_CONFIDENCE else None
