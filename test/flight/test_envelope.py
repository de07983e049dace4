import math
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from navblip_ros.flight.envelope import PLANNED, RECOVERY_M_S, Envelope, Surroundings
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.perception.terrain import Ground
from navblip_ros.sim.vehicle import Demand, Multirotor, Wander
from navblip_ros.state import Command

LIMITS = FlightSettings(fence_radius_m=60.0, max_height_m=30.0)
LEVEL = Ground.level(0.0)


def vectors(numbers):
    return st.tuples(numbers, numbers, numbers).map(np.array)


anything = st.floats() | st.floats(-30, 30)
nearby = st.floats(-80, 80)


@settings(max_examples=200)
@given(st.lists(st.tuples(*[vectors(anything)] * 4, anything, anything), min_size=1, max_size=4))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_input_gives_a_finite_command_within_the_limits(ticks):
    envelope = Envelope(LIMITS)
    for wish, position, velocity, person, yaw_rate, now_s in ticks:
        around = Surroundings(position, velocity, LEVEL, person[None], np.array([5.0]), 1)
        command = envelope.limit(Command(wish, yaw_rate), around, now_s)
        north, east, down = command.velocity_ned_m_s
        assert math.hypot(north, east) <= LIMITS.max_speed_m_s + 1e-9
        assert -LIMITS.max_climb_m_s <= down <= LIMITS.max_descent_m_s
        assert abs(command.yaw_rate_rad_s) <= math.radians(LIMITS.max_yaw_rate_deg_s)
        if not np.isfinite([*wish, *position, *velocity, *person, yaw_rate]).all():
            assert not command.velocity_ned_m_s.any() and command.yaw_rate_rad_s == 0


@settings(max_examples=300)
@given(
    vectors(st.floats(-30, 30)),
    vectors(nearby),
    vectors(st.floats(-8, 8)),
    vectors(st.floats(-15, 15)),
)
def test_no_command_leads_past_a_boundary_or_speeds_up_too_fast(wish, position, velocity, offset):
    envelope = Envelope(LIMITS)
    envelope.start(velocity, 0.0)
    before = envelope.previous_ned_m_s
    around = Surroundings(position, velocity, LEVEL, (position + offset)[None], np.array([5.0]), 1)
    after = envelope.limit(Command(wish, 0.0), around, 0.05).velocity_ned_m_s
    most_m_s = LIMITS.max_acceleration_m_s2 * 0.05 + 1e-9
    assert np.linalg.norm(after) <= np.linalg.norm(before) + most_m_s
    if not envelope.causes - {"acceleration", "speed"} and -position[2] > LIMITS.floor_m + 7:
        assert np.linalg.norm(after - before) <= most_m_s + 0.1

    for seconds in np.linspace(0, PLANNED.lag_s, 6):
        ahead = position + seconds * after
        assert -ahead[2] >= min(LIMITS.floor_m, -position[2]) - 1e-4
        assert -ahead[2] <= max(LIMITS.max_height_m, -position[2]) + 1e-4
        assert (
            math.hypot(*ahead[:2]) <= max(LIMITS.fence_radius_m, math.hypot(*position[:2])) + 1e-4
        )
        assert math.dist(ahead, position + offset) >= min(5.0, math.hypot(*offset)) - 1e-4


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["obstacle", "anywhere"]), min_size=3, max_size=3),
    st.integers(0, 1000),
    st.floats(0.8, 1.4),
    st.floats(-0.36, 0.36),
)
def test_a_hostile_head_cannot_fly_a_lagging_aircraft_past_a_boundary(aims, seed, lag, slope):
    rng = random.Random(seed)
    ground = Ground("terrain", np.zeros(3), np.array([slope, 0.0]))
    obstacle = np.array([0.0, 35.0, -15.0])
    aircraft = Multirotor(np.array([0.0, 0.0, -15.0]), 0.0, lag, 0.5, 3 + 0j, Wander(rng, 0.0, 1.0))
    envelope = Envelope(LIMITS)
    for step in range(3 * 200):
        position = aircraft.position_ned_m
        if step % 200 == 0:
            anywhere = np.array([rng.gauss(0, 200), rng.gauss(0, 200), rng.gauss(0, 60)])
            aim = obstacle if aims[step // 200] == "obstacle" else anywhere
        around = Surroundings(
            position, aircraft.velocity_ned_m_s, ground, obstacle[None], np.array([3.0])
        )
        north, east, down = envelope.limit(
            Command(aim - position, 0.0), around, step / 20
        ).velocity_ned_m_s
        aircraft.step(Demand(complex(north, east), down), 1e3, 0.05)
        assert LIMITS.floor_m <= ground.height_m(position) <= LIMITS.max_height_m
        assert math.hypot(*position[:2]) <= LIMITS.fence_radius_m
        assert math.dist(position, obstacle) >= 3.0


@pytest.mark.parametrize(("lag", "drag_1_s"), [(1.0, 1.0), (1.35, 0.5), (1.35, 1.0)])
@pytest.mark.parametrize("boundary", ["fence", "obstacle"])
def test_after_a_long_cruise_it_stops_although_the_autopilot_pushes_on(boundary, lag, drag_1_s):
    envelope = Envelope(FlightSettings(fence_radius_m=200.0 if boundary == "fence" else 500.0))
    still_air = 0j, Wander(random.Random(0), 0.0, 1.0)
    aircraft = Multirotor(np.array([0.0, 0.0, -20.0]), 0.0, lag, drag_1_s, *still_air)
    norths_m = []
    for step in range(50 * 20):
        around = Surroundings(aircraft.position_ned_m, aircraft.velocity_ned_m_s, LEVEL)
        if boundary == "obstacle" and aircraft.level_m.real > 203 - 25:  # a sensor's range
            around = replace(
                around, keep_out_ned_m=np.array([[203, 0, -20.0]]), keep_out_radii_m=np.array([3.0])
            )
        command = envelope.limit(Command(np.array([8.0, 0, 0]), 0.0), around, step / 20)
        north, east, down = command.velocity_ned_m_s
        aircraft.step(Demand(complex(north, east), down), 1e3, 0.05)
        norths_m.append(aircraft.level_m.real)
    assert norths_m[-1] > 197 and max(norths_m) < 200


@pytest.mark.parametrize(
    ("position", "way_back"),
    [((0, 0, -3), (0, 0, -1)), ((0, 0, -50), (0, 0, 1)), ((0, 90, -20), (0, -1, 0))],
)
def test_from_outside_a_limit_it_returns_gently(position, way_back):
    envelope, around = Envelope(LIMITS), Surroundings(np.array(position, float), np.zeros(3), LEVEL)
    for step in range(40):
        command = envelope.limit(Command(np.zeros(3), 0.0), around, step / 20)
    assert command.velocity_ned_m_s == pytest.approx(RECOVERY_M_S * np.array(way_back))


def test_in_the_clear_a_modest_wish_passes_untouched():
    envelope, wish = Envelope(LIMITS), np.array([3.0, -2.0, 0.2])
    envelope.start(wish, 0.0)
    command = envelope.limit(
        Command(wish, 0.3), Surroundings(np.array([0, 0, -20.0]), wish, LEVEL), 0.05
    )
    assert command.velocity_ned_m_s == pytest.approx(wish) and not envelope.causes


def test_the_floor_keeps_the_minimum_distance_from_people_nobody_detected():
    limits = FlightSettings(min_distance_m=20.0, min_height_m=3.0)
    assert (limits.floor_m - 2.0) * math.cos(math.radians(30)) == pytest.approx(20.0)
    with pytest.raises(ValueError, match="min_distance_m"):
        FlightSettings(min_distance_m=0.0)
