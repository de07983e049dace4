"""`goto`, and the flying over the ground that `search` shares with it."""

import math

import numpy as np

from navblip_ros.flight.envelope import FENCE_MARGIN_M, Braking
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.flight.situation import Goal, Intent, Situation
from navblip_ros.geometry.frames import Array, wrap_rad
from navblip_ros.geometry.geodesy import ned_from_geodetic

_ARRIVED_M = 1.5
_ARRIVAL = Braking(lag_s=1.5, deceleration_m_s2=2.0)
_LEAST_SPEED_M_S = 0.5
_FACE_BEYOND_M = 5.0
FENCE_ROOM_M = FENCE_MARGIN_M + 1.0


def goal_over_ground(
    situation: Situation,
    settings: FlightSettings,
    place_m: Array,
    height_m: float,
    speed_m_s: float,
    heading_rad: float | None = None,
) -> Goal:
    """Toward a place at a steady height above the ground, facing it and stopping there.

    With a heading, it is only a mark to steer for.
    """
    position = situation.position_ned_m
    offset = place_m - position[:2]
    if heading_rad is None:
        speed_m_s = min(speed_m_s, _ARRIVAL.speed_m_s(math.hypot(*offset)) + _LEAST_SPEED_M_S)
        far = math.hypot(*offset) > _FACE_BEYOND_M
        heading_rad = math.atan2(offset[1], offset[0]) if far else situation.heading_rad
    heading_error_rad = wrap_rad(heading_rad - situation.heading_rad)
    down_m = situation.within_heights(position[2] + situation.height_m - height_m, settings)
    # On a slope, go no faster than the climb or the descent can keep up with.
    slope = situation.sink_m_s(position[:2], offset / max(math.hypot(*offset), 1.0))
    vertical_m_s = settings.max_descent_m_s if slope > 0 else settings.max_climb_m_s
    speed_m_s = min(speed_m_s, 0.9 * vertical_m_s / max(abs(slope), 1e-3))
    # Turn before speeding up, because the camera and obstacle sensors face forward.
    speed_m_s *= max(math.cos(heading_error_rad), 0.25)
    velocity = np.array([0.0, 0.0, situation.own_sink_m_s])
    return Goal(np.append(place_m, down_m), velocity, heading_error_rad, 0.0, speed_m_s)


def map_refusal(situation: Situation, behavior: str) -> str | None:
    if situation.origin is None:
        return f"{behavior} needs a position fix"
    if not situation.ground.known:
        return f"{behavior} needs a rangefinder, a terrain_file that covers here, or flat_ground"
    return None


class Goto:
    target_id = None

    def __init__(self, settings: FlightSettings, height_m: float) -> None:
        self._settings, self._height_m = settings, height_m
        self._arrived = False

    def refusal(self, situation: Situation) -> str | None:
        place_m = self._place_m(situation)
        if place_m is None or not situation.ground.known:
            return map_refusal(situation, "goto") or "goto needs a waypoint"
        if math.hypot(*place_m) > self._settings.fence_radius_m - FENCE_ROOM_M:
            return f"the waypoint is {math.hypot(*place_m):.0f} m out, beyond fence_radius_m"
        if math.isnan(situation.ground.down_m(place_m)):
            return "the terrain file does not cover the waypoint"
        return None

    def intent(self, situation: Situation) -> Intent:
        place_m = self._place_m(situation)
        if place_m is None or not situation.ground.known:
            return Intent(f"holding: {map_refusal(situation, 'goto')}", warning=True)
        self._arrived |= math.dist(place_m, situation.position_ned_m[:2]) < _ARRIVED_M
        settings = self._settings
        goal = goal_over_ground(
            situation, settings, place_m, self._height_m, settings.max_speed_m_s
        )
        return Intent("at the waypoint" if self._arrived else "flying to the waypoint", goal)

    def _place_m(self, situation: Situation) -> Array | None:
        waypoint_deg, origin = self._settings.waypoint_deg, situation.origin
        if waypoint_deg is None or origin is None:
            return None
        return ned_from_geodetic(*waypoint_deg, origin.latitude_deg, origin.longitude_deg)
