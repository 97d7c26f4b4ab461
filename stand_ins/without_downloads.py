"""Runs handler.py so that it can reach no address that a job names. For a fuzzer, which makes addresses up."""

import runpy

from ocr_worker.errors import SourceForbidden
from ocr_worker.sources.transfer import Transfer


def refuse(*_):
    raise SourceForbidden("this server fetches nothing.")


if __name__ == "__main__":
    Transfer._connect = refuse
    runpy.run_module("stand_ins.with_boxes", run_name="__main__")
