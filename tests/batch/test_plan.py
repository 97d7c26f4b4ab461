"""Reading a folder again: what is kept, what is replaced, and what it costs."""

import json
from pathlib import Path

from stand_ins import boxes
from stand_ins.engine import Reply, read_bars
from stand_ins.http_server import HttpServer
from stand_ins.pages import coded_pdf
from stand_ins.servers import eventually
from tests.commands import markdown_files, report, run, started, write
from tests.reruns import CORRECTED, copies
from tests.rig import coded_text


def test_a_corrected_page_replaces_only_itself_and_lasts(parse, monkeypatch):
    assert parse("in", "--chunks") == [1, 2, 3]
    assert parse("in/sub/a.pdf", "--pages", "2", "--prompt", "Look") == [2]
    assert markdown_files() == {"sub/a.pdf.md": CORRECTED}
    assert "better 2" in Path("out/sub/a.pdf.chunks.jsonl").read_text()
    assert [(row["name"], row["pages"], row["tokens"]) for row in report()["documents"]] == [("sub/a.pdf", 3, 48)]
    assert parse("in") == parse("in/sub") == parse("in/sub/a.pdf") == []
    assert "Corrections were kept in 1 document" in parse.done.stderr
    monkeypatch.setenv("PDF_DPI", "150")
    assert (parse("in"), parse("in"), markdown_files(), copies()) == ([1, 3], [], {"sub/a.pdf.md": CORRECTED}, {})
    assert (parse("in", "--again"), markdown_files()) == ([1, 2, 3], {"sub/a.pdf.md": coded_text([1, 2, 3])})


def test_a_file_that_is_read_again_by_its_name_outlasts_a_run_of_its_folder(parse):
    parse("in")
    assert parse("in/sub/a.pdf", "--prompt", "Look") == [1, 2, 3]
    assert parse("in") == parse("in", "--structure") == parse("in") == []
    assert list(markdown_files().items()) == [("sub/a.pdf.md", coded_text([1, 2, 3]).replace("code", "better"))]
    assert parse("in/sub/a.pdf") == [1, 2, 3]


def test_pages_add_up_and_the_whole_reads_only_the_rest(parse):
    assert (parse("in", "--pages", "3"), parse("in", "--pages", "1"), parse("in")) == ([3], [1], [2])
    assert (parse("in", "--pages", "2"), markdown_files()) == ([], {"sub/a.pdf.md": coded_text([1, 2, 3])})


def test_a_reading_that_fails_leaves_the_stored_page_and_is_tried_again(parse, engine):
    parse("in")
    good, engine.answer = engine.answer, lambda each: Reply(status=400) if read_bars(each) == "code 2" else "new"
    parse("in", "--pages", "2", "--prompt", "Look", exit_code=1)
    assert "page 2 came out worse" in parse.done.stderr
    assert markdown_files()["sub/a.pdf.md"] == coded_text([1, 2, 3])
    parse("in", "--max-tokens", "99", exit_code=1)
    assert markdown_files()["sub/a.pdf.md"] == "new\n\ncode 2\n\nnew"
    engine.answer = good
    assert parse("in", "--max-tokens", "99") == [2]


def test_other_outputs_cost_no_reading_and_equal_those_of_a_fresh_run(parse, engine):
    table = "<table><tr><td>Port</td><td>20*30*40</td></tr><tr><td>Riga</td><td>12</td></tr></table>"
    engine.answer = lambda each: f"## Part\n\n{read_bars(each)} of <name>\n\n{table}"
    outputs = [
        "--structure",
        "--tables",
        "--chunks",
        "--pdf",
        "--table-format",
        "markdown",
        "--headers-footers",
        "markdown",
    ]
    parse("in", "--confidence")
    assert parse("in", "--rotate", "0", "--no-check-ink") == parse("in", *outputs) == []
    run("parse", "in", "-o", "fresh", *outputs)
    assert sorted(path.name for path in Path("out/sub").rglob("*")) == sorted(
        path.name for path in Path("fresh/sub").rglob("*")
    )
    for name in ("a.pdf.md", "a.pdf.chunks.jsonl", "a.pdf.tables/table1.csv"):
        assert Path("out/sub", name).read_bytes() == Path("fresh/sub", name).read_bytes()
    assert (parse("in", "--headers-footers", "skip"), copies()) == ([1, 2, 3], {})


def test_a_servers_settings_count_and_figures_outlast_a_correction(parse, engine):
    boxes.record("boxes", [boxes.region((0, 0, 1000, 1000)), boxes.region((0, 300, 300, 500), "image")])
    settings = {"ENGINE_URL": engine.url, "LAYOUT_MODEL": Path("boxes").absolute()}
    with HttpServer(**settings) as server:
        parse("in", "--endpoint", server.url)
        assert parse("in", "--endpoint", server.url, "--pages", "2", "--max-tokens", "99") == [2]
        assert len(list(Path("out/sub/a.pdf.figures").iterdir())) == markdown_files()["sub/a.pdf.md"].count("![]") == 3
        Path("out/sub/a.pdf.figures/page3_region1.jpg").unlink()
        assert parse("in", "--endpoint", server.url) == [3]
    with HttpServer(**settings, PDF_DPI=150) as server:
        assert parse("in", "--endpoint", server.url) == [1, 3]


def test_an_edit_stays_until_the_result_changes_and_is_then_kept_as_a_copy(parse):
    parse("in")
    Path("out/sub/a.pdf.md").write_text("my own words")
    assert (parse("in", "--chunks"), markdown_files(), copies()) == ([], {"sub/a.pdf.md": "my own words"}, {})
    parse("in", "--pages", "2", "--prompt", "Look")
    assert (markdown_files()["sub/a.pdf.md"], copies()) == (CORRECTED, {"a.pdf.md": "my own words"})
    assert "replaced: sub/a.pdf.md: it was edited" in parse.done.stderr
    Path("out/sub/a.pdf.json").write_text("{ spoilt")
    assert (parse("in"), copies()["a.pdf.json"]) == ([1, 2, 3], "{ spoilt")


def test_the_result_of_another_file_of_the_same_name_is_kept_as_a_copy(parse):
    write("other/sub/a.pdf", coded_pdf([9]))
    parse("in")
    parse("other")
    assert (markdown_files()["sub/a.pdf.md"], copies()["a.pdf.md"]) == ("code 9", coded_text([1, 2, 3]) + "\n")
    assert "another file of the same name" in parse.done.stderr


def test_extracting_some_pages_keeps_a_copy_of_the_whole(parse, engine):
    engine.answer = lambda each: json.dumps({"rows": [read_bars(each)]})
    Path("schema.json").write_text('{"rows": [""]}')
    for pages in ([], [], ["--pages", "2"]):
        run("extract", "in", "-o", "out", "--schema", "schema.json", "--no-evidence", *pages)
    assert (len(engine.questions), len(json.loads(copies()["a.pdf.extract.json"])["data"]["rows"])) == (4, 3)


def test_a_second_run_into_a_folder_in_use_stops(parse, engine):
    engine.answer = lambda _: Reply(delay=600)
    with started("parse", "in", "-o", "out") as first:
        eventually(lambda: engine.open == 3)
        parse("in", exit_code=2)
        first.kill()
    assert f"in use by another run, process {first.pid}" in parse.done.stderr
    engine.answer = read_bars
    assert parse("in") == [1, 2, 3]
