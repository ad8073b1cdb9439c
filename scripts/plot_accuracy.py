"""Draws docs/accuracy.png from the table of Market-1501 results in docs/models.md."""

import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = r"(?m)^\| ([^|]+) \|[^|]+\| ([\d.]+) \|[^|]+\| ([\d.]+)(?: \((\S+) to (\S+)\))? \|$"


def main() -> None:
    rows = re.findall(ROW, (DOCS / "models.md").read_text().replace("`", ""))
    table = pd.DataFrame(rows, columns=["model", "minutes", "mAP", "low", "high"])
    models = table.set_index("model").apply(pd.to_numeric).groupby("model", sort=False)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for (name, own), marker in zip(models, "oDs^", strict=True):
        spread = own["mAP"] - own["low"], own["high"] - own["mAP"]
        axes.errorbar(own["minutes"], own["mAP"], spread, marker=marker, capsize=3, label=name)
    axes.set(xlabel="Minutes of training on two CPU cores", ylabel="mAP, with its 95% interval")
    axes.set(title="Market-1501, ResNet-18 at 128x64", xlim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(DOCS / "accuracy.png", dpi=110)


if __name__ == "__main__":
    main()
