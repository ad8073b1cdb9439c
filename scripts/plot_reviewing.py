"""Draws docs/reviewing.png from the files of `benchmarks.reviewer`, whose names are the titles."""

import json
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

WINDOW = 100


def main() -> None:
    files = [*map(Path, sys.argv[1:])]
    figure = Figure(figsize=(4.6 * len(files), 3.8), layout="constrained")
    for axes, file in zip(figure.subplots(1, len(files), squeeze=False)[0], files, strict=True):
        for (name, run), style in zip(
            json.loads(file.read_bytes()).items(), ("--", "-"), strict=True
        ):
            firsts = pd.Series(dict(run["firsts"]), dtype=float)
            axes.plot(100 * firsts.rolling(WINDOW, WINDOW // 4).mean(), style, label=name)
            if refits := [own for own in run["refits"] if own <= firsts.index[-1]]:
                axes.plot(refits, [2] * len(refits), "^", color="0.3", label="a refit")
        axes.set(title=file.stem, xlabel="Decisions", ylim=(0, 102), xlim=(0, None))
        axes.set(ylabel=f"Right first time, % of the last {WINDOW}")
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="center left")
    figure.savefig(Path(__file__).parents[1] / "docs" / "reviewing.png", dpi=100)


if __name__ == "__main__":
    main()
