"""One self-contained page about a replay. It keeps an even sample, however long the bag is."""

import base64
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar

import cv2
import jinja2
import numpy as np

from navblip_ros.files import replacing
from navblip_ros.perception.drawing import draw_detections
from navblip_ros.pixels import sampled
from navblip_ros.replay.charts import Chart, Line, Point
from navblip_ros.replay.outcome import Outcome
from navblip_ros.replay.reference import FrameRow, TickRow
from navblip_ros.replay.session import FrameStep, Replay, TickStep
from navblip_ros.state import Event

_PICTURE_PX = 640
_MAX_PICTURES, _MAX_CHANGED_PICTURES, _MAX_POINTS, _MAX_EVENTS = 24, 6, 2000, 500
ItemT = TypeVar("ItemT")


class _Sample(Generic[ItemT]):
    def __init__(self, most: int) -> None:
        self.items: list[ItemT] = []
        self._most, self._stride, self._offered = most, 1, 0

    def offer(self, make: Callable[[], ItemT]) -> None:
        if self._offered % self._stride == 0:
            self.items.append(make())
            if len(self.items) > self._most:
                self.items, self._stride = self.items[::2], 2 * self._stride
        self._offered += 1


@dataclass(frozen=True)
class _Picture:
    row: FrameRow
    jpeg_base64: str


@dataclass(frozen=True)
class _Moment:
    row: TickRow
    reference: TickRow | None
    place: Point | None


class Report:
    def __init__(self) -> None:
        self._pictures: _Sample[_Picture] = _Sample(_MAX_PICTURES)
        self._changed: list[_Picture] = []
        self._timings: _Sample[tuple[float, float, float]] = _Sample(_MAX_POINTS)
        self._moments: _Sample[_Moment] = _Sample(_MAX_POINTS)
        self._events: list[tuple[float, Event]] = []
        self._event_count = 0

    def frame(self, step: FrameStep, row: FrameRow, differs_from: FrameRow | None) -> None:
        self._pictures.offer(lambda: _picture(step, row, None))
        age_s = step.time_s - step.percept.captured_s
        self._timings.offer(lambda: (row.time_s, 1e3 * step.spent_s, 1e3 * age_s))
        if differs_from is not None and len(self._changed) < _MAX_CHANGED_PICTURES:
            self._changed.append(_picture(step, row, differs_from))

    def tick(self, step: TickStep, row: TickRow, reference: TickRow | None) -> None:
        self._moments.offer(lambda: _Moment(row, reference, _on_map(step.state.position_ned_m)))
        self._event_count += len(step.result.events)
        if len(self._events) < _MAX_EVENTS:
            self._events += [(row.time_s, event) for event in step.result.events]

    def write(self, path: Path, replay: Replay, outcome: Outcome) -> None:
        template = Path(__file__).with_name("report.html.j2").read_text(encoding="utf-8")
        pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        page = pages.from_string(template).render(
            outcome=outcome,
            source=replay.recording.summary,
            labels=replay.pilot.detector.labels,
            parameters=replay.pilot.settings.model_dump(exclude_defaults=True, exclude={"fcu_url"}),
            pictures=self._pictures.items,
            changed=self._changed,
            map=self._map(replay),
            charts=list(self._charts(outcome.duration_s)),
            finds=[(find.found_s - replay.start_s, find.track) for find in replay.pilot.finds],
            events=self._events,
            events_left_out=self._event_count - len(self._events),
        )
        with replacing(path) as partial:
            partial.write_text(page, encoding="utf-8", errors="replace")

    def _map(self, replay: Replay) -> Chart:
        moments = self._moments.items
        lines = [
            Line("aircraft", "a", [moment.place for moment in moments]),
            Line("target", "b", [_on_map(moment.row.target_ned_m) for moment in moments]),
        ]
        marks = [
            (f"#{track.track_id} {track.label}", place)
            for track in map(attrgetter("track"), replay.pilot.finds)
            if (place := _on_map(track.position_ned_m))
        ]
        return Chart("Path and finds (m; north is up)", lines, marks, (620, 440), same_scale=True)

    def _charts(self, duration_s: float) -> Iterator[Chart]:
        velocities = [
            *self._commanded("north", "a", 0),
            *self._commanded("east", "b", 1),
            *self._commanded("down", "c", 2),
        ]
        turns = self._commanded("clockwise", "a", 3)
        timings = self._timings.items
        latencies = [
            Line("detector on this machine", "a", [(t, spent) for t, spent, _ in timings]),
            Line(
                "exposure to result, on the bag's clock", "b", [(t, age) for t, _, age in timings]
            ),
        ]
        titles = "Velocity command (m/s)", "Yaw rate command (deg/s)", "Latency (ms)"
        for title, lines in zip(titles, (velocities, turns, latencies), strict=True):
            yield Chart(f"{title} over time (s)", lines, x_span=(0.0, duration_s))

    def _commanded(self, name: str, style: str, axis: int) -> list[Line]:
        now = [_command(moment.row, axis) for moment in self._moments.items]
        before = [_command(moment.reference, axis) for moment in self._moments.items]
        old = [] if now == before else [Line(f"{name}, reference", f"{style} old", before)]
        return [Line(name, style, now), *old]


def _command(row: TickRow | None, axis: int) -> Point | None:
    if row is None or row.velocity_ned_m_s is None or row.yaw_rate_rad_s is None:
        return None
    return row.time_s, (*row.velocity_ned_m_s, math.degrees(row.yaw_rate_rad_s))[axis]


def _on_map(position_ned_m: Any) -> Point | None:
    return None if position_ned_m is None else (float(position_ned_m[1]), float(position_ned_m[0]))


def _picture(step: FrameStep, row: FrameRow, reference: FrameRow | None) -> _Picture:
    image_bgr, found = step.percept.frame.image_bgr, step.result.detections
    zoom = _PICTURE_PX / max(image_bgr.shape)
    size = [max(round(side * zoom), 1) for side in image_bgr.shape[1::-1]]
    small = sampled(image_bgr, lambda image: cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    for box in reference.detections if reference else ():
        corners = (np.reshape(box.box_xyxy, (2, 2)) * zoom).round().astype(int).tolist()
        cv2.rectangle(small, corners[0], corners[1], (255, 255, 255), 2)
    scaled = replace(found, boxes_xyxy=found.boxes_xyxy * zoom)
    drawn = draw_detections(small, scaled, step.result.track_ids)
    jpeg = cv2.imencode(".jpg", drawn, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return _Picture(row, base64.b64encode(jpeg.tobytes()).decode())
