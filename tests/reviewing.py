"""A review, and the calls that its page makes."""

import contextlib
import signal
import subprocess

import requests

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
