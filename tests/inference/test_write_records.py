from pathlib import Path

from support.cases.reid import pair_rows, write_list, write_people
from support.commands import pairsight as command
from support.commands import refusal


def test_tensorflow_and_check_read_the_written_pairs():
    import tensorflow as tf

    people = write_people(Path("people"), identities=3, images=3)
    rows = pair_rows(people)
    flipped = [(a, b, 1 - label) for a, b, label in rows]
    source = write_list(Path("people/pairs.csv"), "img1,img2,target", flipped)
    options = "--output", "records", "--records-per-shard", 10, "--set", "same_label=0"
    result = command("write-records", source, *options, "--json").json
    shards = sorted(map(str, Path("records").glob("train-*")))
    assert (result["records"], result["shards"], len(shards)) == (len(rows), 3, 3)
    for record, (a, b, label) in zip(tf.data.TFRecordDataset(shards), rows, strict=True):
        features = tf.train.Example.FromString(record.numpy()).features.feature
        assert features["image/encoded_a"].bytes_list.value == [Path("people", a).read_bytes()]
        assert features["image/encoded_b"].bytes_list.value == [Path("people", b).read_bytes()]
        assert features["image/label"].int64_list.value == [label]
    assert command("check", "records", "--json").json["pairs"] == len(rows)

    Path("people", rows[-1][0]).unlink()
    assert "no such file" in refusal("write-records", source, "--output", "second", *options[-2:])
    assert not Path("second").exists()
    assert "lists identities" in refusal("write-records", "people", "--output", "second")
