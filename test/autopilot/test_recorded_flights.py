"""Real autopilots' bytes. flights/ holds our own SITL flights, both directions, thinned."""

from pathlib import Path

import numpy as np
import pytest
from support.bench_flight import BenchFlight, decoded, packet
from support.tlogs import tlog_record

from navblip_ros.autopilot.firmware import PX4
from navblip_ros.autopilot.settings import AutopilotSettings
from navblip_ros.autopilot.tlog import read_tlog
from navblip_ros.autopilot.vehicle import Autopilot
from navblip_ros.autopilot.wire import Wire, mavlink
from navblip_ros.errors import InputError
from navblip_ros.state import Command

FLIGHTS = Path(__file__).parent / "flights"
SETPOINT = "SET_POSITION_TARGET_LOCAL_NED"
HOVER = Command(np.zeros(3), 0.0)


def messages_of(name):
    return [(at_s, decoded([data])[0]) for at_s, data in read_tlog(FLIGHTS / f"{name}.tlog")]


def mode_requests(messages):
    commands = [m for m in messages if m.get_type() == "COMMAND_LONG"]
    return [(m.param2, m.param3) for m in commands if m.command == mavlink.MAV_CMD_DO_SET_MODE]


def flown_again(name, until=lambda autopilot, at_s: False):
    """The autopilot's side played to a new node, which steers whenever the recorded one did."""
    autopilot, texts, sent, engaged = Autopilot(AutopilotSettings()), [], [], False
    for at_s, message in messages_of(name):
        autopilot.receive(bytes(message.get_msgbuf()), at_s)
        if message.get_type() == SETPOINT:
            engaged = engaged or autopilot.engage(at_s)[0]
            autopilot.send_command(HOVER, at_s)
        texts += [event.text for event in autopilot.update(at_s)]
        sent += decoded(autopilot.take_outgoing())
        if until(autopilot, at_s):
            break
    return autopilot, texts, sent


@pytest.mark.parametrize(
    ("name", "version", "offboard", "position", "asked"),
    [
        ("px4-1.18-stick", (1, 18, 0), "Offboard", "Position", (3, 0)),
        ("px4-1.15-stick", (1, 15, 4), "Offboard", "Position", (3, 0)),
        ("arducopter-4.6-stick", (4, 6, 3), "Guided", "Loiter", (5, 0)),
    ],
)
def test_a_stick_takes_over_from_a_real_autopilot(name, version, offboard, position, asked):
    autopilot, texts, sent = flown_again(name)
    assert texts == [
        f"Engaged in {offboard}",
        "Disengaged: roll stick moved",
        f"The autopilot is in {position}",
    ]
    assert mode_requests(sent)[-1] == asked
    assert autopilot.status.version == version and autopilot.clock.uncertainty_s < 0.01


def test_arducopter_gets_one_stop_when_its_failsafe_leaves_it_in_guided():
    def failsafe_in_guided(autopilot, at_s):
        if autopilot.status.mode != "Guided":
            return False
        critical = 2, 3, 129, 4, mavlink.MAV_STATE_CRITICAL
        autopilot.receive(packet((1, 1), "heartbeat", *critical) * 2, at_s)
        autopilot.send_command(Command(np.ones(3), 1.0), at_s)
        return True

    autopilot, _, _ = flown_again("arducopter-4.6-stick", failsafe_in_guided)
    stop, cause = decoded(autopilot.take_outgoing())
    assert (stop.vx, stop.vy, stop.vz, stop.yaw_rate) == (0, 0, 0, 0)
    assert cause.text == "NavBLIP: Disengaged: autopilot failsafe (Guided)"


def test_a_real_return_after_a_stall_is_left_alone():
    _, texts, sent = flown_again("px4-1.18-stall")
    assert texts[1:] == [
        "Disengaged: this node stalled, or its clock jumped",
        "The autopilot is in Return",
    ]
    assert set(mode_requests(sent)) <= {(6, 0), (4, 3)}


def beside_the_stand_in(name):
    """Each of PX4's messages, with a stand-in that has been sent the same as PX4 up to then."""
    flight, recorded = BenchFlight(drift_m_s=0, drag_1_s=1.0), messages_of(name)
    world = flight.world
    world.pilot.radio.on = False
    for at_s, message in recorded:
        if (step_s := at_s - recorded[0][0] - world.time_s) > 0.005:
            world.step(step_s)
        if message.get_srcComponent() == 1:
            yield message, world
        else:
            world.receive(bytes(message.get_msgbuf()))


def test_the_stand_in_flies_the_same_setpoints_as_px4_did():
    speeds = np.array(
        [
            (complex(message.vx, message.vy), world.vehicle.level_m_s)
            for message, world in beside_the_stand_in("px4-1.18-follow")
            if message.get_type() == "LOCAL_POSITION_NED"
        ]
    )
    assert np.abs(speeds[:, 0]).max() > 2
    assert np.sqrt(np.mean(np.abs(speeds[:, 0] - speeds[:, 1]) ** 2)) < 0.35


def test_the_stand_in_returns_home_when_px4_did():
    real_s = stand_in_s = None
    for message, world in beside_the_stand_in("px4-1.18-stall"):
        if message.get_type() == "CURRENT_MODE" and message.custom_mode == PX4.modes["Return"]:
            real_s = real_s or world.time_s
        if world.commander.mode == "Return":
            stand_in_s = stand_in_s or world.time_s
    assert real_s and stand_in_s == pytest.approx(real_s, abs=0.2)


def test_a_damaged_log_gives_up_only_its_damaged_packets(tmp_path):
    records = list(read_tlog(FLIGHTS / "px4-1.18-stick.tlog"))[:30]
    pieces = [tlog_record(*record) for record in records]
    pieces[10] = pieces[10][:-3] + b"\xfd\x20noise"
    (tmp_path / "cut.tlog").write_bytes(b"".join(pieces)[:-2])
    assert list(read_tlog(tmp_path / "cut.tlog")) == records[:10] + records[11:29]


@pytest.mark.parametrize("content", [b"", b"not a log" * 100])
def test_a_file_that_is_no_log_is_named(tmp_path, content):
    (tmp_path / "x.tlog").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.tlog"):
        list(read_tlog(tmp_path / "x.tlog"))


def test_a_one_way_log_of_px4_gives_unbroken_telemetry(shared_data):
    autopilot, states, next_s = Autopilot(AutopilotSettings()), [], 0.0
    for at_s, data in read_tlog(shared_data / "flights" / "px4-sitl-offboard.tlog"):
        autopilot.receive(data, at_s)
        if at_s > next_s:
            next_s = at_s + 0.5
            states.append(autopilot.telemetry.state_at(at_s))
    assert all(state.origin and state.ned_from_frd is not None for state in states[2:])
    assert states[-1].resets == 0 and len(states) > 150
    north_m_s = [state.velocity_ned_m_s[0] for state in states[2:]]
    assert max(north_m_s[:25]) < 0.5 and min(north_m_s[30:37]) > 1.4  # flown north from 14 s


def test_real_garbage_costs_no_packet_that_pymavlink_would_find(shared_data):
    data = (shared_data / "flights" / "arducopter.tlog").read_bytes()[:400_000]
    parser = mavlink.MAVLink(None)
    parser.robust_parsing = True
    theirs = [m for m in parser.parse_buffer(data) if m.get_type() == "ATTITUDE"]
    wire, ours = Wire(1, 191), []
    for start in range(0, len(data), 97):
        ours += wire.read(data[start : start + 97], {mavlink.MAVLINK_MSG_ID_ATTITUDE})
    assert len(ours) > 200 and {m.time_boot_ms for m in theirs} <= {m.time_boot_ms for m in ours}


def test_a_ground_stations_log_of_arducopter_gives_a_position(shared_data):
    autopilot, heights_m = Autopilot(AutopilotSettings(max_telemetry_age_s=1)), []
    for count, (at_s, data) in enumerate(read_tlog(shared_data / "flights" / "arducopter.tlog")):
        autopilot.receive(data, at_s)
        if count % 200 == 0:
            state = autopilot.telemetry.state_at(at_s)
            if state.position_ned_m is not None:
                heights_m.append((-state.position_ned_m[2], state.height_above_home_m))
    assert autopilot.status.firmware.name == "ArduCopter" and len(heights_m) > count / 400
    assert np.median(np.abs(np.diff(heights_m))) < 0.2
