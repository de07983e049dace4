"""The threads that drive the core: one for frames, one for the link and the setpoints.

The core is entered under one lock, except for the engine's run: a slow frame never stalls a tick.
A third thread takes each frame's result into the core, as it needs a priority that the engine
must not have.
"""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from rclpy.serialization import serialize_message

from navblip_ros.autopilot.link import Link
from navblip_ros.errors import InputError
from navblip_ros.flight.mapping import Percept
from navblip_ros.flight.watch import Check
from navblip_ros.messages.cdr import Header
from navblip_ros.messages.inputs import Inputs
from navblip_ros.pilot import FrameResult, Pilot, TickResult
from navblip_ros.ros.outlets import Outlets
from navblip_ros.ros.priority import make_urgent
from navblip_ros.settings import Settings

if TYPE_CHECKING:
    from navblip_ros.replay.recorder import Call, Recorder

# Simulated time may pass at any speed, so it has to be polled.
_SIM_POLL_S = 0.004
_HAND_OVER_S = 3.5
_COMPLAINT_S = 3.0


class Driver:
    def __init__(
        self,
        pilot: Pilot,
        link: Link,
        outlets: Outlets,
        recorder: "Recorder | None",
        clock: Callable[[], float],
        simulated_time: bool,
    ) -> None:
        self.pilot, self.inputs = pilot, Inputs(pilot)
        self.crash = ""
        self._link, self._outlets, self._recorder = link, outlets, recorder
        self._clock, self._simulated_time = clock, simulated_time
        self._lock = threading.Lock()
        self._image_ready = threading.Condition()
        self._image: Any = None
        self._arrived = self._processed = 0
        self._real_time = False
        self._complaints: dict[str, tuple[float, str]] = {}
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._guarded, args=(loop,), daemon=True)
            for loop in (self._control_loop, self._perception_loop)
        ]

    def start(self) -> None:
        if self._recorder:
            self._recorder.parameters(self.pilot.settings, self._clock())
        for thread in self._threads:
            thread.start()

    def on_image(self, message: Any) -> None:
        now_s = self._clock()
        self.pilot.on_frame_arrival(now_s)
        self._note("frame_arrival", now_s)
        with self._image_ready:
            self._image = message
            self._arrived += 1
            self._image_ready.notify()

    def on_input(self, name: str, message: Any) -> None:
        type_name, handle = self.inputs.handlers[name]
        data = serialize_message(message) if self._recorder else b""
        with self._lock:
            now_s = self._clock()
            try:
                handle(message, now_s)
            except InputError as error:
                self._complaints[name] = time.monotonic(), str(error)
                return
            if self._recorder:
                self._recorder.input(name, type_name, data, now_s)

    def engage(self) -> tuple[bool, str]:
        with self._lock:
            now_s = self._clock()
            self._note("engage", now_s)
            return self.pilot.engage(now_s)

    def disengage(self, cause: str) -> tuple[bool, str]:
        with self._lock:
            now_s = self._clock()
            self._note("disengage", now_s, cause)
            answer = self.pilot.disengage(now_s, cause)
            self._flush(now_s)
        return answer

    def dismiss(self) -> tuple[bool, str]:
        with self._lock:
            now_s = self._clock()
            self._note("dismiss", now_s, 0)
            return self.pilot.dismiss(0, now_s)

    def reconfigure(self, settings: Settings) -> None:
        detector = self.pilot.detector.with_settings(settings)
        with self._lock:
            now_s = self._clock()
            self.pilot.reconfigure(settings, detector, now_s)
            if self._recorder:
                self._recorder.parameters(settings, now_s)

    def health(self) -> list[Check]:
        with self._lock:
            checks = self.pilot.health(self._clock())
            counts = f"{self._arrived} arrived, {self._processed} processed"
            checks.append(Check("frames", True, counts))
            scheduling = "real-time" if self._real_time else "ordinary, as RLIMIT_RTPRIO is too low"
            checks.append(Check("priority", True, scheduling))
            since_s = time.monotonic() - _COMPLAINT_S
            for name, (at_s, text) in self._complaints.items():
                if at_s > since_s:
                    checks.append(Check(name, False, text))
        if self._recorder:
            problem = self._recorder.problem
            checks.append(Check("recording", not problem, problem or str(self._recorder.path)))
        return checks

    def stop(self, cause: str) -> None:
        """Hand the aircraft back and wait for the autopilot to confirm it, then end the threads."""
        self.disengage(cause)
        deadline_s = time.monotonic() + _HAND_OVER_S
        control, perception = self._threads
        while control.is_alive() and time.monotonic() < deadline_s:
            if self.pilot.autopilot.settled:
                self._tick()
                break
            time.sleep(0.02)
        self._stopping.set()
        with self._image_ready:
            self._image_ready.notify()
        control.join()
        # A hung engine must not hang the shutdown.
        perception.join(timeout=3.0)

    def _guarded(self, loop: Callable[[], None]) -> None:
        try:
            loop()
        except Exception:
            self.crash = traceback.format_exc()

    def _control_loop(self) -> None:
        self._real_time = make_urgent()
        period_s = 1 / self.pilot.settings.control_rate_hz
        pace = self._clock if self._simulated_time else time.monotonic
        due_s = pace()
        while not self._stopping.is_set():
            wait_s = min(
                max(due_s - pace(), 0.0), _SIM_POLL_S if self._simulated_time else period_s
            )
            if data := self._link.read(wait_s):
                self._receive(data)
            late_s = pace() - due_s
            if not -2 * period_s < late_s < 0:
                due_s += period_s if 0 <= late_s < period_s else late_s + period_s
                self._tick()
                if self._outlets.wants_telemetry:
                    self._outlets.telemetry(self.pilot.telemetry.state_at(self._clock()))

    def _receive(self, data: bytes) -> None:
        with self._lock:
            now_s = self._clock()
            if self._recorder:
                self._recorder.mavlink_in(data, now_s)
            self.pilot.autopilot.receive(data, now_s)
            self._flush(now_s)

    def _tick(self) -> None:
        with self._lock:
            now_s = self._clock()
            result = self._locked_tick(now_s)
        self._outlets.tick(now_s, result)

    def _locked_tick(self, now_s: float) -> TickResult:
        self._note("tick", now_s)
        result = self.pilot.tick(now_s)
        self._flush(now_s)
        return result

    def _flush(self, now_s: float) -> None:
        packets = self.pilot.autopilot.take_outgoing(held_up_s=self._clock() - now_s)
        # One write, since the process may stall between two.
        if packets:
            self._link.write(b"".join(packets))
        if self._recorder:
            self._recorder.mavlink_out(packets, now_s)

    def _perception_loop(self) -> None:
        with ThreadPoolExecutor(1, "absorb", initializer=make_urgent) as absorber:
            while True:
                with self._image_ready:
                    self._image_ready.wait_for(lambda: self._image or self._stopping.is_set())
                    message, self._image = self._image, None
                if self._stopping.is_set():
                    return
                self._process(message, absorber)

    def _process(self, message: Any, absorber: ThreadPoolExecutor) -> None:
        now_s = self._clock()
        try:
            frame = self.inputs.frame(message, now_s)
            if self._recorder:
                type_name = f"sensor_msgs/msg/{type(message).__name__}"
                self._recorder.image(type_name, serialize_message(message), now_s)
            percept = self.pilot.perceive(frame, now_s)
        except Exception as error:  # a bad frame or a failing engine stops the aircraft, not us
            with self._lock:
                now_s, text = self._clock(), str(error) or repr(error)
                self._note("perception_error", now_s, text)
                self.pilot.on_perception_error(text, now_s)
            return
        if not self._stopping.is_set():
            now_s, result, ticked = absorber.submit(self._absorb, percept).result()
            self._outlets.frame(Header.of(message), frame, result)
            if ticked:
                self._outlets.tick(now_s, ticked)

    def _absorb(self, percept: Percept) -> tuple[float, FrameResult, TickResult | None]:
        with self._lock:
            now_s = self._clock()
            self._note("absorb", now_s)
            result = self.pilot.absorb(percept, now_s)
            self._processed += 1
            # New detections reach the wire now, not at the next period.
            return now_s, result, self._locked_tick(now_s) if self.pilot.autopilot.engaged else None

    def _note(self, name: "Call", now_s: float, argument: str | int | None = None) -> None:
        if self._recorder:
            self._recorder.call(name, now_s, argument)
