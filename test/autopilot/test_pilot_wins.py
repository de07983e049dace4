"""Engaging, and every way in which the pilot or the autopilot takes control back."""

import numpy as np
import pytest
from support.bench_flight import STEERING, BenchFlight, decoded, packet

from navblip_ros.autopilot.wire import mavlink
from navblip_ros.sim.standin_pilot import ENGAGE_CHANNEL
from navblip_ros.state import Command

OLD_PX4 = (1, 15, 4)
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"


def mode_requests(flight, since_s=0.0):
    commands = flight.sent_since(since_s, "COMMAND_LONG")
    return [(m.param2, m.param3) for m in commands if m.command == mavlink.MAV_CMD_DO_SET_MODE]


def test_only_observes_until_engaged():
    flight = BenchFlight(gimbal=True)
    flight.gimbal_rad = (-1.0, 0.0)
    flight.run(12)
    assert {m.command for m in flight.sent_since(0, "COMMAND_LONG")} == {
        mavlink.MAV_CMD_SET_MESSAGE_INTERVAL,
        mavlink.MAV_CMD_REQUEST_MESSAGE,
    }
    assert not flight.sent_since(0, SETPOINT, "GIMBAL_MANAGER_SET_ATTITUDE")
    assert flight.modes == ["Hold"]


def test_setpoints_are_velocity_and_yaw_rate_in_the_local_frame():
    flight = BenchFlight({"system_id": 7}, system_id=7, drift_m_s=0)
    flight.command = Command(np.array([1.0, -2.0, -0.5]), 0.25)
    flight.engaged().run(20)
    last = flight.sent_since(0, SETPOINT)[-1]
    assert (last.get_srcSystem(), last.get_srcComponent(), last.target_system) == (7, 191, 7)
    assert (last.coordinate_frame, last.type_mask) == (1, 1479)
    assert flight.world.vehicle.velocity_ned_m_s == pytest.approx([1, -2, -0.5], abs=0.02)
    assert flight.state().yaw_rate_rad_s == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e39])
def test_a_command_that_is_no_number_becomes_a_stop(value):
    flight = BenchFlight().engaged()
    flight.command = Command(np.array([1.0, value, 0.0]), 0.5)
    last = flight.run(0.1).sent_since(0, SETPOINT)[-1]
    assert (last.vx, last.vy, last.vz, last.yaw_rate) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda world: setattr(world.commander, "armed", False), "not armed"),
        (lambda world: setattr(world.commander, "battery_percent", 18), "battery is low (18%)"),
        (lambda world: setattr(world.commander, "battery_percent", 5), "failsafe (Return)"),
        (lambda world: world.pilot.select_mode("Return"), "is in Return"),
        (lambda world: world.pilot.select_mode("Land"), "not in the air"),
        (lambda world: setattr(world.pilot.radio, "throttle", -1), "throttle stick is not centred"),
        (lambda world: setattr(world, "link_up", False), "no heartbeat from system 1"),
        (lambda world: world.commander.parameters.pop("COM_OBL_RC_ACT"), "sent COM_OBL_RC_ACT"),
        (
            lambda world: world.commander.parameters.update(COM_OF_LOSS_T=30.0),
            "COM_OF_LOSS_T is 30",
        ),
    ],
)
def test_a_refusal_gives_its_reason_and_sends_nothing(spoil, reason):
    flight = BenchFlight()
    spoil(flight.world)
    accepted, text = flight.run(3).autopilot.engage(flight.now_s)
    assert not accepted and reason in text
    assert not flight.run(1).sent_since(0, SETPOINT) and not mode_requests(flight)


def test_never_takes_off():
    flight = BenchFlight(height_m=0)
    flight.world.commander.select("Position")
    flight.world.pilot.radio.throttle = -0.15
    assert "not in the air" in flight.run(3).autopilot.refusal(flight.now_s)


@pytest.mark.parametrize("version", [OLD_PX4, (1, 18, 0)])
@pytest.mark.parametrize("radio_on", [False, True])
@pytest.mark.parametrize("action", [0, 3, 4, 5, 7])
def test_engages_exactly_where_a_dead_node_does_not_sink(version, radio_on, action):
    flight = BenchFlight(px4_version=version)
    flight.world.commander.home_m = 100j
    flight.world.pilot.radio.on = radio_on
    flight.world.commander.parameters["COM_OBL_RC_ACT"] = action
    refusal = flight.run(2).autopilot.refusal(flight.now_s)

    flight.alive = False
    flight.world.commander.on_setpoint(flight.world.commander.setpoint)
    assert flight.world.commander.select("Offboard")
    sank = flight.run(4).world.height_m < 19
    assert sank == (refusal is not None)
    assert refusal is None or f"COM_OBL_RC_ACT is {action}" in refusal


def test_lets_go_when_a_setting_turns_unsafe_in_flight():
    flight = BenchFlight().engaged()
    flight.world.commander.parameters["COM_OBL_RC_ACT"] = 4
    flight.time_until(lambda: flight.mode == "Hold", 11)
    assert "COM_OBL_RC_ACT is 4" in flight.cause


@pytest.mark.parametrize("version", [OLD_PX4, (1, 18, 0)])
def test_the_failsafe_for_a_lost_radio_runs_its_course(version):
    flight = BenchFlight(px4_version=version).engaged()
    flight.world.pilot.radio.on = False
    assert flight.run(7).modes == ["Hold", "Offboard", "Hold", "Return"]
    assert flight.cause == "Disengaged: autopilot failsafe (Hold)"


@pytest.mark.parametrize(
    ("kind", "autopilot"),
    [
        (mavlink.MAV_TYPE_FIXED_WING, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA),
        (mavlink.MAV_TYPE_VTOL_TILTROTOR, mavlink.MAV_AUTOPILOT_PX4),
        (mavlink.MAV_TYPE_QUADROTOR, mavlink.MAV_AUTOPILOT_GENERIC),
    ],
)
def test_accepts_only_a_multirotor(kind, autopilot):
    flight = BenchFlight()
    flight.autopilot.receive(packet((1, 1), "heartbeat", kind, autopilot, 129, 4, 4), 0.0)
    assert flight.autopilot.engage(0.0) == (
        False,
        "the vehicle is not a PX4 or ArduPilot multirotor",
    )


def test_names_the_vehicle_that_it_hears_instead():
    flight = BenchFlight(system_id=2).run(2)
    assert (
        flight.autopilot.refusal(flight.now_s) == "no heartbeat from system 1, only from system 2"
    )
    assert flight.state().position_ned_m is None


@pytest.mark.parametrize("mode", ["Return", "Hold", "Position", "Land"])
def test_a_mode_change_ends_control_at_once_and_for_good(mode):
    flight = BenchFlight(gimbal=True)
    flight.gimbal_rad = (-1.0, 0.0)
    flight.engaged().world.pilot.select_mode(mode)
    changed_s = flight.world.time_s
    assert flight.time_until(lambda: not flight.autopilot.engaged) <= 0.051
    flight.autopilot.release(flight.now_s, "shutting down")
    assert not flight.run(5).sent_since(changed_s, *STEERING)
    assert flight.modes[-2:] == ["Offboard", mode]
    assert flight.cause == f"Disengaged: mode changed to {mode}"


def test_a_failsafe_is_never_cancelled():
    flight = BenchFlight().engaged()
    flight.world.commander.battery_percent = 5
    began_s = flight.world.time_s
    assert flight.time_until(lambda: not flight.autopilot.engaged) <= 0.051
    assert not flight.run(5).sent_since(began_s, *STEERING)
    assert flight.mode == "Return" and flight.cause == "Disengaged: autopilot failsafe (Return)"


def test_a_mode_change_while_entering_wins():
    flight = BenchFlight().run(2)
    assert flight.autopilot.engage(flight.now_s)[0]
    flight.step()
    flight.world.pilot.select_mode("Return")
    assert flight.run(3).modes == ["Hold", "Return"] and not mode_requests(flight)


@pytest.mark.parametrize("steps", range(8))
def test_disengaging_at_any_moment_of_entering_ends_in_hold(steps):
    flight = BenchFlight(latency_s=0.1).run(5)
    assert flight.autopilot.engage(flight.now_s)[0]
    flight.run(steps * 0.05).autopilot.release(flight.now_s, "asked to")
    flight.run(4)
    assert flight.autopilot.settled and set(flight.modes) <= {"Hold", "Offboard"}
    assert flight.world.commander.intended_mode == "Hold"


@pytest.mark.parametrize("version", [OLD_PX4, (1, 18, 0)])
@pytest.mark.parametrize("stick", ["roll", "pitch", "throttle", "yaw"])
def test_a_moved_stick_hands_over_in_position_mode(version, stick):
    flight = BenchFlight(px4_version=version).engaged()
    setattr(flight.world.pilot.radio, stick, 0.1)
    assert flight.run(1).autopilot.engaged
    setattr(flight.world.pilot.radio, stick, -0.2)
    assert flight.time_until(lambda: flight.mode == "Position") <= 0.1
    setattr(flight.world.pilot.radio, stick, 0.0)
    assert flight.run(3).mode == "Position" and not flight.autopilot.engaged
    assert flight.cause == f"Disengaged: {stick} stick moved"


def test_disengaging_asks_for_hold_until_it_is_confirmed():
    flight = BenchFlight().engaged()
    flight.autopilot.release(flight.now_s, "asked to")
    flight.autopilot.take_outgoing()  # lost on the way
    released_s = flight.world.time_s
    assert not flight.autopilot.settled
    assert flight.time_until(lambda: flight.autopilot.settled) < 0.6
    assert flight.modes == ["Hold", "Offboard", "Hold"]
    assert {m.vx for m in flight.sent_since(released_s, SETPOINT)} == {0}
    assert flight.events[-1].text == "The autopilot is in Hold"
    assert flight.engaged().mode == "Offboard"


def test_a_hold_that_never_comes_is_reported_and_left_to_the_failsafe():
    flight = BenchFlight().engaged()
    flight.world.commander.select = lambda mode: False
    flight.autopilot.release(flight.now_s, "asked to")
    flight.run(5)
    assert flight.events[-1].text == "Hold was not confirmed: take control"
    assert flight.autopilot.settled and flight.world.commander.failsafe


def test_the_switch_engages_only_on_a_flip_that_the_node_saw():
    flight = BenchFlight({"engage_channel": ENGAGE_CHANNEL})
    pilot = flight.world.pilot

    def mode_with_switch(on):
        pilot.set_switch(on)
        return flight.run(2).mode

    assert [mode_with_switch(on) for on in (True, False, True, False, True)] == [
        *("Hold", "Hold", "Offboard", "Hold", "Offboard")
    ]
    pilot.select_mode("Position")
    assert mode_with_switch(True) == "Position"
    assert mode_with_switch(False) == "Position"
    pilot.radio.on = False
    mode_with_switch(True)
    pilot.radio.on = True
    pilot.select_mode("Position")
    assert mode_with_switch(True) == "Position"


def test_the_simulated_pilot_takes_off_and_engages_once():
    flight = BenchFlight({"engage_channel": ENGAGE_CHANNEL}, airborne=False, pilot_engages=True)
    flight.time_until(lambda: flight.mode == "Offboard", 20)
    assert flight.world.height_m == pytest.approx(20, abs=0.5)
    flight.run(3).autopilot.release(flight.now_s, "asked to")
    assert flight.run(6).modes == ["Takeoff", "Hold", "Offboard", "Hold"]


def test_the_cause_and_the_setpoints_reach_the_ground_station():
    flight = BenchFlight(ground_station=True).engaged()
    cause = "a cause that is far too long to fit into one single STATUSTEXT message"
    flight.autopilot.release(flight.now_s, cause)
    heard = decoded(flight.run(1).world.take_for_ground())
    chunks = [m.text for m in heard if m.get_type() == "STATUSTEXT" and m.id]
    assert "".join(chunks) == f"NavBLIP: Disengaged: {cause}"
    assert {m.vx for m in heard if m.get_type() == SETPOINT} == {2, 0}


@pytest.mark.parametrize(
    ("component", "value", "dismissed", "results"),
    [(191, 12, [12], [0]), (191, 0, [0], [0]), (191, np.nan, [], [2]), (190, 12, [], [])],
)
def test_the_ground_station_dismisses_a_find(component, value, dismissed, results):
    flight = BenchFlight(ground_station=True).run(2)
    fields = 1, component, mavlink.MAV_CMD_USER_1, 0, value, *[0] * 6
    flight.world.receive_from_ground(packet((255, 190), "command_long", *fields))
    heard = decoded(flight.run(0.2).world.take_for_ground())
    assert flight.autopilot.take_dismissals() == dismissed
    assert [m.result for m in heard if m.get_type() == "COMMAND_ACK"] == results
