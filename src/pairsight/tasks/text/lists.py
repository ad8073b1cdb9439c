"""Images with their ground truth: from a folder, a list of `image,truth` or TFRecords."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pairsight.data.legacy import record_files
from pairsight.data.lists import IMAGE, SPLIT, Lists, Role, add_rows, read_table
from pairsight.data.lists.folders import folder_images
from pairsight.data.lists.paths import image_base, resolve_paths
from pairsight.errors import Problem, UserError
from pairsight.tasks.text.icdar import parse_words
from pairsight.tasks.text.records import read_records
from pairsight.tasks.text.settings import TextDataset
from pairsight.tasks.text.textfiles import TextFile, image_name, name_key, text_files

COLUMNS = ["file", "row", "image", "name", "words"]
TRUTH = Role(
    "truth",
    (
        *("gt", "ground_truth", "gt_path", "gt_file", "truth_path", "truth_file", "annotation"),
        *("annotations", "annotation_path", "annotation_file", "label_path", "label_file"),
    ),
    vague_names=("label", "labels", "txt", "boxes"),
)

Paired = tuple[str, int, str, TextFile]
"""The list or folder, the row, the image and its ground truth."""


def _nearest(image: str, candidates: list[TextFile]) -> list[TextFile]:
    """Those that share the most folder names with the image, as `gt/a/` does with `images/a/`."""
    folders = set(Path(image).parent.parts)
    distances = [len(folders ^ set(Path(file.path).parent.parts)) for file in candidates]
    return [file for file, far in zip(candidates, distances, strict=True) if far == min(distances)]


def _pair_by_name(frame: pd.DataFrame, source: str, split: str, lists: Lists) -> list[Paired]:
    files, listed = text_files(source)
    lists.watched += listed
    by_key, users = defaultdict(list), defaultdict(list)
    for truth in files:
        by_key[truth.key].append(truth)
    unpaired = []
    for file, row, image in frame[["file", "row", "image"]].itertuples(index=False):
        found = _nearest(image, by_key[f"gt_{name_key(image)}"] or by_key[name_key(image)])
        if len(found) == 1:
            users[found[0]].append((file, row, image, found[0]))
        elif found:
            cause = f"both {found[0].path} and {found[1].path} fit {image}: remove one"
            unpaired.append(Problem(file, row, cause))
        else:
            wanted = f"gt_{image_name(image)}.txt"
            cause = f"{image} has no {wanted}: add it, empty if the image holds no text"
            unpaired.append(Problem(file, row, cause))
    if unpaired and not users:
        raise UserError(
            f"{source} holds no ground truth for the images. {unpaired[0]}. If it lies in a folder "
            f"or zip of its own, name that as `{split}_truth`."
        )
    lists.problems += unpaired
    for truth, shared in users.items():
        if len(shared) > 1:
            cause = f"it fits both {shared[0][2]} and {shared[1][2]}: rename or remove one"
            lists.problems.append(Problem(truth.path, 0, cause))
    if spare := [file.path for file in files if file.key.startswith("gt_") and file not in users]:
        lists.cautions.append(
            f"{len(spare)} ground-truth files have no {split} image (such as {spare[0]})."
        )
    return [shared[0] for shared in users.values() if len(shared) == 1]


def _read_listed(path: str, split: str, dataset: TextDataset, lists: Lists) -> pd.DataFrame:
    if path.lower().endswith(".zip"):
        raise UserError(f"{path}: images are not read from a zip. Unpack it, and give the folder.")
    roles = [IMAGE, SPLIT] if dataset.truth(split) else [IMAGE, TRUTH, SPLIT]
    frame = read_table(path, roles, dataset, lists, split)
    twice = frame["image"].duplicated()
    return lists.reject(frame, twice, "the image is listed twice: remove one row")


def _pair_listed(frame: pd.DataFrame, base: str) -> list[Paired]:
    truths = map(TextFile, resolve_paths(frame["truth"], base))
    return list(zip(frame["file"], frame["row"], frame["image"], truths, strict=True))


def _with_words(paired: list[Paired], dataset: TextDataset, lists: Lists) -> Iterator[tuple]:
    for file, row, image, truth in paired:
        if truth.packed is None:
            lists.watched.append(Path(truth.path))
        try:
            words, problems = parse_words(
                truth.path, truth.read(), dataset.encoding, lists.code_pages
            )
        except UserError as error:
            lists.problems.append(Problem(file, row, f"{truth.path}: {error}"))
            continue
        lists.problems += problems
        # Skipping only the bad line would teach that its word is background.
        if not problems:
            yield file, row, image, image_name(image), words


def _from_records(
    path: str, files: list[str], split: str, dataset: TextDataset, lists: Lists
) -> list[tuple]:
    if dataset.truth(split):
        raise UserError(f"{path}: TFRecords hold their own ground truth. Remove `{split}_truth`.")
    names = [os.path.basename(file).lower() for file in files]
    if any("train" in name for name in names) and not all("train" in name for name in names):
        raise UserError(
            f"{path} holds the records of several splits ({', '.join(names[:4])}). "
            f"Give `{split}` a file, or a pattern such as `*_{split}*.tfrecord`."
        )
    lists.watched += map(Path, files)
    if files != [os.path.normpath(path)]:
        lists.watched += {Path(file).parent for file in files}
    return read_records(files, lists.problems)


def read_lists(dataset: TextDataset) -> Lists:
    """Frames have `name`, `words`, and `fractions` where corners are not yet in pixels."""
    lists = Lists()
    for split, path in dataset.image_sources().items():
        listed = pd.DataFrame()
        if records := record_files(path):
            rows = _from_records(path, records, split, dataset, lists)
        else:
            if os.path.isdir(path):
                listed = folder_images(path, lists)
            else:
                listed = _read_listed(path, split, dataset, lists)
            if "truth" in listed:
                paired = _pair_listed(listed, image_base(os.path.normpath(path), dataset, split))
            else:
                paired = _pair_by_name(listed, dataset.truth(split) or path, split, lists)
            rows = list(_with_words(paired, dataset, lists))
        frame = pd.DataFrame(rows, columns=COLUMNS).assign(fractions=bool(records))
        if "split" in listed:
            frame = frame.merge(listed[["row", "split"]], on="row")
        add_rows(lists, split, frame, dataset.image_sources())
    return lists
