"""A PDF's bookmarks and page labels. Runs in the pool's processes."""

import itertools
from collections import defaultdict

import pypdfium2.raw as raw

from ocr_worker.documents.pdf import opened
from ocr_worker.documents.source import SourceFile
from ocr_worker.model.page import Bookmark

_MOST, _LONGEST_LABEL = 20_000, 100


def read_bookmarks(source: SourceFile) -> dict[int, tuple[Bookmark, ...]]:
    """By the index of the page that they point to."""
    by_page = defaultdict(list)
    with source.unchanged() as path, opened(path, source.password) as document:
        for entry in itertools.islice(document.get_toc(), _MOST):
            # A bookmark has a destination, or an action that has one.
            target = raw.FPDFBookmark_GetDest(document, entry)
            if target and (index := raw.FPDFDest_GetDestPageIndex(document, target)) >= 0:
                by_page[index].append(Bookmark(entry.level, " ".join(entry.get_title().split())[:300]))
    return {index: tuple(bookmarks) for index, bookmarks in by_page.items()}


def read_labels(source: SourceFile) -> list[str]:
    with source.unchanged() as path, opened(path, source.password) as document:
        return [document.get_page_label(index)[:_LONGEST_LABEL] for index in source.frames]
