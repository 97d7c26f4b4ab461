"""The pages that single jobs have read of a document, kept until its result is saved."""

from collections.abc import Iterable

from ocr_worker.batch.older_formats import FORMAT_VERSION
from ocr_worker.batch.recipes import Recipe
from ocr_worker.export.rebuild import rebuild
from ocr_worker.export.result import result_json
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.wire import Json, encode


def part_file(part: Reading, options: ParseFields, digest: str, recipe: Recipe) -> bytes:
    how = {"sha256": digest, "options": recipe.reading_options(), "settings": recipe.settings}
    return encode(result_json(part, options) | {"format_version": FORMAT_VERSION, **how})


def usable_parts(stored: Iterable[Json], digest: str, recipe: Recipe) -> list[Reading]:
    """A server's settings may be known in one run and not in the next, so the recipes need not be equal."""
    return [
        rebuild(each)
        for each in stored
        if each.get("sha256") == digest and Recipe(each["options"], each["settings"]).can_be_reused_for(recipe)
    ]
