"""The two kinds of solid that figures are made of, and the sun that lights them.

Solids are in metres, in a body frame with x forward, y right and z up from the ground.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from navblip_ros.errors import InputError
from navblip_ros.geometry.frames import Array

COLOURS_BGR = {
    "black": (30, 28, 28),
    "white": (236, 234, 232),
    "grey": (112, 110, 108),
    "silver": (186, 182, 178),
    "navy": (72, 44, 30),
    "blue": (178, 96, 40),
    "sky": (214, 178, 140),
    "red": (40, 34, 186),
    "maroon": (44, 34, 104),
    "green": (66, 128, 44),
    "olive": (56, 86, 78),
    "yellow": (48, 204, 232),
    "orange": (32, 116, 236),
    "brown": (48, 70, 102),
    "beige": (144, 176, 196),
    "pink": (176, 140, 230),
    "purple": (134, 54, 108),
    "denim": (122, 92, 68),
}


class Palette:
    """Named colours, each as often as its weight says."""

    def __init__(self, **weights: float) -> None:
        self._names = list(weights)
        self._cumulative = np.cumsum(list(weights.values())) / sum(weights.values())

    def pick(self, rng: np.random.Generator, name: str | None = None) -> Array:
        """A shade of `name`, or of any colour."""
        if name is not None and name not in COLOURS_BGR:
            raise InputError(f"no colour '{name}': choose from {', '.join(COLOURS_BGR)}")
        chosen = name or self._names[self._cumulative.searchsorted(rng.random())]
        shade: Array = COLOURS_BGR[chosen] * (rng.uniform(0.8, 1.04) + rng.normal(0, 0.025, 3))
        return shade


@dataclass(frozen=True)
class Sun:
    azimuth_rad: float = 2.2  # clockwise from north
    elevation_rad: float = 0.95
    strength: float = 0.7  # 0 is overcast, 1 a hard sun

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Sun":
        strength = rng.uniform(0.5, 1.0) if rng.random() < 0.65 else rng.uniform(0.0, 0.3)
        return cls(rng.uniform(0, math.tau), rng.uniform(0.45, 1.4), strength)

    @property
    def for_shadows(self) -> "Sun":
        """Under cloud, what is left of a shadow is a faint patch straight below."""
        return self if self.strength > 0.3 else Sun(self.azimuth_rad, 1.45, 0.3)

    @cached_property
    def toward_ned(self) -> Array:
        level, up = math.cos(self.elevation_rad), math.sin(self.elevation_rad)
        return np.array(
            [level * math.cos(self.azimuth_rad), level * math.sin(self.azimuth_rad), -up]
        )

    @cached_property
    def shadow_loss_bgr(self) -> Array:
        """The share of light that a shadow takes. The sky fills it with blue."""
        return np.array([0.54, 0.62, 0.67], np.float32) * np.float32(self.strength)

    def brightness(self, facing_sun: Array, facing_up: Array) -> Array:
        """What multiplies a colour, from the cosines of its surface to the sun and the zenith."""
        sky = (0.66 + 0.34 * facing_up) * (1 - 0.76 * self.strength)
        direct = np.maximum(facing_sun, 0) * (0.98 * self.strength)
        gain: Array = np.sqrt(np.maximum(sky + direct, 0.02))
        return gain


@dataclass(frozen=True)
class Limbs:
    """Tapered capsules. Each has a second colour where `toward · normal + along · t > edge`.

    `t` runs from 0 to 1 along the capsule. That one rule gives hairlines, sleeves and open jackets.
    """

    ends_m: Array  # (k, 2, 3)
    radii_m: Array  # (k, 2)
    colours_bgr: Array  # (k, 2, 3)
    trim: Array  # (k, 5): toward (3), along, edge
    creases: Array  # (k,) how strongly folds and prints mottle it
    grain: int = 0  # which part of the noise it takes them from


@dataclass(frozen=True)
class Panels:
    """Flat quads, grouped into convex pieces that are painted by layer and then by distance."""

    corners_m: Array  # (k, 4, 3)
    normals: Array  # (k, 3)
    colours_bgr: Array  # (k, 3)
    layers: Array  # (k,)
    piece_centres_m: Array  # (k, 3)
    grain: int = 0
