"""Objects ready to paste, with their shadows: drawn figures, and cut-outs from photos."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from navblip_ros.datasets.samples import Sample
from navblip_ros.geometry.frames import Array
from navblip_ros.sim.figures import LABELS, make_figure, place_at_pixel
from navblip_ros.sim.shapes import Sun
from navblip_ros.sim.sprites import paint, paint_shadow
from navblip_ros.sim.textures import PROP_VARIANTS, prop_levels
from navblip_ros.training.clothes import redressed
from navblip_ros.training.photos import pixels

VIEW_BAND_DEG = 15
UPRIGHT_BANDS = 4  # in steeper views, a photo from the side looks like nothing real
_LEAST_CUTOUT_PX = (6, 36)  # the shorter side and the longer
_LEAST_FILL = 0.25
_MOST_BULK = 0.29  # a whole person covers about a fifth of their height squared
_WIDEST_HEAD = 0.175  # of the height
_BARK_BGR = (45, 70, 100)
# A camera's tone curve can make a shadow as dark as the clothes that cast it.
_DARKEST_SHADOW = 0.88
_SHADOW_LENGTHS = (0.3, 1.7)  # of the height
_SKYLIGHT_BGR = (1.0, 0.45, 0.1)
_LEAN_DEG = 9  # away from the middle of a wide lens, upright things lean


@dataclass(frozen=True)
class Sticker:
    bgra: Array  # uint8, the colour already multiplied by alpha
    box_xyxy: Array
    px_per_m: float

    def as_shadow(self, rng: np.random.Generator) -> "Sticker":
        """Its shape alone, as cast by the aircraft or by something out of the picture."""
        darkness = (0, 0, 0, rng.uniform(0.35, _DARKEST_SHADOW))
        return replace(self, bgra=cv2.multiply(self.bgra, darkness))


@lru_cache(30000)
def drawn(label: str, view_band: int, octave: int, variant: int) -> Sticker:
    """A figure at 2 ** `octave` pixels a metre. Drawing costs five times what pasting does."""
    rng = np.random.default_rng([LABELS.index(label), view_band, octave, variant])
    figure, sun = make_figure(label, rng), Sun.random(rng)
    view_angle_deg = min((view_band + rng.random()) * VIEW_BAND_DEG, 90)
    # Toward the edges of a frame that looks straight down, upright things lean outward.
    roll_rad = rng.normal(0, 0.07 if view_angle_deg < 60 else 0.2 if view_angle_deg < 72 else 3)
    heading_rad = rng.uniform(0, math.tau)
    if label != "person" and rng.random() < 0.4:
        heading_rad = rng.integers(4) * math.pi / 2 + rng.normal(0, 0.08)
    placement = place_at_pixel(figure, (0, 0), 2.0**octave, view_angle_deg, heading_rad, roll_rad)
    solid = figure.solid(rng.uniform(0, 10))
    light = sun.for_shadows
    body, shadow = paint(solid, placement, sun), paint_shadow(solid, placement, light)
    assert body is not None and shadow is not None  # the camera is 50 m away
    starts = np.array([(layer.left_px, layer.top_px) for layer in (shadow, body)])
    ends = starts + np.array([layer.alpha.shape[::-1] for layer in (shadow, body)])
    origin = starts.min(axis=0)
    bgra = np.zeros((*(ends.max(axis=0) - origin)[::-1], 4), np.float32)
    shaded, covered = (
        bgra[top:bottom, left:right]
        for (left, top), (right, bottom) in zip(starts - origin, ends - origin, strict=True)
    )
    darkness = min(light.shadow_loss_bgr[1] * rng.uniform(0.8, 1.7), _DARKEST_SHADOW)
    shaded[..., 3] = 255 * shadow.alpha * darkness
    covered[..., 3] += (255 - covered[..., 3]) * body.alpha
    covered[..., :3] = body.colour_bgr
    return Sticker(cv2.convertScaleAbs(bgra), body.box_xyxy - np.tile(origin, 2), 2.0**octave)


@dataclass(frozen=True, eq=False)
class Cutout:
    """An outlined object in a photo."""

    sample: Sample
    index: int

    @property
    def usable(self) -> bool:
        """Large enough, in one piece and not cut by the photo's edge."""
        box, outline = self.sample.boxes_xyxy[self.index], self.sample.outlines[self.index]
        size = box[2:] - box[:2]
        margins = *box[:2], self.sample.width_px - box[2], self.sample.height_px - box[3]
        if len(outline) != 1 or (np.sort(size) < _LEAST_CUTOUT_PX).any() or min(margins) < 2:
            return False
        return bool(self._area_px > _LEAST_FILL * size.prod())

    @property
    def slender(self) -> bool:
        """As a whole person is, and a bust or a limb is not."""
        mask = self.mask
        head_px = mask[: len(mask) // 10].sum(axis=1).mean() if len(mask) >= 10 else math.inf
        return bool(
            self._area_px < _MOST_BULK * len(mask) ** 2 and head_px < _WIDEST_HEAD * len(mask)
        )

    @property
    def mask(self) -> Array:
        """0 or 1 for each pixel of its box."""
        left, top, right, bottom = self.pixels_xyxy
        outline = self.sample.outlines[self.index][0] - (left, top)
        mask = np.zeros((bottom - top, right - left), np.uint8)
        return cv2.fillPoly(mask, [np.rint(outline - 0.5).astype(np.int32)], (1,))

    @property
    def pixels_xyxy(self) -> Array:
        box: Array = np.rint(self.sample.boxes_xyxy[self.index]).astype(int)
        return box

    @property
    def _area_px(self) -> float:
        return cv2.contourArea(self.sample.outlines[self.index][0].astype(np.float32))


@lru_cache(60000)
def cut_out(cutout: Cutout, length_m: float, view_band: int, octave: int, variant: int) -> Sticker:
    left, top, right, bottom = cutout.pixels_xyxy
    rng = np.random.default_rng([left, top, view_band, octave, variant])
    colour, mask = pixels(cutout.sample.path)[top:bottom, left:right], cutout.mask
    whole = cv2.cvtColor(redressed(rng, colour, mask), cv2.COLOR_BGR2BGRA) * mask[..., None]
    return _set_down(rng, whole, length_m, view_band, octave)


@lru_cache(5000)
def clutter(octave: int, variant: int) -> Sticker:
    """A pole or trunk, a bin, a rock or a bush: what is most often taken for a person."""
    rng = np.random.default_rng([octave, variant])
    view_band = int(rng.integers(1, UPRIGHT_BANDS))
    kind = str(rng.choice(["pole", "bin", "rock", "bush"], p=[0.27, 0.2, 0.38, 0.15]))
    if kind in ("rock", "bush"):
        whole = prop_levels(kind, variant % PROP_VARIANTS)[1]
        whole = cv2.resize(whole, None, fx=rng.uniform(0.6, 1.5), fy=1)
        whole = cv2.multiply(whole, (*[rng.uniform(0.5, 1.5)] * 3, 1)) * (whole[..., 3:] > 127)
        return _set_down(rng, whole, rng.uniform(0.4, 1.5), view_band, octave)
    length_m = rng.uniform(0.8, 3.0) if kind == "pole" else rng.uniform(0.6, 1.3)
    width_m = rng.uniform(0.12, 0.4) if kind == "pole" else rng.uniform(0.4, 0.9)
    whole = np.full((96, round(96 * width_m / length_m), 4), 255.0)
    colour = rng.uniform(20, 200) + rng.normal(0, rng.choice([8, 40]), 3)
    if kind == "pole" and rng.random() < 0.3:
        colour = np.array(_BARK_BGR) * rng.uniform(0.5, 1.4)
    lit, shaded = rng.uniform(0.6, 1.2, 2)
    whole[..., :3] = colour * np.linspace(lit, shaded, whole.shape[1])[:, None]
    whole[: rng.integers(0, 30), :, :3] *= rng.uniform(0.6, 1.5)
    return _set_down(rng, np.clip(whole, 0, 255).astype(np.uint8), length_m, view_band, octave)


def _set_down(
    rng: np.random.Generator, whole: Array, length_m: float, view_band: int, octave: int
) -> Sticker:
    """A BGRA picture at `length_m`, foreshortened or laid down, with its outline as its shadow."""
    lying, sunlit = rng.random() < 0.12, rng.random() < 0.8
    view_rad = math.radians((view_band + rng.random()) * VIEW_BAND_DEG)
    squash = 1.0 if lying else min(math.cos(view_rad) + 0.15 * math.sin(view_rad), 1.0)
    zoom = length_m * 2.0**octave / max(whole.shape[:2])
    size = np.rint(np.array(whole.shape[1::-1]) * (rng.uniform(0.85, 1.15), squash) * zoom)
    size = np.maximum(size, 2).astype(int)
    small = cv2.resize(whole, tuple(size.tolist()), interpolation=cv2.INTER_AREA)
    small = _lit(rng, _swayed(rng, small), sunlit)
    azimuth_rad, reach = rng.uniform(0, math.tau), rng.uniform(*_SHADOW_LENGTHS) / squash
    side = int(max(small.shape[:2]) * 2.2 * max(reach, 1)) + 2
    lowest = small[-max(len(small) // 8, 1) :, :, 3].sum(axis=0) + 1e-3
    stance_px = np.average(np.arange(len(lowest)), weights=lowest)
    foot = np.array([stance_px, len(small) * (0.5 if lying else 0.96)])

    def laid(layer: Array, linear: Array) -> Array:
        matrix = np.column_stack([linear, side / 2 - linear @ foot])
        return cv2.warpAffine(layer, matrix, (side, side))

    turn_deg = rng.uniform(0, 360) if lying else rng.normal(0, _LEAN_DEG)
    bgra = laid(small, cv2.getRotationMatrix2D((0, 0), turn_deg, 1)[:, :2])
    x, y, width, height = cv2.boundingRect((bgra[..., 3] > bgra[..., 3].max() // 3).view(np.uint8))
    if sunlit and not lying:
        # A shadow lies on the ground, which a steep view foreshortens least.
        cos, sin, level = math.cos(azimuth_rad), math.sin(azimuth_rad), math.sin(view_rad) ** 0.7
        flat = np.array([[cos, reach * sin], [-level * sin, level * reach * cos]])
        shadow = cv2.multiply(laid(small[..., 3].copy(), flat), 255 - bgra[..., 3], scale=1 / 255)
        darkness = rng.triangular(0.3, 0.78, _DARKEST_SHADOW)
        tone = np.append(np.multiply(_SKYLIGHT_BGR, rng.uniform(0, 0.09)), darkness)
        bgra = cv2.add(bgra, cv2.transform(shadow, tone[:, None]))
    left, top, across, down = cv2.boundingRect(bgra[..., 3].copy())
    tight = np.array([x - left, y - top, x - left + width, y - top + height], np.float32)
    return Sticker(bgra[top : top + down, left : left + across].copy(), tight, 2.0**octave)


def _swayed(rng: np.random.Generator, bgra: Array) -> Array:
    """Another pose and build: each row slides and widens a little."""
    height, width = bgra.shape[:2]
    knots, rows = np.linspace(0, height, 5), np.arange(height)
    slide_px, widening, drop_px = (
        np.interp(rows, knots, rng.normal(0, spread, 5))[:, None]
        for spread in (0.015 * height, 0.08, 0.025 * height * np.array([0, 1, 1, 1, 0]))
    )
    half_px = math.ceil(0.65 * width + 0.05 * height)
    across = (np.arange(-half_px, half_px) + 0.5) * np.exp(widening) + slide_px + (width - 1) / 2
    down = np.broadcast_to(rows[:, None] + drop_px, across.shape)
    return cv2.remap(bgra, across.astype(np.float32), down.astype(np.float32), cv2.INTER_LINEAR)


def _lit(rng: np.random.Generator, bgra: Array, sunlit: bool) -> Array:
    """Sun leaves one side and the legs darker, and shade dims the whole."""
    if sunlit:
        light = np.exp(rng.normal(0, 0.25, (4, 3)) + np.linspace(0.15, -0.2, 4)[:, None])
    else:
        light = np.full((1, 1), rng.uniform(0.4, 1.0))
    gains = cv2.resize(light.astype(np.float32), bgra.shape[1::-1])[..., None]
    alpha = bgra[..., 3:]
    return np.dstack([np.minimum(bgra[..., :3] * gains, alpha).astype(np.uint8), alpha])
