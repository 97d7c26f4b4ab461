"""`make check-image`: builds our Dockerfile on the stand-in base, and runs the result with no network."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from ocr_worker.checks.witness.weights import obtain
from ocr_worker.errors import SecondReaderUnavailable
from ocr_worker.settings import Settings
from scripts.image.record_base import ROOT
from scripts.image.stand_in import TINY_LAYOUT_REVISION, buildah, download_settings, stand_in_base
from stand_ins.pages import paragraph, pdf, pdf_without_its_font, text_image
from stand_ins.second_reader import second_reader_variables

IMAGE = "localhost/ocr-worker-check"
_MODEL = "ibm-granite/granite-docling-258M"
_BASE = "localhost/ocr-worker-check-base"
# Mounted in the container at /files, and left here afterwards so that you can look at the pictures.
FILES = ROOT / "build/image"
_SHARED = ROOT.parent / "shared"
_DRAW = """
import sys
from pathlib import Path
from PIL import Image
from ocr_worker.rendering.pdf import render_pdf
from ocr_worker.documents.pdf import inspect_pdf
from ocr_worker.documents.source import RenderOptions

for path in map(Path, sys.argv[1:]):
    page = render_pdf(inspect_pdf(path, 0, None, Path("/tmp/copy")), 0, RenderOptions(200, 1900, 250))
    Image.fromarray(page.pixels).save(path.with_suffix(".png"))
"""


def build() -> None:
    # The Dockerfile's steps take their environment from the base.
    base = buildah("from", "--pull-never", stand_in_base())
    buildah("config", *download_settings(), base)
    reader = {}
    try:
        obtain(Settings(), on_gpu=False)
    except SecondReaderUnavailable:
        print("The second reader's own repositories cannot be reached, so another copy stands in for them.")
        for name, folder in second_reader_variables().items():
            buildah("copy", "--quiet", base, folder, f"/models/{name}")
            reader[name] = f"/models/{name}"
    buildah("commit", "--quiet", "--rm", base, _BASE)
    arguments = {
        "BASE_IMAGE": _BASE,
        "MODEL": _MODEL,
        "MODEL_REVISION": "main",
        "LAYOUT_REVISION": TINY_LAYOUT_REVISION,
        **reader,
    }
    print(f"Building the Dockerfile as {IMAGE}.", flush=True)
    flags = [f"--build-arg={name}={value}" for name, value in arguments.items()]
    buildah("build", "--platform", "linux/amd64", "--pull-never", *flags, "-t", IMAGE, ROOT)


def run(container: str, command: Sequence[str], driver: Sequence[str] = (), **settings: str) -> str:
    """What a command prints in the container, whose only network is its own loopback. `driver` shares that."""
    offline = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    flags = [f"--volume={FILES}:/files", *(f"--env={name}={value}" for name, value in settings.items())]
    done = subprocess.run(
        [*offline, *driver, "buildah", "run", "--isolation=chroot", *flags, container, "--", *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(done.stdout, flush=True)
    return done.stdout if done.returncode == 0 else ""


def checks(container: str) -> Iterator[tuple[str, bool]]:
    entry_point = json.loads(buildah("inspect", "--type=image", IMAGE))["OCIv1"]["config"]["Entrypoint"]

    def run_job(job: dict[str, object], **settings: str) -> str:
        return run(container, [*entry_point, "--test_input", json.dumps({"input": job})], (), **settings)

    yield "test_input.json gives its total, 188.50 EUR", "188.50 EUR" in run(container, entry_point)
    # This schema makes the model give a total that is one digit off the print.
    wrong = {"type": "object", "properties": {"total": {"const": "138.50"}}, "required": ["total"]}
    checked = run_job(json.loads((ROOT / "test_input.json").read_text())["input"] | {"schema": wrong})
    yield "the second reader doubts a wrong digit in it", "number_doubted: /total is 138.50" in checked

    fonts = {"japanese.pdf": ("会議は金曜日です", "HeiseiMin-W3"), "cyrillic.pdf": ("Итого к оплате", "ArialMT")}
    for name, (text, font) in fonts.items():
        (FILES / name).write_bytes(pdf_without_its_font(text, font))
    if _SHARED.is_dir():
        for public in ("documents/invoice.pdf", "cases/font-ja.pdf"):
            shutil.copyfile(_SHARED / public, FILES / Path(public).name)
    else:
        (FILES / "invoice.pdf").write_bytes(pdf(lambda canvas: paragraph(canvas, ["The total is $127.50."], 100)))
    scan = text_image(["The ferry leaves the harbour at nine."], (900, 300), paper="ivory", px=36)
    scan.rotate(1, fillcolor="ivory").save(FILES / "scan.jpg")
    driver = [sys.executable, "-m", "scripts.image.over_http", str(FILES / "invoice.pdf"), str(FILES / "scan.jpg")]
    settings = {"SERVE_HTTP": "1", "HTTP_HOST": "127.0.0.1", "API_KEY": "check", "MODEL_NAME": _MODEL}
    lines = run(container, entry_point, driver, **settings).splitlines()
    for start, wanted in (
        ("Mistral's client got", "$127.50"),
        ("The page at / shows", "leaves the harbour"),
        ("ocr-worker check says", "PASS"),
    ):
        yield f"{start} {wanted}", any(line.startswith(start) and wanted in line for line in lines)

    names = [name for name in (*fonts, "font-ja.pdf") if (FILES / name).exists()]
    run(container, [entry_point[0], "-c", _DRAW, *(f"/files/{name}" for name in names)])
    for picture in ((FILES / name).with_suffix(".png") for name in names):
        dark = sum(Image.open(picture).convert("L").histogram()[:128]) if picture.exists() else 0
        yield f"{picture.relative_to(ROOT)} shows characters whose font the PDF does not embed", dark > 1000

    # granite-docling finds its own regions, so it takes GLM-OCR's profile to load the layout model. Its weights
    # are random: with a threshold that no box passes, the page is read whole after one real forward pass.
    text_image(["One line"], (300, 100)).save(FILES / "line.png")
    (FILES / "config.yaml").write_text("pipeline: {layout: {threshold: 1}}")
    output = run_job(
        {"url": "/files/line.png", "max_tokens": 8},
        MODEL_NAME=_MODEL,
        MODEL_PROFILE="glm-ocr",
        SPECULATIVE_CONFIG="off",
        MAX_MODEL_LEN="8192",
        GLMOCR_CONFIG="/files/config.yaml",
    )
    yield "the layout model loads from /models, and runs on the base's torch", "found no region" in output


def main() -> bool:
    needed = ("buildah", "debootstrap", "micromamba", "unshare", "ip", "chromium")
    missing = [name for name in needed if not shutil.which(name)]
    if missing or os.geteuid():
        sys.exit(f"error: this check needs root and these programs: {', '.join(missing) or 'all are there'}.")
    build()
    shutil.rmtree(FILES, ignore_errors=True)
    FILES.mkdir(parents=True)
    container = buildah("from", "--pull-never", IMAGE)
    try:
        outcomes = list(checks(container))
    finally:
        buildah("rm", container)
        buildah("rmi", IMAGE, _BASE)
    for name, passed in outcomes:
        print("pass" if passed else "FAIL", name)
    return all(passed for _, passed in outcomes)


if __name__ == "__main__":
    sys.exit(not main())
