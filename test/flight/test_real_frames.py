"""Real footage through the core. It ignores our motion, so telemetry and picture disagree."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.flights import Trial

from navblip_ros.flight.head import load_head
from navblip_ros.flight.situation import Goal
from navblip_ros.metadata import Metadata
from navblip_ros.perception.detector import Detector
from navblip_ros.settings import Settings
from navblip_ros.sim.flight_boxes import TrueBoxes
from navblip_ros.sim.scene import Scene
from navblip_ros.sim.weather import add_fog
from navblip_ros.state import Detections, Frame

WIDTH_PX = 1280


class Footage:
    """uav123/person12 as the camera, and its labels as a detector."""

    labels, frames_per_sweep, least_score = ("person",), 1, TrueBoxes.least_score

    def __init__(self, data, mirrored):
        self.paths = sorted((data / "eval/uav123/person12").glob("*.jpg"))
        x, y, width, height = np.loadtxt(data / "eval/uav123/person12.txt", delimiter=",").T
        x = WIDTH_PX - x - width if mirrored else x
        self.boxes = np.column_stack([x, y, x + width, y + height])
        self.mirrored, self.index = mirrored, -1

    def frame(self, stamp_s, real):
        self.index += 1
        if not real:
            row = np.arange(self.index, self.index + WIDTH_PX).astype(np.uint8)
            return Frame(stamp_s, np.broadcast_to(row[:, None], (720, WIDTH_PX, 3)))
        image = cv2.imread(str(self.paths[self.index]))
        return Frame(stamp_s, cv2.flip(image, 1) if self.mirrored else image)

    def detect(self, *_, **__):
        return Detections(self.boxes[self.index][None], np.ones(1), self.labels)


@pytest.mark.parametrize(
    ("height_m", "mirrored", "real"),
    [
        (5, False, False),
        (10, True, False),
        (20, False, False),
        (20, True, False),
        (10, False, True),
    ],
)
def test_the_setpoints_turn_toward_the_person(shared_data, height_m, mirrored, real):
    footage = Footage(shared_data, mirrored)
    detector = Detector(Settings()) if real else footage
    trial = Trial(Scene(), world={"height_m": float(height_m)}, detector=detector)
    trial.expose = lambda: footage.frame(trial.world.time_s, real)
    trial.engaged(after_s=1.0)
    toward = []
    while footage.index < len(footage.paths) - 1:
        command = trial.run(0.1).commands[-1]
        offset_px = footage.boxes[footage.index, ::2].mean() - WIDTH_PX / 2
        if abs(offset_px) > 60:
            toward.append(command.yaw_rate_rad_s * offset_px > 0)
    assert len(toward) > 70 and np.mean(toward) >= 0.9, trial.events


@pytest.mark.parametrize("photos", ["manipal", "road-cars", "au-air"])
def test_told_nothing_it_slows_on_real_frames_with_fog_and_not_on_clear_ones(shared_data, photos):
    clear = cv2.imread(str(min((shared_data / "eval" / photos / "images").iterdir())))
    detector, head = Detector(Settings()), load_head(Settings())
    trial = Trial(Scene()).run(1.0)
    far = Goal(np.array([300.0, 0.0, -15.0]), np.zeros(3), 0.0, 0.0, 8.0)
    cruising = np.array([7.9, 0.0, 0.0])

    def speed_m_s(image):
        scene = detector.detect(image, Metadata(), None).scene
        situation = replace(
            trial.pilot.situation(trial.now_s), scene=scene, velocity_ned_m_s=cruising
        )
        assert situation.metadata.weather is None
        return np.linalg.norm(head.command(far, situation, cruising).velocity_ned_m_s)

    assert speed_m_s(clear) > 7.5
    assert speed_m_s(add_fog(clear, 0.4, np.random.default_rng(0))) < 5.5
