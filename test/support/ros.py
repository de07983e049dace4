"""Launching the real node and talking to it, on loopback only."""

import array
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
# Set before ROS starts, here and in every child, so that no test meets another ROS system.
os.environ.update(
    ROS_DOMAIN_ID=str(20 + os.getpid() % 80),
    FASTRTPS_DEFAULT_PROFILES_FILE=str(ROOT / "config" / "fastdds_loopback.xml"),
    **(
        {"ROS_LOCALHOST_ONLY": "1"}
        if os.environ.get("ROS_DISTRO") == "humble"
        else {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    ),
)
rclpy = pytest.importorskip("rclpy", reason="needs ROS 2: run under scripts/dev")

from rcl_interfaces.srv import SetParameters  # noqa: E402
from rclpy.executors import SingleThreadedExecutor  # noqa: E402
from rclpy.parameter import Parameter  # noqa: E402
from sensor_msgs.msg import Image  # noqa: E402
from std_srvs.srv import Trigger  # noqa: E402

PATIENCE_S = 90


def wait_until(condition, what, timeout_s=PATIENCE_S):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Launched:
    def __init__(self, process, log_path):
        self.process, self._log_path = process, log_path

    @property
    def output(self):
        return self._log_path.read_text()

    def wait_for(self, text, timeout_s=PATIENCE_S):
        wait_until(lambda: text in self.output or self.process.poll() is not None, text, timeout_s)
        assert text in self.output

    def node_process(self):
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if "navblip_node" in " ".join(child.cmdline()))


@contextmanager
def launch(folder, file="drone.launch.py", **arguments):
    """`ros2 launch navblip_ros FILE name:=value ...`, keeping all that it writes in `folder`."""
    arguments = {"finds_folder": folder / "finds", **arguments}
    words = [f"{name}:={value}" for name, value in arguments.items()]
    log_path = folder / f"launch-{time.monotonic_ns()}.log"
    with log_path.open("w") as log:
        process = subprocess.Popen(
            ["ros2", "launch", "navblip_ros", file, *words],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            env={**os.environ, "ROS_LOG_DIR": str(folder / "log"), "PYTHONUNBUFFERED": "1"},
            start_new_session=True,
        )
    try:
        yield Launched(process, log_path)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
        print(log_path.read_text())


class Probe:
    """A node that spins on a thread of its own."""

    def __init__(self, node):
        self.node = node

    def collect(self, kind, topic, depth=100):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, depth)
        return messages

    def call(self, kind, service, request):
        client = self.node.create_client(kind, service)
        assert client.wait_for_service(PATIENCE_S), f"no service {service}"
        # DDS may lose the first answer to a client that the server has not yet discovered.
        for _ in range(PATIENCE_S // 5):
            future, done = client.call_async(request), threading.Event()
            future.add_done_callback(lambda _, done=done: done.set())
            if done.wait(5):
                return future.result()
        raise AssertionError(f"no answer from {service}")

    def trigger(self, service):
        return self.call(Trigger, service, Trigger.Request())

    def set_parameter(self, name, value, node="/navblip"):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        request = SetParameters.Request(parameters=parameters)
        return self.call(SetParameters, f"{node}/set_parameters", request).results[0]

    def image(self, image_bgr, frame_id="camera"):
        height, width = image_bgr.shape[:2]
        message = Image(height=height, width=width, encoding="bgr8", step=3 * width)
        message.data = array.array("B", image_bgr.tobytes())
        message.header.stamp = self.node.get_clock().now().to_msg()
        message.header.frame_id = frame_id
        return message


@contextmanager
def probing():
    context = rclpy.Context()
    rclpy.init(context=context)
    node = rclpy.create_node("probe", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        with repeating(lambda: executor.spin_once(timeout_sec=0.05), 0.0):
            yield Probe(node)
    finally:
        node.destroy_node()
        context.try_shutdown()


@contextmanager
def repeating(step, period_s):
    """Call `step` on a thread until the block ends."""
    stop = threading.Event()

    def loop():
        due_s = time.monotonic()
        while not stop.wait(max(due_s - time.monotonic(), 0.0)):
            due_s = max(due_s + period_s, time.monotonic() - period_s)
            step()

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
