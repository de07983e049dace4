"""An `Autopilot` wired to the stand-in, with a ground station listening. No perception."""

import numpy as np
from support.stepping import STEP_S, Stepping

from navblip_ros.autopilot.settings import AutopilotSettings
from navblip_ros.autopilot.vehicle import Autopilot
from navblip_ros.autopilot.wire import Wire, mavlink
from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.sim.scene import Scene
from navblip_ros.sim.world import SimCamera, World, WorldOptions
from navblip_ros.state import Command

UNIX_S = 1.8e9
STEERING = ("SET_POSITION_TARGET_LOCAL_NED", "COMMAND_LONG", "GIMBAL_MANAGER_SET_ATTITUDE")


def decoded(packets):
    return mavlink.MAVLink(None).parse_buffer(b"".join(packets)) or []


def packet(source, name, *fields, key=None):
    wire = Wire(*source, key)
    getattr(wire.mav, f"{name}_send")(*fields)
    return wire.take_outgoing()[0]


class BenchFlight(Stepping):
    def __init__(self, settings=None, gimbal=False, **options):
        camera = SimCamera(Intrinsics.from_fov(64, 36, 70), gimbal=gimbal)
        self.world = World(Scene(), camera, WorldOptions(**options))
        self.autopilot = Autopilot(AutopilotSettings(**settings or {}))
        self.command = Command(np.array([2.0, 0.0, 0.0]), 0.0)
        self.gimbal_rad = None
        self.clock_offset_s = UNIX_S
        self.alive = True
        self.tamper = lambda data: data
        self.events, self.sent, self.modes = [], [], []

    @property
    def now_s(self):
        return self.world.time_s + self.clock_offset_s

    @property
    def mode(self):
        return self.world.commander.mode

    @property
    def cause(self):
        (text,) = [event.text for event in self.events if event.kind == "disengaged"]
        return text

    def step(self):
        self.world.step(STEP_S)
        if self.modes[-1:] != [self.mode]:
            self.modes.append(self.mode)
        if self.alive:
            self.autopilot.receive(self.tamper(b"".join(self.world.take_outgoing())), self.now_s)
            self.tick()

    def tick(self):
        self.events += self.autopilot.update(self.now_s)
        if self.autopilot.take_engage_request():
            self.autopilot.engage(self.now_s)
        self.autopilot.send_command(self.command, self.now_s)
        if self.gimbal_rad:
            self.autopilot.point_gimbal(*self.gimbal_rad, self.now_s)
        packets = self.autopilot.take_outgoing()
        self.sent += [(self.world.time_s, message) for message in decoded(packets)]
        self.world.receive(b"".join(packets))

    def engaged(self):
        """In offboard and under way."""
        self.time_until(lambda: self.autopilot.refusal(self.now_s) is None)
        assert self.autopilot.engage(self.now_s)[0]
        self.time_until(lambda: self.mode == "Offboard", 1.0)
        return self.run(2.0)

    def sent_since(self, time_s, *kinds):
        return [m for sent_s, m in self.sent if sent_s > time_s + 1e-6 and m.get_type() in kinds]

    def state(self):
        return self.autopilot.telemetry.state_at(self.now_s)
