"""A multirotor under its autopilot's velocity controller, and its gimbal.

Level vectors are complex numbers, north + east * 1j, which is several times faster than numpy.
"""

import cmath
import math
import random
from collections import deque
from dataclasses import dataclass

import numpy as np

from navblip_ros.geometry.frames import Array, capped, rotation_from_euler, wrap_rad

GRAVITY_M_S2 = 9.81
_MAX_STEP_S = 0.025
# Fitted to PX4's answer to a 3 m/s step, at a `lag` of 1.
DELAY_S, TILT_LAG_S, VELOCITY_GAIN_1_S = 0.15, 0.15, 1.8
CLIMB_LAG_S, _YAW_LAG_S = 0.35, 0.15
# PX4's velocity gain over its integral gain: about how long it takes to learn or forget the drag.
TRIM_S = 4.5
_MAX_ACCELERATION_M_S2 = GRAVITY_M_S2 * math.tan(math.radians(45))
_MAX_CLIMB_M_S, _MAX_DESCENT_M_S, _MAX_YAW_RATE_RAD_S = 3.0, 1.5, math.radians(200)
_GIMBAL_LAG_S, _GIMBAL_RATE_RAD_S = 0.12, math.radians(120)


class Wander:
    """Gaussian noise that changes smoothly, as estimates and gusts do."""

    def __init__(self, rng: random.Random, deviation: float, time_s: float) -> None:
        self._rng, self._deviation, self._time_s = rng, deviation, time_s
        self.value = self._draw()

    def _draw(self) -> complex:
        return complex(self._rng.gauss(0, self._deviation), self._rng.gauss(0, self._deviation))

    def step(self, dt_s: float) -> complex:
        if self._deviation:
            kept = math.exp(-dt_s / self._time_s)
            self.value = self.value * kept + self._draw() * math.sqrt(1 - kept * kept)
        return self.value


@dataclass(frozen=True)
class Demand:
    level_m_s: complex = 0j
    down_m_s: float = 0.0
    yaw_rate_rad_s: float = 0.0


def _share(dt_s: float, lag_s: float) -> float:
    return -math.expm1(-dt_s / lag_s)


def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


class Multirotor:
    def __init__(
        self,
        position_ned_m: Array,
        yaw_rad: float,
        lag: float,
        drag_1_s: float,
        wind_m_s: complex,
        gusts: Wander,
    ) -> None:
        self.level_m = complex(position_ned_m[0], position_ned_m[1])
        self.down_m = float(position_ned_m[2])
        self.level_m_s = 0j
        self.down_m_s = 0.0
        self.yaw_rad = yaw_rad
        self.yaw_rate_rad_s = 0.0
        self.on_ground = False
        self._lag, self._drag_1_s, self._wind_m_s, self._gusts = lag, drag_1_s, wind_m_s, gusts
        self._thrust_m_s2 = self._trim_m_s2 = -drag_1_s * wind_m_s
        self._time_s = 0.0
        self._demands = deque([(0.0, Demand())])

    @property
    def position_ned_m(self) -> Array:
        return np.array([self.level_m.real, self.level_m.imag, self.down_m])

    @property
    def velocity_ned_m_s(self) -> Array:
        return np.array([self.level_m_s.real, self.level_m_s.imag, self.down_m_s])

    @property
    def euler_rad(self) -> tuple[float, float, float]:
        thrust = 0j if self.on_ground else self._thrust_m_s2 * cmath.rect(1, -self.yaw_rad)
        roll_rad = math.atan2(thrust.imag, math.hypot(thrust.real, GRAVITY_M_S2))
        return roll_rad, -math.atan2(thrust.real, GRAVITY_M_S2), self.yaw_rad

    @property
    def ned_from_frd(self) -> Array:
        return rotation_from_euler(*self.euler_rad)

    def step(self, demand: Demand, ground_down_m: float, dt_s: float) -> None:
        self._demands.append((self._time_s + DELAY_S * self._lag, demand))
        air_m_s = self._wind_m_s + self._gusts.step(dt_s)
        steps = math.ceil(dt_s / _MAX_STEP_S - 1e-6)
        for _ in range(steps):
            self._time_s += dt_s / steps
            while len(self._demands) > 1 and self._demands[1][0] <= self._time_s:
                self._demands.popleft()
            self._fly(self._demands[0][1], air_m_s, dt_s / steps)
            self.on_ground = self.down_m >= ground_down_m
            if self.on_ground:
                self.down_m, self.down_m_s, self.level_m_s = ground_down_m, 0.0, 0j

    def _fly(self, demand: Demand, air_m_s: complex, dt_s: float) -> None:
        lag = self._lag
        drag_m_s2 = self._drag_1_s * (air_m_s - self.level_m_s)
        push_m_s2 = (demand.level_m_s - self.level_m_s) * VELOCITY_GAIN_1_S / lag
        wanted = capped(push_m_s2 + self._trim_m_s2, _MAX_ACCELERATION_M_S2)
        self._trim_m_s2 += (wanted - self._trim_m_s2) * dt_s / TRIM_S
        self._thrust_m_s2 += (wanted - self._thrust_m_s2) * _share(dt_s, TILT_LAG_S * lag)
        self.level_m_s += (self._thrust_m_s2 + drag_m_s2) * dt_s
        self.level_m += self.level_m_s * dt_s

        down_m_s = clamp(demand.down_m_s, -_MAX_CLIMB_M_S, _MAX_DESCENT_M_S)
        self.down_m_s += (down_m_s - self.down_m_s) * _share(dt_s, CLIMB_LAG_S * lag)
        self.down_m += self.down_m_s * dt_s

        turn = clamp(demand.yaw_rate_rad_s, -_MAX_YAW_RATE_RAD_S, _MAX_YAW_RATE_RAD_S)
        self.yaw_rate_rad_s += (turn - self.yaw_rate_rad_s) * _share(dt_s, _YAW_LAG_S * lag)
        self.yaw_rad = wrap_rad(self.yaw_rad + self.yaw_rate_rad_s * dt_s)


class GimbalDevice:
    """Level in roll, pitched from the horizon and turned from the nose."""

    def __init__(self, pitch_rad: float) -> None:
        self.pitch_rad = self.wanted_pitch_rad = pitch_rad
        self.yaw_rad = self.wanted_yaw_rad = 0.0

    def step(self, dt_s: float) -> None:
        share, most_rad = _share(dt_s, _GIMBAL_LAG_S), _GIMBAL_RATE_RAD_S * dt_s
        tilt_rad = (self.wanted_pitch_rad - self.pitch_rad) * share
        turn_rad = wrap_rad(self.wanted_yaw_rad - self.yaw_rad) * share
        self.pitch_rad += clamp(tilt_rad, -most_rad, most_rad)
        self.yaw_rad = wrap_rad(self.yaw_rad + clamp(turn_rad, -most_rad, most_rad))
