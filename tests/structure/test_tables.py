"""Tables as grids, joined over pages, and written as files."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from ocr_worker.platforms.collector import CHUNK_BYTES
from stand_ins.engine import read_bars
from stand_ins.labelled import ruled_tables
from stand_ins.pages import coded_pdf, data_url
from tests.books import ABOVE, FIRST, FOOT, HEAD, SECOND, TALL, TOP, html, joined, table
from tests.commands import run, write
from tests.github_markdown import shown
from tests.rig import codes


def tables(*pages):
    return joined(*pages, tables=True)["tables"]


def cells(*rows):
    return [row.split("|") for row in rows]


@pytest.mark.parametrize(
    "next_page",
    [
        [table(HEAD, *SECOND)],
        [table("Port|Sh ips|Dues (continued)", *SECOND)],
        [table(*SECOND)],
        [("caption", "Table 1 (continued)", ABOVE), table(HEAD, *SECOND)],
        [("paragraph", "续表", ABOVE), table(*SECOND)],
        [("header", "Report"), ("caption", "Table 1: Traffic", ABOVE), table(HEAD, *SECOND)],
    ],
)
def test_the_parts_of_a_table_join_and_every_row_keeps_its_page(next_page):
    first_page = [("caption", "Table 1: Traffic", ABOVE), table(HEAD, *FIRST), ("footnote", "1 A note.")]
    result = joined(first_page, next_page, tables=True)
    (found,) = result["tables"]
    assert found["caption"] == "Table 1: Traffic"
    assert found["header"] == cells(HEAD)
    assert found["rows"] == cells(*FIRST, *SECOND)
    assert (found["row_pages"], {each["page"] for each in found["origins"]}) == ([1, 1, 2, 2], {1, 2})
    assert [block["type"] for block in result["blocks"] if block["type"] != "header"] == ["table", "footnote"]
    assert "<thead><tr><th>Port</th>" in result["markdown"]


@pytest.mark.parametrize(
    "next_page",
    [
        [table("Name|Age|Salary", "Ada|36|9.50")],
        [table("Port|2024|2025", *SECOND)],
        [table("1|Oslo|open", "2|Riga|shut")],
        [table("Cork|5", "Kiel|6")],
        [table(HEAD, *FIRST)],
        [("caption", "Table 2: Last year", ABOVE), table(HEAD, *SECOND)],
        [("heading", "Last year"), table(HEAD, *SECOND)],
        [table(HEAD, *SECOND, box=(100, 160, 400, 860))],
        [table("Port|Ships|Duos", *SECOND)],
        [table("PORT|Ships|Dues.", *SECOND)],
        [table(HEAD, "Oslo|7|8.50", "Riga|9|0.50")],
        [("paragraph", "Junior Suite", ABOVE), table(HEAD, *SECOND)],
        [("paragraph", "Suite", ABOVE), table(HEAD, *SECOND)],
        [("paragraph", "Suite 400, 12 Main St", ABOVE), table(HEAD, *SECOND)],
        [("paragraph", "Continued", ABOVE), table("Name|Age|Salary", *SECOND)],
        [("header", "Account 2002", TOP), table(HEAD, *SECOND)],
        [table(HEAD, *SECOND), ("page_number", "Page 1 of 1", FOOT)],
    ],
)
def test_a_different_table_stays_apart(next_page):
    assert len(tables([table(HEAD, *FIRST)], next_page)) == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Non-current assets", "Current assets"),
        ("Non-current assets", "Current assets (continued)"),
        ("Table 12: Traffic", "Table 1 (continued)"),
    ],
)
def test_a_different_caption_keeps_tables_apart(first, second):
    pages = [[("caption", caption, ABOVE), table(HEAD, *rows)] for caption, rows in ((first, FIRST), (second, SECOND))]
    assert [each["caption"] for each in tables(*pages)] == [first, second]


@pytest.mark.parametrize("tag", ["td", "th"])
@pytest.mark.parametrize(
    ("first", "second"), [("-500.00", "+500.00"), ("1.50", "150.00"), ("49.00", "49.00"), ("49", "49")]
)
def test_a_ledgers_first_row_is_no_header_and_is_never_lost(first, second, tag):
    def ledger(amount, *rows):
        cells = "".join(f"<{tag}>{each}</{tag}>" for each in ("02.03.2026", "Refund", amount))
        return [("table", html(*rows).replace("<table>", f"<table><tr>{cells}</tr>"), TALL)]

    found = tables(ledger(first, "03.03.2026|Seed|41.00"), ledger(second, "09.03.2026|Wire|8.10"))
    assert [row[2] for each in found for row in each["header"] + each["rows"]] == [first, "41.00", second, "8.10"]
    assert not any(each["header"] for each in found) or (tag, first) == ("th", "49")


@pytest.mark.parametrize("values", [("Maria Schmidt", "Mario Schmidt"), ("☑ Yes ☐ No", "☐ Yes ☑ No"), ("Ada", "Ada")])
def test_each_form_is_a_table_of_its_own(values):
    forms = [(f"Name of applicant|{value}", "City|Ulm", f"Age|3{index}") for index, value in enumerate(values)]
    assert [each["rows"] for each in tables(*([table(*form)] for form in forms))] == [cells(*form) for form in forms]


@pytest.mark.parametrize("tag", ["td", "th"])
def test_a_header_alone_at_the_foot_of_a_page_joins_its_rows(tag):
    header = ("table", html(HEAD).replace("td>", f"{tag}>"), (100, 820, 900, 860))
    assert [(each["header"], each["rows"]) for each in tables([header], [table(*FIRST)])] == [
        (cells(HEAD), cells(*FIRST))
    ]


def test_cells_are_read_as_a_browser_reads_them():
    text = (
        "<table><tr><td><del>100</del>80<td>12<p>34</p><td><b>1</b>00<tr><td>H<sub>2</sub>O<td>10<sub>2</sub></table>"
    )
    result = joined([("table", text)], tables=True)
    assert result["tables"][0]["rows"] == cells("~~100~~ 80|12\n34|100", "H2O|10_2|")
    assert codes(result) == []


def test_a_span_ends_with_its_table():
    first = html(HEAD, *FIRST).replace("<td>Riga", '<td rowspan="999">Riga')
    assert tables([("table", first, TALL)], [table(*SECOND)])[0]["rows"] == cells(*FIRST, *SECOND)


@pytest.mark.parametrize(
    ("last", "rest", "mended"),
    [
        ("2|Toner for the inter-|9.00", "|national office|", "2|Toner for the international office|9.00"),
        ("2|Acme Inc,|9.00", "|Balance brought forward|", None),
        ("2|更换仓库的屋顶以及配|9.00", "|套的排水管|", "2|更换仓库的屋顶以及配套的排水管|9.00"),
        ("2|柴油|9.00", "|办公用品|", None),
        ("2|Toner|9.00", "|Services|", None),
        ("2|Toner for|9.00", "|the office|4.00", None),
    ],
)
def test_a_split_row_is_mended_only_where_that_is_certain(last, rest, mended):
    head = "No.|Item|Sum"
    (found,) = tables([table(head, "1|Paper|5.00", last)], [table(head, rest, "3|Pens|1.00")])
    assert found["rows"][1:-1] == (cells(mended) if mended else cells(last, rest))
    assert found["row_pages"][:2] == [1, 1]


def test_merged_cells_are_spread_out_and_keep_a_table_in_html():
    text = (
        '<table><tr><td rowspan="2">Port</td><td colspan="2">Ships</td></tr><tr><td>In</td><td>Out</td></tr>'
        '<tr><td rowspan="2">A &amp; B</td><td>10<sup>2</sup></td><td>a<br>b</td></tr><tr><td><x></td></tr></table>'
    )
    result = joined([("table", text)], tables=True, table_format="markdown")
    assert result["tables"][0]["header"] == cells("Port|Ships|Ships", "Port|In|Out")
    assert result["tables"][0]["rows"] == cells("A & B|10^2|a\nb", "A & B|<x>|")
    assert result["markdown"].startswith('<table><thead><tr><th rowspan="2">')


def test_a_pipe_table_shows_its_cells_with_or_without_structure():
    text = "<table><tr><th>a|b</th><th>Size</th></tr><tr><td>&lt;x&gt;</td><td>2*3*4</td></tr></table>"
    for structure in (True, False):
        result = joined([("table", text)], structure=structure, table_format="markdown")
        assert (result["markdown"][0], shown(result["markdown"])) == ("|", "a|b Size <x> 2*3*4")
        assert result["layout_json"][0][0]["content"] == text


def test_names_with_their_values_have_no_header():
    assert tables([table("Name|Ada", "City|Ulm")])[0]["header"] == []


@pytest.mark.parametrize(
    "text",
    [
        "<table><tr><td>cut",
        "<table><tr><td><table><tr><td>a</td></tr></table></td></tr></table>",
        "<table>stray<tr><td>a</td></tr></table>",
        '<table><tr><td colspan="99999999">a</td></tr></table>',
        "Port Ships",
        pytest.param(f"<table>{'<tr><td rowspan=999 colspan=500>a</td></tr>' * 200}</table>", id="huge spans"),
    ],
)
def test_a_malformed_table_stays_as_it_came_with_a_warning(text):
    result = joined([("table", text)], tables=True)
    assert result["markdown"].startswith(text)
    assert result["tables"] == []
    assert codes(result) == ["table_malformed"]


@pytest.mark.parametrize(("name", "pages"), [("schools.pdf", 5), ("mednine.pdf", 4)])
def test_public_tables_come_out_as_one(shared, name, pages):
    (found,) = tables(*ruled_tables(shared / "structure" / name))
    assert set(found["row_pages"]) == set(range(1, pages + 1))


def test_a_table_too_large_for_a_stream_chunk_comes_in_pieces(rig):
    rig.engine.answer = lambda question: html(
        HEAD, *(f"{read_bars(question)} {'x' * 3000}|{row}|1" for row in range(90))
    )
    chunks = rig.stream({"url": data_url(coded_pdf(range(5))), "layout": False, "tables": True, "stream": True})
    pieces = [each for each in chunks if each["type"] == "tables"]
    assert max(len(json.dumps(each)) for each in chunks) <= CHUNK_BYTES
    assert len(pieces) == pieces[0]["parts"] > 1
    assert len(json.loads("".join(each["json"] for each in pieces))["rows"]) == 450


def test_the_command_writes_tables_as_printed_and_chunks_as_json_lines(engine):
    rows = {"code 1": "=SUM(A1)|007|-1,50", "code 2": "Tromsø|1e5|+47 55"}
    engine.answer = lambda question: html(HEAD, rows[read_bars(question)])
    write("a.pdf", coded_pdf([1, 2]))
    assert run("parse", "a.pdf", "-o", "out", "--structure", "--tables", "--chunks").returncode == 0
    with Path("out/a.pdf.tables/table1.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == cells(HEAD, "'=SUM(A1)|007|-1,50", "Tromsø|1e5|+47 55")
    (sheet,) = openpyxl.load_workbook("out/a.pdf.tables.xlsx")
    assert [[cell.value for cell in row] for row in sheet] == cells(HEAD, *rows.values())
    assert {cell.data_type for row in sheet for cell in row} <= {"s", "inlineStr"}
    (stored,) = map(json.loads, Path("out/a.pdf.chunks.jsonl").read_text().splitlines())
    assert stored["pages"] == [1, 2]
    printed = json.loads(run("parse", "a.pdf", "--chunks").stdout)
    assert stored == printed | {"id": stored["id"], "source": str(Path("a.pdf").resolve())}
    assert run("parse", "a.pdf", "-o", "out").returncode == 0
    assert sorted(path.name for path in Path("out").glob("a.pdf*") if path.is_file()) == ["a.pdf.json", "a.pdf.md"]


@pytest.mark.parametrize("odd", ["\0", "\x1b", "\x0c", "\x85", "&#0;", "&amp;amp;lt;", "\ufffe"])
def test_an_odd_character_in_one_cell_costs_no_table_its_file(engine, odd):
    engine.answer = lambda _: f"{html(HEAD, f'Os{odd}lo|3|1.50')}\n\nAnd:\n\n{html('Name|Age', 'Ada|36')}"
    write("a.png", 1)
    assert run("parse", "a.png", "-o", "out", "--tables", "--no-check-ink").returncode == 0
    first, second = (each.read_text("utf-8-sig") for each in sorted(Path("out/a.png.tables").iterdir()))
    assert "lo,3,1.50" in first.replace('"', "")
    assert "Ada,36" in second


@pytest.mark.parametrize(("header", "count"), [("Ledger, sheet {}", 1), ("Invoice 10{}", 2)])
def test_a_header_that_counts_the_sheets_keeps_no_parts_apart_and_stays(header, count):
    pages = (
        [("header", header.format(41 + index), TOP), table(HEAD, *rows)] for index, rows in enumerate((FIRST, SECOND))
    )
    result = joined(*pages, tables=True, structure=True)
    assert len(result["tables"]) == count
    assert header.format(42) in result["markdown"]
