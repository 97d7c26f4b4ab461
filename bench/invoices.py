"""How often an extraction's verdict is right. Each document is parsed once, and then given right and wrong answers."""

import asyncio
import contextlib
import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium

from bench.cases import case_of, worker_with_the_defaults
from bench.inputs import Inputs
from bench.measuring import Row, share_row
from ocr_worker.checks.comparing.sheet import Sheet, in_rows
from ocr_worker.documents.decoders import Decoders
from ocr_worker.documents.pdf_notes import attached_e_invoice
from ocr_worker.model.page import Page
from ocr_worker.model.results import Extraction, Summary
from ocr_worker.options import ExtractFields
from ocr_worker.output.reader import reading_of
from ocr_worker.output.schema import ParseResult
from ocr_worker.runtime.job import Job
from ocr_worker.settings import Settings
from ocr_worker.tasks.extract.records import RecordBuilder
from ocr_worker.tasks.extract.spec import ExtractSpec, read_spec
from ocr_worker.wire import data_url
from stand_ins import papers, true_invoices, true_pages
from stand_ins.replay import SHARED

_FORMS = ("html", "pipes", "lines")
# For each document, so many wrong answers are tried at most.
_MOST_WRONG = 150


def verdicts(_inputs: Inputs, mistakes: list[str] | None = None) -> Iterator[Row]:
    if not (SHARED / "invoices").is_dir():
        print("The public files are not in ../shared, so nothing is scored.")
        return
    mistakes = [] if mistakes is None else mistakes
    with worker_with_the_defaults() as (worker, engine, _):

        def run(content: bytes, answer: Any, **fields: Any) -> Any:
            engine.answer = answer
            return worker.submit({"input": {"url": data_url(content), **fields}}).result()

        for kind, schema, documents in (
            ("Scanned invoices", "invoice", _scans()),
            ("Statements", "bank_statement", _statements()),
        ):
            counts, spec = Counter[str](), read_spec(ExtractFields.read({"schema": schema}))
            for name, content, reader, answers in documents:
                result = run(content, reader, words=True, layout=False, include_page_data=True)
                pages = reading_of(ParseResult.model_validate(result)).pages
                counts += asyncio.run(
                    _count(name, pages, [papers.filled(each, spec.schema) for each in answers], spec, mistakes)
                )
            yield share_row(f"{kind}: right answers that are verified", counts["verified"], counts["right"], ">= 85")
            yield share_row(
                f"{kind}: wrong answers that are verified", counts["wrong verified"], counts["wrong"], "<= 1"
            )
        counts = Counter[str]()
        for path in sorted((SHARED / "invoices/electronic").iterdir()):
            content = path.read_bytes()
            is_pdf = path.suffix == ".pdf"
            result = run(content, _reader_of(content) if is_pdf else None, schema="invoice")
            true = true_invoices.main_values_of_xml(
                attached_e_invoice(pdfium.PdfDocument(content)) if is_pdf else content
            )
            counts.update(
                all=1,
                equal=true_invoices.main_values_of(result["data"]) == true,
                verified=result["verdict"] == "verified",
            )
            mistakes += [f"{path.name}: {result['unchecked_values']} {result['warnings']}"] * (
                result["verdict"] != "verified"
            )
        yield share_row("E-invoices whose fields equal their XML's", counts["equal"], counts["all"], ">= 100")
        yield share_row("E-invoices that are verified", counts["verified"], counts["all"], "")


def _scans() -> Iterator[tuple[str, bytes, Any, list[Any]]]:
    for name in true_invoices.SCANS:
        content = (SHARED / f"invoices/scans/{name}_en.pdf").read_bytes()
        yield name, content, _reader_of(content), [true_invoices.values_of_a_scan(SHARED, name)]


def _statements() -> Iterator[tuple[str, bytes, Any, list[Any]]]:
    for seed in range(30, 42):
        reader, sheets = papers.Reader(_FORMS[seed // 2 % 3]), papers.bank_statement(seed, pages=1 + seed // 3 % 2)
        yield (
            f"statement {seed}",
            reader.knows(sheets, papers.as_scan(sheets, seed)),
            reader,
            [each.values for each in sheets],
        )


def _reader_of(content: bytes) -> Any:
    """These files have no true text, so the witness's own lines stand in for the model's."""
    sheets, document = [], pdfium.PdfDocument(content)
    for index in range(len(document)):
        (alone := pdfium.PdfDocument.new()).import_pages(document, [index])
        with tempfile.TemporaryFile() as file:
            alone.save(file)
            file.seek(0)
            witness = case_of(true_pages.TruePage("", file.read(), [], [])).witness
        rows = in_rows(Sheet(witness, ()).lines)
        sheets.append(papers.Sheet([" ".join(each.word.text for line in row for each in line.words) for row in rows]))
    (reader := papers.Reader()).knows(sheets, content)
    return reader


async def _count(
    name: str, pages: Sequence[Page], answers: list[Any], spec: ExtractSpec, mistakes: list[str]
) -> Counter[str]:
    pool, chance = Decoders(Settings(render_processes=1)).pool, random.Random(name)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(pool.close)
        builder = RecordBuilder(pool, Job("bench", Path(stack.enter_context(tempfile.TemporaryDirectory()))), spec)

        async def extraction(own: list[Any]) -> Extraction:
            asked = [replace(page, answers=(each,)) for page, each in zip(pages, own, strict=True)]
            return await builder.extraction(asked, Summary(len(pages), ""), len(pages))

        right = await extraction(answers)
        counts, (record,) = Counter(right=1, verified=int(right.verdict == "verified")), right.records
        if right.verdict != "verified":
            mistakes.append(f"{name}: {record.unchecked} {[each.message for each in record.warnings]}")
            return counts
        wrong = list(true_invoices.wrong_answers(answers, chance))
        for fault, pointer, own in chance.sample(wrong, min(_MOST_WRONG, len(wrong))):
            # A page's amount carried forward is no part of the outcome.
            if json.dumps((outcome := await extraction(own)).records[0].data) != json.dumps(record.data):
                counts.update({"wrong": 1, "wrong verified": outcome.verdict == "verified"})
                mistakes += [f"{name}: {pointer}: {fault}"] * (outcome.verdict == "verified")
    return counts
