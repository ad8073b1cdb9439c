"""Which column plays which role: by the config, then by name, then by content and order."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.yesno import is_yes_no
from pairsight.errors import UserError, suggest

IMAGE_NAMES = (
    *("image", "path", "image_path", "img_path", "file_path", "file", "file_name", "img"),
    *("image_file", "image_name", "img_name", "fname", "photo", "picture", "images"),
)

_DETAIL = re.compile(
    r"(?:date|time|stamp|year|month|day|hour|lat(?:itude)?|lon(?:g|gitude)?|utm|site|station|trap"
    r"|location|locality|place|region|area|zone|country|sex|gender|age|notes?|comments?|remarks?"
    r"|width|height|size|quality|score|conf(?:idence)?|photographer|observer|author|annotator"
    r"|licen[cs]e|source|dataset|index|url|md5|sha\d*|hash|checksum|species|genus|taxon"
    r"|temp(?:erature)?|weather|moon|habitat|behaviou?r|filesize|model|make|exposure|iso|frame"
    r"|waypoint|transect|survey|sighting|encounter|pack|pride|herd|common|scientific|folder|dir(?:ectory)?|path"
    r"|verified|checked|reviewed|deleted?|flag|calf|cub|adult|juvenile|dead|alive|collar(?:ed)?"
    r"|(?:image|img|photo|annotation|row)id)(?:id|name|code|number|no|count|taken)?$"
)
_ANIMAL = (
    "animal|whale|orca|dolphin|seal|shark|manta|ray|fish|turtle|tortoise|frog|toad|newt|salamander"
    "|lion|tiger|leopard|jaguar|cheetah|lynx|cat|hyena|wolf|dog|bear|panda|zebra|giraffe|elephant"
    "|rhino|horse|cow|deer|chimp|gorilla|bird|penguin"
)
INDIVIDUAL = re.compile(f"(?:{_ANIMAL}|tag|indiv|catalog(?:ue)?)(?:id|name|no|number|code)?|id")
"""A title that may well be that of the individuals."""
_NAMING = re.compile(r"name|indiv|ident|animal|label|class|subject|person|tag|code|who|catalog|id$")


def is_detail(table: Table, column: int) -> bool:
    """Whether its title says that a column tells of a photo, and not of who or what is in it."""
    words = re.findall(r"[A-Z]?[a-z\d]+|[A-Z]+", table.title(column))
    ends = ("".join(words[start:]).lower() for start in range(len(words)))
    return any(map(_DETAIL.match, ends))


@dataclass(frozen=True)
class Role:
    """A column that a task reads. Without a header, text roles come in the order given."""

    name: str
    names: tuple[str, ...] = ()
    """Other usual names. Case, spaces and punctuation do not count."""
    kind: Literal["image", "label", "text", "split", "box"] = "text"
    """An image path, a yes or no, or any other text; or the kind of `SPLIT` or `BOX`."""
    required: bool = True
    """A required role has a column, and a row in which it is empty is a problem."""
    vague_names: tuple[str, ...] = ()
    """Names such as `id`, which count only if no column has a usual name."""
    repeats: bool = False
    """Whether each value fills many rows. The column is then categorical, and quick to group."""
    last_names: tuple[str, ...] = ()
    """Names that count only if no column has a vague one either."""
    may_be_empty: bool = False
    """Whether a required role accepts an empty cell."""

    def tiers(self) -> list[list[str]]:
        tiers = (self.name, *self.names), self.vague_names, self.last_names
        return [[name_key(name) for name in tier] for tier in tiers]

    def name_keys(self) -> list[str]:
        return [key for tier in self.tiers() for key in tier]


IMAGE = Role("image", IMAGE_NAMES, "image", last_names=("image_id", "img_id", "photo_id"))


def assign(
    table: Table, roles: Sequence[Role], given: Mapping[str, object], taken: Mapping[str, int]
) -> dict[str, int]:
    """Role name to column index, for each role that the list has. `taken` are found already."""
    found = table.roles | dict(taken)
    for name in given.keys() - (known := [role.name for role in roles]):
        raise UserError(f"`columns` names the unknown role '{name}'. {suggest(name, known)}")
    roles = [role for role in roles if role.kind not in ("split", "box")]
    given = {role.name: given[role.name] for role in roles if role.name in given}
    roles = [role for role in roles if role.required or given.get(role.name, "") is not None]
    for role in (role for role in roles if role.name in given and role.name not in found):
        index = given_column(table, role.name, given[role.name])
        if index in found.values():
            raise UserError(f"{table.file}: `columns` gives {table.title(index)} two roles.")
        found[role.name] = index
    for tier in range(3):
        for role in roles:
            if role.name not in found and (named := _named(table, role, found, tier)):
                found[role.name] = named[0]
    # Beside a header, an unknown name is more likely an extra column than an optional role.
    wanted = [role for role in roles if role.required or table.names is None]
    for kind in ("image", "label"):
        missing = [role for role in wanted if role.kind == kind and role.name not in found]
        found |= _by_content(table, missing, _free(table, found))
    missing = [role for role in wanted if role.name not in found]
    if given and not any(role.required for role in missing):
        return found
    return found | _by_order(table, missing, found)


def _free(table: Table, found: Mapping[str, int]) -> list[int]:
    return [column for column in range(table.width) if column not in found.values()]


def unnamed_columns(table: Table, roles: Sequence[Role], given: Mapping[str, object]) -> list[int]:
    """The columns without images to which neither `given` nor a name gives one of `roles`."""
    known = {key for role in roles if role.name not in given for key in role.name_keys()}
    taken = {given_column(table, r.name, given[r.name]) for r in roles if given.get(r.name)}
    free = sorted(set(range(table.width)) - taken - set(table.image_columns))
    return [column for column in free if name_key(table.title(column)) not in known]


def given_column(table: Table, role: str, column: object) -> int:
    """The index of the column that the `columns` setting gives to a role."""
    file, names = table.file, table.names or []
    if not isinstance(column, str | int):
        raise UserError(f"{file}: `columns` must give {role} the name or number of one column.")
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
    if not 1 <= int(column) <= table.width:
        raise UserError(
            f"{file} has columns 1 to {table.width}, but `columns` puts {role} in {column}. "
            "Correct `columns` or `separator`."
        )
    return int(column) - 1


def _named(table: Table, role: Role, found: Mapping[str, int], tier: int) -> list[int]:
    """The columns that bear one of a role's names. They all say the same."""
    if table.names is None:
        return []
    keys = role.tiers()[tier]
    have = {column: name_key(table.names[column]) for column in _free(table, found)}
    named = sorted((c for c in have if have[c] in keys), key=lambda c: keys.index(have[c]))
    if tier:
        named = [c for c in named if c or not table.is_row_number(c) or len(have) == 1]
    if role.kind == "image":
        # A column without suffixes yields to one with them, unless it has the role's own name.
        plain = [c for c in named if not table.image_columns or have[c] == name_key(role.name)]
        named = [c for c in named if c in table.image_columns] or plain
    elif role.kind == "label":
        named = [c for c in named if _holds_yes_no(table, c)] or named
    else:
        named = [c for c in named if c not in table.image_columns]
    named = [c for c in named if have[c] == name_key(role.name)] or named
    if not all(_agree(table, role, named[0], other) for other in named[1:]):
        raise _unclear(table, [role], named)
    return named


def _agree(table: Table, role: Role, one: int, other: int) -> bool:
    a, b = table.codes(one).astype(np.int64), table.codes(other)
    if role.kind == "label":
        return bool((a == b).all())
    # A name beside its number, or a path beside its file name.
    return len(np.unique(a << 32 | b)) == len(np.unique(a)) == len(np.unique(b))


def refuse_rivals(table: Table, role: Role, titles: re.Pattern[str]) -> None:
    """Refuse a list in which a free column with such a title divides the values of `role`."""
    own = table.roles[role.name]

    def is_rival(column: int) -> bool:
        pairs = np.column_stack([table.codes(own), table.codes(column)])
        pairs = pairs[pairs.all(axis=1)]
        ours, theirs = (len(np.unique(codes)) for codes in pairs.T)
        return 2 < theirs < len(pairs) and len(np.unique(pairs, axis=0)) > 1.1 * ours

    titled = (c for c in _free(table, table.roles) if titles.fullmatch(name_key(table.title(c))))
    if rivals := [*filter(is_rival, titled)]:
        finest = sorted([*rivals, own], key=lambda column: -len(table.distinct(column)[1]))
        raise _unclear(table, [role], finest, ordered=True)


def _holds_yes_no(table: Table, column: int) -> bool:
    cells = table.samples[column]
    return sum(map(is_yes_no, cells)) > 0.7 * len(cells)


def _by_content(table: Table, roles: list[Role], free: list[int]) -> dict[str, int]:
    if not roles:
        return {}
    if roles[0].kind == "image":
        fitting = [column for column in free if column in table.image_columns]
    else:
        fitting = [column for column in free if _holds_yes_no(table, column)]
        fitting = [column for column in fitting if column or not table.is_row_number(0)]
    if len(fitting) > len(roles) or 0 < len(fitting) < sum(role.required for role in roles):
        raise _unclear(table, roles, fitting)
    return {role.name: column for role, column in zip(roles, fitting, strict=False)}


def _by_order(table: Table, roles: list[Role], found: dict[str, int]) -> dict[str, int]:
    if not roles:
        return {}
    needed = [role for role in roles if role.required]
    free = [column for column in _free(table, found) if column not in table.image_columns]
    filled = [column for column in free if table.samples[column]]
    if len(filled) > len(needed) and filled[0] == 0 and table.is_row_number(0):
        filled.pop(0)
    if len(filled) < len(needed) or (needed and len(filled) > len(roles)):
        raise _unclear(table, needed, filled)
    if len(filled) > len(roles):
        return {}
    if table.names and any(role.kind == "image" for role in roles) and table.image_columns:
        raise _unclear(table, needed, [])
    if len(filled) == len(needed):
        return {role.name: column for role, column in zip(needed, filled, strict=True)}
    # The usual order starts with the image, so it says nothing about columns before that.
    if needed and table.image_columns and filled[0] < table.image_columns[0]:
        raise _unclear(table, roles, filled)
    # An empty column between others keeps its place if an optional role can have it.
    places = [column for column in free if filled[0] <= column <= filled[-1]]
    if len(places) > len(roles) or any(
        role.required and column not in filled for role, column in zip(roles, places, strict=False)
    ):
        places = filled
    if any(role.required for role in roles[len(places) :]):
        raise _unclear(table, roles, filled)
    return {role.name: column for role, column in zip(roles, places, strict=False)}


def _merit(table: Table, column: int) -> tuple[int, ...]:
    """As the column of labels. Those repeat, but less often than places or cameras do."""
    count, rows = len(table.distinct(column)[1]), len(table.cells)
    key = name_key(table.title(column))
    named = bool(table.names and (_NAMING.search(key) or INDIVIDUAL.fullmatch(key)))
    measured = all(
        re.fullmatch(r"-?\d+\.\d+|\d+[-/.]\d+[-/.]\d+.*", c) for c in table.samples[column]
    )
    return not (measured or is_detail(table, column)), 1 < count < rows, named, count


def _unclear(
    table: Table, roles: Sequence[Role], candidates: list[int], ordered: bool = False
) -> UserError:
    def listed(columns: Sequence[int]) -> str:
        shown = [f"{table.title(c)} ('{''.join(table.samples[c][:1])[:40]}')" for c in columns[:8]]
        return ", ".join(shown) + (", ..." if len(columns) > 8 else "")

    wanted = " and ".join(role.name for role in roles)
    if len(candidates) < len(roles):
        return UserError(
            f"{table.file}: cannot find a column for {wanted}. The list has "
            f"{listed(range(table.width))}. Add what is missing, or set `columns`, `separator` "
            "or `header`."
        )
    if roles[0].kind == "text" and not ordered:
        best = max(candidates, key=lambda column: _merit(table, column))
        candidates = sorted(candidates, key=best.__ne__)
    example = ", ".join(f"{r.name}: {c + 1}" for r, c in zip(roles, candidates, strict=False))
    return UserError(
        f"{table.file}: {wanted} could be in any of {listed(candidates)}. "
        f"Name the columns in a header, or set `columns`, as in `columns: {{{example}}}`."
    )
