"""Other clothes for the people that are pasted, since there are only a few hundred of them."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.training.crop import log_uniform

# Shares of a standing person's height, from the top.
_NECK, _WAIST, _KNEE = 0.15, 0.52, 0.72
_SHORTS_SHARE = 0.2
_SKIN_BGR = np.array([0.62, 0.74, 1.0])
_PATTERNED_SHARE = 0.22


def redressed(rng: np.random.Generator, person_bgr: Array, mask: Array) -> Array:
    """Other colours above the waist and below it, and sometimes a pattern or bare shins."""
    rows = (len(person_bgr) * np.array([_NECK, _WAIST, _KNEE])).astype(int)
    parts, masks = np.split(person_bgr, rows), np.split(mask, rows)
    for members in [1], [2, 3]:
        if rng.random() < 0.75:
            dye = _dye(rng, cv2.mean(parts[members[0]], masks[members[0]])[:3])
            for index in members:
                parts[index] = cv2.transform(parts[index], dye)
    if rng.random() < _PATTERNED_SHARE:
        parts[1] = _patterned(rng, parts[1])
    if rng.random() < _SHORTS_SHARE:
        usual_bgr, skin_bgr = cv2.mean(parts[3], masks[3])[:3], _SKIN_BGR * rng.uniform(80, 230)
        parts[3] = cv2.transform(parts[3], _recolouring(0.5, usual_bgr, skin_bgr))
    return np.concatenate(parts)


def _dye(rng: np.random.Generator, usual_bgr: Sequence[float]) -> Array:
    """Many are photographed nearly black, and as they are would teach that shadows are people."""
    contrast = log_uniform(rng, 0.6, 1.5)
    hue = np.exp(rng.normal(0, rng.choice([0.05, 0.15, 0.5]), 3))
    return _recolouring(contrast, usual_bgr, rng.uniform(4.5, 15.5) ** 2 * hue / hue.max())


def _recolouring(contrast: float, usual_bgr: Sequence[float], wanted_bgr: Array) -> Array:
    """A (3, 4) matrix that moves the mean colour and keeps what differs from it."""
    return np.column_stack([contrast * np.eye(3), wanted_bgr - np.multiply(contrast, usual_bgr)])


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
    second = cv2.transform(cloth_bgr, _recolouring(0.4, [usual] * 3, colour))
    return cv2.blendLinear(second, cloth_bgr, share, 1 - share)
