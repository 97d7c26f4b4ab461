"""Text on its way to a terminal, which would obey the control characters in a document."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def for_terminal(text: str) -> str:
    """Each control character but a tab and a line break as an escape that is valid in JSON too."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_output(text: str) -> None:
    """To standard output. A file or a pipe gets the text as it is."""
    print(for_terminal(text) if sys.stdout.isatty() else text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
