"""The names of a document's files in a store."""

from ocr_worker.output.schema import ParseResult

REPORT = "report.json"


def result_name(name: str, task: str) -> str:
    return f"{name}.json" if task == "parse" else f"{name}.{task}.json"


def is_inside(name: str) -> bool:
    """A name in a report or a manifest may have been edited. It must not lead us to any other file."""
    return not name.startswith("/") and ".." not in name.replace("\\", "/").split("/")


def markdown_file(result: ParseResult) -> bytes:
    return f"{result.markdown}\n".encode(errors="replace")
