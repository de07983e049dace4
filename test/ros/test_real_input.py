"""Real drone footage and a real PX4 log through the launched node."""

import itertools
import socket
import time

import cv2
import numpy as np
import pytest
from support.ports import free_port
from support.ros import launch, repeating, wait_until

# isort: split
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image
from support.aircraft import hovering
from support.models import open_model  # noqa: F401
from vision_msgs.msg import Detection2DArray

from navblip_ros.autopilot.tlog import read_tlog
from navblip_ros.perception.boxes import iou

pytestmark = pytest.mark.ros


@pytest.fixture(scope="module")
def clip(shared_data):
    folder = shared_data / "eval" / "uav123"
    boxes = np.loadtxt(folder / "person12.txt", delimiter=",")
    boxes[:, 2:] += boxes[:, :2]
    images = [cv2.imread(str(path)) for path in sorted((folder / "person12").iterdir())]
    return list(zip(images, boxes, strict=True))


class Camera:
    """Publishes a frame and waits for its detections."""

    def __init__(self, probe):
        self._probe = probe
        self._found = probe.collect(Detection2DArray, "/navblip/detections")
        self._publisher = probe.node.create_publisher(Image, "/camera/image_raw", 1)

    def people_xyxy(self, image_bgr):
        message = self._probe.image(image_bgr)
        self._found.clear()

        def answer():
            answers = [each for each in self._found if each.header.stamp == message.header.stamp]
            # Frames are lost until the node has found the publisher.
            if not answers and next(polls) % 50 == 0:
                self._publisher.publish(message)
            return answers

        polls = itertools.count()
        people = [
            (box.center.position.x, box.center.position.y, box.size_x, box.size_y)
            for each in wait_until(answer, "detections")[0].detections
            if each.results[0].hypothesis.class_id == "person" and (box := each.bbox)
        ]
        centres, sizes = np.split(np.reshape(people, (-1, 4)), 2, axis=1)
        return np.hstack([centres - sizes / 2, centres + sizes / 2])


@pytest.mark.parametrize("model", ["auto", "open"])
def test_the_person_is_boxed_in_four_frames_of_five(
    tmp_path, probe, clip, shared_data, model, request
):
    if model == "open":
        request.getfixturevalue("open_model")
    log = list(read_tlog(shared_data / "flights" / "px4-sitl-offboard.tlog"))
    port, camera = free_port(), Camera(probe)
    poses = probe.collect(PoseStamped, "/navblip/pose")
    with (
        launch(tmp_path, fcu_url=f"udpin:127.0.0.1:{port}", model=model),
        socket.socket(type=socket.SOCK_DGRAM) as radio,
    ):
        camera.people_xyxy(clip[0][0])
        # From just before the take-off's end, so that the clip meets the moving part.
        offset_s = time.monotonic() - (log[0][0] + 10.0)
        log = [entry for entry in reversed(log) if entry[0] > log[0][0] + 10.0]

        def play():
            while log and log[-1][0] + offset_s < time.monotonic():
                radio.sendto(log.pop()[1], ("127.0.0.1", port))

        hits = []
        with repeating(play, 0.01):
            wait_until(lambda: poses, "telemetry")
            for image_bgr, truth in clip:
                people = camera.people_xyxy(image_bgr)
                if np.isfinite(truth).all():
                    hits.append(iou(people, truth).max(initial=0) >= 0.5)
    print(f"boxed in {sum(hits)} of {len(hits)} frames")
    assert np.mean(hits) >= 0.8


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_setpoints_turn_toward_the_person(tmp_path, probe, clip, mirrored):
    camera, width_px = Camera(probe), clip[0][0].shape[1]
    sign = -1 if mirrored else 1
    agreed = []
    with hovering(height_m=10.0) as aircraft, launch(tmp_path, fcu_url=aircraft.fcu_url):

        def engaged():
            for image_bgr, _ in clip[:2]:
                camera.people_xyxy(image_bgr[:, ::sign])
            return probe.trigger("/navblip/engage").success

        wait_until(engaged, "engaging")
        wait_until(aircraft.setpoints.copy, "the first setpoint")
        for image_bgr, truth in clip:
            camera.people_xyxy(image_bgr[:, ::sign])
            right_px = sign * ((truth[0] + truth[2]) / 2 - width_px / 2)
            if abs(right_px) > 60 and aircraft.setpoints[-1].yaw_rate:
                agreed.append(right_px * aircraft.setpoints[-1].yaw_rate > 0)
    print(f"turned toward the person in {sum(agreed)} of {len(agreed)} frames")
    assert sum(agreed) > 20
    if np.mean(agreed) < 0.9:
        pytest.xfail(f"only {np.mean(agreed):.0%} of frames: the lock can pass to a shadow")
