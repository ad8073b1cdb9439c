"""The step to version 2 of kept models: each model and checkpoint of Pairsight 0.1 gets its origin.

Those are known only by digests of what they were made from. So this works out the digests that
0.1 gave to today's runs, and to the settings that its models hold.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from pairsight import formats
from pairsight.core.settings import RunSettings
from pairsight.data.splits import path_mark
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.files import Json, value_digest, write_json
from pairsight.tasks import get_spec
from pairsight.workflow.kept import Trained, as_written, keep, origin_of, shelter
from pairsight.workflow.plan import Plan, weights_parts
from pairsight.workflow.receipts import write_receipt
from pairsight.workflow.splits import SplitRecord

# What the keys of 0.1 held for its code: of ingest and of training, and of weight conversion.
_CODE = {
    "reid": ("c009b431c5708435", "7a09e2a07384bf2f"),
    "classify": ("c0310f9fd0646f16", "247d219dc0ab8672"),
    "attributes": ("791a4e200241a1d3", "6e8fb5c2e4b5678a"),
    "text": ("17c7ee610520b96a", "de0da465ec02c73f"),
}
_WEIGHTS_CODE = "8c74520f5341c686"


def _contents(plan: Plan, results: Path) -> dict[str, str]:
    """A dataset's key in 0.1, to the digest of its images and splits."""
    found = {}
    for note in plan.paths.kept.glob("_datasets/[!.]*.json"):
        with suppress(UserError, KeyError):
            found[note.stem] = formats.read_as_stored(note)["content"]
    for file in results.glob("_datasets/*/manifest.json"):
        # Shards that are absent or damaged have nothing to tell.
        with suppress(OSError, ValueError, KeyError, UserError):
            manifest = json.loads(file.read_bytes())
            if "content" in manifest:
                found |= dict.fromkeys(manifest.get("content_keys", ()), manifest["content"])
            else:
                key = value_digest([manifest["digest"], _CODE.get(manifest["task"], [""])[0]])
                found[key] = found.get(key) or Dataset(file.parent).fingerprint()
    return found


def _weights_key(settings: RunSettings, earlier: str | None) -> str | None:
    parts = weights_parts(settings, earlier, lambda _: _WEIGHTS_CODE)
    return (parts and f"{settings.backbone}-{value_digest(parts)}") or None


def _names(
    plan: Plan, task: str, settings: RunSettings, contents: dict[str, str], results: Path
) -> Iterator[tuple[str, Json]]:
    """Each digest by which 0.1 may have known a training with these settings, and its origin."""
    runs = {"weights": plan.config.run_at(settings.weights.path), "miner": settings.mining_run()}
    earlier = {role: Trained(results / run) for role, run in runs.items() if run}
    keys = {role: model.key for role, model in earlier.items()}
    digests = [model.description["weights_sha256"] for model in earlier.values()]
    weights, plugins = _weights_key(settings, keys.get("weights")), plan.plugin_code
    for key, content in contents.items():
        # 0.1 took every preset as it is written.
        origin, then = (
            as_written(origin_of(task, settings, content, own, earlier, plugins)) | {"revision": 1}
            for own in (plan.weights_key(settings), weights)
        )
        yield value_digest(then), origin
        code, written = (
            _CODE.get(task, [task])[-1],
            as_written({"settings": settings.training_key()}),
        )
        name = value_digest([written["settings"], key, weights, keys.get("miner"), code, plugins])
        yield name, origin
        yield f"{name}-{value_digest(digests)}", origin


def _origins(plan: Plan, results: Path, models: list[Trained]) -> dict[str, Json]:
    contents, runs, origins = _contents(plan, results), [], dict[str, Json]()
    for model in models:
        stored = formats.migrated("model", model.description, model.folder)
        if "origin" not in stored["provenance"]:
            with suppress(UserError, ValidationError):
                runs.append((stored["task"], get_spec(stored["task"]).run(stored["settings"])))
    runs += [(run.task.name, run.settings) for run in plan.config.runs.values()]
    for task, settings in runs:
        # Its weights, or a run that it builds on, may be gone.
        with suppress(UserError, KeyError):
            origins |= _names(plan, task, settings, contents, results)
    return origins


def _with_todays_key(plan: Plan, origin: Json) -> Json:
    """An origin that a model records itself may hold the key of its weights in 0.1."""
    values = origin["settings"] | {"dataset": ""}
    for key, section in values.items():
        if isinstance(section, dict) and section.get("run", "") is None:
            values[key] = section | {"run": "miner"}
    with suppress(UserError, ValidationError):
        settings = get_spec(origin["task"]).run(values)
        if origin["weights"] == _weights_key(settings, None):
            return origin | {"weights": plan.weights_key(settings)}
    return origin


def _migrate(plan: Plan, results: Path, models: list[Trained], checkpoints: list[Path]) -> None:
    origins = _origins(plan, results, models)
    for model in models:
        own, time = model.description["provenance"].get("origin"), model.folder.stat().st_mtime
        # An empty origin matches nothing, and is looked for again: the shards may yet be pulled.
        origin = _with_todays_key(plan, own) if own else origins.get(model.key, {})
        if origin != model.origin:
            model.record(origin)
            os.utime(model.folder, (time, time))
    for folder in (folder for folder in checkpoints if folder.name in origins):
        write_json(
            folder / "origin.json", formats.stamp("origin") | {"origin": origins[folder.name]}
        )
    for job in (job for job in plan.jobs.values() if job.kind == "weights" and not job.inputs):
        file = plan.paths.weights(str(_weights_key(job.settings, None)))
        if file.exists() and file.with_suffix(".json").exists():
            file.with_suffix(".json").replace(job.outputs[0])
            file.replace(job.outputs[1])
            write_receipt(job)


def adopt_splits(plan: Plan) -> None:
    """Record where the shards of 0.1 have each image, so that no individual changes its split."""
    for name in plan.digests:
        folder, record = (
            plan.paths.dataset(name),
            SplitRecord(plan.paths, name, plan.config.datasets[name]),
        )
        if record.latest.exists() or (folder / "shards" / "facts.npz").exists():
            continue
        with suppress(OSError, ValueError, KeyError, UserError):
            data = Dataset(folder)
            if data.manifest["task"] == "reid":
                splits = (
                    split for split in ("test", "val", "train") if f"{split}_images" in data.arrays
                )
                paths = ((split, data.names[data.arrays[f"{split}_images"]]) for split in splits)
                record.write({path_mark(p): split for split, own in paths for p in own}, False)


def keep_all(plan: Plan, results: Path) -> None:
    """Keep the models under `results`, whichever Pairsight made them."""
    version, folders = plan.paths.kept / "format.json", sorted(results.glob("[!._]*"))
    found = formats.read_as_stored(version)["format_version"] if version.exists() else 1
    if found > formats.KEPT_MODELS:
        raise UserError(f"{plan.paths.kept} is from a newer Pairsight. Upgrade Pairsight.")
    stored = map(Trained, [*folders, *plan.paths.kept.glob("[!._]*/[!.]*")])
    models = [model for model in stored if model.description and not model.origin]
    begun = (f for run in plan.config.runs for f in plan.paths.checkpoints(run, "").glob("[!.]*/"))
    checkpoints = [folder for folder in begun if not (folder / "origin.json").exists()]
    if models or checkpoints:
        _migrate(plan, results, models, checkpoints)
    if results == plan.paths.results:
        adopt_splits(plan)
    shelter(plan.paths)
    if found < formats.KEPT_MODELS:
        write_json(version, {"format_version": formats.KEPT_MODELS})
    for folder in folders:
        keep(plan.paths, folder)
