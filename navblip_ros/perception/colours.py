"""The colours in boxes, and a phrase's check on them: OWL-ViT takes any car for a "red car"."""

import re
from dataclasses import dataclass

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.pixels import sampled

# Hue in degrees (the range may wrap), then saturation and value from 0 to 1. They overlap on
# purpose: people name a colour loosely, and shade and sky tint it.
_RANGES = {
    "red": ((320, 18), (0.3, 1.0), (0.2, 1.0)),
    "orange": ((12, 42), (0.5, 1.0), (0.45, 1.0)),
    "yellow": ((40, 72), (0.35, 1.0), (0.45, 1.0)),
    "green": ((70, 175), (0.25, 1.0), (0.18, 1.0)),
    "blue": ((180, 250), (0.36, 1.0), (0.22, 1.0)),
    "purple": ((255, 320), (0.25, 1.0), (0.18, 1.0)),
    "pink": ((300, 10), (0.18, 0.6), (0.6, 1.0)),
    "brown": ((10, 45), (0.25, 1.0), (0.15, 0.6)),
    "white": ((0, 360), (0.0, 0.18), (0.8, 1.0)),
    "silver": ((0, 360), (0.0, 0.2), (0.5, 0.9)),
    "grey": ((0, 360), (0.0, 0.22), (0.3, 0.72)),
    "black": ((0, 360), (0.0, 1.0), (0.0, 0.3)),
}
_RIVALS = ("red", "orange", "yellow", "green", "blue", "white", "grey", "black")
# Only things that are of one colour in the middle. A red deer is brown, and a red hat is not there.
_COLOUR = f"(?:dark |light |bright )?(?P<colour>{'|'.join(_RANGES)}|gray)"
_PATTERNS = (
    re.compile(
        rf"(?:an? )?{_COLOUR} (?P<noun>(?:\w+ )?(?:car|vehicle|van|suv|sedan|hatchback|taxi|pickup"
        r"|truck|lorry|bus|tractor|trailer|boat|kayak|canoe|tent|tarp|container|roof|umbrella"
        r"|backpack|jacket|buoy|barrel)(?:e?s)?)"
    ),
    re.compile(
        rf"(?P<noun>.+?) (?:dressed in|in|wearing) (?:an? )?{_COLOUR}"
        r"(?: (?:life |t-|safety )?(?:jacket|coat|shirt|vest|top|hoodie|sweater|dress|clothes))?"
    ),
)
# Across the box, clear of the ground in its corners.
_SHARES_XY = 0.5 + np.mgrid[-0.22:0.22:7j, -0.22:0.22:7j].reshape(2, -1).T
_ENOUGH_SHARE = 0.35  # glass, skin and shade take the rest
_LEAST_WEIGHT = 0.01
_RIVAL_POWER = 3


@dataclass(frozen=True)
class ColouredPhrase:
    colour: str
    noun: str  # what to find, whatever its colour
    rivals: tuple[str, ...]  # the same phrase in other colours

    @classmethod
    def parse(cls, phrase: str) -> "ColouredPhrase | None":
        for pattern in _PATTERNS:
            if match := pattern.fullmatch(phrase):
                before, after = phrase[: match.start("colour")], phrase[match.end("colour") :]
                rivals = tuple(before + other + after for other in _RIVALS)
                return cls(match["colour"].replace("gray", "grey"), match["noun"], rivals)
        return None

    def score(self, own: Array, noun: Array, best_rival: Array, samples_hsv: Array) -> Array:
        """The noun finds the thing; the rival colours and the pixels then have to agree."""
        (hue_from, hue_to), saturations, values = _RANGES[self.colour]
        hue, saturation, value = samples_hsv
        fits = (hue - hue_from) % 360 <= ((hue_to - hue_from) % 360 or 360)
        fits &= (saturations[0] <= saturation) & (saturation <= saturations[1])
        fits &= (values[0] <= value) & (value <= values[1])
        by_pixels = np.clip((fits.mean(axis=1) / _ENOUGH_SHARE) ** 2, _LEAST_WEIGHT, 1.0)
        by_words = np.minimum(own / np.maximum(best_rival, 1e-9), 1.0) ** _RIVAL_POWER
        score: Array = np.maximum(own, noun) * by_pixels * by_words
        return score


def sample_hsv(image_bgr: Array, boxes_xyxy: Array) -> Array:
    """(3, boxes, samples)."""
    pixels = _sample_bgr(image_bgr, boxes_xyxy).astype(np.float32) / 255
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV).transpose(2, 0, 1)


def mean_colours_bgr(image_bgr: Array, boxes_xyxy: Array) -> Array:
    if not len(boxes_xyxy):
        return np.zeros((0, 3), np.float32)
    pixels = _sample_bgr(image_bgr, boxes_xyxy)
    return cv2.reduce(pixels, 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[:, 0]


def _sample_bgr(image_bgr: Array, boxes_xyxy: Array) -> Array:
    """(boxes, samples, 3), from the middle of each box."""
    starts, sides = boxes_xyxy[:, None, :2], boxes_xyxy[:, None, 2:] - boxes_xyxy[:, None, :2]
    places = (starts + sides * _SHARES_XY).astype(np.int16)
    return sampled(
        image_bgr, lambda image: cv2.remap(image, places, np.empty(0), cv2.INTER_NEAREST)
    )
