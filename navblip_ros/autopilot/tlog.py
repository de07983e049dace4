"""Telemetry logs: each packet follows its arrival time, as big-endian microseconds."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from navblip_ros.autopilot.wire import packet_at
from navblip_ros.errors import InputError

_STAMP_BYTES = 8
_MAX_STEP_S = 24 * 3600
_MAX_LEADING_GARBAGE_BYTES = 1 << 16


def read_tlog(path: Path) -> Iterator[tuple[float, bytes]]:
    """Every intact packet with its time. Bad bytes and a cut-off end are passed over."""
    if path.stat().st_size == 0:
        raise InputError(f"{path}: is empty")
    last_s = None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        data = cast(bytes, mapped)
        start, previous_end = _STAMP_BYTES, 0
        while start < len(data) and (last_s is not None or start < _MAX_LEADING_GARBAGE_BYTES):
            found = packet_at(data, start)
            if found is None or found[1] > len(data):
                start += 1
                continue
            stamp_s = int.from_bytes(data[start - _STAMP_BYTES : start], "big") / 1e6
            # A packet found among bad bytes may have no time of its own before it.
            in_step = start == previous_end + _STAMP_BYTES
            if last_s is None or in_step or abs(stamp_s - last_s) < _MAX_STEP_S:
                last_s = stamp_s
            yield last_s, data[start : found[1]]
            previous_end = found[1]
            start = previous_end + _STAMP_BYTES
    if last_s is None:
        raise InputError(f"{path}: not a MAVLink telemetry log")
