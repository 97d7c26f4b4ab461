"""From the end of vLLM's log to the cause of a failure and the setting to change."""

import re
from collections.abc import Iterable

_PREFIX = re.compile(r"\(\w+ pid=\d+\) ?|(?:ERROR|CRITICAL) [\d-]+ [\d:]+ \[[^\]]*\] ?")
_ERROR_LINE = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b|.*\berror: |\s+Value error, )")
# The API server's own traceback only says that the engine core failed before it.
_ECHO = re.compile(r"See root cause above|See stack trace \(above\)|EngineDeadError")
_REMEDIES = (
    (r"cannot run ", "Run `ocr-worker install-engine`, or set VLLM_BIN."),
    (r"less than desired GPU memory", "Lower GPU_MEMORY_UTILIZATION."),
    (r"KV cache is needed|No available memory for the cache", "Lower MAX_MODEL_LEN, or raise GPU_MEMORY_UTILIZATION."),
    (
        r"out of memory|OutOfMemory",
        "Lower GPU_MEMORY_UTILIZATION, MAX_NUM_SEQS or MAX_NUM_BATCHED_TOKENS, or choose a larger GPU.",
    ),
    (r"greater than the derived max_model_len", "Lower MAX_MODEL_LEN."),
    (r"Address already in use", "Set ENGINE_PORT to a free port."),
    (r"No space left", "Give the container a larger disk."),
    (r"speculative|\bmtp\b", "Correct SPECULATIVE_CONFIG, or set it to off."),
    (r"quantization", "Correct QUANTIZATION, or unset it."),
    (r"tensor.parallel", "Lower TENSOR_PARALLEL_SIZE."),
    (r"unrecognized arguments|error: argument", "Correct VLLM_EXTRA_ARGS."),
    (
        r"repo(?:sitory|\b)|huggingface|valid model identifier|model weights|config\.json|safetensors",
        "Check MODEL_NAME and MODEL_PATH, and set HF_TOKEN if the model is gated.",
    ),
    (
        r"infer device type|NVIDIA driver|CUDA driver|No CUDA GPUs|libcuda",
        "Run on an NVIDIA GPU whose driver supports CUDA 13.",
    ),
)


def diagnose(log_lines: Iterable[str]) -> str:
    lines = [line for line in (_PREFIX.sub("", line).rstrip() for line in log_lines) if line]
    errors = [line.strip() for line in lines if _ERROR_LINE.match(line) and not _ECHO.search(line)]
    for pattern, remedy in _REMEDIES:
        for line in reversed(errors):
            if re.search(pattern, line, re.IGNORECASE):
                return f"{_sentence(line)} {remedy}"
    if lines and lines[-1].endswith("exited with code -9"):
        return "It was killed, most likely for want of RAM. Choose a machine with more."
    cause = errors[-1] if errors else " | ".join(lines[-3:]) or "It logged nothing"
    if cause.isidentifier() and (place := [line.strip() for line in lines].index(cause)):
        # A bare AssertionError says nothing without the line that raised it.
        cause += ": " + next((line.strip() for line in reversed(lines[:place]) if line.strip(" ^~")), "")
    return f"{_sentence(cause)} The worker's log has vLLM's own output."


def _sentence(line: str) -> str:
    return line[:500].rstrip(". ") + "."
