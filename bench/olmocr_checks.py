"""Scores a folder in olmOCR-bench's format: .jsonl files of checks, beside the PDFs or above a pdfs folder."""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import regex

KINDS = ("present", "absent", "order")
_PLAIN = str.maketrans("‘’‚“”„–—‑‒−", "'''\"\"\"-----")


def score_folder(
    folder: Path, read: Callable[[list[tuple[Path, int]]], list[str]]
) -> Iterator[tuple[dict[str, Any], bool | None]]:
    """Each check and whether it passed, or None for a kind that is not scored. `read` gives pages' Markdown."""
    checks = [
        json.loads(line)
        for path in sorted(folder.glob("*.jsonl"))
        for line in path.read_text().splitlines()
        if line.strip()
    ]
    root = folder / "pdfs" if (folder / "pdfs").is_dir() else folder
    pages = sorted({(root / check["pdf"], check["page"]) for check in checks if check["type"] in KINDS})
    markdown = dict(zip(pages, read(pages), strict=True))
    for check in checks:
        yield check, passes(check, markdown[root / check["pdf"], check["page"]]) if check["type"] in KINDS else None


def passes(check: dict[str, Any], markdown: str) -> bool:
    text = _normalised(markdown)
    if check.get("first_n") or check.get("last_n"):
        text = text[: check.get("first_n") or 0] + (text[-check["last_n"] :] if check.get("last_n") else "")

    def places(wanted: str) -> list[int]:
        flags = 0 if check.get("case_sensitive", True) else regex.IGNORECASE
        pattern = f"(?:{regex.escape(_normalised(wanted))}){{e<={check.get('max_diffs', 0)}}}"
        return [match.start() for match in regex.finditer(pattern, text, flags)]

    if check["type"] == "order":
        before, after = places(check["before"]), places(check["after"])
        return bool(before and after) and before[0] < after[-1]
    return bool(places(check["text"])) == bool(check["type"] == "present")


def _normalised(text: str) -> str:
    plain = re.sub(r"\*\*|__|</?(?:b|i)>", "", html.unescape(text)).replace("<br>", " ")
    return " ".join(unicodedata.normalize("NFC", plain).translate(_PLAIN).split())
