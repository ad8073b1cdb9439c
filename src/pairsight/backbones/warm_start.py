"""Copies prepared weights into a network, and accounts for every variable."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.prepared import HEAD, Prepared, in_scope, scopes_of
from pairsight.backbones.settings import WeightSettings
from pairsight.errors import UserError, suggest

if TYPE_CHECKING:
    import keras

log = logging.getLogger(__name__)

_SHOWN = 8


@dataclass
class WarmStart:
    source: str
    loaded: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    """Left at random by `exclude`."""
    missing: list[str] = field(default_factory=list)
    """Absent or of another shape, and left at random by `ignore_missing`."""
    fresh: list[str] = field(default_factory=list)
    """Outside the backbones, when the weights are a backbone's, or made for other labels."""
    unused: list[str] = field(default_factory=list)
    """In the file, and not loaded."""

    def _groups(self) -> dict[str, list[str]]:
        kinds = ("loaded", "excluded", "missing", "fresh", "unused")
        return {kind: getattr(self, kind) for kind in kinds}

    def summary(self) -> dict[str, Any]:
        """The number of variables of each kind, and under `scopes` where they are."""
        groups = self._groups()
        return {
            "source": self.source,
            **{kind: len(names) for kind, names in groups.items()},
            "scopes": {
                kind: _scopes(names, 1 if kind in ("fresh", "unused") else 2)
                for kind, names in groups.items()
            },
        }

    def __str__(self) -> str:
        summary = self.summary()
        parts = [f"{len(self.loaded)} variables loaded"] + [
            f"{summary[kind]} {kind} ({_some(scopes)})"
            for kind, scopes in summary["scopes"].items()
            if scopes and kind != "loaded"
        ]
        return f"Warm start from {self.source}: {'; '.join(parts)}."


def warm_start(
    network: keras.Model,
    backbones: Sequence[keras.Model],
    prepared: Path,
    settings: WeightSettings,
    *,
    backbone: str | None = None,
    label_scopes: Sequence[str] = (),
) -> WarmStart:
    """Load a built `network`, of which `backbones` are parts. On an error nothing is changed."""
    from pairsight.backbones.build import named_variables  # It imports Keras.

    file = Prepared.read(prepared, backbone)
    variables = named_variables(network)
    members = _members(variables, backbones)
    relative = {name: inner for member in members for name, inner in member.items()}
    excluded = _excluded(settings.exclude, variables, relative, file)
    stored_scope = _stored_backbone(file)
    result = WarmStart(file.source)
    keys: dict[str, str] = {}
    problems = []
    for name, variable in variables.items():
        if name in excluded:
            result.excluded.append(name)
            continue
        if file.names == "backbone" and name not in relative:
            result.fresh.append(name)
            continue
        key = name
        if name in relative and (file.names == "backbone" or name not in file.arrays):
            key = stored_scope + relative[name]
        array, shape = file.arrays.get(key), tuple(variable.shape)
        if array is not None and array.shape == shape:
            keys[name] = key
            continue
        if any(in_scope(name, scope) for scope in label_scopes):
            result.fresh.append(name)
            continue
        result.missing.append(name)
        cause = "is absent" if array is None else f"has shape {array.shape} there, {shape} here"
        problems.append(f"{name} {cause}")

    unserved = any(
        member.keys().isdisjoint(keys) and not member.keys().isdisjoint(result.missing)
        for member in members
    )
    if not keys or unserved:
        cause = _some(problems, "; ") or "every variable is excluded"
        raise UserError(
            f"{file.source} would load nothing into the backbone: {cause}. The file holds "
            f"{_some(_scopes(file.arrays, 2))}. Check the backbone, `weights.rename` and "
            "`weights.exclude`, or set `weights: none`."
        )
    if problems and not settings.ignore_missing:
        raise UserError(
            f"{file.source} does not fit {len(problems)} of the network's variables: "
            f"{_some(problems, '; ')}. To start them at random, list their scopes in "
            f"`weights.exclude` ({_some(_scopes(result.missing, 2))}), or set "
            "`weights.ignore_missing: true`."
        )
    for name, key in keys.items():
        variables[name].assign(file.arrays[key])
    result.loaded = list(keys)
    result.unused = sorted(file.arrays.keys() - keys.values())
    log.log(logging.WARNING if result.missing else logging.INFO, "%s", result)
    return result


def _members(
    variables: dict[str, keras.Variable], backbones: Sequence[keras.Model]
) -> list[dict[str, str]]:
    """For each backbone, its variables' names in the network to their names in the backbone."""
    from pairsight.backbones.build import named_variables

    names = {id(variable): name for name, variable in variables.items()}
    members = []
    for backbone in backbones:
        own = named_variables(backbone)
        if any(id(variable) not in names for variable in own.values()):
            raise ValueError(f"The backbone '{backbone.name}' is not a part of the network.")
        members.append({names[id(variable)]: inner for inner, variable in own.items()})
    return members


def _stored_backbone(file: Prepared) -> str:
    """The prefix of the backbone's variables in the file."""
    if file.names == "backbone":
        return ""
    prefixes = {
        f"{scope}/"
        for name in file.arrays
        for scope in scopes_of(name)
        if scope.rpartition("/")[2] == "backbone"
    }
    # With several nested backbones there is no telling which one is meant.
    return prefixes.pop() if len(prefixes) == 1 else "backbone/"


def _excluded(
    scopes: Sequence[str], names: Iterable[str], relative: dict[str, str], file: Prepared
) -> set[str]:
    """A scope may start at the network, at a backbone, or at the TF-slim root scope."""
    root = get_backbone(file.backbone).slim_scope
    forms = {name: (name, relative.get(name, name)) for name in names}
    stored = [name.removeprefix(f"{HEAD}/") for name in file.arrays] + list(file.arrays)
    excluded: set[str] = set()
    for written in scopes:
        scope = written.removeprefix(f"{root}/") if root else written
        covered = {name for name in forms if any(in_scope(form, scope) for form in forms[name])}
        if not covered and not any(in_scope(name, scope) for name in stored):
            known = {part for pair in forms.values() for n in pair for part in scopes_of(n)[:1]}
            raise UserError(
                f"`weights.exclude` has '{written}', which is a scope of neither the network nor "
                f"{file.source}. {suggest(scope, known)}"
            )
        excluded |= covered
    return excluded


def _scopes(names: Iterable[str], depth: int) -> list[str]:
    return list(dict.fromkeys("/".join(name.split("/")[:-1][:depth]) or name for name in names))


def _some(items: Sequence[str], separator: str = ", ") -> str:
    more = f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else ""
    return separator.join(items[:_SHOWN]) + more
