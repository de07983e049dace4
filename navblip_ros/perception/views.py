"""One look at a frame: a rectangle of it, scaled without stretching into the engine's input."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import encode_scale
from navblip_ros.model.graph import CELL_PX, Shape, scale_shape
from navblip_ros.perception.shot import GroundScale
from navblip_ros.pixels import sampled

# A box this near a view's edge, in input pixels, may go on beyond it.
_EDGE_PX = 3.0


@dataclass(frozen=True)
class View:
    source_xyxy: tuple[int, int, int, int]
    shape: Shape
    used_wh: tuple[int, int]  # the picture lies top left in the input; the rest is padding

    @classmethod
    def fitted(cls, source_xyxy: tuple[int, int, int, int], shape: Shape, zoom: float) -> "View":
        """At `zoom`, or as near to it as the shape has room for."""
        left, top, right, bottom = source_xyxy
        width, height = right - left, bottom - top
        zoom = min(zoom, shape[1] / width, shape[0] / height)
        return cls(source_xyxy, shape, (max(round(width * zoom), 1), max(round(height * zoom), 1)))

    @property
    def cost_px(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def zoom(self) -> float:
        """Input pixels to a source pixel."""
        left, top, right, bottom = self.source_xyxy
        return max(self.used_wh) / max(right - left, bottom - top)

    def draw(self, image_bgr: Array, buffer_bgr: Array) -> None:
        left, top, right, bottom = self.source_xyxy
        width, height = self.used_wh
        used = buffer_bgr[:height, :width]
        sampled(image_bgr[top:bottom, left:right], lambda picture: _resize_into(used, picture))
        if (height, width) != self.shape:
            # The picture's own mean colour tells the scene head nothing false about light or fog.
            colour = cv2.mean(buffer_bgr[:height:16, :width])
            cv2.rectangle(buffer_bgr, (0, height), self.shape[::-1], colour, cv2.FILLED)
            cv2.rectangle(buffer_bgr, (width, 0), self.shape[::-1], colour, cv2.FILLED)

    def to_source(self, boxes_xyxy: Array) -> Array:
        """Input pixels to the frame's. Each axis has its own scale, so this is exact."""
        scale, offset = self._mapping
        mapped: Array = boxes_xyxy * scale + offset
        return mapped

    def scale_map(self, scale: GroundScale | None) -> Array:
        """The network's `scale` input."""
        if scale is None:
            return np.zeros(scale_shape(self.shape)[1:], np.float32)
        px_per_m = scale.px_per_m(*self._cell_centres) * self.zoom
        return encode_scale(1 / np.where(px_per_m > 0, px_per_m, np.nan))

    def trim(
        self, boxes_xyxy: Array, frame_wh: tuple[int, int], overlap_px: int
    ) -> tuple[Array, Array, Array]:
        """The boxes cut to the picture, which are worth keeping, and which may go on beyond it."""
        inside = np.minimum(np.maximum(boxes_xyxy, 0), self.used_wh * 2)
        sides_px = inside[:, 2:] - inside[:, :2]
        if self.source_xyxy == (0, 0, *frame_wh):
            return inside, sides_px.min(axis=1) >= 1, np.zeros(len(inside), bool)
        # The frame's own edges cut nothing off.
        edges = zip(self.source_xyxy, (0, 0, *frame_wh), (0, 0, *self.used_wh), strict=True)
        inner_px = [math.inf if ours == frames else px for ours, frames, px in edges]
        touching = np.abs(inside - inner_px) < _EDGE_PX
        cut = touching[:, :2] | touching[:, 2:]
        # A sliver that lies within the overlap is whole in the next tile.
        return inside, (sides_px >= cut * (overlap_px / 2) + 1).all(axis=1), cut.any(axis=1)

    @cached_property
    def _mapping(self) -> tuple[Array, Array]:
        left, top, right, bottom = self.source_xyxy
        scale = (right - left) / self.used_wh[0], (bottom - top) / self.used_wh[1]
        return np.array(scale * 2), np.array((left, top) * 2, float)

    @cached_property
    def _cell_centres(self) -> tuple[Array, Array]:
        """In the frame: x as a row and y as a column."""
        scale, offset = self._mapping
        y_px, x_px = (np.arange(CELL_PX / 2, side, CELL_PX) for side in self.shape)
        return x_px * scale[0] + offset[0], y_px[:, None] * scale[1] + offset[1]


def _resize_into(used: Array, picture: Array) -> Array:
    height, width = used.shape[:2]
    # Halving is OpenCV's one fast way to average, and without it small things alias away.
    while picture.shape[1] > 2 * width and picture.shape[0] > 2 * height:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return cv2.resize(picture, (width, height), dst=used)
