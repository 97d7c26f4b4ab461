"""Work that is spread over several machines: repeated endpoints, and the Ray recipe."""

import os
import re
import signal
import subprocess
import sys
import threading

import pandas
import pytest

from stand_ins.engine import Reply, read_bars
from stand_ins.platform import ROOT
from stand_ins.servers import eventually, free_port
from tests.commands import markdown_files, run, started, write
from tests.rig import serving


@pytest.mark.long
def test_work_is_shared_by_the_endpoints_and_moves_on_when_one_is_killed(rig, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_KEY", "first")
    for number in range(24):
        write(f"in/{number}.png", number)
    release = threading.Event()
    rig.engine.answer = lambda question: Reply(read_bars(question), release=release)
    with serving(rig, API_KEY="first") as other:
        endpoints = [
            each for url in (server.url, other.url, f"http://127.0.0.1:{free_port()}") for each in ("--endpoint", url)
        ]
        with started("parse", "in", "-o", "out", *endpoints, "--jobs", "8", stderr=subprocess.PIPE) as process:
            eventually(lambda: server.metric("ocr_jobs_running") >= 3 <= other.metric("ocr_jobs_running"), 60)
            other.process.kill()
            release.set()
            said = process.stderr.read()
    assert (process.returncode, f"Going on without {other.url}" in said) == (0, True)
    assert markdown_files() == {f"{number}.png.md": f"code {number}" for number in range(24)}


@pytest.mark.long
def test_work_moves_on_from_a_frozen_server_but_not_from_a_slow_one(rig, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_KEY", "first")
    monkeypatch.setattr("ocr_worker.dispatch.endpoints._SILENCE_S", 1.5)
    for number in range(4):
        write(f"in/{number}.png", number)
    with serving(rig, API_KEY="first") as other:
        release = threading.Event()

        def answer(question):
            if len(rig.engine.questions) == 4:
                other.process.send_signal(signal.SIGSTOP)
            # Only once the frozen server's two jobs have come again.
            if len(rig.engine.questions) == 6:
                release.set()
            return Reply(read_bars(question), release=release)

        rig.engine.answer = answer
        done = run("parse", "in", "-o", "out", "--endpoint", server.url, "--endpoint", other.url, "--no-check-ink")
    assert (done.returncode, re.findall(r"Going on without (\S+)", done.stderr)) == (0, [other.url])
    assert markdown_files() == {f"{number}.png.md": f"code {number}" for number in range(4)}


ON_LOOPBACK = """
import psutil, ray
ray.init(num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=100_000_000)
sockets = [each for child in psutil.Process().children(True) for each in child.net_connections()]
listening = [each for each in sockets if each.status == "LISTEN"]
assert listening and all(each.laddr.ip.endswith("127.0.0.1") for each in listening), listening
"""


@pytest.mark.slow
def test_the_manuals_ray_recipe_runs_on_a_local_ray(rig, server, files, tmp_path):
    for number in range(4):
        write(tmp_path / f"in/{number}.png", number)
    write(tmp_path / "in/broken.pdf", b"%PDF-1.4 cut off")
    (recipe,) = re.findall(r"```python\n(import ray.*?)```", (ROOT / "docs/corpus.md").read_text(), re.DOTALL)
    recipe = recipe.replace("s3://scans", str(tmp_path)).replace(
        '"http://gpu-1:8000", "http://gpu-2:8000"', repr(server.url)
    )
    # Without a cluster file in the home folder, Ray asks the clouds' metadata services, even with its reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    quiet = {
        "HOME": str(tmp_path),
        **dict.fromkeys(("http_proxy", "https_proxy"), files.url),
        "no_proxy": "127.0.0.1,localhost",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    done = subprocess.run(
        [sys.executable, "-c", ON_LOOPBACK + recipe],
        env=os.environ | quiet | {"API_KEY": "first"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, files.hits) == (0, []), done.stderr[-3000:]
    frame = pandas.read_parquet(tmp_path / "parquet").sort_values("path")
    assert list(frame["markdown"]) == [*(f"code {number}" for number in range(4)), ""]
    assert frame["error"].iloc[-1].startswith("corrupt_document")
