"""The far end of a `Child`: runs each call that arrives on standard input, and sends its outcome back."""

import contextlib
import fcntl
import os
import pickle
import select
import sys
import traceback
from pathlib import Path

from ocr_worker.errors import WorkerError, raising_package
from ocr_worker.runtime import kept_open
from ocr_worker.runtime.parent_watch import exit_with_parent

# After this long with no call, open files are closed: a deleted one takes disk space until then.
_IDLE_S = 3


def main(parent: int) -> None:
    exit_with_parent(parent)
    # When memory runs out, the kernel should end this process rather than the worker or the engine.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    calls, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    # A page's crops then cross in one write, not in 64 KB steps that each wake the worker.
    with contextlib.suppress(OSError, AttributeError):
        fcntl.fcntl(replies, fcntl.F_SETPIPE_SZ, 1 << 20)
    # Whatever a library prints must not land among the replies.
    os.dup2(2, 1)
    while calls.peek(1):
        try:
            function, arguments = pickle.load(calls)
            outcome = ("value", function(*arguments))
        except WorkerError as error:
            outcome = ("refused", error)
        except Exception as error:
            where = "".join(traceback.format_tb(error.__traceback__))
            outcome = ("raised", (f"{type(error).__name__}: {error}"[:600], raising_package(error), where))
        reply = pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)
        replies.write(len(reply).to_bytes(8) + reply)
        replies.flush()
        if not select.select([calls], [], [], _IDLE_S)[0]:
            kept_open.close_all()


if __name__ == "__main__":
    main(int(sys.argv[1]))
