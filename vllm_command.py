"""Settings to the `vllm serve` command line."""

from collections.abc import Sequence

_SWITCHED_OFF = frozenset({"", "none", "off", "disabled", "0", "false"})


def speculative_decoding_enabled(config: str | None) -> bool:
    return (config or "").strip().lower() not in _SWITCHED_OFF


def build_vllm_command(
    *,
    model_path: str,
    model_name: str,
    port: int,
    max_model_len: str,
    gpu_memory_utilization: str,
    speculative_config: str,
    quantization: str,
    enforce_eager: bool,
    max_num_batched_tokens: str,
    max_num_seqs: str,
    tensor_parallel_size: str = "",
    api_server_count: str = "",
    data_parallel_size: str = "",
    executable: str = "vllm",
    extra_args: Sequence[str] = (),
) -> list[str]:
    """An empty string leaves its flag out. `extra_args` come last, because vLLM keeps a flag's last value."""
    valued = {
        "--served-model-name": model_name,
        "--host": "127.0.0.1",
        "--port": str(port),
        "--max-model-len": max_model_len,
        "--gpu-memory-utilization": gpu_memory_utilization,
        "--speculative-config": speculative_config if speculative_decoding_enabled(speculative_config) else "",
        "--quantization": quantization,
        "--max-num-batched-tokens": max_num_batched_tokens,
        "--max-num-seqs": max_num_seqs,
        "--tensor-parallel-size": tensor_parallel_size,
        "--data-parallel-size": data_parallel_size,
        "--api-server-count": api_server_count,
    }
    command = [executable, "serve", model_path]
    for flag, value in valued.items():
        if value:
            command += [flag, value]
    if enforce_eager:
        command.append("--enforce-eager")
    return [*command, *extra_args]
