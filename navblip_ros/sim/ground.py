"""Paint a scene's ground, roads and sky."""

import math
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import Array
from navblip_ros.sim.scene import Road, Scene
from navblip_ros.sim.textures import GROUND_PX, grain_levels, ground_levels

_GROUND_TEXEL_M, _GRAIN_TEXEL_M = 0.4, 0.045
_BANDS = 6
_NEAREST_M = 0.5
_SKY_BGR = (232, 214, 196)
_SHIFT = 3


def paint_ground(scene: Scene, camera: CameraPose) -> Array:
    lens = camera.intrinsics
    # OpenCV puts a pixel's centre at a whole number.
    pinhole = [[lens.fx_px, 0, lens.cx_px - 0.5], [0, lens.fy_px, lens.cy_px - 0.5], [0, 0, 1]]
    plane = np.array([[1.0, 0, 0], [0, 1.0, 0], [-scene.slope_ne[0], -scene.slope_ne[1], 0]])
    plane[:, 2] = -camera.position_ned_m
    # A camera that stands on the ground would see it edge on.
    plane[2, 2] = max(plane[2, 2], 0.1 - scene.ground_down_m(*camera.position_ned_m[:2]))
    image_from_ground = pinhole @ camera.ned_from_optical.T @ plane
    ground_from_image = cv2.invert(image_from_ground)[1]
    size = lens.width_px, lens.height_px

    levels = ground_levels(scene.ground)
    image = _tiled(levels, _GROUND_TEXEL_M, ground_from_image, size, scene.seed)
    for road in scene.roads:
        _paint_road(image, road, image_from_ground)
    grain = _tiled(grain_levels(), _GRAIN_TEXEL_M, ground_from_image, size, scene.seed)
    image = cv2.multiply(image, cv2.cvtColor(grain, cv2.COLOR_GRAY2BGR), scale=1 / 128)

    corners = np.array([(0, 0, 1), (size[0], 0, 1), (*size, 1), (0, size[1], 1)], float)
    # The third ground coordinate is one over the depth.
    sky = _clipped(corners, 1 / 3000 - corners @ ground_from_image[2])
    _fill(image, sky, _SKY_BGR)
    if lens.fisheye or any(lens.distortion):
        image = cv2.remap(image, _lens_map(lens), None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    return image


def _tiled(
    levels: list[Array], texel_m: float, ground_from_image: Array, size: tuple[int, int], seed: int
) -> Array:
    """Each band of rows takes the level whose texels are about as large as its pixels."""
    width, height = size
    image = np.empty((height, width, *levels[0].shape[2:]), np.uint8)
    edges = np.linspace(0, height, _BANDS + 1).astype(int).tolist()
    for top, bottom in pairwise(edges):
        matrix = ground_from_image @ np.array([[1.0, 0, 0], [0, 1, top], [0, 0, 1]])
        middle = matrix @ (width / 2, (bottom - top) / 2, 1)
        inverse_depth = max(middle[2], 1e-4)
        pixel_m = math.sqrt(abs(cv2.determinant(matrix)) / inverse_depth**3)
        level = min(max(round(math.log2(pixel_m / texel_m)), 0), len(levels) - 1)
        scale, tile_m = 1 / (texel_m * 2**level), GROUND_PX * texel_m
        # Whole tiles are taken off, because OpenCV holds coordinates in 16 bits.
        start_m = (seed % 997, seed % 991) - middle[:2] / inverse_depth // tile_m * tile_m
        x, y = start_m * scale - 0.5
        matrix = np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]]) @ matrix
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        band = image[top:bottom]
        cv2.warpPerspective(levels[level], matrix, band.shape[1::-1], band, flags, cv2.BORDER_WRAP)
    return image


def _paint_road(image: Array, road: Road, image_from_ground: Array) -> None:
    points = road.points_ne_m
    ahead = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    across = ahead[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*ahead.T), 1e-6)[:, None]

    def seen(offset_m: float) -> Array:
        edge: Array = (points + offset_m * across) @ image_from_ground[:, :2].T
        return edge + image_from_ground[:, 2]

    half_m = road.width_m / 2
    layers = [(half_m + 0.5, (118, 138, 150)), (half_m, (98, 95, 94)), (0.07, (190, 192, 192))]
    for reach_m, colour in layers if road.paved else [(half_m, (122, 148, 168))]:
        edges = [_clipped(edge, edge[:, 2] - _NEAREST_M) for edge in map(seen, (reach_m, -reach_m))]
        polygons = [_fixed(edge) for edge in edges if len(edge)]
        if polygons:
            cv2.fillPoly(image, polygons, colour, cv2.LINE_AA, _SHIFT)


def _clipped(polygon: Array, margin: Array) -> Array:
    """The part of a polygon in which `margin`, given at its corners, is positive."""
    inside = margin > 0
    if inside.all() or not inside.any():
        return polygon[inside]
    next_margin, next_corner = np.roll(margin, -1), np.roll(polygon, -1, axis=0)
    crosses = inside != (next_margin > 0)
    share = margin / np.where(crosses, margin - next_margin, 1)
    cuts = polygon + share[:, None] * (next_corner - polygon)
    return np.stack([polygon, cuts], axis=1)[np.stack([inside, crosses], axis=1)]


def _fixed(polygon: Array) -> Array:
    pixels: Array = np.clip(polygon[:, :2] / polygon[:, 2:], -30000, 30000) * (1 << _SHIFT)
    return pixels.astype(np.int32)


def _fill(image: Array, polygon: Array, colour_bgr: tuple[int, int, int]) -> None:
    if len(polygon):
        cv2.fillConvexPoly(image, _fixed(polygon), colour_bgr, cv2.LINE_AA, _SHIFT)


@lru_cache(maxsize=2)
def _lens_map(lens: Intrinsics) -> Array:
    """For each pixel, where a pinhole camera would have shown it."""
    pixels_xy = np.dstack(np.meshgrid(np.arange(lens.width_px), np.arange(lens.height_px))) + 0.5
    ideal = lens.rays_optical(pixels_xy)[..., :2] * (lens.fx_px, lens.fy_px)
    source: Array = (ideal + np.array([lens.cx_px, lens.cy_px]) - 0.5).astype(np.float32)
    return source
