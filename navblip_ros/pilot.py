"""The core that the node, replay and the simulator all call. It reads no clock and no socket."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from navblip_ros.autopilot.vehicle import Autopilot
from navblip_ros.flight.finds import Finds
from navblip_ros.flight.head import Steering, load_head
from navblip_ros.flight.mapping import Mapper, Percept
from navblip_ros.flight.mission import MIN_ENGAGE_HEIGHT_M, Mission
from navblip_ros.flight.mount import gimbal_angles_rad
from navblip_ros.flight.notices import Notices
from navblip_ros.flight.situation import Situation
from navblip_ros.flight.store import Store
from navblip_ros.flight.watch import Check, telemetry_check
from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import WEATHERS
from navblip_ros.perception.detector import Detector
from navblip_ros.perception.tracks import Tracks
from navblip_ros.settings import Settings
from navblip_ros.state import Command, Detections, Event, Frame, Obstacles, VehicleState

GIVE_UP_S = 10.0  # of stale input; after that nobody expects the aircraft to move off again
_CLOCK_JUMP_S = 2.0


@dataclass(frozen=True)
class FrameResult:
    stamp_s: float
    detections: Detections
    track_ids: Array  # one for each detection; -1 for none
    tracks: Tracks


@dataclass(frozen=True)
class TickResult:
    command: Command | None  # None unless engaged
    tracks: Tracks
    events: list[Event]


class Pilot:
    """`perceive` and `on_frame_arrival` suit any thread; the rest need one at a time."""

    def __init__(
        self,
        settings: Settings,
        detector: Detector,
        *,
        store: bool = True,
        steering: Steering | None = None,
    ) -> None:
        """With `store` off nothing is written. `steering` stands in for the navigation head."""
        self.settings, self.detector = settings, detector
        self.autopilot = Autopilot(settings)
        self.telemetry = self.autopilot.telemetry
        self._mapper = Mapper(settings, self.telemetry)
        self._store = Store(Path(settings.finds_folder).expanduser()) if store else None
        self.finds = Finds(self._store)
        steering = steering or load_head(settings)
        self.mission = Mission(settings, detector.labels, steering, self.finds, self._store)
        self._notices = Notices(self.autopilot)
        self._tick_s = self._healthy_s = math.nan
        self._resets = 0

    @property
    def status(self) -> str:
        return self.mission.intent.status

    @property
    def target_id(self) -> int | None:
        return self.mission.target_id

    def on_frame(self, frame: Frame, now_s: float) -> FrameResult:
        self.on_frame_arrival(now_s)
        return self.absorb(self.perceive(frame, now_s), now_s)

    def on_frame_arrival(self, now_s: float) -> None:
        """For every frame, also one that is dropped: it tells a slow model from a dead camera."""
        self._mapper.watch.arrived_s = now_s

    def perceive(self, frame: Frame, now_s: float) -> Percept:
        return self.prepare(frame)()

    def prepare(self, frame: Frame) -> Callable[[], Percept]:
        """Read the core's state now. The result runs the engine, and touches the core no more."""
        return self._mapper.prepare(frame, self.detector)

    def absorb(self, percept: Percept, now_s: float) -> FrameResult:
        track_ids, tracks, sight = self._mapper.absorb(percept, self.target_id, now_s)
        detections, track_ids = percept.detections.vouched_for(track_ids)
        if sight is not None and (sight.camera.height_m or 0.0) >= MIN_ENGAGE_HEIGHT_M:
            threshold = self.detector.least_score
            image_bgr, searching = percept.frame.image_bgr, self.mission.searching
            for event in self.finds.update(tracks, image_bgr, threshold, near_only=searching):
                self._notices.tell(event)
            self.mission.note_seen(sight, detections)
        return FrameResult(percept.frame.stamp_s, detections, track_ids, tracks)

    def on_perception_error(self, text: str, now_s: float) -> None:
        self._mapper.watch.on_error(text)

    def on_obstacles(self, obstacles: Obstacles) -> None:
        self.mission.hazards.add(obstacles, self.telemetry.state_at(obstacles.stamp_s))

    def on_weather(self, name: str) -> None:
        """A name that the network does not know counts as unknown."""
        self._mapper.weather = name if name in WEATHERS else "unknown"

    def tick(self, now_s: float) -> TickResult:
        self._notice_clock_jump(now_s)
        events = self.autopilot.update(now_s)
        for obstacles in self.autopilot.take_obstacles():
            self.on_obstacles(obstacles)
        for track_id in self.autopilot.take_dismissals():
            self.dismiss(track_id, now_s)
        if self.autopilot.take_engage_request():
            self.engage(now_s)
        state = self.telemetry.state_at(now_s)
        self._notice_reset(state.resets, now_s)
        tracks = self._mapper.advance(state)
        command = self._fly(state, tracks) if self.autopilot.engaged else None
        if self.mission.active and not self.autopilot.engaged:
            self.mission.end(now_s)
            command = None
        return TickResult(command, tracks, events + self._notices.take(now_s))

    def engage(self, now_s: float) -> tuple[bool, str]:
        if self.autopilot.engaged:
            return True, "already engaged"
        self.mission.hazards.forget_silent(now_s)
        situation = self.situation(now_s)
        reason = self.autopilot.refusal(now_s) or self._problem(self.telemetry.state_at(now_s))
        if reason is None and situation is not None:
            reason = self.mission.refusal(situation)
            if reason is None:
                self.mission.start(situation)
                self._healthy_s = now_s
                return self.autopilot.engage(now_s)
        reason = reason or "no usable camera frame yet"
        self._notices.tell(Event(now_s, "refused", f"not engaged: {reason}", warning=True))
        return False, reason

    def disengage(self, now_s: float, cause: str) -> tuple[bool, str]:
        if not self.autopilot.engaged:
            return True, "not engaged"
        self.autopilot.release(now_s, cause)
        self.mission.end(now_s)
        return True, f"disengaged: {cause}"

    def dismiss(self, track_id: int, now_s: float) -> tuple[bool, str]:
        """0 means the latest find."""
        find_id = self.finds.dismiss(track_id)
        text = f"there is no find #{track_id}" if find_id is None else f"find #{find_id} dismissed"
        self._notices.tell(Event(now_s, "dismissed", text, warning=find_id is None))
        return find_id is not None, text

    def reconfigure(self, settings: Settings, detector: Detector, now_s: float) -> None:
        """Take new live settings, or raise InputError and keep the old."""
        self.mission.reconfigure(settings, detector.labels, self.situation(now_s))
        if settings.weather != self.settings.weather:
            self.on_weather(settings.weather)
        self.settings, self.detector = settings, detector

    def situation(self, now_s: float) -> Situation | None:
        """None without telemetry, or before the first usable frame."""
        state = self.telemetry.state_at(now_s)
        self._notice_reset(state.resets, now_s)
        return self._mapper.situation(state, self._mapper.advance(state))

    def health(self, now_s: float) -> list[Check]:
        linked = bool(self.settings.fcu_url)
        link = self.autopilot.link_problem(now_s) if linked else None
        unheard = self.autopilot.ground.problem(now_s) if linked else None
        return [
            *self._inputs(self.telemetry.state_at(now_s)),
            Check("link", link is None, link or ("up" if linked else "none set")),
            Check("ground station", unheard is None, unheard or ("heard" if linked else "no link")),
            self._mapper.ground_check(),
            Check("camera delay", True, f"{self._mapper.camera_delay_s:.2f} s"),
            *([self._store.check()] if self._store else []),
            Check("control", not self.mission.intent.warning, self.status),
        ]

    def close(self) -> None:
        self.mission.end(self._tick_s)
        if self._store is not None:
            self._store.close()

    def _fly(self, state: VehicleState, tracks: Tracks) -> Command:
        now_s, before = state.stamp_s, self.status
        situation, problem = self._mapper.situation(state, tracks), self._problem(state)
        command = self.mission.command(situation, problem, now_s)
        self.autopilot.send_command(command, now_s)
        intent = self.mission.intent
        if intent.status != before:
            kind = "stale" if problem else "target"
            self._notices.tell(Event(now_s, kind, intent.status, intent.warning))
        if problem is None:
            self._healthy_s = now_s
        elif now_s - self._healthy_s > GIVE_UP_S:
            self.disengage(now_s, problem)
        if situation is not None and self.autopilot.gimbal_is_ours:
            angles_rad = gimbal_angles_rad(situation, intent, self.settings)
            self.autopilot.point_gimbal(*angles_rad, now_s)
        return command

    def _inputs(self, state: VehicleState) -> list[Check]:
        watch, now_s = self._mapper.watch, state.stamp_s
        return [
            telemetry_check(state, self._mapper.mount.has_gimbal),
            watch.camera(now_s),
            watch.detections(now_s),
            self.mission.hazards.check(now_s),
        ]

    def _problem(self, state: VehicleState) -> str | None:
        return next((check.text for check in self._inputs(state) if not check.ok), None)

    def _notice_clock_jump(self, now_s: float) -> None:
        step_s, self._tick_s = now_s - self._tick_s, now_s
        if step_s < -0.1 or step_s > _CLOCK_JUMP_S:
            self._mapper.watch.reset()
            self._start_afresh(now_s, f"the clock jumped by {step_s:+.1f} s")

    def _notice_reset(self, resets: int, now_s: float) -> None:
        if resets != self._resets:
            self._resets = resets
            self.finds.forget_places()
            self._start_afresh(now_s, "the position estimate or its clock jumped")

    def _start_afresh(self, now_s: float, cause: str) -> None:
        self.disengage(now_s, cause)
        self._mapper.reset()
