"""Writing ROS 2's wire format.

rclpy takes 11 ms to build and publish 100 detections, and takes bytes as they are. The same bytes
go into bags, so the node, the recorder and replay share one encoder.
"""

import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from navblip_ros.geometry.frames import Array

_LITTLE_ENDIAN = b"\x00\x01\x00\x00"


class Header(NamedTuple):
    stamp_ns: int
    frame_id: str

    @classmethod
    def at(cls, stamp_s: float, frame_id: str) -> "Header":
        return cls(round(stamp_s * 1e9), frame_id)

    @classmethod
    def of(cls, message: Any) -> "Header":
        stamp = message.header.stamp
        return cls(stamp.sec * 10**9 + stamp.nanosec, message.header.frame_id)


class Writer:
    """Appends a message's fields in order. Each method returns the writer."""

    def __init__(self) -> None:
        self.body = bytearray()

    def numbers(self, code: str, *values: float) -> "Writer":
        """Values of one `struct` type, aligned to its size."""
        padding = -len(self.body) % struct.calcsize(code)
        self.body += struct.pack(f"<{padding}x{len(values)}{code}", *values)
        return self

    def records(
        self, lead: "Writer", labels: Sequence[str], rows: Array, ids: Iterable[str]
    ) -> "Writer":
        """A sequence. Each item is `lead`, a label, a row of little-endian doubles and an id."""
        body = self.count(len(labels)).body
        packed = rows.view(f"V{8 * rows.shape[1]}")[:, 0].tolist()
        starts: dict[tuple[str, int], bytearray] = {}
        for label, row, name in zip(labels, packed, ids, strict=True):
            key = label, len(body) % 8
            if key not in starts:
                start = Writer()
                start.body += bytes(key[1])
                starts[key] = start.words(lead.body).text(label).numbers("d").body[key[1] :]
            body += starts[key]
            body += row
            body += _packed_text(name)
        return self

    def words(self, packed: bytes | bytearray) -> "Writer":
        """Another writer's body that holds nothing wider than four bytes."""
        self.body += bytes(-len(self.body) % 4) + packed
        return self

    def count(self, length: int) -> "Writer":
        return self.words(length.to_bytes(4, "little"))

    def octets(self, data: bytes) -> "Writer":
        self.count(len(data)).body += data
        return self

    def text(self, text: str) -> "Writer":
        return self.words(_packed_text(text))

    def header(self, header: Header) -> "Writer":
        seconds, nanoseconds = divmod(header.stamp_ns, 10**9)
        return self.numbers("i", seconds, nanoseconds).text(header.frame_id)

    def finish(self) -> bytes:
        return _LITTLE_ENDIAN + self.body


@lru_cache(maxsize=2048)
def _packed_text(text: str) -> bytes:
    encoded = text.encode(errors="replace") + b"\0"
    return len(encoded).to_bytes(4, "little") + encoded
