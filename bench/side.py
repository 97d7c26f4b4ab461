"""One side of the comparison in a process of its own: `side.py ours|baseline`. It takes orders on standard input."""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

from PIL import Image

from stand_ins import boxes

# Reads jobs, so many at once, and returns each one's Markdown.
Reader = Callable[[list[dict[str, Any]], int], list[str]]
REPLAYS = os.environ.get("LAYOUT_MODEL", "").endswith(".json")
_UNTIL_THE_END = contextlib.ExitStack()


def ours() -> Reader:
    import handler
    from ocr_worker.reading import layout
    from stand_ins import replayed_reader

    if REPLAYS:
        layout.DETECTOR_CLASS = boxes.CLASS
        _UNTIL_THE_END.enter_context(replayed_reader.replaying_beside(os.environ["LAYOUT_MODEL"]))

    async def read_all(jobs: list[dict[str, Any]], at_once: int) -> list[str]:
        slots = asyncio.Semaphore(at_once)

        async def read(job: dict[str, Any]) -> str:
            async with slots:
                result = await handler.handler({"input": job})
            if "error" in result or "next_page" in result:
                raise RuntimeError(result.get("error") or result["warnings"])
            return str(result["markdown"])

        return await asyncio.gather(*map(read, jobs))

    asyncio.run(handler.handler({"input": {"task": "status"}}))
    return lambda jobs, at_once: asyncio.run(read_all(jobs, at_once))


def baseline() -> Reader:
    """The plain way: resize to 1900 px with Pillow, write a file, and call GlmOcr.parse()."""
    from stand_ins.replay import sdk_parser

    if REPLAYS:
        # The detector is set aside on both sides, and so is the memory that importing it takes.
        sys.modules["glmocr.layout.layout_detector"] = None  # type: ignore[assignment]
        detector = boxes.RecordedDetector(SimpleNamespace(model_dir=os.environ["LAYOUT_MODEL"]))
    else:
        from glmocr.config import load_config
        from glmocr.layout import PPDocLayoutDetector

        config = load_config().pipeline.layout
        detector = PPDocLayoutDetector(
            config.model_copy(update={"model_dir": os.environ.get("LAYOUT_MODEL") or config.model_dir})
        )
    parser = sdk_parser(os.environ["ENGINE_URL"], detector, os.environ.get("MODEL_NAME") or "zai-org/GLM-OCR")

    def read(job: dict[str, Any]) -> str:
        picture = {"save_layout_visualization": False} if job.get("no_picture") else {}
        if not job["url"].endswith(".pdf"):
            with Image.open(job["url"]) as image, tempfile.NamedTemporaryFile(suffix=".jpg") as file:
                if (scale := 1900 / max(image.size)) < 1:
                    size = (int(image.width * scale + 1e-6), int(image.height * scale + 1e-6))
                    image.convert("RGB").resize(size, Image.Resampling.LANCZOS).save(file.name, quality=90)
                    return str(parser.parse(file.name, **picture).markdown_result)
        return str(parser.parse(job["url"], **picture).markdown_result)

    def read_all(jobs: list[dict[str, Any]], at_once: int) -> list[str]:
        with ThreadPoolExecutor(at_once) as threads:
            return list(threads.map(read, jobs))

    return read_all


if __name__ == "__main__":
    replies, sys.stdout = sys.stdout, sys.stderr
    reader = {"ours": ours, "baseline": baseline}[sys.argv[1]]()
    print("[]", file=replies, flush=True)
    for line in sys.stdin:
        print(json.dumps(reader(*json.loads(line))), file=replies, flush=True)
