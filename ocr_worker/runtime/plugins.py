"""Finding the profiles, exports and checks, so that adding one is adding a file."""

import importlib
import pkgutil
from types import ModuleType
from typing import Any


def defined_in(package: ModuleType, name: str) -> list[Any]:
    """The value of this name in each of the package's modules that has one."""
    modules = (f"{package.__name__}.{each.name}" for each in pkgutil.iter_modules(package.__path__) if not each.ispkg)
    return list(filter(None, (getattr(importlib.import_module(module), name, None) for module in modules)))
