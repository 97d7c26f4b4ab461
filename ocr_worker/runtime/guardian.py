"""`guardian.py PARENT_PID COMMAND...` runs a command, and ends its whole process group afterwards.

Killing vLLM orphans its engine core, which keeps the GPU's memory, and a worker that gets SIGKILL can
clean up nothing. So this process leads the group, and empties it when the command or the worker ends.
"""

import os
import signal
import subprocess
import sys
import threading
import time

GRACE_S = 5


def main(parent: int, command: list[str]) -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    try:
        child = subprocess.Popen(command)
        while child.poll() is None and os.getppid() == parent and not stopping.is_set():
            time.sleep(0.05)
        child.terminate()
        print(f"{os.path.basename(command[0])} exited with code {child.wait(GRACE_S)}", flush=True)
    except OSError as error:
        print(f"OSError: cannot run {command[0]}: {error.strerror}", flush=True)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
