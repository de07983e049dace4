"""The values that pass between the rooms. Times are seconds on the caller's clock."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import CLEAR_SCENE


@dataclass(frozen=True)
class Frame:
    stamp_s: float  # as the camera stamped it, before `camera_delay_s` is taken off
    image_bgr: Array  # uint8, (height, width, 3); may be a read-only view of a message
    intrinsics: Intrinsics | None = None


@dataclass(frozen=True)
class Detections:
    """What one frame showed, best first, in the frame's own pixels."""

    boxes_xyxy: Array = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    scores: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    labels: tuple[str, ...] = ()
    scene: Array = field(default_factory=lambda: np.array(CLEAR_SCENE, np.float32))
    # The parts of the frame that were looked at closely enough; None means all of it.
    searched_xyxy: Array | None = None
    colours_bgr: Array | None = None  # the mean of each box's middle, where pixels were seen
    # How many of the last boxes are under their threshold. Only a track can vouch for those.
    faint: int = 0

    def vouched_for(self, track_ids: Array) -> tuple["Detections", Array]:
        """Without the faint boxes that continue no track, and the ids of those left."""
        if not self.faint:
            return self, track_ids
        kept = ~self.is_faint | (track_ids > 0)
        vouched = replace(
            self,
            boxes_xyxy=self.boxes_xyxy[kept],
            scores=self.scores[kept],
            labels=tuple(compress(self.labels, kept)),
            colours_bgr=None if self.colours_bgr is None else self.colours_bgr[kept],
            faint=self.faint - int(np.count_nonzero(~kept)),
        )
        return vouched, track_ids[kept]

    @property
    def is_faint(self) -> Array:
        return np.arange(len(self.labels)) >= len(self.labels) - self.faint


@dataclass(frozen=True)
class GeoPoint:
    latitude_deg: float
    longitude_deg: float
    altitude_amsl_m: float


@dataclass(frozen=True)
class VehicleState:
    """The aircraft at one instant. None means that the value is missing or too old."""

    stamp_s: float
    ned_from_frd: Array | None = None
    yaw_rate_rad_s: float = 0.0  # clockwise from above
    position_ned_m: Array | None = None
    velocity_ned_m_s: Array | None = None
    height_above_home_m: float | None = None
    rangefinder_height_m: float | None = None  # corrected for tilt
    origin: GeoPoint | None = None  # where the local frame's zero lies
    ned_from_gimbal: Array | None = None  # the gimbal's FRD frame; x is the optical axis
    resets: int = 0  # goes up when the local frame or the clock jumps


@dataclass(frozen=True)
class Obstacles:
    """Points that one sensor saw. No points means that the way is clear."""

    stamp_s: float
    sensor: str
    points_frd_m: Array  # (n, 3)


@dataclass(frozen=True)
class Track:
    track_id: int
    label: str
    score: float
    position_ned_m: Array
    velocity_ned_m_s: Array
    covariance_ned_m2: Array  # (3, 3), of the position
    size_m: float
    last_seen_s: float
    confirmed: bool
    location: GeoPoint | None = None


@dataclass(frozen=True)
class Command:
    velocity_ned_m_s: Array
    yaw_rate_rad_s: float  # clockwise from above


@dataclass(frozen=True)
class Event:
    """Something that the pilot should hear of."""

    stamp_s: float
    kind: str  # engaged, disengaged, refused, find, target, ...
    text: str
    warning: bool = False
