"""An engine, a layout model or a decoder that fails, under a worker in this process."""

import asyncio
import contextlib
import logging
import os
import re
import signal
import time
import zipfile

import psutil
import pytest

from ocr_worker.engine.hardware import Gpu
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.runtime.child import ChildLost
from ocr_worker.runtime.pool import Pool
from ocr_worker.settings import Settings
from stand_ins import boxes
from stand_ins.engine import Reply, ScriptedEngine, read_bars
from stand_ins.pages import coded_image, coded_pdf, data_url
from stand_ins.platform import WITH_BOXES
from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import Server, eventually, free_port
from tests.rig import WHOLE, Rig, coded_text, codes, column_of_codes

pytestmark = pytest.mark.long
IMAGE = data_url(coded_image(1))


@contextlib.contextmanager
def supervised(folder, *boots, **settings):
    vllm = ScriptedVllm(folder, *boots)
    own = {
        "engine_url": None,
        "vllm_bin": str(vllm.program),
        "model_name": "zai-org/GLM-OCR",
        "engine_port": free_port(),
    }
    with Rig(**own | settings) as rig:
        yield rig, vllm
    assert vllm.survivors() == []


def test_our_own_mtp_is_dropped_after_an_early_exit(tmp_path):
    with supervised(tmp_path, {"exit": 1}, {}) as (rig, vllm):
        assert rig.parse(IMAGE)["markdown"] == "code 1"
        assert rig.run({"task": "status"})["engine"]["speculation_dropped"]
        assert "--speculative-config" not in vllm.starts[1]["arguments"]


@pytest.mark.parametrize("field", ["top_k", "repetition_penalty", "repetition_detection"])
def test_mtp_that_cannot_take_a_real_crops_fields_is_dropped_before_the_first_job(tmp_path, field):
    with supervised(tmp_path, {"mtp_dies_on": field}) as (rig, vllm):
        assert ["--speculative-config" in each["arguments"] for each in vllm.starts] == [True, False]
        assert rig.parse(IMAGE)["markdown"] == "code 1"


def test_our_own_mtp_is_dropped_at_the_first_restart(tmp_path):
    with supervised(tmp_path, {"die_on": "code 1"}, {}) as (rig, vllm):
        assert rig.parse(IMAGE)["markdown"] == "code 1"
        assert ["--speculative-config" in each["arguments"] for each in vllm.starts] == [True, False]


def test_workers_share_the_compile_cache_only_as_a_whole_archive(tmp_path, monkeypatch, caplog):
    def start(name):
        """What a worker with an empty disk finds compiled."""
        (tmp_path / name).mkdir()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / name))
        caplog.clear()
        with supervised(tmp_path / name, vllm_bin=str(program), use_glmocr_sdk=False):
            eventually(lambda: any(zipfile.is_zipfile(each) for each in volume.glob("vllm-cache/*.zip")))
        return re.search(r"found compiled: (.*)", caplog.text)[1]

    (volume := tmp_path / "volume").mkdir()
    program = ScriptedVllm(tmp_path).program
    monkeypatch.setattr("ocr_worker.engine.launch._VOLUME", volume)
    monkeypatch.setattr(logging.getLogger("vllm"), "propagate", True)
    caplog.set_level(logging.INFO, "vllm")
    assert start("first") == "[]"
    (archive,) = (path for path in volume.rglob("*") if path.is_file())
    written = archive.stat().st_mtime_ns
    assert (start("second"), archive.stat().st_mtime_ns) == ("['kernel']", written)
    archive.write_bytes(archive.read_bytes()[:5000])
    assert (start("after damage"), start("after repair")) == ("[]", "['kernel']")


def test_the_users_mtp_is_never_dropped(tmp_path):
    with supervised(tmp_path, {"exit": 1}, {}, speculative_config='{"method": "mtp"}') as (rig, vllm):
        assert (rig.run(IMAGE)["code"], len(vllm.starts)) == ("engine_unavailable", 1)
        assert rig.run({"task": "status"})["engine"]["health"] == "failed"


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"startup_timeout_s": 2, "use_glmocr_sdk": False}, "STARTUP_TIMEOUT_S"),
        ({"vllm_bin": "/no/vllm"}, "install-engine"),
        ({"layout_model": "/no/model"}, "LAYOUT_MODEL"),
    ],
)
def test_a_failed_start_names_the_setting(tmp_path, settings, remedy):
    with supervised(tmp_path, {"boot_s": 600}, **settings) as (rig, vllm):
        assert remedy in rig.run(IMAGE)["error"]
        assert rig.worker.broken
        assert vllm.survivors() == []


def test_a_failed_engine_counts_as_stopped_only_when_its_core_has_freed_its_memory(tmp_path):
    boot, own_mtp = {"exit": 1, "core_megabytes": 800}, '{"method": "mtp"}'
    with supervised(tmp_path, boot, speculative_config=own_mtp, use_glmocr_sdk=False) as (rig, vllm):
        assert vllm.survivors() == []
        assert len(vllm.starts) == 1
        assert rig.worker.broken is True


def test_another_program_on_the_port_is_not_taken_for_vllm(tmp_path, files):
    files.add("health", b"")
    with supervised(tmp_path, engine_port=files.port) as (rig, _):
        assert "ENGINE_PORT" in rig.run(IMAGE)["error"]


def test_a_dead_engine_is_restarted_and_only_the_lost_requests_are_repeated(tmp_path):
    with supervised(tmp_path, {"die_on": "code 25"}, {}, max_num_seqs=1) as (rig, vllm):
        result = rig.parse(data_url(coded_pdf(range(1, 31))))
        assert result["markdown"] == coded_text(range(1, 31))
        assert result["complete"] is True
        assert result["warnings"] == []
        repeated = vllm.control()["answered"]
        assert "code 25" in repeated
        assert len(repeated) == len(set(repeated)) < 15


def test_an_idle_engine_that_dies_is_noticed_at_once(tmp_path):
    with supervised(tmp_path) as (rig, vllm):
        os.kill(vllm.starts[0]["pid"], signal.SIGKILL)
        eventually(lambda: len(vllm.starts) == 2)
        assert rig.parse(IMAGE)["complete"]


def test_a_hung_engine_is_restarted_but_a_slow_one_is_not(tmp_path):
    with supervised(tmp_path, {"delays": {"code 2": 3}}, engine_stall_s=1) as (rig, vllm):
        assert (rig.parse(data_url(coded_image(2)))["markdown"], len(vllm.starts)) == ("code 2", 1)
        vllm.control(hung=True)
        assert (rig.parse(IMAGE)["markdown"], len(vllm.starts)) == ("code 1", 2)


def test_an_outside_engine_that_is_not_there_is_named():
    with JsonWorker(
        Settings(engine_url=f"http://me:s3cret@127.0.0.1:{free_port()}/v1", startup_timeout_s=0.5, use_glmocr_sdk=False)
    ) as worker:
        assert "ENGINE_URL" in worker.submit({"input": IMAGE}).result()["error"]
        assert "s3cret" not in str(worker.services.failure)


def test_a_page_that_kills_the_engine_fails_alone_and_the_worker_stays(tmp_path):
    with supervised(tmp_path, {"die_on": "code 20", "delay": 0.05}) as (rig, vllm):
        jobs = [rig.worker.submit({"input": data_url(coded_image(code))}) for code in range(41)]
        results = [job.result() for job in jobs]
        assert [each["markdown"] for each in results] == [f"code {code}" * (code != 20) for code in range(41)]
        assert results[20]["error"].startswith("engine_rejected: this request crashes the engine")
        assert (rig.run(data_url(coded_image(20)))["code"], len(vllm.starts)) == ("engine_rejected", 3)
        book = rig.parse(data_url(coded_pdf(range(15, 25))))
        assert [(each["code"], each["page"]) for each in book["warnings"]] == [("region_failed", 6)]
        assert rig.worker.broken is False
        assert len(vllm.starts) == 5


def test_an_engine_that_dies_twice_for_no_reason_is_given_up(tmp_path):
    with supervised(tmp_path) as (rig, vllm):
        for _ in range(2):
            assert rig.parse(IMAGE)["complete"]
            os.kill(vllm.starts[-1]["pid"], signal.SIGKILL)
            eventually(lambda: not vllm.survivors())
        eventually(lambda: rig.worker.broken)


def test_a_page_that_crashes_the_layout_model_is_read_whole_and_its_batch_is_spared():
    with Rig(glmocr_layout_device="cuda") as rig:
        rig.boxes(WHOLE, delay=0.3, diary=str(diary := rig.folder / "diary"), **{"500x300": "crash"})
        for _ in range(3):
            pages = [data_url(coded_image(code, (500 if code == 3 else 400, 300))) for code in range(6)]
            result = rig.run({"urls": pages})
            assert result["markdown"] == coded_text(range(6))
            assert [(each["code"], each["page"]) for each in result["warnings"]] == [("read_whole", 4)]
        assert re.search("batch of [234]", diary.read_text())
        rig.boxes("crash")
        rig.run(data_url(coded_pdf(range(9))))
        eventually(lambda: rig.worker.broken)
        assert "the layout model failed again" in rig.run(IMAGE)["error"]


def test_the_layout_model_stays_off_the_gpu_until_vllm_has_measured_it_and_batches_across_jobs(tmp_path, monkeypatch):
    monkeypatch.setattr("ocr_worker.tasks.services.visible_gpus", lambda: (Gpu("any", 24000),))
    boxes.record(script := tmp_path / "boxes", WHOLE, diary=str(diary := tmp_path / "diary"), delay=0.4)
    began = time.time()
    with supervised(tmp_path, {"boot_s": 3}, layout_model=str(script), glmocr_layout_device=None) as (rig, _):
        jobs = [rig.worker.submit({"input": data_url(coded_image(code))}) for code in range(6)]
        assert [job.result()["markdown"] for job in jobs] == [f"code {code}" for code in range(6)]
    moved, *batches = diary.read_text().splitlines()
    assert float(moved.removeprefix("cuda at ")) > began + 3
    assert len(batches) < 6


def test_a_decoder_that_crashes_or_hangs_costs_only_its_own_call():
    async def scenario():
        pool = Pool(Settings(render_processes=1, render_timeout_s=6))
        with pytest.raises(ChildLost, match="crashed"):
            await pool.run("crashing job", os.abort)
        stuck = asyncio.ensure_future(pool.run("hanging job", time.sleep, 3600))
        await asyncio.sleep(0)
        assert await pool.run("other job", abs, -1) == 1
        assert not stuck.done()
        with pytest.raises(ChildLost, match="took over 6 s"):
            await stuck
        await pool.close()

    asyncio.run(scenario())


def test_killed_decoders_fail_pages_but_not_the_worker():
    before = set(psutil.Process().children())
    with Rig(use_glmocr_sdk=False) as rig:
        job = rig.worker.submit({"input": data_url(coded_pdf(range(200)))})
        eventually(lambda: len(rig.engine.questions) > 3)
        for decoder in set(psutil.Process().children()) - before:
            decoder.send_signal(signal.SIGSEGV)
        result = job.result()
        failed = {warning["page"] for warning in result["warnings"] if warning["code"] == "page_failed"}
        assert len(failed) <= 2 * rig.worker.services.decoders.pool.size
        assert result["markdown"] == coded_text(code for code in range(200) if code + 1 not in failed)
        assert rig.parse(IMAGE)["complete"]


def test_a_small_job_overtakes_a_large_one_within_one_budget():
    with Rig(max_num_seqs=2) as rig:
        rig.engine.answer = lambda _: Reply("text", delay=0.3)
        large = rig.worker.submit({"input": data_url(coded_pdf(range(400)))})
        eventually(lambda: len(rig.engine.questions) > 8)
        assert rig.parse(IMAGE)["complete"]
        assert len(rig.engine.questions) < 100
        assert rig.engine.most_open == 4
        large.cancel()


def test_a_crop_that_kills_the_engine_from_a_batch_costs_two_restarts_and_fails_alone(tmp_path):
    page, regions = column_of_codes(range(5))
    with supervised(tmp_path, {"die_on": "code 3"}, crops_per_request=8) as (rig, vllm):
        rig.boxes(regions)
        for _ in range(2):
            result = rig.parse(page)
            assert (result["markdown"], codes(result)) == (coded_text([0, 1, 2, 4]), ["region_failed"])
        assert len(vllm.starts) == 3


def test_one_api_server_that_hangs_is_noticed_though_another_answers(tmp_path):
    with supervised(tmp_path, {"delay": 3600}, {}, api_server_count=2, engine_stall_s=0.5) as (rig, vllm):
        assert rig.parse(IMAGE)["markdown"] == "code 1"
        assert len(vllm.starts) == 2
        assert "API servers hangs" in rig.worker.services.engine.last_trouble


@pytest.mark.parametrize("is_busy", [False, True], ids=["idle", "in mid-job"])
@pytest.mark.slow
def test_a_worker_that_was_frozen_past_its_stall_limits_goes_on_with_no_restart(tmp_path, platform, is_busy):
    vllm = ScriptedVllm(tmp_path, {"delays": {"code 2": 1}})
    boxes.record(tmp_path / "boxes", WHOLE)
    limits = {"ENGINE_STALL_S": 2, "RENDER_TIMEOUT_S": 5, "REQUEST_TIMEOUT_S": 5}
    settings = {"VLLM_BIN": vllm.program, "LAYOUT_MODEL": tmp_path / "boxes", "GLMOCR_LAYOUT_DEVICE": "cpu"}
    worker = platform.start_worker(command=WITH_BOXES, **settings, **limits)
    assert platform.run(IMAGE)["output"]["markdown"] == "code 1"
    family = [root := psutil.Process(worker.process.pid), *root.children(recursive=True)]
    if is_busy:
        job = platform.submit(data_url(coded_image(2)))
        eventually(lambda: vllm.control()["open"])
    try:
        for each in family:
            each.suspend()
        time.sleep(7)
    finally:
        for each in family:
            each.resume()
    if is_busy:
        assert platform.wait(job)["output"]["markdown"] == "code 2"
    assert platform.run(data_url(coded_image(3)))["output"]["markdown"] == "code 3"
    assert platform.run({"task": "status"})["output"]["engine"]["restarts"] == 0
    assert all(each.is_running() for each in family)


def test_a_laptops_engine_gets_few_requests_at_once_and_may_be_silent(caplog):
    engine = ScriptedEngine(lambda question: Reply(read_bars(question), delay=1.2))
    engine.owner, engine.batches = "llamacpp", None
    with Server(engine.application()) as server, Rig(engine_url=server.url, engine_stall_s=0.2) as rig:
        assert rig.parse(data_url(coded_pdf(range(4))), check_ink=False)["markdown"] == coded_text(range(4))
        state = rig.run({"task": "status"})["engine"]
    assert (engine.most_open, state["restarts"], len(state["lacks"])) == (2, 0, 2)
    assert caplog.text.count("The engine is llama.cpp. It lacks") == 1
