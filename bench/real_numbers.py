"""The second reader against a real model's own errors, on ten labelled receipts that it was not tuned on.

A number is a run of digits, with any dots and commas between them.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ocr_worker.client import Client
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import overlap
from stand_ins.receipts import receipt_halves, unlabelled_writing
from stand_ins.replay import SHARED

Json = dict[str, Any]


def _numbers(*texts: str) -> Counter[str]:
    return Counter(each for text in texts for each in re.findall(r"\d+(?:[.,]\d+)*", " ".join(printed_words(text))))


def count(name: str, result: Json, labels: Json) -> Counter[str]:
    phrases = [phrase for region in labels["regions"] for line in region["lines"] for phrase in line]

    def warnings(code: str) -> list[Json]:
        return [each for each in result["warnings"] if each["code"] == code]

    def is_as_labelled(warning: Json) -> bool:
        there = _numbers(*(each["text"] for each in phrases if overlap(each["bbox_2d"], warning["bbox_2d"])))
        return not _numbers(warning["text"]) - _numbers(warning["second_reading"]) - there and bool(
            _numbers(warning["second_reading"]) - there
        )

    true, mended, doubted = (
        _numbers(*(each["text"] for each in phrases)),
        warnings("number_corrected"),
        warnings("number_doubted"),
    )
    final = _numbers(*(region["content"] or "" for region in result["layout_json"][0]))
    first = (
        final - _numbers(*(each["second_reading"] for each in mended)) + _numbers(*(each["text"] for each in mended))
    )
    missing = [
        each
        for each in warnings("number_missing")
        if not any(overlap(each["bbox_2d"], box) for box in unlabelled_writing(name))
    ]
    named = _numbers(*(each["second_reading"] for each in (*doubted, *missing)))
    lost, still_lost = true - first, true - final
    return Counter(
        {
            "labelled numbers": true.total(),
            "wrong or left out by the model": lost.total(),
            "of those, mended": (lost - still_lost).total(),
            "of those, flagged with their true value": (lost & still_lost & named).total(),
            "of those, neither": ((lost & still_lost) - named).total(),
            "true numbers doubted": sum(map(is_as_labelled, doubted)),
            "true numbers changed": sum(map(is_as_labelled, mended)),
            "called missing, but in the text or not labelled": sum(
                not _numbers(each["second_reading"]) & still_lost for each in missing
            ),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make score-numbers ARGS=…", description=__doc__)
    parser.add_argument("--endpoint", help="without it, the engine runs here")
    parser.add_argument("--output", type=Path, default=Path("build/real-numbers"), help="results there are reused")
    flags, folder = parser.parse_args(), SHARED / "receipts"
    names, truth = receipt_halves(folder)[1][:10], json.loads((folder / "truth.json").read_text())
    with Client(flags.endpoint, jobs=2) as client:
        client.parse_folder([folder / f"{name}.jpg" for name in names], flags.output, check_numbers=True)
    total = Counter[str]()
    for name in names:
        total.update(count(name, json.loads((flags.output / f"{name}.jpg.json").read_text()), truth[name]))
    print(*(f"{measure}: {value}" for measure, value in total.items()), sep="\n")
