"""SIGTERM and SIGINT while a worker starts, before its platform's loop takes them over."""

import signal
import sys

_received: list[int] = []


def exit_on_signals() -> None:
    """Either signal unwinds the stack, which stops the engine."""

    def on_signal(number: int, _: object) -> None:
        _received.append(number)
        sys.exit(0)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)


def exit_if_signalled() -> None:
    """The first exit is lost if it lands in a finaliser, or in a library that catches everything as it is imported."""
    if _received:
        sys.exit(0)
