"""`follow` and `hover`: lock on one track and keep station on it."""

import math
from collections.abc import Container

import numpy as np

from navblip_ros.flight.mount import Mount
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.flight.situation import Goal, Intent, Situation
from navblip_ros.geometry.frames import Array, wrap_rad

LOST_AFTER_S = 3.6
_LEASH_M = 5.0  # a shorter standoff is flown more and more like a hover
_MISSES_IN_SIGHT = 4
_HITS_TO_LOCK = 4
_FLATTEST_VIEW_RAD = math.radians(20.0)
# A change of standoff changes the lean in turn, the more so from high up. It is therefore made
# slowly and only in part.
_LEAN_SHARE, _MOST_LEAN_RAD, _LEAN_MEMORY_S_PER_M = 0.7, math.radians(25.0), 0.2
_BLIND_FLIGHT_M = 8.0  # the most that is flown between a frame and the next detections
_PAUSE_S = 2.0
_SCAN_RAD_S = math.radians(15.0)
_SWEEP_RAD = math.radians(35.0)


class Follow:
    """The lock is on a track id and is made once: a look-alike has another id."""

    def __init__(
        self, settings: FlightSettings, label: str, height_m: float, dismissed: Container[int]
    ) -> None:
        self._settings, self._label, self._height_m = settings, label, height_m
        self._dismissed = dismissed
        self._mount = Mount(settings)
        self.target_id = int(label) if label.isdecimal() else None
        self._last_ned_m: Array | None = None
        self._looking_since_s: float | None = None
        self._lean_rad, self._lean_s = 0.0, -math.inf

    def inherit_lock(self, other: "Follow") -> None:
        self.target_id, self._last_ned_m = other.target_id, other._last_ned_m

    def refusal(self, situation: Situation) -> str | None:
        if self._label.isdecimal() and self.target_id not in situation.tracks.ids:
            return f"there is no track {self._label}"
        depression_rad = math.atan2(self._height_m, self._standoff_m(situation))
        blind = self._mount.blindness(depression_rad, situation.intrinsics)
        return f"{self._settings.behavior} {blind}" if blind and not situation.has_gimbal else None

    def intent(self, situation: Situation) -> Intent:
        tracks = situation.tracks
        self._note_lean(situation)
        if self.target_id in self._dismissed and not self._label.isdecimal():
            self.target_id = self._last_ned_m = None
        if self.target_id is None:
            self.target_id = self._choose(situation)
        if self.target_id is None:
            return self._look(situation, f"looking for {self._label}")
        if self.target_id in self._dismissed:
            return Intent(f"target #{self.target_id} dismissed: holding")
        rows = np.flatnonzero(tracks.ids == self.target_id)
        patience_s = LOST_AFTER_S + situation.detection_age_s
        if not len(rows) or situation.now_s - tracks.seen_s[rows[0]] > patience_s:
            return self._look(situation, f"target #{self.target_id} lost: holding and looking")
        self._looking_since_s = None
        self._last_ned_m = tracks.positions_ned_m[rows[0]]
        verb = "following" if self._settings.behavior == "follow" else "hovering over"
        status = f"{verb} {tracks.labels[rows[0]]} #{self.target_id}"
        return Intent(status, self._goal(situation, rows[0]), look_at_ned_m=self._last_ned_m)

    def _choose(self, situation: Situation) -> int | None:
        """The surest in sight, with a lean toward the near one that the pilot is facing."""
        tracks = situation.tracks
        rows = tracks.rows
        offsets = tracks.positions_ned_m - situation.position_ned_m
        facing = np.cos(np.arctan2(offsets[:, 1], offsets[:, 0]) - situation.heading_rad)
        merits = tracks.scores * np.sqrt(rows["size_px"]) * (1.5 + facing)
        wanted = (rows["misses"] < _MISSES_IN_SIGHT) & tracks.labelled(self._label.__eq__)
        for row in rows[wanted][np.argsort(-merits[wanted])]:
            if row["id"] not in self._dismissed:
                # The lock is final, so one missed frame must not hand it to a lesser track.
                sure = row["misses"] == 0 and row["sure_s"] == row["seen_s"]
                return int(row["id"]) if sure and row["hits"] >= _HITS_TO_LOCK else None
        return None

    def _note_lean(self, situation: Situation) -> None:
        """Airspeed tips a fixed camera further down than its mount, or less far, for minutes."""
        if situation.ned_from_optical is None or situation.has_gimbal:
            return
        north, east, down = situation.ned_from_optical[:, 2].tolist()
        ahead = north * math.cos(situation.heading_rad) + east * math.sin(situation.heading_rad)
        lean_rad = math.atan2(down, ahead) - self._mount.pitch_rad
        lean_rad = min(max(lean_rad, -_MOST_LEAN_RAD), _MOST_LEAN_RAD)
        since_s, self._lean_s = situation.now_s - self._lean_s, situation.now_s
        weight = 1 - math.exp(-abs(since_s) / (_LEAN_MEMORY_S_PER_M * self._height_m))
        self._lean_rad += weight * (lean_rad - self._lean_rad)

    def _standoff_m(self, situation: Situation) -> float:
        if self._settings.behavior == "hover":
            return 0.0
        depression_rad = max(self._mount.pitch_rad, _FLATTEST_VIEW_RAD)
        if not situation.has_gimbal:
            # A camera that is nearly level must keep the target in its lower half.
            half_rad = self._mount.half_views_rad(situation.intrinsics)[1]
            depression_rad = min(depression_rad, self._mount.pitch_rad + half_rad / 2)
            leaning_rad = depression_rad + _LEAN_SHARE * self._lean_rad
            depression_rad = min(
                max(leaning_rad, min(depression_rad, _FLATTEST_VIEW_RAD)), math.pi / 2
            )
        return self._settings.standoff_m or self._height_m / math.tan(depression_rad)

    def _goal(self, situation: Situation, row: int) -> Goal:
        tracks = situation.tracks
        place, velocity = tracks.positions_ned_m[row, :2], tracks.velocities_ned_m_s[row, :2]
        offset = place - situation.position_ned_m[:2]
        distance_m = max(math.hypot(*offset), 1e-6)
        standoff_m, toward = self._standoff_m(situation), offset / distance_m
        station = place - standoff_m * toward
        ground_m = float(situation.ground.down_m(place))
        sink_m_s = situation.sink_m_s(place, velocity)
        if situation.ground.source == "rangefinder" or math.isnan(ground_m):
            # Only the ground below is measured, and the aircraft must not descend on a guess.
            ground_m = situation.position_ned_m[2] + situation.height_m
            sink_m_s = situation.own_sink_m_s
        down_m = situation.within_heights(ground_m - self._height_m, self._settings)
        # As on a leash, only the motion away or toward need be matched; the rest is a turn.
        sideways = velocity - velocity @ toward * toward
        velocity = velocity - min(standoff_m / _LEASH_M, 1.0) * sideways
        # While it is in sight the picture says which way to turn, whatever the map has made of it.
        in_sight = tracks.rows["misses"][row] < _MISSES_IN_SIGHT
        bearing_rad = tracks.rows["bearing"][row] if in_sight else math.atan2(offset[1], offset[0])
        # Nearly overhead, the bearing means nothing.
        aside = min(max(distance_m / situation.height_m - 0.15, 0.0) / 0.15, 1.0)
        speed_limit_m_s = _BLIND_FLIGHT_M / max(situation.detection_age_s, 1e-3)
        return Goal(
            np.append(station, down_m),
            np.append(velocity, sink_m_s),
            aside * wrap_rad(bearing_rad - situation.heading_rad),
            math.sqrt(tracks.variances_m2[row]),
            min(speed_limit_m_s, self._settings.max_speed_m_s),
        )

    def _look(self, situation: Situation, status: str) -> Intent:
        """Turn slowly all round, or from side to side of where the target was."""
        if self._looking_since_s is None:
            self._looking_since_s = situation.now_s
        turning_s = situation.now_s - self._looking_since_s - _PAUSE_S - 4 * situation.sweep_s
        # A thing must stay in view for enough frames to be confirmed.
        across_rad = self._mount.half_views_rad(situation.intrinsics)[0]
        rate_rad_s = min(_SCAN_RAD_S, across_rad / max(_HITS_TO_LOCK * situation.sweep_s, 1e-3))
        if self._last_ned_m is None:
            return Intent(status, yaw_rate_rad_s=rate_rad_s if turning_s > 0 else 0.0)
        offset = self._last_ned_m - situation.position_ned_m
        sweep_rad = _SWEEP_RAD * math.sin(max(turning_s, 0.0) * rate_rad_s / _SWEEP_RAD)
        bearing_rad = math.atan2(offset[1], offset[0]) + sweep_rad
        reach_m = math.hypot(offset[0], offset[1])
        swept = np.array(
            [reach_m * math.cos(bearing_rad), reach_m * math.sin(bearing_rad), offset[2]]
        )
        turn_rad_s = min(max(wrap_rad(bearing_rad - situation.heading_rad), -0.5), 0.5)
        return Intent(status, None, turn_rad_s, situation.position_ned_m + swept, warning=True)
