"""What a training job really starts from, and the earlier work that answers to it.

A config's training key changes with the way in which the lists are read. The origin holds what
came of that instead: the images and splits, and the weights of the runs that this one builds on.
"""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import pydantic

from pairsight.core.settings import RunSettings
from pairsight.files import value_digest
from pairsight.training.checkpoints import RECIPE
from pairsight.workflow import keys
from pairsight.workflow.contents import Contents
from pairsight.workflow.job import Job
from pairsight.workflow.kept import Trained, entries
from pairsight.workflow.revisions import corrections, revision

CHANGES = {
    "data": "the images or splits changed",
    "weights": "the starting weights changed",
    "miner": "the model that mines its list changed",
    "plugins": "a plugin changed",
}

log = logging.getLogger(__name__)


class Origin:
    def __init__(self, job: Job) -> None:
        self.job, self.contents = job, Contents(job.paths)
        runs = {"weights": job.content["weights_run"], "miner": job.settings.mining_run()}
        self.earlier = {role: Trained(job.paths.run(run)) for role, run in runs.items() if run}
        digests = {role: run.description["weights_sha256"] for role, run in self.earlier.items()}
        data = job.dataset()
        self.record: dict[str, Any] = {
            "task": job.task.name,
            "settings": self._nameless(job.settings),
            "data": self.contents.of_dataset(data.folder, data.manifest),
            "weights": digests.get("weights", job.content["weights"]),
            "miner": digests.get("miner"),
            "revision": revision("training", job.task.name),
            "plugins": job.content["plugin_code"],
        }
        # Work that records no choice of keys took its preset as written, whatever the run holds.
        self._written = job.settings.model_copy(
            update={"adapts": None} if job.settings.held() else {}
        )
        self._as_written = self.record | {"settings": self._nameless(self._written)}
        self.prepared_under = {
            "ingest": revision("ingest", job.task.name),
            "weights": revision("weights", job.settings.backbone),
        }
        self._notes: list[str] = data.manifest["notes"]

    def _nameless(self, settings: RunSettings) -> dict[str, Any]:
        """The runs that this one builds on count by their weights, and may be renamed."""
        values = settings.training_key()
        for role, section, key in (
            ("weights", "weights", "source"),
            *(("miner", section, "run") for section in settings.mining_sections),
        ):
            if role in self.earlier and values.get(section):
                values[section][key] = None
        return values

    @cached_property
    def aliases(self) -> list[str]:
        """The training keys that mean this origin, for work that records none."""
        if any("origin" in run.provenance for run in self.earlier.values()):
            return []
        job = self.job
        before = {role: run.key for role, run in self.earlier.items()}
        weights, miner = job.content["weights"], before.get("miner")
        if "weights" in before:
            weights = keys.weights_key(job.settings, before["weights"])
        return [
            keys.training_key(
                job.task.name, self._written, key, weights, miner, self.record["plugins"]
            )
            for key in self.contents.keys(self.record["data"])
        ]

    def checkpoints(self) -> Path:
        digests = [run.description["weights_sha256"] for run in self.earlier.values()]
        suffix = f"-{value_digest(digests)}" if digests else ""
        names = [*map(value_digest, (self.record, self._as_written))]
        names += [alias + suffix for alias in self.aliases]
        own, *others = (self.job.paths.checkpoints(self.job.name, name) for name in names)
        earlier = (folder for folder in others if not (folder / RECIPE).exists())
        return next((folder for folder in (own, *earlier) if folder.is_dir()), own)

    def _made(self, model: Trained) -> bool:
        if "origin" in model.provenance:
            record = self.record if "adapted" in model.provenance else self._as_written
            return value_digest(model.provenance["origin"]) == value_digest(record)
        return model.key in self.aliases

    def kept_model(self) -> Trained | None:
        """This run's, or one from under another name. Twins in one config train apart."""
        job, taken = self.job, self.job.content["runs"]
        found = entries(job.paths, job.name)
        for run in sorted(folder.name for folder in job.paths.kept.glob("[!._]*")):
            found += [entry for entry in entries(job.paths, run) if entry.key != taken.get(run)]
        for model in found:
            if self._made(model):
                if model.intact():
                    return model
                log.warning("%s: the kept model %s is damaged.", job.name, model.folder)
        return None

    def differences(self, model: Trained) -> list[str]:
        """Why `model`, an earlier one of this run, will not do."""
        now, then = self.record, model.provenance.get("origin") or self._guess(model)
        found = corrections("training", now["task"])[then["revision"] - 1 :]
        reasons = [f"Pairsight corrected its training: {c.reason}" for c in found]
        settings = [dict(origin.get("settings", now["settings"])) for origin in (now, then)]
        names = sorted({*settings[0], *settings[1]})
        reasons += [f"`{n}` changed" for n in names if settings[0].get(n) != settings[1].get(n)]
        changed = [part for part in CHANGES if then.get(part, now[part]) != now[part]]
        reasons += [CHANGES[part] for part in changed]
        before = model.provenance.get("revisions", {"ingest": 1, "weights": 1})
        ingest = corrections("ingest", now["task"])[before["ingest"] - 1 :]
        prepared = ingest if "data" in changed or ("data" not in then and not reasons) else []
        notes = f"the lists are now read so: {' '.join(self._notes)}".removesuffix(".")
        reading = [notes] if prepared and self._notes else []
        if "weights" in changed or not reasons:
            prepared += corrections("weights", self.job.settings.backbone)[before["weights"] - 1 :]
        reasons += [f"an upgrade may be the cause: {c.reason}" for c in prepared] + reading
        return reasons or ["its data, starting weights or plugins changed, or it is damaged"]

    def _guess(self, model: Trained) -> dict[str, Any]:
        """What is known of a model that records no origin. Only revision 1 wrote such."""
        task, known = self.job.task, {}
        key = keys.dataset_key(model.provenance["data_digest"], task.name, 1)
        try:
            settings = task.run(model.description["settings"])
            known = {"settings": self._nameless(settings), "data": self.contents.of_key(key)}
        except pydantic.ValidationError:
            known = {"settings": {}}
        return {"revision": 1} | {part: value for part, value in known.items() if value is not None}
