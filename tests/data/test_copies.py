"""Near copies, and the signatures by which a model knows its training pictures. All synthetic."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.lists import prepared, shots, write

from pairsight.data import copies, pictures


def photo(subject, rng):
    detail = cv2.resize(rng.normal(0, 20, (40, 30)), (120, 160))[..., None]
    return (cv2.resize(subject, (120, 160)) + detail).clip(0, 255).astype(np.uint8)


def photos(seed):
    """Eight, and a second one of each subject."""
    rng = np.random.default_rng(seed)
    return [photo(subject, rng) for subject in [*rng.uniform(50, 200, (8, 4, 3, 3))] * 2]


def described(images):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "PNG")
    return np.array([pictures.picture_of("", file.getvalue(), image) for image in images])


def originals(images):
    return copies.originals(described(images), lambda n: copies.outline(images[n])).tolist()


def saved_again(image):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1)


def smaller(image):
    return cv2.resize(image, (90, 120), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("window", [copies.WINDOW, 16])
def test_an_edited_picture_is_a_copy_and_another_of_its_subject_is_not(window, monkeypatch):
    monkeypatch.setattr(copies, "WINDOW", window)
    a = photos(0)
    edited = [saved_again(a[0]), smaller(a[1]), a[2][6:-3, 4:-5].copy(), a[3][:, ::-1].copy()]
    edited += [(a[4] * 0.8 + 30).astype(np.uint8), a[5]]
    assert originals(a + edited) == [*range(16), *range(6)]


def test_one_background_or_one_shape_in_two_colours_makes_no_copy():
    scene = photos(1)[0]
    visited, tinted = scene.copy(), (scene * [0.85, 1, 1.1]).clip(0, 255).astype(np.uint8)
    visited[70:84, 50:64] = 20
    assert originals([scene, visited, tinted]) == [0, 1, 2]


def test_one_bold_shape_on_two_grounds_makes_no_copy():
    scenes = np.random.default_rng(0).integers(0, 60, (2, 32, 48, 3), np.uint8)
    scenes[:, 2:11, 5:40] += 180
    assert originals([*scenes, saved_again(scenes[0])]) == [0, 1, 0]


@given(st.integers(0, 2**16))
def test_a_signature_outlasts_saving_and_resizing_and_fits_no_other_photo(seed):
    a = photos(seed)
    known, asked = (a[:8], [a[5], saved_again(a[6]), smaller(a[7]), *a[8:]])
    found = pictures.find(*(pictures.signatures(described(own)) for own in (asked, known)))
    assert found.tolist() == [5, 6, 7, *[-1] * 8]


@pytest.mark.parametrize("task", ["reid", "classify"])
def test_a_near_copy_never_lies_in_two_splits(here, task):
    rows = [(path, p // 6 if task == "classify" else p) for path, p, _ in shots()]
    write(rows, size=(24, 24))
    for n, (path, _) in enumerate(rows):
        Image.open(path).resize((48, 48), Image.Resampling.NEAREST).save(f"copy{n}.png")
    again = [(f"copy{n}.png", label) for n, (_, label) in enumerate(rows)]
    scanned, arranged = prepared(write(rows + again, "path,label"), task=task)
    homes = {scanned.names[n]: split for split, own in arranged.images.items() for n in own}
    assert [homes[path] for path, _ in rows] == [homes[path] for path, _ in again]
    if task == "reid":
        a, b = scanned.contents[arranged.arrays["test_pairs"][:, :2]].T
        assert not (a == b).any()


def test_a_test_that_is_all_in_train_gives_way_to_one_that_is_held_out(here):
    write([shot[:2] for shot in shots()], "path,identity")
    arranged = prepared(test="list.csv")[1]
    np.testing.assert_equal(arranged.arrays, prepared()[1].arrays)
    assert arranged.held_out == ["test", "val"] and "holds out its own" in arranged.warnings[0]
