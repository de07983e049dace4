"""Tracks that have earned a report: each is announced once, and saved with a thumbnail."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from navblip_ros.flight.coverage import LOOKS
from navblip_ros.flight.store import Store
from navblip_ros.geometry.frames import Array
from navblip_ros.perception.locating import error_radius_m
from navblip_ros.perception.tracks import Tracks
from navblip_ros.pixels import sampled
from navblip_ros.state import Event, Track

FINDS_A_FILE = 500
_MIN_SPAN_S = 0.4
_MOST_A_FRAME = 3  # the rest wait a frame, which bounds the time that one takes
_BETTER = 0.6  # a view with this share of the variance is worth saving again
# Rocks and bushes hover just over the threshold, and most of them are toward the horizon.
_SURE_NEAR, _SURE_FAR = 1.17, 1.4
_MAX_SAME_M = 8.0
_THUMBNAIL_PX = 128


@dataclass(frozen=True)
class Find:
    track: Track  # at its best view, under the id that was announced
    found_s: float
    dismissed: bool = False

    @property
    def error_radius_m(self) -> float:
        return error_radius_m(self.track.covariance_ned_m2)

    @property
    def thumbnail(self) -> str:
        return f"find-{self.track.track_id}.jpg"

    @cached_property
    def feature(self) -> dict[str, Any]:
        track, place = self.track, self.track.location
        point = place and [round(place.longitude_deg, 7), round(place.latitude_deg, 7)]
        return {
            "type": "Feature",
            "geometry": point and {"type": "Point", "coordinates": point},
            "properties": {
                "id": track.track_id,
                "label": track.label,
                "score": round(track.score, 3),
                "stamp_s": round(self.found_s, 3),
                "position_ned_m": track.position_ned_m.round(2).tolist(),
                "error_radius_m": round(self.error_radius_m, 1),
                "thumbnail": self.thumbnail,
                "dismissed": self.dismissed,
            },
        }

    def message(self) -> str:
        """Short enough for one STATUSTEXT, with the coordinates whole."""
        track, place = self.track, self.track.location
        where = "{:.0f} m N {:.0f} m E".format(*track.position_ned_m[:2])
        if place is not None:
            where = f"{place.latitude_deg:.6f},{place.longitude_deg:.6f}"
        return f"#{track.track_id} {track.label:.18} {where}"


class Finds:
    """Holds the file being filled and the one before, so that memory stays flat."""

    def __init__(self, store: Store | None) -> None:
        self._store = store
        self.dismissed: set[int] = set()
        self._finds: list[Find] = []
        self._files_done = 0
        self._places_m = np.zeros((0, 2))  # of each find; NaN once it cannot be met again
        self._shown_by = np.zeros(0, np.int64)  # the track that last showed each find
        self._judged_m2: dict[int, float] = {}  # for live tracks, the variance when last judged

    def __iter__(self) -> Iterator[Find]:
        return iter(self._finds)

    def first(self, label: str, since_s: float) -> Find | None:
        wanted = (f for f in self._finds if f.found_s >= since_s and f.track.label == label)
        return next((find for find in wanted if not find.dismissed), None)

    def forget_places(self) -> None:
        """The local frame has moved."""
        self._places_m[:] = np.nan

    def update(
        self, tracks: Tracks, image_bgr: Array, threshold: float, *, near_only: bool = False
    ) -> list[Event]:
        """`tracks` are at the time of `image_bgr`; `threshold` is the detector's least score.

        `near_only` is for a search, which will get a better look at what it sees from afar.
        """
        rows, ids = tracks.rows, tracks.ids.tolist()
        judged_m2 = np.fromiter(map(self._judged_m2.get, ids, [math.inf] * len(ids)), float)
        variances_m2 = rows["bias"][:, 0, 0] + rows["bias"][:, 1, 1]
        due = (rows["hits"] >= LOOKS) & (tracks.seen_s - rows["born_s"] >= _MIN_SPAN_S)
        due &= (rows["sure_s"] == tracks.now_s) & (variances_m2 < _BETTER * judged_m2)
        due &= tracks.scores >= threshold * np.where(
            rows["steep"], _SURE_NEAR, math.inf if near_only else _SURE_FAR
        )
        events = []
        for row in np.flatnonzero(due)[:_MOST_A_FRAME].tolist():
            track = tracks[row]
            index = self._index_for(track, tracks, rows["born_s"][row])
            if index is None:
                continue
            judged_m2[row] = variances_m2[row]
            if index == len(self._finds):
                index = self._add(Find(track, tracks.now_s))
                events.append(Event(tracks.now_s, "find", self._finds[index].message()))
            elif not self._improve(index, track):
                continue
            self._save(index, _thumbnail(image_bgr, rows["centre_px"][row], rows["size_px"][row]))
        self._judged_m2 = dict(zip(ids, judged_m2.tolist(), strict=True))
        return events

    def dismiss(self, track_id: int) -> int | None:
        """0 means the latest find. Gives the id of the find, if there is one."""
        for index, find in reversed(list(enumerate(self._finds))):
            ids = {find.track.track_id, int(self._shown_by[index])}
            if track_id in ids or (track_id == 0 and not find.dismissed):
                self.dismissed |= ids
                self._finds[index] = replace(find, dismissed=True)
                self._save(index)
                return find.track.track_id
        return None

    def _index_for(self, track: Track, tracks: Tracks, born_s: float) -> int | None:
        """The find that a track shows, one past the last for a new one, or None if unsure yet.

        A new track where a find lies is that find, unless one frame shows them both.
        """
        own = np.flatnonzero(self._shown_by == track.track_id)
        if len(own):
            return int(own[0])
        distances_m = np.hypot(*(self._places_m - track.position_ned_m[:2]).T)
        near = np.flatnonzero(distances_m < _MAX_SAME_M)
        radius_m = error_radius_m(track.covariance_ned_m2)
        for index in near[np.argsort(distances_m[near])].tolist():
            find = self._finds[index]
            seen_s = tracks.seen_s[tracks.ids == self._shown_by[index]].max(initial=-math.inf)
            if seen_s == tracks.now_s or find.track.label != track.label:
                continue
            if distances_m[index] < max(radius_m, find.error_radius_m):
                return None if seen_s >= born_s else int(index)
        return len(self._finds)

    def _improve(self, index: int, track: Track) -> bool:
        find = self._finds[index]
        self._shown_by[index] = track.track_id
        if find.dismissed:
            self.dismissed.add(track.track_id)
        if error_radius_m(track.covariance_ned_m2) >= find.error_radius_m:
            return False
        self._finds[index] = replace(find, track=replace(track, track_id=find.track.track_id))
        self._places_m[index] = track.position_ned_m[:2]
        return True

    def _add(self, find: Find) -> int:
        kept = slice(None)
        if len(self._finds) == 2 * FINDS_A_FILE:
            kept, self._files_done = slice(FINDS_A_FILE, None), self._files_done + 1
        self._finds = [*self._finds[kept], find]
        self._places_m = np.vstack([self._places_m[kept], find.track.position_ned_m[:2]])
        self._shown_by = np.append(self._shown_by[kept], find.track.track_id)
        return len(self._finds) - 1

    def _save(self, index: int, thumbnail_bgr: Array | None = None) -> None:
        if self._store is None:
            return
        part = index // FINDS_A_FILE
        finds = self._finds[part * FINDS_A_FILE : (part + 1) * FINDS_A_FILE]
        number = self._files_done + part + 1
        self._store.save_geojson(
            "finds.geojson" if number == 1 else f"finds-{number}.geojson",
            lambda: {"type": "FeatureCollection", "features": [find.feature for find in finds]},
        )
        if thumbnail_bgr is not None:
            self._store.save_jpeg(self._finds[index].thumbnail, thumbnail_bgr)


def _thumbnail(image_bgr: Array, centre_px: Array, size_px: float) -> Array:
    """The thing with as much again around it."""
    side_px = max(2 * size_px, 48.0)
    scale = _THUMBNAIL_PX / side_px
    to_thumbnail = np.column_stack([scale * np.eye(2), _THUMBNAIL_PX / 2 - scale * centre_px])
    size = _THUMBNAIL_PX, _THUMBNAIL_PX
    return sampled(image_bgr, lambda image: cv2.warpAffine(image, to_thumbnail, size))
