"""Join frames with telemetry: what the detector is told, and the map that its boxes make."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from navblip_ros.autopilot.telemetry import Telemetry, heading_rad
from navblip_ros.flight.mount import Mount
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.flight.situation import Situation
from navblip_ros.flight.watch import Check, Watch, sample_pixels
from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import Metadata
from navblip_ros.perception.detector import Detector
from navblip_ros.perception.locating import DELAY_ERROR_S, Sight
from navblip_ros.perception.terrain import GroundEstimator
from navblip_ros.perception.terrain_file import TerrainFile
from navblip_ros.perception.tracking import Tracker, in_regions
from navblip_ros.perception.tracks import Tracks, predicted_positions
from navblip_ros.state import Detections, Frame, VehicleState

_FOCUS_MISSES = 2
_SCENE_MEMORY_S = 0.5
_RANGE_PERIOD_S = 0.2
_RISE_MEMORY_S = 1.0


@dataclass(frozen=True)
class Percept:
    """One frame after the engine has run."""

    frame: Frame
    captured_s: float
    intrinsics: Intrinsics
    metadata: Metadata
    detections: Detections
    sample: Array
    frames_per_sweep: int


class Mapper:
    def __init__(self, settings: FlightSettings, telemetry: Telemetry) -> None:
        self._settings, self._telemetry = settings, telemetry
        self.mount = Mount(settings)
        path = settings.terrain_file
        terrain = TerrainFile(Path(path).expanduser()) if path else None
        self._terrain = GroundEstimator(terrain, settings.flat_ground)
        self._tracker = Tracker()
        self.watch = Watch(settings)
        self.weather: str = settings.weather
        self._latest: Percept | None = None
        self._scene = Detections().scene
        self._target: Tracks | None = None
        self._floor_rise_m = 0.0

    def reset(self) -> None:
        """The local frame has moved, so nothing on the map is where it was."""
        self._tracker.clear()
        self._terrain.reset()
        self._target, self._floor_rise_m = None, 0.0

    def prepare(self, frame: Frame, detector: Detector) -> Callable[[], Percept]:
        """Reads only what is immutable or replaced whole, so it may run on another thread."""
        height_px, width_px = frame.image_bgr.shape[:2]
        fov_deg = self._settings.camera_fov_deg
        intrinsics = frame.intrinsics or Intrinsics.from_fov(width_px, height_px, fov_deg)
        captured_s = frame.stamp_s - self._settings.camera_delay_s
        state = self._telemetry.state_at(captured_s)
        camera = self.mount.camera(state, intrinsics, self._terrain.ground)
        metadata = Metadata(
            camera.height_m if camera else None,
            camera.view_angle_deg if camera else None,
            self._known_weather(),
        )
        focus_xyxy, label = _focus(self._target, camera, captured_s)

        def run() -> Percept:
            detections = detector.detect(
                frame.image_bgr,
                metadata,
                camera,
                focus_xyxy=focus_xyxy,
                target_label=label,
                with_faint=True,
            )
            sample = sample_pixels(frame.image_bgr)
            sweep = detector.frames_per_sweep
            return Percept(frame, captured_s, intrinsics, metadata, detections, sample, sweep)

        return run

    def absorb(
        self, percept: Percept, target_id: int | None, now_s: float
    ) -> tuple[Array, Tracks, Sight | None]:
        """Each detection's track id, the tracks, and the sight if the frame was fit to map."""
        detections, captured_s = percept.detections, percept.captured_s
        # Asked again, because telemetry from after the exposure has come in since.
        state = self._telemetry.state_at(captured_s - self._tracker.delay.extra_s)
        earlier = self._telemetry.state_at(state.stamp_s - DELAY_ERROR_S)
        if self._terrain.ground is None:
            self._terrain.update(state, earlier)
        sight = self.mount.sight(
            captured_s, state, earlier, percept.intrinsics, self._terrain.ground
        )
        if not math.isfinite(
            detections.boxes_xyxy.sum() + detections.scores.sum() + detections.scene.sum()
        ):
            self.watch.on_error("its output is not finite")
            sight = None
        elif self.watch.on_result(captured_s, percept.sample, sight, now_s):
            self._remember(percept)
        else:
            sight = None
        if sight is None:
            return np.full(len(detections.labels), -1), Tracks.none(), None
        track_ids = self._tracker.update(detections, sight, target_id)
        tracks = self._tracker.tracks(captured_s, state.origin)
        self._target = None if target_id is None else tracks.only(tracks.ids == target_id)
        self._note_rise(sight)
        return track_ids, tracks, sight

    def advance(self, state: VehicleState) -> Tracks:
        ranging = state.rangefinder_height_m is not None
        earlier = self._telemetry.state_at(state.stamp_s - _RANGE_PERIOD_S) if ranging else state
        self._terrain.update(state, earlier)
        return self._tracker.tracks(state.stamp_s, state.origin)

    def situation(self, state: VehicleState, tracks: Tracks) -> Situation | None:
        position, velocity = state.position_ned_m, state.velocity_ned_m_s
        ground, percept = self._terrain.ground, self._latest
        if position is None or velocity is None or state.ned_from_frd is None:
            return None
        if ground is None or percept is None:
            return None
        has_gimbal = self.mount.has_gimbal
        height_m = ground.height_m(position)
        return Situation(
            state.stamp_s,
            position,
            velocity,
            heading_rad(state.ned_from_frd) + (0.0 if has_gimbal else self.mount.yaw_rad),
            ground,
            height_m,
            state.origin,
            tracks,
            self._scene,
            Metadata(height_m, percept.metadata.view_angle_deg, self._known_weather()),
            percept.intrinsics,
            has_gimbal,
            self.mount.ned_from_optical(state),
            self.watch.usual_age_s,
            self.watch.period_s * percept.frames_per_sweep,
            self._floor_rise_m,
        )

    @property
    def camera_delay_s(self) -> float:
        """The stated delay, as corrected in flight."""
        return self._settings.camera_delay_s + self._tracker.delay.extra_s

    def ground_check(self) -> Check:
        ground = self._terrain.ground
        if ground is None:
            return Check("ground", False, "no position, so no height above the ground")
        if self._settings.terrain_file and ground.relief is None:
            return Check("ground", False, "no fix, or the terrain file does not cover this place")
        return Check("ground", True, ground.source if ground.known else "assumed to be level")

    def _note_rise(self, sight: Sight) -> None:
        """With nothing to measure the ground, a target that looks too big is on higher ground."""
        if self._target is None or sight.ground.known:
            self._floor_rise_m = 0.0
            return
        for row in self._target.rows[self._target.seen_s == sight.stamp_s]:
            feet_down_m = row["position"][2] + row["nearer"][2] + row["lift"]
            rise_m = float(sight.ground.down_m(row["position"][:2]) - feet_down_m)
            room_m = self._settings.max_height_m - self._settings.floor_m - 2.0
            weight = 1 - math.exp(-self.watch.period_s / _RISE_MEMORY_S)
            self._floor_rise_m += weight * (min(max(rise_m, 0.0), room_m) - self._floor_rise_m)

    def _known_weather(self) -> str | None:
        weather = self.weather
        return None if weather == "unknown" else weather

    def _remember(self, percept: Percept) -> None:
        since_s = math.inf if self._latest is None else percept.captured_s - self._latest.captured_s
        weight = 1 - math.exp(-abs(since_s) / _SCENE_MEMORY_S)
        self._scene = self._scene + weight * (percept.detections.scene - self._scene)
        self._latest = percept


def _focus(
    target: Tracks | None, camera: CameraPose | None, stamp_s: float
) -> tuple[Array | None, str | None]:
    """Where the locked target should be in this frame, unless it has been missing there."""
    if target is None or not len(target):
        return None, None
    row = target.rows[0]
    if camera is None or row["misses"] >= _FOCUS_MISSES:
        return None, target.labels[0]
    centre_px = camera.project(predicted_positions(target.rows, stamp_s)[0] - (0, 0, row["lift"]))
    size_px = camera.intrinsics.width_px, camera.intrinsics.height_px
    if not in_regions(centre_px, None, *size_px):
        return None, target.labels[0]
    return np.concatenate(
        [centre_px - row["size_px"] / 2, centre_px + row["size_px"] / 2]
    ), target.labels[0]
