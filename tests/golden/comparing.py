"""What a later release may add to an answer."""

import csv
import io
import json

NEW_DEFAULTS = {"Rotate": "auto", "Text Layer": "check"}
NEW_COLUMNS = ("_verdict", "_why", "_pages", "_duplicate_of", "_doubted", "_failed_checks", "_edited")
NEW_CHOICES, NEW_FILE = ("trust",), "data/a.rows.csv"


def as_json(value):
    """In Python, True equals 1."""
    return json.dumps(value, sort_keys=True)


def without_new_keys(now, released):
    if isinstance(now, dict) and isinstance(released, dict):
        if "errors" in released:
            # The command line may also say more on standard error.
            now = now | {"errors": [line for line in now["errors"] if line in released["errors"]]}
        if released.get("settings", {}) is None:
            # A RunPod endpoint's settings were not known.
            now = now | {"settings": None}
        if "text" in released and "bbox_2d" in released and released["bbox_2d"] and now.get("bbox_2d"):
            # A word's box now comes from the PDF's own glyphs, and no longer from their pixels.
            is_same = all(abs(one - two) <= 1 for one, two in zip(now["bbox_2d"], released["bbox_2d"], strict=True))
            now = now | {"bbox_2d": released["bbox_2d"]} if is_same else now
        if (title := released.get("title")) in NEW_DEFAULTS and now.get("default") == NEW_DEFAULTS[title]:
            now = now | {"default": released["default"]}
        return {key: without_new_keys(value, released[key]) for key, value in now.items() if key in released}
    if isinstance(now, str) and isinstance(released, str) and released.startswith('{"text"'):
        # A file of chunks.
        lines = without_new_keys(*([json.loads(line) for line in each.splitlines()] for each in (now, released)))
        return "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in lines)
    if isinstance(now, str) and now.startswith("\ufeff_document"):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
            without_new_columns(*(list(csv.reader(io.StringIO(each))) for each in (now, released)))
        )
        return text.getvalue()
    if isinstance(now, list) and now and isinstance(now[0], list) and now[0][:1] == ["_document"]:
        return without_new_columns(now, released)
    if isinstance(now, list) and isinstance(released, list):
        now = [each for each in now if each not in NEW_CHOICES or each in released]
        now = [each for each in now if not (isinstance(each, list) and each[:1] == [NEW_FILE])]
    if isinstance(now, list) and '"type": "left_out"' not in as_json(released):
        # The first two releases did not send this chunk of a stream.
        now = [each for each in now if not (isinstance(each, dict) and each.get("type") == "left_out")]
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return list(map(without_new_keys, now, released))
    return now


def without_new_columns(rows, released):
    """A column is known by its name."""
    kept = [name for name in rows[0] if name not in NEW_COLUMNS and name not in released[0]]
    return [[row[rows[0].index(name)] for name in (*released[0], *kept)] for row in rows]
