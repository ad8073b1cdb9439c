"""What an evaluation returns. The report draws these without knowing the task."""

import base64
import io
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from PIL import Image

from pairsight import formats
from pairsight.evaluation.bootstrap import interval
from pairsight.files import atomic_folder, write_bytes, write_csv, write_json


@dataclass
class Chart:
    """`lines` and `bars` have series of {x, y}; `histogram` of {edges, counts}; `matrix` has one
    of {labels, values}. Runs on one dataset share the axes of a `shared` chart with one title."""

    title: str
    kind: Literal["lines", "bars", "histogram", "matrix"]
    series: dict[str, dict[str, Any]]
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    shared: bool = False
    marker: tuple[str, float] | None = None
    """A labelled vertical line."""


@dataclass
class Picture:
    jpeg: str
    """In base 64."""
    caption: str = ""
    detail: str = ""
    """Shown on hovering, such as the file names."""
    names: list[tuple[str, int]] = field(default_factory=list)
    """What stands under each photo of a strip, and that photo's width."""

    @classmethod
    def of(cls, pixels: np.ndarray, caption: str = "", detail: str = "") -> "Picture":
        stream = io.BytesIO()
        Image.fromarray(pixels).save(stream, "JPEG", quality=85, subsampling=0)
        return cls(base64.b64encode(stream.getvalue()).decode(), caption, detail)


@dataclass
class Gallery:
    title: str
    note: str
    pictures: list[Picture]


@dataclass
class Evaluation:
    metrics: dict[str, Any]
    """Flat, with fractions in 0..1."""
    headline: list[str]
    """The keys that the report's table shows. Runs are ranked by the first."""
    scores: pd.DataFrame
    protocol: str
    draws: dict[str, np.ndarray] = field(default_factory=dict)
    """Bootstrap values of headline metrics, drawn alike for every run on the dataset."""
    charts: list[Chart] = field(default_factory=list)
    galleries: list[Gallery] = field(default_factory=list)
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    """The metrics of untrained methods, such as raw pixels."""
    warnings: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """Further outputs, by file name."""
    lead: str = ""
    """The result in words. `{}` is the first headline metric, `{key}` is any metric,
    and `{key_interval}` its interval. The first sentence follows the run's name."""
    earlier: dict[str, Any] = field(default_factory=dict)
    """The `name` and headline `metrics` of the run's model before this one."""
    audit: list[str] = field(default_factory=list)
    """Warnings about the data, which are the same for every run on it."""

    def count_left_out(self, copies: int) -> None:
        self.metrics["copies_left_out"] = self.metrics.get("copies_left_out", 0) + copies

    def write(self, folder: Path) -> None:
        """Write `metrics.json`, `scores.csv` and `details/` into `folder`."""
        metrics = dict(self.metrics)
        # A draw is undefined if, say, it holds no positive pair. It keeps its place, as None.
        draws = {key: values for key, values in self.draws.items() if np.isfinite(values).any()}
        for key, values in draws.items():
            metrics[f"{key}_low"], metrics[f"{key}_high"] = interval(values)
        details = {
            **formats.stamp("metrics"),
            "headline": self.headline,
            "draws": {
                key: [round(float(value), 5) if np.isfinite(value) else None for value in values]
                for key, values in draws.items()
            },
            "charts": [asdict(chart) for chart in self.charts],
            "galleries": [asdict(gallery) for gallery in self.galleries if gallery.pictures],
            "baselines": self.baselines,
            "warnings": self.warnings,
            "lead": self.lead,
            "audit": self.audit,
            "earlier": self.earlier,
        }
        with atomic_folder(folder / "details") as partial:
            write_json(partial / "figures.json", details, indent=None)
            for name, content in self.files.items():
                write_bytes(partial / name, content)
        write_csv(folder / "scores.csv", self.scores)
        metrics |= {"protocol": self.protocol} | formats.stamp("metrics")
        write_json(folder / "metrics.json", metrics)
