import io

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from pairsight.data.store import tfrecord

INTEGERS = st.integers(-(2**63), 2**63 - 1)
NAMES = st.text("abc/é", min_size=1)
LISTS = st.lists(st.binary()) | st.lists(INTEGERS) | st.lists(st.floats(width=32, allow_nan=False))


def feature(values):
    if values and isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    if values and isinstance(values[0], int):
        return tf.train.Feature(int64_list=tf.train.Int64List(value=values))
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))


def example(features):
    lists = {name: feature(values) for name, values in features.items()}
    return tf.train.Example(features=tf.train.Features(feature=lists))


@given(st.dictionaries(NAMES, st.binary(max_size=300) | INTEGERS))
def test_tensorflow_parses_our_examples(features):
    parsed = tf.train.Example.FromString(tfrecord.encode_example(features))
    expected = example({name: [value] for name, value in features.items()})
    assert dict(parsed.features.feature) == dict(expected.features.feature)


@given(st.dictionaries(NAMES, LISTS))
def test_we_parse_tensorflows_examples(features):
    assert tfrecord.decode_example(example(features).SerializeToString()) == features


def test_features_are_written_in_the_order_given():
    payload = tfrecord.encode_example({"b": b"x", "a": 1})
    assert payload.hex() == "0a180a0a0a016212050a030a01780a0a0a016112051a030a0101"


def test_framing_is_tensorflows_byte_for_byte(tmp_path):
    payloads = [b"", b"one", bytes(range(256)) * 300]
    with tf.io.TFRecordWriter(str(tmp_path / "records")) as writer:
        for payload in payloads:
            writer.write(payload)
    content = (tmp_path / "records").read_bytes()
    assert b"".join(map(tfrecord.frame, payloads)) == content
    found = list(tfrecord.records(io.BytesIO(content)))
    assert [payload for _, payload in found] == payloads
    assert all(content[offset:].startswith(payload) for offset, payload in found)


def test_any_changed_byte_or_early_end_is_noticed():
    whole = tfrecord.frame(b"payload")
    for at in range(len(whole)):
        changed = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for damaged in (changed, whole[: at or 1]):
            with pytest.raises(ValueError, match="damaged"):
                list(tfrecord.records(io.BytesIO(damaged)))


@pytest.mark.parametrize("payload", [b"plain text", b"\x0a\xff", b"\x0a\x02\x0a\x00"])
def test_other_payloads_are_refused(payload):
    with pytest.raises(ValueError, match="Example"):
        tfrecord.decode_example(payload)
