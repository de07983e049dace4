"""Other clothes for the people that are pasted, since there are only a few hundred of them."""

import math

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.training.crop import log_uniform

# Shares of a standing person's height, from the top.
_NECK, _WAIST = 0.15, 0.52
_PATTERNED_SHARE = 0.22


def redressed(rng: np.random.Generator, person_bgr: Array) -> Array:
    """Other colours above the waist and below it, and sometimes a pattern."""
    head, *clothed = np.split(person_bgr, (len(person_bgr) * np.array([_NECK, _WAIST])).astype(int))
    top, bottom = (_dyed(rng, part) if rng.random() < 0.6 else part for part in clothed)
    if rng.random() < _PATTERNED_SHARE:
        top = _patterned(rng, top)
    return np.concatenate([head, top, bottom])


def _dyed(rng: np.random.Generator, cloth_bgr: Array) -> Array:
    dye = np.eye(3)[rng.permutation(3)] * np.exp(rng.normal(0, 0.12, 3))
    lift = rng.uniform(30, 110) * (rng.random() < 0.25)
    matrix = np.column_stack([dye * log_uniform(rng, 0.3, 1.4), np.full(3, lift)])
    return cv2.transform(cloth_bgr, matrix)


def _patterned(rng: np.random.Generator, cloth_bgr: Array) -> Array:
    """Stripes, checks or a print in a second colour, through which the folds still show."""
    height, width = cloth_bgr.shape[:2]
    repeats, kind = log_uniform(rng, 1.5, 10), rng.random()
    if kind < 0.3:
        blots = rng.standard_normal((round(2 * repeats),) * 2)
        wave = cv2.resize(blots, (width, height), interpolation=cv2.INTER_CUBIC)
    else:
        down, across = np.indices((height, width)) * (math.tau * repeats / height)
        slant = rng.normal(0, 0.25)
        level, upright = np.sin(down + slant * across), np.sin(across - slant * down)
        wave = level if kind < 0.7 else upright if kind < 0.8 else level + upright
    share = np.clip(3 * (wave - rng.uniform(-0.6, 0.4)), 0, 1).astype(np.float32)
    usual = cv2.mean(cloth_bgr)[1]
    colour = (rng.uniform(170, 250) if usual < 120 else rng.uniform(20, 90)) + rng.normal(0, 25, 3)
    second = cv2.transform(cloth_bgr, np.column_stack([0.4 * np.eye(3), colour - 0.4 * usual]))
    return cv2.blendLinear(second, cloth_bgr, share, 1 - share)
