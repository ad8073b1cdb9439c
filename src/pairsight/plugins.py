"""Importing the modules in which users register their own matchers and backbones."""

import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from pairsight.errors import UserError


def load_plugins(modules: Sequence[str] = ()) -> list[Path]:
    """Import `modules` and those in PAIRSIGHT_PLUGINS, and return the source files of `modules`.

    They may lie in the working directory.
    """
    names = [*modules, *os.environ.get("PAIRSIGHT_PLUGINS", "").replace(",", " ").split()]
    if names and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    files = []
    for name in dict.fromkeys(names):
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise UserError(
                f"Cannot import the plugin '{name}': {error}. Give a module name, without .py, "
                "that is installed or in the working directory."
            ) from None
        if name not in modules:
            continue
        folders = getattr(module, "__path__", [])
        files += [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
        files += [Path(module.__file__)] if module.__file__ and not folders else []
    return files
