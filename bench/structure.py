"""How well pages become one document, on the labelled files in ../shared/structure, and what that costs."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench.measuring import Row, share_row
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import ChunkFields, ParseFields
from ocr_worker.output.writer import parse_result
from ocr_worker.structure.assembly import assemble
from stand_ins.labelled import labelled_paper, ruled_tables
from stand_ins.pages import sentence
from stand_ins.replay import SHARED

_STRUCTURE = ParseFields(structure=True)


def count_paper(path: Path) -> Counter[str]:
    pages, labels = labelled_paper(path)
    blocks, counts = assemble(pages, _STRUCTURE).blocks, Counter[str]()
    levels = {(block.parts[0].page, block.parts[0].index): block.level for block in blocks}
    joined = {
        labels[part.page, part.index]["id"]
        for block in blocks
        for part in block.parts[1:]
        if part.region.role == "paragraph" and part.separator != "\n\n"
    }
    for place, label in labels.items():
        if label.get("depth"):
            counts.update({"headings": 1, "right levels": levels.get(place) == label["depth"] + 1})
    for before, label in itertools.pairwise(each for each in labels.values() if each["kind"] == "text"):
        # A break is where the text goes on at the top of another column, or on another page.
        is_break = label["page"] > before["page"] or label["box"][0] > before["box"][2]
        if label.get("continues") is not None:
            counts.update({"continued": 1, "right joins": label["id"] in joined})
        elif is_break or label["id"] in joined:
            counts.update({"other breaks": 1, "wrong joins": label["id"] in joined})
    return counts


def scores(_: object) -> Iterator[Row]:
    folder = SHARED / "structure"
    if not folder.is_dir():
        print("The labelled files are not in ../shared/structure, so nothing is scored.")
        return
    counts = sum(map(count_paper, sorted(folder.glob("papers/*.json"))), Counter[str]())
    for measure, part, whole, target in (
        ("headings at their true depth", "right levels", "headings", ">= 95"),
        ("broken paragraphs that are joined", "right joins", "continued", ">= 90"),
        ("other breaks that are joined", "wrong joins", "other breaks", "<= 5"),
    ):
        yield share_row(measure, counts[part], counts[whole], target)
    for name in ("schools.pdf", "mednine.pdf"):
        pages = ruled_tables(folder / name)
        tables = [block.table for block in assemble(pages, _STRUCTURE).blocks if block.table]
        yield Row(f"tables in {name}", [len(tables)], "", "<= 1", f"{len(pages)} pages, {len(tables[0].body)} rows")


def _prose_page(number: int) -> Page:
    regions = [
        Region("text", "header", "header", (100, 20, 900, 40), status="ok", text="Annual report"),
        Region("text", "heading", "heading", (100, 140, 400, 160), status="ok", text=f"{number % 90 + 1}.1 Results"),
    ]
    for index in range(10):
        left, top = 100 + 420 * (index // 5), 180 + 140 * (index % 5)
        text = f"{sentence(number + index, 70)}{'.' * (index % 5 != 4)}"
        regions.append(Region("text", "paragraph", "text", (left, top, left + 380, top + 130), status="ok", text=text))
    return Page(number, 1700, 2200, regions=tuple(regions))


def _table_page(number: int) -> Page:
    rows = [("Port", "Vessels", "Tonnage", "Revenue")]
    rows += [(sentence(row, 2), str(number), str(row), f"{number * row}.50") for row in range(40)]
    text = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    region = Region("table", "table", "table", (100, 100, 900, 900), status="ok", text=f"<table>{text}</table>")
    return Page(number, 1700, 2200, regions=(region,))


def _milliseconds_a_page(work: Callable[[Sequence[Page]], object], pages: Sequence[Page]) -> list[float]:
    times = []
    for _ in range(3):
        began = time.process_time()
        work(pages)
        times.append(1000 * (time.process_time() - began) / len(pages))
    return times


def cost(_: object) -> Iterator[Row]:
    everything = ParseFields(include_raw=False, structure=True, tables=True, chunks=ChunkFields())
    steps: dict[str, Callable[[Sequence[Page]], object]] = {
        "assembling": lambda pages: assemble(pages, _STRUCTURE),
        "assembling and every output": lambda pages: parse_result(
            Reading(tuple(pages), Summary(0, "")), everything
        ).as_json(),
    }
    for name, make, count in (("5,000 pages of prose", _prose_page, 5000), ("a 50,000-row table", _table_page, 1250)):
        pages = list(map(make, range(1, count + 1)))
        for step, work in steps.items():
            many, few = _milliseconds_a_page(work, pages), _milliseconds_a_page(work, pages[: count // 10])
            yield Row(f"{step}: {name}", many, " ms a page", "<= 2" if step == "assembling" else "")
            yield Row("the same, over the time for a page of a tenth as many", [min(many) / min(few)], "×", "<= 1.5")
