"""The table of exports. A module in this folder that defines `EXPORT` is in it."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ocr_worker import export
from ocr_worker.errors import InvalidInput
from ocr_worker.export.markdown import Markdown
from ocr_worker.model.document import Document
from ocr_worker.options import OPTIONS, ParseFields
from ocr_worker.runtime.plugins import defined_in
from ocr_worker.wire import Json


@dataclass(frozen=True)
class ExportInput:
    """What every export is a function of: the pages joined into one document, and its Markdown."""

    document: Document
    markdown: Markdown
    options: ParseFields
    # As data URLs, by page number and region.
    pictures: Mapping[tuple[int, int], str]
    # The keys that the exports have given, for their files.
    keys: dict[str, list[Json]] = field(default_factory=dict)


@dataclass(frozen=True)
class Export:
    # A job asks for it with the option of this name. If there is none, it names it in "formats".
    name: str
    # Lists that a result gains.
    keys: Callable[[ExportInput], Mapping[str, list[Json]]] = lambda _: {}
    # By what follows the document's name in an output folder. A result has them too, if "formats" asks for them.
    files: Callable[[ExportInput], Mapping[str, bytes]] = lambda _: {}
    media_type: str = "application/octet-stream"
    # Each region then has its words, with their boxes.
    needs_words: bool = False
    needs_figures: bool = False


@functools.cache
def all_exports() -> dict[str, Export]:
    """Those with an option come in the options' order."""
    found = {each.name: each for each in defined_in(export, "EXPORT")}
    return {name: found[name] for name in OPTIONS if name in found} | found


def wanted_exports(options: ParseFields) -> list[Export]:
    formats = [name for name in all_exports() if name not in OPTIONS]
    if unknown := [name for name in options.formats if name not in formats]:
        raise InvalidInput(f'"formats": there is no {unknown[0][:40]!r}. Choose from {", ".join(formats)}.')
    return [
        each
        for name, each in all_exports().items()
        if (name in options.formats if name in formats else getattr(options, name))
    ]


def needs_words(options: ParseFields) -> bool:
    return options.words or options.pdf or any(each.needs_words for each in wanted_exports(options))


def needs_figures(options: ParseFields) -> bool:
    return options.figures or any(each.needs_figures for each in wanted_exports(options))
