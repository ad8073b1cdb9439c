"""Each answer as strips of pictures, for its page."""

import os
from collections import Counter
from dataclasses import replace

from pairsight.data.clips import has_clip_suffix
from pairsight.data.references import frame_reference
from pairsight.inference.records import Record
from pairsight.tasks.reid.questions import wording
from pairsight.tasks.reid.questions.page import Sheet, Strip, Tile
from pairsight.tasks.reid.questions.verdicts import percent
from pairsight.tasks.reid.questions.wording import counted

MARKS = "Dots of one colour mark a place that matched; point at a photo to hide them. "
PROBLEMS = {
    "copy": "One picture, two names",
    "odd": "Unlike the other photos",
    "misfiled": "Perhaps under the wrong name",
    "two names": "Perhaps one individual",
}


def _matches(result: Record) -> Strip:
    tiles = [Tile(result["query"], "query", look="subject")]
    for match in result["matches"]:
        caption = "the query itself" if match["is_query"] else match["identity"] or ""
        caption = caption or match["verdict"]
        tiles.append(
            Tile(
                match["image"],
                f"{match['rank']}. {caption}",
                f"{percent(match['probability'])}, score {match['score']:.3f}",
                "match" if match["found"] else "",
            )
        )
    return Strip(result["query"], tiles, "" if result["found"] else wording.NOT_FOUND)


def search_sheet(search: Record) -> Sheet:
    return Sheet(
        f"Matches among {counted(search['gallery_images'], 'image')}",
        f"A blue frame marks a find. {wording.search_threshold(search)}",
        {"Queries": [_matches(result) for result in search["results"]]},
        search["warnings"],
    )


def _candidates(result: Record, frames: int, coordinates: bool) -> Strip:
    """A page is often passed on, and a place may tell where a rare animal lives."""
    facts = [(result["time"] or "").replace("T", " "), result["camera"]]
    if coordinates and result["latitude"] is not None:
        facts.append(f"{result['latitude']:.5f}, {result['longitude']:.5f}")
    caption = "this image" if frames == 1 else f"best of {frames:,} frames"
    tiles = [Tile(result["image"], caption, look="subject")] + [
        Tile(
            candidate["image"],
            candidate["identity"],
            f"{percent(candidate['probability'])}, score {candidate['score']:.3f}",
            "match" if candidate["identity"] == result["identity"] else "",
        )
        for candidate in result["candidates"]
    ]
    places = result["candidates"][0].get("matched_places", [])
    for side in (0, 1):
        tiles[side] = replace(tiles[side], marks=[row[2 * side : 2 * side + 2] for row in places])
    return Strip(
        result["identity"] or result["verdict"].capitalize(), tiles, ", ".join(filter(None, facts))
    )


def _problem(problem: Record) -> Strip:
    tiles = zip(problem["images"], problem["identities"], strict=True)
    return Strip(PROBLEMS[problem["kind"]], [Tile(*tile, look="doubt") for tile in tiles])


def _first_picture(path: str) -> str:
    return frame_reference(path, 0) if has_clip_suffix(path) else path


def identify_sheet(answer: Record, coordinates: bool = False) -> Sheet:
    frames = Counter(result["sighting"] for result in answer["results"])
    shown = (result for result in answer["results"] if result["closest"])
    by_score = sorted(shown, key=lambda result: result["threshold"] - result["score"])
    strips = {
        verdict: [
            _candidates(result, frames[result["sighting"]], coordinates)
            for result in by_score
            if result["verdict"] == verdict
        ]
        for verdict in ("unsure", "named", "new")
    }
    marked = any("matched_places" in result["candidates"][0] for result in by_score)
    return Sheet(
        wording.identified(answer),
        "Beside each image stand its likeliest names, each with its closest known image. The "
        f"closest calls come first. {MARKS * marked}{wording.identify_threshold(answer)}",
        {
            "Check these in the catalogue": list(map(_problem, answer["catalogue_problems"])),
            "Unsure": strips["unsure"],
            "Named": strips["named"][::-1],
            "New": strips["new"],
            "Empty": [
                Strip("", [Tile(_first_picture(path))])
                for path in answer["empty"]
                if os.path.isfile(path)
            ],
        },
        answer["warnings"],
    )


def group_sheet(answer: Record) -> Sheet:
    groups = list(zip(answer["names"], answer["groups"], strict=True))
    several = [
        Strip(name, [Tile(image) for image in images], counted(len(images), "image"))
        for name, images in groups
        if len(images) > 1
    ]
    alone = [Strip(name, [Tile(images[0])]) for name, images in groups if len(images) == 1]
    return Sheet(
        wording.grouped(answer),
        "In each group the least typical images come last. Make corrections in the list that "
        "--output writes.",
        {"Groups": several, "Alone": alone},
        answer["warnings"],
    )


def _suspect(suspect: Record) -> Strip:
    note = f"{wording.place(suspect)}score {suspect['score']:.3f}"
    if "other" in suspect:
        tiles = [Tile(suspect[side], look="doubt") for side in ("image", "other")]
        return Strip(wording.suspicion(suspect), tiles, note)
    tiles = [Tile(image, suspect["identity"], "its label") for image in suspect["own_images"]]
    tiles.append(Tile(suspect["image"], "this image", look="doubt"))
    tiles += [
        Tile(image, suspect["suggested"], "suggested", "match")
        for image in suspect["suggested_images"]
    ]
    return Strip(wording.suspicion(suspect), tiles, note)


def _merge(merge: Record) -> Strip:
    first, second = zip(merge["identities"], merge["images"], strict=True)
    tiles = [Tile(image, first[0]) for image in first[1]]
    tiles += [Tile(image, second[0], look="match") for image in second[1]]
    return Strip(" and ".join(merge["identities"]), tiles, f"score {merge['score']:.3f}")


def _copy(copy: Record) -> Strip:
    tiles = [Tile(copy["image"], copy["split"]), Tile(copy["other"], copy["other_split"])]
    return Strip(f"{copy['split']} and {copy['other_split']}", tiles)


def review_sheet(answer: Record) -> Sheet:
    return Sheet(
        wording.reviewed(answer),
        "The likeliest mistakes come first. An orange frame marks what is in doubt. These are a "
        "model's suggestions: look before you change a label.",
        {
            "Probably wrong": [_suspect(s) for s in answer["suspects"] if s["likely"]],
            "Two names, perhaps one individual": [_merge(merge) for merge in answer["merges"]],
            "Near copies across splits": [_copy(copy) for copy in answer["copies"]],
            "Less sure": [_suspect(s) for s in answer["suspects"] if not s["likely"]],
        },
        answer["warnings"],
    )


SHEETS = {"identify": identify_sheet, "group": group_sheet, "review": review_sheet}
