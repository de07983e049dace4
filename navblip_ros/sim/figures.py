"""Make a person or a vehicle, place it, and lay it and its shadow on any background."""

import math
from typing import Protocol

import numpy as np

from navblip_ros.errors import InputError
from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import Array
from navblip_ros.sim.people import POSTURES, Person
from navblip_ros.sim.shapes import Limbs, Panels, Sun
from navblip_ros.sim.sprites import Placement, Sprite, paint_shadow
from navblip_ros.sim.traffic import Traffic

LABELS = ("person", *Traffic.LABELS)


class Figure(Protocol):
    label: str
    size_m: float  # its length, or a person's height

    def solid(self, time_s: float = 0.0) -> Limbs | Panels: ...


def make_figure(
    label: str, rng: np.random.Generator, *, colour: str | None = None, posture: str | None = None
) -> Figure:
    """`colour` is a key of shapes.COLOURS_BGR: the paint, or a person's top."""
    if label not in LABELS:
        raise InputError(f"the simulator cannot draw '{label}': choose from {', '.join(LABELS)}")
    if posture not in (None, *POSTURES):
        raise InputError(f"no posture '{posture}': choose from {', '.join(POSTURES)}")
    return Person(rng, colour, posture) if label == "person" else Traffic(label, rng, colour)


def place(
    figure: Figure,
    camera: CameraPose,
    position_ned_m: Array,
    heading_rad: float,
    slope_ne: tuple[float, float] = (0.0, 0.0),
) -> Placement:
    """Stand it on the ground. People on their feet stay upright; all else lies with the slope."""
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    ned_from_body = np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, -1.0]])
    if any(slope_ne) and not (isinstance(figure, Person) and figure.posture != "lying"):
        up = -np.array([*slope_ne, 1.0]) / math.hypot(*slope_ne, 1.0)
        forward = np.array([cos, sin, -cos * slope_ne[0] - sin * slope_ne[1]])
        forward /= np.linalg.norm(forward)
        ned_from_body = np.stack([forward, np.cross(forward, up), up], axis=1)
    return Placement(camera, position_ned_m, ned_from_body, slope_ne)


def place_at_pixel(
    figure: Figure,
    foot_xy: tuple[float, float],
    px_per_m: float,
    view_angle_deg: float,
    heading_rad: float,
    roll_rad: float = 0.0,
) -> Placement:
    """For a background with no known camera. North is up the image, turned by `roll_rad`."""
    range_m = 50.0
    intrinsics = Intrinsics(1, 1, px_per_m * range_m, px_per_m * range_m, *foot_xy)
    cos, sin = math.cos(roll_rad), math.sin(roll_rad)
    level = CameraPose.looking_down(intrinsics, 0.0, view_angle_deg).ned_from_optical
    rotation = level @ np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
    camera = CameraPose(intrinsics, rotation, -range_m * rotation[:, 2], None)
    return place(figure, camera, np.zeros(3), heading_rad)


def draw_shadow(image_bgr: Array, solid: Limbs | Panels, placement: Placement, sun: Sun) -> None:
    light = sun.for_shadows
    shadow = paint_shadow(solid, placement, light)
    if shadow is not None:
        blend(image_bgr, shadow, light.shadow_loss_bgr)


def blend(image_bgr: Array, sprite: Sprite, loss_bgr: Array | None = None) -> None:
    """Lay a sprite over the image or, given `loss_bgr`, darken the image under it."""
    left, top = max(sprite.left_px, 0), max(sprite.top_px, 0)
    right = min(sprite.left_px + sprite.alpha.shape[1], image_bgr.shape[1])
    bottom = min(sprite.top_px + sprite.alpha.shape[0], image_bgr.shape[0])
    if left >= right or top >= bottom:
        return
    rows = slice(top - sprite.top_px, bottom - sprite.top_px)
    columns = slice(left - sprite.left_px, right - sprite.left_px)
    under, alpha = image_bgr[top:bottom, left:right], sprite.alpha[rows, columns, None]
    if loss_bgr is None:
        under[:] = np.minimum(under * (1 - alpha) + sprite.colour_bgr[rows, columns] + 0.5, 255)
    else:
        under[:] = under * (1 - alpha * loss_bgr) + 0.5
