import signal
import time

import numpy as np
import pytest
from support.ground_station import VEHICLE
from support.sitl_flight import HEIGHT_M, sitl_flight

from navblip_ros.autopilot.control import VELOCITY_AND_YAW_RATE
from navblip_ros.autopilot.firmware import PX4
from navblip_ros.autopilot.wire import mavlink
from navblip_ros.flight.envelope import Envelope, Surroundings
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.perception.terrain import Ground
from navblip_ros.state import Command

pytestmark = [pytest.mark.sitl, pytest.mark.ros]
NODE = 191
JOYSTICK, NO_STICKS = 1, 4


@pytest.fixture
def flight(ground, onboard_url, tmp_path):
    """Hovering, with a joystick, on the autopilot's default failsafe settings."""
    ground.roll_stick = 0.0
    if ground.firmware is PX4:
        ground.set_px4_parameter("COM_OBL_RC_ACT", 0)
        ground.set_px4_parameter("COM_RC_IN_MODE", JOYSTICK)
        # Our joystick is a Python thread, which a busy machine may hold up.
        ground.set_px4_parameter("COM_RC_LOSS_T", 3.0)
        if ground.armed:
            # Bringing the joystick back sets off PX4 1.15's RC failsafe, until a mode is chosen.
            ground.sleep(2)
            ground.select("Position")
    with sitl_flight(ground, onboard_url, tmp_path) as flight:
        yield flight


def under_way(flight):
    flight.engage()
    flight.ground.wait(lambda: flight.ground.speed_m_s > 1, 15)


def without_a_joystick(flight):
    """PX4 before 1.18 would then sink on its defaults: the node must refuse until that is cured."""
    ground = flight.ground
    if ground.firmware is not PX4:
        pytest.skip("ArduCopter has no offboard failsafe: it stops in Guided")
    ground.set_px4_parameter("COM_RC_IN_MODE", NO_STICKS)
    ground.roll_stick = None
    ground.sleep(4)
    if ground.version < (1, 18):
        ground.wait(lambda: "COM_OBL_RC_ACT" in flight.probe.trigger("/navblip/engage").message, 30)
        ground.set_px4_parameter("COM_OBL_RC_ACT", 3)


def test_follows_the_car_then_leaves_the_aircraft_holding(flight, ground, record_property):
    flight.engage()
    ground.sleep(10)
    stations_m = []
    while flight.scene_s < 40:
        north, east, down = flight.car.position_ned_m(flight.scene_s) - ground.position_ned_m
        stations_m.append((np.hypot(north, east), down))
        assert ground.mode == ground.firmware.offboard
        ground.sleep(0.2)
    # The default standoff depends on how far this aircraft leans.
    standoff_m = np.median(stations_m, axis=0)[0]
    errors_m = np.linalg.norm(np.subtract(stations_m, (standoff_m, HEIGHT_M)), axis=1)
    record_property("standoff_m", standoff_m)
    record_property("rms_error_m", np.sqrt(np.mean(np.square(errors_m))))
    assert 0.5 * HEIGHT_M < standoff_m < 1.1 * HEIGHT_M and max(errors_m) < 6
    assert flight.probe.trigger("/navblip/disengage").success
    assert ground.wait(lambda: ground.mode == ground.firmware.hold, 2) < 1
    ground.wait(lambda: f"is in {ground.firmware.hold}" in ground.texts[NODE], 2)


def test_a_moved_stick_takes_over(flight, ground, record_property):
    under_way(flight)
    ground.roll_stick = 0.3
    took_s = ground.wait(lambda: ground.mode == ground.firmware.position, 2)
    record_property("stick_to_position_mode_s", took_s)
    ground.roll_stick = 0.0
    ground.sleep(3)
    assert took_s < 0.5 and ground.mode == ground.firmware.position
    assert "Disengaged" in ground.texts[NODE]


def test_a_return_home_is_never_cancelled(flight, ground, record_property):
    under_way(flight)
    mode = "Return" if ground.firmware is PX4 else "RTL"
    ground.select(mode)
    seen_s = time.time()
    record_property("mode_change_to_cause_s", ground.wait(lambda: mode in ground.texts[NODE], 2))
    ground.sleep(2)
    flight.node.node_process().terminate()
    ground.sleep(2)
    assert ground.mode == mode and not flight.tap.steering_since(seen_s + 0.2)


def test_setpoints_do_not_resume_after_a_stall(flight, ground, record_property):
    without_a_joystick(flight)
    under_way(flight)
    node = flight.node.node_process()
    node.suspend()
    record_property("stall_to_failsafe_s", ground.wait(lambda: ground.mode == "Return", 3))
    ground.sleep(1)
    woke_s, modes = time.time(), len(ground.modes)
    node.resume()
    ground.sleep(3)
    assert len(ground.modes) == modes and not flight.tap.steering_since(woke_s)
    assert "Disengaged" in ground.texts[NODE]


@pytest.mark.parametrize("joystick", [True, False])
def test_a_killed_node_does_not_sink_the_aircraft(flight, ground, joystick, record_property):
    if not joystick:
        without_a_joystick(flight)
    under_way(flight)
    # Over home, a return would rightly begin to land.
    ground.wait(lambda: np.hypot(*ground.position_ned_m[:2]) > 12, 30)
    # An earlier return leaves it higher, and the node's own descent would pass for sinking.
    ground.wait(lambda: ground.latest["LOCAL_POSITION_NED"].vz < 0.2, 20)
    down_m = ground.position_ned_m[2]
    flight.node.node_process().send_signal(signal.SIGKILL)
    if ground.firmware is PX4:
        safe_s = ground.wait(lambda: ground.mode == ("Position" if joystick else "Return"), 2)
    else:
        safe_s = ground.wait(lambda: ground.speed_m_s < 0.3, 8)
    record_property("kill_to_safe_s", safe_s)
    ground.sleep(4)
    assert ground.position_ned_m[2] < down_m + 1.5


def test_a_terminated_node_leaves_the_aircraft_holding(flight, ground, record_property):
    under_way(flight)
    modes = len(ground.modes)
    flight.node.node_process().terminate()
    record_property(
        "sigterm_to_hold_s", ground.wait(lambda: ground.mode == ground.firmware.hold, 2)
    )
    ground.sleep(2)
    assert ground.modes[modes:] == [ground.firmware.hold]


def test_the_envelope_stops_a_dash_inside_the_fence(ground, record_property):
    """No behaviour asks to cross the fence, so the test itself wishes it."""
    ground.hover(HEIGHT_M)
    radius_m = np.hypot(*ground.position_ned_m[:2]) + 200
    envelope = Envelope(FlightSettings(fence_radius_m=float(radius_m)))
    header = 0, *VEHICLE, mavlink.MAV_FRAME_LOCAL_NED, VELOCITY_AND_YAW_RATE
    offboard = ground.firmware.mode_arguments(ground.firmware.offboard)
    until_s, rooms_m, speeds_m_s = ground.time_s + 60, [], []
    while ground.time_s < until_s:
        local = ground.latest["LOCAL_POSITION_NED"]
        flown = np.array([local.vx, local.vy, local.vz])
        around = Surroundings(ground.position_ned_m, flown, Ground.level(0.0))
        command = envelope.limit(Command(np.array([8.0, 0, 0]), 0.0), around, ground.time_s)
        setpoint = 0, 0, 0, *command.velocity_ned_m_s, 0, 0, 0, 0, 0
        ground.send("set_position_target_local_ned", *header, *setpoint)
        if ground.mode != ground.firmware.offboard:
            ground.command(mavlink.MAV_CMD_DO_SET_MODE, *offboard)
        rooms_m.append(radius_m - np.hypot(local.x, local.y))
        speeds_m_s.append(ground.speed_m_s)
        ground.sleep(0.04)
    ground.select(ground.firmware.hold)
    record_property("least_room_m", min(rooms_m))
    assert max(speeds_m_s) > 7 and 0 < min(rooms_m) < 4
