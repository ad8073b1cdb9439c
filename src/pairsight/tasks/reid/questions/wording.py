"""The sentences that a command and its page share."""

from collections import Counter

from pairsight.inference.records import Record

NOT_FOUND = "no match passes the threshold; these come closest"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def search_threshold(search: Record) -> str:
    return (
        f"Among {counted(search['gallery_images'], 'image')}, a find needs a score of "
        f"{search['gallery_threshold']:.3f}. From {search['threshold']:.3f}, a match is unsure."
    )


def _empty(answer: Record) -> str:
    return f"; {counted(len(answer['empty']), 'file')} empty" * bool(answer["empty"])


def identified(answer: Record) -> str:
    sightings = {result["sighting"]: result["verdict"] for result in answer["results"]}
    counts, single = Counter(sightings.values()), len(sightings) == len(answer["results"])
    named = counted(counts["named"], "image" if single else "sighting")
    return f"{named} named, {counts['unsure']:,} unsure, {counts['new']:,} new{_empty(answer)}"


def identify_threshold(answer: Record) -> str:
    named, unsure, new = (f"{answer['expected'][key]:.0%}" for key in ("named", "unsure", "new"))
    rate, promise = (
        f"{100 * answer['false_match_rate']:g}%",
        "at most" if answer["rate_holds"] else "perhaps",
    )
    return (
        f"Among {counted(answer['known_identities'], 'known individual')}, expect {named} of their "
        f"photos to be named, {unsure} to be unsure, and {new} to be called new. Of strangers' "
        f"photos, {promise} about {rate} get a name. An unsure photo needs a person's eye."
    )


def grouped(answer: Record) -> str:
    sizes = [len(group) for group in answer["groups"]]
    alone = f", {sizes.count(1):,} of them with one image" * (1 in sizes)
    return (
        f"{counted(sum(sizes), 'image')} in {counted(len(sizes), 'group')}{alone}{_empty(answer)}"
    )


def reviewed(answer: Record) -> str:
    return f"{answer['likely_wrong']:,} of {counted(answer['labels'], 'label')} probably wrong"


def suspicion(suspect: Record) -> str:
    if "other" in suspect:
        return f"Labelled {suspect['identity']}; may be {suspect['suggested']}"
    return f"{suspect['identity']} may be {suspect['suggested']}"


def place(suspect: Record) -> str:
    return f"row {suspect['row']}, " if suspect["row"] else ""
