"""One training picture with everything that is known about it, and the classes it speaks of."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from navblip_ros.datasets.samples import EVERY_CLASS
from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import CLEAR_SCENE, Metadata
from navblip_ros.model.graph import CELL_PX
from navblip_ros.model.phrases import is_person, normalise
from navblip_ros.model.text import plain
from navblip_ros.perception.boxes import area
from navblip_ros.training.config import ClassConfig

# Less of an object than this is neither asked for nor punished.
MIN_VISIBLE_SHARE = 0.45
MIN_SIZE_PX = 4.5
# A bus is a car to someone who asks only for cars, but "bus" wins when both are asked.
WIDER_CLASS_SCORE = 0.85
# HIT-UAV's labellers leave 1.5 pixels around a person, whatever the size. On a small one that is a
# third of the box, so exact outlines would teach another kind of box.
PERSON_MARGIN_PX = 1.25


class Classes:
    def __init__(self, entries: Mapping[str, ClassConfig]) -> None:
        self.phrases = {
            normalise(name): [normalise(phrase) for phrase in (name, *entry.synonyms)]
            for name, entry in entries.items()
        }
        self.names = tuple(self.phrases)
        self._indices = {
            plain(phrase): index
            for index, phrases in enumerate(self.phrases.values())
            for phrase in phrases
        }
        # Row c: the score that an object of class c should get from each class's query.
        self.scores = np.eye(len(self.names), dtype=np.float32)
        for index, entry in enumerate(entries.values()):
            if entry.within:
                self.scores[index, self.find(entry.within)] = WIDER_CLASS_SCORE
        # The last entry serves EVERY_CLASS.
        self._margins_px = PERSON_MARGIN_PX * np.array([*map(is_person, self.names), False])

    def as_labelled(self, exact_xyxy: Array, classes: Array) -> Array:
        loose: Array = exact_xyxy + np.outer(self._margins_px[classes], (-1, -1, 1, 1))
        return loose

    def find(self, phrase: str) -> int | None:
        return self._indices.get(plain(phrase))


@dataclass
class Crop:
    image_bgr: Array
    # (C,) how far to trust that a place with no box holds nothing of each class.
    background: Array
    metres_per_px: Array  # for each cell of the scale input; NaN where unknown
    metadata: Metadata = field(default_factory=Metadata)
    scene: tuple[float, float, float] = CLEAR_SCENE
    boxes_xyxy: Array = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    classes: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    ignored_xyxy: Array = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    ignored_classes: Array = field(default_factory=lambda: np.zeros(0, np.int64))

    def add(
        self, boxes_xyxy: Array, classes: Array, ignored: Array, within_xyxy: Array | None = None
    ) -> None:
        """Keep the part of each box that shows. Slivers and specks become ignored regions."""
        height, width = self.image_bgr.shape[:2]
        limits = np.array([0, 0, width, height]) if within_xyxy is None else within_xyxy
        shown = np.clip(boxes_xyxy, limits[[0, 1, 0, 1]], limits[[2, 3, 2, 3]]).astype(np.float32)
        shown_area = area(shown)
        least = np.maximum(MIN_VISIBLE_SHARE * area(boxes_xyxy), MIN_SIZE_PX**2)
        kept = (shown_area >= least) & ~ignored & (classes != EVERY_CLASS)
        doubtful = (shown_area > 0) & ~kept
        self.boxes_xyxy = np.concatenate([self.boxes_xyxy, shown[kept]])
        self.classes = np.concatenate([self.classes, classes[kept]])
        self.ignored_xyxy = np.concatenate([self.ignored_xyxy, shown[doubtful]])
        self.ignored_classes = np.concatenate([self.ignored_classes, classes[doubtful]])

    def magnified(self, shape: tuple[int, int]) -> "Crop":
        """As the planner shows small things: with the camera's own pixels and noise enlarged."""
        zoom = shape[0] / len(self.image_bgr)
        cells_wh = shape[1] // CELL_PX, shape[0] // CELL_PX
        altitude_m = self.metadata.altitude_m
        return replace(
            self,
            image_bgr=cv2.resize(self.image_bgr, shape[::-1]),
            metres_per_px=cv2.resize(self.metres_per_px, cells_wh) / zoom,
            metadata=replace(self.metadata, altitude_m=altitude_m and altitude_m / zoom),
            boxes_xyxy=self.boxes_xyxy * zoom,
            ignored_xyxy=self.ignored_xyxy * zoom,
        )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
