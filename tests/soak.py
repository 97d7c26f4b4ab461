"""`make soak`: mixed good and bad jobs through the real runpod loop, under seeded faults."""

import argparse
import asyncio
import os
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from aiohttp import web

from stand_ins import boxes
from stand_ins.pages import coded_image, coded_pdf, damage_page, data_url, file_bytes
from stand_ins.platform import WITH_BOXES, Platform
from stand_ins.scripted_vllm import ScriptedVllm, is_running
from stand_ins.servers import FileServer, eventually
from tests.rig import WHOLE

FAULTS = {"500": 0.03, "reset": 0.02, "slow": 0.02, "stall": 0.002, "odd": 0.01}
# A page with this code or a higher one kills the engine. Each time costs two restarts.
POISON = 4000
POISON_EVERY = 250
REFUSED_POSTS = 0.02
OPEN_JOBS = 40
# An idle connection to the engine closes within 8 s. Until then it would count as a leak.
REST_S = 9
# The 72 for transfers at the default CONCURRENCY, and those that each process always has.
MOST_THREADS = 100


def make_job(chance, files, poison=None):
    """A job's input, and the codes on its pages or the error that it must get."""
    pages = [chance.randrange(1, 4000) for _ in range(chance.choice([1, 1, 2, 3, 8]))]
    if poison:
        return data_url(coded_pdf([*pages, poison, 1])), [*pages, poison, 1]
    kind = chance.choices(
        ["image", "pdf", "url", "stream", "damaged", "chat", "bad", "stall"], [5, 4, 2, 2, 1, 2, 3, 0.3]
    )[0]
    if kind == "bad":
        return chance.choice(
            [
                (f"{files.url}/missing", "source_unreachable"),
                (data_url(b"<html>"), "unsupported_format"),
                (data_url(file_bytes(coded_image(1), "JPEG")[:900]), "corrupt_document"),
                ({"url": data_url(coded_pdf([1])), "pages": "9"}, "invalid_input"),
                ("/etc/hostname", "source_forbidden"),
            ]
        )
    if kind == "stall":
        return f"{files.url}/stall", "source_unreachable"
    if kind in ("image", "chat"):
        image = data_url(coded_image(pages[0]))
        content = [{"type": "image_url", "image_url": image}]
        return image if kind == "image" else {
            "task": "chat",
            "messages": [{"role": "user", "content": content}],
        }, pages[:1]
    if kind == "damaged":
        return data_url(damage_page(coded_pdf([1, *pages]), 1)), [None, *pages]
    source = files.add(f"{chance.random()}.pdf", coded_pdf(pages)) if kind == "url" else data_url(coded_pdf(pages))
    return {"url": source, "stream": kind == "stream"}, pages


def check(job, posts, chunks, expected):
    """The job's outcome. Fails unless it ended in exactly one honest result."""
    finals = [post for post in posts if post.get("status") != "IN_PROGRESS"]
    if job.status == "CANCELLED":
        assert len(finals) <= 1
        return "cancelled"
    assert (len(finals), job.deliveries) == (1, 1), (job, finals)
    code = (job.error or "").partition(":")[0]
    if isinstance(expected, str):
        assert code in (expected, "engine_unavailable"), job
        return code
    # A file whose first page is damaged and whose other pages the engine fails gets the first page's error.
    assert code in ("", "engine_unavailable", "unusable_answer") or (code, expected[0]) == ("corrupt_document", None), (
        job
    )
    output = job.output if isinstance(job.output, dict) else chunks[-1] if chunks else {}
    if "choices" in output:
        # A chat's answer is forwarded as it came, however odd.
        text = f"code {expected[0]}"
        assert output["choices"][0]["message"] in ({"role": "assistant", "content": text}, None, {"content": [text]})
        return "ok"
    pages = [page for chunk in chunks if chunk["type"] == "pages" for page in chunk["pages"]]
    pages += [info | {"markdown": output["markdown"][slice(*info["span"])]} for info in output.get("page_info", ())]
    assert [page["page"] for page in pages] == list(range(1, (len(pages) if code else len(expected)) + 1))
    for page, number in zip(pages, expected, strict=False):
        if page["markdown"] != f"code {number}":
            assert (page["markdown"], page["status"]) == ("", "failed")
            warnings = page.get("warnings") or output["warnings"]
            assert not output.get("complete") and page["page"] in [each.get("page") for each in warnings]
    return code or ("ok" if output["complete"] else "incomplete, with warnings")


def resources(worker, vllm):
    """Of the handler and its own children, at rest."""
    engine = {pid for start in vllm.starts for pid in (start["pid"], start["core"])}
    handler = psutil.Process(worker.process.pid)
    family = [
        handler,
        *(each for each in handler.children(recursive=True) if each.pid not in engine and is_running(each.pid)),
    ]
    return {
        "memory_mb": sum(each.memory_full_info().pss for each in family) // 10**6,
        "processes": len(family),
        "threads": sum(each.num_threads() for each in family),
        "descriptors": sum(each.num_fds() for each in family),
        "temporary_files": len(list((worker.folder / "tmp").glob("ocr-*"))),
    }


def soak(count, seed, report=print):
    chance, expected, outcomes, samples = random.Random(seed), {}, Counter(), []
    with tempfile.TemporaryDirectory() as folder, Platform(lost_after_s=60) as platform, FileServer() as files:
        files.add("stall", lambda _: asyncio.sleep(3600))
        vllm = ScriptedVllm(folder, {"faults": FAULTS, "seed": seed, "die_from": POISON})
        boxes.record(script := Path(folder, "boxes"), WHOLE)
        settings = {"VLLM_BIN": vllm.program, "LAYOUT_MODEL": script, "ALLOW_PRIVATE_URLS": "on", "MAX_NUM_SEQS": 16}
        settings |= {"REQUEST_TIMEOUT_S": 2, "DOWNLOAD_TIMEOUT_S": 2, "command": WITH_BOXES}
        worker = platform.start_worker(**settings)

        refusals = random.Random(seed)

        async def refuse_some_posts(request):
            is_post = "job-done" in request.path or "job-stream" in request.path
            return web.Response(status=429) if is_post and refusals.random() < REFUSED_POSTS else None

        platform.interfere = refuse_some_posts

        def open_jobs():
            nonlocal worker
            # As RunPod replaces a worker that has retired.
            if worker.process.poll() is not None:
                assert (worker.process.returncode, "Traceback" in worker.log) == (0, False), worker.log[-3000:]
                worker = platform.start_worker(**settings)
            return [job for job in list(platform.queue.jobs.values()) if not job.ended]

        # The first worker lives through 80% of the run, so that a leak has time to show.
        kills, rests = {count * 3 // 10, count * 17 // 20}, {count * step // 10 for step in (2, 4, 6, 8)}
        for number in range(count):
            eventually(lambda: len(open_jobs()) < OPEN_JOBS, 120)
            job_input, outcome = make_job(
                chance, files, POISON + number // POISON_EVERY % 90 if number % POISON_EVERY == 25 else None
            )
            expected[platform.submit(job_input)] = outcome
            if chance.random() < 0.03 and (running := open_jobs()):
                platform.cancel(running[number % len(running)].id)
            if number in kills:
                os.kill(vllm.starts[-1]["pid"], signal.SIGKILL)
            if number in rests:
                eventually(lambda: not open_jobs(), 120)
                time.sleep(REST_S)
                samples.append(resources(worker, vllm))
                report(f"after {number} jobs: {samples[-1]}")
        eventually(lambda: not open_jobs(), 120)
        for job, outcome in expected.items():
            outcomes[
                check(platform.queue.jobs[job], platform.queue.posts[job], platform.queue.chunks[job], outcome)
            ] += 1
        report(f"{dict(outcomes)}; {len(vllm.starts)} engine starts, {len(platform.workers)} workers")
        assert "Traceback" not in worker.log, worker.log[-3000:]
        # The second kill may retire the worker. No poison page does.
        assert len(platform.workers) <= 2
    first, last = samples[0], samples[-1]
    assert [sample["temporary_files"] for sample in samples] == [0] * len(samples)
    # Idle transfer threads come and go with the load, up to their bound.
    assert last["memory_mb"] < 1.15 * first["memory_mb"] and last["processes"] <= first["processes"]
    assert last["threads"] <= MOST_THREADS and last["descriptors"] <= first["descriptors"] + 20, samples
    assert outcomes["ok"] > count / 2
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    flags = parser.parse_args()
    soak(flags.jobs, flags.seed)
    print("passed")
