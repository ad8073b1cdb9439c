"""TFRecord framing and `tf.train.Example` messages, without the cost of importing TensorFlow."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import BinaryIO

import google_crc32c
from google.protobuf import message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

HEADER_BYTES = 12
FOOTER_BYTES = 4

# TensorFlow's example.proto. Its map of features is declared as what it is on the wire, a list of
# entries. They are then written in the order given, on which a shard's digest depends.
_SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type { name: "Raw" field { name: "all" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Real" field { name: "all" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Int" field { name: "all" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type {
  name: "Feature"
  oneof_decl { name: "kind" }
  field { name: "bytes" number: 1 type_name: "Raw" oneof_index: 0 }
  field { name: "floats" number: 2 type_name: "Real" oneof_index: 0 }
  field { name: "ints" number: 3 type_name: "Int" oneof_index: 0 }
}
message_type {
  name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "feature" number: 2 type_name: "Feature" }
}
message_type {
  name: "Features"
  field { name: "entries" number: 1 label: LABEL_REPEATED type_name: "Entry" }
}
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""
_FILE = text_format.Parse(_SCHEMA, FileDescriptorProto())
_Example = message_factory.GetMessages([_FILE])["Example"]


def checksum(content: bytes) -> bytes:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(content)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def records(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each payload with its offset in the file. Raises ValueError at a damaged record."""
    while header := stream.read(HEADER_BYTES):
        offset = stream.tell()
        if len(header) < HEADER_BYTES or checksum(header[:8]) != header[8:]:
            raise ValueError("the record's header is damaged")
        payload = stream.read(struct.unpack("<Q", header[:8])[0])
        if checksum(payload) != stream.read(FOOTER_BYTES):
            raise ValueError("the record is damaged or cut short")
        yield offset, payload


def encode_example(features: Mapping[str, bytes | int]) -> bytes:
    """A serialised Example whose features each hold one value."""
    example = _Example()
    for name, value in features.items():
        feature = example.features.entries.add(key=name).feature
        (feature.bytes if isinstance(value, bytes) else feature.ints).all.append(value)
    return bytes(example.SerializeToString(deterministic=True))


def decode_example(payload: bytes) -> dict[str, list]:
    """Feature name to its list of bytes, floats or integers. Raises ValueError on other data."""
    features = {}
    with suppress(DecodeError):
        for entry in _Example.FromString(payload).features.entries:
            feature = entry.feature
            features[entry.key] = getattr(feature, feature.WhichOneof("kind") or "bytes").all[:]
        if "" not in features:
            return features
    raise ValueError("the record is not a tf.train.Example")
