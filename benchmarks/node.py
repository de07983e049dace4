"""The launched node, timed from outside: scripts/dev python benchmarks/node.py"""

import itertools
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support.ros import launch, probing, repeating, wait_until

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Image
from support.aircraft import hovering
from vision_msgs.msg import Detection2DArray

from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.messages import outputs
from navblip_ros.messages.cdr import Header
from navblip_ros.sim.render import render
from navblip_ros.sim.scene import demo_scene

SECONDS = 20.0
OBSERVER = {"telemetry": "topics"}


def spread_ms(seconds: Any) -> str:
    p50, p99 = 1e3 * np.percentile(seconds, (50, 99))
    return f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, most {1e3 * max(seconds):.1f} ms"


class StillCamera:
    """Restamps one serialised frame, so that publishing costs as little as a real driver's."""

    def __init__(self, probe: Any, width_px: int, height_px: int) -> None:
        lens = Intrinsics.from_fov(width_px, height_px, 70.0)
        picture = render(demo_scene(), CameraPose.looking_down(lens, 30.0, 45.0), 0.0)
        self._data = bytearray(outputs.image(Header(0, "camera"), picture))
        self.publisher = probe.node.create_publisher(Image, "/camera/image_raw", 1)
        self.sent = 0

    def shoot(self) -> None:
        struct.pack_into("<ii", self._data, 4, *divmod(time.time_ns(), 10**9))
        self.publisher.publish(bytes(self._data))
        self.sent += 1


def start_up(folder: Path) -> str:
    times_s, memory_mb = [], []
    for _ in range(4):
        with probing() as probe:
            found = probe.collect(Detection2DArray, "/navblip/detections")
            started_s = time.monotonic()
            with (
                repeating(StillCamera(probe, 640, 360).shoot, 1 / 30),
                launch(folder, **OBSERVER) as launched,
            ):
                wait_until(found.copy, "detections")
                times_s.append(time.monotonic() - started_s)
                node = launched.node_process()
                memory_mb.append([each.memory_info().rss / 1e6 for each in (node, node.parent())])
    node_mb, launcher_mb = np.max(memory_mb, axis=0)
    return (
        f"launch to first detection: {min(times_s[1:]):.2f} to {max(times_s[1:]):.2f} s, "
        f"{node_mb:.0f} MB for the node and {launcher_mb:.0f} MB for ros2 launch"
    )


def full_hd(folder: Path) -> str:
    with probing() as probe, launch(folder, **OBSERVER) as launched:
        camera, ages_s = StillCamera(probe, 1920, 1080), []
        health = probe.collect(DiagnosticArray, "/diagnostics")
        probe.node.create_subscription(
            Detection2DArray,
            "/navblip/detections",
            lambda message: ages_s.append(time.time() - Header.of(message).stamp_ns / 1e9),
            10,
        )

        def arrived() -> int:
            time.sleep(2.5)
            text = next(each.message for each in health[-1].status if "frames" in each.name)
            return int(re.findall(r"\d+", text)[0])

        launched.wait_for("observing")
        wait_until(health.copy, "diagnostics", 20)
        before = arrived()
        with repeating(camera.shoot, 1 / 30):
            time.sleep(SECONDS)
        got, quarter = arrived() - before, len(ages_s) // 4
    return (
        f"1080p at 30 Hz: {got} of {camera.sent} frames arrived, {len(ages_s)} processed; age of "
        f"detections {spread_ms(ages_s[:quarter])} at first, {spread_ms(ages_s[-quarter:])} at last"
    )


@contextmanager
def busy_cores(count: int) -> Iterator[None]:
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def setpoints(folder: Path) -> str:
    with (
        probing() as probe,
        hovering() as aircraft,
        launch(folder, fcu_url=aircraft.fcu_url, prompts="car,person"),
    ):
        camera = probe.node.create_publisher(Image, "/camera/image_raw", 1)
        commands = probe.collect(TwistStamped, "/navblip/cmd_vel")
        with repeating(lambda: camera.publish(probe.image(aircraft.world.render().image_bgr)), 0.1):
            wait_until(lambda: probe.trigger("/navblip/engage").success, "engaging")
            time.sleep(2.0)
            commands.clear()
            time.sleep(SECONDS)
            # A command is stamped as the core is entered, before new detections are tracked.
            entered_s = [Header.of(each).stamp_ns / 1e9 for each in commands.copy()]
            with busy_cores(2):
                first = len(aircraft.setpoints_at_s)
                time.sleep(SECONDS)
            wire_s = np.array(aircraft.setpoints_at_s)
    delays_s = wire_s[np.searchsorted(wire_s, entered_s)] - entered_s
    gaps_s = [after - before for before, after in itertools.pairwise(wire_s[first:])]
    return (
        f"entering the core to the setpoint on the wire: {spread_ms(delays_s)}\n"
        f"gap between setpoints with both cores busy, nominal 40 ms: {spread_ms(gaps_s)}"
    )


if __name__ == "__main__":
    for measure in (start_up, full_hd, setpoints):
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(None):
            result = measure(Path(scratch))
        print(result, flush=True)
