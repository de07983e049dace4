"""The limits that no model output can get past.

Every boundary (floor, ceiling, fence, person, target, obstacle) is reduced to one question: how
far is it in this direction? The speed that way is held to what can be braked in that distance.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from navblip_ros.flight.overrun import Overrun
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.geometry.frames import Array
from navblip_ros.perception.terrain import Ground
from navblip_ros.state import Command

RECOVERY_M_S = 0.5  # back toward a limit that was already broken
CREEP_M_S = 0.3  # below the floor: enough to hold position
HEIGHT_MARGIN_M = 0.5  # the autopilot's own height wanders by a few tenths
_MARGIN_M = 0.25
_OBSTACLE_MARGIN_M = 1.25
FENCE_MARGIN_M = 2.0  # a GNSS position wanders by a metre while the velocity reads zero
_SETTLE_S = 4.0
_MAX_STEP_S = 0.1
_CLIMB_SHARE = 0.7
_LEVEL = np.array([1.0, 1.0, 0.0])
_PROBES_M = np.concatenate([[0.0], np.geomspace(0.5, 200.0, 31)])


@dataclass(frozen=True)
class Braking:
    lag_s: float
    deceleration_m_s2: float

    def speed_m_s(self, distance_m: float) -> float:
        """The most from which the aircraft stops within the distance."""
        lost_m_s = self.lag_s * self.deceleration_m_s2
        return math.sqrt(lost_m_s**2 + 2 * self.deceleration_m_s2 * distance_m) - lost_m_s


# Setpoints keep to the first, so that the aircraft, which lags them, seldom meets the second.
PLANNED = Braking(lag_s=2.4, deceleration_m_s2=1.5)
HARD = Braking(lag_s=1.3, deceleration_m_s2=2.5)


@dataclass(frozen=True)
class Surroundings:
    position_ned_m: Array
    velocity_ned_m_s: Array
    ground: Ground
    keep_out_ned_m: Array = field(default_factory=lambda: np.zeros((0, 3)))
    keep_out_radii_m: Array = field(default_factory=lambda: np.zeros(0))
    people: int = 0  # the first so many spheres are people or the target; the rest, obstacles
    floor_rise_m: float = 0.0  # where the ground may be higher than `ground` says


class Envelope:
    def __init__(self, settings: FlightSettings) -> None:
        self._settings = settings
        self._floor_m = settings.floor_m
        self.causes: set[str] = set()  # the limits that shaped the last command
        self.start(np.zeros(3), 0.0)

    def start(self, velocity_ned_m_s: Array, now_s: float) -> None:
        """Take over from the motion that the aircraft has."""
        self.previous_ned_m_s = self._within_speeds(velocity_ned_m_s)
        self._previous_s = now_s
        self._overrun = Overrun(self.previous_ned_m_s)

    def stop(self, now_s: float, *causes: str) -> Command:
        self.previous_ned_m_s, self._previous_s = np.zeros(3), now_s
        self.causes = set(causes)
        return Command(np.zeros(3), 0.0)

    def limit(self, wish: Command, around: Surroundings, now_s: float) -> Command:
        position = around.position_ned_m
        numbers = [*wish.velocity_ned_m_s, wish.yaw_rate_rad_s, *position, *around.velocity_ned_m_s]
        if not all(abs(number) < 1e9 for number in numbers):
            return self.stop(now_s, "a number that is not finite")
        height_m = around.ground.height_m(position)
        spheres_m = (
            around.keep_out_ned_m.sum() + around.keep_out_radii_m.sum() + around.floor_rise_m
        )
        if not math.isfinite(height_m + spheres_m):
            return self.stop(now_s, "a number that is not finite")

        self._floor_m = self._settings.floor_m + max(around.floor_rise_m, 0.0)
        step_s = min(now_s - self._previous_s, _MAX_STEP_S) if now_s > self._previous_s else 0.0
        self._overrun.update(self.previous_ned_m_s, around.velocity_ned_m_s, step_s)
        velocity = self._within_speeds(wish.velocity_ned_m_s)
        self.causes = {"speed"} if math.dist(velocity, wish.velocity_ned_m_s) > 0.01 else set()
        velocity = self._within_speeds(self._recovering(velocity, around, height_m))
        velocity = self._within_acceleration(velocity, step_s)
        velocity = self._braked(self._within_heights(velocity, around, height_m), around, height_m)
        self.previous_ned_m_s, self._previous_s = velocity, now_s
        most_rad_s = math.radians(self._settings.max_yaw_rate_deg_s)
        return Command(velocity, min(max(float(wish.yaw_rate_rad_s), -most_rad_s), most_rad_s))

    def _within_speeds(self, velocity: Array) -> Array:
        settings = self._settings
        north, east, down = velocity.tolist()
        share = settings.max_speed_m_s / max(math.hypot(north, east), settings.max_speed_m_s)
        down = min(max(down, -settings.max_climb_m_s), settings.max_descent_m_s)
        return np.array([north * share, east * share, down])

    def _within_acceleration(self, velocity: Array, step_s: float) -> Array:
        most_m_s = self._settings.max_acceleration_m_s2 * step_s
        change = velocity - self.previous_ned_m_s
        if math.hypot(*change) <= most_m_s:
            return velocity
        self.causes.add("acceleration")
        # Height comes first, or a dash toward rising ground would hold back the climb.
        change[2] = min(max(change[2], -_CLIMB_SHARE * most_m_s), _CLIMB_SHARE * most_m_s)
        left_m_s = math.sqrt(most_m_s**2 - change[2] ** 2)
        change[:2] *= min(left_m_s / max(math.hypot(change[0], change[1]), 1e-9), 1.0)
        return np.add(self.previous_ned_m_s, change)

    def _recovering(self, velocity: Array, around: Surroundings, height_m: float) -> Array:
        """Leave a place where the aircraft should not be, gently, whatever was asked."""
        position, settings = around.position_ned_m, self._settings
        out_m = math.hypot(position[0], position[1])
        if out_m > settings.fence_radius_m - FENCE_MARGIN_M / 2:
            outward = position[:2] / out_m
            if velocity[:2] @ outward > -RECOVERY_M_S:
                velocity[:2] = -RECOVERY_M_S * outward
                self.causes.add("fence")
        offsets = around.keep_out_ned_m - position
        gaps_m = np.sqrt((offsets**2).sum(axis=1)) - around.keep_out_radii_m
        too_close = gaps_m[: around.people] < 0
        # A setpoint of zero drifts, so an obstacle has to push back.
        if len(gaps_m) > around.people:
            nearest = around.people + int(np.argmin(gaps_m[around.people :]))
            if gaps_m[nearest] < _OBSTACLE_MARGIN_M - _MARGIN_M:
                velocity = (
                    -RECOVERY_M_S * offsets[nearest] / max(math.hypot(*offsets[nearest]), 1e-9)
                )
                self.causes.add("obstacle")
        if height_m < self._floor_m:
            velocity[2] = -RECOVERY_M_S
            self.causes.add("floor")
        elif height_m > settings.max_height_m:
            velocity[2] = RECOVERY_M_S
            self.causes.add("ceiling")
        elif too_close.any():
            velocity[2] = min(velocity[2], -RECOVERY_M_S)
            self.causes.add("minimum distance")
        return velocity

    def _within_heights(self, velocity: Array, around: Surroundings, height_m: float) -> Array:
        """Flatten out toward the floor and the ceiling, so that level flight goes on."""
        north, east, down = velocity.tolist()
        below_m = max(height_m - self._floor_m - HEIGHT_MARGIN_M, 0.0)
        above_m = max(self._settings.max_height_m - HEIGHT_MARGIN_M - height_m, 0.0)
        # Ground that falls or rises along the way makes room in that direction.
        gain_m_s = (
            around.ground.height_m(around.position_ned_m + np.array([north, east, 0.0])) - height_m
        )
        below_m_s = below_m / _SETTLE_S + (gain_m_s if below_m and gain_m_s > 0 else 0.0)
        above_m_s = above_m / _SETTLE_S - (gain_m_s if above_m and gain_m_s < 0 else 0.0)
        allowed = min(max(down, -above_m_s), below_m_s)
        if abs(allowed - down) > 0.1:
            self.causes.add("floor" if down > 0 else "ceiling")
        share = 1.0
        if height_m < self._floor_m:
            share = CREEP_M_S / max(math.hypot(north, east), CREEP_M_S)
        return np.array([north * share, east * share, allowed])

    def _braked(self, velocity: Array, around: Surroundings, height_m: float) -> Array:
        flown = around.velocity_ned_m_s
        share, cause = self._share(flown, around, height_m, HARD)
        # The aircraft lags, so it may be closing on something that the wish is not.
        if share < 1 and math.hypot(*flown) > CREEP_M_S:
            self.causes.add(cause)
            level_is_free = (
                cause in ("floor", "ceiling")
                and self._share(flown * _LEVEL, around, height_m, HARD)[0] == 1
            )
            if velocity[:2] @ flown[:2] > 0 and not level_is_free:
                velocity[:2] = 0.0
            if velocity[2] * flown[2] > 0 and (velocity[2] > 0 or cause != "floor"):
                velocity[2] = 0.0
        coming = velocity + self._overrun.ned_m_s
        share, cause = self._share(coming, around, height_m, PLANNED)
        if share < 1:
            self.causes.add(cause)
            velocity = self._within_speeds(velocity - (1 - share) * coming * _LEVEL)
        share, cause = self._share(velocity, around, height_m, PLANNED)
        if share < 1:
            # Keep the climb, which is what gets over rising ground, if that way is open.
            self.causes.add(cause)
            velocity[:2] *= share
            velocity *= self._share(velocity, around, height_m, PLANNED)[0]
        return velocity

    def _share(
        self, velocity: Array, around: Surroundings, height_m: float, braking: Braking
    ) -> tuple[float, str]:
        """The share of a velocity that can still be braked, and for what."""
        speed_m_s = math.hypot(*velocity)
        if speed_m_s < 1e-6:
            return 1.0, ""
        direction = velocity / speed_m_s
        free_m, cause = min(
            self._to_floor_or_ceiling(direction, around, height_m),
            (
                _to_fence(direction, around, self._settings.fence_radius_m - FENCE_MARGIN_M),
                "fence",
            ),
            _to_sphere(direction, around),
        )
        return min(braking.speed_m_s(free_m) / speed_m_s, 1.0), cause

    def _to_floor_or_ceiling(
        self, direction: Array, around: Surroundings, height_m: float
    ) -> tuple[float, str]:
        points = around.position_ned_m + _PROBES_M[:, None] * direction
        heights_m = around.ground.down_m(points[:, :2]) - points[:, 2]
        lowest_m = min(self._floor_m + HEIGHT_MARGIN_M, height_m) - 1e-6
        highest_m = max(self._settings.max_height_m - HEIGHT_MARGIN_M, height_m) + 1e-6
        # Unmapped ground compares false, so that it counts as a wall.
        clear = (heights_m >= lowest_m) & (heights_m <= highest_m)
        first = int(np.argmin(clear[1:])) + 1
        if clear[first]:
            return float(_PROBES_M[-1]), "floor"
        near_m, far_m = _PROBES_M[first - 1 : first + 1]
        before_m, after_m = heights_m[first - 1 : first + 1]
        if math.isnan(after_m):
            return near_m, "the end of the terrain file"
        limit_m, cause = (lowest_m, "floor") if after_m < lowest_m else (highest_m, "ceiling")
        return near_m + (far_m - near_m) * (limit_m - before_m) / (after_m - before_m), cause


def _to_fence(direction: Array, around: Surroundings, radius_m: float) -> float:
    (north_m, east_m, _), (north, east, _) = around.position_ned_m.tolist(), direction.tolist()
    level = north * north + east * east
    if level < 1e-12:
        return math.inf
    outward_m = north_m * north + east_m * east
    inside_m2 = max(radius_m**2 - north_m**2 - east_m**2, 0.0)
    return float(max((math.sqrt(outward_m**2 + level * inside_m2) - outward_m) / level, 0.0))


def _to_sphere(direction: Array, around: Surroundings) -> tuple[float, str]:
    if not len(around.keep_out_radii_m):
        return math.inf, ""
    offsets = around.keep_out_ned_m - around.position_ned_m
    along_m = offsets @ direction
    margins_m = np.where(np.arange(len(offsets)) < around.people, _MARGIN_M, _OBSTACLE_MARGIN_M)
    chord_m2 = (around.keep_out_radii_m + margins_m) ** 2 - (offsets**2).sum(axis=1) + along_m**2
    met = (along_m > 0) & (chord_m2 > 0)
    reaches_m = np.where(met, along_m - np.sqrt(np.abs(chord_m2)), np.inf)
    nearest = int(np.argmin(reaches_m))
    cause = "minimum distance" if nearest < around.people else "obstacle"
    return max(float(reaches_m[nearest]), 0.0), cause
