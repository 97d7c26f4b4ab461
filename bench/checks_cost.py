"""What the check costs without a GPU, on the densest page and on the dirtiest."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from bench.cases import worker_with_the_defaults
from bench.checks import count_rightly_read
from bench.inputs import Inputs
from bench.measuring import Row, share_row
from stand_ins import true_pages


def cost(_: Inputs) -> Iterator[Row]:
    with worker_with_the_defaults() as parts:

        def counted(page: Any) -> Counter[str]:
            return count_rightly_read(page, *parts, [])

        def seconds(page: Any) -> list[float]:
            return [counted(page)["milliseconds"] / 1000 for _ in range(3)]

        pdf = true_pages.dense_pdf(parts[2].parent)
        # The first page loads the networks.
        counted(scan := true_pages.as_scan(pdf))
        yield (dense := Row("CPU for a dense scan", seconds(scan), " s"))
        yield Row("CPU for it as a PDF with its own text", seconds(pdf), " s")
        speckled = [counted(true_pages.speckled(scan, seed)) for seed in range(4)]
        worst, total = max(each["milliseconds"] for each in speckled) / 1000, sum(speckled, Counter[str]())
        yield Row("CPU for it under 30,000 specks, over that without", [worst / dense.median], "", "<= 3")
        yield share_row("Numbers that are confirmed under those specks", total["confirmed"], total["numbers"], "")
