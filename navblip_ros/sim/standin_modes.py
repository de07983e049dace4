"""The stand-in's flight modes and failsafes, as PX4 was seen to run them."""

import cmath
import math
from dataclasses import dataclass, field

from navblip_ros.geometry.frames import capped
from navblip_ros.sim.vehicle import Demand, Multirotor, clamp

_MANUAL_MODES = ("Position", "Altitude", "Stabilized")
_OFFBOARD_LOSS_MODES = ("Position", "Altitude", "Stabilized", "Return", "Land", "Hold")
_SINK_M_S, _CRUISE_M_S, _RETURN_HEIGHT_M = 0.7, 5.0, 30.0
_STICK_DEAD_ZONE = 0.1
_RC_LOSS_S, _HOLD_FIRST_S = 0.5, 5.0
_CRITICAL_BATTERY_PERCENT = 7.0


@dataclass
class Radio:
    """What the pilot's transmitter sends. Sticks run from -1 to 1."""

    on: bool = True
    roll: float = 0.0
    pitch: float = 0.0
    throttle: float = 0.0
    yaw: float = 0.0
    switches_us: dict[int, int] = field(default_factory=dict)


class Commander:
    def __init__(self, vehicle: Multirotor, version: tuple[int, int, int], drift: complex) -> None:
        self.version = version
        self.parameters: dict[str, int | float] = {
            "COM_OF_LOSS_T": 1.0,
            "COM_OBL_RC_ACT": 0,
            "NAV_RCL_ACT": 2,
        }
        self.radio = Radio()
        self.armed = False
        self.battery_percent = 100.0
        self.mode = self.intended_mode = "Hold"
        self.setpoint = Demand()
        self.takeoff_height_m = 2.5
        self.home_m, self.home_down_m = vehicle.level_m, vehicle.down_m
        self._vehicle = vehicle
        self._drift_m_s = drift
        self._setpoint_age_s = math.inf
        self._radio_age_s: float | None = None  # None: no radio to lose
        self._held: tuple[complex, float] | None = None

    @property
    def failsafe(self) -> bool:
        return self.mode != self.intended_mode or self._radio_lost

    @property
    def _radio_lost(self) -> bool:
        return self._radio_age_s is not None and self._radio_age_s > _RC_LOSS_S

    def on_setpoint(self, demand: Demand) -> None:
        self.setpoint, self._setpoint_age_s = demand, 0.0

    def select(self, mode: str) -> bool:
        """Whether the mode was accepted."""
        if (mode == "Offboard" and self._setpoints_lost) or (
            mode in _MANUAL_MODES and not self.radio.on
        ):
            return False
        self.intended_mode, self._radio_age_s = mode, None
        self._choose_mode()
        return True

    @property
    def _setpoints_lost(self) -> bool:
        return self._setpoint_age_s > self.parameters["COM_OF_LOSS_T"]

    def _choose_mode(self) -> None:
        """A failsafe leaves the intended mode alone, so offboard comes back with the setpoints."""
        mode = self.intended_mode
        if self.armed and self.battery_percent < _CRITICAL_BATTERY_PERCENT:
            mode = "Return"
        elif self._radio_age_s and self._radio_lost:
            mode = "Hold" if self._radio_age_s < _RC_LOSS_S + _HOLD_FIRST_S else "Return"
        elif mode == "Offboard" and self._setpoints_lost:
            action = int(self.parameters["COM_OBL_RC_ACT"])
            mode = _OFFBOARD_LOSS_MODES[action] if action < len(_OFFBOARD_LOSS_MODES) else "Land"
            if mode in _MANUAL_MODES and not self.radio.on and self.version >= (1, 18):
                mode = "Return"
        if mode != self.mode:
            self.mode, self._held = mode, None

    def step(self, dt_s: float) -> Demand:
        self._setpoint_age_s += dt_s
        if self.radio.on and not self._radio_lost:
            self._radio_age_s = 0.0
        elif self._radio_age_s is not None:
            self._radio_age_s += dt_s
        self._choose_mode()
        if self.mode in ("Land", "Return") and self._vehicle.on_ground:
            self.armed = False
        if not self.armed:
            return Demand(down_m_s=math.inf)
        if self.mode == "Offboard":
            asked = self.setpoint
            return Demand(asked.level_m_s + self._drift_m_s, asked.down_m_s, asked.yaw_rate_rad_s)
        if self.mode in _MANUAL_MODES:
            return self._by_sticks()
        if self.mode == "Takeoff":
            return self._take_off()
        if self.mode == "Return":
            return self._return()
        return Demand(down_m_s=_SINK_M_S) if self.mode == "Land" else self._hold()

    def _toward(self, level_m: complex, down_m: float) -> Demand:
        level_m_s = capped((level_m - self._vehicle.level_m) * 0.5, _CRUISE_M_S)
        return Demand(level_m_s, clamp(down_m - self._vehicle.down_m, -3.0, 1.5))

    def _hold(self) -> Demand:
        vehicle = self._vehicle
        self._held = self._held or (vehicle.level_m + vehicle.level_m_s * 0.7, vehicle.down_m)
        return self._toward(*self._held)

    def _by_sticks(self) -> Demand:
        radio = self.radio
        if not radio.on:
            return Demand(down_m_s=_SINK_M_S)
        if max(map(abs, (radio.roll, radio.pitch, radio.throttle, radio.yaw))) < _STICK_DEAD_ZONE:
            return self._hold()
        self._held = None
        level_m_s = complex(radio.pitch, radio.roll) * cmath.rect(10.0, self._vehicle.yaw_rad)
        return Demand(level_m_s, -3.0 * radio.throttle, 2.0 * radio.yaw)

    def _take_off(self) -> Demand:
        down_m = self.home_down_m - self.takeoff_height_m
        if self._vehicle.down_m < down_m + 0.3:
            self.select("Hold")
        return self._toward(self.home_m, down_m)

    def _return(self) -> Demand:
        vehicle = self._vehicle
        if abs(vehicle.level_m - self.home_m) < 1.0:
            return self._toward(self.home_m, math.inf)
        down_m = min(vehicle.down_m, self.home_down_m - _RETURN_HEIGHT_M)
        climbing = vehicle.down_m > down_m + 1.0
        return self._toward(vehicle.level_m if climbing else self.home_m, down_m)
