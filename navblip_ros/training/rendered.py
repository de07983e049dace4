"""Crops from the built-in simulator, whose geometry is exact."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import FRD_FROM_OPTICAL, Array, rotation_from_euler
from navblip_ros.metadata import Metadata
from navblip_ros.model.graph import CELL_PX
from navblip_ros.sim.render import render, true_boxes
from navblip_ros.sim.scene import Scene, random_scene
from navblip_ros.training.crop import MIN_VISIBLE_SHARE, Classes, Crop, log_uniform
from navblip_ros.training.photos import cell_centres

RENDERED_LABELS = ("person", "car", "van", "truck", "bus")
_SCENES = 400
_FLAT_SHARE = 0.15
_PROP_SHARE = 0.3


@lru_cache(2 * _SCENES)
def _scene(number: int) -> Scene:
    # The second word keeps these apart from the scenes that flights are scored on.
    rng = np.random.default_rng([number, 0x7EAC4])
    scene = random_scene(rng)
    # Near enough to share crops with the people whom they are taken for.
    scene.scatter_props(rng, trees=10, bushes=40, rocks=110, reach_m=55.0)
    if rng.random() < 0.1:
        scene.ground, scene.roads, scene.props = "water", [], []
    return scene


@dataclass(frozen=True)
class Rendered:
    classes: Classes
    held_out: bool

    def crop(self, rng: np.random.Generator, shape: tuple[int, int]) -> Crop:
        scene = _scene(int(rng.integers(_SCENES)) + _SCENES * self.held_out)
        time_s = rng.uniform(0, 100)
        camera = _camera(rng, scene, time_s, shape)
        cells = cell_centres((shape[0] // CELL_PX, shape[1] // CELL_PX))
        image = render(scene, camera, time_s)
        if rng.random() < _FLAT_SHARE:
            image = _flattened(rng, image)
        crop = Crop(
            image,
            np.ones(len(self.classes.names), np.float32),
            camera.metres_per_px(cells),
            Metadata(camera.height_m, camera.view_angle_deg, "clear"),
        )
        for truth in true_boxes(scene, camera, time_s):
            index = self.classes.find(truth.label)
            if index is not None:
                hidden = np.array([truth.visible < MIN_VISIBLE_SHARE])
                classes = np.array([index])
                crop.add(self.classes.as_labelled(truth.box_xyxy[None], classes), classes, hidden)
        return crop


def _flattened(rng: np.random.Generator, image_bgr: Array) -> Array:
    """Without fine texture, as simulators such as Gazebo draw the ground."""
    usual = np.median(image_bgr[::16, ::16], axis=(0, 1)).astype(np.uint8)
    reach = rng.uniform(12, 28)
    flat = cv2.inRange(image_bgr, usual - np.full(3, reach), usual + np.full(3, reach))
    return cv2.copyTo(np.tile(usual, (*flat.shape, 1)), flat, image_bgr)


def _camera(
    rng: np.random.Generator, scene: Scene, time_s: float, shape: tuple[int, int]
) -> CameraPose:
    """A part of the frame of an ordinary camera, somewhere near an actor or a prop."""
    focal_px = log_uniform(rng, 350, 1100)
    range_m = focal_px * log_uniform(rng, 0.02, 0.2)
    pitch_rad, roll_rad = math.radians(rng.uniform(15, 90)), rng.normal(0, 0.12)
    rotation: Array = rotation_from_euler(roll_rad, -pitch_rad, rng.uniform(0, math.tau))
    rotation = rotation @ FRD_FROM_OPTICAL
    aim = scene.actors[rng.integers(len(scene.actors))].position_ned_m(time_s)
    if scene.props and rng.random() < _PROP_SHARE:
        prop = scene.props[rng.integers(len(scene.props))]
        aim = np.array([prop.north_m, prop.east_m, scene.ground_down_m(prop.north_m, prop.east_m)])
    size = np.array(shape[::-1])
    off_axis = rng.uniform(-1, 1, 2) * (0.45, 0.2)
    centre = size * rng.uniform(0.1, 0.9, 2) - off_axis * focal_px
    position = aim - range_m * rotation @ np.append(off_axis, 1)
    ground_m = scene.ground_down_m(position[0], position[1])
    position[2] = min(position[2], ground_m - 3)
    lens = Intrinsics(shape[1], shape[0], focal_px, focal_px, *centre)
    return CameraPose(lens, rotation, position, ground_m - position[2])
