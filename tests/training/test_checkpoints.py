import numpy as np
import pytest

from pairsight import formats
from pairsight.errors import UserError
from pairsight.training.checkpoints import Checkpoints


def arrays(step):
    return {"weights": np.full(50, step, np.float32), "count": np.asarray(step)}


def save(store, step, best=0):
    if best == step:
        store.save_best(step, arrays(step))
    store.save(step, arrays(step), {"step": step, "best_step": best})


def stored(folder):
    return sorted(f"{path.name[:4]} {int(path.stem[-9:])}" for path in folder.iterdir())


def test_the_last_few_and_their_best_weights_are_kept(tmp_path):
    store = Checkpoints(tmp_path, keep=2)
    for step, best in ((1, 1), (2, 2), (3, 2), (4, 2), (5, 5)):
        save(store, step, best)
    assert stored(tmp_path) == ["best 2", "best 5", "step 4", "step 5"]
    save(store, 6, 5)
    assert stored(tmp_path) == ["best 5", "step 5", "step 6"]
    np.testing.assert_equal(store.newest()[0], arrays(6))


DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[:-10],
    "one bit of a weight": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
    "the state": lambda content: content.replace(b": 2", b": 3").replace(b"{}", b"[]"),
}


@pytest.mark.parametrize("kind", ["step", "best"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_falls_back_with_a_warning(tmp_path, messages, kind, damage):
    store = Checkpoints(tmp_path, keep=2)
    save(store, 1, 1)
    save(store, 2, 2)
    path = tmp_path / f"{kind}-000000002.safetensors"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    np.testing.assert_equal(store.newest()[0], arrays(1))
    assert [record.levelname for record in messages.records] == ["WARNING"]
    assert f"{path} is damaged" in messages.text


def test_a_newer_format_is_refused_and_not_overwritten(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(formats.STEPS, "checkpoint", [lambda _: None])
        save(Checkpoints(tmp_path, keep=2), 1)
    with pytest.raises(UserError, match="newer Pairsight"):
        Checkpoints(tmp_path, keep=2).newest()
