"""The software on this computer: ROS, the GPU, the model and its engine."""

import importlib.util
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from navblip_ros.doctor.findings import Finding
from navblip_ros.errors import InputError, cause_of
from navblip_ros.metadata import Metadata
from navblip_ros.model.backends import tensorrt_refusal
from navblip_ros.perception.detector import Detector
from navblip_ros.pilot import Pilot
from navblip_ros.ros.priority import PRIORITY, make_urgent
from navblip_ros.settings import Settings

DISTROS = ("humble", "jazzy")
_PACKAGES = ("vision_msgs", "diagnostic_msgs", "std_srvs", "launch_ros")
_SLOW_FRAME_S = 0.2


def check_ros() -> Finding:
    try:
        importlib.import_module("rclpy.node")
    except ImportError as error:
        fix = "source /opt/ros/jazzy/setup.bash (or humble), or run this under scripts/dev"
        return Finding("ROS distro", "fail", f"no ROS 2 in this shell ({error})", fix)
    distro = os.environ.get("ROS_DISTRO", "unknown")
    if missing := [name for name in _PACKAGES if importlib.util.find_spec(name) is None]:
        packages = " ".join(f"ros-{distro}-{name.replace('_', '-')}" for name in missing)
        text = f"{distro}, without {', '.join(missing)}"
        return Finding("ROS distro", "fail", text, f"sudo apt install {packages}")
    if distro not in DISTROS:
        return Finding("ROS distro", "warn", f"{distro} is untested", "use Humble or Jazzy")
    return Finding("ROS distro", "ok", distro)


def check_priority() -> Finding:
    with ThreadPoolExecutor(1) as trial:
        if trial.submit(make_urgent).result():
            return Finding("priority", "ok", "setpoints get real-time priority")
    fix = (
        f"set LimitRTPRIO={PRIORITY} in the systemd unit, rtprio in /etc/security/limits.conf, "
        f"or start Docker with --ulimit rtprio={PRIORITY}"
    )
    return Finding("priority", "warn", "busy processes can delay the setpoints", fix)


def check_gpu(settings: Settings) -> Finding:
    if refusal := tensorrt_refusal():
        fix = (
            "on a Jetson, install JetPack 6.1 or later with python3-libnvinfer and cuda-bindings, "
            "and start Docker with --runtime nvidia"
        )
        return Finding(
            "GPU, TensorRT", "fail" if settings.backend == "tensorrt" else "warn", refusal, fix
        )
    from navblip_ros.model.gpu import gpu_identity

    version = importlib.import_module("tensorrt").__version__
    return Finding("GPU, TensorRT", "ok", f"{gpu_identity()}; TensorRT {version}")


def check_model(settings: Settings) -> Iterator[Finding]:
    """Loads what the node would, but downloads and builds nothing."""
    try:
        detector = Detector(settings, may_build=False)
        frame_s = _frame_time_s(detector)
    except (InputError, OSError, FloatingPointError) as error:
        fix = (
            "correct prompts, model or backend; `navblip export` makes a model folder, "
            "and `navblip build-engine` its engine"
        )
        yield Finding("model, engine", "fail", cause_of(error), fix)
        return
    text = f"{detector.model.summary}; {1e3 * frame_s:.0f} ms for a 640x360 frame"
    if frame_s > _SLOW_FRAME_S:
        fix = "use TensorRT, or prompts that nano knows; on a Jetson, choose a faster nvpmodel mode"
        yield Finding("model, engine", "warn", text + ", too slow to follow with", fix)
    else:
        yield Finding("model, engine", "ok", text)
    try:
        Pilot(settings, detector, store=False)
    except (InputError, OSError) as error:
        yield Finding("task", "fail", cause_of(error), "correct that parameter or its file")
    else:
        yield Finding(
            "task", "ok", f"{settings.behavior}; looking for {', '.join(detector.labels)}"
        )


def _frame_time_s(detector: Detector) -> float:
    image_bgr = np.random.default_rng(0).integers(96, 160, (360, 640, 3), np.uint8)
    times_s = []
    for _ in range(3):
        started_s = time.perf_counter()
        detector.detect(image_bgr, Metadata(), None)
        times_s.append(time.perf_counter() - started_s)
    return min(times_s)
