"""Finding, proving and running the second reader, and doing without it."""

import asyncio
import os
import shutil
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pytest
from aiohttp import web

from ocr_worker.checks.witness.networks import ONNX_WEIGHTS, TORCH_WEIGHTS, Files
from ocr_worker.checks.witness.second_reading import Request, read_strips
from ocr_worker.checks.witness.weights import PINNED
from ocr_worker.rendering import pixels
from stand_ins.pages import data_url, file_bytes, paragraph, pdf, text_image
from stand_ins.printed import article, is_on, printed_pages, scanned
from stand_ins.servers import Server
from tests.commands import report, run, run_in_a_process, write
from tests.printed_page import read
from tests.rig import Rig, codes

LINE = "Total due 1,188.50 EUR"
PAGE, WRONG = text_image([LINE], (700, 150)), LINE.replace("1,188", "1,138")


def copy_of(reader, folder, *left_out):
    for name in ("line_model", "number_model"):
        shutil.copytree(reader[name], folder / name, ignore=shutil.ignore_patterns(*left_out))
    return reader | {name: str(folder / name) for name in ("line_model", "number_model")}


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "there is no folder"),
        (lambda folder: (folder / "inference.onnx").write_bytes(b"cut off"), "does not run"),
        (lambda folder: (folder / "inference.yml").write_text("PostProcess: {character_dict: [a, b]}"), "classes"),
        (lambda folder: edit(folder / "inference.yml", "'7'", "'1'"), "read 'Total"),
        (lambda folder: (folder / "inference.yml").unlink(), "the recogniser needs inference.yml"),
    ],
    ids=["missing", "damaged", "another list", "reads wrongly", "no list"],
)
def test_a_reader_that_does_not_work_fails_only_the_job_that_asks_for_it(reader, tmp_path, spoil, cause):
    settings = copy_of(reader, tmp_path, TORCH_WEIGHTS)
    spoil(Path(settings["number_model"]))
    with Rig(**settings) as rig:
        for fields in ({}, {"schema": {"type": "object"}}):
            result = rig.run({"url": data_url(PAGE), "check_numbers": True, **fields})
            assert (result["code"], cause in result["error"]) == ("second_reader_unavailable", True)
        assert rig.engine.questions == []
        assert cause in rig.run({"task": "status"})["second_reader"]
        rig.engine.answer = lambda question: '{"total": 1188.5}' if "response_format" in question.body else LINE
        for fields in ({}, {"schema": {"type": "object"}}):
            result = rig.run({"urls": [data_url(PAGE)] * 2, **fields})
            assert (result["verdict"], codes(result)) == ("unchecked", ["numbers_unchecked"])
            assert cause in result["warnings"][0]["message"]


@pytest.mark.parametrize(("degrees", "least_in_a_table"), [(0, 0.9), (1.5, 0.7)])
def test_without_it_a_scan_still_gets_its_words_and_its_pdf(fonts, degrees, least_in_a_table):
    page, regions = next(printed_pages(article(3)))
    page, regions = scanned(page, regions, degrees)
    with Rig(check_ink=True) as rig:
        for each in (regions[0], max(regions, key=lambda each: len(each.words))):
            label = "table" if each.rows else "text"
            result = read(rig, pixels.encode(page), each.text, boxes=[each.box], label=label, words=True, pdf=True)
            words = zip(result["layout_json"][0][0]["words"], each.words, strict=True)
            assert sum(is_on(word["bbox_2d"], box) for word, (_, box) in words) >= (
                least_in_a_table if each.rows else 0.9
            ) * len(each.words)
            assert (result["verdict"], codes(result), bool(result["pdf"])) == ("unchecked", ["numbers_unchecked"], True)


def test_a_pinned_file_is_taken_from_a_cache_only_with_its_makers_hash(reader, tmp_path):
    for name, kind in (("line_model", "det"), ("number_model", "rec")):
        repository = f"PaddlePaddle/PP-OCRv6_small_{kind}_onnx"
        cached = tmp_path / f"models--{repository.replace('/', '--')}/snapshots" / PINNED[repository].revision
        shutil.copytree(reader[name], cached)
    # The detector is the makers' own file, and the recogniser is not.
    with Rig(model_dirs=(str(tmp_path),), line_model="PaddlePaddle/PP-OCRv6_small_det_onnx") as rig:
        error = rig.run({"url": data_url(PAGE), "check_numbers": True})["error"]
    assert f"{cached}/inference.onnx is not its makers' file" in error


def test_a_reader_that_is_named_by_its_repositories_is_downloaded_on_first_use(reader, engine, monkeypatch):
    async def serve(request):
        content = await asyncio.to_thread(
            Path(reader[request.match_info["model"]], request.match_info["name"]).read_bytes
        )
        return web.Response(body=content, headers={"ETag": f'"{len(content)}"', "X-Repo-Commit": "a" * 40})

    (hub := web.Application()).router.add_get("/some/{model}/resolve/main/{name}", serve)
    write("a.png", file_bytes(PAGE))
    engine.answer = lambda _: WRONG
    with Server(hub) as server:
        variables = {"LINE_MODEL": "some/line_model", "NUMBER_MODEL": "some/number_model", "CHECK_INK": "true"}
        for name, value in (variables | {"HF_ENDPOINT": server.url, "HF_HOME": os.path.abspath("hub")}).items():
            monkeypatch.setenv(name, value)
        assert "the second reader finds 1,188.50" in run_in_a_process("parse", "a.png").stderr


def test_a_folder_says_how_to_have_its_pages_checked_and_pays_for_no_others(reader, engine, monkeypatch):
    def parse(*flags):
        engine.questions.clear()
        said = run("parse", "in", "-o", "out", *flags).stderr
        return len(engine.questions), report()["run"]["verdicts"], "Unchecked: 1 page. --check-numbers" in said

    monkeypatch.setenv("CHECK_INK", "true")
    engine.answer = lambda _: LINE
    write("in/scan.png", file_bytes(PAGE))
    write("in/letter.pdf", pdf(lambda canvas: paragraph(canvas, [LINE], 100)))
    assert parse() == (2, {"verified": 1, "unchecked": 1}, True)
    monkeypatch.setenv("LINE_MODEL", reader["line_model"])
    monkeypatch.setenv("NUMBER_MODEL", reader["number_model"])
    assert parse() == (0, {"verified": 1, "unchecked": 1}, True)
    assert parse("--check-numbers") == (1, {"verified": 2}, False)


@pytest.mark.model
@pytest.mark.slow
def test_torch_and_onnx_runtime_give_the_same_readings(reader, tmp_path):
    page = pdfium.PdfDocument(article(2))[0].render(1.6).to_pil().crop((0, 880, 980, 1267))
    images = [page, page.convert("L").rotate(180), PAGE]
    requests = [Request(pixels.store(np.array(each), tmp_path / str(at), 0, 1)) for at, each in enumerate(images)]

    def readings(weights):
        outcomes = read_strips(
            Files(Path(reader["line_model"]), Path(reader["number_model"]), weights), "cpu", requests
        )
        # A witness lists its lines by the detector's score, and rounding can exchange two that score alike.
        words = [
            (each.text, each.start, each.certainty)
            for one in outcomes
            for line in sorted(one.witness.lines, key=lambda line: np.round(line.frame.middle).tolist())
            for each in line.words
        ]
        return [each.turn for each in outcomes], *zip(*words, strict=True)

    ours, theirs = readings(TORCH_WEIGHTS), readings(ONNX_WEIGHTS)
    assert ours[:2] == theirs[:2]
    assert (ours[0], len(ours[1]) > 50) == ([0, 180, 0], True)
    assert ours[2] + ours[3] == pytest.approx(theirs[2] + theirs[3], abs=0.01)


@pytest.mark.model
@pytest.mark.slow
def test_weights_for_torch_run_in_a_process_of_their_own(reader, tmp_path):
    with Rig(**copy_of(reader, tmp_path, ONNX_WEIGHTS)) as rig:
        rig.answers(WRONG)
        result = rig.run({"urls": [data_url(PAGE)] * 3})
    assert [each["second_reading"] for each in result["warnings"]] == ["1,188.50"] * 3
