"""The searchable PDF, as poppler, PDFium, pypdf and qpdf read it."""

import base64
import io
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pypdf
import pypdfium2 as pdfium
import pytest
import requests
from PIL import Image, ImageDraw, ImageFont, ImageOps
from reportlab.lib.utils import ImageReader

from ocr_worker.client import Client
from ocr_worker.documents.pdf_objects import add_object, pdf_object
from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.fonts import image_font
from stand_ins.pages import data_url, file_bytes, paragraph, pdf
from stand_ins.printed import is_on, printed_pages, prose
from tests.commands import run
from tests.pdf_readers import poppler, texts
from tests.rig import Rig, codes

LINES = [" ".join(prose(seed, 9)) for seed in range(4)]
TEXT = " ".join(LINES)
TYPESET = pdf(lambda canvas: paragraph(canvas, LINES, 100))
PIXELS, (PRINTED,) = next(printed_pages(TYPESET))
SCAN = Image.fromarray(PIXELS)


@pytest.fixture
def rig(module_rig, program):
    program("qpdf"), program("pdftotext")
    module_rig.reset()
    module_rig.answers(TEXT)
    module_rig.boxes([region(PRINTED.box)])
    return module_rig


def scan_pdf(*more, pages=1, **options):
    def paint(canvas):
        canvas.drawImage(ImageReader(SCAN), 0, 0, 612, 792)
        for each in more:
            each(canvas)

    return pdf(*[paint] * pages, **options)


def edited(content, change):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(content))
    change(writer)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def searchable(rig, content, password="", **fields):
    result = rig.parse(data_url(content), pdf=True, password=password, **fields)
    assert "words" not in result["layout_json"][0][0]
    return checked(rig, result["pdf"], password)


def checked(rig, url, password=""):
    (path := rig.folder / "out.pdf").write_bytes(data := base64.b64decode(url.partition(",")[2]))
    check = subprocess.run(["qpdf", "--check", f"--password={password}", path], capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr
    return data


def drawn(data, page=0, password=None):
    return np.asarray(pdfium.PdfDocument(data, password=password)[page].render().to_pil().convert("L"), int)


def assert_words_are_on_their_ink(data):
    page = ElementTree.fromstring(poppler(data, "-bbox")).find(".//{*}page")
    size = pdfium.PdfDocument(data)[0].get_size() * 2
    for word, (_, true_box) in zip(page, PRINTED.words, strict=True):
        edges = (float(word.get(key)) for key in ("xMin", "yMin", "xMax", "yMax"))
        assert is_on([1000 * edge / side for edge, side in zip(edges, size, strict=True)], true_box)


def test_a_scan_keeps_its_bytes_and_its_look_and_gains_its_words(rig):
    data = searchable(rig, original := scan_pdf())
    assert data.startswith(original)
    assert np.array_equal(drawn(data), drawn(original))
    assert texts(data) == [TEXT] * 3
    assert_words_are_on_their_ink(data)
    assert len(data) - len(original) < 4000
    assert pypdf.PdfReader(io.BytesIO(data)).metadata == pypdf.PdfReader(io.BytesIO(original)).metadata


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_page_that_is_rotated_and_cropped(rig, degrees):
    turned = SCAN.rotate(degrees, expand=True)
    width, height = (side * 72 / 200 for side in turned.size)
    content = pdf(lambda canvas: canvas.drawImage(ImageReader(turned), 30, 50, width, height), size=(900, 900))

    def crop(writer):
        writer.pages[0].cropbox = pypdf.generic.RectangleObject([30, 50, 30 + width, 50 + height])

    by_the_file = searchable(rig, edited(content, lambda writer: (crop(writer), writer.pages[0].rotate(degrees))))
    by_the_job = searchable(rig, edited(content, crop), rotate=degrees)
    assert texts(by_the_file)[:2] == [TEXT] * 2
    assert_words_are_on_their_ink(by_the_file)
    assert_words_are_on_their_ink(edited(by_the_job, lambda writer: writer.pages[0].rotate(degrees)))


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_a_locked_file_keeps_both_its_passwords(rig, algorithm):
    locked = edited(scan_pdf(), lambda writer: writer.encrypt("user", "owner", algorithm=algorithm))
    data = searchable(rig, locked, "user")
    assert data.startswith(locked)
    assert texts(data, "user") == [TEXT] * 3
    assert pypdf.PdfReader(io.BytesIO(data)).decrypt("owner") == pypdf.PasswordType.OWNER_PASSWORD
    assert np.array_equal(drawn(data, password="user"), drawn(locked, password="user"))
    with pytest.raises(pdfium.PdfiumError):
        pdfium.PdfDocument(data)


def test_text_that_the_file_has_is_not_doubled(rig):
    assert searchable(rig, TYPESET) == TYPESET
    once = searchable(rig, scan_pdf())
    assert texts(searchable(rig, once)) == [TEXT] * 3

    def first_line_unseen(canvas):
        text = canvas.beginText(72, 681)
        text.setFont("Times-Roman", 11)
        text.setTextRenderMode(3)
        text.textOut(LINES[0])
        canvas.drawText(text)

    assert sorted(texts(searchable(rig, scan_pdf(first_line_unseen)))[1].split()) == sorted(TEXT.split())


def test_forms_and_bookmarks_stay_and_headings_become_bookmarks_only_where_there_are_none(rig):
    def own(canvas):
        canvas.acroForm.textfield(name="name", x=300, y=50, width=50, height=10, borderWidth=0)
        canvas.bookmarkPage("start")
        canvas.addOutlineEntry("Its own", "start")

    rig.boxes([region(PRINTED.box, "paragraph_title")])
    reader = pypdf.PdfReader(io.BytesIO(searchable(rig, scan_pdf(own), structure=True)))
    assert (list(reader.get_fields()), [each.title for each in reader.outline]) == (["name"], ["Its own"])
    rig.answers("1 Scope")
    reader = pypdf.PdfReader(io.BytesIO(searchable(rig, scan_pdf(), structure=True)))
    assert [(each.title, float(each.top)) for each in reader.outline] == [("1 Scope", pytest.approx(692, abs=2))]
    assert pypdf.PdfReader(io.BytesIO(searchable(rig, scan_pdf()))).outline == []


def test_pages_that_were_not_asked_for_stay_without_text(rig):
    reader = pypdf.PdfReader(io.BytesIO(searchable(rig, scan_pdf(pages=3), pages="2")))
    assert [bool(page.extract_text().strip()) for page in reader.pages] == [False, True, False]


def test_a_file_with_a_broken_index_is_mended(rig):
    assert texts(searchable(rig, re.sub(rb"startxref\n\d+", b"startxref\n77", scan_pdf()))) == [TEXT] * 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_not_compressed_again_and_stands_upright(rig, orientation):
    exif = Image.Exif()
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = ImageOps.exif_transpose(Image.open(io.BytesIO(file_bytes(SCAN, exif=exif))))
    exif[0x0112] = orientation
    data = searchable(rig, jpeg := file_bytes(stored, "JPEG", exif=exif, dpi=(200, 200)))
    assert jpeg in data
    assert np.abs(drawn(data) - drawn(scan_pdf())).mean() < 0.5
    assert_words_are_on_their_ink(data)


@pytest.mark.parametrize(
    ("mode", "image_format"),
    [("1", "TIFF"), ("L", "PNG"), ("RGB", "PNG"), ("RGB", "WEBP"), ("CMYK", "JPEG"), ("P", "GIF")],
)
def test_any_image_becomes_a_page_that_looks_like_it(rig, mode, image_format):
    image = ImageOps.colorize(SCAN, "navy", "ivory") if mode == "RGB" else SCAN.convert(mode, dither=Image.Dither.NONE)
    data = searchable(rig, file_bytes(image, image_format))
    assert np.abs(drawn(data) - np.asarray(image.convert("L").resize((612, 792)))).mean() < 1.5
    assert texts(data) == [TEXT] * 3
    assert len(data) < 250_000


def test_a_tiffs_frames_and_several_sources_become_pages_in_order(rig):
    tiff = file_bytes(
        SCAN, "TIFF", save_all=True, append_images=[Image.new("L", (500, 400), 255)], compression="tiff_lzw"
    )
    data = checked(rig, rig.run({"urls": [data_url(tiff), data_url(scan_pdf())], "pdf": True})["pdf"])
    assert [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(io.BytesIO(data)).pages] == [
        TEXT,
        "",
        TEXT,
    ]


@pytest.mark.parametrize(
    ("text", "font"),
    [
        ("Новый порт открыт для больших судов", "LiberationSans-Regular.ttf"),
        ("新しい港は今年の春に開きました𠮷", "NotoSansCJK-Regular.ttc"),
        ("새 항구가 올해 봄에 문을 열었습니다", "NotoSansCJK-Regular.ttc"),
        ("הנמל החדש נפתח בתחילת השנה", "LiberationSans-Regular.ttf"),
    ],
)
def test_every_script_can_be_searched_for(rig, fonts, text, font):
    page, shown = Image.new("L", (900, 200), 255), text[::-1] if text.startswith("ה") else text
    ImageDraw.Draw(page).text((40, 60), shown, font=image_font(font, 32, layout_engine=ImageFont.Layout.BASIC))
    rig.boxes([region((0, 0, 1000, 1000))])
    rig.answers(text)
    assert texts(searchable(rig, file_bytes(page)))[:2] == [text] * 2


@pytest.mark.parametrize(
    "answer",
    ["Nothing here is like the print at all, but it can still be found", f"{TEXT} and six more words were added"],
)
def test_words_with_no_box_can_still_be_found(rig, answer):
    rig.answers(answer)
    assert re.sub(" ", "", texts(searchable(rig, scan_pdf()))[1]) == answer.replace(" ", "")


@pytest.fixture(scope="module")
def large_scan():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (1000, 1000), np.uint8))
    return scan_pdf(lambda canvas: canvas.drawImage(ImageReader(noise), -50, -50, 10, 10), pages=5)


@pytest.mark.slow
def test_a_pdf_over_the_result_limit_goes_to_the_bucket_or_in_pieces_or_is_named_as_missing(large_scan, s3):
    with Rig(max_result_mb=0.5) as rig:
        rig.answers(TEXT)
        job = {"url": data_url(large_scan), "pdf": True}
        result = rig.run(job, s3Config=s3[0])
        assert requests.get(result["pdf_url"], timeout=30).content.startswith(large_scan)
        assert "pdf" not in result
        assert result["markdown"].count(TEXT) == 5
        result = rig.run(job)
        assert codes(result) == ["raw_dropped", "pdf_dropped"]
        assert result["complete"] is False
        assert result["pages"] == 5
        pieces = [chunk["pdf"] for chunk in rig.stream(job | {"stream": True}) if chunk["type"] == "pdf"]
        assert len(pieces) > 1
        assert checked(rig, "".join(pieces)).startswith(large_scan)


def test_the_client_builds_the_pdf_itself(rig, platform, large_scan, tmp_path):
    platform.start_worker(ENGINE_URL=rig.url, USE_GLMOCR_SDK="off")
    (tmp_path / "book.pdf").write_bytes(large_scan)
    with Client(platform.url) as client:
        data = checked(rig, client.parse(tmp_path / "book.pdf", pdf=True)["pdf"])
    assert data.startswith(large_scan)
    assert texts(data)[0] == " ".join([TEXT] * 5)
    posted = [body for bodies in platform.queue.posts.values() for body in bodies]
    assert len(posted) > 1
    assert "application/pdf" not in str(posted)
    for _ in range(2):
        done = run("parse", tmp_path, "-o", tmp_path, "--pdf", "--endpoint", platform.url)
        assert done.returncode == 0
        assert "1 complete" in done.stderr
    assert_words_are_on_their_ink((tmp_path / "book.pdf.searchable.pdf").read_bytes())
    assert "-o" in run("parse", tmp_path / "book.pdf", "--pdf").stderr


def old_text(line, mode=3, top=681, then=""):
    def paint(canvas):
        canvas.saveState()
        text = canvas.beginText(72, top)
        text.setFont("Times-Roman", 11)
        text.setTextRenderMode(mode)
        text.textOut(line)
        if then:
            text.setTextRenderMode(0)
            text.textOut(then)
        canvas.drawText(text)
        canvas.restoreState()

    return paint


def in_a_form(canvas):
    if not canvas.hasForm("layer"):
        canvas.beginForm("layer")
        old_text("m1sread")(canvas)
        canvas.endForm()
    canvas.doForm("layer")


def under_the_scan(canvas):
    old_text("m1sread", 0)(canvas)
    canvas.drawImage(ImageReader(SCAN), 0, 0, 612, 792)


@pytest.mark.parametrize("layer", [old_text("m1sread"), in_a_form, under_the_scan], ids=["inline", "form", "covered"])
def test_an_old_invisible_layer_is_replaced_only_on_the_pages_that_were_read(rig, layer):
    source = scan_pdf(layer, pages=2)
    result = rig.parse(data_url(source), pdf=True, pages="1")
    data = checked(rig, result["pdf"])
    assert texts(data) == [f"{TEXT} m1sread"] * 3
    assert codes(result) == ["text_layer_replaced"]
    assert np.array_equal(drawn(data), drawn(source))


def test_visible_text_stays_where_it_is(rig):
    source = scan_pdf(old_text("m1sread"), old_text("unseen ", top=300, then="PAID"), old_text("Stamp", 0, 200))
    data = searchable(rig, source, check_ink=False)
    assert np.array_equal(drawn(data), drawn(source))
    assert [word in texts(data)[0] for word in ("m1sread", "PAID", "Stamp", TEXT)] == [False, True, True, True]


def test_a_page_that_was_not_read_whole_keeps_its_old_layer_and_says_so(rig):
    rig.answers(Reply(TEXT, "length"))
    result = rig.parse(data_url(scan_pdf(old_text("m1sread"))), pdf=True)
    assert "text_layer_kept" in codes(result)
    assert "m1sread" in texts(checked(rig, result["pdf"]))[1]


@pytest.mark.parametrize(("gap", "degrees"), [(0.1, 0), (0.25, 2), (0.25, -3)], ids=["tight", "skewed", "skewed back"])
def test_copied_text_has_its_spaces_and_its_order(rig, gap, degrees):
    def paint(canvas):
        canvas.rotate(degrees)
        for number, line in enumerate(LINES):
            canvas.setFont("Times-Roman", 13)
            canvas.drawString(90, 600 - 22 * number, line, wordSpace=13 * (gap - 0.25))

    rig.boxes([region((50, 150, 950, 400))])
    scan = pdfium.PdfDocument(pdf(paint))[0].render(2.5).to_pil()
    assert texts(searchable(rig, file_bytes(scan)))[:2] == [TEXT] * 2


def test_a_signature_that_will_not_validate_is_named(rig):
    def sign(writer):
        value = {"Type": "/Sig", "Contents": pypdf.generic.ByteStringObject(b"0123"), "ByteRange": [0, 1, 2, 3]}
        field = add_object(writer, {"FT": "/Sig", "T": "Signature", "V": value})
        writer.root_object.update(pdf_object({"AcroForm": {"Fields": [field], "SigFlags": 3}}))

    assert codes(rig.parse(data_url(edited(scan_pdf(), sign)), pdf=True)) == ["signature_invalidated"]
    assert codes(rig.parse(data_url(edited(TYPESET, sign)), pdf=True)) == []


@pytest.mark.parametrize(("streams", "marker"), [("disable", b"\nxref\n"), ("generate", b"/XRef")])
def test_the_update_has_the_kind_of_index_that_the_file_has(rig, streams, marker):
    (path := rig.folder / "in.pdf").write_bytes(scan_pdf())
    source = subprocess.run(["qpdf", f"--object-streams={streams}", path, "-"], capture_output=True, check=True).stdout
    update = (data := searchable(rig, source)).removeprefix(source)
    assert [each for each in (b"\nxref\n", b"/XRef") if each in update] == [marker]
    assert texts(data) == [TEXT] * 3
