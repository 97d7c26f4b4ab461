"""What a new decoder process runs first. It is not in pool.py, whose imports would make each start a third slower."""

import gc
import importlib
from collections.abc import Sequence


def preload(modules: Sequence[str]) -> None:
    # Modules live as long as the process, so the garbage collector need never look at them.
    gc.disable()
    try:
        for module in modules:
            importlib.import_module(module)
        gc.freeze()
    finally:
        gc.enable()
