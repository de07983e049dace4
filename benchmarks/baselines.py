"""The two controllers that the navigation head has to beat. Each flies inside the same envelope."""

import math
from dataclasses import dataclass

import numpy as np

from navblip_ros.flight.situation import Goal, Situation
from navblip_ros.geometry.frames import Array
from navblip_ros.pilot import Pilot
from navblip_ros.sim.flight import STEP_S
from navblip_ros.state import Command

_YAW_GAIN = 2.0
_MAX_INTEGRAL_M_S = 8.0
_DERIVATIVE_FILTER_S = 0.4


def _command(level_m_s: Array, goal: Goal, situation: Situation, yaw_rate_rad_s: float) -> Command:
    """Both hold height by telemetry, as follow-me tools do."""
    level_m_s = level_m_s * min(goal.speed_limit_m_s / max(math.hypot(*level_m_s), 1e-9), 1.0)
    down_m_s = goal.velocity_ned_m_s[2] + 1.2 * (goal.position_ned_m - situation.position_ned_m)[2]
    return Command(np.append(level_m_s, down_m_s), yaw_rate_rad_s)


@dataclass
class GroundPd:
    """PD with feed-forward on the same tracks and the same goal as the head."""

    kp: float = 1.2
    kd: float = 0.4
    feed_forward: float = 1.1

    def attach(self, pilot: Pilot) -> None:
        """It needs nothing but the goal."""

    def command(self, goal: Goal, situation: Situation, previous_ned_m_s: Array) -> Command:
        offset_m = goal.position_ned_m - situation.position_ned_m
        closing_m_s = goal.velocity_ned_m_s - situation.velocity_ned_m_s
        velocity = (
            self.feed_forward * goal.velocity_ned_m_s + self.kp * offset_m + self.kd * closing_m_s
        )
        return _command(velocity[:2], goal, situation, _YAW_GAIN * goal.heading_error_rad)


@dataclass
class ImagePid:
    """PID on where the target's last box lies in the picture, plus the gimbal's angle if any.

    The error is scaled by height, so that one set of gains suits every flight.
    """

    kp: float = 0.4
    ki: float = 0.1
    kd: float = 0.133

    def attach(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._integral, self._smooth = np.zeros(2), np.full(2, np.nan)

    def command(self, goal: Goal, situation: Situation, previous_ned_m_s: Array) -> Command:
        settings = self._pilot.settings
        down_rad, right_rad = self._angles_rad(situation)
        wanted_rad = math.atan2(settings.height_m, settings.standoff_m)
        range_m = settings.height_m / math.sin(wanted_rad)
        hover = settings.behavior == "hover"
        ahead_m = (wanted_rad - down_rad) * range_m / math.sin(wanted_rad)
        error_m = np.array([ahead_m, right_rad * range_m * hover])

        self._smooth = np.where(np.isnan(self._smooth), error_m, self._smooth)
        rate_m_s = (error_m - self._smooth) / _DERIVATIVE_FILTER_S
        self._smooth += rate_m_s * STEP_S
        self._integral += self.ki * error_m * STEP_S
        self._integral = self._integral.clip(-_MAX_INTEGRAL_M_S, _MAX_INTEGRAL_M_S)
        forward, right = self.kp * error_m + self._integral + self.kd * rate_m_s
        level = complex(forward, right) * np.exp(1j * situation.heading_rad)
        turn_rad_s = 0.0 if hover else _YAW_GAIN * right_rad
        return _command(np.array([level.real, level.imag]), goal, situation, turn_rad_s)

    def _angles_rad(self, situation: Situation) -> tuple[float, float]:
        """Below the nose, and to its right."""
        tracks = situation.tracks
        (row,) = tracks.rows[tracks.ids == self._pilot.target_id]
        if situation.has_gimbal:
            north, east, down = row["position"] - situation.position_ned_m
            seen = complex(north, east) * np.exp(-1j * situation.heading_rad)
            return math.atan2(down, seen.real), math.atan2(seen.imag, math.hypot(down, seen.real))
        right, down, _ = situation.intrinsics.rays_optical(row["centre_px"])
        pitch_rad = math.radians(self._pilot.settings.camera_pitch_deg)
        return pitch_rad + math.atan(down), math.atan(right)


BASELINES = {"ground-pd": GroundPd, "image-pid": ImagePid}
