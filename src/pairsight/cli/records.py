"""`pairsight write-records`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from pairsight.cli.options import RootOption, SetOption, dataset_of
from pairsight.cli.output import JsonFlag, show
from pairsight.errors import UserError


def write_records(
    source: Annotated[Path, typer.Argument(metavar="LIST", help="A list of labelled pairs.")],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the shards.")],
    prefix: Annotated[
        str, typer.Option(help="Starts each shard's name. Earlier shards with it are replaced.")
    ] = "train",
    records_per_shard: Annotated[int, typer.Option(min=1)] = 10_000,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a pair list as the original scripts' TFRecords, with both images in each record."""
    from pairsight.data import images
    from pairsight.data.legacy import write_pair_records
    from pairsight.data.store.ingest import checked_scan, with_skipped
    from pairsight.progress import progress
    from pairsight.tasks import get_task

    if not re.fullmatch(r"\w[\w.-]*", prefix):
        raise UserError(f"--prefix {prefix}: use letters, digits and _ . -, such as `validate`.")
    dataset = dataset_of("reid", source, root, settings)
    lists = get_task("reid").read(dataset)
    if "label" not in lists.frames["train"]:
        raise UserError(
            f"{source} lists identities, but a record holds a pair. "
            "Give a list of `image_a,image_b,label`."
        )
    if others := [split for split in lists.divided if split != "train"]:
        lists.cautions.append(f"Only the train rows are written, not those of {', '.join(others)}.")
    lists.frames = {"train": lists.frames["train"]}
    scanned = checked_scan(lists, dataset)
    rows = scanned.frames["train"][["image_a", "image_b", "label"]].to_numpy().tolist()
    with progress("Records", len(rows), "record") as bar:

        def pair(a: int, b: int, label: int) -> tuple[bytes, bytes, int]:
            bar.update()
            return images.read_source(scanned.names[a]), images.read_source(scanned.names[b]), label

        shards = write_pair_records((pair(*row) for row in rows), output, prefix, records_per_shard)
    result = {"records": len(rows), "shards": len(shards), "output": str(output)}
    show(result | {"warnings": with_skipped(lists.warnings, scanned)}, as_json)
