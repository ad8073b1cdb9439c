"""A fitted model's settings as a run that a user can write."""

from pairsight.core.settings import JobSettings
from pairsight.files import Json
from pairsight.tasks.reid.models.fitted.recipe import preset_run
from pairsight.tasks.reid.models.fitted.settings import FittedRun

ALWAYS = ("dataset", "model", "backbone", "image_size")
NEVER = {*JobSettings.model_fields, "evaluation", "effort", "patterns", "patches", "validate_every"}


def pinned(settings: FittedRun) -> Json:
    """Only what differs from the preset `fitted`."""
    settings = settings.model_copy(update={"model": "fitted"})
    whole, usual = (run.model_dump(mode="json") for run in (settings, preset_run("fitted")))
    # With `exclude_defaults`, a section would lose a key that it sets back to its default.
    short = settings.model_dump(mode="json", include={"fit", "weights"}, exclude_defaults=True)
    changed = [key for key in whole if whole[key] != usual[key] and key not in NEVER]
    if "matcher" in changed:
        own = whole["matcher"].items()
        whole["matcher"] = {key: value for key, value in own if value != usual["matcher"][key]}
    run = {key: short.get(key, whole[key]) for key in dict.fromkeys([*ALWAYS, *changed])}
    for entry in run["fit"].get("joined", []):
        if not entry.get("weights") and settings.weights.source != "none":
            entry.pop("weights", None)
    return {key: value for key, value in run.items() if value is not None}
