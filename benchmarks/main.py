"""Runs the benchmarks, each in a process of its own, and prints a table. See README.md."""

import argparse
import platform
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.material import THREADS, Material, Skipped, devices
from benchmarks.measuring import Figure, in_new_process
from pairsight.errors import UserError
from pairsight.files import write_json

BENCHMARKS = {
    "training": "training:original_model",
    "resnet": "training:resnet",
    "input": "training:input_wait",
    "cores": "feeding:scaling",
    "photos": "feeding:photos",
    "python": "replicas:python_time",
    "memory": "replicas:memory_growth",
    "ranking": "ranking:whole_gallery",
    "metrics": "ranking:metrics",
    "shortlist": "ranking:shortlist",
    "learning": "learning:time_to_auc",
    "shards": "scale:shards",
    "growth": "scale:growth",
    "fit": "scale:fit_growth",
    "answers": "answers:many_embeddings",
    "catalogue": "catalogue:large_catalogue",
    "idle": "scale:idle_workflow",
}
DATA = {"market": Path("data/market1501"), "omniglot": Path("data/omniglot")}


def _run(name: str, material: Material) -> list[Figure]:
    return list(resolve_name(f"benchmarks.{BENCHMARKS[name]}")(material))


def _hardware() -> str:
    on, cpu, facts = devices(), platform.machine(), Path("/proc/cpuinfo")
    for line in facts.read_text().splitlines() if facts.exists() else []:
        cpu = line.partition(": ")[2] if line.startswith("model name") else cpu
    import tensorflow as tf

    gpus = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    names = [f"{THREADS} threads of {cpu}", *(gpu.get("device_name", on.kind) for gpu in gpus)]
    return f"{', '.join(names)}; TensorFlow {tf.__version__}"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def line(figure: Figure) -> str:
    reference = (
        "" if figure.reference is None else f"{_number(figure.reference)} ({figure.against})"
    )
    cells = (figure.work, f"{_number(figure.ours)} {figure.unit}", reference)
    return f"| {' | '.join(cells)} | {_number(figure.ratio())} |"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(BENCHMARKS)}; by default all")
    for name, usual in DATA.items():
        parser.add_argument(f"--{name}", type=Path, help=f"its folder; by default {usual}")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side takes")
    parser.add_argument("--output", type=Path, default=Path("results-bench/figures.json"))
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {', '.join(unknown)}: choose from {', '.join(BENCHMARKS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    for name, usual in DATA.items():
        folder = getattr(options, name)
        if folder and not folder.is_dir():
            parser.error(f"--{name}: {folder} is not a folder")
        setattr(options, name, (folder or usual).resolve() if (folder or usual).is_dir() else None)
    return options


def main() -> None:
    options, figures = _options(), []
    about = {
        "hardware": in_new_process(_hardware),
        "people": "Market-1501" if options.market else "synthetic pedestrians",
    }
    print(f"{about['hardware']}; {about['people']}\n")
    print("| Work | Pairsight | Reference | Ratio |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="pairsight-bench-") as work:
        material = Material(Path(work), options.market, options.omniglot, options.rounds)
        for name in options.names or BENCHMARKS:
            try:
                found = in_new_process(_run, name, material)
            except Skipped as reason:
                print(f"Skipped `{name}`: {reason}", file=sys.stderr)
                continue
            except UserError as error:
                sys.exit(f"{name}: {error}")
            print(*map(line, found), sep="\n", flush=True)
            figures += [{"benchmark": name, **asdict(figure)} for figure in found]
            write_json(options.output, {"format_version": 1, **about, "figures": figures})
