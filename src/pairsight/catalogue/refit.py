"""A run of the workflow on the decisions so far. Its model takes over only if it is no worse."""

import logging
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import Timeout

from pairsight.catalogue import matching
from pairsight.catalogue.advice import advice, matched
from pairsight.catalogue.journal import now
from pairsight.catalogue.state import State
from pairsight.catalogue.store import Store
from pairsight.data.shrinking import USUAL_SIDE
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.files import Json, write_csv
from pairsight.progress import ticking
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.trials import Known, Leaders

PROJECT, LIST, RUN = "project", "confirmed.csv", "catalogue"
CONFIG = f"""\
# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# `pairsight catalogue refit` writes {LIST} and runs this. Your edits of the run are kept.
datasets:
  confirmed:
    train: {LIST}
    max_side: {USUAL_SIDE}

runs:
  {RUN}:
    dataset: confirmed
    model: auto
    seed: 0
"""
MOST_JUDGED, DEPTH = 500, 40
CLEARLY = 3
"""Photos' worth of reciprocal rank."""

log = logging.getLogger(__name__)


def _write_list(store: Store, project: Path) -> None:
    """Individuals go by their numbers, so that a new name moves none to another split."""
    query = """SELECT '../' || crop AS image, 'i' || root AS identity, encounter, side
    FROM confirmed ORDER BY box"""
    rows = pd.DataFrame(store.rows(query))
    write_csv(project / LIST, rows.loc[:, (rows != "").any()])


def _run_workflow(project: Path) -> None:
    from pairsight.project.creation import create_project  # The light install refuses this.

    if not (project / "config" / "config.yaml").exists() or not (project / "Snakefile").exists():
        create_project(project, None if (project / "config" / "config.yaml").exists() else CONFIG)
    # The catalogue's own lock keeps two apart, and Snakemake's would outlast a kill.
    command = [
        sys.executable,
        "-m",
        "snakemake",
        "--cores",
        "all",
        "--nolock",
        "--rerun-incomplete",
    ]
    with (file := project / "refit.log").open("wb") as stream, ticking("Refitting"):
        failed = subprocess.run(
            command, cwd=project, stdout=stream, stderr=stream, stdin=subprocess.DEVNULL
        ).returncode
    if failed:
        lines = file.read_text("utf-8", "replace").splitlines()
        cause = next(
            (own.removeprefix("Error: ") for own in lines if own.startswith("Error: ")), ""
        )
        raise UserError(f"The refit failed, and the model stays as it was. {cause} See {file}.")


def _ranks(scorer: Scorer, known: Known, asked: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Where each finds its own individual among all the others, from 1; or infinity."""
    found = scorer.best_matches(known.rows[asked], known.rows, DEPTH, (apart[asked], apart))
    leaders = Leaders.of(*found, known.identities)
    hits = (known.identities[leaders.places] == known.identities[asked, None]) & np.isfinite(
        leaders.scores
    )
    return np.where(hits.any(axis=1), hits.argmax(axis=1) + 1.0, np.inf)


def takes_over(before: np.ndarray, after: np.ndarray, only_easy: bool) -> bool:
    """From ranks. A model that ties on easy photos may be far worse on the others."""
    return bool(len(after) and np.sum(1 / after) >= np.sum(1 / before) + CLEARLY * only_easy)


def _only_easy(store: Store, state: State) -> bool:
    """Whether reviewing, which takes the closest matches first, has left many of the others."""
    reviewed = store.value("SELECT count(DISTINCT sighting) FROM decisions")
    confirmed = np.count_nonzero(state.individuals)
    return bool(reviewed > confirmed / 2 and state.waiting.sum() > confirmed / 10)


def _judged(store: Store, matcher: matching.Matcher, project: Path) -> Json:
    """Both models on the refit's test, whose individuals it has never seen."""
    with store.reading():
        state, files = State(store), dict(store.run("SELECT id, file FROM crops").fetchall())
    known, data = state.known()[0], Dataset(project / "results" / "_datasets" / "confirmed")
    own = np.array([files[crop] for crop in state.crops[known.rows].tolist()])
    tested = np.isin(
        own, [name.removeprefix("../") for name in data.names[data.arrays["test_images"]]]
    )
    # The earlier model would find what it has learnt too easily.
    tested &= ~known.learnt | ((tested & ~known.learnt).sum() < tested.sum() / 4)
    for occasions in known.visits, state.sightings[known.rows]:
        apart = np.unique([known.identities, occasions], axis=1, return_inverse=True)[1]
        returning = pd.Series(apart).groupby(known.identities).transform("nunique").to_numpy() > 1
        if len(asked := np.flatnonzero(tested & returning)) >= tested.sum() / 4:
            break
    asked = np.random.default_rng(0).permutation(asked)[:MOST_JUDGED]
    dated = store.value("SELECT avg(visit != '') FROM sightings WHERE state = 'confirmed'") > 0.5
    distinct, rows = np.unique(own, return_inverse=True)
    scorer = matcher.scorer([store.path(file) for file in distinct])
    ranks = (
        _ranks(state.scorer, known, asked, apart),
        _ranks(scorer, replace(known, rows=rows), asked, apart),
    )
    before, after = (
        {"first": float(np.mean(r == 1)), "five": float(np.mean(r <= 5))} if len(r) else {}
        for r in ranks
    )
    sizes = {"photos": len(asked), "individuals": int(known.identities.max()) + 1}
    taken = takes_over(*ranks, _only_easy(store, state))
    sizes["across_visits"] = dated and occasions is known.visits
    return sizes | {"before": before, "after": after, "taken": taken}


def describe(result: Json) -> str:
    if not result["after"]:
        return "No held-out individual was seen twice, so the model stays as it was."
    outcome = "takes over" if result["taken"] else "is not clearly better, so the earlier one stays"
    return (
        f"The new model {outcome}. On {result['photos']:,} photos of individuals that it has not "
        f"learnt from, the first candidate is right for {result['after']['first']:.0%}, against "
        f"{result['before']['first']:.0%} before."
    )


def refit(store: Store) -> Json:
    if not (said := advice(store))["possible"]:
        raise UserError(f"{said['reason']} Confirm more matches first.")
    project = store.folder / PROJECT
    try:
        with store.lock("refit").acquire(timeout=0):
            with store.reading():
                count = matched(store)[1]
                _write_list(store, project)
            log.info("Running the workflow in %s.", project)
            _run_workflow(project)
            with store.lock("matching"):
                matching.catch_up(store)
                model, earlier = project / "results" / RUN / "model", store.setting("model")
                result = _judged(store, matching.ModelMatcher(model), project)
                result |= {"time": now(), "pairs": count}
                if result["taken"]:
                    matching.catch_up(store, new := matching.copied(store, model))
                    result["model"] = new.key
                with store.writing():
                    store.set("refits", refits := [*store.setting("refits", []), result])
                # The project keeps every model that it has made.
                if result["taken"] and earlier["key"] in {own.get("model") for own in refits} - {
                    result["model"]
                }:
                    shutil.rmtree(store.folder / earlier["folder"], ignore_errors=True)
    except Timeout:
        raise UserError("A refit of this catalogue is running already. Wait for it.") from None
    return result | {
        "summary": describe(result),
        "report": str(project / "results" / "report.html"),
    }
