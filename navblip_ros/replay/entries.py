"""A recording of any kind, as the calls into the core that it stands for."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.messages.cdr import Header
from navblip_ros.pixels import sampled
from navblip_ros.settings import Settings

# Into a hole in the recording the core is ticked for this long. Then its clock jumps.
_LONGEST_SILENCE_S = 15.0
_LONGEST_LATENCY_S = 0.12


class Entry(NamedTuple):
    time_s: float
    kind: str  # a `recorder.Call`, or: mavlink, message, px4, image, parameters, unreadable
    value: Any = None


class Recording(Protocol):
    summary: str  # what was taken for the camera and the telemetry
    frame_count: int | None
    defaults: dict[str, Any]  # the settings that it was made with, or that it implies

    @property
    def notes(self) -> list[str]: ...

    def entries(self, settings: Settings) -> Iterator[Entry]: ...


@dataclass(frozen=True)
class DecodedImage:
    """A `bgr8` Image, which `Inputs.frame` takes without a copy. So decoding can run ahead."""

    header: Any
    height: int
    width: int
    step: int
    data: Array
    encoding = "bgr8"
    is_bigendian = False

    @classmethod
    def of(cls, header: Header, image_bgr: Array) -> "DecodedImage":
        seconds, nanoseconds = divmod(header.stamp_ns, 10**9)
        stamp = SimpleNamespace(sec=seconds, nanosec=nanoseconds)
        height, width = image_bgr.shape[:2]
        packed = image_bgr if image_bgr.flags.c_contiguous else sampled(image_bgr, np.ndarray.copy)
        fields = SimpleNamespace(stamp=stamp, frame_id=header.frame_id)
        return cls(fields, height, width, 3 * width, packed.reshape(-1))


def as_if_live(entries: Iterable[Entry], rate_hz: float) -> Iterator[Entry]:
    """Add the calls of a node that just keeps up: each result comes as the next frame does."""
    result_due_s = math.inf
    for entry in _with_ticks(entries, rate_hz):
        if entry.kind == "image":
            # The new frame stays in the engine while the one before is absorbed.
            yield from (
                Entry(entry.time_s, "frame_arrival"),
                entry,
                Entry(entry.time_s, "absorb", 1),
            )
            result_due_s = entry.time_s + _LONGEST_LATENCY_S
            continue
        if entry.time_s >= result_due_s:
            yield Entry(entry.time_s, "absorb")
            result_due_s = math.inf
        yield entry


def _with_ticks(entries: Iterable[Entry], rate_hz: float) -> Iterator[Entry]:
    """Time never runs backward in what this yields, and the ticks outlast the last result."""
    now_s = start_s = -math.inf
    ticks = 0
    for entry in entries:
        if math.isinf(start_s):
            now_s = start_s = entry.time_s
        while (tick_s := start_s + ticks / rate_hz) < entry.time_s:
            if tick_s > now_s + _LONGEST_SILENCE_S:
                start_s, ticks = entry.time_s, 0
            else:
                ticks += 1
                yield Entry(tick_s, "tick")
        now_s = max(now_s, entry.time_s)
        yield entry._replace(time_s=now_s)
    if math.isfinite(now_s):
        for tick in range(ticks, ticks + math.ceil(_LONGEST_LATENCY_S * rate_hz) + 2):
            yield Entry(start_s + tick / rate_hz, "tick")
