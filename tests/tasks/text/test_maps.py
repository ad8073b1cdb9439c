"""Augmentation, label maps, and decoding them again."""

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from support.engine import run_settings

from pairsight.tasks.text.augment import augment
from pairsight.tasks.text.evaluation.decoding import Maps, components, decode
from pairsight.tasks.text.evaluation.matching import match, rates
from pairsight.tasks.text.icdar import parse_words
from pairsight.tasks.text.labels import NEIGHBOURS, label_maps
from pairsight.tasks.text.settings import TextEvaluation
from pairsight.tasks.text.textfiles import text_files
from pairsight.tasks.text.words import Words

UNFILTERED = TextEvaluation(min_side=0, min_area=0)


def rectangles(*boxes, ignored=()):
    corners = [[left, top, right, top, right, low, left, low] for left, top, right, low in boxes]
    return Words(np.reshape(corners, (-1, 4, 2)), np.isin(range(len(boxes)), ignored))


def decoded_labels(words, size, stride, options=UNFILTERED):
    labels = label_maps(words, size, (size[0] // stride, size[1] // stride))
    return decode(Maps(labels["text"] == 1, labels["links"], size), options).corners


def test_overlaps_ignored_words_and_weights():
    spans = [(-3, 3), (2, 4), (3, 6), (5, 7), (20, 30), (8, 8)]
    words = rectangles(*[(left, 0, right, 1) for left, right in spans], ignored=(2, 3))
    labels = label_maps(words, (1, 9), (1, 9))
    assert labels["text"][0].tolist() == [1, 1, 0, 1, -1, -1, -1, 0, 0]
    # Three text pixels in two words: those left with no pixel do not count.
    assert labels["weights"][0].tolist() == [0.75, 0.75, 0, 1.5, 0, 0, 0, 0, 0]


def test_links_join_only_pixels_of_one_word():
    links = label_maps(rectangles((0, 0, 4, 4), (4, 0, 6, 4)), (4, 8), (2, 4))["links"]
    assert links[0, 0].tolist() == [0, 0, 0, 0, 1, 0, 1, 1]
    assert links[1, 1].tolist() == [1, 1, 0, 1, 0, 0, 0, 0]
    assert links[0, 2].tolist() == [0, 0, 0, 0, 0, 0, 1, 0]
    assert not links[:, 3].any()


def test_hundreds_of_touching_words_decode_to_their_own_boxes():
    boxes = [(x, y, x + 8, y + 4) for y in range(0, 80, 4) for x in range(0, 120, 8)]
    words = rectangles(*boxes)
    assert np.array_equal(decoded_labels(words, (84, 128), 2), words.corners)


@pytest.mark.parametrize("degrees", [-60, -20, 0, 35, 90])
def test_a_tilted_word_comes_back_tight_and_clockwise(degrees):
    corners = cv2.boxPoints(((100, 80), (120, 30), degrees))[None, ::-1]
    words = Words(corners, np.array([False]))
    found = decoded_labels(words, (160, 200), 2)
    assert match(words, found, iou=0.88).counts() == (1, 1, 1)
    assert shapely.LinearRing(found[0]).is_ccw, "which is clockwise with y pointing down"


def test_the_size_filter_is_in_pixels_of_the_original_image():
    words = rectangles((0, 0, 30, 10), (0, 20, 60, 28), (0, 40, 16, 56))
    found = decoded_labels(words, (64, 64), 2, TextEvaluation())
    assert np.array_equal(found, words.corners[:1])
    assert decoded_labels(rectangles(), (8, 8), 2).shape == (0, 4, 2)


@given(st.integers(0, 10_000))
def test_components_equal_a_walk_over_pixels(seed):
    rng = np.random.default_rng(seed)
    text, links = rng.random((5, 7)) < 0.7, rng.random((5, 7, 8)) < 0.15
    groups = {(y, x): frozenset([(y, x)]) for y, x in np.argwhere(text).tolist()}
    for y, x, link in np.argwhere(links).tolist():
        other = (y + NEIGHBOURS[link][1], x + NEIGHBOURS[link][0])
        if (y, x) in groups and other in groups:
            joined = groups[y, x] | groups[other]
            groups |= dict.fromkeys(joined, joined)
    found = components(text, links)
    cells = (np.argwhere(found == word).tolist() for word in range(1, found.max() + 1))
    assert {frozenset(map(tuple, word)) for word in cells} == set(groups.values())


@pytest.mark.slow
def test_real_ground_truth_survives_labelling_and_decoding(real_data):
    files = text_files(real_data / "icdar2015" / "test_truth.zip")[0]
    truths = [parse_words(file.path, file.read())[0] for file in files]
    assert len(truths) == 500
    assert rates([match(w, decoded_labels(w, (720, 1280), 2)) for w in truths])["f"] >= 0.9


def augmented(seed, words, **values):
    image = np.zeros((90, 160, 3), np.uint8)
    cv2.fillPoly(image, np.rint(words.corners[:1] * 2 - 1).astype(np.int32), [255] * 3, shift=1)
    values = {"model": "pixellink_4s", "image_size": [48, 80], "colour": False} | values
    return augment(image, words, run_settings("text", **values), np.random.default_rng(seed))


@given(st.integers(0, 10_000))
def test_words_follow_the_pixels_through_turns_and_crops(seed):
    words = Words(np.array([[(20, 10), (90, 25), (85, 50), (15, 35)]], float), np.array([False]))
    image, moved = augmented(seed, words, rotate=1)
    assert image.shape == (48, 80, 3)
    inside = label_maps(moved, (48, 80), (48, 80))["text"] != 0
    differing = (inside != (image[..., 0] > 127)).astype(np.uint8)
    assert not cv2.erode(differing, np.ones((4, 4)), borderValue=0).any(), "only along the outline"


def test_small_and_cut_words_are_ignored_unless_asked_for():
    words = rectangles((0, 0, 80, 20), (0, 30, 80, 48), (150, 50, 250, 80))
    whole = {"crop_area": [1, 1], "rotate": 0}
    assert augmented(0, words, **whole)[1].ignored.tolist() == [False, True, True]
    assert not augmented(0, words, train_on_ignored=True, **whole)[1].ignored.any()


def test_a_crop_shows_some_word():
    words = rectangles((130, 70, 150, 85))
    assert all(augmented(seed, words, crop_area=[0.1, 0.2])[0].any() for seed in range(20))
