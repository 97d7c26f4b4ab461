"""`ocr-worker serve`."""

import os
import subprocess

from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import free_port
from tests.commands import COMMAND, run, write


def test_serve_runs_a_real_worker_and_leaves_nothing_behind(tmp_path):
    vllm, environment = ScriptedVllm(tmp_path), {"MODEL_NAME": "org/model", "ENGINE_PORT": str(free_port())}
    write(tmp_path / "a.png", 9)
    with subprocess.Popen(
        [COMMAND, "serve", "--port", "0"],
        env=os.environ | environment | {"VLLM_BIN": str(vllm.program)},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert run("parse", tmp_path / "a.png", "--endpoint", url).stdout == "code 9\n"
        finally:
            server.terminate()
        server.communicate()
    assert (server.returncode, vllm.survivors()) == (0, [])
