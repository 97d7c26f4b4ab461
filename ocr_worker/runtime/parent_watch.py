"""Ending a process when its parent is gone, however the parent ended."""

import os
import threading
import time


def exit_with_parent(parent: int) -> None:
    def watch() -> None:
        # Polled, because the runpod SDK forks, and its child would hold any pipe of ours open.
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
