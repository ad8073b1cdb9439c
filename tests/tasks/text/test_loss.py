import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax
from support.engine import run_settings

from pairsight.tasks.text.labels import NEIGHBOURS, label_maps
from pairsight.tasks.text.loss import hard_negatives, pixellink_objective
from pairsight.tasks.text.words import Words

# (left, top, right, bottom, ignored)
SCENES = {
    "words": [(1, 1, 5, 3, False), (4, 2, 7, 5, False), (8, 8, 12, 11, True), (0, 3, 2, 4, False)],
    "empty": [],
    "crowded": [(0, 0, 12, 9, False)],
    "one pixel": [(3, 3, 4, 4, False)],
}


def direct_loss(scenes, pixel_logits, link_logits):
    """The paper's loss, pixel by pixel, from the boxes and with a softmax over each pair."""
    pixel_sum, pixel_count, link_sums, link_weights = 0, 0, [0, 0], [0, 0]
    for boxes, pixels, links in zip(scenes, pixel_logits, link_logits, strict=True):
        pixels, links, owners, negatives = softmax(pixels, -1), softmax(links, -1), {}, []
        for y, x in np.ndindex(pixels.shape[:2]):
            over = [box for box in boxes if box[0] <= x < box[2] and box[1] <= y < box[3]]
            counted = [box for box in over if not box[4]]
            if len(counted) == 1:
                owners[y, x] = counted[0]
            elif counted or not over:
                negatives.append(pixels[y, x, 0])
        words = list(owners.values())
        for (y, x), word in owners.items():
            weight = len(words) / (len(set(words)) * words.count(word))
            pixel_sum -= weight * np.log(pixels[y, x, 1])
            for link, (dx, dy) in enumerate(NEIGHBOURS):
                label = int(owners.get((y + dy, x + dx)) == word)
                link_sums[label] -= weight * np.log(links[y, x, link, label])
                link_weights[label] += weight
        limit = sorted(negatives)[: 3 * len(words) or 10_000][-1]
        hard = [value for value in negatives if value <= limit]
        pixel_sum -= np.log(hard).sum()
        pixel_count += len(words) + len(hard)
    link_loss = sum(s / w for s, w in zip(link_sums, link_weights, strict=True) if w)
    return {"pixel": 2 * pixel_sum / pixel_count, "link": link_loss}


def labels_of(boxes, size):
    corners = [[left, top, right, top, right, low, left, low] for left, top, right, low, _ in boxes]
    words = Words(np.reshape(corners, (-1, 4, 2)), np.array([box[4] for box in boxes], bool))
    return label_maps(words, size, size)


@pytest.mark.parametrize(
    ("names", "side"),
    [*(([name], 12) for name in SCENES), (list(SCENES), 12), (["empty", "words"], 104)],
)
def test_the_loss_equals_a_direct_implementation(names, side):
    rng, scenes = np.random.default_rng(0), [SCENES[name] for name in names]
    pixel_logits = rng.normal(0, 2, (len(scenes), side, side, 2))
    link_logits = rng.normal(0, 2, (len(scenes), side, side, 8, 2))
    labels = [labels_of(boxes, (side, side)) for boxes in scenes]
    batch = {key: tf.constant(np.stack([each[key] for each in labels])) for key in labels[0]}
    margins = [tf.constant(np.diff(v)[..., 0], tf.float32) for v in (pixel_logits, link_logits)]
    with tf.GradientTape() as tape:
        tape.watch(margins)
        settings = run_settings("text", model="pixellink_4s")
        losses = pixellink_objective(*margins, batch, settings).losses
    found = {name: float(value) for name, value in losses.items()}
    assert found == pytest.approx(direct_loss(scenes, pixel_logits, link_logits), rel=1e-5)
    pixel_gradient, link_gradient = (g.numpy() for g in tape.gradient(losses, margins))
    assert np.isfinite(pixel_gradient).all()
    assert not pixel_gradient[batch["text"] == -1].any()
    assert not link_gradient[batch["text"] != 1].any()


def test_hard_negatives_keep_ties_and_pass_over_text():
    margins = tf.constant([[[99.0, 98, 50, 40, 30, 30, 20]]])
    text = tf.constant([[[1, -1, 0, 0, 0, 0, 0]]])
    assert hard_negatives(margins, text, 3).numpy().ravel().tolist() == [0, 0, 1, 1, 1, 1, 0]
