"""Fitting a result to the platform's limit. RunPod shows a larger one as COMPLETED, with no output."""

import bisect
from collections.abc import Sequence

from ocr_worker.errors import LimitExceeded
from ocr_worker.notices import Code, Notice
from ocr_worker.output.pages import rename_figures
from ocr_worker.output.results import assemble
from ocr_worker.output.wire import Json, encode, valid

_REMEDY = "to fit MAX_RESULT_MB. With a bucket, the whole result comes back."


def warned(result: Json, code: Code, message: str) -> Json:
    return result | {"warnings": [*result["warnings"], Notice(code, message).as_json()]}


def shrink(pages: Sequence[Json], summary: Json, limit: int, *, raw: bool, figures: bool) -> Json:
    """Drop `raw`, then the figures, then pages from the end, until the result fits."""

    def build(count: int, keys: Json) -> tuple[Json, int]:
        return valid(assemble(pages[:count], keys, raw=False, figures=figures))

    def cut(count: int) -> tuple[Json, int]:
        keys = warned(summary, "pages_dropped", f"The pages from next_page on were left out {_REMEDY}")
        return build(count, keys | {"complete": False, "next_page": pages[count]["page"]})

    if raw:
        summary = warned(summary, "raw_dropped", f'"raw" was left out {_REMEDY}')
    result, size = build(len(pages), summary)
    if size > limit and any(page["images"] for page in pages):
        summary = warned(summary, "figures_dropped", f"The figures were left out {_REMEDY}")
        pages = [rename_figures(page, lambda _: None) for page in pages]
        result, size = build(len(pages), summary)
    if size <= limit:
        return result
    count = bisect.bisect_right(range(len(pages)), limit, key=lambda count: cut(count)[1]) - 1
    if count < 1:
        raise LimitExceeded('one page alone is larger than MAX_RESULT_MB. Set a bucket, or send "stream": true.')
    return cut(count)[0]


def with_fewer_warnings(result: Json, room: int) -> Json:
    """For a result whose warnings are all in the bucket or in the stream's pages as well."""
    warnings = result.get("warnings", [])
    for count, warning in enumerate(warnings):
        room -= len(encode(warning)) + 2
        if room < 0:
            message = f"{len(warnings) - count} more warnings are only with their pages."
            return warned(result | {"warnings": warnings[:count]}, "warnings_dropped", message)
    return result
