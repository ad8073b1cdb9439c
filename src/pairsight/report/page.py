"""The HTML report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import yaml

from pairsight.files import write_text
from pairsight.report import charts
from pairsight.report.comparison import baselines, conclusion, ranked_groups
from pairsight.report.glossary import label, meaning
from pairsight.report.results import Result


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _made_test_split(result: Result) -> bool:
    """Held out at random, or one of a layout's own numbered splits."""
    return "test" in result.manifest.get("held_out", ()) or "split" in result.manifest["meta"]


def _dataset_section(name: str, results: list[Result]) -> dict[str, Any]:
    groups = ranked_groups(results)
    ordered = [result for group in groups for result in group.results]
    protocols: dict[str, list[str]] = {}
    for group in groups:
        protocols.setdefault(group.results[0].metrics["protocol"], []).append(group.name)
    splits = results[0].manifest["splits"]
    audit = [*results[0].manifest["warnings"], *results[0].details.get("audit", ())]
    warnings = [*audit]
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
        runs = [result.run for result in results if warning in result.warnings]
        warnings.append(f"{', '.join(runs)}: {warning}")
    for group in groups:
        if group.splits > 1 and not any(map(_made_test_split, group.results)):
            warnings.append(
                f"{group.name}: the data fixes its own test split, so these splits differ only in "
                "their validation images."
            )
    return {
        "name": name,
        "manifest": results[0].manifest,
        "groups": groups,
        "conclusion": conclusion(groups),
        "audit": audit,
        "warnings": warnings,
        "headline": list(dict.fromkeys(key for r in results for key in r.details["headline"])),
        "baselines": baselines(ordered),
        "protocols": protocols,
        "count_names": list(dict.fromkeys(key for counts in splits.values() for key in counts)),
        "charts": [
            charts.draw(c) for c in charts.shared_charts(ordered) + charts.learning_curves(ordered)
        ],
        "runs": [
            (result, [charts.draw(c) for c in result.details["charts"] if not c["shared"]])
            for result in ordered
        ],
    }


def write_report(
    results: Sequence[Result], path: Path, title: str = "Pairsight report", pictures: bool = True
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "label": label,
        "meaning": meaning,
        "duration": _duration,
        "number": _number,
        "points": lambda value: f"{100 * value:.1f}",
        "yaml": lambda value: yaml.safe_dump(
            value, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
    }
    names = dict.fromkeys(result.dataset for result in results)
    datasets = [_dataset_section(name, [r for r in results if r.dataset == name]) for name in names]
    page = environment.get_template("report.html")
    write_text(path, page.render(title=title, pictures=pictures, datasets=datasets))
