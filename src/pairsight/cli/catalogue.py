"""`pairsight catalogue`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from pairsight.catalogue import decisions, journal, views
from pairsight.catalogue.advice import advice
from pairsight.catalogue.store import Store, among
from pairsight.cli.options import (
    DetectorOption,
    FindOption,
    RootOption,
    SetOption,
    check_output,
    dataset_of,
    finding,
)
from pairsight.cli.output import JsonFlag, report
from pairsight.errors import UserError
from pairsight.inference.records import TABLE_SUFFIXES

app = typer.Typer(
    help="Keep a catalogue of individuals, which learns from your decisions.", no_args_is_help=True
)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The catalogue's folder.")]
Sighting = Annotated[int, typer.Argument(metavar="SIGHTING", help="Its number in the queue.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="An individual.")]
Who = Annotated[str | None, typer.Option(help="Who decides, for the log. By default your login.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="By default any free one.")]
SHOWN = 20


def _opened(folder: Path) -> Store:
    if (store := Store(folder)).setting("to_erase"):
        from pairsight.catalogue.forgetting import finish_erasing

        finish_erasing(store)
    return store


def _queue(store: Store, top: int, most: int | None = None) -> list[dict[str, Any]]:
    from pairsight.catalogue.crops import reference_of
    from pairsight.catalogue.matching import catch_up
    from pairsight.catalogue.queue import Queue

    catch_up(store)
    offers = (queue := Queue(store)).offers(queue.order(most), top)
    queue.record(offers)
    query = """SELECT sighting, crop, path, stamp, digest, frame, corners, file FROM boxes
    JOIN photos ON photos.id = photo LEFT JOIN crops ON crops.id = crop WHERE """
    crops = {candidate.crop for offer in offers for candidate in offer.candidates}
    known = {
        row["crop"]: reference_of(store, row)
        for row in store.rows(f"{query} crop IN {among(crops)}")
    }
    return [
        {
            "id": offer.sighting,
            "images": [
                reference_of(store, row)
                for row in store.rows(f"{query} sighting = ?", [offer.sighting])
            ],
            "verdict": offer.verdict,
            "candidates": [
                {
                    "identity": c.identity,
                    "score": c.score,
                    "probability": c.probability,
                    "image": known[c.crop],
                }
                for c in offer.candidates
            ],
        }
        for offer in offers
    ]


@app.command()
def add(
    folder: Folder,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Photos, clips, folders or lists.")
    ],
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="Match with this model from now on."),
    ] = None,
    names: Annotated[
        bool, typer.Option(help="Take a list's identities or the subfolders as names.")
    ] = True,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    who: Who = None,
    as_json: JsonFlag = False,
) -> None:
    """Take in photos, named or not. They are never moved or changed. Makes DIR if need be."""
    from pairsight.catalogue import adding
    from pairsight.tasks.reid.data.settings import ReidDataset

    dataset = dataset_of("reid", inputs[0], root, finding(settings, find, detector))
    assert isinstance(dataset, ReidDataset)
    for path in (path for path in inputs if not path.exists() and "#" not in path.name):
        raise UserError(f"{path}: no such file or folder. Check the path.")
    result = adding.add(store := Store.create(folder), inputs, dataset, model, names, who)
    refused = [f"  {own['path']}: {own['reason']}" for own in result["refused"]]
    if refused and not (result["added"] or result["already_there"]):
        raise UserError("\n".join(["Nothing can be added:", *refused[:SHOWN], "Mend these files."]))
    result["waiting"] = len(_queue(store, 5))  # This also records what the model names.
    summary = (
        f"{result['added']:,} added, {result['already_there']:,} already there, {len(refused):,} "
        f"refused. {result['named']:,} sightings came with a name, and {result['waiting']:,} wait."
    )
    report(result, as_json, "\n".join([*["Refused:"] * bool(refused), *refused, summary]))


@app.command()
def show(folder: Folder, as_json: JsonFlag = False) -> None:
    """Count what the catalogue holds."""
    counts, said = views.counts(store := _opened(folder)), advice(store)
    lines = [f"{key.replace('_', ' '):<16}{count:>8,}" for key, count in counts.items()]
    report(counts | {"refit": said, "warnings": []}, as_json, "\n".join([*lines, said["reason"]]))


@app.command()
def queue(
    folder: Folder,
    top: Annotated[int, typer.Option(min=1, help="Candidates to give for each sighting.")] = 5,
    most: Annotated[
        int | None, typer.Option(min=1, help="Sightings to give. By default all.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the sightings that wait, the most useful first."""
    from pairsight.tasks.reid.questions.verdicts import percent

    sightings = _queue(store := _opened(folder), top, most)
    lines = [
        f"{own['id']:>6}  {own['verdict']:<6}  {own['images'][0]}\n        "
        + ", ".join(f"{c['identity']} {percent(c['probability'])}" for c in own["candidates"])
        for own in sightings
    ]
    text = "\n".join(
        [*map(str.rstrip, lines), f"{views.counts(store)['waiting']:,} sightings wait."]
    )
    report({"sightings": sightings, "refit": advice(store), "warnings": []}, as_json, text)


@app.command()
def doubts(folder: Folder, as_json: JsonFlag = False) -> None:
    """List names that may be one individual, and sightings that may have the wrong name."""
    from pairsight.catalogue.doubts import find_doubts, still_open
    from pairsight.catalogue.matching import catch_up
    from pairsight.catalogue.state import State

    catch_up(store := _opened(folder))
    found = still_open(find_doubts(store), State(store))
    lines = [
        f"{pair['probability']:>4.0%}  "
        + " may be ".join(own["name"] for own in pair["individuals"])
        for pair in found["duplicates"]
    ]
    lines += [
        f"Sighting {own['sighting']} of {own['name']} may be {own['suggested']}"
        for own in found["wrong"]
    ]
    report(found | {"warnings": []}, as_json, "\n".join(lines) or "Nothing is in doubt.")


def _decided(store: Store, number: int, as_json: bool, undone: bool = False) -> None:
    text = f"{'Undone: ' * undone}{views.decision(store, number)['text']}."
    report({"decision": number or None, "text": text, "warnings": []}, as_json, text)


@app.command()
def name(
    folder: Folder, sighting: Sighting, name: Name, who: Who = None, as_json: JsonFlag = False
) -> None:
    """Name a sighting, or move it. A name that is not there yet makes a new individual."""
    _decided(store := _opened(folder), decisions.name(store, sighting, name, who=who), as_json)


@app.command()
def reject(
    folder: Folder, sighting: Sighting, name: Name, who: Who = None, as_json: JsonFlag = False
) -> None:
    """Say that a sighting is not this individual, who is then not offered for it again."""
    _decided(store := _opened(folder), decisions.reject(store, sighting, name, who=who), as_json)


@app.command()
def merge(
    folder: Folder,
    name: Name,
    into: Annotated[str, typer.Argument(metavar="INTO", help="The name that stays.")],
    who: Who = None,
    as_json: JsonFlag = False,
) -> None:
    """Say that two names are one individual."""
    _decided(store := _opened(folder), decisions.merge(store, name, into, who=who), as_json)


@app.command()
def undo(
    folder: Folder,
    decision: Annotated[
        int | None, typer.Option(help="Its number in `history`. By default the latest.")
    ] = None,
    who: Who = None,
    as_json: JsonFlag = False,
) -> None:
    """Take a decision back."""
    _decided(store := _opened(folder), journal.undo(store, decision, who), as_json, undone=True)


@app.command()
def history(
    folder: Folder,
    most: Annotated[int, typer.Option(min=1, max=10**9)] = SHOWN,
    as_json: JsonFlag = False,
) -> None:
    """List the latest decisions."""
    rows = views.history(_opened(folder), most=most)
    lines = [
        f"{r['id']:>6}  {r['time']}  {r['who']}: {r['text']}{' (undone)' * bool(r['undone'])}"
        for r in rows
    ]
    report(
        {"decisions": rows, "warnings": []}, as_json, "\n".join(lines) or "Nothing is decided yet."
    )


@app.command()
def forget(
    folder: Folder,
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Erase an individual, with its crops and cached features. This cannot be undone."""
    from pairsight.catalogue import forgetting

    root = forgetting.to_forget(store := _opened(folder), name)
    count = store.value("SELECT count(*) FROM named WHERE root = ?", [root])
    if not yes:
        called = store.row("individuals", root)["name"]
        print(
            f"Erase {called} and its {count:,} sightings for good? [y/N] ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Nothing was erased. Answer y, or add `--yes`.")
    result = forgetting.forget(store, name)
    report(
        result,
        as_json,
        f"Erased {result['sightings']:,} sightings. Your own photos are as they were.",
    )


@app.command()
def refit(folder: Folder, as_json: JsonFlag = False) -> None:
    """Make a model from the decisions so far. It takes over if it is no worse."""
    from pairsight.catalogue.refit import refit

    result = refit(_opened(folder))
    report(
        result | {"warnings": []},
        as_json,
        f"{result['summary']}\nThe report is at {result['report']}",
    )


@app.command()
def export(
    folder: Folder,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="For camtrap-dp, a folder or a .zip.")
    ],
    kind: Annotated[
        str, typer.Option("--as", help="sightings, pairs, mark, secr or camtrap-dp.")
    ] = "sightings",
    days: Annotated[float, typer.Option("--occasion-days", help="The length of an occasion.")] = 1,
    start: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The first occasion's first day.")
    ] = None,
    zone: Annotated[str | None, typer.Option(help="Of the cameras' clocks, as in +02:00.")] = None,
    species: Annotated[
        str | None, typer.Option(help="The scientific name, for camtrap-dp.")
    ] = None,
    media: Annotated[
        bool, typer.Option("--media", help="Copy the photos into a camtrap-dp.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write the confirmed sightings for another program."""
    from pairsight.catalogue import exports

    if (kind := kind.lower()) != "camtrap-dp":
        check_output(
            file, [], (".inp", ".txt", ".dat") if kind in ("mark", "secr") else TABLE_SUFFIXES
        )
    options = exports.Options(days, start.date() if start else None, zone, species, media)
    result = exports.export(_opened(folder), file, kind, options)
    text = (
        f"Wrote {' and '.join(result['output'])}, from {result['confirmed']:,} confirmed "
        f"sightings. {result['waiting']:,} still wait."
    )
    report(result, as_json, text)


@app.command()
def serve(
    folder: Folder,
    port: Port = 0,
    host: Annotated[
        str, typer.Option(help="This machine's address on a network that you trust.")
    ] = "127.0.0.1",
    as_json: JsonFlag = False,
) -> None:
    """Open the catalogue's page, and print its address. Makes DIR if need be."""
    from pairsight.catalogue.web.server import serve

    Store.create(folder)
    serve(_opened(folder), host, port, as_json)


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="By default a temporary one.")
    ] = None,
    port: Port = 0,
    as_json: JsonFlag = False,
) -> None:
    """Open a catalogue of synthetic people, to try the page."""
    from pairsight.catalogue.demo import demo
    from pairsight.catalogue.web.server import serve

    serve(demo(folder), "127.0.0.1", port, as_json)
