import pytest
from support import engine

from pairsight.tasks.reid.presets import PRESETS
from pairsight.training import precision
from pairsight.training.devices import Devices


@pytest.mark.parametrize(
    ("flags", "gain", "values", "devices", "expected"),
    [
        ("avx2 avx512_bf16", 1.6, {}, {}, "mixed_bfloat16"),
        ("amx_bf16 avx2", 3, {}, {}, "mixed_bfloat16"),
        ("avx512_bf16", 1.1, {}, {}, "float32"),
        ("avx2 avx512f", None, {}, {}, "float32"),
        ("amx_bf16", None, {"deterministic": True}, {}, "float32"),
        ("amx_bf16", None, {}, {"kind": "GPU"}, "float32"),
        ("amx_bf16", None, {}, {"workers": 2}, "float32"),
        ("amx_bf16", None, {"precision": "float32"}, {}, "float32"),
    ],
)
def test_bfloat16_needs_the_instructions_and_a_gain(
    flags, gain, values, devices, expected, tmp_path, monkeypatch
):
    (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: fpu {flags}\n")
    monkeypatch.setattr(precision, "CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(precision, "bfloat16_gain", lambda: gain)
    settings = engine.run_settings(model="finetuned", **values)
    assert precision.chosen_precision(settings, Devices(**devices)) == expected


@pytest.mark.slow
def test_the_trial_computes_in_both_precisions(monkeypatch):
    monkeypatch.setattr(precision, "ROUNDS", 1)
    kinds = [precision._step(name)()[0].dtype.name for name in ("float32", "mixed_bfloat16")]
    assert kinds == ["float32", "bfloat16"] and precision.bfloat16_gain.__wrapped__() > 0


def test_only_the_finetuned_presets_choose():
    choosing = [name for name, preset in PRESETS.items() if "precision" in preset]
    assert choosing and all(name.startswith("finetuned") for name in choosing)
