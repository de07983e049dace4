"""What one control tick knows, and what a behaviour makes of it."""

import math
from dataclasses import dataclass

import numpy as np

from navblip_ros.flight.envelope import HEIGHT_MARGIN_M
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import Metadata
from navblip_ros.perception.terrain import Ground
from navblip_ros.perception.tracks import Tracks
from navblip_ros.state import GeoPoint

_LOOK_AHEAD_S = np.linspace(0.0, 3.0, 7)[:, None]


@dataclass(frozen=True)
class Situation:
    now_s: float
    position_ned_m: Array
    velocity_ned_m_s: Array
    heading_rad: float  # of a fixed camera, or else of the nose
    ground: Ground
    height_m: float
    origin: GeoPoint | None
    tracks: Tracks
    scene: Array
    metadata: Metadata
    intrinsics: Intrinsics
    has_gimbal: bool
    ned_from_optical: Array | None
    detection_age_s: float  # how old detections usually get before the next arrive
    sweep_s: float  # how long the detector takes to look at a whole picture
    floor_rise_m: float  # how far above unmeasured ground the target's size says it stands

    def within_heights(self, down_m: float, settings: FlightSettings) -> float:
        """The nearest level that is under the ceiling and clears the ground ahead."""
        ahead = self.position_ned_m[:2] + _LOOK_AHEAD_S * self.velocity_ned_m_s[:2]
        highest_ground_m = np.fmin.reduce(self.ground.down_m(ahead))
        ceiling_m = self.position_ned_m[2] + self.height_m - settings.max_height_m + HEIGHT_MARGIN_M
        # A guessed rise is uneven, so it gets more room.
        clearance_m = (
            settings.floor_m + HEIGHT_MARGIN_M + self.floor_rise_m + min(self.floor_rise_m, 1.0)
        )
        return float(min(max(down_m, ceiling_m), highest_ground_m - clearance_m))

    @property
    def own_sink_m_s(self) -> float:
        return self.sink_m_s(self.position_ned_m[:2], self.velocity_ned_m_s[:2])

    def sink_m_s(self, place_m: Array, velocity_m_s: Array) -> float:
        """How fast the ground falls away under something that moves over it."""
        here_m, there_m = self.ground.down_m(np.array([place_m, place_m + velocity_m_s]))
        return float(there_m - here_m) if math.isfinite(there_m - here_m) else 0.0


@dataclass(frozen=True)
class Goal:
    """What the navigation head flies toward."""

    position_ned_m: Array
    velocity_ned_m_s: Array
    heading_error_rad: float
    sigma_m: float
    speed_limit_m_s: float


@dataclass(frozen=True)
class Intent:
    status: str  # the pilot hears of it whenever it changes
    goal: Goal | None = None  # None holds position
    yaw_rate_rad_s: float = 0.0  # while holding
    look_at_ned_m: Array | None = None  # for a gimbal; None is straight ahead
    warning: bool = False
