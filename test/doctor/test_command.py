import os
import re
import sys
import time

import pytest
from support.wiggle import LENS, uneven_yaw_rad, view

from navblip_ros.cli.main import main
from navblip_ros.doctor.computer import check_priority
from navblip_ros.geometry.frames import rotation_from_euler
from navblip_ros.messages import outputs
from navblip_ros.messages.cdr import Header
from navblip_ros.state import VehicleState


def test_without_ros_it_says_so_and_checks_the_rest(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rclpy.node", None)
    assert main(["doctor", "--fcu-url", "serial:///dev/no-such-port:57600"]) == 1
    said = capsys.readouterr().out
    for line in (
        "FAIL +ROS distro +no ROS 2.*\n +fix: source",
        "model, engine +nano on",
        "SKIP +camera topic +not checked: needs ROS 2",
        "FAIL +MAVLink link .*no-such-port.*\n +fix: ",
    ):
        assert re.search(line, said)


def test_it_says_how_to_allow_real_time_priority(monkeypatch):
    def forbidden(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setscheduler", forbidden)
    finding = check_priority()
    assert finding.level == "warn" and "LimitRTPRIO=10" in finding.fix


@pytest.mark.ros
def test_a_live_camera_and_autopilot_are_examined(capsys):
    from support.aircraft import hovering
    from support.ros import probing, repeating

    from sensor_msgs.msg import Image  # isort: skip

    with probing() as probe, hovering() as aircraft:
        images = probe.node.create_publisher(Image, "/one/eye", 1)
        with repeating(lambda: images.publish(probe.image(view(0.0))), 0.1):
            options = ["--fcu-url", aircraft.fcu_url, "--namespace", "one", "--seconds", "6"]
            main(["doctor", *options, "--image-topic", "eye", "--wiggle"])
    said = capsys.readouterr().out
    for line in (
        "OK +ROS distro",
        "OK +camera topic +/one/eye, 320x180",
        "OK +camera QoS +reliable",
        "WARN +calibration +camera_info is silent",
        "OK +failsafes +COM_OF_LOSS_T 1",
        "SKIP +camera delay +not checked: the aircraft is armed",
    ):
        assert re.search(line, said)
    assert not aircraft.setpoints
    assert aircraft.mode == "Hold"


@pytest.mark.ros
def test_the_wiggle_measures_a_live_cameras_delay(capsys):
    from support.ros import probing, repeating

    import numpy as np  # isort: skip
    from geometry_msgs.msg import PoseStamped  # isort: skip
    from sensor_msgs.msg import CameraInfo, Image  # isort: skip

    with probing() as probe:
        images = probe.node.create_publisher(Image, "/camera/image_raw", 1)
        infos = probe.node.create_publisher(CameraInfo, "/camera/camera_info", 1)
        poses = probe.node.create_publisher(PoseStamped, "/mavros/local_position/pose", 5)

        def publish():
            now_s = time.time()
            attitude = rotation_from_euler(0, 0, uneven_yaw_rad(now_s / 2))
            poses.publish(
                dict(outputs.telemetry(VehicleState(now_s, attitude, 0, np.zeros(3))))["pose"]
            )
            header = Header.at(now_s, "camera")
            infos.publish(outputs.camera_info(header, LENS))
            images.publish(outputs.image(header, view(uneven_yaw_rad((now_s - 0.2) / 2))))

        with repeating(publish, 0.07):
            main(["doctor", "--fcu-url=", "--set", "telemetry=topics", "--seconds=3", "--wiggle"])
    assert re.search(r"set camera_delay_s to 0\.(18|19|20|21|22)", capsys.readouterr().out)
