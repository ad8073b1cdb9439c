import hashlib
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import engine
from support.cases import reid

from pairsight.data import augment, images
from pairsight.data.digest import content_digest
from pairsight.data.store.shards import ShardReader, ShardWriter
from pairsight.errors import UserError


@pytest.fixture
def rows(tmp_path):
    return reid.pair_rows(reid.write_people(tmp_path))


def ingest(folder, rows, **values):
    train = reid.write_list(folder / "pairs.csv", "image_a,image_b,label", rows)
    return engine.ingested(folder / "out", train=train, **values)


def test_stock_tensorflow_reads_each_image_once(tmp_path, rows):
    import tensorflow as tf

    data = ingest(tmp_path, rows)
    (shard,) = data.manifest["shards"]
    path = data.folder / "shards" / shard["name"]
    assert hashlib.sha256(path.read_bytes()).hexdigest() == shard["sha256"]
    records = [
        tf.train.Example.FromString(r.numpy()).features.feature
        for r in tf.data.TFRecordDataset(str(path))
    ]
    assert len(records) == shard["images"] == data.manifest["images"] == 120 < len(rows)
    for record in records:
        image = record["image/id"].int64_list.value[0]
        assert record["image/filename"].bytes_list.value[0].decode() == data.names[image]
        pixels = tf.io.decode_png(record["image/encoded"].bytes_list.value[0])
        np.testing.assert_array_equal(pixels, data.images.load(image))
        np.testing.assert_array_equal(pixels, images.load(data.names[image]))


def test_small_shards_are_read_by_offset_and_damage_is_named(tmp_path):
    files = [tmp_path / path for path, *_ in reid.write_people(tmp_path, 3)]
    with ShardWriter(tmp_path, shard_bytes=5000) as writer:
        for file in files:
            writer.add(file.name, file.read_bytes())
    assert len(writer.describe()) > 3
    (tmp_path / "local").mkdir()
    reader = ShardReader(tmp_path, np.array(writer.index)).copy_to(tmp_path / "local")
    assert [reader.content(i) for i in range(len(files))] == [file.read_bytes() for file in files]
    os.truncate(tmp_path / "local/images-00000.tfrecord", 100)
    with pytest.raises(UserError, match=r"images-00000\.tfrecord.*damaged"):
        reader.load(0)


def test_all_bad_rows_are_listed_or_skipped(tmp_path, rows):
    (tmp_path / "cut.png").write_bytes((tmp_path / "p00/0.png").read_bytes()[:300])
    bad = [("gone.png", "cut.png", 1), ("p00/0.png", "cut.png", 0), ("p00/0.png", "p01/0.png", 7)]
    with pytest.raises(UserError, match="3 bad rows") as caught:
        ingest(tmp_path, bad + rows)
    for expected in (
        "row 2: ",
        "gone.png: no such file",
        "row 3: ",
        "row 4: ",
        "on_bad_rows: skip",
    ):
        assert expected in str(caught.value)
    assert not list((tmp_path / "out").iterdir())

    data = ingest(tmp_path, bad + rows, on_bad_rows="skip")
    assert data.manifest["skipped_rows"] == 3 and data.manifest["images"] == 120
    assert "gone.png" in (data.folder / "shards/skipped_rows.csv").read_text()


def test_a_missing_image_names_the_code_page_that_was_chosen(tmp_path):
    (tmp_path / "list.csv").write_bytes("photos/Zoë.jpg,Zoë\n".encode("cp1252") * 3)
    with pytest.raises(UserError, match=r"Zoë\.jpg: no such file .*cp1252.*`encoding`"):
        engine.ingested(tmp_path / "out", train=tmp_path / "list.csv")


def test_a_copy_that_leaks_into_the_test_split_is_left_out(tmp_path):
    people, header = reid.write_people(tmp_path), "path,identity,camera"
    Image.open(tmp_path / people[0][0]).save(tmp_path / "copy.bmp")
    test = [*people[90:], ("copy.bmp", "p00", "c0")]
    data = engine.ingested(
        tmp_path / "out",
        train=reid.write_list(tmp_path / "train.csv", header, people[:70]),
        val=reid.write_list(tmp_path / "val.csv", header, people[72:90]),
        test=reid.write_list(tmp_path / "test.csv", header, test),
    )
    found = "\n".join(data.manifest["warnings"])
    assert "1 of the 31 images of test are left out" in found and "identities" not in found
    assert (data.manifest["copies_left_out"], len(data.arrays["test_images"])) == (1, 30)
    assert "1 images have the same pixels" in found and " val " not in found


def test_the_digest_follows_content_and_lists_only_when_something_changed(tmp_path):
    file, calls = tmp_path / "image", []

    def digest():
        return content_digest(lambda: calls.append(1) or [str(file)], tmp_path / "cache.json")

    file.write_text("one")
    first, stamp = digest(), file.stat()
    assert digest() == first and len(calls) == 1
    os.utime(file, (1, 1))
    assert digest() == first
    file.write_text("two")
    os.utime(file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert digest() != first


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 1000))
def test_augmentations_keep_the_type_and_leave_the_input_alone(height, width, seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (height, width, 3), np.uint8)
    image.flags.writeable = False
    for result in (
        augment.random_shift(image, rng, 0.1),
        augment.random_erase(image, rng),
        augment.random_rotation(image, rng, 11.25),
        augment.random_colour(image, rng),
    ):
        assert result.shape == image.shape and result.dtype == np.uint8
    crop = augment.random_crop(image, rng, (0.7, 1), (0.45, 0.55))
    assert crop.size >= 0.3 * image.size and augment.resize(crop, (9, 5)).shape == (9, 5, 3)
