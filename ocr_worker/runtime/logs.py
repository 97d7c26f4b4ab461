"""Where the worker's log goes."""

import logging

from ocr_worker.runtime.terminal import for_terminal


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return for_terminal(super().format(record))


def log_to_stderr(*, engine_log: bool) -> None:
    """Without `engine_log`, vLLM's own lines are shown only when it fails."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    # Not the root logger, which the runpod SDK takes for itself on import.
    for name, level in (("ocr_worker", logging.INFO), ("vllm", logging.INFO if engine_log else logging.WARNING)):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
