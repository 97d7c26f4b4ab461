"""The flags and the environment that vLLM gets."""

import itertools
import json

import pytest

from ocr_worker.engine.hardware import Gpu, visible_gpus
from ocr_worker.errors import BadSetting
from tests.launches import L4, flag, launch


def test_glm_ocr_defaults_on_a_gpu():
    command = launch().command(8080)
    assert json.loads(flag(command, "--speculative-config")) == {"method": "mtp", "num_speculative_tokens": 3}
    assert command[2] == "zai-org/GLM-OCR"
    assert flag(command, "--max-model-len") == "16384"
    assert flag(command, "--mm-processor-cache-gb") == "0"
    assert json.loads(flag(command, "--limit-mm-per-prompt")) == {"video": 0}
    assert "--no-enable-prefix-caching" in command
    assert "--enforce-eager" not in command


def test_memory_is_left_for_the_layout_model_unless_the_user_decides():
    assert flag(launch().command(1), "--gpu-memory-utilization") == "0.76"
    assert flag(launch(layout=0).command(1), "--gpu-memory-utilization") == "0.95"
    assert flag(launch(GPU_MEMORY_UTILIZATION="0.99").command(1), "--gpu-memory-utilization") == "0.99"


def test_extra_arguments_come_last_and_a_users_speculation_is_not_ours_to_drop():
    chosen = launch(VLLM_EXTRA_ARGS="""--speculative-config '{"method": "ngram"}'""")
    assert chosen.command(1)[-2:] == ["--speculative-config", '{"method": "ngram"}']
    assert launch().speculates_by_default
    assert not chosen.speculates_by_default


@pytest.mark.parametrize(("count", "expected"), [(1, None), (2, "2"), (3, "2"), (4, "4"), (8, "4")])
def test_locate_splits_over_as_many_gpus_as_its_heads_allow(count, expected):
    assert flag(launch((L4,) * count, MODEL_ID="HelloKKMe/GTA1-7B").command(1), "--tensor-parallel-size") == expected
    assert flag(launch((L4,) * count).command(1), "--tensor-parallel-size") is None


def test_copies_of_the_model_share_the_gpus():
    command = launch((L4,) * 4, MODEL_ID="HelloKKMe/GTA1-7B", DATA_PARALLEL_SIZE="2").command(1)
    assert (flag(command, "--data-parallel-size"), flag(command, "--tensor-parallel-size")) == ("2", "2")
    assert flag(launch((L4,) * 4).command(1), "--data-parallel-size") is None
    with pytest.raises(BadSetting, match="needs 2 GPUs, and there are 1"):
        launch(DATA_PARALLEL_SIZE="2")


def test_vllm_waits_for_its_engines_as_long_as_we_wait_for_it():
    assert launch(STARTUP_TIMEOUT_S="1500").environment()["VLLM_ENGINE_READY_TIMEOUT_S"] == "1500"


def test_vllm_never_reports_usage_or_listens_outside():
    environment = launch(HF_HUB_TOKEN="secret").environment()
    assert environment["VLLM_NO_USAGE_STATS"] == "1"
    assert environment["VLLM_ENABLE_STARTUP_PLAN"] == "1"
    assert environment["VLLM_USE_FLASHINFER_SAMPLER"] == "0"
    assert environment["VLLM_HOST_IP"] == "127.0.0.1"
    assert environment["HF_TOKEN"] == "secret"


def test_gpus_are_those_that_cuda_would_see(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\necho '0, GPU-aa, NVIDIA L4, 23034'; echo '1, GPU-bb, Other, [N/A]'\n"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    for visible, expected in {"0,1": (L4, Gpu("Other", 0)), "GPU-aa": (L4,), "": (), "-1": ()}.items():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert visible_gpus() == expected


@pytest.mark.parametrize(("cores", "count"), [(1, None), (3, None), (4, "2"), (8, "4"), (64, "4")])
def test_the_api_servers_follow_the_cores(cores, count):
    command = launch(CPU_CORES=str(cores)).command(8080)
    assert dict(itertools.pairwise(command)).get("--api-server-count") == count
    assert "--api-server-count" not in launch(gpus=(), CPU_CORES=str(cores)).command(8080)
    assert dict(itertools.pairwise(launch(API_SERVER_COUNT="7").command(8080)))["--api-server-count"] == "7"
