"""What the installed Pairsight says about the release's project, which is the working directory.

Run as a module with a release's code, this records the answers. The tests ask again and compare.
"""

import importlib
import inspect
import os
import tempfile
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path

import numpy as np
import typer
from support import commands

import pairsight
from release import tiny
from release.jobs import job_file, plan_of
from release.project import HERE, SEARCH, UNFINISHED, config_of, unpack
from release.values import json_keys, read_columns, read_json, write_values

PEOPLE = [f"data/people/{name}.png" for name in ("p15/0", "p15/1", "p16/0", "p17/2")]
THINGS = [f"data/things/p0{kind}/0.png" for kind in range(3)]
IMAGES = {
    "classify": THINGS,
    "attributes": THINGS,
    "text": [f"data/scenes/img_{number}.png" for number in (1, 2, 8)],
}
MODULES = (
    "pairsight",
    "pairsight.backbones.catalog",
    "pairsight.backbones.normalization",
    "pairsight.tasks.reid.matchers.base",
    "pairsight.tasks.reid.evaluation.arrays",
    "pairsight.workflow.partial",
    "pairsight.workflow.plan",
    "pairsight.workflow.resources",
    "pairsight.training.gpus",
)
MODEL_METHODS = ("predict", "compare", "compare_pairs", "search", "embed", "encode", "explain")


def keys(config):
    plan = plan_of(config)

    def job(kind, **wildcards):
        return job_file(plan, kind, **wildcards)

    found = {
        "digests": dict(plan.digests),
        "datasets": {
            name: {"key": plan.dataset_key(name), "job": job("ingest", dataset=name)}
            for name in plan.digests
        },
        "report": job("report"),
        "runs": {},
    }
    for run, values in config["runs"].items():
        weights = plan.weights_key(run)
        found["runs"][run] = {
            "weights_key": weights,
            "training_key": plan.training_key(run),
            "evaluation_key": plan.evaluation_key(run, None),
            "jobs": {kind: job(kind, run=run) for kind in ("check", "train", "evaluate")},
            "weights_job": weights and job("weights", key=weights),
            "mine_job": job("mine", run=run) if "hard_negatives" in values else None,
            "on": {
                other: [
                    plan.evaluation_key(run, other),
                    *(job(kind, run=run, dataset=other) for kind in ("check", "evaluate")),
                ]
                for other in values["evaluation"].get("datasets", [])
            },
        }
    return found


def answers(run):
    model = pairsight.load(f"results/{run}/model")
    if run in IMAGES:
        return {"predict": dict(enumerate(model.predict(IMAGES[run])))}
    pairs = model.compare_pairs(PEOPLE, PEOPLE[1:] + PEOPLE[:1])
    return {"compare": dict(enumerate(pairs)), "embed": model.embed(PEOPLE)[::3, :16].tolist()}


def search():
    return commands.pairsight(*SEARCH.split(), "--top", "5", "--json").json


def _plain(value):
    return value if value is None or type(value) in (bool, int, float, str) else "<object>"


def signature(function):
    """Each parameter's place, if it can be given by place, and its default."""
    found = {}
    for place, (name, p) in enumerate(inspect.signature(function).parameters.items()):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            found["*" if p.kind == p.VAR_POSITIONAL else "**"] = {}
            continue
        found[name] = {} if p.kind == p.KEYWORD_ONLY else {"place": place}
        found[name] |= {} if p.default is p.empty else {"default": _plain(p.default)}
    return found


def _ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "pairsight"


def _describe(thing):
    if inspect.isclass(thing):
        own = {name for base in filter(_ours, thing.__mro__) for name in vars(base)}
        names = sorted(name for name in own if name == "__init__" or not name.startswith("_"))
        return {"members": {name: _describe(getattr(thing, name)) for name in names}}
    if inspect.isroutine(thing):
        return {"parameters": signature(thing)}
    return {"value": thing} if thing is None or isinstance(thing, bool) else {}


def names(module_name, wanted=None):
    """The public names that the module defines, or those of `wanted` that it has."""
    module = importlib.import_module(module_name)

    def defined(name, thing):
        if inspect.isclass(thing) or inspect.isfunction(thing):
            return thing.__module__ == module_name
        return name == "Features"

    own = [name for name, thing in vars(module).items() if name[0] != "_" and defined(name, thing)]
    wanted = wanted or getattr(module, "__all__", own)
    return {name: _describe(getattr(module, name)) for name in wanted if hasattr(module, name)}


def model_methods(run):
    model = pairsight.load(f"results/{run}/model")
    return {name: _describe(getattr(model, name)) for name in MODEL_METHODS}


def flags(command=None, name="pairsight"):
    """Each command's flags by their spelling, and its arguments by their place."""
    command = command or typer.main.get_command(importlib.import_module("pairsight.cli").app)
    found, arguments = {}, [p for p in command.params if p.param_type_name == "argument"]
    for p in command.params:
        facts = {"many": p.multiple or p.nargs != 1, "switch": getattr(p, "is_flag", False)}
        facts |= {} if p.required else {"default": _plain(p.default)}
        spellings = [f"argument {arguments.index(p) + 1}"] if p in arguments else p.opts
        found |= dict.fromkeys(spellings, facts)
    inner = getattr(command, "commands", {}).items()
    below = {k: v for word, sub in inner for k, v in flags(sub, f"{name} {word}").items()}
    return {name: {"parameters": found}} | below


def command_outputs():
    """The keys that each command prints with `--json`, and those of the files that it writes."""
    vectors = np.random.default_rng(0).normal(size=(8, 4))
    np.savez("q.npz", embeddings=vectors, identities=[0, 0, 1, 1, 2, 2, 3, 4])
    Path("truth").mkdir()
    Path("found").mkdir()
    Path("truth/gt_a.txt").write_text("0,0,30,0,30,10,0,10,word\n")
    Path("found/res_a.txt").write_text("0,0,30,0,30,10,0,10\n")
    Path("two.csv").write_text(f"image_a,image_b\n{PEOPLE[0]},{PEOPLE[1]}\n")
    lines = [
        "init demo",
        "init own --train data/people/train.csv",
        "check data/people/train.csv",
        "check data/people/pairs.csv",
        "check data/things/classes.csv --task classify",
        "check data/things/tags.csv --task attributes",
        "check data/scenes --task text",
        f"compare results/embedding {PEOPLE[0]} {PEOPLE[1]} --explain why.png",
        f"search results/embedding {PEOPLE[0]} --gallery data/things --index i.npz --page p.html",
        f"predict results/embedding {PEOPLE[0]} --output vectors.csv",
        "predict results/embedding two.csv --output pairs.csv",
        *(f"predict results/{r} {images[0]} --output {r}.csv" for r, images in IMAGES.items()),
        "export results/embedding --format savedmodel --output exported",
        "write-records data/people/pairs.csv --output records",
        "score ranking --query q.npz --gallery q.npz",
        "score text --truth truth --found found",
    ]
    found = {line: json_keys(commands.pairsight(*line.split(), "--json").json) for line in lines}
    found["export.json"] = json_keys(read_json(Path("exported/export.json")))
    for name in ("vectors", "pairs", *IMAGES):
        found[f"{name}.csv"] = set(read_columns(Path(f"{name}.csv")))
    return {name: sorted(paths) for name, paths in found.items()}


def resolved(config):
    """A config with every default filled in, and the training key of each of its runs."""
    plan = plan_of(config)
    full = plan.config
    return {
        "results_dir": str(full.results_dir),
        "plugins": list(full.plugins),
        "report": full.report.model_dump(mode="json"),
        "datasets": {name: d.model_dump(mode="json") for name, d in full.datasets.items()},
        "runs": {name: run.settings.model_dump(mode="json") for name, run in full.runs.items()},
    }, {name: plan.training_key(name) for name in full.runs}


def backbone(name):
    found = asdict(importlib.import_module("pairsight.backbones.catalog").get_backbone(name))
    return {key: found[key] for key in ("endpoints", "pyramid", "scaling")}


def _every_choice():
    """A config with a run for each preset, and one for each value that a key can choose from."""
    schema = read_json(Path("workflow/schemas/config.schema.json"))["$defs"]
    tasks = {"ReidRun": "pairs", "ClassifyRun": "classes", "AttributesRun": "tags"}
    presets, others = {}, {}
    for kind, dataset in (tasks | {"TextRun": "scenes"}).items():
        for model in schema[kind]["properties"]["model"]["enum"]:
            presets[model] = {"dataset": dataset, "model": model}

    def vary(model, definition, section=None, **fixed):
        for key, entry in schema[definition]["properties"].items():
            for value in (v for e in entry.get("anyOf", [entry]) for v in e.get("enum", [])):
                change = {section: fixed | {key: value}} if section else {key: value}
                if key != "model":
                    others[f"{model}.{section or 'run'}.{key}-{value}"] = presets[model] | change

    vary("ContrastiveModel", "OptimizerSettings", "optimizer")
    vary("ContrastiveModel", "ScheduleSettings", "schedule")
    vary("ContrastiveModel", "ReidEvaluation", "evaluation")
    vary("embedding", "ReidRun")
    vary("spatial_transformer", "AttributesRun")
    vary("pixellink_4s", "TextRun")
    vary("CoAttention", "MatcherSettings", "matcher")
    vary("AttentionBaseModel", "MatcherSettings", "matcher")
    others["mined"] = presets["DCSL"] | {"hard_negatives": {"run": "DCSL"}}
    others["many"] = presets["DCSL"] | {"seeds": [0, 1], "grid": {"matcher.heads": [2, 4]}}
    others["short"] = presets["DCSL"] | {"image_size": "96x80", "weights": "none", "steps": 5}

    def accepted(name):
        try:
            plan_of(
                {"datasets": tiny.DATASETS, "runs": {"DCSL": presets["DCSL"], name: others[name]}}
            )
        except SystemExit as refusal:
            print(f"Left out: {refusal}")
            return False
        return True

    return presets, {name: run for name, run in others.items() if accepted(name)}


def _changes(base, new):
    """The part of `new` that differs from `base`."""
    return {
        key: _changes(base[key], value) if isinstance(value, dict) and base.get(key) else value
        for key, value in new.items()
        if base.get(key, ...) != value
    }


def _settings():
    presets, others = _every_choice()
    datasets = {
        name: {key: values[key] for key in ("task", "train") if key in values}
        for name, values in tiny.DATASETS.items()
    }
    config = {"datasets": datasets, "runs": presets | others}
    full, training_keys = resolved(config)
    runs = full["runs"]
    full["runs"] = {
        name: run if name in presets else _changes(runs[run["model"]], run)
        for name, run in runs.items()
    }
    return {"config": config, "resolved": full, "training_keys": training_keys}


def record(project):
    def save(name, values, digits=None):
        write_values(HERE / f"recorded/{name}.json", values, digits)

    config = config_of(project)
    save("keys", keys(config))
    save("settings", _settings())
    found = {run: answers(run) for run in config["runs"] if run != UNFINISHED}
    save("answers", {"models": found, "search": search()}, 7)
    catalog = importlib.import_module("pairsight.backbones.catalog")
    surface = {
        "modules": {name: names(name) for name in MODULES},
        "models": {run: model_methods(run) for run in ("embedding", "text")},
        "flags": flags(),
        "backbones": {name: backbone(name) for name in catalog.backbone_names()},
        "outputs": command_outputs(),
    }
    save("surface", surface)


if __name__ == "__main__":
    os.environ["DVC_NO_ANALYTICS"] = "1"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        record(unpack(scratch))
