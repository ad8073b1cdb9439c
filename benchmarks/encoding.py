"""What encoding costs: beside an earlier release, in a refit, and beside PyTorch. See README.md."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.main import line
from benchmarks.measuring import Figure
from pairsight.backbones.convert import prepare_all
from pairsight.backbones.graphs.builder import Frozen
from pairsight.backbones.graphs.encoder import Encoder
from pairsight.backbones.graphs.session import usable_cores
from pairsight.backbones.prepared import Prepared
from pairsight.backbones.settings import WeightSettings
from pairsight.files import cache_folder

KNOWN, ASKED, ROUNDS = 1000, 20, 5
NETWORKS = {"dinov2_small": ((280, 98), "block12"), "resnet18": ((128, 64), "layer4")}


class Release:
    """A copy of Pairsight, with a project and an empty cache of its own."""

    def __init__(self, source: Path, folder: Path) -> None:
        self.project, cache = folder / "project", folder / "cache"
        cache.mkdir(parents=True)
        (cache / "weights").symlink_to(cache_folder("weights"))
        self.variables = {"PYTHONPATH": str(source / "src"), "PAIRSIGHT_CACHE": str(cache)}

    def seconds(self, *arguments: object) -> float:
        """Of the CPU, over all its processes."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command, folder = [sys.executable, "-m", *map(str, arguments)], self.project
        folder.mkdir(exist_ok=True)
        subprocess.run(
            command, cwd=folder, env=os.environ | self.variables, check=True, capture_output=True
        )
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    def fit(self) -> tuple[float, float]:
        seconds = self.seconds("snakemake", "--cores", usable_cores())
        metrics = json.loads((self.project / "results/baseline/metrics.json").read_bytes())
        return seconds, 100 * metrics["rank1"]


def _rooted(file: Path) -> pd.DataFrame:
    table = pd.read_csv(file)
    return table.assign(path=[str(file.parent.resolve() / path) for path in table["path"]])


def workflow(options: argparse.Namespace, work: Path) -> Iterator[Figure]:
    ours = Release(Path(__file__).resolve().parents[1], work / "ours")
    earlier, train = Release(options.earlier.resolve(), work / "earlier"), _rooted(options.train)
    sides = [f"--set={side}={getattr(options, side).resolve()}" for side in ("query", "gallery")]
    train.to_csv(listed := work / "train.csv", index=False)
    train[:KNOWN].to_csv(known := work / "known.csv", index=False)
    _rooted(options.query)[:ASKED].to_csv(asked := work / "asked.csv", index=False)
    identify = "pairsight", "identify", "results/baseline", asked, "--known", known
    for release in ours, earlier:
        release.seconds("pairsight", "init", ".", "--train", listed, *sides)
    (seconds, rank1), (seconds_then, rank1_then) = ours.fit(), earlier.fit()
    yield Figure("`auto`, with an empty cache", seconds, "CPU s", seconds_then, "earlier")
    yield Figure("Its rank-1", rank1, "%", rank1_then, "earlier")
    ours.seconds(*identify)
    pd.concat([train, _rooted(options.more)[: len(train) // 10]]).to_csv(listed, index=False)
    yield Figure("A refit with a tenth more photos", ours.fit()[0], "CPU s", seconds, "first fit")
    # The earlier release keeps nothing from one model to the next, so its first call is the same.
    both = ours.seconds(*identify), earlier.seconds(*identify)
    yield Figure(f"`identify` after it, among {KNOWN:,}", both[0], "CPU s", both[1], "earlier")


def backbones(python: str, work: Path) -> Iterator[Figure]:
    command, pipe = [python, Path(__file__).with_name("torch_peer.py")], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as peer:
        for name, (size, top) in NETWORKS.items():
            prepare_all({name: WeightSettings()}, file := work / f"{name}.safetensors")
            frozen = Frozen(name, Prepared.read(file).arrays, WeightSettings(), size, int8=True)
            encoder, rounds = Encoder(frozen, size, [top], (6, 3), usable_cores()), []
            images = np.random.default_rng(0).integers(256, size=(96, *size, 3), dtype=np.uint8)
            for _ in range(ROUNDS + 1):
                print(name, *size, file=peer.stdin, flush=True)
                theirs, start = float(peer.stdout.readline()), time.perf_counter()
                encoder(images)
                rounds.append((len(images) / (time.perf_counter() - start), theirs))
            ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
            yield Figure(f"Embedding with {name}", ours, "images/s", theirs, "PyTorch")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.encoding", description=__doc__)
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release")
    for name in ("train", "more", "query", "gallery"):
        parser.add_argument(f"--{name}", type=Path, help="with it, a list of `path,identity`")
    parser.add_argument("--torch", help="a Python that has torch, transformers and torchreid")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pairsight-bench-") as work:
        parts = [backbones(options.torch, Path(work))] if options.torch else []
        parts += [workflow(options, Path(work))] if options.earlier else []
        for figure in (figure for part in parts for figure in part):
            print(line(figure), flush=True)


if __name__ == "__main__":
    main()
