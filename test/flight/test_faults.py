"""Each fault strikes while following at 2 m/s. Times are simulated seconds."""

from dataclasses import replace

import numpy as np
import pytest
from support.flights import Trial

from navblip_ros.pilot import GIVE_UP_S
from navblip_ros.state import Command, Obstacles


@pytest.fixture
def trial():
    trial = Trial().engaged(4.0)
    assert trial.speed_m_s > 1.5 and not trial.stopped
    return trial


def show(trial, picture):
    expose = trial.expose

    def tampered():
        frame = expose()
        return replace(frame, **picture(frame))

    trial.expose = tampered


def answer(trial, change):
    detect = trial.pilot.detector.detect
    trial.pilot.detector.detect = lambda *values, **options: change(detect(*values, **options))


def camera_silent(trial):
    trial.optics = replace(trial.optics, dropped_share=1.0)


def camera_frozen(trial):
    still = np.random.default_rng(0).integers(0, 255, (360, 640, 3), np.uint8)
    show(trial, lambda frame: {"image_bgr": still})


def camera_black(trial):
    dark = np.random.default_rng(0).integers(0, 4, (2, 360, 640, 3), np.uint8)
    show(trial, lambda frame: {"image_bgr": dark[round(frame.stamp_s * 10) % 2]})


def stamps_stuck(trial):
    stamp_s = trial.now_s
    show(trial, lambda frame: {"stamp_s": stamp_s})


def stamps_from_another_clock(trial):
    show(trial, lambda frame: {"stamp_s": frame.stamp_s + 3600})


def inference_hung(trial):
    trial.optics = replace(trial.optics, inference_s=1e6)


def inference_raising(trial):
    def fail(_):
        raise RuntimeError("out of memory")

    answer(trial, fail)


def nan_boxes(trial):
    answer(trial, lambda found: replace(found, boxes_xyxy=found.boxes_xyxy * np.nan))


def nan_scene(trial):
    answer(trial, lambda found: replace(found, scene=found.scene * np.nan))


def telemetry_lost(trial):
    trial.world.link_up = False


@pytest.mark.parametrize(
    ("fault", "named", "within_s"),
    [
        (camera_silent, "camera is silent", 0.5),
        (camera_frozen, "camera is frozen", 0.5),
        (camera_black, "camera is black", 0.35),
        (stamps_stuck, "stamps do not advance", 0.45),
        (stamps_from_another_clock, "frame stamps", 0.5),
        (inference_hung, "detections are stale", 0.5),
        (inference_raising, "out of memory", 0.1),
        (nan_boxes, "not finite", 0.15),
        (nan_scene, "not finite", 0.15),
        (telemetry_lost, "telemetry", 0.5),
    ],
)
def test_a_fault_brings_a_stop_and_is_named(trial, fault, named, within_s):
    fault(trial)
    assert trial.time_until(lambda: trial.stopped) <= within_s
    assert any(
        named in check.text for check in trial.run(0.2).pilot.health(trial.now_s) if not check.ok
    )
    assert trial.said("stopped: ")
    assert trial.run(3.0).speed_m_s < 0.6 or trial.world.commander.mode != "Offboard"


def test_a_short_outage_resumes_and_a_long_one_hands_over_to_hold(trial):
    optics = trial.optics
    camera_silent(trial)
    trial.run(1.5).optics = optics
    assert trial.run(2.0).pilot.status == "following person #1"
    camera_silent(trial)
    trial.run(GIVE_UP_S + 1.5).optics = optics
    assert trial.run(2.0).commands[-1] is None and trial.world.commander.mode == "Hold"


def test_an_estimator_reset_ends_control_and_clears_the_map(trial):
    trial.world.estimate.shift_m += 20
    assert trial.time_until(lambda: trial.commands[-1] is None) <= 0.1
    assert trial.run(1.0).said("position estimate") and trial.world.commander.mode == "Hold"
    assert trial.latest.tracks.ids.tolist() == [2]


@pytest.mark.parametrize("jump_s", [-3600.0, -1.0, 5.0, 3600.0])
def test_a_clock_jump_ends_control_for_good_and_perception_goes_on(trial, jump_s):
    trial.clock_offset_s += jump_s
    assert trial.time_until(lambda: trial.commands[-1] is None) <= 0.05
    trial.run(6.0)
    assert trial.commands[-1] is None and trial.world.commander.mode != "Offboard"
    assert all(check.ok for check in trial.pilot.health(trial.now_s))


def test_nan_from_the_navigation_head_is_a_stop():
    class Broken:
        def command(self, *_):
            return Command(np.array([5.0, np.nan, 0.0]), 0.2)

    trial = Trial(steering=Broken()).engaged(3.0)
    assert trial.said("navigation head") and np.abs(trial.position - (0, 0, -15)).max() < 0.5


def test_an_obstacle_sensor_that_falls_silent_brings_a_stop(trial):
    trial.pilot.on_obstacles(Obstacles(trial.now_s, "depth", np.zeros((0, 3))))
    assert trial.time_until(lambda: trial.stopped) <= 0.5
    assert trial.said("obstacle sensor is silent: depth")


def test_a_slow_model_follows_without_stopping_but_a_dead_camera_is_still_noticed():
    trial = Trial(optics={"inference_s": 1.0}).engaged(12.0, after_s=4.5)
    assert trial.pilot.status == "following person #1" and not trial.said("stopped")
    assert trial.speed_m_s > 1.5
    camera_silent(trial)
    assert trial.time_until(lambda: trial.stopped) <= 0.5


def test_a_slow_model_that_hangs_brings_a_stop_half_a_second_after_its_answer_was_due():
    trial = Trial(optics={"inference_s": 1.0}, gimbal=True).engaged(8.0, after_s=4.5)
    inference_hung(trial)
    trial.time_until(lambda: trial.stopped)
    # The last frame took a second, and so should the next have.
    assert 2.0 < trial.now_s - trial.latest.stamp_s <= 2.0 + 0.5
