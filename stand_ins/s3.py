"""S3 servers on loopback: moto's for the tests, and a plain one in memory that is quick enough for a benchmark."""

import bisect
import contextlib
import hashlib
import logging
from collections import Counter
from urllib.parse import quote

import boto3
from aiohttp import web


def environment(url):
    """boto3 then has made-up credentials, and asks no other address for any."""
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextlib.contextmanager
def moto_server():
    """Its address, a client, and a list that gains each request's method and path."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    url, requests, application = "http://{}:{}".format(*server.get_host_and_port()), [], server._server.app

    def noting(request, respond):
        requests.append((request["REQUEST_METHOD"], request["PATH_INFO"]))
        return application(request, respond)

    server._server.app = noting
    try:
        yield (
            url,
            boto3.client("s3", "us-east-1", endpoint_url=url, aws_access_key_id="a", aws_secret_access_key="b"),
            requests,
        )
    finally:
        server.stop()


class MemoryStore:
    """One bucket, with no checks. moto takes minutes to list 100,000 objects."""

    def __init__(self):
        self.objects, self.requests, self._keys = {}, Counter(), []
        # Given each request for an object first. It may answer in the store's place.
        self.interfere = None

    def put(self, key, data):
        if key not in self.objects:
            bisect.insort(self._keys, key)
        self.objects[key] = (data, hashlib.md5(data).hexdigest())

    def application(self):
        application = web.Application(client_max_size=1 << 30)
        application.router.add_get("/{bucket}", self._list)
        application.router.add_route("*", "/{bucket}/{key:.+}", self._object)
        return application

    async def _list(self, request):
        prefix, after = (
            request.query.get("prefix", ""),
            request.query.get("continuation-token") or request.query.get("start-after"),
        )
        start = bisect.bisect(self._keys, after) if after else bisect.bisect_left(self._keys, prefix)
        keys = [each for each in self._keys[start : start + 1000] if each.startswith(prefix)]
        entries = "".join(
            f"<Contents><Key>{quote(key)}</Key><LastModified>2026-01-01T00:00:00.000Z</LastModified>"
            f"<ETag>{self.objects[key][1]}</ETag><Size>{len(self.objects[key][0])}</Size></Contents>"
            for key in keys
        )
        more = (
            f"<IsTruncated>true</IsTruncated><NextContinuationToken>{keys[-1]}</NextContinuationToken>"
            if len(keys) == 1000
            else ""
        )
        return web.Response(
            text=f"<ListBucketResult><EncodingType>url</EncodingType>{more}{entries}</ListBucketResult>"
        )

    async def _object(self, request):
        key = request.match_info["key"]
        self.requests[request.method, key.partition("/")[0]] += 1
        if self.interfere and (answer := await self.interfere(request)) is not None:
            return answer
        if request.method == "PUT":
            self.put(key, await request.read())
        elif request.method == "DELETE" and self.objects.pop(key, None):
            del self._keys[bisect.bisect_left(self._keys, key)]
            return web.Response(status=204)
        elif key not in self.objects:
            return web.Response(status=404, text="<Error><Code>NoSuchKey</Code></Error>")
        data, etag = self.objects[key]
        return web.Response(body=data if request.method == "GET" else b"", headers={"ETag": etag})
