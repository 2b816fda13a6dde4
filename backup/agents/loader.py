"""Finds an agent's module in a package, where it is named after the source's id. Only that module is imported."""

import os
import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def load(package: str, source: str, name: str) -> Any:
    """The value `name` in the source's module, or None if there is no such module. An id may come from any store."""
    module = f"{package}.{source.replace('-', '_')}"
    if not re.fullmatch(r"[a-z][a-z0-9-]*", source) or not find_spec(module):
        return None
    return getattr(import_module(module), name, None)


def load_all(package: str, name: str) -> dict[str, Any]:
    """The value `name` in every agent's module, by id. A module that starts with `_` holds what several share."""
    files = os.listdir(import_module(package).__path__[0])
    modules = sorted(file.removesuffix(".py") for file in files if file.endswith(".py") and file[0] != "_")
    return {module.replace("_", "-"): getattr(import_module(f"{package}.{module}"), name) for module in modules}
