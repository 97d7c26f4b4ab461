import itertools
import json
import subprocess
import sys

import pytest

from ocr_worker.engine.diagnosis import diagnose
from ocr_worker.engine.hardware import Gpu, visible_gpus
from ocr_worker.engine.launch import Launch
from ocr_worker.engine.weights import find_weights
from ocr_worker.errors import BadSetting, WorkerError
from ocr_worker.profiles.choice import choose_model
from ocr_worker.profiles.glm_ocr import PROFILE as GLM_OCR
from ocr_worker.reading.sdk_config import load_sdk_config
from ocr_worker.runtime.files import read_json
from stand_ins.platform import ROOT
from tests.rig import load_settings
from vllm_command import build_vllm_command, speculative_decoding_enabled

L4 = Gpu("NVIDIA L4", 23034)


def sdk_config(path):
    return load_sdk_config(load_settings({"GLMOCR_CONFIG": str(path)}), GLM_OCR)


def launch(gpus=(L4,), layout=4, **environment):
    settings = load_settings(environment)
    return Launch(settings, choose_model(settings, has_gpu=bool(gpus)), gpus, layout)


def flag(command, name):
    return command[len(command) - command[::-1].index(name)] if name in command else None


def test_each_flag_and_value_is_its_own_item_and_empty_ones_are_left_out():
    command = build_vllm_command(
        model_path="/m",
        model_name="n",
        port=81,
        max_model_len="9",
        gpu_memory_utilization="0.5",
        speculative_config="off",
        quantization="",
        enforce_eager=True,
        max_num_batched_tokens="",
        max_num_seqs="7",
    )
    expected = "vllm serve /m --served-model-name n --host 127.0.0.1 --port 81 --max-model-len 9"
    assert command == f"{expected} --gpu-memory-utilization 0.5 --max-num-seqs 7 --enforce-eager".split()


@pytest.mark.parametrize("value", ["", " ", "none", "OFF", "Disabled", "0", "false"])
def test_speculative_decoding_can_be_switched_off(value):
    assert not speculative_decoding_enabled(value)
    assert "--speculative-config" not in launch(SPECULATIVE_CONFIG=value).command(1)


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


def test_only_a_local_run_with_no_gpu_and_no_model_takes_the_cpu_model():
    assert launch(()).model.name == "ibm-granite/granite-docling-258M"
    for named in ({"RUNPOD_WEBHOOK_GET_JOB": "x"}, {"MODEL_PATH": "/weights"}, {"ENGINE_URL": "http://127.0.0.1:1"}):
        assert launch((), **named).model.profile.name == "glm-ocr"
    assert launch(MODEL_NAME="someone/else").model.profile.name == "plain"


def test_another_repository_inherits_nothing_from_the_default_model():
    chosen = launch(MODEL_PATH="allenai/olmOCR-7B-0825")
    assert (chosen.model.profile.name, flag(chosen.command(1), "--speculative-config")) == ("plain", None)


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


def test_weights_are_found_in_any_letter_case_once_they_are_whole(tmp_path):
    snapshot = tmp_path / "models--zai-org--glm-ocr" / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text("{}")
    assert find_weights("zai-org/GLM-OCR", [tmp_path]) == "zai-org/GLM-OCR"
    (snapshot / "model.safetensors").touch()
    command = launch(MODEL_DIRS=f"/nowhere,{tmp_path}").command(1)
    assert (command[2], flag(command, "--served-model-name")) == (str(snapshot), "zai-org/GLM-OCR")


def test_the_images_revision_wins_over_runpods_cache_unless_the_user_decides():
    runpod_first = ("/runpod-volume/huggingface-cache/hub", "/models")
    assert load_settings({}).weight_folders(named=False) == runpod_first[::-1]
    assert load_settings({}).weight_folders(named=True) == runpod_first
    assert load_settings({"MODEL_DIRS": "/a,/b"}).weight_folders(named=False) == ("/a", "/b")


def test_jobs_have_a_deadline_only_on_runpods_queue():
    queue = {"RUNPOD_WEBHOOK_GET_JOB": "x"}
    assert load_settings(queue).job_deadline_s == 540
    assert load_settings(queue | {"JOB_DEADLINE_S": "0"}).job_deadline_s == 0
    assert (load_settings({}).job_deadline_s, load_settings({}, deployed=True).job_deadline_s) == (None, None)


def test_settings_as_people_type_them():
    settings = load_settings(
        {
            "ENFORCE_EAGER": " Yes ",
            "USE_GLMOCR_SDK": "OFF",
            "CONCURRENCY": "",
            "MODEL_NAME": "",
            "MODEL_ID": "a/b",
            "pdf_dpi": "x",
            "MAX_PAGES": " ",
            "DEPLOYED": "1",
        }
    )
    assert not settings.deployed
    assert settings.enforce_eager is True
    assert settings.use_glmocr_sdk is False
    assert settings.concurrency == 16
    assert settings.model_name == "a/b"


@pytest.mark.parametrize(
    "bad",
    [
        "CONCURRENCY=0",
        "PDF_DPI=high",
        "ENFORCE_EAGER=maybe",
        "SPECULATIVE_CONFIG={mtp",
        "VLLM_EXTRA_ARGS='",
        "GPU_MEMORY_UTILIZATION=95",
    ],
)
def test_a_bad_value_names_its_variable(bad):
    name, value = bad.split("=")
    with pytest.raises(BadSetting, match=name):
        load_settings({name: value})


def test_a_bad_value_stops_start_up_without_a_traceback(monkeypatch):
    monkeypatch.setenv("MAX_IMAGE_SIDE", "large")
    run = subprocess.run([sys.executable, "handler.py"], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.startswith("error: bad setting. MAX_IMAGE_SIDE")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_are_merged_over_the_sdks_settings(tmp_path, encoding):
    text = "# größer\npipeline:\n  layout:\n    threshold: 0.5\n  page_loader: {task_prompt_mapping: {text: Lies}}\n"
    (tmp_path / "config.yaml").write_text(text, encoding, newline="\r\n")
    config = sdk_config(tmp_path / "config.yaml")
    assert config.layout.threshold == 0.5
    assert "footnote" in config.layout.label_task_mapping["text"]
    assert (config.profile.prompts["text"], config.profile.prompts["table"]) == ("Lies", "Table Recognition:")
    (tmp_path / "job.json").write_bytes('{\r\n"input": "größer.pdf"}'.encode(encoding))
    assert read_json(tmp_path / "job.json") == {"input": "größer.pdf"}


@pytest.mark.parametrize("read", [read_json, sdk_config])
def test_a_file_in_a_legacy_encoding_is_named_and_not_guessed_at(tmp_path, read):
    (tmp_path / "mine").write_text('{"pipeline": {"größer": 1}}', "cp1252")
    with pytest.raises(WorkerError, match="mine is not UTF-8 text"):
        read(tmp_path / "mine")


@pytest.mark.parametrize(
    "text",
    [
        "pipeline: [",
        "threshold: 1",
        "pipeline: {layout: {threshold: high}}",
        "pipeline: {page_loader: {top_k: x}}",
        "pipeline: 1",
    ],
)
def test_a_bad_config_file_is_named(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(BadSetting, match=r"mine\.yaml"):
        sdk_config(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "GPU_MEMORY_UTILIZATION"),
        ("ValueError: To serve at least one request, 4 GiB KV cache is needed, which is larger", "MAX_MODEL_LEN"),
        ("vllm: error: unrecognized arguments: --fast", "VLLM_EXTRA_ARGS"),
        ("OSError: a/b is not a local folder and is not a valid model identifier", "MODEL_NAME"),
    ],
)
def test_the_root_cause_in_vllms_log_gives_the_setting_to_change(line, setting):
    echo = "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above."
    reason = diagnose(["INFO loading", f"(EngineCore pid=2) ERROR 12-25 09:00:00 [core.py:9] {line}", echo])
    assert reason.startswith(line)
    assert setting in reason


def test_an_error_with_no_message_is_shown_with_its_line():
    assert diagnose(["    assert heads == 2", "    ^^^^^^", "AssertionError"]).startswith(
        "AssertionError: assert heads == 2."
    )


@pytest.mark.parametrize(("cores", "count"), [(1, None), (3, None), (4, "2"), (8, "4"), (64, "4")])
def test_the_api_servers_follow_the_cores(cores, count):
    command = launch(CPU_CORES=str(cores)).command(8080)
    assert dict(itertools.pairwise(command)).get("--api-server-count") == count
    assert "--api-server-count" not in launch(gpus=(), CPU_CORES=str(cores)).command(8080)
    assert dict(itertools.pairwise(launch(API_SERVER_COUNT="7").command(8080)))["--api-server-count"] == "7"
