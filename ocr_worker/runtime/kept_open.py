"""Files that a child process keeps open between its calls. Opening a long document takes longer than reading a page."""

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast

T = TypeVar("T")

# Held during each call, because PDFium is not thread-safe.
BUSY = threading.Lock()
_MOST_FILES, _IDLE_S = 16, 3
# A parser keeps what it has read, so files are closed once this much has been read from them.
_MOST_BYTES = 8_000_000


@dataclass
class _Kept:
    value: Any
    closing: contextlib.ExitStack
    bytes_read: int = 0
    used_at: float = 0


# The one that was used last stands last.
_kept: dict[Hashable, _Kept] = {}


@contextlib.contextmanager
def kept_open(key: Hashable, opener: Callable[[], contextlib.AbstractContextManager[T]], size: int) -> Iterator[T]:
    """`size` is about how many of the file's bytes this use reads. After an error, the file is opened afresh."""
    if (kept := _kept.pop(key, None)) is None:
        closing = contextlib.ExitStack()
        kept = _Kept(closing.enter_context(opener()), closing)
    kept.bytes_read += size
    with contextlib.ExitStack() as on_error:
        on_error.callback(kept.closing.close)
        yield cast(T, kept.value)
        on_error.pop_all()
    _kept[key], kept.used_at = kept, time.monotonic()
    while len(_kept) > _MOST_FILES or sum(each.bytes_read for each in _kept.values()) > _MOST_BYTES:
        _kept.pop(next(iter(_kept))).closing.close()


def close_when_idle() -> None:
    """Runs for ever, in a thread. A file that has been deleted takes disk space until it is closed."""
    while True:
        time.sleep(1)
        with BUSY:
            for key in [key for key, each in _kept.items() if time.monotonic() - each.used_at > _IDLE_S]:
                _kept.pop(key).closing.close()
