import gzip

import pytest
import tensorflow as tf

from pairsight.data import legacy
from pairsight.data.images import read_source
from pairsight.data.store import tfrecord
from pairsight.errors import UserError

A, B, C = (b"\xff\xd8\xff" + name for name in (b"first", b"second", b"third"))
PAIRS = [(A, B, 1), (B, C, 0), (C, A, 0), (A, A, 1), (C, B, 1)]


def write_with_tensorflow(path, records):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in records:
            example = tf.train.Example()
            for key, value in record.items():
                feature = example.features.feature[key]
                kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(value)]
                getattr(feature, kind).value.append(value)
            writer.write(example.SerializeToString())
    return str(path)


def test_stock_tensorflow_reads_written_pairs(tmp_path):
    shards = legacy.write_pair_records(iter(PAIRS), tmp_path / "new", "train", 2)
    assert shards == sorted((tmp_path / "new").iterdir())
    assert [shard.name for shard in shards] == [f"train-0000{n}.tfrecord" for n in range(3)]
    text, number = tf.io.FixedLenFeature((), tf.string), tf.io.FixedLenFeature((), tf.int64)
    keys = {"image/encoded_a": text, "image/encoded_b": text, "image/label": number}
    records = list(tf.data.TFRecordDataset([str(shard) for shard in shards]))
    parsed = tf.io.parse_example(tf.stack(records), keys | {"image/format": text})
    assert list(zip(*(parsed[key].numpy() for key in keys), strict=True)) == PAIRS
    assert set(parsed["image/format"].numpy()) == {b"jpeg"}


def test_an_export_replaces_the_last_one_or_changes_nothing(tmp_path):
    legacy.write_pair_records(PAIRS, tmp_path, "train", 2)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match="Pair 3: not a JPEG"):
        legacy.write_pair_records([(C, C, 1), (C, C, 1), (A, b"text", 0)], tmp_path, "train", 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert legacy.write_pair_records(PAIRS, tmp_path, "train", 9) == list(tmp_path.iterdir())


def test_each_distinct_image_has_one_reference(tmp_path):
    keys = (legacy.IMAGE_A, legacy.IMAGE_B, legacy.LABEL)
    records = [dict(zip(keys, pair, strict=True)) for pair in PAIRS]
    file = write_with_tensorflow(tmp_path / "train-0", [*records, {legacy.IMAGE_A: A}])
    frame, problems = legacy.read_pair_records([file], {})
    rows = frame[["image_a", "image_b", "label"]].to_numpy()
    assert [(read_source(a), read_source(b), int(label)) for a, b, label in rows] == PAIRS
    assert len({*frame["image_a"], *frame["image_b"]}) == 3
    assert [(problem.row, "image/encoded_b" in problem.cause) for problem in problems] == [
        (6, True)
    ]


def test_other_records_can_be_walked_but_are_not_pairs(tmp_path):
    records = [{"image/encoded": image, "image/object/bbox/x1": 0.25} for image in (A, B)]
    file = write_with_tensorflow(tmp_path / "icdar.tfrecord", records)
    second = list(legacy.walk_records([file]))[1]
    assert (second.row, second.features["image/object/bbox/x1"]) == (2, [0.25])
    assert read_source(second.reference("image/encoded")) == B
    with pytest.raises(UserError, match=r"image/encoded, .*`task`"):
        legacy.read_pair_records([file], {})


def test_records_are_found_by_file_folder_or_glob(tmp_path):
    files = [str(tmp_path / name) for name in ("train-00000-of-00001", "validate-0.tfrecord")]
    for file in files:
        write_with_tensorflow(file, [{"key": 1}])
    (tmp_path / "LICENSE").write_text("not a record at all")
    assert legacy.record_files(tmp_path) == files
    assert legacy.record_files(tmp_path / "train-*") == legacy.record_files(files[0]) == files[:1]
    assert legacy.record_files(tmp_path / "LICENSE") == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(lambda whole: whole[:-3], "record 2: .*cut short"), (gzip.compress, "gunzip")],
)
def test_unreadable_files_are_named(spoil, message, tmp_path):
    file = tmp_path / "a.tfrecord"
    file.write_bytes(spoil(tfrecord.frame(tfrecord.encode_example({"key": 1})) * 2))
    with pytest.raises(UserError, match=f"a.tfrecord.*{message}"):
        list(legacy.walk_records(legacy.record_files(file)))
