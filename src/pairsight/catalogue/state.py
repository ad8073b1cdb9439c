"""The catalogue as arrays, which follow the database as decisions come in."""

from functools import cached_property

import numpy as np
import pandas as pd

from pairsight.catalogue.scores import StoredScorer
from pairsight.catalogue.store import Store
from pairsight.core.seen import Seen
from pairsight.data.pictures import SIGNATURE
from pairsight.tasks.reid.learnt import Fair, fair_to
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.trials import Known

_CROPS = """
SELECT crops.id, sighting, closeness, signature, embedding
FROM boxes JOIN crops ON crops.id = crop WHERE embedding IS NOT NULL ORDER BY sighting, boxes.id
"""


class State:
    """A row for each box that has a crop. Arrays of sightings and individuals go by their ids."""

    def __init__(self, store: Store) -> None:
        self.store, self.layout, self.revision = store, store.setting("layout"), -1
        self.model = store.setting("model", {})
        columns = list(zip(*store.run(_CROPS), strict=True)) or [()] * 5
        self.crops, self.sightings = (np.array(own, int) for own in columns[:2])
        self.closeness = np.array(columns[2], np.float32)
        self.signatures = np.frombuffer(b"".join(columns[3]), SIGNATURE)
        vectors = np.frombuffer(b"".join(columns[4]), np.float32)
        self.scorer = self._scorer(vectors.reshape(len(self.crops), -1 if len(vectors) else 1))
        size = (store.value("SELECT max(id) FROM sightings") or 0) + 1
        self.individuals, self.revisions, self.visits = np.zeros((3, size), int)
        self.waiting, self.checked = np.zeros((2, size), bool)
        numbers, visits = list(zip(*store.run("SELECT id, visit FROM sightings"), strict=True)) or [
            (),
            (),
        ]
        self.visits[list(numbers)] = pd.factorize(
            np.array([v or n for n, v in zip(numbers, visits, strict=True)], object)
        )[0]
        self.names, self.roots = dict[int, str](), np.zeros(1, int)
        self.follow()

    def _scorer(self, embeddings: np.ndarray) -> Scorer:
        if not (self.model.get("pairwise") and len(embeddings)):
            return Scorer(embeddings)
        rows = np.full(self.store.value("SELECT max(id) FROM crops") + 1, -1)
        rows[self.crops] = np.arange(len(self.crops))
        stored = np.array([*map(tuple, self.store.run("SELECT * FROM scores"))]).reshape(-1, 3)
        a, b = rows[stored[:, :2].astype(int).T]
        shown = (a >= 0) & (b >= 0)
        return StoredScorer.of(embeddings, a[shown], b[shown], stored[shown, 2], self.model)

    def follow(self) -> np.ndarray:
        """Take up the decisions since the last call. Returns the sightings that they changed."""
        store, since = self.store, self.revision
        if since == (revision := store.setting("revision", 0)):
            return np.empty(0, int)
        query = """SELECT id, coalesce(individual, 0), revision, state = 'waiting', checked
        FROM sightings WHERE revision > ?"""
        changed, *values = np.array([*map(tuple, store.run(query, [since]))], int).reshape(-1, 5).T
        for array, own in zip(
            (self.individuals, self.revisions, self.waiting, self.checked), values, strict=True
        ):
            array[changed] = own
        # A merge changes the roots of earlier merges too, without revising their rows.
        query = """SELECT id, root, name FROM individuals
        WHERE revision > ? OR id >= ? OR merged_into IS NOT NULL ORDER BY id"""
        rows, self.revision = store.run(query, [since, len(self.roots)]).fetchall(), revision
        if rows:
            self.names |= {row[0]: row[2] for row in rows}
            self.roots = np.pad(self.roots, (0, max(0, rows[-1][0] + 1 - len(self.roots))))
            self.roots[[row[0] for row in rows]] = [row[1] for row in rows]
        self.owners = self.roots[self.individuals[self.sightings]]
        """For each row, its individual, or 0."""
        return np.asarray(changed)

    @cached_property
    def fair(self) -> Fair:
        folder = self.model.get("folder")
        return fair_to(
            self.scorer, Seen.read(self.store.folder / folder) if folder else None, self.signatures
        )

    def rows_of(self, sighting: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.sightings, [sighting, sighting + 1]))

    def known(self) -> tuple[Known, np.ndarray]:
        """The confirmed rows, and the id of each of their identities."""
        rows, present = np.flatnonzero(self.owners), np.bincount(self.owners, minlength=1) > 0
        present[0], fair = False, self.fair
        facts = self.visits[self.sightings[rows]], fair.learnt[rows], fair.judged[rows]
        identities = (np.cumsum(present) - 1)[self.owners[rows]]
        return Known(rows, identities, *facts, np.zeros(len(rows), bool)), np.flatnonzero(present)

    def ruled_out(self) -> pd.DataFrame:
        """Each `sighting` with the `root` that it cannot be: a rejected one, or one beside it."""
        rejected = np.array(
            [*map(tuple, self.store.run("SELECT sighting, individual FROM rejections"))], int
        ).reshape(-1, 2)
        pairs = self.beside
        sightings = np.append(rejected[:, 0], pairs[:, 0])
        roots = self.roots[np.append(rejected[:, 1], self.individuals[pairs[:, 1]])]
        return pd.DataFrame({"sighting": sightings, "root": roots})[roots > 0].drop_duplicates()

    @cached_property
    def beside(self) -> np.ndarray:
        """Rows of two sightings that share a picture, each pair both ways."""
        query = """SELECT DISTINCT a.sighting, b.sighting FROM boxes a JOIN boxes b
        ON a.photo = b.photo AND a.frame IS b.frame AND a.sighting != b.sighting"""
        return np.array([*map(tuple, self.store.run(query))], int).reshape(-1, 2)
