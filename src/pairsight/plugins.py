"""Importing the modules in which users register their own parts, and the registries of those."""

import hashlib
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Generic, TypeVar

from pairsight.errors import UserError, suggest

Entry = TypeVar("Entry")

DIGESTS = set[str]()
"""Of the plugins' files. Features that other code made are not reused."""


def resolved(entry: Entry | str) -> Entry:
    return resolve_name(entry) if isinstance(entry, str) else entry


class Registry(Generic[Entry]):
    """Parts by name. One given as `module:name` is imported when it is first used."""

    def __init__(self, kind: str, built_in: Mapping[str, str]) -> None:
        self.kind, self.built_in = kind, built_in
        self.entries: dict[str, Entry | str] = dict(built_in)

    def register(self, name: str, entry: Entry | str) -> None:
        if name in self.built_in:
            raise UserError(f"'{name}' is a built-in {self.kind}. Give yours another name.")
        self.entries[name] = entry

    def check(self, name: str) -> None:
        if name not in self.entries:
            raise UserError(
                f"There is no {self.kind} '{name}'. {suggest(name, self.entries)} For one of your "
                "own, name its module under `plugins` in the config, or in PAIRSIGHT_PLUGINS."
            )

    def resolve(self, name: str) -> Entry:
        self.check(name)
        return resolved(self.entries[name])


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
        folders = getattr(module, "__path__", [])
        own = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))]
        own += [Path(module.__file__)] if module.__file__ and not folders else []
        DIGESTS.update(hashlib.sha256(path.read_bytes()).hexdigest() for path in own)
        files += own * (name in modules)
    return files
