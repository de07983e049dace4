"""Talking with the ground station: text goes down, and dismissals of finds come up."""

import math
from collections import deque
from typing import Any

from navblip_ros.autopilot.wire import Wire, mavlink

DISMISS_FIND = mavlink.MAV_CMD_USER_1
_HEARD_WITHIN_S = 5.0
_CHUNK_BYTES = 50
_MAX_TEXT_BYTES = 4 * _CHUNK_BYTES - 1
# Beyond this a float32 parameter no longer holds a whole number exactly.
_MAX_TRACK_ID = 1 << 24


class GroundStation:
    def __init__(self, wire: Wire, us: tuple[int, int]) -> None:
        self.dismissals: deque[int] = deque(maxlen=100)
        self._wire = wire
        self._us = us
        self._long_texts = 0
        self._heard_s = -math.inf

    def note_heartbeat(self, message: Any, now_s: float) -> None:
        if message.type == mavlink.MAV_TYPE_GCS:
            self._heard_s = now_s

    def problem(self, now_s: float) -> str | None:
        """An autopilot forwards both ways or not at all, so silence means that we go unheard."""
        if abs(now_s - self._heard_s) <= _HEARD_WITHIN_S:
            return None
        return "none is heard, so finds may not reach one; on PX4, set MAV_1_FORWARD to 1"

    def send_text(self, text: str, warning: bool) -> None:
        severity = mavlink.MAV_SEVERITY_WARNING if warning else mavlink.MAV_SEVERITY_NOTICE
        # Ground stations decode each chunk alone, so none may split a character.
        data = text.encode("ascii", "replace")[:_MAX_TEXT_BYTES]
        if len(data) <= _CHUNK_BYTES:
            self._wire.mav.statustext_send(severity, data)
            return
        self._long_texts = self._long_texts % 0xFFFF + 1
        # A chunk that is not full, if need be an empty one, marks the end.
        for number, start in enumerate(range(0, len(data) + 1, _CHUNK_BYTES)):
            chunk = data[start : start + _CHUNK_BYTES]
            self._wire.mav.statustext_send(severity, chunk, self._long_texts, number)

    def on_command_long(self, message: Any, now_s: float) -> None:
        if (message.target_system, message.target_component) != self._us:
            return
        if message.command != DISMISS_FIND:
            result = mavlink.MAV_RESULT_UNSUPPORTED
        elif 0 <= message.param1 < _MAX_TRACK_ID and message.param1.is_integer():
            result = mavlink.MAV_RESULT_ACCEPTED
            # A repeat of "the latest find" after a lost answer would dismiss the one before.
            if message.param1 or not getattr(message, "confirmation", 0):
                self.dismissals.append(int(message.param1))
        else:
            result = mavlink.MAV_RESULT_DENIED
        sender = message.get_srcSystem(), message.get_srcComponent()
        self._wire.mav.command_ack_send(message.command, result, 0, 0, *sender)

    on_command_int = on_command_long
