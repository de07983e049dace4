"""Crops cut from a data set's images."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
from cachetools import LRUCache, cached

from navblip_ros.datasets.samples import EVERY_CLASS, Sample
from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import Array
from navblip_ros.model.graph import CELL_PX
from navblip_ros.model.phrases import known_size_m
from navblip_ros.perception.photos import read_image
from navblip_ros.training.config import SourceConfig
from navblip_ros.training.crop import Classes, Crop, log_uniform

PADDING = (114, 114, 114)
LEFT_OUT = -2
_CENTRED_SHARE = 0.78
_OVERHEAD_DEG = 80
_COLLAGE_TILE_PX = (56, 200)
_USUAL_PHOTO_PX = 400
_CACHE_BYTES = 3 << 30
_CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]


# Decoding a batch's images costs more than training on it.
@cached(LRUCache(_CACHE_BYTES, getsizeof=lambda image: image.nbytes))
def pixels(path: Path, halvings: int = 0) -> Array:
    image = read_image(path)
    for _ in range(halvings):
        size = max(image.shape[1] // 2, 1), max(image.shape[0] // 2, 1)
        image = cv2.resize(image[: 2 * size[1], : 2 * size[0]], size, interpolation=cv2.INTER_AREA)
    return image


@dataclass(frozen=True)
class Photos:
    """`samples` carry the run's class indices."""

    config: SourceConfig
    samples: tuple[Sample, ...]
    classes: Classes
    background: Array

    def crop(self, rng: np.random.Generator, shape: tuple[int, int]) -> Crop:
        cells = shape[0] // CELL_PX, shape[1] // CELL_PX
        crop = Crop(np.empty((*shape, 3), np.uint8), self.background, np.full(cells, np.nan))
        if self.config.view == "ground":
            self._fill_with_collage(rng, crop)
            return crop
        sample = self._pick(rng)
        zoom = log_uniform(rng, *self.config.zoom)
        whole = np.array([0, 0, shape[1], shape[0]])
        crop_from_photo = self._cut(rng, sample, self._anchor(rng, sample), zoom, crop, whole)
        crop.metres_per_px = self._scale(rng, sample, crop_from_photo, cells) / zoom
        # Half the size is what the same camera sees from twice the height.
        altitude_m = sample.metadata.altitude_m
        crop.metadata = replace(sample.metadata, altitude_m=altitude_m and altitude_m / zoom)
        if self.config.view == "overhead" and crop.metadata.view_angle_deg is None:
            crop.metadata = replace(crop.metadata, view_angle_deg=rng.uniform(75, 90))
        return crop

    @cached_property
    def _cumulative_odds(self) -> Array:
        return np.cumsum([math.sqrt(len(sample.classes) + 0.3) for sample in self.samples])

    def _pick(self, rng: np.random.Generator) -> Sample:
        """Busy images have more to teach."""
        odds = self._cumulative_odds
        return self.samples[int(np.searchsorted(odds, rng.random() * odds[-1]))]

    def _fill_with_collage(self, rng: np.random.Generator, crop: Crop) -> None:
        """Objects keep their own surroundings, at the size that they have from the air."""
        height, width = crop.image_bgr.shape[:2]
        # A photo that may not shrink much needs a tile with room for its objects.
        least_px = np.clip(_USUAL_PHOTO_PX * min(self.config.zoom), *_COLLAGE_TILE_PX)
        tile_px = log_uniform(rng, least_px, _COLLAGE_TILE_PX[1])
        xs, ys = (
            np.linspace(0, side, max(round(side / tile_px), 1) + 1).astype(int)
            for side in (width, height)
        )
        for row, column in np.ndindex(len(ys) - 1, len(xs) - 1):
            sample = self._pick(rng)
            anchor = self._anchor(rng, sample)
            filling = tile_px / min(sample.width_px, sample.height_px)
            wanted = tile_px * log_uniform(rng, 0.15, 0.8) / max(*(anchor[2:] - anchor[:2]), 1)
            zoom = min(max(wanted, 0.8 * filling, min(self.config.zoom)), max(self.config.zoom))
            tile = np.array([xs[column], ys[row], xs[column + 1], ys[row + 1]])
            self._cut(rng, sample, anchor, zoom, crop, tile)

    def _anchor(self, rng: np.random.Generator, sample: Sample) -> Array:
        """A box to keep in view: mostly an object, with rare classes as likely as common ones."""
        if len(sample.classes) and rng.random() < _CENTRED_SHARE:
            indices = np.flatnonzero(sample.classes == rng.choice(np.unique(sample.classes)))
            box: Array = sample.boxes_xyxy[rng.choice(indices)]
            return box
        centre = rng.random(2) * (sample.width_px, sample.height_px)
        return np.concatenate([centre - 50, centre + 50])

    def _cut(
        self,
        rng: np.random.Generator,
        sample: Sample,
        anchor_xyxy: Array,
        zoom: float,
        crop: Crop,
        tile_xyxy: Array,
    ) -> Array:
        """Fill one tile of the crop, and give the (2, 3) map from photo to tile."""
        size = tile_xyxy[2:] - tile_xyxy[:2]
        linear = self._turn(rng, sample) * zoom
        free = np.maximum(size - np.abs(linear) @ (anchor_xyxy[2:] - anchor_xyxy[:2]), size / 4)
        centre = (anchor_xyxy[:2] + anchor_xyxy[2:]) / 2
        shift = size / 2 + free * rng.uniform(-0.5, 0.5, 2) - linear @ centre
        # Slide the photo so that it covers as much of the tile as it can.
        extent = np.array([0, 0, sample.width_px, sample.height_px])[_CORNERS] @ linear.T
        stops = np.sort([-extent.min(axis=0), size - extent.max(axis=0)], axis=0)
        shift = np.clip(shift, stops[0] - 4, stops[1] + 4)

        halvings = max(0, math.floor(math.log2(1.25 / zoom)))
        stretched = linear * 2**halvings
        # OpenCV counts from pixel centres, and boxes from pixel edges.
        matrix = np.column_stack([stretched, shift + stretched.sum(axis=1) / 2 - 0.5])
        left, top, right, bottom = tile_xyxy
        crop.image_bgr[top:bottom, left:right] = cv2.warpAffine(
            pixels(sample.path, halvings), matrix, tuple(size.tolist()), borderValue=PADDING
        )
        boxes = np.concatenate([sample.boxes_xyxy, sample.ignored_xyxy])
        moved = _moved(boxes, linear) + np.tile(shift + tile_xyxy[:2], 2)
        classes = np.concatenate([sample.classes, sample.ignored_classes])
        if self.config.view == "ground":
            moved = self.classes.as_labelled(moved, classes)
        crop.add(moved, classes, np.arange(len(boxes)) >= len(sample.classes), tile_xyxy)
        return np.column_stack([linear, shift])

    def _turn(self, rng: np.random.Generator, sample: Sample) -> Array:
        """Mirror, tilt and stretch. Squashing a level view is much like looking down on it."""
        angle_rad = rng.normal(0, 0.06) if rng.random() < 0.5 else 0.0
        if self.config.view == "overhead" or (sample.metadata.view_angle_deg or 0) >= _OVERHEAD_DEG:
            angle_rad += rng.integers(4) * math.pi / 2
        stretch = log_uniform(rng, 0.62 if self.config.view == "ground" else 0.8, 1.15)
        cos, sin = math.cos(angle_rad), math.sin(angle_rad)
        mirror = 1 if rng.random() < 0.5 else -1
        return np.array([[mirror * cos, -mirror * sin], [stretch * sin, stretch * cos]])

    def _scale(
        self, rng: np.random.Generator, sample: Sample, to_crop: Array, cells: tuple[int, int]
    ) -> Array:
        """Metres per photo pixel at each cell: from the geometry, or else a rough estimate."""
        focal_px = sample.focal_px or self.config.focal_px
        altitude_m, angle_deg = sample.metadata.altitude_m, sample.metadata.view_angle_deg
        if focal_px and altitude_m and angle_deg is not None:
            width, height = sample.width_px, sample.height_px
            lens = Intrinsics(width, height, focal_px, focal_px, width / 2, height / 2)
            in_photo = (cell_centres(cells) - to_crop[:, 2]) @ np.linalg.inv(to_crop[:, :2]).T
            return CameraPose.looking_down(lens, altitude_m, angle_deg).metres_per_px(in_photo)
        usual = self.config.metres_per_px or self._scale_of_objects(sample)
        return np.full(cells, usual * math.exp(rng.normal(0, 0.15)))

    def _scale_of_objects(self, sample: Sample) -> float:
        if self.config.view != "overhead" or not len(sample.classes):
            return math.nan
        commonest = np.bincount(sample.classes).argmax()
        boxes = sample.boxes_xyxy[sample.classes == commonest]
        length_px = max(np.median((boxes[:, 2:] - boxes[:, :2]).max(axis=1)), 1.0)
        return float(_size_m(self.classes.names[commonest]) / length_px)


@lru_cache
def _size_m(name: str) -> float:
    return known_size_m(name) or math.nan


def cell_centres(cells: tuple[int, int]) -> Array:
    """(h, w, 2): the pixel at the middle of each cell of the scale input."""
    return (np.indices(cells)[::-1].transpose(1, 2, 0) + 0.5) * CELL_PX


def _moved(boxes_xyxy: Array, linear: Array) -> Array:
    """Objects are rounder than their boxes, so a turned box is bounded as an ellipse."""
    centres = (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:]) / 2 @ linear.T
    halves = np.sqrt(((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]) / 2) ** 2 @ (linear**2).T)
    return np.concatenate([centres - halves, centres + halves], axis=1)


def relabelled(sample: Sample, class_of: Array, whole: Array) -> Sample:
    """`class_of` maps categories to the run's classes, or to LEFT_OUT. Boxes that are not
    `whole` become ignored regions.
    """
    classes = class_of[sample.classes]
    hidden = np.append(class_of, EVERY_CLASS)[sample.ignored_classes]
    kept, doubtful = (classes >= 0) & whole, (classes >= 0) & ~whole
    return replace(
        sample,
        boxes_xyxy=sample.boxes_xyxy[kept],
        classes=classes[kept],
        ignored_xyxy=np.concatenate(
            [sample.ignored_xyxy[hidden >= EVERY_CLASS], sample.boxes_xyxy[doubtful]]
        ),
        ignored_classes=np.concatenate([hidden[hidden >= EVERY_CLASS], classes[doubtful]]),
        outlines=(),
    )
