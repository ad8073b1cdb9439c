"""Which column plays which role: by the config, then by name, then by content and order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pairsight.data.headers import Body, name_key
from pairsight.data.yesno import is_yes_no
from pairsight.errors import UserError, suggest

IMAGE_NAMES = (
    *("image", "path", "image_path", "img_path", "file_path", "file", "file_name", "img"),
    *("image_file", "image_name", "img_name", "fname", "photo", "picture", "images"),
)


@dataclass(frozen=True)
class Role:
    """A column that a task reads. Without a header, text roles come in the order given."""

    name: str
    names: tuple[str, ...] = ()
    """Other usual names. Case, spaces and punctuation do not count."""
    kind: Literal["image", "label", "text"] = "text"
    """An image path, a yes or no, or any other text."""
    required: bool = True
    """A required role has a column, and a row in which it is empty is a problem."""
    vague_names: tuple[str, ...] = ()
    """Names such as `id`, which count only if no column has a usual name."""
    repeats: bool = False
    """Whether each value fills many rows. The column is then categorical, and quick to group."""

    def name_keys(self) -> list[str]:
        return [name_key(name) for name in (self.name, *self.names, *self.vague_names)]


def assign(body: Body, roles: Sequence[Role], given: Mapping[str, str | int]) -> dict[str, int]:
    """Role name to column index, for each role that the list has."""
    found: dict[str, int] = {}
    for name, column in given.items():
        if name not in (known := [role.name for role in roles]):
            raise UserError(f"`columns` names the unknown role '{name}'. {suggest(name, known)}")
        index = _given(body, name, column)
        if index in found.values():
            raise UserError(f"{body.grid.file}: `columns` gives {body.title(index)} two roles.")
        found[name] = index
    for vague in (False, True):
        for role in roles:
            if role.name not in found and (named := _named(body, role, _free(body, found), vague)):
                found[role.name] = named[0]
    # Beside a header, an unknown name is more likely an extra column than an optional role.
    wanted = [role for role in roles if role.required or body.names is None]
    for kind in ("image", "label"):
        missing = [role for role in wanted if role.kind == kind and role.name not in found]
        found |= _by_content(body, missing, _free(body, found))
    missing = [role for role in wanted if role.name not in found]
    if given and not any(role.required for role in missing):
        return found
    return found | _by_order(body, missing, found)


def _free(body: Body, found: Mapping[str, int]) -> list[int]:
    return [column for column in range(body.width) if column not in found.values()]


def _given(body: Body, role: str, column: str | int) -> int:
    file, names = body.grid.file, body.names or []
    if isinstance(column, str):
        same = [i for i, name in enumerate(names) if name == column]
        same = same or [i for i, name in enumerate(names) if name_key(name) == name_key(column)]
        if len(same) == 1:
            return same[0]
        if same:
            raise UserError(f"{file} has several columns '{column}'. Give `columns` a number.")
        if not column.isdecimal():
            remedy = suggest(column, names) if names else "Give its number, or set `header: true`."
            raise UserError(f"{file} has no column '{column}', which `columns` names. {remedy}")
    if not 1 <= int(column) <= body.width:
        raise UserError(
            f"{file} has columns 1 to {body.width}, but `columns` puts {role} in {column}. "
            "Correct `columns` or `separator`."
        )
    return int(column) - 1


def _named(body: Body, role: Role, free: list[int], vague: bool) -> list[int]:
    """The columns that bear one of a role's names. They all say the same."""
    if body.names is None:
        return []
    keys = [name_key(name) for name in (role.vague_names if vague else (role.name, *role.names))]
    have = {column: name_key(body.names[column]) for column in free}
    named = sorted((c for c in free if have[c] in keys), key=lambda c: keys.index(have[c]))
    if vague:
        named = [c for c in named if c or not body.is_row_number(c) or len(free) == 1]
    if role.kind == "image":
        # A column without suffixes yields to one with them, unless it has the role's own name.
        plain = [c for c in named if not body.image_columns or have[c] == name_key(role.name)]
        named = [c for c in named if c in body.image_columns] or plain
    elif role.kind == "label":
        named = [c for c in named if _holds_yes_no(body, c)] or named
    else:
        named = [c for c in named if c not in body.image_columns]
    named = [c for c in named if have[c] == name_key(role.name)] or named
    if not all(_agree(body, role, named[0], other) for other in named[1:]):
        raise _unclear(body, [role], named)
    return named


def _agree(body: Body, role: Role, one: int, other: int) -> bool:
    a, b = body.codes(one).astype(np.int64), body.codes(other)
    if role.kind == "label":
        return bool((a == b).all())
    # A name beside its number, or a path beside its file name.
    return len(np.unique(a << 32 | b)) == len(np.unique(a)) == len(np.unique(b))


def _holds_yes_no(body: Body, column: int) -> bool:
    cells = body.samples[column]
    return sum(map(is_yes_no, cells)) > 0.7 * len(cells)


def _by_content(body: Body, roles: list[Role], free: list[int]) -> dict[str, int]:
    if not roles:
        return {}
    if roles[0].kind == "image":
        fitting = [column for column in free if column in body.image_columns]
    else:
        fitting = [column for column in free if _holds_yes_no(body, column)]
        fitting = [column for column in fitting if column or not body.is_row_number(0)]
    if len(fitting) > len(roles) or 0 < len(fitting) < sum(role.required for role in roles):
        raise _unclear(body, roles, fitting)
    return {role.name: column for role, column in zip(roles, fitting, strict=False)}


def _by_order(body: Body, roles: list[Role], found: dict[str, int]) -> dict[str, int]:
    if not roles:
        return {}
    needed = [role for role in roles if role.required]
    free = [column for column in _free(body, found) if column not in body.image_columns]
    filled = [column for column in free if body.samples[column]]
    if len(filled) > len(needed) and filled[0] == 0 and body.is_row_number(0):
        filled.pop(0)
    if len(filled) < len(needed) or (needed and len(filled) > len(roles)):
        raise _unclear(body, needed, filled)
    if len(filled) > len(roles):
        return {}
    if body.names and any(role.kind == "image" for role in roles) and body.image_columns:
        raise _unclear(body, needed, [])
    if len(filled) == len(needed):
        return {role.name: column for role, column in zip(needed, filled, strict=True)}
    # The usual order starts with the image, so it says nothing about columns before that.
    if needed and body.image_columns and filled[0] < body.image_columns[0]:
        raise _unclear(body, roles, filled)
    # An empty column between others keeps its place if an optional role can have it.
    places = [column for column in free if filled[0] <= column <= filled[-1]]
    if len(places) > len(roles) or any(
        role.required and column not in filled for role, column in zip(roles, places, strict=False)
    ):
        places = filled
    if any(role.required for role in roles[len(places) :]):
        raise _unclear(body, roles, filled)
    return {role.name: column for role, column in zip(roles, places, strict=False)}


def _unclear(body: Body, roles: Sequence[Role], candidates: list[int]) -> UserError:
    def listed(columns: Sequence[int]) -> str:
        shown = [f"{body.title(c)} ('{''.join(body.samples[c][:1])[:40]}')" for c in columns[:8]]
        return ", ".join(shown) + (", ..." if len(columns) > 8 else "")

    wanted = " and ".join(role.name for role in roles)
    if len(candidates) < len(roles):
        return UserError(
            f"{body.grid.file}: cannot find a column for {wanted}. The list has "
            f"{listed(range(body.width))}. Add what is missing, or set `columns`, `separator` "
            "or `header`."
        )
    example = ", ".join(f"{r.name}: {c + 1}" for r, c in zip(roles, candidates, strict=False))
    return UserError(
        f"{body.grid.file}: {wanted} could be in any of {listed(candidates)}. "
        f"Name the columns in a header, or set `columns`, as in `columns: {{{example}}}`."
    )
