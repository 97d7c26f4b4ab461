"""Chunks for a search index."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.client import Client
from stand_ins.pages import coded_image, data_url, file_bytes, sentence
from stand_ins.platform import ROOT
from tests.books import HEAD, OPEN, books, joined, own_words, table


def chunks(*pages, most=2000, **options):
    return joined(*pages, chunks={"max_chars": most}, structure=False, **options)["chunks"]


def test_chunks_follow_sections_and_carry_their_headings():
    found = chunks(
        [("title", "Report"), "Summary.", ("heading", "1 Scope"), ("heading", "1.1 Aims"), OPEN],
        ["the customs.", ("heading", "2 Method"), "We count."],
    )
    assert [(each["text"], each["headings"], each["pages"]) for each in found] == [
        ("# Report\n\nSummary.", ["Report"], [1]),
        (f"## 1 Scope\n\n### 1.1 Aims\n\n{OPEN} the customs.", ["Report", "1 Scope", "1.1 Aims"], [1, 2]),
        ("## 2 Method\n\nWe count.", ["Report", "2 Method"], [2]),
    ]


@pytest.mark.parametrize("table_format", ["html", "markdown"])
def test_each_piece_of_a_table_has_the_header_whole_rows_and_only_its_own_place(table_format):
    pages = [[table(HEAD, *(f"Port {page}-{row}|{row}|1.50" for row in range(30)))] for page in (1, 2)]
    found = chunks(*pages, most=400, table_format=table_format)
    assert [name for each in found for name in re.findall(r"Port \d-\d+", each["text"])] == [
        f"Port {page}-{row}" for page in (1, 2) for row in range(30)
    ]
    for each in found:
        assert each["text"].count("Dues") == 1
        assert len(each["text"]) <= 400
        assert each["text"].endswith(("</tr></tbody></table>", "1.50 |"))
        assert each["pages"] == sorted({int(page) for page in re.findall(r"Port (\d)", each["text"])})
    first, second = (each["origins"][0]["bbox_2d"] for each in found[:2])
    assert first[1] < first[3] == second[1] < second[3]


def test_only_a_formula_or_a_row_passes_the_limit():
    formula, code = "a + " * 40 + "b", "\n".join(f"x{line} = {line}" for line in range(20))
    regions = [
        f"Let ${formula}$ hold.",
        ("formula", formula),
        table(HEAD, f"{'long ' * 30}|1|2"),
        ("code", code),
        "港口" * 90,
    ]
    texts = [each["text"] for each in chunks(regions, most=100)]
    assert [text[:2] for text in texts if len(text) > 100] == ["$a", "$$", "<t"]
    pieces = [text for text in texts if "```" in text]
    assert [text.count("```") for text in pieces] == [2] * len(pieces)
    assert len(pieces) > 1
    assert "".join(texts).count("港口") >= 89


@given(books(), st.integers(60, 400), st.sampled_from(["html", "markdown"]))
def test_every_word_is_in_one_chunk_that_cites_its_region(book, most, table_format):
    result = joined(*book, chunks={"max_chars": most}, table_format=table_format, tables=True)
    repeatable = own_words(str([each["header"] for each in result["tables"]]))
    repeatable += own_words(" ".join(re.findall(r'rowspan="2">([^<]*)', result["markdown"])))
    found = own_words(" ".join(each["text"] for each in result["chunks"]))
    assert found.keys() == own_words(result["markdown"]).keys()
    assert {word for word, count in found.items() if count > 1} <= repeatable.keys()
    for each in result["chunks"]:
        cited = own_words(" ".join(book[origin["page"] - 1][origin["region"]][1] for origin in each["origins"]))
        assert own_words(each["text"]).keys() - repeatable.keys() <= cited.keys()
        assert len(each["text"]) <= most or re.search(r"^\$\$|<tr|\| --- \|", each["text"])


@pytest.fixture
def client(rig, monkeypatch, tmp_path):
    monkeypatch.setenv("ENGINE_URL", rig.url)
    monkeypatch.setenv("USE_GLMOCR_SDK", "off")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.pdf").write_bytes(file_bytes(coded_image(1)))
    rig.answers("## Scope\n\n" + " ".join(f"{sentence(seed, 7).capitalize()}." for seed in range(9)))
    with Client() as client:
        yield client


def test_the_callers_tokenizer_can_count_the_limit(client):
    found = client.parse("report.pdf", chunks={"max_tokens": 16, "count_tokens": lambda text: len(text.split())})
    assert [len(each["text"].split()) for each in found["chunks"]] == [16, 14, 14, 14, 7]


@pytest.mark.parametrize("chunks", [{"max_chars": 0}, {"max_tokens": 5}, {"size": 5}, "many"])
def test_a_bad_limit_is_refused(rig, chunks):
    assert rig.run({"url": data_url(coded_image(1)), "chunks": chunks})["error"].startswith('invalid_input: "chunks"')


def test_the_recipes_make_langchains_and_llamaindexs_own_documents(client):
    from langchain_core.documents import Document
    from llama_index.core.schema import MetadataMode, TextNode

    names = {"client": client}
    for recipe in re.findall(
        r"```python\n(from l(?:angchain|lama).*?)```", (ROOT / "docs/structure.md").read_text(), re.DOTALL
    ):
        exec(recipe, names)
    (document,), (node,) = names["documents"], names["nodes"]
    assert (type(document), type(node)) == (Document, TextNode)
    assert document.page_content == node.get_content(MetadataMode.NONE)
    assert document.metadata == node.metadata == {"source": "report.pdf", "section": "Scope", "page": 1}
