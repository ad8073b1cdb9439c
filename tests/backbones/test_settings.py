import pytest
from pydantic import ValidationError

from pairsight.backbones.settings import WeightSettings, weight_files
from pairsight.config.schema import config_schema
from pairsight.errors import UserError

BUNDLE = ["m.ckpt-10.index", "m.ckpt-10.data-00000-of-00001"]


def test_a_plain_string_is_the_source():
    assert WeightSettings.model_validate("none") == WeightSettings(source="none")
    assert "string" in config_schema()["$defs"]["WeightSettings"]["type"]
    assert weight_files(WeightSettings()) == []


@pytest.mark.parametrize(
    "values",
    [
        {"source": "a.ckpt", "url": "http://127.0.0.1/a"},
        {"url": "a.tar.gz"},
        {"sha256": "abc"},
        {"exlude": []},
    ],
)
def test_bad_settings(values):
    with pytest.raises(ValidationError):
        WeightSettings(**values)


def found(folder, files, source):
    for name in files:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    paths = weight_files(WeightSettings(source=str(folder / source)))
    return [path.relative_to(folder).as_posix() for path in paths]


@pytest.mark.parametrize(
    "expected, others, source",
    [
        (BUNDLE, [], "m.ckpt-10"),
        (BUNDLE, [], "m.ckpt-10.index"),
        (BUNDLE, ["m.ckpt-9.index", "m.ckpt-8", "m.ckpt-10.meta", "checkpoint"], "."),
        (["a/net.ckpt"], [], "."),
        (["model.safetensors"], ["config.json"], "."),
        (["model/weights.safetensors"], ["model/model.json"], "model"),
        (["model/weights.safetensors"], ["metrics.json"], "."),
    ],
)
def test_what_a_path_stands_for(tmp_path, expected, others, source):
    assert found(tmp_path, expected + others, source) == expected


@pytest.mark.parametrize(
    "files, source, message",
    [
        ([], "typo", "no such weights"),
        (["notes.txt"], ".", "holds no checkpoint"),
        (["a.h5", "b.h5"], ".", "several"),
        (BUNDLE[:1], ".", "whole checkpoint"),
    ],
)
def test_a_path_without_weights(tmp_path, files, source, message):
    with pytest.raises(UserError, match=message):
        found(tmp_path, files, source)
