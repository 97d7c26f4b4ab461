"""A server that asks for a longer pause than there is time for."""

import asyncio

from aiohttp import web

from ocr_worker.retries import TryAgain, retry


def test_a_last_try_is_made_when_the_time_is_up():
    failures = [TryAgain("HTTP 429", wait_s=3600)]

    async def attempt():
        if failures:
            raise failures.pop()
        return "taken"

    assert asyncio.run(retry(attempt, seconds=0.2)) == "taken"


def test_a_download_fails_at_once_and_names_the_status(rig, files):
    async def busy(_):
        return web.Response(status=503, headers={"Retry-After": "3600"})

    assert "keeps answering HTTP 503" in rig.run({"url": files.add("busy", busy)})["error"]
