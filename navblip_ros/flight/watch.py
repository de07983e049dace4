"""Is each input fresh and believable? Frames and detections have an age limit each."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

import numpy as np

from navblip_ros.flight.settings import FlightSettings
from navblip_ros.geometry.frames import Array
from navblip_ros.perception.locating import Sight
from navblip_ros.state import VehicleState

_MIN_DETECTION_LIMIT_S = 0.45
_MOST_OVERDUE_S = 0.4
_FUTURE_S = 0.25
_BLANK_RANGE = 8  # grey levels
_BAD_PICTURE_S = 0.25
_MOVED_RAD = math.radians(0.5)
_MOVED_M = 0.3


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    text: str


def sample_pixels(image_bgr: Array) -> Array:
    """Enough of a frame to tell that it is blank, or the same as the last."""
    height_px, width_px = image_bgr.shape[:2]
    return image_bgr[:: max(height_px // 48, 1), :: max(width_px // 64, 1), 1].copy()


def telemetry_check(state: VehicleState, has_gimbal: bool) -> Check:
    parts = {"attitude": state.ned_from_frd, "position": state.position_ned_m}
    if has_gimbal:
        parts["gimbal attitude"] = state.ned_from_gimbal
    missing = ", ".join(name for name, value in parts.items() if value is None)
    text = f"telemetry is missing or stale: {missing}" if missing else "current"
    return Check("telemetry", not missing, text)


class Watch:
    def __init__(self, settings: FlightSettings) -> None:
        self._frame_limit_s = settings.max_frame_age_s
        self._detection_limit_s = settings.max_detection_age_s
        self.reset()

    def reset(self) -> None:
        self.arrived_s = -math.inf
        self.usual_age_s = self.period_s = 0.0
        self._captured_s = -math.inf
        self._ages_s: deque[float] = deque(maxlen=30)
        self._periods_s: deque[float] = deque(maxlen=7)
        self._sample: Array | None = None
        self._first_sight: Sight | None = None  # of the picture that we still have
        self._picture_fault = self._error = ""
        self._good_picture_s = self._changed_s = -math.inf
        self._lateness_s = 0.0

    def on_error(self, text: str) -> None:
        self._error = text

    def on_result(
        self, captured_s: float, sample: Array, sight: Sight | None, now_s: float
    ) -> bool:
        """Note one processed frame, and say whether it is fit to track with."""
        self._error = ""
        self._lateness_s = now_s - captured_s
        if not -_FUTURE_S < self._lateness_s < self._detection_limit_s:
            return False
        if captured_s <= self._captured_s:
            self._picture_fault = "frozen: its stamps do not advance"
            return False
        self._note_timing(captured_s, now_s)
        self._picture_fault = self._judge(sample, sight, now_s)
        if not self._picture_fault:
            self._good_picture_s = self._changed_s
        return not self._picture_fault

    def camera(self, now_s: float) -> Check:
        age_s = now_s - self.arrived_s
        if math.isinf(age_s):
            return Check("camera", False, "no camera frames yet")
        if age_s > self._frame_limit_s:
            return Check("camera", False, "camera is silent")
        if self._picture_fault and now_s - self._good_picture_s > _BAD_PICTURE_S:
            return Check("camera", False, f"camera is {self._picture_fault}")
        return Check("camera", True, "frames arrive")

    def detections(self, now_s: float) -> Check:
        if self._error:
            return Check("detections", False, f"inference failed: {self._error}")
        overdue_s = self.usual_age_s + min(self.usual_age_s / 2, _MOST_OVERDUE_S)
        limit_s = min(max(overdue_s, _MIN_DETECTION_LIMIT_S), self._detection_limit_s)
        if now_s - self._captured_s <= limit_s:
            return Check("detections", True, f"at most {self.usual_age_s:.2f} s old")
        if not -_FUTURE_S < self._lateness_s < self._detection_limit_s:
            off = f"frame stamps are {self._lateness_s:+.0f} s behind the clock when processed"
            return Check("detections", False, off)
        stale = "no detections yet" if math.isinf(self._captured_s) else "detections are stale"
        return Check("detections", False, stale)

    def _note_timing(self, captured_s: float, now_s: float) -> None:
        if math.isfinite(self._captured_s):
            self._ages_s.append(now_s - self._captured_s)
            self._periods_s.append(captured_s - self._captured_s)
            # The second longest: a slow model alternates cheap frames with dear ones, whereas
            # one outage must not loosen the limit.
            self.usual_age_s = sorted(self._ages_s)[-2:][0]
            self.period_s = statistics.median_low(self._periods_s)
        self._captured_s = captured_s

    def _judge(self, sample: Array, sight: Sight | None, now_s: float) -> str:
        if int(sample.max()) - int(sample.min()) < _BLANK_RANGE:
            return "black" if sample.max() < 128 else "blank"
        if self._sample is None or not np.array_equal(sample, self._sample):
            self._sample, self._first_sight, self._changed_s = sample, sight, now_s
            return ""
        # A still scene may repeat exactly. It cannot once the camera has moved.
        if sight is None or self._first_sight is None:
            self._first_sight = sight
            return ""
        then, now = self._first_sight.camera, sight.camera
        turned = np.abs(then.ned_from_optical - now.ned_from_optical).max() > _MOVED_RAD
        moved = math.dist(then.position_ned_m, now.position_ned_m) > _MOVED_M
        return "frozen" if turned or moved else ""
