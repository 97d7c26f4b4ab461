"""The second reader with its networks' outputs replayed, so that only its work on the host is left.

An input that has not been seen goes to the real networks once, and their output is stored in a folder.
"""

import contextlib
import functools
import os
import pickle
import zlib
from pathlib import Path

from stand_ins.second_reader import second_reader_variables

_FOLDER = "REPLAYED_READER"


@contextlib.contextmanager
def replaying_beside(path):
    """For the workers that this process starts meanwhile. The folder lies beside `path`."""
    from unittest import mock

    from ocr_worker.checks.witness import weights
    from ocr_worker.reading import second_reader

    (folder := Path(path).with_name("reader")).mkdir(exist_ok=True)
    with (
        mock.patch.dict(os.environ, {_FOLDER: str(folder)} | second_reader_variables()),
        mock.patch.object(second_reader, "read_strips", read_strips),
        mock.patch.object(weights, "self_test", no_self_test),
    ):
        yield


def no_self_test(files, device):
    pass


def read_strips(files, device, requests):
    from ocr_worker.checks.witness import networks, second_reading

    if not issubclass(networks._OnOnnxRuntime, _Replaying):
        _Replaying.real, networks._OnOnnxRuntime = networks._OnOnnxRuntime, _Replaying
    return second_reading.read_strips(files, device, requests)


class _Replaying:
    real, classes = None, 0

    def __init__(self, files):
        self._networks = functools.cache(lambda: self.real(files))

    def detect(self, pages):
        return self._stored("detect", pages)

    def recognise(self, lines):
        return self._stored("recognise", lines)

    def _stored(self, method, images):
        if not images:
            return []
        key = functools.reduce(lambda before, each: zlib.crc32(each[::4].copy(), before), images, len(images))
        if not (path := Path(os.environ[_FOLDER], f"{method}-{key}")).exists():
            outputs, draft = getattr(self._networks(), method)(images), path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickle.dumps((outputs, self._networks().classes)))
            draft.replace(path)
        outputs, classes = pickle.loads(path.read_bytes())
        self.classes = classes or self.classes
        return outputs
