"""The far end of a `Child`: runs each call that arrives on standard input, and sends its outcome back."""

import contextlib
import gc
import os
import pickle
import sys
import threading
import traceback
from pathlib import Path

from ocr_worker.errors import WorkerError, raising_package
from ocr_worker.processes import exit_with_parent
from ocr_worker.runtime import kept_open

_NEW_OBJECTS_A_COLLECTION = 20_000


def main(parent: int) -> None:
    exit_with_parent(parent)
    # When memory runs out, the kernel should end this process rather than the worker or the engine.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    calls, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    # A page's crops then cross in one write, not in 64 KB steps that each wake the worker.
    with contextlib.suppress(OSError, AttributeError, ImportError):
        import fcntl

        fcntl.fcntl(replies, fcntl.F_SETPIPE_SZ, 1 << 20)
    # Whatever a library prints must not land among the replies.
    os.dup2(2, 1)
    # A page's comparison makes many thousands of small objects, and by default Python would search them for cycles
    # after every 700.
    gc.set_threshold(_NEW_OBJECTS_A_COLLECTION)
    threading.Thread(target=kept_open.close_when_idle, daemon=True).start()
    while calls.peek(1):
        try:
            function, arguments = pickle.load(calls)
            with kept_open.BUSY:
                outcome = ("value", function(*arguments))
        except WorkerError as error:
            outcome = ("refused", error)
        except Exception as error:
            kind, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            errno = error.errno if isinstance(error, OSError) else None
            outcome = ("raised", (f"{kind}: {error}"[:600], kind, errno, raising_package(error), where))
        reply = pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)
        replies.write(len(reply).to_bytes(8) + reply)
        replies.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]))
