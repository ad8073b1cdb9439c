"""Tiny runs from scratch, and their results by the stage that decides them. See README.md."""

import argparse
import hashlib
import html
import os
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from pairsight.workflow.revisions import revision
from release import tiny
from release.jobs import plan_of, run_job
from release.project import HERE, unpack
from release.values import (
    differences,
    distance,
    fingerprints,
    leaves,
    read_columns,
    read_json,
    trained,
    write_values,
)

GOLDEN = HERE / "golden.json"
RECORD = "PYTHONPATH=tests python -m release.golden record"
# Rounding can tip a ReLU or a hard negative, and a step then carries the difference on. These three
# are cut down until a jitter of 4e-6 on their starting weights moves nothing past the tolerance.
BRIEF = {"steps": 2, "learning_rate": 0.001}
STEADIER = {
    "gated": BRIEF | {"batch_size": 8, "pairs_per_image": 1, "seed": 2},
    "align": BRIEF | {"batch_size": 4, "seed": 1},
    "text": {"batch_size": 4, "image_size": [16, 16]},
}
AS_WRITTEN = ("concat", "stacked", "four_way", "align", "gated", "embedding", "mined")
MIRRORED = {
    name: run | {"augment": {"flip": True} | run.get("augment", {})}
    for name, run in tiny.RUNS.items()
    if "task" not in tiny.DATASETS[run["dataset"]]
}
RUNS = {
    name: run | STEADIER.get(name, {}) | ({"adapts": []} if name in AS_WRITTEN else {})
    for name, run in (tiny.RUNS | MIRRORED).items()
}
FOREIGN = {"timm": ("resnet18", "timm.safetensors"), "slim": ("inception_v1", "slim.ckpt")}
"""Files in other frameworks' layouts, which are converted and not trained from."""
# Named one by one, since a run added to the report would move its conclusions.
REPORTED = (
    *("concat", "stacked", "four_way", "align", "gated", "embedding", "metric", "hybrid"),
    *("mined", "classify", "attributes", "text"),
)


def _write_foreign_weights():
    import tensorflow as tf

    def numbers(*shape):
        return np.sin(np.arange(np.prod(shape), dtype=np.float32) + len(shape)).reshape(shape)

    norm = ("weight", "bias", "running_mean", "running_var")
    timm = {f"bn1.{leaf}": numbers(4) + offset for offset, leaf in enumerate(norm)}
    timm |= {"conv1.weight": numbers(4, 3, 7, 7), "layer1.0.conv1.weight": numbers(4, 4, 3, 3)}
    save_file(timm | {"fc.weight": numbers(5, 4), "fc.bias": numbers(5)}, "timm.safetensors")
    slim = {
        "InceptionV1/Conv2d_1a_7x7/weights": numbers(7, 7, 3, 4),
        "InceptionV1/Conv2d_1a_7x7/BatchNorm/beta": numbers(4),
        "InceptionV1/Logits/Conv2d_0c_1x1/biases": numbers(5),
    }
    tf.raw_ops.Save(filename="slim.ckpt", tensor_names=list(slim), data=list(slim.values()))


def run_all(threads):
    """Every job, in the working directory, which holds `data/`."""
    plan = plan_of({"datasets": tiny.DATASETS, "runs": RUNS})
    for dataset in plan.digests:
        run_job(plan, "ingest", dataset, threads=threads)
    for run, values in RUNS.items():
        run_job(plan, "check", run, threads=threads)
        if key := plan.weights_key(plan.config.runs[run].settings):
            run_job(plan, "weights", key, threads=threads)
        if "hard_negatives" in values:
            run_job(plan, "mine", run, threads=threads)
        run_job(plan, "train", run, threads=threads)
        run_job(plan, "evaluate", run, threads=threads)
        for other in values["evaluation"].get("datasets", []):
            run_job(plan, "check", run, other, threads)
            run_job(plan, "evaluate", run, other, threads)
    reported = {run: RUNS[run] for run in REPORTED}
    run_job(plan_of({"datasets": tiny.DATASETS, "runs": reported}), "report")

    _write_foreign_weights()
    for name, (backbone, file) in FOREIGN.items():
        run = {"dataset": "pairs", "model": "embedding", "backbone": backbone, "weights": file}
        plan = plan_of({"datasets": tiny.DATASETS, "runs": {name: run}})
        run_job(plan, "weights", key := plan.weights_key(plan.config.runs[name].settings))
        shutil.copy(plan.paths.weights(key), f"converted-{name}.safetensors")


def _digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _ingested(folder):
    manifest = read_json(folder / "manifest.json")
    with np.load(folder / "shards/lists.npz") as lists, np.load(folder / "shards/index.npz") as ids:
        arrays = {name: _digest(array.tolist()) for name, array in (*lists.items(), *ids.items())}
    return {key: manifest[key] for key in ("images", "skipped_rows", "splits", "meta")} | {
        "shards": [shard["sha256"] for shard in manifest["shards"]],
        "names": _digest(read_json(folder / "shards/names.json")),
        "arrays": arrays,
    }


def _evaluated(folder):
    metrics, details = (
        read_json(folder / "metrics.json"),
        read_json(folder / "details/figures.json"),
    )
    scores = read_columns(folder / "scores.csv")
    return {
        "metrics": {key: value for key, value in metrics.items() if key != "protocol"},
        "baselines": details["baselines"],
        "curves": {c["title"]: c["series"] for c in details["charts"] if c["kind"] != "histogram"},
        "scores": {name: column[:: len(column) // 6 + 1] for name, column in scores.items()},
    }


def _words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def reported(results):
    """The report's conclusions, each dataset's table and charts, and DVC's metrics."""

    def parts(tag, markup):
        return re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", markup, re.DOTALL)

    conclusions, *sections = parts("section", (results / "report.html").read_text(encoding="utf-8"))
    found = {}
    for sentence, section in zip(parts("p", conclusions), sections, strict=True):
        header, *rows = parts("tr", parts("table", section)[0])
        header = re.sub(r"<small>.*?</small>", "", header)
        rows = [row.replace("<small>baseline<", "<small>for comparison<") for row in rows]
        header, *rows = (list(map(_words, parts("t[hd]", row))) for row in (header, *rows))
        found[_words(parts("h2", section)[0])] = {
            "conclusion": _words(sentence),
            "order": [row[0] for row in rows],
            "table": {
                row[0]: {k: v for k, v in zip(header[1:], row[1:], strict=True) if k != "Training"}
                for row in rows
            },
            "charts": dict.fromkeys(re.findall(r"<figure><figcaption>([^<]*)", section), True),
        }
    return {"page": found, "summary": read_json(results.parent / "results-summary/metrics.json")}


def read_groups(folder):
    """Name to (stages, values). A group's stages are its own, last, and those that feed it."""
    results, groups = folder / "results", {}
    tasks = {name: values.get("task", "reid") for name, values in tiny.DATASETS.items()}
    for name, task in tasks.items():
        groups[f"ingest {name}"] = [f"ingest {task}"], _ingested(results / "_datasets" / name)
    for name, (backbone, _) in FOREIGN.items():
        converted = fingerprints(folder / f"converted-{name}.safetensors")
        groups[f"weights {name}"] = [f"weights {backbone}"], converted
    for run, settings in RUNS.items():
        task, values = tasks[settings["dataset"]], trained(results / run)
        stages = [f"ingest {task}"]
        if settings["weights"] != "none":
            stages.append(f"weights {settings['backbone']}")
        if "hard_negatives" in settings:
            values["mined"] = _digest(read_columns(results / run / "mined.csv"))
        groups[f"training {run}"] = [*stages, f"training {task}"], values
        stages += [f"training {task}", f"evaluation {task}"]
        groups[f"evaluation {run}"] = stages, _evaluated(results / run)
        for other in settings["evaluation"].get("datasets", []):
            groups[f"evaluation {run} on {other}"] = (
                stages,
                _evaluated(results / run / "on" / other),
            )
    earlier = dict.fromkeys(s for run in REPORTED for s in groups[f"evaluation {run}"][0])
    groups["report"] = [*earlier, "report"], reported(results)
    return groups


def stamped(groups, revision):
    """The groups as golden.json holds them."""

    def of(stage):
        kind, _, subject = stage.partition(" ")
        return revision(kind, subject or None)

    return {
        name: {"revisions": {stage: of(stage) for stage in stages}, "values": values}
        for name, (stages, values) in groups.items()
    }


def _moved(name, old, new):
    return differences(old[name]["values"], new[name]["values"])


def _raised(name, old, new):
    return [
        s for s, number in new[name]["revisions"].items() if old[name]["revisions"].get(s) != number
    ]


def unexplained(old, new):
    """A message for each group whose results moved, and that users' projects would not redo."""
    shared = [name for name in old if name in new]
    # Ingest that runs again to the same content reruns nothing after it, so it explains nothing.
    changed = {
        stage
        for name in shared
        if _moved(name, old, new)
        for stage in [*new[name]["revisions"]][-1:]
    }
    messages = []
    for name in shared:
        reasons = [s for s in _raised(name, old, new) if not s.startswith("ingest") or s in changed]
        if (lines := _moved(name, old, new)) and not reasons:
            stage, number = [*new[name]["revisions"].items()][-1]
            lines[3:] = [f"and {len(lines) - 3} more"] if lines[3:] else []
            messages.append(
                "\n    ".join([f"`{name}` moved under {stage} revision {number}:", *lines])
            )
    return messages


def complaints(old, new):
    """What the golden test fails with. Empty if all is well."""
    if moved := unexplained(old, new):
        remedy = (
            "The same settings now give other results. Undo the change, or append a correction to "
            f"CORRECTIONS in pairsight.workflow.revisions and record again: {RECORD}"
        )
        return "\n".join([*moved, remedy])
    stale = [f"`{name}` is recorded, but no longer runs." for name in old if name not in new]
    for name in new:
        if name not in old:
            stale.append(f"`{name}` is not recorded.")
        elif raised := _raised(name, old, new):
            stale.append(f"`{name}` was recorded under another revision of {', '.join(raised)}.")
    return "\n".join([*stale, f"Record again: {RECORD}"]) if stale else ""


def _extended(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old
    return {key: _extended(old[key], value) if key in old else value for key, value in new.items()}


def record(new, path=GOLDEN):
    """A group that has not moved keeps its recorded values, and only gains new ones."""
    old = read_json(path) if path.exists() else {}
    if unexplained(old, new):
        sys.exit(f"{complaints(old, new)}\nNothing was recorded.")
    kept = {
        name: new[name] | {"values": _extended(old[name]["values"], new[name]["values"])}
        for name in new
        if name in old and not _moved(name, old, new)
    }
    write_values(path, new | kept)


def _print_spread(groups):
    old = read_json(GOLDEN)
    found = [
        (distance(place, was, now), f"{name}: {place}: was {was}, is {now}")
        for name, (_, values) in groups.items()
        for place, was, now in leaves(old[name]["values"], values)
    ]
    print(f"The largest of {len(found)} differences, in tolerances:")
    for share, line in sorted(found, reverse=True)[:5]:
        print(f"{share:8.3f}  {line:.200}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["run", "record", "spread"])
    parser.add_argument("--folder", type=Path, help="an empty folder in which the results stay")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        shutil.copytree(unpack(Path(scratch) / "release") / "data", folder / "data")
        with chdir(folder):
            run_all(options.threads)
        if options.action == "spread":
            _print_spread(read_groups(folder))
        elif options.action == "record":
            record(stamped(read_groups(folder), revision))


if __name__ == "__main__":
    main()
