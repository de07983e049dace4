"""The autopilot as the core sees it: bytes in, bytes out, and no clock or socket of its own."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from navblip_ros.autopilot import preconditions
from navblip_ros.autopilot.clock import VehicleClock
from navblip_ros.autopilot.control import Control, Phase
from navblip_ros.autopilot.firmware import ARDUCOPTER
from navblip_ros.autopilot.gimbal import RC_OPTIONS, Gimbal
from navblip_ros.autopilot.ground import GroundStation
from navblip_ros.autopilot.requests import Requests
from navblip_ros.autopilot.sensors import Sensors
from navblip_ros.autopilot.settings import AutopilotSettings
from navblip_ros.autopilot.status import Status
from navblip_ros.autopilot.sticks import Sticks
from navblip_ros.autopilot.telemetry import Telemetry, heading_rad
from navblip_ros.autopilot.timer import Timer
from navblip_ros.autopilot.wire import Wire, handlers_of, mavlink, message_id_of, read_signing_key
from navblip_ros.geometry.frames import wrap_rad
from navblip_ros.state import Command, Event, Obstacles

_AUTOPILOT = mavlink.MAV_COMP_ID_AUTOPILOT1
_MAX_MODE_AGE_S = 3.0
_MAX_HELD_UP_S = 0.15
_STEERING = {
    mavlink.MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED,
    mavlink.MAVLINK_MSG_ID_COMMAND_LONG,
}
_FROM_ANY_SYSTEM = {mavlink.MAVLINK_MSG_ID_COMMAND_LONG, mavlink.MAVLINK_MSG_ID_COMMAND_INT}
_FROM_ANY_COMPONENT = {
    mavlink.MAVLINK_MSG_ID_DISTANCE_SENSOR,
    mavlink.MAVLINK_MSG_ID_OBSTACLE_DISTANCE,
    mavlink.MAVLINK_MSG_ID_GIMBAL_DEVICE_ATTITUDE_STATUS,
    mavlink.MAVLINK_MSG_ID_GIMBAL_MANAGER_STATUS,
}
_ABOUT_CONTROL = {
    mavlink.MAVLINK_MSG_ID_HEARTBEAT,
    mavlink.MAVLINK_MSG_ID_CURRENT_MODE,
    mavlink.MAVLINK_MSG_ID_MANUAL_CONTROL,
    mavlink.MAVLINK_MSG_ID_RC_CHANNELS,
}


class Autopilot:
    """The events that `update` returns have been sent to the ground station already."""

    def __init__(self, settings: AutopilotSettings) -> None:
        key_file = settings.signing_key_file
        key = read_signing_key(Path(key_file).expanduser()) if key_file else None
        self._settings = settings
        self._us = settings.system_id, settings.component_id
        self._target = settings.system_id, _AUTOPILOT
        self._wire = Wire(*self._us, key)
        self.telemetry = Telemetry(settings.max_telemetry_age_s)
        self.status = Status()
        self.clock = VehicleClock(settings.component_id)
        linked_telemetry = self.telemetry if settings.telemetry == "mavlink" else Telemetry()
        self._sensors = Sensors(linked_telemetry, self.clock)
        self._sticks = Sticks(self.status, settings.engage_channel)
        self._gimbal = Gimbal(self._wire, self._us)
        self.ground = GroundStation(self._wire, self._us)
        self._requests = Requests(self._wire, self._target, self.status, settings.telemetry_rate_hz)
        self._handlers = handlers_of(
            self,
            self.status,
            self._sensors,
            self._sticks,
            self._gimbal,
            self.ground,
            self._requests,
        )
        self._control: Control | None = None
        self._events: list[Event] = []
        self._other_vehicle: int | None = None
        self._engage_requested = self._told_of_gimbal = False
        self._now_s = 0.0
        self._heartbeat, self._timesync, self._restart = Timer(1.0), Timer(0.5), Timer(5.0)

    @property
    def engaged(self) -> bool:
        return self._control is not None and self._control.engaged

    @property
    def settled(self) -> bool:
        return self._control is None or self._control.phase is not Phase.HANDING_OVER

    @property
    def parameters(self) -> Mapping[str, float]:
        return self.status.parameters

    @property
    def has_gimbal(self) -> bool:
        return self._gimbal.present(self._now_s)

    @property
    def gimbal_is_ours(self) -> bool:
        """False once the operator has taken it, until the next engagement."""
        return self.has_gimbal and not self._gimbal.yielded

    def receive(self, data: bytes, now_s: float) -> None:
        for message in self._wire.read(data, self._handlers):
            header = message.get_header()
            from_vehicle = header.srcSystem == self._settings.system_id and (
                header.srcComponent == _AUTOPILOT or header.msgId in _FROM_ANY_COMPONENT
            )
            if from_vehicle or header.msgId in _FROM_ANY_SYSTEM:
                self._handlers[header.msgId](message, now_s)
                if header.msgId in _ABOUT_CONTROL:
                    self._yield_to_pilot(now_s)
            elif header.srcComponent == _AUTOPILOT:
                self._other_vehicle = header.srcSystem
            elif header.msgId == mavlink.MAVLINK_MSG_ID_HEARTBEAT:
                self.ground.note_heartbeat(message, now_s)

    def on_timesync(self, message: Any, now_s: float) -> None:
        if message.tc1:
            self.clock.on_answer(message.ts1, message.tc1, now_s)

    def update(self, now_s: float) -> list[Event]:
        self._now_s = now_s
        self._keep_link_up(now_s)
        if self._control:
            self._check_fitness(self._control, now_s)
            self._control.update(self._link_is_current(now_s), now_s)
        self._watch_gimbal(now_s)
        events, self._events = self._events, []
        return events

    def link_problem(self, now_s: float) -> str | None:
        """Why there is no current word from a vehicle that we can fly, or None."""
        if not self.status.heard:
            if self._wire.badly_signed:
                return "the link's messages are not signed with the key in signing_key_file"
            other = f", only from system {self._other_vehicle}" if self._other_vehicle else ""
            return f"no heartbeat from system {self._settings.system_id}{other}"
        if self.status.firmware is None:
            return "the vehicle is not a PX4 or ArduPilot multirotor"
        return None if self._link_is_current(now_s) else "MAVLink telemetry is late or lost"

    def refusal(self, now_s: float) -> str | None:
        status, firmware = self.status, self.status.firmware
        if (problem := self.link_problem(now_s)) or firmware is None or self.engaged:
            return problem
        stick = self._sticks.off_centre(now_s)
        return (
            preconditions.unread_settings(status, firmware)
            or (None if self._requests.streams_answered else "the streams are not yet set up")
            or (None if self.settled else "the last hand-over is not yet confirmed")
            or preconditions.unfit_to_fly(
                status, firmware, self._settings, self._sticks.live(now_s)
            )
            or preconditions.wrong_mode(status, firmware)
            # Any hand-over goes to the sticks, and a low throttle would bring the aircraft down.
            or (f"the {stick} stick is not centred" if stick else None)
        )

    def engage(self, now_s: float) -> tuple[bool, str]:
        if self.engaged:
            return True, "already engaged"
        firmware = self.status.firmware
        if (reason := self.refusal(now_s)) or firmware is None:
            return False, str(reason)
        self._sticks.note_rest(now_s)
        self._control = Control(self._wire, self._target, self.status, firmware, self._tell, now_s)
        return True, f"entering {firmware.offboard}"

    def release(self, now_s: float, cause: str) -> None:
        """Our own disengagement: stop, ask for Hold while still in offboard, and confirm it."""
        if self._control and self.engaged:
            self._control.hand_over(self._control.firmware.hold, cause, now_s)
            self._control.update(self._link_is_current(now_s), now_s)

    def send_command(self, command: Command, now_s: float) -> None:
        if self._control:
            self._check_link(self._control, now_s)
        if self._control and self.engaged:
            values = [*command.velocity_ned_m_s.tolist(), command.yaw_rate_rad_s]
            if all(abs(value) < 1e3 for value in values):
                self._control.send_setpoint(values[:3], values[3], now_s)
            else:
                self._control.stop(now_s)

    def point_gimbal(self, pitch_rad: float, yaw_ned_rad: float, now_s: float) -> None:
        """Pitch is negative below the horizon. Nothing moves unless the node is engaged."""
        ned_from_frd = self.telemetry.attitude_at(now_s)
        if self.engaged and ned_from_frd is not None and math.isfinite(pitch_rad + yaw_ned_rad):
            self._gimbal.point(pitch_rad, wrap_rad(yaw_ned_rad - heading_rad(ned_from_frd)), now_s)

    def send_text(self, text: str, warning: bool = False) -> None:
        self.ground.send_text(text, warning)

    def take_outgoing(self, held_up_s: float = 0.0) -> list[bytes]:
        """A caller with a real clock says how far that has moved since the `now_s` it last gave.

        A stall may strike in mid-tick, and its one late setpoint would cancel the failsafe.
        """
        packets = self._wire.take_outgoing()
        if held_up_s > _MAX_HELD_UP_S:
            return [packet for packet in packets if message_id_of(packet) not in _STEERING]
        return packets

    def take_engage_request(self) -> bool:
        requested, self._engage_requested = self._engage_requested, False
        return requested

    def take_obstacles(self) -> list[Obstacles]:
        return [self._sensors.obstacles.popleft() for _ in range(len(self._sensors.obstacles))]

    def take_dismissals(self) -> list[int]:
        """Track ids; 0 stands for the latest find."""
        return [self.ground.dismissals.popleft() for _ in range(len(self.ground.dismissals))]

    def _tell(self, event: Event) -> None:
        self._events.append(event)
        self.send_text(f"NavBLIP: {event.text}", event.warning)

    def _link_is_current(self, now_s: float) -> bool:
        return (
            abs(now_s - self._sensors.latest_s) <= self._settings.max_telemetry_age_s
            and abs(now_s - self.status.mode_s) <= _MAX_MODE_AGE_S
        )

    def _keep_link_up(self, now_s: float) -> None:
        self._wire.set_signing_time(now_s)
        if self._heartbeat.due(now_s):
            kind = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
            self._wire.mav.heartbeat_send(*kind, 0, 0, mavlink.MAV_STATE_ACTIVE)
        if self.status.heard and self._timesync.due(now_s):
            self._wire.mav.timesync_send(0, self.clock.question_ns(now_s))
        silent = abs(now_s - self._sensors.latest_s) > _MAX_MODE_AGE_S
        if silent and self._requests.streams_answered and self._restart.due(now_s):
            self._requests.start_over()
        watches_rc = self.status.firmware is ARDUCOPTER and self.has_gimbal
        self._requests.update(now_s, tuple(RC_OPTIONS.values()) if watches_rc else ())

    def _yield_to_pilot(self, now_s: float) -> None:
        flipped_to = self._sticks.take_flip()
        if flipped_to is not None:
            self._engage_requested = flipped_to and self._link_is_current(now_s)
        control = self._control
        if control is None:
            return
        control.on_status(now_s)
        if control.engaged:
            if stick := self._sticks.moved(self._settings.stick_threshold, now_s):
                control.hand_over(control.firmware.position, f"{stick} stick moved", now_s)
            elif flipped_to is False:
                control.hand_over(control.firmware.hold, "RC switch off", now_s)
            if not control.engaged:
                control.update(self._link_is_current(now_s), now_s)

    def _check_link(self, control: Control, now_s: float) -> None:
        control.notice_lapse(now_s)
        late = abs(now_s - self._sensors.latest_s) > control.lapse_s
        if late or abs(now_s - self.status.mode_s) > _MAX_MODE_AGE_S:
            control.fall_silent("telemetry lost or late", now_s)

    def _check_fitness(self, control: Control, now_s: float) -> None:
        self._check_link(control, now_s)
        if control.engaged:
            live = self._sticks.live(now_s)
            cause = preconditions.unfit_to_fly(self.status, control.firmware, self._settings, live)
            if cause:
                # The same cause may be starting the autopilot's own failsafe at this moment.
                control.hand_over(control.firmware.hold, cause, now_s, doubt_mode=True)

    def _watch_gimbal(self, now_s: float) -> None:
        if not self.engaged:
            self._gimbal.let_go(say_so=self._control is not None and self._control.handed_over)
        elif self.status.firmware is ARDUCOPTER:
            self._gimbal.watch_rc(self._sticks.channels_us, self.parameters)
        if self._gimbal.yielded and not self._told_of_gimbal:
            self._tell(Event(now_s, "gimbal", "The operator has the gimbal"))
        self._told_of_gimbal = self._gimbal.yielded
