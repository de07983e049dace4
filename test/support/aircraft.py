"""The stand-in autopilot on a real socket and the wall clock, with a listener beside it."""

import socket
import struct
import time
from contextlib import contextmanager, suppress

from pymavlink.dialects.v20 import common as mavlink
from support.ports import free_port
from support.ros import repeating

from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.sim.scene import demo_scene
from navblip_ros.sim.world import SimCamera, World, WorldOptions

LENS = Intrinsics.from_fov(640, 360, 70.0)
SO_TIMESTAMPNS = 35


class Aircraft:
    def __init__(self, radio, **options):
        self._radio, self._node = radio, ("127.0.0.1", free_port())
        self.fcu_url = f"udpin:127.0.0.1:{self._node[1]}"
        options = {"start_ne_m": (12.0, -8.0), **options}
        self.world = World(demo_scene(), SimCamera(LENS), WorldOptions(**options))
        # What the node sent, as pymavlink alone decodes it, and when the kernel got it.
        self.setpoints, self.setpoints_at_s = [], []
        self._listener = mavlink.MAVLink(None)
        self._started_s = time.monotonic()

    @property
    def mode(self):
        return self.world.commander.mode

    def step(self):
        with suppress(BlockingIOError):
            while True:
                self._hear(*self._radio.recvmsg(4096, 64, socket.MSG_DONTWAIT)[:2])
        while (behind_s := time.monotonic() - self._started_s - self.world.time_s) > 1e-3:
            self.world.step(min(behind_s, 0.02))
            if packets := self.world.take_outgoing():
                self._radio.sendto(b"".join(packets), self._node)

    def _hear(self, data, ancillary):
        self.world.receive(data)
        seconds, nanoseconds = struct.unpack("ll", ancillary[0][2])
        for message in self._listener.parse_buffer(data) or []:
            if message.get_type() == "SET_POSITION_TARGET_LOCAL_NED":
                self.setpoints.append(message)
                self.setpoints_at_s.append(seconds + nanoseconds / 1e9)


@contextmanager
def hovering(**options):
    with socket.socket(type=socket.SOCK_DGRAM) as radio:
        radio.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        radio.bind(("127.0.0.1", 0))
        aircraft = Aircraft(radio, **options)
        with repeating(aircraft.step, 0.01):
            yield aircraft
