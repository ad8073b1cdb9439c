"""Results read from files as plain values, and their comparison with recorded ones."""

import csv
import json
import math
import re

import numpy as np
from safetensors.numpy import load_file

RELATIVE, ABSOLUTE = 2e-4, 2e-5
"""Two numbers agree within the sum of these."""
SCORES = re.compile("score|probability|threshold|slope|intercept")
"""A matcher magnifies rounding, so its scores and what is fitted to them get ten times as much."""
TIMINGS = ("seconds", "examples_per_second", "input_wait_share")


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def _cell(text):
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text or None


def read_columns(path):
    with path.open(newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream)
    return {name: [_cell(row[index]) for row in rows] for index, name in enumerate(header)}


def fingerprints(path):
    """For each variable: its shape, its RMS, and a mean that moves when its entries swap places."""
    found = {}
    for name, array in sorted(load_file(path).items()):
        flat = array.ravel().astype(np.float64)
        wave = np.cos(np.arange(flat.size))
        sums = [np.sqrt(np.mean(flat**2)), np.mean(flat * wave)]
        found[name] = ["x".join(map(str, array.shape)), *map(float, sums)]
    return found


def trained(folder):
    """What training left in a run's folder, apart from timings."""
    model, history = read_json(folder / "model/model.json"), read_columns(folder / "history.csv")
    return {
        "history": {name: column for name, column in history.items() if name not in TIMINGS},
        "best_step": model["provenance"]["best_step"],
        "calibration": {k: v for k, v in model["calibration"].items() if k != "warnings"},
        "weights": fingerprints(folder / "model/weights.safetensors"),
    }


def leaves(old, new, place=""):
    """(place, old, new) for everything in `old`. Keys that only `new` has are passed over."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from leaves(value, new.get(key, "<absent>"), f"{place}.{key}" if place else key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from leaves(*pair, f"{place}[{index}]")
    else:
        yield place, old, new


def distance(place, old, new):
    """In tolerances: up to 1 is agreement."""
    if isinstance(old, float) and type(new) in (int, float) and math.isfinite(new):
        slack = 10 if SCORES.search(place) else 1
        return abs(new - old) / (slack * (ABSOLUTE + RELATIVE * abs(old)))
    return 0 if old == new else math.inf


def differences(old, new, exact=False):
    """A line for each recorded value that is gone or has moved. Additions make no difference."""
    return [
        f"{place}: was {was!r:.200}, is {now!r:.200}"
        for place, was, now in leaves(old, json.loads(json.dumps(new)))
        if (was != now if exact else distance(place, was, now) > 1)
    ]


def _text(value, indent, digits):
    """JSON with short containers on one line, so that a diff can be read."""
    line = json.dumps(value)
    if digits:
        line = json.dumps(json.loads(line, parse_float=lambda x: float(f"{float(x):.{digits}g}")))
    if not isinstance(value, dict) or len(indent + line) < 80:
        return line
    inner = f"{indent} "
    rows = (f"{inner}{json.dumps(str(key))}: {_text(v, inner, digits)}" for key, v in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def write_values(path, values, digits=7):
    path.parent.mkdir(exist_ok=True)
    path.write_text(_text(values, "", digits) + "\n")


def json_keys(value, place=""):
    """The path of every key, with the kind of its value unless that is null or a container."""
    if isinstance(value, dict):
        paths = {f"{place}.{key}": inner for key, inner in value.items()}
        return {found for path, inner in paths.items() for found in json_keys(inner, path)} | {
            *paths
        }
    if isinstance(value, list):
        return {found for inner in value for found in json_keys(inner, f"{place}[]")}
    kinds = {bool: "flag", str: "text", int: "number", float: "number"}
    return set() if value is None else {f"{place}: {kinds[type(value)]}"}
