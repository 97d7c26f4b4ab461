import io
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from stand_ins import boxes
from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes, pdf, sentence, text_image
from stand_ins.platform import ROOT
from tests.rig import coded_text, codes

UPRIGHT = text_image(size=(840, 560))


def difference(seen, expected):
    assert seen.size == expected.size
    return np.abs(np.asarray(seen.convert("L"), float) - np.asarray(expected.convert("L"), float)).mean()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "JPEG2000", "GIF", "BMP"])
def test_every_format_arrives_as_the_same_pixels(rig, image_format):
    (seen,) = rig.seen(data_url(UPRIGHT, image_format))
    assert difference(seen, UPRIGHT) < 1


@pytest.mark.parametrize("mode", ["1", "L", "P", "CMYK", "LA", "RGBA"])
def test_every_colour_mode_arrives_as_the_same_pixels(rig, mode):
    (seen,) = rig.seen(data_url(UPRIGHT.convert(mode), "JPEG" if mode == "CMYK" else "PNG"))
    assert difference(seen, UPRIGHT.convert(mode)) < 1


def test_colours_keep_their_order(rig):
    (seen,) = rig.seen(data_url(text_image(paper=(250, 200, 100))))
    assert np.allclose(seen.getpixel((5, 5)), (250, 200, 100), atol=4)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_comes_out_upright(rig, orientation, image_format):
    undo = {
        2: "FLIP_LEFT_RIGHT",
        3: "ROTATE_180",
        4: "FLIP_TOP_BOTTOM",
        5: "TRANSPOSE",
        6: "ROTATE_90",
        7: "TRANSVERSE",
        8: "ROTATE_270",
    }
    stored = UPRIGHT.transpose(Image.Transpose[undo[orientation]]) if orientation > 1 else UPRIGHT
    (exif := Image.Exif())[0x0112] = orientation
    (seen,) = rig.seen(data_url(stored, image_format, exif=exif))
    assert difference(seen, UPRIGHT) < 1


@pytest.mark.parametrize(("white", "image_format"), [(65535, "PNG"), (4095, "PNG"), (65535, "TIFF")])
def test_sixteen_bit_grey_is_scaled_not_clipped(rig, white, image_format):
    page = text_image(size=(840, 560), ink=60, paper=255, mode="L")
    (seen,) = rig.seen(data_url(Image.fromarray((np.asarray(page) / 255 * white).astype(np.uint16)), image_format))
    assert difference(seen, page) < 1


@pytest.mark.parametrize(("ink", "paper"), [("black", "white"), ("white", "black")])
def test_transparent_background_contrasts_with_its_ink(rig, ink, paper):
    transparent = Image.new("RGBA", (840, 560), ink)
    transparent.putalpha(ImageOps.invert(UPRIGHT.convert("L")))
    (seen,) = rig.seen(data_url(transparent))
    assert difference(seen, text_image(size=(840, 560), ink=ink, paper=paper)) < 1


def test_dark_and_light_ink_on_one_transparent_image_both_show(rig):
    image = Image.new("RGBA", (560, 280))
    ImageDraw.Draw(image).rectangle((20, 20, 80, 80), "black")
    ImageDraw.Draw(image).rectangle((120, 20, 180, 80), "white")
    grey = rig.seen(data_url(image))[0].convert("L")
    assert [round(grey.getpixel((x, 50)) / 128) for x in (50, 100, 150)] == [0, 1, 2]


def test_a_fax_gets_square_pixels(rig):
    fax = data_url(UPRIGHT.resize((840, 280)).convert("1"), "TIFF", dpi=(204, 102), compression="group4")
    assert rig.seen(fax)[0].size == (840, 560)


def test_every_tiff_frame_is_a_page_but_a_preview_is_not(rig):
    pages = [coded_image(code) for code in (1, 2, 3)]
    assert rig.parse(data_url(pages[0], "TIFF", save_all=True, append_images=pages[1:]))["markdown"] == coded_text(
        [1, 2, 3]
    )
    pages[1].encoderinfo = {"tiffinfo": {254: 1}}
    assert rig.parse(data_url(pages[0], "TIFF", save_all=True, append_images=pages[1:]))["markdown"] == coded_text(
        [1, 3]
    )
    phone = rig.parse(data_url(coded_image(1), "MPO", save_all=True, append_images=[coded_image(2)]))
    assert (phone["markdown"], codes(phone)) == ("code 1", [])


def test_an_animation_gives_its_first_frame_and_says_so(rig):
    result = rig.parse(data_url(coded_image(1), "GIF", save_all=True, append_images=[coded_image(2)]))
    assert (result["markdown"], codes(result)) == ("code 1", ["frames_ignored"])


def test_a_large_image_shrinks_and_reports_its_own_size(rig):
    result = rig.parse(data_url(text_image(size=(4000, 3000), px=90), "JPEG"))
    assert rig.engine.questions[0].image.size == (1904, 1428)
    assert (result["page_info"][0]["width"], result["page_info"][0]["height"]) == (4000, 3000)
    for size, px, warnings in (
        ((9000, 500), 90, []),
        ((9000, 500), 24, ["downscaled"]),
        ((12000, 2600), 26, ["downscaled"]),
        ((7000, 7000), 16, ["downscaled"]),
        ((4000, 3000), 36, []),
        ((30000, 400), 10, ["downscaled"]),
    ):
        assert codes(rig.parse(data_url(text_image(size=size, px=px, mode="L")), check_ink=False)) == warnings, (
            size,
            px,
        )
    poster = pdf(
        lambda canvas: [canvas.drawString(99, 99 + 14 * line, sentence(line)) for line in range(9)], size=(9000, 6000)
    )
    assert codes(rig.parse(data_url(poster))) == ["downscaled"]


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(rig, progressive):
    whole = file_bytes(coded_image(9), "JPEG", progressive=progressive)
    assert rig.parse(data_url(whole[:-2]))["markdown"] == "code 9"
    assert rig.run(data_url(whole[:-200]))["code"] == "corrupt_document"


def test_a_png_with_megabytes_of_metadata_is_read(rig):
    (metadata := PngImagePlugin.PngInfo()).add_text("XML:com.adobe.xmp", "history " * 2_000_000, zip=True)
    assert rig.parse(data_url(coded_image(9), pnginfo=metadata))["markdown"] == "code 9"


def test_a_long_screenshot_is_cut_between_lines_at_full_width(rig):
    screenshot = data_url(text_image([sentence(line) for line in range(355)], size=(1008, 20000)))
    rig.boxes([boxes.region((0, 0, 1000, 1000))])
    result = rig.parse(screenshot, check_ink=False)
    strips = [np.asarray(question.image.convert("L")) for question in rig.engine.questions]
    assert {strip.shape[1] for strip in strips} == {1008}
    assert min(min(strip[:3].min(), strip[-3:].min()) for strip in strips) > 200
    assert (result["pages"], result["page_info"][0]["height"]) == (1, 20000)
    tops, bottoms = zip(*(region["bbox_2d"][1::2] for region in result["layout_json"][0]), strict=True)
    assert len(tops) > 10
    assert (*tops, 1000) == (0, *bottoms)


@pytest.mark.parametrize("rotate", [90, "180", -90, " 270 "])
def test_rotate_turns_clockwise(rig, rotate):
    assert difference(rig.seen(data_url(UPRIGHT.rotate(int(rotate), expand=True)), rotate=rotate)[0], UPRIGHT) < 1


def test_auto_rotation_finds_up_or_says_that_it_cannot(rig, program):
    program("tesseract")
    page = text_image([sentence(line).capitalize() for line in range(14)], size=(1120, 840))
    assert difference(rig.seen(data_url(page.rotate(90, expand=True)), rotate="Auto")[0], page) < 2
    assert codes(rig.parse(data_url(coded_image(1)), rotate="auto")) == ["rotation_unsure"]


def word_file():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "<w/>")
        archive.writestr("word/embedded.pdf", coded_pdf([1]))
    return file.getvalue()


TIFF = file_bytes(coded_image(1), "TIFF", save_all=True, append_images=[coded_image(2)] * 2, compression="tiff_lzw")
REFUSED = {
    "login page": (b"\n<!DOCTYPE html><title>Sign in</title>", "unsupported_format", "login"),
    "Word file": (word_file(), "unsupported_format", "Convert it to PDF"),
    "S3 error": (b"<?xml version='1.0'?><Error/>", "unsupported_format", "error message"),
    "unknown": (bytes(range(256)), "unsupported_format", "Send a PDF"),
    "empty": (b"", "corrupt_document", "empty"),
    "cut-off JPEG": (file_bytes(UPRIGHT, "JPEG")[:-3000], "corrupt_document", "cut off"),
    "cut-off PNG": (file_bytes(UPRIGHT)[:-3000], "corrupt_document", "cut off"),
    "cut-off WebP": (file_bytes(UPRIGHT, "WEBP")[:-300], "corrupt_document", "cut off"),
    "cut-off TIFF": (TIFF[: len(TIFF) // 2], "corrupt_document", "cut off"),
    "cut-off PDF": (coded_pdf([1, 2])[:1500], "corrupt_document", "cut off"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_gets_its_code_and_its_cause(rig, name):
    content, code, cause = REFUSED[name]
    result = rig.run(data_url(content))
    assert (result["code"], rig.engine.questions) == (code, [])
    assert result["error"].startswith(f"{code}: ")
    assert cause in result["error"]


def test_limits_are_checked_before_the_memory_is_spent(tmp_path):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0))
    (tmp_path / "bomb.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(10**6))))
    (tmp_path / "giant.pdf").write_bytes(coded_pdf([1]).replace(b"0 0 576 200", b"0 0 14400 14400"))
    (tmp_path / "long.pdf").write_bytes(coded_pdf([1] * 11))
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(4_000_000_000)
    script = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (700_000_000,) * 2)
from tests.rig import Rig
with Rig(max_pages=10) as rig:
    for source in sys.argv[1:]:
        result = rig.run(source)
        print(result.get("error") or result["page_info"][0]["width"])
    print(rig.parse(source, pages="2-999999999")["pages"])
"""
    sources = [tmp_path / name for name in ("bomb.png", "giant.pdf", "huge", "long.pdf")]
    run = subprocess.run([sys.executable, "-c", script, *sources], cwd=ROOT, capture_output=True, text=True)
    bomb, giant, huge, long, selected = run.stdout.splitlines()
    assert (giant, selected) == ("3500", "10")
    for error, setting in ((bomb, "MAX_MEGAPIXELS"), (huge, "MAX_DOWNLOAD_MB"), (long, "MAX_PAGES")):
        assert error.startswith("limit_exceeded: ")
        assert setting in error
