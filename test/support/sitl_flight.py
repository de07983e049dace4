"""The real node on a real autopilot, with a rendered camera and a tap on their link."""

import math
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np
from support.ports import free_port
from support.ros import Image, launch, probing, repeating, wait_until
from support.tlogs import tlog_record

from navblip_ros.autopilot.link import open_link
from navblip_ros.autopilot.wire import Wire, mavlink
from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import FRD_FROM_OPTICAL, rotation_from_euler
from navblip_ros.sim.render import render
from navblip_ros.sim.scene import Road, Route, Scene

HEIGHT_M = 20.0
FRAME_PERIOD_S = 0.125
LENS = Intrinsics.from_fov(640, 360, 70)
FRD_FROM_CAMERA = rotation_from_euler(0, math.radians(-45), 0) @ FRD_FROM_OPTICAL


class Tap:
    """Passes packets between the autopilot and the node, and keeps them."""

    def __init__(self, onboard_url):
        self.port, self.packets = free_port(), []
        self._ends = open_link(onboard_url), open_link(f"udpout:127.0.0.1:{self.port}")
        self._wires = Wire(0, 0), Wire(0, 0)

    def pass_on(self, source):
        for message_id, packet in self._wires[source].split(self._ends[source].read(0.05)):
            self._ends[1 - source].write(packet)
            self.packets.append((time.time(), source, message_id, packet))

    def steering_since(self, wall_s):
        """The setpoints and commands that the node has sent."""
        ids = (
            mavlink.MAVLINK_MSG_ID_SET_POSITION_TARGET_LOCAL_NED,
            mavlink.MAVLINK_MSG_ID_COMMAND_LONG,
        )
        return [
            p for at_s, source, id_, p in self.packets if source and at_s > wall_s and id_ in ids
        ]

    def save(self, path):
        path.write_bytes(b"".join(tlog_record(at_s, packet) for at_s, *_, packet in self.packets))

    def close(self):
        for end in self._ends:
            end.close()


class SitlFlight:
    def __init__(self, ground, tap, node, probe):
        self.ground, self.tap, self.node, self.probe = ground, tap, node, probe
        # A ring road that begins at the standoff and leads away to the right.
        yaw_rad = ground.latest["ATTITUDE"].yaw
        ahead = np.array([math.cos(yaw_rad), math.sin(yaw_rad)])
        centre_m = ground.position_ned_m[:2] + ahead * (30 + HEIGHT_M)
        angles_rad = yaw_rad + math.pi - np.linspace(0, math.tau, 72, endpoint=False)
        ring_m = centre_m + 30 * np.stack([np.cos(angles_rad), np.sin(angles_rad)], axis=1)
        self.scene = Scene(roads=[Road(ring_m)])
        self.car = self.scene.add_actor("car", Route(ring_m, 3.0), colour="red")
        self._drives_from_s = math.inf
        self._images = probe.node.create_publisher(Image, "/camera/image_raw", 1)

    @property
    def scene_s(self):
        return max(self.ground.time_s - self._drives_from_s, 0.0)

    def publish_frame(self):
        stamp = self.probe.node.get_clock().now().to_msg()
        attitude, position_ned_m = self.ground.latest["ATTITUDE"], self.ground.position_ned_m
        ned_from_frd = rotation_from_euler(attitude.roll, attitude.pitch, attitude.yaw)
        camera = CameraPose(
            LENS, ned_from_frd @ FRD_FROM_CAMERA, position_ned_m, -position_ned_m[2]
        )
        message = self.probe.image(render(self.scene, camera, self.scene_s))
        message.header.stamp = stamp
        self._images.publish(message)

    def engage(self):
        """The car drives off as soon as the node has control."""
        engage(self.ground, self.probe)
        self._drives_from_s = self.ground.time_s


def engage(ground, probe):
    def accepted():
        time.sleep(0.5)
        return probe.trigger("/navblip/engage").success

    wait_until(accepted, "the node to engage", 30)
    ground.wait(lambda: ground.mode == ground.firmware.offboard, 3)


@contextmanager
def sitl_flight(ground, onboard_url, folder):
    ground.hover(HEIGHT_M)
    ground.texts.clear()
    with ExitStack() as stack:
        tap = stack.enter_context(closing(Tap(onboard_url)))
        stack.callback(tap.save, folder / "flight.tlog")
        stack.enter_context(repeating(lambda: tap.pass_on(0), 0.0))
        stack.enter_context(repeating(lambda: tap.pass_on(1), 0.0))
        arguments = {
            "prompts": "car",
            "image_topic": "/camera/image_raw",
            "height_m": HEIGHT_M,
        }
        node = stack.enter_context(
            launch(folder, fcu_url=f"udpin:127.0.0.1:{tap.port}", **arguments)
        )
        flight = SitlFlight(ground, tap, node, stack.enter_context(probing()))
        stack.enter_context(repeating(flight.publish_frame, FRAME_PERIOD_S))
        yield flight
