"""TFRecord framing and `tf.train.Example` messages, without the cost of importing TensorFlow."""

import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import BinaryIO

import google_crc32c

HEADER_BYTES = 12
FOOTER_BYTES = 4
BYTES_LIST, FLOAT_LIST, INT64_LIST = 1, 2, 3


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


@lru_cache(maxsize=256)
def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
    return bytes(out)


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def encode_example(features: Mapping[str, bytes | int]) -> bytes:
    """A serialised Example whose features each hold one value."""
    entries = []
    for name, value in features.items():
        if isinstance(value, bytes):
            feature = _field(BYTES_LIST, _field(1, value))
        else:
            feature = _field(INT64_LIST, _field(1, _varint(value)))
        entries.append(_field(1, _field(1, name.encode()) + _field(2, feature)))
    return _field(1, b"".join(entries))


def _read_varint(content: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        byte = content[position]
        number |= (byte & 127) << shift
        position, shift = position + 1, shift + 7
        if byte < 128:
            return number, position


def _fields(content: bytes) -> Iterator[tuple[int, bytes]]:
    """(field number, raw value) for each field of a protocol buffer message."""
    position = 0
    while position < len(content):
        tag, start = _read_varint(content, position)
        if tag & 7 == 0:
            position = _read_varint(content, start)[1]
        elif tag & 7 == 2:
            length, start = _read_varint(content, start)
            position = start + length
        elif tag & 7 == 5:
            position = start + 4
        else:
            raise ValueError("the record is not a tf.train.Example")
        yield tag >> 3, content[start:position]


def _values(kind: int, chunks: list[bytes]) -> list:
    if kind == BYTES_LIST:
        return chunks
    packed = b"".join(chunks)
    if kind == FLOAT_LIST:
        return list(struct.unpack(f"<{len(packed) // 4}f", packed))
    numbers, position = [], 0
    while position < len(packed):
        number, position = _read_varint(packed, position)
        numbers.append(number - (1 << 64) if number >> 63 else number)
    return numbers


def decode_example(payload: bytes) -> dict[str, list]:
    """Feature name to its list of bytes, floats or integers. Raises ValueError on other data."""
    features: dict[str, list] = {}
    try:
        for _, entries in _fields(payload):
            for _, entry in _fields(entries):
                parts = dict(_fields(entry))
                kind, values = next(_fields(parts.get(2, b"")), (BYTES_LIST, b""))
                features[parts[1].decode()] = _values(kind, [raw for _, raw in _fields(values)])
    except (IndexError, KeyError, struct.error):
        raise ValueError("the record is not a tf.train.Example") from None
    return features
