"""The viewer's templates, which escape all text by themselves. A page is one HTML file that needs no network."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ocr_worker.model.boxes import Box
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import shown
from ocr_worker.runtime.terminal import counted

VIEWER_SCRIPTS = ("words.js", "viewer.js", "search.js")
_FOLDER = Path(__file__).parent


def render(template: str, **values: Any) -> str:
    return str(_environment().get_template(template).render(values))


def render_page(template: str, title: str, scripts: Sequence[str], *, connects: bool = False, **values: Any) -> str:
    """With `connects`, its script may call the server that it came from."""
    script = "\n".join(map(_asset, scripts))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    own = {"style": _asset("viewer.css"), "script": script, "script_digest": digest, "connects": connects}
    return render(template, title=title, **own, **values)


@functools.cache
def viewer_digest() -> str:
    """It changes with the viewer, so that stored pages are then written anew."""
    paths = sorted(path for path in _FOLDER.rglob("*") if path.suffix in (".py", ".html", ".js", ".css"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@functools.cache
def _asset(name: str) -> str:
    return (_FOLDER / name).read_text("utf-8")


@functools.cache
def _environment() -> Any:
    # Imported here, because most runs write no page.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"counted": counted, "ranges": format_ranges, "shown": shown, "placed": _placed}
    return environment


def _placed(box: Box) -> str:
    """Its style. Small boxes lie on top of large ones, so that each can be reached."""
    left, top, right, bottom = (edge / 10 for edge in box)
    depth = 10001 - round((right - left) * (bottom - top))
    return f"left:{left}%;top:{top}%;width:{right - left:.1f}%;height:{bottom - top:.1f}%;z-index:{depth}"
