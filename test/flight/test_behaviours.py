import math

import numpy as np
import pytest
from support.flights import Trial, scene_with, straight

from navblip_ros.errors import InputError
from navblip_ros.sim.scene import Prop, Route, Scene
from navblip_ros.state import Obstacles

NO_RANGEFINDER = {"rangefinder": False}


def to_target(trial, actor=0):
    return trial.world.scene.actors[actor].position_ned_m(trial.world.time_s) - trial.position


def going(north_m, east_m=0.0, **options):
    task = {"waypoint_ne_m": np.array([north_m, east_m])} | options.pop("task", {})
    return Trial(options.pop("scene", Scene()), task=task, behavior="goto", **options)


def test_it_only_observes_until_engaged():
    trial = Trial().run(2.0)
    assert trial.commands == [None] * 40 and trial.world.commander.mode != "Offboard"
    assert trial.latest.track_ids.tolist() == [1]


def test_by_default_it_follows_the_first_prompt_mid_picture_at_the_height_of_engaging():
    trial = Trial(scene_with(straight((18, 4), (1.0, 1.0)))).engaged(12.0)
    north_m, east_m, below_m = to_target(trial)
    assert (math.hypot(north_m, east_m), below_m) == pytest.approx((14, 15), abs=0.7)  # it leans
    assert trial.world.vehicle.yaw_rad == pytest.approx(math.atan2(east_m, north_m), abs=0.08)


@pytest.mark.parametrize(("wind_m_s", "car_m_s"), [(-5.0, 3.0), (-2.0, 5.0), (6.0, 0.5)])
def test_the_default_standoff_allows_for_a_fixed_cameras_lean(wind_m_s, car_m_s):
    class PullingAway:
        def position_ne_m(self, time_s):
            return np.array([13 + car_m_s * (time_s + 8 * math.expm1(-time_s / 8)), 0.0])

    scene = scene_with(PullingAway(), label="car")
    trial = Trial(scene, world={"wind_ne_m_s": (wind_m_s, 0.0)}, prompts=["car"]).engaged(25.0)
    rows_px = [
        trial.run(0.5).world.camera_pose().project(trial.position + to_target(trial))[1]
        for _ in range(10)
    ]
    assert not trial.said("lost") and np.abs(np.subtract(rows_px, 180)).max() < 90


def test_a_gimbal_lets_it_hover_over_what_it_saw_ahead():
    trial = Trial(scene_with(Route.still(14, 5)), gimbal=True, behavior="hover", height_m=12.0)
    assert to_target(trial.engaged(12.0)) == pytest.approx([0, 0, 12], abs=0.7)
    assert trial.world.gimbal.pitch_rad == pytest.approx(-math.pi / 2, abs=0.05)


def test_the_target_may_be_a_track_id_and_may_change_in_flight():
    trial = Trial(scene_with(Route.still(15, -6), Route.still(15, 6))).run(1.0)
    tracks = trial.latest.tracks
    left, right = tracks.ids[np.argsort(tracks.positions_ned_m[:, 1])].tolist()
    trial.set(target=str(left))
    assert trial.engaged(3.0).world.vehicle.yaw_rad < -0.3
    trial.set(target=f"#{right}")
    assert trial.run(3.0).world.vehicle.yaw_rad > 0.3
    for wrong, cause in [("99", "no track 99"), ("dog", "neither a track id nor")]:
        with pytest.raises(InputError, match=cause):
            trial.set(target=wrong)
    trial.set(standoff_m=17.0)
    assert trial.run(0.1).pilot.target_id == right


def test_a_lost_target_means_hold_look_and_say_so_even_with_a_look_alike_in_view():
    class IntoTheWood:
        def position_ne_m(self, time_s):
            return np.array([15.0, min(time_s, 5.0)])

    scene = scene_with(IntoTheWood(), Route.still(19, -4))
    scene.props.append(Prop("tree", 14.0, 5.0, 2.2, 1.5))
    trial = Trial(scene).engaged()
    trial.time_until(lambda: trial.said("target #1 lost: holding and looking"), 12.0)
    place, start = trial.run(3.0).position, len(trial.commands)
    trial.run(12.0)
    assert trial.pilot.target_id == 1 and math.dist(trial.position, place) < 0.5
    turns = [command.yaw_rate_rad_s for command in trial.commands[start:]]
    assert min(turns) < -0.1 and max(turns) > 0.1


def test_with_no_target_yet_it_holds_against_drift_and_turns_until_it_finds_one():
    trial = Trial(scene_with(Route.still(-3, 15)), world={"drift_m_s": 0.2}).engaged()
    assert trial.run(1.0).pilot.status == "looking for person"
    trial.time_until(lambda: trial.pilot.target_id, 10.0)
    assert math.dist(trial.position, (0, 0, -15)) < 0.6


def test_one_missed_frame_does_not_hand_the_lock_to_a_lesser_track():
    trial = Trial(scene_with(Route.still(12, 0), Route.still(24, 14))).run(3.0)
    tracks = trial.pilot.situation(trial.now_s).tracks
    near_id = tracks.ids[tracks.positions_ned_m[:, 0].argmin()]
    hidden = trial.world.scene.actors.pop(0)
    trial.run(0.15)
    assert trial.engage()[0]
    trial.world.scene.actors.insert(0, hidden)
    assert trial.run(1.0).pilot.target_id == near_id


def test_dismissing_the_target_frees_the_lock_for_another():
    trial = Trial(scene_with(Route.still(15, 0), Route.still(15, 7))).engaged(0.5)
    first = trial.pilot.target_id
    assert trial.pilot.dismiss(first, trial.now_s)[0]
    assert trial.run(1.0).pilot.target_id == 3 - first


def test_engaged_below_the_floor_it_turns_and_climbs_gently_but_does_not_set_off():
    trial = Trial(scene_with(straight((6, 2), (0.5, 0))), world={"height_m": 5.0}).engaged(4.0)
    velocities = np.array([command.velocity_ned_m_s for command in trial.commands if command])
    assert np.hypot(*velocities[:, :2].T).max() <= 0.3 and velocities[:, 2].min() == -0.5
    assert trial.world.vehicle.yaw_rad > 0.15
    assert trial.run(6.0).world.height_m == pytest.approx(8.5, abs=0.4)


def test_on_unmeasured_rising_ground_the_targets_size_keeps_the_aircraft_away():
    scene = scene_with(straight((9, 0), (1.5, 0)), slope_ne=(0.25, 0.0))
    trial = Trial(scene, world=NO_RANGEFINDER | {"height_m": 12.0}).engaged()
    assert min(np.linalg.norm(to_target(trial.run(0.5)) - (0, 0, 1.7)) for _ in range(50)) >= 5.0


def test_goto_follows_the_ground_from_a_terrain_file():
    scene = Scene(slope_ne=(0.36, 0.0))
    trial = going(
        50.0, scene=scene, task={"has_terrain_file": True}, world=NO_RANGEFINDER
    ).engaged()
    trial.time_until(lambda: trial.pilot.status == "at the waypoint", 20.0)
    path = np.array(trial.run(3.0).path)
    assert np.abs(-path[:, 2] - 0.36 * path[:, 0] - 15).max() < 1.5
    assert path[-1, :2] == pytest.approx([50, 0], abs=0.5)


def test_it_brakes_for_an_obstacle():
    trial, wall = (
        going(100.0).engaged(),
        np.array([[45.0, east_m, -15.0] for east_m in range(-6, 7)]),
    )
    for _ in range(150):
        points_frd_m = (wall - trial.position) @ trial.world.vehicle.ned_from_frd
        trial.pilot.on_obstacles(Obstacles(trial.now_s, "depth", points_frd_m))
        trial.run(0.1)
    assert 38 < max(position[0] for position in trial.path) <= 42


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Trial(behavior="hover"), "needs a view 90 deg down"),
        (lambda: Trial(standoff_m=80.0), "fixed camera sees 24 to 66"),
        (lambda: Trial(target="7"), "no track 7"),
        (lambda: Trial(optics={"dropped_share": 1.0}), "no camera frames"),
        (lambda: Trial(world={"height_m": 1.5}), "take off first"),
        (lambda: Trial(world={"height_m": 130.0}), "max_height_m"),
        (lambda: Trial(world={"start_ne_m": (600.0, 0.0)}), "outside fence_radius_m"),
        (lambda: Trial(behavior="goto"), "needs a waypoint"),
        (lambda: Trial(behavior="search"), "needs a search_area"),
        (lambda: going(600.0), "beyond fence_radius_m"),
        (lambda: going(50.0, world=NO_RANGEFINDER), "or flat_ground"),
    ],
)
def test_engaging_is_refused_with_the_reason(make, reason):
    trial = make()
    assert reason in trial.refusal() and trial.said(reason)
