"""The `vllm serve` command line."""

import pytest

from tests.launches import launch
from vllm_command import build_vllm_command, speculative_decoding_enabled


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
