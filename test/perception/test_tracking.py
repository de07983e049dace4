import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sights import people_seen, sight_from

from navblip_ros.perception.tracking import KEEP_S, Tracker
from navblip_ros.perception.tracking_match import GATE_SIGMAS, Doubts, Spots, match
from navblip_ros.state import GeoPoint

ABOVE = (0, 0, -20)


def watch(tracker, times_s, places_at, sight_at=lambda t: sight_from(ABOVE, stamp_s=t)):
    """The ids of the last frame."""
    for time_s in times_s:
        sight = sight_at(time_s)
        ids = tracker.update(people_seen(sight, places_at(time_s)), sight)
    return ids.tolist()


def frames(start_s, stop_s):
    return np.arange(round(start_s * 10), round(stop_s * 10)) / 10


def test_ids_hold_while_the_camera_moves_boxes_by_more_than_their_size():
    places = np.mgrid[70:91:5, -10:11:5].reshape(2, -1).T

    def swinging(t):
        yaw_deg, roll_deg = 20 * math.sin(2 * t), 15 * math.sin(3 * t)
        return sight_from((4 * t, 0, -70), stamp_s=t, yaw_deg=yaw_deg, roll_deg=roll_deg)

    tracker = Tracker()
    first = watch(tracker, frames(0, 0.3), lambda t: places, swinging)
    assert sorted(first) == list(range(1, 26))
    assert watch(tracker, frames(0.3, 4), lambda t: places, swinging) == first


def test_a_track_has_position_velocity_and_coordinates():
    tracker = Tracker()
    watch(tracker, frames(0, 3), lambda t: [(20 + t, -1.5 * t)])
    (track,) = tracker.tracks(3.0, GeoPoint(47.0, 8.0, 500.0))
    assert track.position_ned_m == pytest.approx([23, -4.5, 0], abs=0.2)
    assert track.velocity_ned_m_s == pytest.approx([1, -1.5, 0], abs=0.1)
    assert track.location.latitude_deg == pytest.approx(47 + 23 / 111_195, abs=3e-6)
    assert track.location.altitude_amsl_m == pytest.approx(500)


def test_an_id_survives_three_seconds_hidden_beside_a_look_alike():
    def walkers(t):
        return [(20, -6 + 1.5 * t), (23, -6 + 1.5 * t)]

    tracker = Tracker()
    before = watch(tracker, frames(0, 2), walkers)
    assert watch(tracker, frames(2, 5), lambda t: walkers(t)[1:]) == before[1:]
    assert watch(tracker, frames(5, 5.5), walkers) == before


def test_a_second_box_on_one_person_does_not_take_the_id_away():
    tracker = Tracker()
    before = watch(tracker, frames(0, 2), lambda t: [(20, 0)])
    watch(tracker, frames(2, 2.1), lambda t: [(20, 0), (20, 0.6)])
    assert watch(tracker, frames(2.1, 3), lambda t: [(20, 0.6)]) == before


def test_crossing_walkers_keep_their_ids():
    def walkers(t):
        return [(20, -4 + 1.5 * t), (20.5, 4 - 1.5 * t)]

    tracker = Tracker()
    assert watch(tracker, frames(0, 1), walkers) == watch(tracker, frames(1, 6), walkers)


def test_two_who_hide_together_are_not_guessed_between():
    tracker = Tracker()
    before = watch(tracker, frames(0, 2), lambda t: [(20, -1), (20, 1)])
    watch(tracker, frames(2, 5), lambda t: [])
    (after,) = watch(tracker, frames(5, 6), lambda t: [(20, 0.1)])
    assert after > max(before)


def test_one_false_box_neither_makes_a_track_nor_moves_a_hidden_one():
    tracker = Tracker()
    watch(tracker, frames(0, 2), lambda t: [(20, 0)])
    watch(tracker, frames(2, 4), lambda t: [])
    assert watch(tracker, [4.0], lambda t: [(21, 1.5)]) == [-1]
    (track,) = tracker.tracks(4.0, None)
    assert track.position_ned_m[:2] == pytest.approx([20, 0], abs=0.2)
    watch(tracker, frames(4.1, 2.2 + KEEP_S), lambda t: [])
    assert not len(tracker.tracks(2.2 + KEEP_S, None))


def watch_colours(tracker, times_s, colour_at):
    """The ids that one still person's box gets."""
    ids = []
    for time_s in times_s:
        sight = sight_from(ABOVE, stamp_s=time_s)
        seen = replace(people_seen(sight, [(20, 0)]), colours_bgr=np.array([colour_at(time_s)]))
        ids += tracker.update(seen, sight).tolist()
    return ids


BLUE_JACKET, FOLIAGE, SHADOW = (150, 90, 60), (45, 95, 70), (22, 20, 18)


@pytest.mark.parametrize(("other", "hidden_s"), [(FOLIAGE, 0.1), (FOLIAGE, 2), (SHADOW, 2)])
def test_an_id_does_not_pass_to_a_box_of_another_colour_in_the_same_place(other, hidden_s):
    tracker = Tracker()
    assert watch_colours(tracker, frames(0, 2), lambda t: BLUE_JACKET)[-1] == 1
    watch(tracker, frames(2, 2 + hidden_s), lambda t: [])
    assert 1 not in watch_colours(tracker, frames(2 + hidden_s, 5), lambda t: other)
    assert watch_colours(tracker, frames(5, 5.5), lambda t: BLUE_JACKET)[-1] == 1


@pytest.mark.parametrize("colour", [BLUE_JACKET, (235, 235, 235), (30, 40, 210)])
def test_an_id_survives_a_step_into_deep_shade(colour):
    def lit(t):
        return np.multiply(colour, 1 if t < 2 else (0.36, 0.32, 0.29))

    assert set(watch_colours(Tracker(), frames(0, 4), lit)[2:]) == {1}


def test_ids_hold_in_the_picture_when_telemetry_says_the_camera_spins():
    boxes = people_seen(sight_from(ABOVE), [(20, -4), (20, 0), (20, 4)])
    tracker = Tracker()
    ids = [
        tracker.update(boxes, sight_from(ABOVE, stamp_s=t, yaw_deg=90 * t)) for t in frames(0, 3)
    ]
    assert {tuple(frame) for frame in ids[2:]} == {(1, 2, 3)}


def test_a_track_waits_for_its_tile_to_have_a_turn():
    tracker = Tracker()
    watch(tracker, frames(0, 1), lambda t: [(20, 5)])
    elsewhere = replace(
        people_seen(sight_from(ABOVE), []), searched_xyxy=np.array([[0, 0, 99, 99]])
    )
    for time_s in range(1, 20):
        tracker.update(elsewhere, sight_from(ABOVE, stamp_s=time_s))
    assert watch(tracker, [20.0], lambda t: [(20, 5)]) == [1]


@given(st.integers(0, 10_000), st.integers(0, 40), st.integers(0, 40))
def test_matching_equals_greedy_matching_over_all_pairs(seed, expected_count, seen_count):
    rng = np.random.default_rng(seed)
    expected, seen = (
        Spots(
            rng.uniform(-50, 400, (count, 2)),
            np.ones(count),
            rng.integers(2, size=count),
            np.zeros((count, 3)),
        )
        for count in (expected_count, seen_count)
    )
    sigmas = np.exp(rng.uniform(0, 4, expected_count))
    misfits = (
        np.linalg.norm(expected.centres_px[:, None] - seen.centres_px, axis=-1) / sigmas[:, None]
    )
    allowed = (misfits < GATE_SIGMAS) & (expected.kinds[:, None] == seen.kinds)
    costs = np.where(allowed, misfits**2 + 4 * np.log(sigmas)[:, None], np.inf)
    pairs = set()
    while np.isfinite(costs).any():
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        pairs.add((row, column))
        costs[row] = costs[:, column] = np.inf
    doubts = Doubts(*np.zeros((2, len(sigmas)), bool), np.zeros(len(seen.kinds), bool))
    assert set(zip(*match(expected, sigmas, seen, doubts), strict=True)) == pairs
