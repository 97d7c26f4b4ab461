"""Runs a command that serves HTTP, and uses it through Mistral's client, Chromium and `ocr-worker check`."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import requests
from mistralai.client import Mistral
from playwright.sync_api import expect, sync_playwright

from stand_ins.servers import eventually

URL, KEY = "http://127.0.0.1:8000", "check"
_PATIENCE_MS = 1_200_000


def is_ready() -> bool:
    with contextlib.suppress(requests.ConnectionError):
        return requests.get(f"{URL}/ping", timeout=30).status_code != 204
    return False


def with_mistrals_client(path: Path) -> str:
    client = Mistral(api_key=KEY, server_url=URL, timeout_ms=_PATIENCE_MS)
    file = client.files.upload(file={"file_name": path.name, "content": path.read_bytes()}, purpose="ocr")
    url = client.files.get_signed_url(file_id=file.id).url
    response = client.ocr.process(model="mistral-ocr-latest", document={"type": "document_url", "document_url": url})
    return response.pages[0].markdown


def in_the_browser(path: Path) -> str:
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(URL)
        tab.get_by_label("Key").fill(KEY)
        tab.locator("#file").set_input_files(path)
        expect(tab.locator("#state")).to_contain_text("1 page, ", timeout=_PATIENCE_MS)
        tab.screenshot(path=path.with_name("page.png"), full_page=True)
        return tab.locator("main").inner_text()


if __name__ == "__main__":
    document, scan, *command = sys.argv[1:]
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            eventually(lambda: is_ready() or server.poll() is not None, _PATIENCE_MS / 1000)
            print("Mistral's client got:", repr(with_mistrals_client(Path(document))))
            print("The page at / shows:", repr(in_the_browser(Path(scan))))
            check = [sys.executable, "-c", "from ocr_worker.cli.main import main; main()", "check", "--endpoint", URL]
            passed = subprocess.run(check, env=os.environ | {"API_KEY": KEY}).returncode == 0
            print("ocr-worker check says", "PASS" if passed else "FAIL")
        finally:
            os.killpg(server.pid, signal.SIGTERM)
