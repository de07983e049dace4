"""How much faster the aircraft flies than its setpoints ask.

After a cruise, the autopilot's integrator goes on pushing against drag that is no longer there.
Told to stop, PX4 runs on for seconds. A gust, or a slow airframe, shows up in the same way.
"""

import math

import numpy as np

from navblip_ros.geometry.frames import Array, capped

_USUAL_LAG_S = 0.7
_MEMORY_S = 0.6  # any shorter, and cancelling the overrun would rock a slow aircraft
_MOST_M_S = 4.0


class Overrun:
    def __init__(self, velocity_ned_m_s: Array) -> None:
        self._expected_m_s = complex(*velocity_ned_m_s[:2])
        self._overrun_m_s = 0j

    @property
    def ned_m_s(self) -> Array:
        return np.array([self._overrun_m_s.real, self._overrun_m_s.imag, 0.0])

    def update(self, asked_ned_m_s: Array, flown_ned_m_s: Array, step_s: float) -> None:
        asked_m_s, flown_m_s = complex(*asked_ned_m_s[:2]), complex(*flown_ned_m_s[:2])
        self._expected_m_s -= math.expm1(-step_s / _USUAL_LAG_S) * (asked_m_s - self._expected_m_s)
        seen_m_s = capped(flown_m_s - self._expected_m_s, _MOST_M_S)
        self._overrun_m_s -= math.expm1(-step_s / _MEMORY_S) * (seen_m_s - self._overrun_m_s)
