"""What the release offered is still there, and works as it did. Additions are free."""

import pytest

from release import observe
from release.project import recorded
from release.values import differences

SURFACE, SETTINGS = recorded("surface"), recorded("settings")


def new_requirements(old, new, place=""):
    """Parameters that are new and have no default, so that an old call would fail."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return []
    added = new.get("parameters", {}).keys() - old.get("parameters", {}).keys() - {"*", "**"}
    found = [f"{place}: needs {name}" for name in added if "default" not in new["parameters"][name]]
    return found + [
        line for key in old for line in new_requirements(old[key], new.get(key), f"{place}.{key}")
    ]


def breaks(old, new):
    return differences(old, new, exact=True) + new_requirements(old, new)


@pytest.mark.parametrize("module", SURFACE["modules"])
def test_import_paths_keep_their_names_and_signatures(module):
    released = SURFACE["modules"][module]
    assert not breaks(released, observe.names(module, list(released)))


def test_the_package_still_exports_its_names():
    assert set(SURFACE["modules"]["pairsight"]) <= set(observe.names("pairsight"))


@pytest.mark.parametrize("run", SURFACE["models"])
def test_loaded_models_keep_their_methods(project, run):
    assert not breaks(SURFACE["models"][run], observe.model_methods(run))


def test_commands_keep_their_flags():
    assert not breaks(SURFACE["flags"], observe.flags())


def test_commands_keep_their_json_keys_and_columns(project):
    today = observe.command_outputs()
    gone = {name: sorted({*keys} - {*today[name]}) for name, keys in SURFACE["outputs"].items()}
    assert not {name: keys for name, keys in gone.items() if keys}


def test_backbones_keep_their_endpoints_and_scaling():
    today = {name: observe.backbone(name) for name in SURFACE["backbones"]}
    assert not differences(SURFACE["backbones"], today, exact=True)


def test_presets_choices_and_defaults_do_not_change(project, first_revisions):
    """The keys also catch a new setting that makes a released preset train in another way."""
    resolved, training_keys = observe.resolved(SETTINGS["config"])
    assert not differences(SETTINGS["resolved"], resolved, exact=True)
    assert not differences(SETTINGS["training_keys"], training_keys)


def test_every_released_key_can_be_written(project):
    released = SETTINGS["resolved"]
    presets = {name: run for name, run in released["runs"].items() if run.get("model") == name}
    config = released | {"runs": presets}
    assert len(presets) == 25
    assert not differences(config, observe.resolved(config)[0], exact=True)


@pytest.mark.parametrize(
    ("today", "broken"),
    [
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a, b=1, c=2, d=3, **more: 0, False),
        (lambda a=0, b=1, *, c=2: 0, False),
        (lambda a, b=1: 0, True),
        (lambda a, b=2, *, c=2: 0, True),
        (lambda a, b, *, c=2: 0, True),
        (lambda x, b=1, *, c=2: 0, True),
        (lambda a, d=3, b=1, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, b=1, *, c=2, d: 0, True),
    ],
)
def test_only_a_signature_that_breaks_an_old_call_fails(today, broken):
    old, new = ({"parameters": observe.signature(f)} for f in (lambda a, b=1, *, c=2: 0, today))
    assert bool(breaks(old, new)) == broken
