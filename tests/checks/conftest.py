"""In this folder the check is on, with the real second reader. It reads each page once."""

import hashlib
from dataclasses import replace
from unittest import mock

import pytest

from ocr_worker.reading.second_reader import SecondReader
from tests.rig import Rig


@pytest.fixture(scope="package")
def recording():
    read, recorded = SecondReader.read, {}

    async def read_once(self, job, request):
        await self.ready()
        key = hashlib.sha256(request.strip.path.read_bytes()).digest(), replace(request, strip=request.strip.shape)
        if key not in recorded:
            recorded[key] = await read(self, job, request)
        return recorded[key]

    with mock.patch.object(SecondReader, "read", read_once):
        yield


@pytest.fixture(scope="package")
def module_rig(reader, recording, fonts):
    with Rig(**reader) as rig:
        yield rig


@pytest.fixture(scope="package")
def granite(reader, recording, fonts):
    with Rig(**reader, model_name="ibm-granite/granite-docling-258M") as rig:
        yield rig
