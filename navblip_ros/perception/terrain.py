"""Where the ground is: from a terrain file, a rangefinder, or failing both, level with home."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.perception.terrain_file import Relief, TerrainFile
from navblip_ros.state import VehicleState

MAX_SIGHT_M = 2000.0
_MARCH_M = np.concatenate([[0.0], np.geomspace(4.0, MAX_SIGHT_M, 27)])
_SOUNDING_SPACING_M = 1.0
_SOUNDINGS = 20
_SOUNDING_REACH_M = 10.0  # how far from its last reading a rangefinder still vouches for the ground
_LEVEL_PRIOR_M2 = 2.0
_MAX_SLOPE = 0.7
_UNSEEN_SLOPE = 0.15


@dataclass(frozen=True)
class Ground:
    """A plane through `anchor_ned_m`, or a file's relief pinned there.

    Immutable, so that the inference thread can read it.
    """

    source: Literal["terrain", "rangefinder", "flat", "assumed"]
    anchor_ned_m: Array
    slope: Array  # metres down for each metre north and east
    relief: Relief | None = None
    anchor_elevation_m: float = 0.0

    @classmethod
    def level(cls, down_m: float, source: Literal["flat", "assumed"] = "flat") -> "Ground":
        return cls(source, np.array([0.0, 0.0, down_m]), np.zeros(2))

    @property
    def known(self) -> bool:
        return self.source != "assumed"

    def down_m(self, north_east_m: Array) -> Array:
        """The ground under (..., 2) places; NaN where a terrain file has nothing."""
        if self.relief is None:
            drop_m = (north_east_m - self.anchor_ned_m[:2]) @ self.slope
        else:
            drop_m = self.anchor_elevation_m - self.relief.elevation_m(north_east_m)
        down_m: Array = self.anchor_ned_m[2] + drop_m
        return down_m

    def height_m(self, position_ned_m: Array) -> float:
        return float(self.down_m(position_ned_m[:2]) - position_ned_m[2])

    def height_error_m(self, away_m: Array) -> Array:
        """The standard error of the ground's height, that far from below the aircraft."""
        if self.source == "flat":
            return np.full_like(away_m, 0.5)
        if self.source == "terrain":
            return np.full_like(away_m, 1.0)
        return (0.3 if self.known else 1.0) + _UNSEEN_SLOPE * away_m

    def reach_m(self, origin_ned_m: Array, directions: Array, lift_m: Array) -> Array:
        """How far each unit ray goes until it is `lift_m` above the ground; NaN if it never is."""
        if self.relief is None:
            closing = directions[:, 2] - directions[:, :2] @ self.slope
            reach_m = (self.height_m(origin_ned_m) - lift_m) / np.maximum(closing, 1e-9)
            return np.where((reach_m > 0) & (reach_m < MAX_SIGHT_M), reach_m, np.nan)
        reach_m = np.tile(_MARCH_M, (len(directions), 1))
        rows = np.arange(len(directions))
        # A coarse march finds the first ridge that is hit; a fine one finds the place on it.
        for _ in range(2):
            points = origin_ned_m + reach_m[..., None] * directions[:, None]
            above_m = self.down_m(points[..., :2]) - points[..., 2] - lift_m[:, None]
            first = np.argmax(above_m <= 0, axis=1)
            near_m, far_m = reach_m[rows, first - 1], reach_m[rows, first]
            before_m, after_m = above_m[rows, first - 1], above_m[rows, first]
            reach_m = near_m[:, None] + np.outer(far_m - near_m, np.linspace(0, 1.001, 6))
            reach_m[first == 0] = np.nan
        share = before_m / np.where(first > 0, before_m - after_m, np.nan)
        hit_m: Array = near_m + share * (far_m - near_m)
        return hit_m


class GroundEstimator:
    """Keeps `ground` up with the aircraft. It is None until there is a position and a height."""

    def __init__(self, terrain: TerrainFile | None, flat: bool) -> None:
        self._terrain = terrain
        self._flat = flat
        self.reset()

    def reset(self) -> None:
        self.ground: Ground | None = None
        self._home_m: Array | None = None
        self._sounding_ned_m: Array | None = None
        self._sounded_from_m = np.full(2, np.inf)
        self._soundings: deque[Array] = deque(maxlen=_SOUNDINGS)
        self._slope = np.zeros(2)

    def update(self, state: VehicleState, earlier: VehicleState) -> None:
        """`earlier` lies between two rangefinder readings, so that pose and range agree."""
        position = state.position_ned_m
        if position is None:
            return
        above_home_m = state.height_above_home_m
        if self._home_m is None:
            on_ground = above_home_m is not None and abs(above_home_m) < 1.0
            self._home_m = position[:2] if on_ground else np.zeros(2)
        # The local frame starts on the ground, so its zero stands in for an unknown home.
        home_down_m = 0.0 if above_home_m is None else position[2] + above_home_m
        self._sound(earlier)
        sounding = self._sounding_ned_m
        near = math.dist(self._sounded_from_m, position[:2]) < _SOUNDING_REACH_M
        # A file's altitudes and a fix's differ by tens of metres, so only the relief is used.
        anchor = sounding if near and sounding is not None else np.append(self._home_m, home_down_m)
        mapped = self._mapped(state, position, anchor)
        if mapped is not None:
            self.ground = mapped
        elif near:
            self.ground = Ground("rangefinder", anchor, self._slope)
        elif self._flat:
            self.ground = Ground.level(home_down_m)
        else:
            self.ground = Ground.level(home_down_m if sounding is None else sounding[2], "assumed")

    def _mapped(self, state: VehicleState, position: Array, anchor: Array) -> Ground | None:
        if self._terrain is None or state.origin is None:
            return None
        relief = self._terrain.around(state.origin)
        at_anchor_m, below_m = relief.elevation_m(np.array([anchor[:2], position[:2]]))
        if math.isnan(at_anchor_m + below_m):
            return None
        return Ground("terrain", anchor, np.zeros(2), relief, at_anchor_m)

    def _sound(self, state: VehicleState) -> None:
        """Fit the slope to the last stretch flown. Across the track it stays level."""
        position, attitude = state.position_ned_m, state.ned_from_frd
        if state.rangefinder_height_m is None or position is None or attitude is None:
            return
        # The beam tilts with the aircraft, so on a slope it matters where it lands.
        point_ned_m = position + attitude[:, 2] * state.rangefinder_height_m / max(
            attitude[2, 2], 0.5
        )
        self._sounding_ned_m, self._sounded_from_m = point_ned_m, position[:2]
        last = self._soundings[-1] if self._soundings else None
        if last is not None and math.dist(last[:2], point_ned_m[:2]) < _SOUNDING_SPACING_M:
            return
        self._soundings.append(point_ned_m)
        spread = np.array(self._soundings)
        spread -= spread.mean(axis=0)
        moments = spread.T @ spread
        # numpy's solver wakes every core even for this, and the setpoints would wait for them.
        slope = cv2.invert(moments[:2, :2] + _LEVEL_PRIOR_M2 * np.eye(2))[1] @ moments[:2, 2]
        self._slope = slope * _MAX_SLOPE / max(math.hypot(*slope), _MAX_SLOPE)
