"""Choose views by how large the geometry says that things will look."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.model.graph import Shape
from navblip_ros.perception.shot import GroundScale
from navblip_ros.perception.views import View


@dataclass(frozen=True)
class Eyesight:
    """What an encoder sees well. Sizes are an object's longest side, in input pixels."""

    enough_px: float  # zooming in further gains nothing
    largest_px: float  # larger things are seen better from further off
    window_px: float  # a locked target is shown at this size
    overlap_px: int  # between neighbouring tiles
    max_zoom: float
    # With time to spare. It finds more small people in colour, and fewer in thermal.
    max_colour_zoom: float
    blind_zoom: float  # with no height to go by
    faint_share: float  # of its default threshold: enough for a thing that is tracked already
    slow: bool  # so slow that a locked target's window gets nearly all the time


EYESIGHT = {
    "nano": Eyesight(40.0, 250.0, 56.0, 48, 1.0, 2.0, 1.0, faint_share=0.5, slow=False),
    "open": Eyesight(80.0, math.inf, 90.0, 96, 3.0, 3.0, 1.5, faint_share=1.0, slow=True),
}
# Levels of tiles lie a factor of two apart, so each serves zooms within this factor of its own.
_REACH = math.sqrt(2.0)
# Tiles must magnify the whole view by this much to be worth their time.
WORTHWHILE_GAIN = 1.3
# A level gives up this share of its zoom to save a row or column of tiles.
_SLACK = 0.08


@dataclass(frozen=True)
class Plan:
    whole: View
    tiles: dict[int, View]  # by a number that stays the same from frame to frame
    settled_xyxy: Array  # where the whole view is fine enough

    @property
    def views(self) -> list[View]:
        return [self.whole, *self.tiles.values()]

    def searched_xyxy(self, views: Sequence[View]) -> Array | None:
        """What these views looked at closely enough; None for the whole frame."""
        closer = [view.source_xyxy for view in views if view.zoom > self.whole.zoom]
        if self.whole not in views:
            return np.array([view.source_xyxy for view in views], np.float32)
        if set(views).issuperset(self.tiles.values()):
            return None
        return np.array([*closer, *self.settled_xyxy], np.float32).reshape(-1, 4)


class Planner:
    """The ladder of views for one frame size, from which each frame takes what it needs."""

    def __init__(self, frame_wh: tuple[int, int], shapes: Sequence[Shape], eye: Eyesight) -> None:
        self.frame_wh, self.eye = frame_wh, eye
        self._centre = np.divide(frame_wh, 2)
        self._window_shape, *large = sorted(shapes, key=math.prod)
        large = large or [self._window_shape]
        frame = (0, 0, *frame_wh)
        fits = [View.fitted(frame, shape, math.inf) for shape in large]
        finest = max(view.zoom for view in fits)
        self.whole = next(view for view in fits if view.zoom >= finest * (1 - _SLACK))
        self._distant = View.fitted(frame, self._window_shape, math.inf)
        self._tiles: list[View] = []
        ranges = []
        level, zoom = 0, eye.max_zoom
        while zoom >= self.whole.zoom * WORTHWHILE_GAIN:
            grids = (_grid(frame_wh, shape, zoom, eye.overlap_px) for shape in large)
            grid = min(grids, key=lambda tiles: sum(tile.cost_px for tile in tiles))
            self._tiles += grid
            # Every second level runs beneath finer ones too, for things too big for their tiles.
            most = zoom * _REACH if level % 2 else math.inf
            ranges += [(max(zoom / _REACH, self.whole.zoom * 1.1), most)] * len(grid)
            level, zoom = level + 1, zoom / 2
        # A tile serves the objects whose size in the frame lies between these two.
        self._largest_px, self._smallest_px = eye.enough_px / np.array(ranges).reshape(-1, 2).T
        self._settled_px = self._largest_px.max(initial=0.0)
        self._tiles_xyxy = np.array([tile.source_xyxy for tile in self._tiles]).reshape(-1, 4)

    def plan(self, scale: GroundScale | None, smallest_m: float, largest_m: float) -> Plan:
        tiles = {}
        if scale is None:
            scale = GroundScale(0.0, 0.0, self.eye.enough_px / self.eye.blind_zoom / smallest_m)
        elif largest_m * scale.px_per_m(*self._centre) * self.whole.zoom > self.eye.largest_px:
            tiles[-1] = self._distant
        if not self._tiles:
            return Plan(self.whole, tiles, self._tiles_xyxy)
        # On level ground a tile's nearest and furthest points are among its corners.
        x_px, y_px = self._tiles_xyxy[:, 0::2, None], self._tiles_xyxy[:, None, 1::2]
        sizes_px = smallest_m * scale.px_per_m(x_px, y_px)
        furthest_px, nearest_px = sizes_px.min(axis=(1, 2)), sizes_px.max(axis=(1, 2))
        # On the sky no size is above zero.
        wanted = (furthest_px <= self._largest_px) & (nearest_px > self._smallest_px)
        tiles.update((number, self._tiles[number]) for number in np.flatnonzero(wanted).tolist())
        return Plan(self.whole, tiles, self._tiles_xyxy[furthest_px > self._settled_px])

    def window(self, focus_xyxy: Array) -> View | None:
        """A small view around a target, if its box is a real one inside the frame."""
        left, top, right, bottom = map(float, focus_xyxy)
        width, height = self.frame_wh
        inside = right > 0 and bottom > 0 and left < width and top < height
        size_px = max(right - left, bottom - top)
        if not (inside and 0 < size_px < math.inf):
            return None
        zoom = min(self.eye.window_px / size_px, max(self.eye.max_zoom, self.whole.zoom))
        x0, x1 = _span((left + right) / 2, self._window_shape[1] / zoom, width)
        y0, y1 = _span((top + bottom) / 2, self._window_shape[0] / zoom, height)
        return View.fitted((x0, y0, x1, y1), self._window_shape, zoom)


def _span(centre: float, length: float, limit: int) -> tuple[int, int]:
    size = min(max(round(length), 1), limit)
    start = min(max(round(centre - size / 2), 0), limit - size)
    return start, start + size


def _grid(frame_wh: tuple[int, int], shape: Shape, zoom: float, overlap_px: int) -> list[View]:
    """The fewest evenly spread tiles of one shape that cover the frame."""
    axes = list(zip(frame_wh, shape[::-1], strict=True))
    counts = [
        max(math.ceil((length * zoom * (1 - _SLACK) - overlap_px) / (room - overlap_px)), 1)
        for length, room in axes
    ]
    for (length, room), count in zip(axes, counts, strict=True):
        zoom = min(zoom, (count * (room - overlap_px) + overlap_px) / length)
    spans = []
    for (length, room), count in zip(axes, counts, strict=True):
        size = min(math.ceil(room / zoom - 1e-6), length)
        starts = np.linspace(0, length - size, count).round().astype(int).tolist()
        spans.append([(start, start + size) for start in starts])
    return [
        View.fitted((left, top, right, bottom), shape, zoom)
        for top, bottom in spans[1]
        for left, right in spans[0]
    ]
