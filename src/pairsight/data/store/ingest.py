"""From a task's lists to checked, sharded images."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from pairsight import formats
from pairsight.data import copies, images
from pairsight.data.audit import describe_copies, without_leaks
from pairsight.data.lists import Lists, image_columns
from pairsight.data.pictures import PICTURE, picture_of, signatures
from pairsight.data.settings import DatasetSettings
from pairsight.data.shrinking import decoding_side, shrunk_file
from pairsight.data.store.dataset import Arranged
from pairsight.data.store.shards import ShardWriter
from pairsight.errors import Problem, UserError, listing
from pairsight.files import atomic_folder, write_csv, write_json
from pairsight.progress import progress

CHUNK = 16
SHOWN_PROBLEMS = 200
LARGE = 500 * 500
SIZING = ("max_side", "reduced_decoding")
"""The keys that a model keeps to."""

Inspection = tuple[bytes, tuple[int, ...], np.ndarray, np.ndarray | None] | str
Keep = Callable[[str, bytes], None]


class Sides(NamedTuple):
    decoded: int | None = None
    stored: int | None = None


WHOLE = Sides()


def _inspect(reference: str, sides: Sides) -> Inspection:
    """The bytes to store, and the original's size, picture and outline; or why it is unusable."""
    try:
        content = images.read_source(reference)
        pixels, unusual, size = images.decoded(content, sides.decoded)
        picture = picture_of(reference, content, pixels)
    except UserError as error:
        return str(error)
    outline = copies.outline(pixels) if size[0] * size[1] > LARGE else None
    # A model is known by the bytes that it trained on, so they must say what it saw.
    stored = shrunk_file(pixels, sides.stored) or (images.lossless(pixels) if unusual else content)
    return stored, size, picture, outline


def _inspect_all(references: list[str], threads: int, sides: Sides) -> Iterator[Inspection]:
    """In order and in parallel, holding only a few chunks of images at a time."""
    window = CHUNK * threads * 4
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(references), window):
            part = references[start : start + window]
            chunks = [part[i : i + CHUNK] for i in range(0, len(part), CHUNK)]
            for results in pool.map(lambda chunk: [_inspect(r, sides) for r in chunk], chunks):
                yield from results


def scan(
    lists: Lists, keep: Keep | None = None, threads: int | None = None, sides: Sides = WHOLE
) -> Lists:
    """Decode every image once, pass the good ones to `keep`, and drop the rows of the bad."""
    images.spool_frames(references := lists.references())
    names, sizes, outlines, causes = list[str](), [], {}, {}
    pictures = np.empty(len(references), PICTURE)
    inspected = _inspect_all(references, threads or min(16, os.cpu_count() or 1), sides)
    with progress("Reading images", len(references), "image") as bar:
        for reference, result in zip(references, inspected, strict=True):
            bar.update()
            if isinstance(result, str):
                causes[reference] = result
                continue
            pictures[len(names)] = result[2]
            if result[3] is not None:
                outlines[len(names)] = result[3]
            names.append(reference)
            sizes.append(result[1])
            if keep:
                keep(reference, result[0])

    ids, frames, problems = pd.Index(names, dtype=object), {}, list(lists.problems)
    for split, frame in lists.frames.items():
        numbered = {}
        for column in image_columns(frame):
            codes, distinct = pd.factorize(frame[column])
            numbered[column] = ids.get_indexer(distinct.astype(object))[codes].astype(np.int32)
            bad = frame.loc[numbered[column] < 0, ["file", "row", column]]
            for file, row, name in bad.itertuples(index=False):
                problems.append(Problem(str(file), int(row), f"{name}: {causes[name]}"))
        good = np.all([found >= 0 for found in numbered.values()], axis=0)
        frames[split] = frame.assign(**numbered)[good].reset_index(drop=True)
    problems = sorted({_with_code_page(problem, lists) for problem in problems})
    shapes = np.array(sizes, np.int32).reshape(-1, 2)
    scanned = replace(lists, frames=frames, problems=problems, names=names, sizes=shapes)
    pictures = pictures[: len(names)]
    return replace(scanned, contents=pictures["content"], pictures=pictures, outlines=outlines)


def _with_near_copies(scanned: Lists) -> Lists:
    def outline(image: int) -> np.ndarray:
        kept = scanned.outlines.get(image)
        return copies.outline(images.load(scanned.names[image])) if kept is None else kept

    originals = copies.originals(scanned.pictures, outline)
    return replace(scanned, contents=scanned.contents[originals], outlines={})


def _with_code_page(problem: Problem, lists: Lists) -> Problem:
    if problem.file not in lists.code_pages or not problem.cause.endswith("no such file"):
        return problem
    hint = f"the list is read as {lists.code_pages[problem.file]}; if that is wrong, set `encoding`"
    return replace(problem, cause=f"{problem.cause} ({hint})")


def bad_rows(problems: list[Problem]) -> int:
    """A row may have several problems. In a folder, each problem is a file of its own."""
    return len({(problem.file, problem.row or problem.cause) for problem in problems})


def _problem_table(problems: list[Problem]) -> pd.DataFrame:
    return pd.DataFrame(problems, columns=["file", "row", "cause"])


def refuse_bad_rows(problems: list[Problem], full_list: Path | None = None) -> NoReturn:
    """Raise an error that lists the problems, or the first ones if `full_list` can hold all."""
    if full_list and len(problems) > SHOWN_PROBLEMS:
        write_csv(full_list, _problem_table(problems))
    lines = listing(problems, SHOWN_PROBLEMS if full_list else len(problems), f": see {full_list}")
    remedy = (
        "Mend these rows, or drop them with `on_bad_rows: skip` on the dataset "
        "(`--set on_bad_rows=skip` for a command)."
    )
    if any("no such file" in problem.cause for problem in problems):
        remedy += " Image paths start at the list's folder, unless `root` names another."
    count = bad_rows(problems)
    raise UserError(f"{count} bad row{'s' * (count > 1)}:\n{lines}\n{remedy}")


def checked_scan(
    lists: Lists,
    dataset: DatasetSettings,
    keep: Keep | None = None,
    threads: int | None = None,
    problem_list: Path | None = None,
) -> Lists:
    """`scan`, refusing bad rows unless the dataset skips them, and any split left empty."""
    sides = Sides(decoding_side(dict(dataset)), dataset.max_side if keep else None)
    scanned = scan(lists, keep, threads, sides)
    if scanned.problems and dataset.on_bad_rows == "stop":
        refuse_bad_rows(scanned.problems, problem_list)
    for split, frame in scanned.frames.items():
        if frame.empty:
            source = dataset.sources().get(split, dataset.train)
            example = f" For example, {scanned.problems[0]}." if scanned.problems else ""
            raise UserError(f"{source}: no usable {split} row.{example} Check it and `root`.")
    return scanned


def prepare(
    lists: Lists,
    dataset: DatasetSettings,
    arrange: Callable[[Lists], Arranged],
    keep: Keep | None = None,
    threads: int | None = None,
    problem_list: Path | None = None,
) -> tuple[Lists, Arranged]:
    """Scan, arrange and audit. The splits carry every warning but those about skipped rows."""
    scanned = _with_near_copies(checked_scan(lists, dataset, keep, threads, problem_list))
    cleaned, crossing = without_leaks(scanned)
    arranged = arrange(cleaned)
    arranged.notes[:0], arranged.warnings[:0] = lists.notes, cleaned.warnings
    arranged.warnings += describe_copies(scanned)
    arranged.facts |= {"contents": scanned.contents, "signatures": signatures(scanned.pictures)}
    arranged.facts["crossing"] = crossing
    arranged.held_out = sorted(arranged.images.keys() - cleaned.frames.keys())
    return scanned, arranged


def with_skipped(warnings: list[str], scanned: Lists) -> list[str]:
    """What a command shows: each warning once, and then each row that was skipped."""
    return list(dict.fromkeys(warnings + [f"Skipped {problem}" for problem in scanned.problems]))


def ingest(
    lists: Lists,
    dataset: DatasetSettings,
    arrange: Callable[[Lists], Arranged],
    folder: Path,
    *,
    digest: str = "",
    threads: int | None = None,
    problem_list: Path | None = None,
) -> dict[str, Any]:
    """Write `folder/shards/` and `folder/manifest.json`, and return the manifest."""
    with atomic_folder(folder / "shards") as partial:
        with ShardWriter(partial) as writer:
            scanned, arranged = prepare(lists, dataset, arrange, writer.add, threads, problem_list)
        index = np.array(writer.index, np.int64)
        np.savez_compressed(partial / "index.npz", index=index, sizes=scanned.sizes)
        np.savez(partial / "lists.npz", allow_pickle=False, **arranged.arrays)
        np.savez(partial / "facts.npz", allow_pickle=False, **arranged.facts)
        write_json(partial / "names.json", scanned.names, indent=0)
        if scanned.problems:
            write_csv(partial / "skipped_rows.csv", _problem_table(scanned.problems))
            arranged.warnings.append(
                f"{bad_rows(scanned.problems)} bad rows were skipped, such as "
                f"{scanned.problems[0]}. See {folder / 'shards' / 'skipped_rows.csv'}."
            )
        manifest = {
            **formats.stamp("shards"),
            "task": dataset.task,
            "digest": digest,
            "synthetic": bool(dataset.synthetic),
            "sources": dataset.sources(),
            "images": len(scanned.names),
            "skipped_rows": bad_rows(scanned.problems),
            "copies_left_out": len(arranged.facts["crossing"]),
            "splits": arranged.counts,
            "held_out": arranged.held_out,
            "notes": arranged.notes,
            "warnings": arranged.warnings,
            "shards": writer.describe(),
            "meta": arranged.meta
            | {key: value for key, value in dataset if key in SIZING and value},
        }
    write_json(folder / "manifest.json", manifest)
    return manifest
