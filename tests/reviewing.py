"""A review, and the calls that its page makes."""

import contextlib
import signal
import subprocess

import requests
from playwright.sync_api import sync_playwright

from tests.commands import started


class Page:
    """One tab."""

    def __init__(self, url):
        self.url, self.doubt = url, None
        self.call("start")

    def call(self, name, **more):
        reply = requests.post(self.url + name, json={"id": (self.doubt or {}).get("id", "")} | more)
        self.answer, self.doubt = reply.json(), reply.json().get("doubt")
        return reply.status_code


@contextlib.contextmanager
def review(*flags, stop=signal.SIGINT):
    with started("review", "out", *flags, stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().strip()
        process.send_signal(stop)


@contextlib.contextmanager
def browser(program, url, width=1280):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program("chromium")).new_page(
            viewport={"width": width, "height": 700}
        )
        tab.fetched = []
        tab.on("request", lambda request: tab.fetched.append(request.url))
        tab.goto(url)
        yield tab
        assert [each for each in tab.fetched if not each.startswith((url, "data:"))] == []
