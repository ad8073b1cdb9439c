"""Ranking metrics for any model's embeddings, stored in NumPy archives."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pairsight.errors import UserError, reading
from pairsight.tasks.reid.evaluation.protocol import (
    JUNK,
    Labels,
    check_ap_rule,
    describe,
    explain_unmatched,
    unmatched_queries,
)
from pairsight.tasks.reid.evaluation.ranking import cosine, rank
from pairsight.tasks.reid.evaluation.reranking import k_reciprocal

HOW_TO_SAVE = "Write it with numpy.savez(path, embeddings=..., identities=..., cameras=...)."
DAMAGE = (ValueError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class _Side:
    """Identities and cameras are text here, so that 7 in one file equals "7" in the other."""

    embeddings: np.ndarray
    identities: np.ndarray
    cameras: np.ndarray


def _load(path: Path) -> dict[str, np.ndarray]:
    with reading(path), open(path, "rb") as stream:
        try:
            archive = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        except DAMAGE:
            raise UserError(f"{path} is damaged or not an .npz archive. {HOW_TO_SAVE}") from None
        held = ", ".join(archive.files) or "nothing"
        for key in ("embeddings", "identities"):
            if key not in archive:
                raise UserError(f"{path} has no array '{key}'; it holds {held}. {HOW_TO_SAVE}")
        # Ignoring misnamed cameras would count same-camera matches and inflate every score.
        misnamed = [key for key in archive.files if key.lower().startswith("cam")]
        if misnamed and "cameras" not in archive:
            raise UserError(
                f"{path} has '{misnamed[0]}' but no 'cameras'. Rename it to 'cameras', or remove "
                "it to rank without cameras."
            )
        arrays = {}
        for key in {"embeddings", "identities", "cameras"} & set(archive.files):
            try:
                arrays[key] = np.asarray(archive[key])
            except DAMAGE as error:
                if "pickle" in str(error):
                    raise UserError(
                        f"{path}: '{key}' holds Python objects, which are not loaded because they "
                        "can run code. Save numbers or text, such as numpy.array(values, str)."
                    ) from None
                raise UserError(f"{path}: '{key}' is damaged. Copy or save it again.") from None
        return arrays


def _names(path: Path, key: str, values: np.ndarray, count: int) -> np.ndarray:
    if values.shape not in ((count,), (count, 1), (1, count)):
        raise UserError(
            f"{path}: '{key}' has shape {values.shape}, but there are {count:,} embeddings. "
            "Give one value for each."
        )
    values = values.ravel()
    if values.dtype.kind == "f" and (np.abs(values) <= 2**53).all() and (values % 1 == 0).all():
        values = values.astype(np.int64)
    if values.dtype.kind == "S":
        return np.char.decode(values, "utf-8", "backslashreplace")
    if values.dtype.kind not in "iuU":
        raise UserError(
            f"{path}: '{key}' holds {values.dtype} values that are not whole numbers. "
            "Give integers or text, with -1 for none."
        )
    return values.astype(str)


def _read(path: Path) -> _Side:
    arrays = _load(path)
    embeddings = arrays["embeddings"]
    if embeddings.ndim != 2 or not embeddings.size or embeddings.dtype.kind not in "fiub":
        raise UserError(
            f"{path}: 'embeddings' has shape {embeddings.shape} and type {embeddings.dtype}. "
            "Give a matrix of real numbers with one row per image."
        )
    broken = np.flatnonzero(~np.isfinite(embeddings).all(axis=1))
    if len(broken):
        raise UserError(
            f"{path}: 'embeddings' has NaN or infinite values in {len(broken):,} of its rows, "
            f"first at index {broken[0]}. Compute them again, or remove those images."
        )
    if len(zero := np.flatnonzero(~embeddings.any(axis=1))):
        raise UserError(
            f"{path}: 'embeddings' is all zeros in {len(zero):,} of its rows, first at index "
            f"{zero[0]}, which have no direction. Compute them again, or remove those images."
        )
    count = len(embeddings)
    cameras = arrays.get("cameras", np.full(count, -1))
    return _Side(
        embeddings,
        _names(path, "identities", arrays["identities"], count),
        _names(path, "cameras", cameras, count),
    )


def _numbered(query: np.ndarray, gallery: np.ndarray) -> list[np.ndarray]:
    """Number both files' names together; -1 keeps its meaning."""
    names = np.concatenate([query, gallery])
    numbers = np.where(names == "-1", -1, np.unique(names, return_inverse=True)[1])
    return np.split(numbers, [len(query)])


def score_arrays(
    query: Path, gallery: Path, *, rerank: bool = False, ap_rule: str = "step"
) -> dict[str, Any]:
    """Ranking metrics by cosine similarity, with `protocol` and, if any are, `unmatched` text."""
    check_ap_rule(ap_rule)
    probes, entries = _read(query), _read(gallery)
    if probes.embeddings.shape[1] != entries.embeddings.shape[1]:
        raise UserError(
            f"{query} has embeddings of {probes.embeddings.shape[1]} values and {gallery} of "
            f"{entries.embeddings.shape[1]}. Compute both with the same model."
        )
    identities = _numbered(probes.identities, entries.identities)
    cameras = _numbered(probes.cameras, entries.cameras)
    if (cameras[0] >= 0).any() != (cameras[1] >= 0).any():
        has, lacks = (query, gallery) if (cameras[0] >= 0).any() else (gallery, query)
        raise UserError(f"{has} has cameras but {lacks} has none. Give them in both or neither.")
    # One file on both sides is leave-one-out retrieval: a row must not find itself.
    images = np.arange(len(identities[0])) if Path(query).samefile(gallery) else None
    asked, known = (Labels(*side, images) for side in zip(identities, cameras, strict=True))
    protocol = describe(asked, known, ap_rule, rerank=rerank)
    unmatched = explain_unmatched(asked, known)
    if sum(map(len, unmatched_queries(asked, known).values())) == len(asked):
        raise UserError(f"{query} cannot be ranked against {gallery}. {unmatched}")

    embeddings = entries.embeddings
    if rerank:
        # Junk is no part of the gallery, so it must not shape the neighbourhoods either.
        kept = known.identities != JUNK
        embeddings = embeddings[kept]
        known = Labels(
            known.identities[kept], known.cameras[kept], None if images is None else images[kept]
        )
    similarity = (k_reciprocal if rerank else cosine)(probes.embeddings, embeddings)
    metrics = rank(asked, known, similarity, keep=0, ap_rule=ap_rule).metrics()
    return metrics | {"protocol": protocol} | ({"unmatched": unmatched} if unmatched else {})
