"""The whole simulated aircraft in its scene. It has no clock or socket: callers step it."""

import cmath
import math
import random
from collections import deque
from dataclasses import dataclass

import numpy as np

from navblip_ros.autopilot.timer import Timer
from navblip_ros.autopilot.wire import Wire, mavlink
from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import FRD_FROM_OPTICAL, rotation_from_euler
from navblip_ros.sim.render import render
from navblip_ros.sim.scene import Scene
from navblip_ros.sim.standin import StandIn
from navblip_ros.sim.standin_estimate import Estimate
from navblip_ros.sim.standin_modes import Commander
from navblip_ros.sim.standin_pilot import HumanPilot
from navblip_ros.sim.standin_streams import Streams
from navblip_ros.sim.vehicle import GimbalDevice, Multirotor, Wander
from navblip_ros.state import Frame, GeoPoint

ORIGIN = GeoPoint(47.397742, 8.545594, 488.0)
_GUST_S = 3.0


@dataclass(frozen=True)
class SimCamera:
    intrinsics: Intrinsics
    pitch_deg: float = 45.0  # below the nose; where a gimbal starts
    yaw_deg: float = 0.0
    roll_deg: float = 0.0
    gimbal: bool = False


@dataclass(frozen=True)
class WorldOptions:
    start_ne_m: tuple[float, float] = (0.0, 0.0)
    height_m: float = 20.0  # above the ground there
    yaw_deg: float = 0.0
    airborne: bool = True  # or else the pilot takes off to that height
    pilot_engages: bool = False  # by the switch on standin_pilot.ENGAGE_CHANNEL
    lag: float = 1.0  # 1 answers like PX4, 1.3 like ArduCopter
    drag_1_s: float = 0.5  # PX4's SIH has 1.0, far more than a real airframe
    wind_ne_m_s: tuple[float, float] = (0.0, 0.0)
    gust_m_s: float = 0.0
    drift_m_s: float = 0.15  # how far offboard velocities are off, in a random direction
    attitude_error_deg: float = 0.0  # one deviation on each axis
    position_error_m: float = 0.0
    latency_s: float = 0.0  # of the link, each way
    rangefinder: bool = True
    pose_rate_hz: float = 100.0  # caps on the streams, to make long runs cheap
    other_rate_hz: float = 50.0
    px4_version: tuple[int, int, int] = (1, 18, 0)
    system_id: int = 1
    signing_key: bytes | None = None
    forwards: bool = True  # the heartbeat of the pilot's ground station, to the companion
    ground_station: bool = False  # whether the second link is served
    seed: int = 0


class World:
    """`vehicle` holds the truth. Faults are set on `commander`, `estimate`, `pilot` and here."""

    def __init__(
        self, scene: Scene, camera: SimCamera, options: WorldOptions | None = None
    ) -> None:
        options = options or WorldOptions()
        rng = random.Random(options.seed)
        self.scene, self.camera, self.time_s = scene, camera, 0.0
        self.link_up = True
        self.uplink_latency_s = self.downlink_latency_s = options.latency_s
        self.vehicle = Multirotor(
            np.array([*options.start_ne_m, scene.ground_down_m(*options.start_ne_m)]),
            math.radians(options.yaw_deg),
            options.lag,
            options.drag_1_s,
            complex(*options.wind_ne_m_s),
            Wander(rng, options.gust_m_s, _GUST_S),
        )
        drift_m_s = cmath.rect(options.drift_m_s, rng.uniform(0, math.tau))
        self.commander = Commander(self.vehicle, options.px4_version, drift_m_s)
        self.estimate = Estimate(
            self.vehicle, rng, options.attitude_error_deg, options.position_error_m
        )
        self.gimbal = GimbalDevice(-math.radians(camera.pitch_deg)) if camera.gimbal else None
        self.pilot = HumanPilot(self.commander, options.pilot_engages)
        range_m = self._range_m if options.rangefinder else None
        self.streams = Streams(
            self.vehicle, self.commander, self.estimate, ORIGIN, self.gimbal, range_m
        )
        self._onboard = self._open_port(options)
        self._ground = self._open_port(options) if options.ground_station else None
        if self._ground:
            self._ground.set_rate("position_target_local_ned", 20.0)
        self._station = Wire(255, 190, options.signing_key) if options.forwards else None
        self._station_timer = Timer(1.0)
        self._uplink: deque[tuple[float, bytes]] = deque()
        self._downlink: deque[tuple[float, bytes]] = deque()
        self._frd_from_mount = rotation_from_euler(
            *map(math.radians, (camera.roll_deg, -camera.pitch_deg, camera.yaw_deg))
        )
        if options.airborne:
            self.commander.armed = True
            self.vehicle.down_m -= options.height_m
        else:
            self.pilot.take_off(options.height_m)

    def _open_port(self, options: WorldOptions) -> StandIn:
        wire = Wire(options.system_id, 1, options.signing_key)
        return StandIn(self.streams, wire, options.pose_rate_hz, options.other_rate_hz)

    @property
    def height_m(self) -> float:
        """The true height above the ground."""
        return self._ground_down_m() - self.vehicle.down_m

    def _ground_down_m(self) -> float:
        return self.scene.ground_down_m(self.vehicle.level_m.real, self.vehicle.level_m.imag)

    def _range_m(self) -> float:
        north, east, down = self.vehicle.ned_from_frd[:, 2].tolist()
        closing = down - self.scene.ground_down_m(north, east)
        return max(self.height_m, 0.0) / closing if closing > 0 else math.inf

    def step(self, dt_s: float) -> None:
        self.pilot.step(dt_s)
        self.vehicle.step(self.commander.step(dt_s), self._ground_down_m(), dt_s)
        self.estimate.step(dt_s)
        if self.gimbal:
            self.gimbal.step(dt_s)
        self.time_s += dt_s
        self.streams.boot_s += dt_s
        self._deliver_uplink()
        self._onboard.send_streams()
        if self._station and self._station_timer.due(self.time_s):
            kind = mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID
            self._station.mav.heartbeat_send(*kind, 0, 0, mavlink.MAV_STATE_ACTIVE)
            self._onboard.wire.write(*self._station.take_outgoing())
        self._queue_downlink()
        if self._ground:
            self._ground.send_streams()

    def receive(self, data: bytes) -> None:
        """Bytes from the companion computer."""
        if self.link_up and data:
            self._uplink.append((self.time_s + self.uplink_latency_s, data))
            self._deliver_uplink()
            self._queue_downlink()

    def take_outgoing(self) -> list[bytes]:
        """Packets for the companion computer."""
        return self._arrived(self._downlink)

    def receive_from_ground(self, data: bytes) -> None:
        if self._ground:
            self._ground.receive(data)
            self._onboard.wire.write(data)

    def take_for_ground(self) -> list[bytes]:
        """Telemetry, and all that the companion sent, setpoints included, as a router passes it."""
        return self._ground.wire.take_outgoing() if self._ground else []

    def _deliver_uplink(self) -> None:
        for data in self._arrived(self._uplink):
            self._onboard.receive(data)
            if self._ground:
                self._ground.wire.write(data)

    def _queue_downlink(self) -> None:
        packets = self._onboard.wire.take_outgoing()
        if self.link_up:
            due_s = self.time_s + self.downlink_latency_s
            self._downlink.extend((due_s, packet) for packet in packets)

    def _arrived(self, queue: deque[tuple[float, bytes]]) -> list[bytes]:
        arrived = []
        while queue and queue[0][0] <= self.time_s + 1e-9:
            arrived.append(queue.popleft()[1])
        return arrived

    def camera_pose(self) -> CameraPose:
        if self.gimbal:
            yaw_rad = self.vehicle.yaw_rad + self.gimbal.yaw_rad
            ned_from_mount = rotation_from_euler(0.0, self.gimbal.pitch_rad, yaw_rad)
        else:
            ned_from_mount = self.vehicle.ned_from_frd @ self._frd_from_mount
        # On the ground the lens is still above it.
        position_ned_m = self.vehicle.position_ned_m
        height_m = max(self.height_m, 0.2)
        position_ned_m[2] = self._ground_down_m() - height_m
        ned_from_optical = ned_from_mount @ FRD_FROM_OPTICAL
        return CameraPose(self.camera.intrinsics, ned_from_optical, position_ned_m, height_m)

    def render(self) -> Frame:
        image_bgr = render(self.scene, self.camera_pose(), self.time_s)
        return Frame(self.time_s, image_bgr, self.camera.intrinsics)
