"""The fixture `bucket`: a new one on moto's server."""

import uuid

import pytest

from stand_ins.s3 import environment, moto_server
from tests.commands import png, run


@pytest.fixture(scope="module")
def moto():
    with moto_server() as server:
        yield server


class Bucket:
    def __init__(self, client, requests):
        self._client, self.requests, self.name = client, requests, f"b{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self._client.put_object(Bucket=self.name, Key=key, Body=content if isinstance(content, bytes) else png(content))

    def get(self, key):
        return self._client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self._client.delete_object(Bucket=self.name, Key=key)

    def names(self, prefix=""):
        return [
            each["Key"] for each in self._client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", ())
        ]

    def markdown(self):
        return {key[4:]: self.get(key).decode().strip() for key in self.names("out/") if key.endswith(".md")}

    def downloads(self, prefix):
        found = [
            path for method, path in self.requests if method == "GET" and path.startswith(f"/{self.name}/{prefix}")
        ]
        self.requests.clear()
        return sorted(each.rpartition("/")[2] for each in found)

    def read(self, *flags):
        self.requests.clear()
        return run("parse", f"{self.url}/in/", "-o", f"{self.url}/out", *flags)


@pytest.fixture
def bucket(moto, engine, monkeypatch):
    for name, value in environment(moto[0]).items():
        monkeypatch.setenv(name, value)
    return Bucket(*moto[1:])
