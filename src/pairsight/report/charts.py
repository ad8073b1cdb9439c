"""Charts as SVG images to embed."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle, product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from pairsight.report.results import Result

COLOURS = ("#0072b2", "#e66e00", "#009e73", "#cc79a7", "#56b4e9", "#7a5195", "#b8a000", "#444444")
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "svg.hashsalt": "pairsight",
    "text.parse_math": False,  # a $ in a user's class name is only a $
}
MOST_POINTS = 200
MOST_NAMED = 30

Chart = Mapping[str, Any]


def _lines(axes: Axes, chart: Chart) -> None:
    styles = cycle(product(("-", "--", ":"), COLOURS))
    for (name, series), (dashes, colour) in zip(chart["series"].items(), styles, strict=False):
        x, y = np.array(series["x"], float), np.array(series["y"], float)
        shown = x > 0 if chart.get("log_x") else slice(None)
        axes.plot(
            x[shown], y[shown], dashes, color=colour, label=name, lw=1.4, marker="." * (len(x) < 12)
        )
    if chart.get("log_x"):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(float(x).is_integer() for series in chart["series"].values() for x in series["x"]):
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.grid()


def _histogram(axes: Axes, chart: Chart) -> None:
    for (name, series), colour in zip(chart["series"].items(), cycle(COLOURS)):
        axes.stairs(
            series["counts"], series["edges"], fill=True, alpha=0.55, color=colour, label=name
        )


def _short(names: Sequence[Any]) -> list[str]:
    return [text if len(text) <= 22 else text[:21] + "…" for text in map(str, names)]


def _bars(axes: Axes, chart: Chart) -> None:
    (series,) = chart["series"].values()
    places = np.arange(len(series["x"]))
    axes.bar(places, series["y"], color=COLOURS[0])
    if len(places) <= MOST_NAMED:
        axes.set_xticks(places, _short(series["x"]), rotation=45, ha="right", fontsize=7)


def _matrix(axes: Axes, chart: Chart) -> None:
    (series,) = chart["series"].values()
    values, places = np.array(series["values"]), np.arange(len(series["labels"]))
    axes.imshow(values, cmap="Blues", interpolation="none")
    if len(places) <= MOST_NAMED:
        axes.set_xticks(places, _short(series["labels"]), rotation=45, ha="right", fontsize=7)
        axes.set_yticks(places, _short(series["labels"]), fontsize=7)
    for (row, column), value in np.ndenumerate(values if len(places) <= 12 else np.empty((0, 0))):
        colour = "white" if value > values.max() / 2 else "black"
        axes.text(column, row, f"{value:g}", ha="center", va="center", color=colour, fontsize=7)


KINDS = {"lines": _lines, "histogram": _histogram, "bars": _bars, "matrix": _matrix}


def draw(chart: Chart) -> dict[str, str]:
    """The chart's `title`, and its picture as a data URI in `source`."""
    named = (
        [name for name in chart["series"] if name]
        if chart["kind"] in ("lines", "histogram")
        else []
    )
    columns = 1 if max(map(len, named), default=0) > 22 else 3 if chart.get("marker") else 2
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((4.6, 3 + 0.18 * -(-len(named) // columns)), layout="constrained")
        axes = figure.add_subplot(xlabel=chart.get("x_label", ""), ylabel=chart.get("y_label", ""))
        KINDS[chart["kind"]](axes, chart)
        if marker := chart.get("marker"):
            axes.axvline(marker[1], color="black", lw=1, ls="--", label=marker[0])
        if named:
            figure.legend(loc="outside lower center", ncols=columns, fontsize=8)
        stream = io.BytesIO()
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
    return {"title": chart["title"], "source": source}


def shared_charts(results: Sequence[Result]) -> list[Chart]:
    """Each shared chart once, with a series for each run."""
    merged: dict[str, dict[str, Any]] = {}
    for result in results:
        for chart in (chart for chart in result.details["charts"] if chart["shared"]):
            series = merged.setdefault(chart["title"], chart | {"series": {}})["series"]
            series |= {f"{result.run} {name}".strip(): v for name, v in chart["series"].items()}
    return list(merged.values())


def learning_curves(results: Sequence[Result]) -> list[Chart]:
    """The loss, and the first validation metric that all the runs have."""
    results = [result for result in results if result.trained_here and len(result.history)]
    if not results:
        return []

    def curve(title: str, column: str) -> Chart:
        series = {}
        for result in results:
            points = result.history[["step", column]].dropna()
            points = points.groupby(np.arange(len(points)) // -(-len(points) // MOST_POINTS)).mean()
            series[result.run] = {"x": points["step"].round(), "y": points[column]}
        name = column.removeprefix("val_")
        return {
            "title": title,
            "kind": "lines",
            "series": series,
            "x_label": "step",
            "y_label": name,
        }

    common = [
        c
        for c in results[0].history
        if c.startswith("val_") and all(c in r.history for r in results)
    ]
    return [curve("Training loss", "loss"), *(curve("Validation", column) for column in common[:1])]
