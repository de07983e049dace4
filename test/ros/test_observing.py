"""The launched node with a camera and no autopilot."""

import array
import os
import threading

import cv2
import numpy as np
import pytest
from support.ros import launch, repeating, wait_until

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from support.aircraft import LENS
from vision_msgs.msg import Detection2DArray

from navblip_ros.doctor.computer import check_priority
from navblip_ros.geometry.camera import CameraPose
from navblip_ros.messages.images import decode_image
from navblip_ros.ros.priority import PRIORITY
from navblip_ros.sim.render import render
from navblip_ros.sim.scene import demo_scene

pytestmark = pytest.mark.ros
OBSERVER = {"telemetry": "topics", "fcu_url": "none"}


@pytest.fixture(scope="module")
def picture():
    """The simulator's car from 20 m, and the pixel that it stands on."""
    scene, level = demo_scene(), CameraPose.looking_down(LENS, 20.0, 45.0)
    car_ned_m = scene.actors[0].position_ned_m(0.0)
    camera = CameraPose(LENS, level.ned_from_optical, car_ned_m + np.array([-20, 4, -20]), 20.0)
    return render(scene, camera, 0.0), camera.project(car_ned_m)


def labels(message):
    return {each.results[0].hypothesis.class_id for each in message.detections}


def warnings(messages):
    return {s.name: s.message for m in messages[-1:] for s in m.status if s.level != s.OK}


def test_it_detects_draws_takes_new_prompts_and_names_what_is_missing(tmp_path, probe, picture):
    image_bgr, car_xy = picture
    found = probe.collect(Detection2DArray, "/navblip/detections")
    health = probe.collect(DiagnosticArray, "/diagnostics")
    camera = probe.node.create_publisher(Image, "/camera/image_raw", 1)
    stamps = []

    def shoot():
        message = probe.image(image_bgr, "lens")
        stamps.append(message.header.stamp)
        camera.publish(message)

    with launch(tmp_path, prompts="Car", **OBSERVER):
        wait_until(lambda: "/navblip: camera" in warnings(health), "a word on the camera")
        assert "attitude" in warnings(health)["/navblip: telemetry"]
        with repeating(shoot, 0.1):
            message = wait_until(lambda: found[:1], "detections")[0]
            assert message.header.frame_id == "lens"
            assert message.header.stamp in stamps
            assert labels(message) == {"car"}
            centre = message.detections[0].bbox.center.position
            assert (centre.x, centre.y) == pytest.approx(car_xy, abs=20)

            drawn = probe.collect(Image, "/navblip/debug_image", 1)
            changed = decode_image(wait_until(lambda: drawn[:1], "a debug image")[0]) != image_bgr
            assert 0 < changed.mean() < 0.1

            refused = probe.set_parameter("prompts", ["car without a roof"])
            assert not refused.successful
            assert "without" in refused.reason
            assert not probe.set_parameter("max_speed_m_s", 19.0).successful
            assert probe.set_parameter("prompts", ["vehicle"]).successful
            wait_until(lambda: labels(found[-1]) == {"vehicle"}, "the new prompt")

            assert not probe.trigger("/navblip/engage").success
        wait_until(lambda: "silent" in warnings(health).get("/navblip: camera", ""), "silence")


def test_only_the_threads_that_make_setpoints_get_real_time_priority(tmp_path, probe, picture):
    found = probe.collect(Detection2DArray, "/navblip/detections")
    camera = probe.node.create_publisher(Image, "/camera/image_raw", 1)
    with (
        launch(tmp_path, **OBSERVER) as launched,
        repeating(lambda: camera.publish(probe.image(picture[0])), 0.1),
    ):
        wait_until(found.copy, "detections")
        threads = launched.node_process().threads()
        priorities = [os.sched_getparam(thread.id).sched_priority for thread in threads]
    allowed = check_priority().level == "ok"
    assert [each for each in priorities if each] == [PRIORITY] * 2 * allowed


def test_frames_go_on_while_a_change_of_parameters_is_loading(tmp_path, probe, picture):
    found = probe.collect(Detection2DArray, "/navblip/detections")
    camera = probe.node.create_publisher(Image, "/camera/image_raw", 1)
    # Reading a pipe lasts until the test writes to it.
    os.mkfifo(slow := tmp_path / "queries.yaml")
    change = threading.Thread(target=probe.set_parameter, args=("queries_file", str(slow)))
    with (
        launch(tmp_path, **OBSERVER),
        repeating(lambda: camera.publish(probe.image(picture[0])), 0.1),
    ):
        wait_until(lambda: found, "detections")
        change.start()
        with slow.open("w") as queries:
            found.clear()
            wait_until(lambda: len(found) > 3, "detections during the change")
            assert probe.trigger("/navblip/disengage").success
            queries.write("queries: [vehicle]")
        wait_until(lambda: labels(found[-1]) == {"vehicle"}, "the new query")
        change.join()


def test_best_effort_jpeg_in_a_namespace_across_a_restart(tmp_path, probe, picture):
    found = probe.collect(Detection2DArray, "/uav2/navblip/detections")
    camera = probe.node.create_publisher(CompressedImage, "/uav2/eye", qos_profile_sensor_data)
    jpeg = array.array("B", cv2.imencode(".jpg", picture[0])[1].tobytes())
    params_file = tmp_path / "my params.yaml"
    params_file.write_bytes(
        "navblip:\r\n  ros__parameters:\r\n    image_topic: eye".encode("utf-8-sig")
    )

    def change(transition):
        request = ChangeState.Request(transition=Transition(id=transition))
        return probe.call(ChangeState, "/uav2/navblip/change_state", request).success

    def shoot():
        camera.publish(CompressedImage(format="jpeg", data=jpeg))

    with (
        launch(tmp_path, namespace="uav2", params_file=params_file, **OBSERVER),
        repeating(shoot, 0.1),
    ):
        wait_until(lambda: found and "car" in labels(found[-1]), "the car")
        assert change(Transition.TRANSITION_DEACTIVATE)
        assert probe.trigger("/uav2/navblip/engage").message == "the node is not active"
        found.clear()
        assert change(Transition.TRANSITION_ACTIVATE)
        wait_until(lambda: found and "car" in labels(found[-1]), "the car again")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"promts": "car"}, "unknown name 'promts' (did you mean 'prompts'?)"),
        ({"max_speed_m_s": "80"}, "max_speed_m_s = '80'"),
        ({"params_file": "/no/such.yaml"}, "/no/such.yaml: No such file"),
        ({"fcu_url": "carrier pigeon"}, "fcu_url 'carrier pigeon'"),
        ({"sim": "true", "fcu_url": "/dev/ttyTHS1"}, "sim:=true sets fcu_url itself"),
    ],
)
def test_a_mistake_stops_the_start_and_is_named(tmp_path, arguments, cause):
    with launch(tmp_path, **arguments) as launched:
        assert launched.process.wait(60) != 0
        assert cause in launched.output
        assert "Traceback" not in launched.output
