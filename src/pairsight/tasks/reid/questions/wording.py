"""The sentences that a command and its page share."""

from pairsight.inference.records import Record

NOT_FOUND = "no match passes the threshold; these come closest"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def search_threshold(search: Record) -> str:
    return (
        f"Among {counted(search['gallery_images'], 'image')}, a find needs a score of "
        f"{search['gallery_threshold']:.3f}. A single pair counts as the same from "
        f"{search['threshold']:.3f}."
    )


def identified(answer: Record) -> str:
    named = sum(result["identity"] is not None for result in answer["results"])
    strangers = counted(len(answer["results"]) - named, "stranger")
    return f"{counted(named, 'image')} named, {strangers}"


def identify_threshold(answer: Record) -> str:
    rate = f"{100 * answer['false_match_rate']:g}%"
    varies = any(result["threshold"] != answer["threshold"] for result in answer["results"])
    promise = f", which at most about {rate} of strangers reach" * answer["rate_holds"]
    return (
        f"Among {counted(answer['known_identities'], 'known individual')}, a name needs a score of "
        f"{'about ' * varies}{answer['threshold']:.3f}{promise}."
        + " It needs more where a second individual comes close."
        * varies
    )


def grouped(answer: Record) -> str:
    sizes = [len(group) for group in answer["groups"]]
    alone = f", {sizes.count(1):,} of them with one image" * (1 in sizes)
    return f"{counted(sum(sizes), 'image')} in {counted(len(sizes), 'group')}{alone}"


def reviewed(answer: Record) -> str:
    return f"{answer['likely_wrong']:,} of {counted(answer['labels'], 'label')} probably wrong"


def suspicion(suspect: Record) -> str:
    if "other" in suspect:
        return f"Labelled {suspect['identity']}; may be {suspect['suggested']}"
    return f"{suspect['identity']} may be {suspect['suggested']}"


def place(suspect: Record) -> str:
    return f"row {suspect['row']}, " if suspect["row"] else ""
