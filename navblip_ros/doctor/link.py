"""Listen to the autopilot as the node would. Nothing here engages or sends a setpoint."""

from collections import deque
from collections.abc import Iterator

from navblip_ros.autopilot.failsafes import unsafe_setting
from navblip_ros.autopilot.preconditions import unread_settings
from navblip_ros.autopilot.vehicle import Autopilot
from navblip_ros.autopilot.wire import Wire, mavlink
from navblip_ros.doctor.findings import Finding, skipped
from navblip_ros.settings import Settings

CHECKS = ("MAVLink link", "clock offset", "failsafes", "ground station")
_WATCHED = {mavlink.MAVLINK_MSG_ID_ATTITUDE, mavlink.MAVLINK_MSG_ID_SYSTEM_TIME}
_MIN_ATTITUDE_HZ = 14.0
_MAX_UNCERTAINTY_S = 0.025
# Signed packets are refused from a minute on.
_MAX_DATE_ERROR_S = 30.0
_UNIX_2020_S = 1.58e9
_SET_IT = "set it in the ground station's parameter editor; the node will not engage until then"


class LinkLog:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.autopilot = Autopilot(settings)
        self._wire = Wire(settings.system_id, settings.component_id)
        self._attitudes_s: deque[float] = deque(maxlen=30)
        self._date_error_s: float | None = None

    def exchange(self, data: bytes, now_s: float) -> list[bytes]:
        """Take what has arrived, and give the heartbeats and questions to send."""
        self.autopilot.receive(data, now_s)
        self.autopilot.update(now_s)
        for message in self._wire.read(data, _WATCHED):
            if (message.get_srcSystem(), message.get_srcComponent()) != (
                self._settings.system_id,
                1,
            ):
                continue
            if message.get_msgId() == mavlink.MAVLINK_MSG_ID_ATTITUDE:
                self._attitudes_s.append(now_s)
            elif message.time_unix_usec / 1e6 > _UNIX_2020_S:
                self._date_error_s = now_s - message.time_unix_usec / 1e6
        return self.autopilot.take_outgoing()

    @property
    def complete(self) -> bool:
        status = self.autopilot.status
        answered = status.firmware is not None and not unread_settings(status, status.firmware)
        return answered and self.autopilot.clock.synchronised

    def findings(self, now_s: float) -> Iterator[Finding]:
        yield self._link(now_s)
        if self.autopilot.status.firmware is None:
            yield from skipped(CHECKS[1:], "no autopilot")
        else:
            yield from (self._clock(), self._failsafes(), self._ground_station(now_s))

    def _link(self, now_s: float) -> Finding:
        status, name, url = self.autopilot.status, "MAVLink link", self._settings.fcu_url
        if (problem := self.autopilot.link_problem(now_s)) or status.firmware is None:
            fix = (
                "check fcu_url, the wiring, the baud rate, system_id and signing_key_file, and "
                "that the port speaks MAVLink 2 (PX4: MAV_1_CONFIG; ArduPilot: SERIALn_PROTOCOL 2)"
            )
            return Finding(name, "fail", f"{url}: {problem}", fix)
        times_s = self._attitudes_s
        rate_hz = (len(times_s) - 1) / max(times_s[-1] - times_s[0], 1e-3) if times_s else 0.0
        version = ".".join(map(str, status.version))
        text = f"{status.firmware.name} {version} in {status.mode}; attitude at {rate_hz:.0f} Hz"
        if rate_hz < _MIN_ATTITUDE_HZ:
            fix = "raise the port's baud rate to 921600 (PX4: also set MAV_1_MODE to Onboard)"
            return Finding(name, "warn", text, fix)
        return Finding(name, "ok", text)

    def _clock(self) -> Finding:
        clock, name = self.autopilot.clock, "clock offset"
        if not clock.synchronised:
            fix = (
                "check the wire from this computer to the autopilot, and that routers pass TIMESYNC"
            )
            return Finding(name, "warn", "the autopilot does not answer TIMESYNC", fix)
        within_ms = 1e3 * clock.uncertainty_s
        text = f"{clock.offset_s:+.3f} s from the autopilot's uptime, within {within_ms:.0f} ms"
        if clock.uncertainty_s > _MAX_UNCERTAINTY_S:
            return Finding(
                name, "warn", text, "use a wired link at 921600 baud or more, not a radio"
            )
        if abs(self._date_error_s or 0.0) > _MAX_DATE_ERROR_S:
            text = f"this computer's date is {self._date_error_s:+.0f} s from the autopilot's"
            return Finding(
                name, "warn", text, "set it (chrony or a clock battery) before the node starts"
            )
        return Finding(name, "ok", text)

    def _failsafes(self) -> Finding:
        status, name = self.autopilot.status, "failsafes"
        assert status.firmware is not None
        if unread := unread_settings(status, status.firmware):
            fix = "check the wire from this computer to the autopilot, or give --seconds more"
            return Finding(name, "fail", unread, fix)
        known = status.firmware, status.version, status.parameters
        if unsafe := unsafe_setting(*known, sticks=True):
            return Finding(name, "fail", unsafe, _SET_IT)
        if unsafe := unsafe_setting(*known, sticks=False):
            return Finding(name, "warn", unsafe, "set that, or fly only with the RC transmitter on")
        needed = status.firmware.needed_parameters
        return Finding(name, "ok", ", ".join(f"{p} {status.parameters[p]:g}" for p in needed))

    def _ground_station(self, now_s: float) -> Finding:
        name = "ground station"
        if problem := self.autopilot.ground.problem(now_s):
            fix = "connect one, and have the autopilot forward on both its port and ours"
            return Finding(name, "warn", problem, fix)
        return Finding(name, "ok", "its heartbeat comes through the link")
