"""Choosing variables by the start of their name, such as `backbone/Mixed_3b`."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from pairsight.errors import UserError, suggest


def in_scope(name: str, scope: str) -> bool:
    """Whether `scope`, in which `*` stands for anything, is `name` or one of its parents."""
    scope = scope.strip("/")
    return fnmatchcase(name, scope) or fnmatchcase(name, f"{scope}/*")


def check_scopes(key: str, scopes: Iterable[str], names: Collection[str]) -> None:
    for scope in scopes:
        if not any(in_scope(name, scope) for name in names):
            known = {"/".join(name.split("/")[:depth]) for name in names for depth in (1, 2)}
            raise UserError(f"`{key}`: no variable is in scope '{scope}'. {suggest(scope, known)}")
