"""What each level of folders stands for: an individual, or a date, a camera, a side or a split."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pairsight.data.lists.parts import split_named
from pairsight.data.lists.placeholders import is_placeholder, is_placeholder_folder
from pairsight.errors import UserError
from pairsight.tasks.reid.data.lists.dates import (
    dated_folder,
    full_date,
    is_month_or_day,
    may_be_date,
    without_date,
)
from pairsight.tasks.reid.data.lists.sides import FLANKS, side_named, without_side
from pairsight.tasks.reid.data.settings import DATED

FEW_GROUPS = 3
"""So few names may be those of sexes or species, whose individuals go by dates or numbers."""
LEAST_YEARS = 6
"""So many folders such as 2001, with no other level, are individuals' numbers."""

Parts = tuple[str, ...]

_CAMERA = re.compile(r"cam(?:era)?(?:[-_ ]?0*(\d+)|[-_ ]([a-z]))|cam((?-i:[A-Za-d]))", re.I)
_NUMBERED = r"(?:[-_ #]*\d[\w-]*|[-_ ][a-z]|(?-i:[A-Z]))"
_WORDS = {
    "encounter": r"(?:session|sess|visit|day|night|week|month|year|season|survey|trip|dive|flight"
    rf"|encounter|enc|sighting|occasion|event|burst){_NUMBERED}"
    r"|(?:spring|summer|autumn|fall|winter|wet|dry)[-_ ]?(?:\d\d){0,2}"
    r"|\d{4}[-_ ](?:spring|summer|autumn|fall|winter|wet|dry|survey|trip|season)",
    "camera": rf"(?:station|stn|(?:cam(?:era)?[-_ ]?)?trap){_NUMBERED}",
}
_WORDS_AMONG_OTHERS = {
    "side": r"front(?:al)?|profile|back|rear|side|top|dorsal|ventral|head|face|tail|fluke|body"
    r"|view[-_ ]?\w",
}
"""On their own these are individuals."""
_WORDS_BELOW = {
    "encounter": rf"(?:video|vid|clip|seq|sequence|track|tracklet){_NUMBERED}",
    "camera": rf"(?:site|loc|location){_NUMBERED}",
}
"""Above individuals, each of these may number its own from 1."""
_INDIVIDUAL = re.compile(
    r"(?:person|individual|ind|subject|identity|id|animal|product|item|object|writer|signer|player"
    r"|vehicle)[-_ ]?\d+",
    re.IGNORECASE,
)
_OF_ITS_GROUP = re.compile(r"(?:character|char|letter|glyph|symbol|sign|class)[-_ ]?\d+", re.I)
"""Unlike an animal, which may turn up in another group."""


class Place(NamedTuple):
    identity: str
    camera: str
    split: str
    encounter: str
    side: str


def _place(parts: Parts, kinds: Sequence[str], shared: int) -> Place:
    """A folder that all images share is no placeholder, whatever its name."""
    found = defaultdict[str, list[str]](list)
    for depth, (part, kind) in enumerate(zip(parts, kinds, strict=False)):
        if kind == DATED:
            (part, date), kind = without_date(part), "identity"
            found["encounter"] += [date] * bool(date)
        named = "identity" in kinds[: len(parts)]
        if depth >= shared and is_placeholder_folder(part) and (kind == "identity" or not named):
            found["identity"].append(part)
            break
        found[kind].append(part)
    cameras = [m[1] or m[2] or m[3] if (m := _CAMERA.fullmatch(c)) else c for c in found["camera"]]
    return Place(
        "/".join(found["identity"]),
        "/".join(cameras),
        split_named("".join(found["split"][:1])),
        "-".join(dated_folder(part) or part for part in found["encounter"]),
        side_named("".join(found["side"][:1])),
    )


def _among(words: dict[str, str], name: str) -> str:
    return next((kind for kind, regex in words.items() if re.fullmatch(regex, name, re.I)), "")


def _certain(name: str) -> str:
    if _CAMERA.fullmatch(name):
        return "camera"
    if len(name) > 1 and side_named(name) in FLANKS:
        return "side"
    return "encounter" * bool(full_date(name) and name[0].isdecimal())


def _likely(name: str, alone: bool, below: bool) -> str:
    if side_named(name) in FLANKS or dated_folder(name):
        return "encounter" if dated_folder(name) else "side"
    words = [_WORDS, *[_WORDS_AMONG_OTHERS] * (not alone), *[_WORDS_BELOW] * below]
    return next(filter(None, (_among(own, name) for own in words)), "")


def _kinds(counts: Counter[Parts], shared: int) -> dict[Parts, list[str]]:
    """A name that could be an individual's is something else only if most at its level are."""
    names = defaultdict(set)
    for parts in counts:
        for depth, name in enumerate(parts):
            names[depth].add(name)
    alone = max(map(len, counts)) <= shared + 1

    def judged(depth: int) -> dict[str, str]:
        own = {name for name in names[depth] if not is_placeholder(name)}
        found = {n: _certain(n) or _likely(n, alone or depth < shared, depth > shared) for n in own}
        years, numbers = ([n for n in own if test(n)] for test in (dated_folder, str.isdecimal))
        if alone and depth == shared and len(years) >= LEAST_YEARS:
            return {name: _certain(name) for name in own}
        if 2 * sum(map(bool, found.values())) > len(found):
            # As in K1/left beside K1/unknown.
            usual = Counter(found.values()).most_common(1)[0][0]
            vague = [
                name for name in names[depth] if name.lower() in ("unknown", "uncertain", "other")
            ]
            return found | dict.fromkeys(vague * (depth > shared), usual)
        dated = not alone and 2 * len({*years} & {*numbers}) >= len(numbers)
        return {name: _certain(name) or "encounter" * (dated and name in years) for name in own}

    by_depth = {depth: judged(depth) for depth in names}
    splits = {parts: next(filter(split_named, parts), "") for parts in counts}
    split = 2 * sum(n for parts, n in counts.items() if splits[parts]) >= counts.total()
    split &= len({split_named(name) for name in splits.values()} - {""}) > 1

    def of(parts: Parts) -> list[str]:
        kinds, dated = list[str](), 0
        for depth, name in enumerate(parts):
            kind = "split" if split and name == splits[parts] else by_depth[depth].get(name, "")
            # As in 2024/05/17. The number in 2024/17 is an individual, unless another is named.
            named = "identity" in kinds[shared:] or depth < len(parts) - 1
            if 0 < dated < 3 and is_month_or_day(name) and named:
                kind, dated = "encounter", dated + 1
            else:
                dated = int(kind == "encounter" and len(name) == 4 and name.isdecimal())
            kinds.append(kind or "identity")
        return kinds

    found = {parts: of(parts) for parts in counts}
    years = {parts[shared] for parts in found if parts[shared:] and dated_folder(parts[shared])}
    nameless = not any("identity" in kinds[shared:] for kinds in found.values())
    if nameless and sum(map(str.isdecimal, years)) >= LEAST_YEARS:
        for kinds in (kinds for kinds in found.values() if kinds[shared:]):
            kinds[shared] = "identity"
    if 2 * sum("identity" in kinds[shared:] for kinds in found.values()) > len(found):
        for parts, kinds in found.items():
            if len(parts) == shared + 1 and not _certain(parts[-1]) and kinds[-1] != "split":
                kinds[-1] = "identity"  # One called 2018 or R, among the others.
    return found


def _without_ends(places: dict[str, Place]) -> dict[str, Place]:
    """`K1_2019-05-01` is a visit of K1 and `K1_L` its side, if some individual then has two."""
    before, cut = {place.identity for place in places.values()}, {}
    letters = {name[-1].upper() for name in before if re.search(r"[-_ ][^\W\d]\Z", name)}
    # Otherwise they may be a series, or initials.
    sided = letters <= {*"LR"} and 2 * sum(bool(without_side(n)[1]) for n in before) > len(before)
    dated = len({without_date(name)[0] for name in before}) > FEW_GROUPS
    for folder, place in places.items():
        name, date = without_date(place.identity)
        if dated and full_date(date) and not place.encounter:
            place = place._replace(identity=name, encounter=date)
        name, side = without_side(place.identity)
        cut[folder] = place._replace(identity=name, side=side) if side and sided else place
    return cut if 1 < len({place.identity for place in cut.values()}) < len(before) else places


class Levels:
    """Of each image's folder. `given` is the setting `levels`."""

    def __init__(self, folders: Sequence[str], given: str | None = None) -> None:
        self.parts = {folder: tuple(folder.split("/")) for folder in dict.fromkeys(folders)}
        counts = Counter(map(self.parts.__getitem__, folders))
        self.shared = len(os.path.commonprefix(list(counts)))  # noqa: RUF071 (of tuples of names)
        self.kinds = (
            dict.fromkeys(counts, given.split("/")) if given else _kinds(counts, self.shared)
        )
        found = {folder: self._at(parts, self.kinds[parts]) for folder, parts in self.parts.items()}
        found = found if given else _without_ends(found)
        self.places = [found[folder] for folder in folders]

    def _at(self, parts: Parts, kinds: Sequence[str]) -> Place:
        return _place(parts, kinds, self.shared)

    def check(self, source: str) -> None:
        """Refuse nested folders that may be individuals as well as parts of one."""
        homes = {place.identity for place in self.places if not is_placeholder(place.identity)}
        nested = [tuple(home.split("/")) for home in homes - {""}]
        shared = len(os.path.commonprefix(nested))  # noqa: RUF071 (of tuples of names)
        doubted = _doubted({parts[shared:] for parts in nested} if len(nested) > 1 else ())
        if doubted or self._few_with_many():
            wanted = "/".join((*nested[0][:shared], *doubted))
            found = [p for p, k in self.kinds.items() if self._at(p, k).identity == wanted]
            readings = self._readings(parts := max(found or self.kinds, key=len))
        elif parts := self._with_years(homes):
            kinds = tuple(self.kinds[parts])
            last = max(depth for depth, kind in enumerate(kinds) if kind == "identity")
            readings = [(*kinds[:last], DATED, *kinds[last + 1 :]), kinds]
        else:
            return
        lines = [f"  `levels: {'/'.join(k)}` {self._gives(parts, k)}" for k in readings]
        raise UserError(
            f"{source}: it is unclear which folders of {'/'.join(parts)} name an individual. Set "
            "`levels` to what each level is, from the top:\n" + "\n".join(lines)
        )

    def _with_years(self, homes: Collection[str]) -> Parts:
        """A folder such as `Asha 2020`, if those may be visits. `A-2001` may be one of a series."""
        cut = {home: own for home in homes if (own := without_date(home))[1]}
        # A year in front, as in `2019_001`, is mostly that of the birth or the first sighting.
        cut = {h: own for h, own in cut.items() if h.startswith(own[0]) or full_date(own[1])}
        names, dates = ({own[part] for own in cut.values()} for part in (0, 1))
        series = len(dates) > len(names) and not all(map(full_date, dates))
        if 2 * len(cut) <= len(homes) or series or not 1 < len(names) < len(cut):
            return ()
        return next((p for p, k in self.kinds.items() if self._at(p, k).identity in cut), ())

    def likeliest(self) -> str:
        """For folders of which none seems to be an individual's: a value for `levels`."""
        kinds = [*self.kinds[max(self.kinds, key=len)]]
        names = [{parts[n] for parts in self.kinds if parts[n:]} for n in range(len(kinds))]
        depth = max(range(len(kinds)), key=lambda n: (kinds[n] != "side", len(names[n])))
        rests = {without_date(name)[0] for name in names[depth] if not dated_folder(name)}
        kinds[depth] = DATED if 1 < len(rests) < len(names[depth]) else "identity"
        return "/".join(kinds)

    def _few_with_many(self) -> bool:
        """Two or three groups of individuals that are numbered like years or tracks."""
        visits = {p.encounter for p in self.places if not full_date(p.encounter)}
        return (
            1 < len({p.identity for p in self.places}) <= FEW_GROUPS
            and len(visits) > 2 * LEAST_YEARS
        )

    def _readings(self, parts: Parts) -> list[Parts]:
        """The likeliest first."""
        kinds, most = self.kinds[parts], max(map(len, self.kinds))
        named = [depth for depth, kind in enumerate(kinds) if kind == "identity"]
        last = named[-1] if len(named) > 1 else len(kinds) - 1
        every = (*kinds[:last], "identity", *kinds[last + 1 :], *["identity"] * (most - len(kinds)))
        upper = (*kinds[:last], "encounter", *kinds[last + 1 :])
        lower = (*(k.replace("identity", "other") for k in kinds[:last]), *every[last : len(kinds)])
        readings = sorted((upper, lower), key=lambda k: -len(self._individuals(k)))
        unique = len(self._individuals(lower)) == len(self._individuals(every))
        return [upper, every] if unique else [*readings, every]

    def _individuals(self, kinds: Parts) -> set[str]:
        return {self._at(parts, kinds).identity for parts in self.kinds}

    def _gives(self, parts: Parts, kinds: Parts) -> str:
        count, example = len(self._individuals(kinds)), self._at(parts, kinds).identity
        return f"gives {count:,} individuals, such as '{example}'"


def _doubted(homes: Collection[Parts]) -> Parts:
    """One of these identities, if its last folder may be no individual of its own."""
    children = defaultdict(list)
    for parts in sorted(homes):
        children[parts[:-1]].append(parts)
    if inner := [own[0] for above, own in children.items() if above in homes and own[0] != above]:
        return inner[0]
    children.pop((), None)
    nested = [parts for own in children.values() for parts in own]
    leaves = Counter(parts[-1] for parts in homes if parts)
    repeated = [parts for parts in nested if leaves[parts[-1]] > 1]
    divided = [own[0] for own in children.values() if len(own) > 1]
    for word in (_OF_ITS_GROUP, *[_INDIVIDUAL] * (not repeated)):
        if all(word.fullmatch(parts[-1]) for parts in nested):
            return ()
    if len(leaves) == 1:
        above = _doubted({parts[:-1] for parts in homes})
        return above and (*above, *leaves)
    if not divided:
        return repeated[0] if repeated and len({parts[-1] for parts in nested}) > 1 else ()

    def numbered(place: int) -> bool:
        return 2 * sum(bool(re.search(r"\d", parts[place])) for parts in nested) > len(nested)

    # Groups are fewer than the individuals in each, or those are named in words.
    worded = len(nested) >= 3 * len(children) or not any(parts[-1][0].islower() for parts in nested)
    grouped = len(nested) >= len(children) ** 2 or (worded and not numbered(-1))
    echoed = all(re.match(rf"{re.escape(parts[-2])}[\W\d_]", parts[-1]) for parts in nested)
    dated = all(may_be_date(parts[-1]) for parts in nested)
    clear = grouped and not (repeated or echoed or dated or numbered(-2))
    return () if clear else [*repeated, *divided][0]
