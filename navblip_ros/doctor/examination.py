"""Watch the link and the camera together, then judge everything."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, cast

from navblip_ros.autopilot.link import Link, open_link
from navblip_ros.autopilot.telemetry import Telemetry
from navblip_ros.doctor import camera, computer, delay, link
from navblip_ros.doctor.findings import Finding, skipped
from navblip_ros.errors import InputError, cause_of
from navblip_ros.messages.cdr import Header
from navblip_ros.messages.images import decode_camera_info
from navblip_ros.messages.inputs import TELEMETRY_INPUTS, Inputs
from navblip_ros.pilot import Pilot
from navblip_ros.settings import Settings

if TYPE_CHECKING:
    from navblip_ros.ros.doctor_checks import Probe

_POLL_S = 0.02


def examine(settings: Settings, namespace: str, seconds: float, wiggle: bool) -> Iterator[Finding]:
    ros = computer.check_ros()
    yield from (ros, computer.check_priority(), computer.check_gpu(settings))
    yield from computer.check_model(settings)
    with ExitStack() as stack:
        vehicle = _Vehicle(settings, stack)
        eyes = _Eyes(settings, vehicle.telemetry, namespace, stack) if ros.level != "fail" else None
        if eyes:
            eyes.watch(seconds)
            yield from camera.check_camera(eyes.log, settings)
        else:
            yield from skipped(camera.CHECKS, "needs ROS 2")
        yield from vehicle.findings(seconds)
        if eyes and settings.telemetry == "topics":
            yield _topic_telemetry(vehicle.telemetry, settings)
        if not wiggle:
            yield from skipped(
                (delay.NAME,), "needs a yaw wiggle", f"add --wiggle, and {delay.HOW}"
            )
        elif eyes is None or eyes.log.size_px is None:
            yield from skipped((delay.NAME,), "no usable frames")
        elif vehicle.armed:
            yield from skipped(
                (delay.NAME,), "the aircraft is armed", "disarm it before you touch it"
            )
        else:
            print(f"\nFor the next {delay.WIGGLE_S:.0f} s, {delay.HOW}.\n", file=sys.stderr)
            yield eyes.wiggle().finding(vehicle.telemetry)


def _topic_telemetry(telemetry: Telemetry, settings: Settings) -> Finding:
    if telemetry.attitude_at(time.time()) is None:
        fix = "start MAVROS, or set pose_topic; its stamps must be on this computer's clock"
        return Finding("telemetry topics", "fail", f"no current pose on {settings.pose_topic}", fix)
    return Finding("telemetry topics", "ok", f"poses arrive on {settings.pose_topic}")


class _Vehicle:
    """The link, served on a thread of its own so that frames do not delay its clock."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        self._log: link.LinkLog | None = None
        self._instead = skipped(
            link.CHECKS, "fcu_url is empty", "set it, or the node only observes"
        )
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._started_s = time.monotonic()
        self.telemetry = Telemetry(settings.max_telemetry_age_s)
        if not settings.fcu_url:
            return
        try:
            log = link.LinkLog(settings)
            pipe = stack.enter_context(closing(open_link(settings.fcu_url)))
        except (InputError, OSError) as error:
            fix = (
                "stop the node if it runs; check fcu_url; for a serial port, join the dialout group"
            )
            failed = Finding(link.CHECKS[0], "fail", cause_of(error), fix)
            self._instead = [failed, *skipped(link.CHECKS[1:], "no link")]
            return
        self._log, self.telemetry = log, log.autopilot.telemetry
        thread = threading.Thread(target=self._serve, args=(log, pipe), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(self._stop.set)

    @property
    def armed(self) -> bool:
        return self._log is not None and self._log.autopilot.status.armed

    def findings(self, seconds: float) -> list[Finding]:
        if self._log is None:
            return self._instead
        # An autopilot that is there but slow to answer gets longer.
        while (spent_s := time.monotonic() - self._started_s) < seconds or (
            self._log.autopilot.status.heard and not self._log.complete and spent_s < 3 * seconds
        ):
            time.sleep(_POLL_S)
        with self._lock:
            return list(self._log.findings(time.time()))

    def _serve(self, log: link.LinkLog, pipe: Link) -> None:
        while not self._stop.is_set():
            data = pipe.read(_POLL_S)
            with self._lock:
                for packet in log.exchange(data, time.time()):
                    pipe.write(packet)


class _Eyes:
    """The camera's topics, and the telemetry's where those are used."""

    def __init__(
        self, settings: Settings, telemetry: Telemetry, namespace: str, stack: ExitStack
    ) -> None:
        from navblip_ros.ros.doctor_checks import probing

        self._settings = settings
        self._inputs = Inputs(cast(Pilot, SimpleNamespace(settings=settings, telemetry=telemetry)))
        self._probe: Probe = stack.enter_context(
            probing(namespace, settings.image_topic, self._on_image)
        )
        self._wiggle: delay.Wiggle | None = None
        topics = self._inputs.topics()
        self.log = camera.CameraLog(self._probe.camera.topic, topics["camera_info_topic"])
        for name in topics.keys() & {"camera_info_topic", *TELEMETRY_INPUTS}:
            type_name = self._inputs.handlers[name][0]
            self._probe.subscribe(type_name, topics[name], partial(self._on_input, name))

    def watch(self, seconds: float) -> None:
        self._probe.spin(seconds, until=lambda: bool(self.log.stamps_s))
        # Frames that come while DDS is still matching are no measure of the camera.
        self._probe.spin(0.5)
        if self.log.stamps_s:
            self.log.stamps_s, self.log.arrivals_s = [], []
            self._probe.spin(seconds)
        self.log.publishers_reliable = self._probe.publishers_reliable()
        self.log.other_topics = self._probe.image_topics()

    def wiggle(self) -> delay.Wiggle:
        self._wiggle = delay.Wiggle(self._settings)
        self._probe.spin(delay.WIGGLE_S)
        return self._wiggle

    def _on_image(self, message: Any) -> None:
        now_s = time.time()
        self.log.arrivals_s.append(now_s)
        self.log.stamps_s.append(Header.of(message).stamp_ns / 1e9)
        if self._wiggle is None and self.log.size_px:
            return
        try:
            frame = self._inputs.frame(message, now_s)
        except InputError as error:
            self.log.decoding_error = str(error)
            return
        self.log.size_px = frame.image_bgr.shape[1], frame.image_bgr.shape[0]
        if self._wiggle is not None:
            self._wiggle.add(frame)

    def _on_input(self, name: str, message: Any) -> None:
        if name == "camera_info_topic":
            self.log.info_stamps_s.append(Header.of(message).stamp_ns / 1e9)
            self.log.intrinsics = decode_camera_info(message)
        with suppress(InputError):
            self._inputs.handlers[name][1](message, time.time())
