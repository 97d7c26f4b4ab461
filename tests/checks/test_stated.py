"""What a PDF states outright: strikes, links, a form's values and footnotes."""

import base64
import io
import json
import zipfile
from pathlib import Path

import cmarkgfm
import pypdf
import pypdfium2 as pdfium
import pytest
from cmarkgfm.cmark import Options
from pypdf.annotations import Highlight
from pypdf.generic import ArrayObject, FloatObject, NameObject
from reportlab.lib.utils import ImageReader

from stand_ins import contract
from stand_ins.contract import ADDRESS, NOTE, REMARK, Line
from stand_ins.engine import Reply
from stand_ins.pages import data_url, pdf
from tests.commands import markdown_files, run, write
from tests.printed_page import read
from tests.rig import codes

WHOLE = [(0, 0, 1000, 1000)]
CLAUSE = "The carrier shall not be liable"


def parse(rig, content, text, **fields):
    """The model refuses every second look."""
    return read(rig, data_url(content), text, Reply(status=400), boxes=WHOLE, **fields)


def page(*pieces, more=lambda canvas: None, **font):
    def paint(canvas):
        line = Line(canvas, 672, **font)
        for each in pieces:
            line.add(each) if isinstance(each, str) else line.add(each[0], **each[1])
        more(canvas)

    return pdf(paint)


def clause(**how):
    return page("The carrier shall ", ("not", how), " be liable")


@pytest.fixture
def agreement(rig):
    def run(**fields):
        return parse(rig, contract.as_pdf(), "\n\n".join(contract.AS_READ), **fields)

    return run


def test_the_markdown_says_what_the_contract_says(agreement):
    result = agreement()
    assert result["markdown"].split("\n\n") == [
        "Agreement on carriage",
        "The carrier shall ~~not~~ be liable for late delivery. The fee is ~~900~~ 750 for each month.",
        f"Goods arrive within ten days[^1] of the order, as our [price list]({ADDRESS}) says.",
        "☐ I agree to receive offers by email",
        "☑ I have read the terms",
        f"Remarks: {REMARK}",
        f"[^1]: {NOTE}",
    ]
    assert (result["verdict"], result["warnings"]) == ("verified", [])
    assert [(each["name"], each["type"], each["value"], each["page"]) for each in result["form_fields"]] == [
        ("offers", "checkbox", False, 1),
        ("terms", "checkbox", True, 1),
        ("remarks", "text", REMARK, 1),
    ]


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_page_that_is_not_upright_states_the_same(rig, agreement, turn):
    document = pdfium.PdfDocument(contract.as_pdf())
    document[0].set_rotation(turn)
    document.save(file := io.BytesIO())
    assert parse(rig, file.getvalue(), "\n\n".join(contract.AS_READ))["markdown"] == agreement()["markdown"]


@pytest.mark.parametrize("structure", [False, True])
def test_the_word_file_has_strikes_a_link_and_a_real_footnote(agreement, structure):
    files = agreement(formats=["docx"], structure=structure)["files"]
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(next(iter(files.values())).partition(",")[2]))) as archive:
        body, notes, links = (
            archive.read(f"word/{each}").decode()
            for each in ("document.xml", "footnotes.xml", "_rels/document.xml.rels")
        )
    assert (body.count("<w:strike/>"), body.count("<w:footnoteReference "), body.count("<w:hyperlink ")) == (2, 1, 1)
    assert (NOTE in notes, NOTE in body, "oMath" in body, ADDRESS in links) == (True, False, False, True)


def test_a_chunk_carries_the_note_that_it_cites(agreement):
    chunks = [each["text"] for each in agreement(chunks={"max_chars": 200})["chunks"]]
    assert len(chunks) > 2
    assert [NOTE in each for each in chunks] == ["ten days[^1]" in each for each in chunks]


@pytest.mark.parametrize("size", [7, 12, 28])
@pytest.mark.parametrize("font", ["LiberationSerif-Regular.ttf", "LiberationSans-Regular.ttf"])
@pytest.mark.parametrize(
    ("height", "is_struck"), [(0.22, True), (0.36, True), (-0.1, False), (0, False), (0.85, False)]
)
def test_only_a_line_through_a_word_strikes_it(rig, size, font, height, is_struck):
    result = parse(
        rig, page("The carrier shall ", ("not", {"line_at": height}), " be liable", size=size, font=font), CLAUSE
    )
    assert (result["markdown"], codes(result)) == (CLAUSE.replace("not", "~~not~~" if is_struck else "not"), [])


@pytest.mark.parametrize(("kind", "expected"), [("StrikeOut", "~~not~~"), ("Underline", "not"), ("Highlight", "not")])
def test_of_annotations_only_a_strike_strikes(rig, kind, expected):
    left, bottom, right, top = 155, 669, 171, 682
    corners = ArrayObject(map(FloatObject, (left, top, right, top, left, bottom, right, bottom)))
    annotation = Highlight(rect=(left, bottom, right, top), quad_points=corners)
    annotation[NameObject("/Subtype")] = NameObject(f"/{kind}")
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(clause()))
    writer.add_annotation(0, annotation)
    writer.write(file := io.BytesIO())
    assert parse(rig, file.getvalue(), CLAUSE)["markdown"] == CLAUSE.replace("not", expected)


def test_a_rule_across_the_page_strikes_nothing_and_is_a_doubt(rig):
    result = parse(rig, page(CLAUSE, more=lambda canvas: canvas.line(20, 675, 590, 675)), CLAUSE)
    assert (result["markdown"], codes(result)) == (CLAUSE, ["strike_unsure"])


def test_hidden_text_over_a_scan_is_never_struck(rig):
    picture = pdfium.PdfDocument(clause(line_at=0.3))[0].render(2.5).to_pil()

    def paint(canvas):
        Line(canvas, 672).add(CLAUSE)
        canvas.drawImage(ImageReader(picture), 0, 0, 612, 792)

    assert "~" not in parse(rig, pdf(paint), CLAUSE)["markdown"]


def test_a_word_that_was_changed_in_a_draft_is_struck_in_part(rig):
    content = page("Pay within ", ("thirty", {"line_at": 0.3}), "sixty days")
    assert parse(rig, content, "Pay within thirtysixty days")["markdown"] == "Pay within ~~thirty~~sixty days"


def test_a_struck_word_that_the_model_leaves_out_is_not_silent(rig):
    assert parse(rig, clause(line_at=0.3), "The carrier shall be liable")["verdict"] == "review"


def test_a_strike_that_the_model_writes_is_not_doubled(rig):
    assert parse(rig, clause(line_at=0.3), CLAUSE.replace("not", "~~not~~"))["markdown"].count("~") == 4


def test_a_struck_cell_is_struck_in_its_table(rig):
    content = page("Rope        ", ("49.00", {"line_at": 0.3}), "        38.90")
    result = parse(rig, content, "<table><tr><td>Rope</td><td>49.00</td><td>38.90</td></tr></table>", label="table")
    assert "<td><del>49.00</del></td><td>38.90</td>" in result["markdown"]


@pytest.mark.parametrize(("fee", "has_evidence"), [(750, True), (900, False)])
def test_a_struck_number_is_no_evidence(rig, fee, has_evidence):
    rig.engine.answer = lambda question: f'{{"fee": {fee}}}' if "fee" in question.prompt else "The fee is 900 750 now"
    content = page("The fee is ", ("900", {"line_at": 0.3}), " 750 now")
    result = rig.parse(data_url(content), schema={"type": "object", "properties": {"fee": {"type": "number"}}})
    assert (bool(result["evidence"]["/fee"]), result["verdict"]) == (
        has_evidence,
        "verified" if has_evidence else "review",
    )


@pytest.mark.parametrize(
    ("address", "is_live"),
    [
        ("mailto:office@example.org", True),
        ("HTTP://example.org/a_(b) c", True),
        ('https://example.org/"><script>', True),
        ("javascript:alert(1)", False),
        ("file:///etc/passwd", False),
    ],
)
def test_only_web_and_mail_addresses_are_live(rig, address, is_live):
    markdown = parse(rig, clause(link=address), CLAUSE)["markdown"]
    page_html = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
    assert (page_html.count("<a "), "<script" in page_html) == (is_live, False)
    assert address[:14] in markdown


@pytest.mark.parametrize("written", ["", "☐ ", "☑ ", "[x] ", "$\\square$ "])
@pytest.mark.parametrize("is_on", [False, True])
def test_a_box_has_its_true_state_whatever_the_model_wrote(rig, written, is_on):
    def box(canvas):
        canvas.acroForm.checkbox(name="consent", x=52, y=670, size=12, checked=is_on, fillColor=None)

    result = parse(rig, page("We may write to you", more=box), f"{written}We may write to you")
    assert (result["markdown"], codes(result)) == (f"{'☑' if is_on else '☐'} We may write to you", [])


def test_a_group_of_radio_buttons_is_one_field(rig):
    def buttons(canvas):
        for x, value in ((150, "Yes"), (230, "No")):
            canvas.acroForm.radio(
                name="member", value=value, selected=value == "No", x=x, y=670, size=12, fillColor=None
            )
            Line(canvas, 672, x=x + 16).add(value)

    result = parse(rig, page("Member:", more=buttons), "Member: Yes No")
    assert result["markdown"] == "Member: ☐ Yes ☑ No"
    assert [(each["type"], each["value"]) for each in result["form_fields"]] == [("radio", "No")]


@pytest.mark.parametrize("mark", ["1", "¹", " $^{1}$", "<sup>1</sup>", "", " 1", "[1]"])
def test_a_footnote_is_tied_however_the_model_spells_its_mark(rig, mark):
    def note(canvas):
        line = Line(canvas, 76, size=9)
        line.add("1", raised=True)
        line.add(f" {NOTE}")

    content = page("Within ten days", ("1", {"raised": True}), " of the order", more=note)
    result = parse(rig, content, f"Within ten days{mark} of the order\n\n1 {NOTE}")
    assert (result["markdown"], codes(result)) == (f"Within ten days[^1] of the order\n\n[^1]: {NOTE}", [])


@pytest.mark.parametrize("printed", ["2,3", "2, 3"])
@pytest.mark.parametrize("mark", ["2,3", "²,³", "², ³", " $^{2,3}$", " $^{2, 3}$", "<sup>2,3</sup>", ""])
def test_a_mark_may_cite_two_notes_and_leaves_a_power_alone(rig, printed, mark):
    def notes(canvas):
        for label, y in (("2", 90), ("3", 76)):
            line = Line(canvas, y, size=9)
            line.add(label, raised=True)
            line.add(f" {NOTE}")

    content = page("Late fees", (printed, {"raised": True}), " apply to 40 m", ("2", {"raised": True}), more=notes)
    result = parse(rig, content, f"Late fees{mark} apply to 40 m²\n\n2 {NOTE}\n\n3 {NOTE}")
    expected = f"Late fees[^2],[^3] apply to 40 m²\n\n[^2]: {NOTE}\n\n[^3]: {NOTE}"
    assert (result["markdown"], codes(result)) == (expected, [])


def test_a_power_with_no_note_is_no_footnote(rig):
    result = parse(rig, page("The hall has 40 m", ("2", {"raised": True}), " of floor"), "The hall has 40 m² of floor")
    assert result["markdown"] == "The hall has 40 m² of floor"


def test_a_lone_capital_that_the_text_lacks_is_not_silent(rig):
    assert parse(rig, page("The terms of Annex B apply"), "The terms of Annex apply")["verdict"] == "review"


def test_a_stored_result_keeps_all_of_it_through_a_correction_and_new_outputs(engine, checking):
    write("in/c.pdf", contract.as_pdf())
    engine.answer = lambda _: "\n\n".join(contract.AS_READ)
    run("parse", "in", "-o", "out")
    before = markdown_files()["c.pdf.md"]
    assert run("fix", "out/c.pdf.json", "The carrier", "Our own carrier").returncode == 0
    run("parse", "in", "-o", "out", "--formats", "text")
    assert markdown_files()["c.pdf.md"] == before.replace("The carrier", "Our own carrier")
    assert ("~~not~~" in before, len(engine.questions)) == (True, 1)
    assert len(json.loads(Path("out/c.pdf.json").read_text())["form_fields"]) == 3


def test_a_stream_has_the_same(rig, agreement):
    whole = agreement()
    rig.answers("\n\n".join(contract.AS_READ))
    (streamed,) = rig.stream({"url": data_url(contract.as_pdf()), "stream": True})[0]["pages"]
    assert (streamed["markdown"], streamed["form_fields"]) == (whole["markdown"], whole["form_fields"])
