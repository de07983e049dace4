import math
import re
from dataclasses import replace

import numpy as np
import pytest
from support.wiggle import LENS, uneven_yaw_rad, view

from navblip_ros.autopilot.telemetry import Telemetry
from navblip_ros.autopilot.wire import Wire, mavlink
from navblip_ros.doctor.camera import CameraLog, check_camera
from navblip_ros.doctor.computer import check_model
from navblip_ros.doctor.delay import Wiggle
from navblip_ros.doctor.link import LinkLog
from navblip_ros.geometry.frames import rotation_from_euler
from navblip_ros.settings import Settings
from navblip_ros.sim.scene import Scene
from navblip_ros.sim.world import SimCamera, World, WorldOptions
from navblip_ros.state import Frame

STAMPS_S = [1000 + index / 30 for index in range(90)]


def troubles(findings):
    findings = list(findings)
    assert all(finding.fix for finding in findings if finding.level in ("warn", "fail"))
    return {f.name: f for f in findings if f.level in ("warn", "fail")}


def camera_log(stamps_s=STAMPS_S, late_s=0.02, **changes):
    arrivals_s = [stamp_s + late_s for stamp_s in stamps_s]
    log = CameraLog("/eye", "/info", [], [True], stamps_s, arrivals_s, STAMPS_S, LENS, (640, 360))
    return replace(log, **changes)


LOSSY_S = [stamp_s for index, stamp_s in enumerate(STAMPS_S) if index % 4 != 2]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (camera_log(), {}),
        (camera_log(publishers_reliable=[False]), {}),
        (CameraLog("/eye", "/info", ["/other/image"]), {"camera topic": "one of /other/image"}),
        (camera_log(decoding_error="nv12"), {"camera topic": "nv12"}),
        (camera_log(STAMPS_S[::6], info_stamps_s=STAMPS_S[::6]), {"camera rate": "5.0 Hz"}),
        (camera_log(STAMPS_S[::15], info_stamps_s=STAMPS_S[::15]), {"camera rate": "would stop"}),
        (camera_log(STAMPS_S[::2]), {"frames lost": "49%"}),
        (camera_log(LOSSY_S, info_stamps_s=[]), {"frames lost": "24%"}),
        (
            camera_log(LOSSY_S, publishers_reliable=[False]),
            {"frames lost": "fastdds.xml", "camera QoS": "best effort"},
        ),
        (camera_log(late_s=-37.0), {"camera clock": "37.00 s ahead"}),
        (camera_log(intrinsics=None), {"calibration": "uncalibrated"}),
        (camera_log(size_px=(640, 480)), {"calibration": "frames are 640x480"}),
    ],
)
def test_each_camera_fault_is_named_with_its_fix(log, expected):
    found = troubles(check_camera(log, Settings()))
    assert found.keys() == expected.keys()
    assert all(text in str(found[name]) for name, text in expected.items())


@pytest.mark.parametrize(
    ("options", "parameters", "expected"),
    [
        ({}, {}, {}),
        ({"system_id": 7}, {}, {"MAVLink link": "only from system 7"}),
        ({"pose_rate_hz": 8.0}, {}, {"MAVLink link": "baud"}),
        ({"forwards": False}, {}, {"ground station": "MAV_1_FORWARD"}),
        ({"latency_s": 0.08}, {}, {"clock offset": "wired"}),
        ({"px4_version": (1, 15, 4)}, {}, {"failsafes": "WARN.*COM_OBL_RC_ACT is 0"}),
        ({}, {"COM_OF_LOSS_T": 30.0}, {"failsafes": "FAIL.*COM_OF_LOSS_T is 30"}),
    ],
)
def test_the_autopilot_is_judged_and_never_commanded(options, parameters, expected):
    world = World(Scene(), SimCamera(LENS), WorldOptions(**options))
    world.commander.parameters |= parameters
    log, listener, sent = LinkLog(Settings()), Wire(255, 1), []
    for _ in range(250):
        world.step(0.02)
        packets = b"".join(log.exchange(b"".join(world.take_outgoing()), 500 + world.time_s))
        sent += listener.read(packets, range(1 << 16))
        world.receive(packets)
    found = troubles(log.findings(500 + world.time_s))
    assert found.keys() == expected.keys()
    assert all(re.search(text, str(found[name]), re.DOTALL) for name, text in expected.items())
    questions = {mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, mavlink.MAV_CMD_REQUEST_MESSAGE}
    said = {getattr(message, "command", message.get_type()) for message in sent}
    assert {"HEARTBEAT"} <= said <= {"HEARTBEAT", "TIMESYNC", "PARAM_REQUEST_READ", *questions}


def wiggled(delay_s, yaw_rad=uneven_yaw_rad, settings=None, **mount):
    wiggle, telemetry = Wiggle(Settings(**settings or {})), Telemetry()
    for time_s in np.arange(-1.2, 4.5, 0.02):
        telemetry.add_attitude(time_s, rotation_from_euler(0, 0, yaw_rad(time_s)), 0.0)
    for time_s in np.arange(0, 4, 1 / 12):
        wiggle.add(Frame(time_s, view(yaw_rad(time_s - delay_s), **mount), LENS))
    return wiggle.finding(telemetry)


@pytest.mark.parametrize(("delay_s", "pitch_deg"), [(0.0, 45), (0.12, 90), (0.43, 30)])
def test_the_camera_delay_is_found_within_ten_milliseconds(delay_s, pitch_deg):
    finding = wiggled(delay_s, settings={"camera_pitch_deg": pitch_deg}, pitch_deg=pitch_deg)
    assert float(finding.text.split()[0]) == pytest.approx(1e3 * delay_s, abs=10)
    assert finding.fix == (f"set camera_delay_s to {delay_s:.2f}" if delay_s else "")


@pytest.mark.parametrize(
    ("yaw_rad", "mount", "reason"),
    [
        (lambda time_s: 0.0, {}, "hardly turned"),
        (lambda time_s: 0.15 * math.sin(9 * time_s), {}, "more than one delay fits"),
        (uneven_yaw_rad, {"pitch_deg": 30, "roll_deg": 180}, "does not turn as the aircraft does"),
    ],
)
def test_a_wiggle_that_cannot_tell_gives_no_figure(yaw_rad, mount, reason):
    assert reason in wiggled(0.1, yaw_rad, **mount).text


def test_the_model_and_the_task_are_tried_as_the_node_would(tmp_path):
    found = troubles(check_model(Settings(model=str(tmp_path / "gone"))))
    assert "no such folder" in found["model, engine"].text
    assert "target 'boat'" in troubles(check_model(Settings(target="boat")))["task"].text
