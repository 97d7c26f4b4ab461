"""The cause of a failure in vLLM's log."""

import pytest

from ocr_worker.engine.diagnosis import diagnose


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
