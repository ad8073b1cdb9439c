"""Which run is best on a dataset, and whether the test set can tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import Formatter

import numpy as np
import pandas as pd

from pairsight.evaluation.bootstrap import interval
from pairsight.report.glossary import label
from pairsight.report.results import Result


@dataclass
class Group:
    """The runs that differ only in their seed or split."""

    name: str
    results: list[Result]

    @property
    def splits(self) -> int:
        return len({result.manifest["digest"] for result in self.results})

    def repeats(self) -> str:
        counts = {"splits": self.splits, "seeds": len(self.results) // self.splits}
        return " of ".join(f"{count} {kind}" for kind, count in counts.items() if count > 1)

    def values(self, key: str) -> np.ndarray:
        return np.array([r.metrics[key] for r in self.results if key in r.metrics], float)

    def mean(self, key: str) -> float:
        return float(self.values(key).mean())

    def spread(self, key: str) -> float | None:
        values = self.values(key)
        return float(values.std(ddof=1)) if len(values) > 1 else None

    def draws(self, key: str) -> np.ndarray | None:
        """Bootstrap values of the mean, which resample the seeds as well as the test set."""
        if any(key not in result.details["draws"] for result in self.results):
            return None
        draws = np.array([result.details["draws"][key] for result in self.results], float)
        seeds = np.random.default_rng(list(self.name.encode())).integers(
            len(draws), size=draws.shape
        )
        return np.asarray(np.take_along_axis(draws, seeds, axis=0).mean(axis=0))

    def interval(self, key: str) -> tuple[float, float] | None:
        draws = self.draws(key)
        return None if draws is None else interval(draws)


def ranked_groups(results: Sequence[Result]) -> list[Group]:
    """Best first, by the first headline metric."""
    names = dict.fromkeys(result.group for result in results)
    groups = [Group(name, [r for r in results if r.group == name]) for name in names]
    return sorted(groups, key=lambda group: -group.mean(results[0].details["headline"][0]))


def _lead(best: Group, other: Group, key: str) -> str:
    gap = 100 * (best.mean(key) - other.mean(key))
    ours, theirs = best.draws(key), other.draws(key)
    if ours is None or theirs is None:
        return f"It leads {other.name} by {gap:.1f} points."
    low, high = (100 * end for end in interval(ours - theirs))
    figures = f"{gap:.1f} points (95% interval {low:.1f} to {high:.1f})"
    if low > 0:
        return f"It beats {other.name}, the runner-up, by {figures}."
    return f"This test set cannot tell it from {other.name}: its lead is {figures}."


def baselines(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    """Those of all the runs, the strongest first. Each is averaged over the splits."""
    found: dict[str, dict[str, dict[str, float]]] = {}
    for result in results:
        for name, metrics in result.details["baselines"].items():
            found.setdefault(name, {}).setdefault(result.manifest["digest"], metrics)
    means = {name: pd.DataFrame([*each.values()]).mean().to_dict() for name, each in found.items()}
    key = results[0].details["headline"][0]
    return dict(sorted(means.items(), key=lambda entry: -entry[1].get(key, 0)))


def _within(group: Group, key: str) -> str:
    bounds = group.interval(key)
    return f" (95% interval {bounds[0]:.1%} to {bounds[1]:.1%})" if bounds else ""


def _in_words(lead: str, group: Group, key: str) -> list[str]:
    """The task's own sentences, with the group's figures."""
    names = {name for _, name, _, _ in Formatter().parse(lead) if name}
    keys = {name.removesuffix("_interval") for name in names}
    values = {own: f"{group.mean(own):.1%}" for own in keys}
    values |= {f"{own}_interval": _within(group, own) for own in keys}
    text = lead.format(f"{group.mean(key):.1%}", **values)
    first, stop, rest = (text if names else f"{text}{_within(group, key)}.").partition(". ")
    return [first + stop.strip(), *[rest] * bool(rest)]


def _against_earlier(group: Group, key: str) -> list[str]:
    result, gain = group.results[0], f"{key}_over_earlier"
    if not (earlier := result.details.get("earlier")) or len(group.results) > 1:
        return []
    text = f"On this same test, {group.name} has {label(key)} {result.metrics[key]:.1%}, and "
    text += f"{earlier['name']} has {earlier['metrics'][key]:.1%}"
    if not (bounds := group.interval(gain)):
        return [f"{text}."]
    verdict = "better" if bounds[0] > 0 else "worse" if bounds[1] < 0 else "no clear change"
    return [
        f"{text}: {verdict} (95% interval {100 * bounds[0]:+.1f} to {100 * bounds[1]:+.1f} points)."
    ]


def conclusion(groups: Sequence[Group]) -> list[str]:
    best, details = groups[0], groups[0].results[0].details
    key, several = details["headline"][0], len(groups) > 1
    if lead := details.get("lead"):
        sentences = _in_words(lead, best, key)
        subject = f"{best.name} is best:" if several else f"With the run {best.name},"
        sentences[0] = f"{subject} {sentences[0]}"
    else:
        verb = "is best, with" if several else "reaches"
        sentences = [f"{best.name} {verb} {label(key)} {best.mean(key):.1%}{_within(best, key)}."]
    if several:
        sentences.append(_lead(best, groups[1], key))
    sentences += [text for group in groups for text in _against_earlier(group, key)]
    known = baselines([result for group in groups for result in group.results])
    figures = {name: metrics[key] for name, metrics in known.items() if key in metrics}
    if figures:
        others = "; ".join(f"{figure:.1%} for {name}" for name, figure in figures.items())
        sentences.append(f"For comparison, {label(key)} without training: {others}.")
        least = {group.name: (group.interval(key) or [group.mean(key)])[0] for group in groups}
        if weak := [name for name, figure in least.items() if figure <= max(figures.values())]:
            sentences.append(f"Not clearly above that: {', '.join(weak)}.")
    return sentences
