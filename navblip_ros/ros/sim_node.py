"""The built-in world as a ROS node: a camera, a clock, and MAVLink on a loopback port."""

import math
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray

from navblip_ros.autopilot.link import open_link
from navblip_ros.autopilot.wire import read_signing_key
from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.messages import outputs
from navblip_ros.messages.cdr import Header, Writer
from navblip_ros.ros.parameters import given_settings
from navblip_ros.ros.process import run_with_ros, stop_on_signal
from navblip_ros.settings import NODE_NAME
from navblip_ros.sim.scene import demo_scene
from navblip_ros.sim.world import SimCamera, World, WorldOptions

_PICTURE_PX = 640, 360
_STEP_S = 0.02
_STEPS_PER_FRAME = 4
_RESEND_S = 0.1
_GIVE_UP_ON_FRAME_S = 10.0
_REPORT_S = 2.0
# Long enough for the node to see its hand-over confirmed.
_LINGER_S = 1.0


class SimNode(Node):
    def __init__(self) -> None:
        """It is given the node's own parameters, and builds the aircraft that they describe."""
        super().__init__("navblip_sim", automatically_declare_parameters_from_overrides=True)
        settings = given_settings(self)
        self.link = open_link(settings.fcu_url.replace("udpin", "udpout"))
        self._lens = Intrinsics.from_fov(*_PICTURE_PX, settings.camera_fov_deg)
        mount_deg = settings.camera_pitch_deg, settings.camera_yaw_deg, settings.camera_roll_deg
        camera = SimCamera(self._lens, *mount_deg, gimbal=settings.behavior == "hover")
        key_file = settings.signing_key_file
        options = WorldOptions(
            start_ne_m=(14.0, 6.0),  # a standoff from where the car is when the take-off ends
            airborne=False,
            pilot_engages=True,
            system_id=settings.system_id,
            signing_key=read_signing_key(Path(key_file).expanduser()) if key_file else None,
        )
        self._world = World(demo_scene(), camera, options)
        self._clock_topic = self.create_publisher(Clock, "~/clock", 10)
        self._images = self.create_publisher(Image, "~/image_raw", 1)
        self._infos = self.create_publisher(CameraInfo, "~/camera_info", 1)
        self.create_subscription(Detection2DArray, f"{NODE_NAME}/detections", self._on_answer, 1)
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self._answered_ns, self._seen = -1, "nothing"
        self._due_s = self._reported_wall_s = time.monotonic()
        self._reported_s = 0.0

    def run(self, stop: threading.Event) -> None:
        self.get_logger().info("the simulated pilot takes off, then flips the engage switch")
        self._step()
        while not stop.is_set():
            header = Header.at(self._world.time_s, "camera")
            image = outputs.image(header, self._world.render().image_bgr)
            self._show(header, image)
            for _ in range(_STEPS_PER_FRAME):
                self._step()
            self._wait_for_detections(header, image, stop)
            if self._world.time_s - self._reported_s >= _REPORT_S:
                self._report()
        for _ in range(round(_LINGER_S / _STEP_S)):
            self._step()

    def _show(self, header: Header, image: bytes) -> None:
        self._infos.publish(outputs.camera_info(header, self._lens))
        self._images.publish(image)

    def _step(self) -> None:
        # Never faster than real time, and no rush to make up for a wait.
        self._due_s = max(self._due_s + _STEP_S, time.monotonic() - _STEP_S)
        time.sleep(max(self._due_s - time.monotonic(), 0.0))
        self._world.receive(self.link.read(0.0))
        self._world.step(_STEP_S)
        self._publish_time()
        self.link.write(b"".join(self._world.take_outgoing()))

    def _publish_time(self) -> None:
        stamp = divmod(round(self._world.time_s * 1e9), 10**9)
        self._clock_topic.publish(Writer().numbers("i", *stamp).finish())

    def _wait_for_detections(self, header: Header, image: bytes, stop: threading.Event) -> None:
        """The clock stands still, so that a slow model flies as a fast one would."""
        sent_s = time.monotonic()
        while self._answered_ns < header.stamp_ns and not stop.is_set():
            self._spinner.spin_once(timeout_sec=0.05)
            # Until the node is up, frames are lost.
            if self._answered_ns < 0 and time.monotonic() - sent_s > _RESEND_S:
                sent_s = time.monotonic()
                self._publish_time()
                self._show(header, image)
            elif time.monotonic() - sent_s > _GIVE_UP_ON_FRAME_S:
                return

    def _on_answer(self, message: Any) -> None:
        self._answered_ns = Header.of(message).stamp_ns
        best = [detection.results[0].hypothesis for detection in message.detections[:3]]
        self._seen = ", ".join(f"{each.class_id} {each.score:.2f}" for each in best) or "nothing"

    def _report(self) -> None:
        world, wall_s = self._world, time.monotonic()
        speed = (world.time_s - self._reported_s) / (wall_s - self._reported_wall_s)
        self._reported_s, self._reported_wall_s = world.time_s, wall_s
        car = next(actor for actor in world.scene.actors if actor.label == "car")
        away_m = math.dist(car.position_ned_m(world.time_s)[:2], world.vehicle.position_ned_m[:2])
        self.get_logger().info(
            f"{world.time_s:5.0f} s  {world.commander.mode:8}  {world.height_m:4.1f} m up  "
            f"car {away_m:4.1f} m away  {speed:.1f}x real time  sees {self._seen}"
        )


def _simulate() -> int:
    node = SimNode()
    with closing(node.link):
        node.run(stop_on_signal())
    node.destroy_node()
    return 0


def main() -> int:
    return run_with_ros(_simulate)
