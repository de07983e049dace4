"""Other cameras and other weather, with the labels that go with them."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.sim import weather
from navblip_ros.training.crop import Crop, log_uniform

BAD_WEATHERS = ("fog", "rain", "night")
_LEVELS = np.linspace(0, 1, 256)[:, None]
_GRAIN_PX = 1600


def other_camera(rng: np.random.Generator, image_bgr: Array, *, thermal: bool) -> Array:
    """Colour, exposure, sharpness, noise and compression, within what clear days give."""
    if thermal and rng.random() < 0.5:
        # A thermal camera sets its gain by whatever else is in the frame.
        gain, level = log_uniform(rng, 0.55, 1.7), cv2.mean(image_bgr)[0]
        image_bgr = cv2.addWeighted(image_bgr, gain, image_bgr, 0, level * (1 - gain))
    if thermal and rng.random() < 0.2:
        image_bgr = _false_colour(rng, image_bgr)
    elif not thermal:
        image_bgr = cv2.transform(image_bgr, _colour_matrix(rng))
    black, white = rng.normal(0.0, 0.05), rng.normal(1.0, 0.13)
    curve = black + (white - black) * _LEVELS ** log_uniform(rng, 0.7, 1.4)
    image_bgr = cv2.LUT(image_bgr, np.clip(255 * curve, 0, 255).astype(np.uint8))
    chance = rng.random()
    if chance < (0.25 if thermal else 0.55):
        soft = cv2.GaussianBlur(image_bgr, (5, 5), rng.uniform(0.4, 1.0))
        image_bgr = cv2.addWeighted(image_bgr, 1.8, soft, -0.8, 0) if chance < 0.1 else soft
    if rng.random() < 0.3:
        top, left = rng.integers(64, size=2)
        grain = _grain()[top : top + len(image_bgr), left : left + image_bgr.shape[1]]
        strength = rng.uniform(0.03, 0.2)
        image_bgr = cv2.addWeighted(image_bgr, 1, grain, strength, -128 * strength)
    if rng.random() < (0.15 if thermal else 0.6):
        _, packed = cv2.imencode(
            ".jpg", image_bgr, (cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(35, 95)))
        )
        image_bgr = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return image_bgr


def in_weather(rng: np.random.Generator, crop: Crop, name: str, severity: float) -> Crop:
    """`severity` runs from 0 to 1, where objects are still just visible."""
    visibility, light, blur = crop.scene
    if name == "fog":
        visibility = 1 - 0.85 * severity
        image = weather.add_fog(crop.image_bgr, visibility, rng)
    elif name == "rain":
        visibility = 1 - 0.3 * severity
        image = weather.add_rain(crop.image_bgr, severity, rng)
    else:
        light = 1 - 0.88 * severity
        image = weather.darken(crop.image_bgr, light, rng)
    metadata = replace(crop.metadata, weather=name)
    return replace(crop, image_bgr=image, metadata=metadata, scene=(visibility, light, blur))


def blurred(rng: np.random.Generator, crop: Crop, amount: float) -> Crop:
    image = weather.blur(crop.image_bgr, amount, rng)
    return replace(crop, image_bgr=image, scene=(*crop.scene[:2], amount))


def _colour_matrix(rng: np.random.Generator) -> Array:
    saturation = 0.0 if rng.random() < 0.06 else rng.uniform(0.55, 1.35)
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    # Green grass is the only ground there is much of, and sand, soil and rock have other hues.
    if rng.random() < 0.15:
        matrix = matrix[rng.permutation(3)]
    tinted: Array = matrix * np.exp(rng.normal(0, 0.05, (3, 1)))
    return tinted


def _false_colour(rng: np.random.Generator, image_bgr: Array) -> Array:
    """Black-hot and tinted palettes. They also lend real shapes seen from above to colour."""
    stops = np.linspace(0, 255, 5)[:: rng.choice([-1, -1, 1])]
    tints = rng.normal(0, rng.uniform(0, 22), (3, 5))
    table = [np.interp(_LEVELS[:, 0], np.linspace(0, 1, 5), stops + tint) for tint in tints]
    return cv2.LUT(image_bgr, np.clip(np.dstack(table), 0, 255).astype(np.uint8))


@cache
def _grain() -> Array:
    noise = np.random.default_rng(0).standard_normal((_GRAIN_PX, _GRAIN_PX, 3), np.float32)
    return np.clip(128 + 36 * noise, 0, 255).astype(np.uint8)
