"""Put people, vehicles and look-alikes on a crop, at the size that its scale gives them."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.model.graph import CELL_PX
from navblip_ros.model.phrases import typical_size_m
from navblip_ros.perception.boxes import area, intersection
from navblip_ros.training.crop import Classes, Crop, log_uniform
from navblip_ros.training.stickers import (
    UPRIGHT_BANDS,
    VIEW_BAND_DEG,
    Cutout,
    Sticker,
    clutter,
    cut_out,
    drawn,
)

_FIGURE_SHARES = {
    "person": 0.7,
    "car": 0.11,
    "van": 0.02,
    "truck": 0.03,
    "bus": 0.03,
    "bicycle": 0.055,
    "boat": 0.055,
}
_VARIANTS = 6000  # of the commonest kinds of sticker together
_HELD_OUT_VARIANT = 1_000_000
_CUTOUT_SHARE = 0.75
_DECOY_SHARE = 0.42
_LONE_SHADOW_SHARE = 0.25  # of the decoys cut from photos
_DAPPLED_SHARE = 0.12  # before pasting, and as many again after
_DARKEST_UNDER, _DARKEST_OVER = 0.85, 0.7  # what stands in the shade must still show
_ROOMY_M_PER_PX = 0.04
_MOST_COVERED = 0.35
_LEAST_CONTRAST = 30
# On ground whose grey levels spread more, a figure of this size is one more blot among many, and
# asking for it would teach the network to report foliage.
_FIGURE_PX, _MOST_SPREAD = (10, 100), (22, 60)


@dataclass(frozen=True)
class _Look:
    """From afar, colours are duller, blacks are lighter and edges are softer."""

    tone: Array  # a (4, 4) matrix on BGRA
    blur_px: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "_Look":
        saturation, gain = rng.uniform(0.5, 1.1), rng.uniform(0.75, 1.25)
        tone = np.eye(4)
        tone[:3, :3] = gain * (saturation * np.eye(3) + (1 - saturation) / 3)
        tone[:3, 3] = rng.uniform(0, 0.13)
        return cls(tone, rng.uniform(0.4, 0.9) if rng.random() < 0.5 else 0.0)


@dataclass(frozen=True)
class Paster:
    classes: Classes
    cutouts: dict[int, list[Cutout]]  # by class
    decoys: list[Cutout]  # things of no class, pasted alike so that being pasted is no clue
    held_out: bool

    def paste(self, rng: np.random.Generator, crop: Crop, *, keep_view: bool) -> None:
        if not keep_view or crop.metadata.view_angle_deg is None:
            # Mostly shallow, since only those views can show real people.
            crop.metadata = replace(crop.metadata, view_angle_deg=15 + 75 * rng.random() ** 1.4)
        band = int(np.clip(crop.metadata.view_angle_deg or 0, 15, 89.9) // VIEW_BAND_DEG)
        unknown_scale = not np.isfinite(crop.metres_per_px).any()
        scales = np.where(unknown_scale, log_uniform(rng, 0.016, 0.1), crop.metres_per_px)
        cells = np.argwhere(np.isfinite(scales))[:, ::-1]
        roughness = roughness_of(crop)
        look = _Look.random(rng)
        if rng.random() < _DAPPLED_SHARE:
            _dapple(rng, crop.image_bgr, _DARKEST_UNDER)
        # There is room for more of them when they are small.
        room = min(max(np.nanmedian(scales) / _ROOMY_M_PER_PX, 1.0), 2.0)
        for _ in range(math.ceil((scales.size + 6) / 36 * room * rng.uniform(4, 10))):
            # People and vehicles keep to open ground, mostly.
            options = cells[rng.integers(len(cells), size=rng.integers(1, 5))]
            cell = options[roughness[options[:, 1], options[:, 0]].argmin()]
            px_per_m = math.exp(rng.normal(0, 0.08)) / scales[cell[1], cell[0]]
            spot = (cell + rng.random(2)) * CELL_PX
            self._paste_group(rng, crop, spot, px_per_m, band, look)
        if rng.random() < _DAPPLED_SHARE:
            _dapple(rng, crop.image_bgr, _DARKEST_OVER)

    def _paste_group(
        self,
        rng: np.random.Generator,
        crop: Crop,
        spot: Array,
        px_per_m: float,
        band: int,
        look: _Look,
    ) -> None:
        octave = int(np.clip(math.ceil(math.log2(px_per_m) - 0.15), 2, 7))
        if rng.random() < _DECOY_SHARE:
            _stick(crop, self._decoy(rng, band, octave), spot, px_per_m, False, look)
            return
        label = str(rng.choice(list(_FIGURE_SHARES), p=list(_FIGURE_SHARES.values())))
        index, size_m = self.classes.find(label), typical_size_m(label)
        if index is None or not 9 < size_m * px_per_m < 1.3 * len(crop.image_bgr):
            return
        # Crowds stand close, and cars park in rows.
        step = rng.normal(0, 1, 2) * (1, 0.5)
        step *= 0.6 * size_m * px_per_m / np.linalg.norm(step)
        for _ in range(rng.integers(2, 6) if rng.random() < 0.3 else 1):
            sticker = self._sticker(rng, label, index, band, octave)
            if stuck := _stick(crop, sticker, spot, px_per_m, rng.random() < 0.5, look):
                classes, (box, faint) = np.array([index]), stuck
                crop.add(self.classes.as_labelled(box[None], classes), classes, np.array([faint]))
            spot = spot + step * (0.6 if label == "person" else 1) * rng.uniform(0.6, 1.4, 2)

    def _decoy(self, rng: np.random.Generator, band: int, octave: int) -> Sticker:
        if not self.decoys or rng.random() < 0.55:
            return clutter(octave, int(rng.integers(800)))
        length_m = float(rng.choice([0.6, 1.0, 1.6, 3.0 if octave < 6 else 0.4]))
        decoy = self.decoys[rng.integers(len(self.decoys))]
        band = min(band, UPRIGHT_BANDS - 1)
        sticker = cut_out(decoy, length_m, band, octave, int(rng.integers(2)))
        return sticker.as_shadow(rng) if rng.random() < _LONE_SHADOW_SHARE else sticker

    def _sticker(
        self, rng: np.random.Generator, label: str, index: int, band: int, octave: int
    ) -> Sticker:
        cutouts = self.cutouts.get(index, [])
        # A handful of cut-outs would be learnt by heart.
        if band < UPRIGHT_BANDS and rng.random() < _CUTOUT_SHARE * min(len(cutouts) / 300, 1):
            cutout = cutouts[rng.integers(len(cutouts))]
            # Small ones show too little to be worth many variants.
            variant = int(rng.integers(3 if octave < 5 else 16))
            return cut_out(cutout, typical_size_m(label), band, octave, variant)
        variants = int(_VARIANTS * _FIGURE_SHARES[label]) // (5 if octave < 6 else 25)
        return drawn(
            label, band, octave, _HELD_OUT_VARIANT * self.held_out + rng.integers(variants)
        )


def roughness_of(crop: Crop) -> Array:
    """For each cell: high in foliage and rubble, low on paths and lawns."""
    grey = cv2.cvtColor(crop.image_bgr, cv2.COLOR_BGR2GRAY)
    edges = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
    return cv2.resize(edges, crop.metres_per_px.shape[::-1], interpolation=cv2.INTER_AREA)


def _dapple(rng: np.random.Generator, image_bgr: Array, darkest: float) -> None:
    """The broken shade of trees, whose dark blots are easily taken for people."""
    size = image_bgr.shape[1::-1]
    # Crowns, boughs and leaves, squashed as the ground is.
    squash, cells = rng.uniform(1, 2), rng.uniform(2.5, 6) * np.array([1, 3, 8, 16])
    crowns, boughs, twigs, leaves = (
        cv2.resize(rng.standard_normal((int(n * squash), int(n)), np.float32), size) for n in cells
    )
    cover = crowns + 0.6 * boughs + rng.uniform(0.3, 0.7) * (twigs + 0.7 * leaves)
    shade = np.clip(rng.uniform(1.5, 4) * (cover - rng.uniform(-0.4, 0.7)), 0, 1)
    light = cv2.convertScaleAbs(1 - rng.uniform(0.45, darkest) * shade, alpha=255)
    image_bgr[:] = cv2.multiply(image_bgr, cv2.cvtColor(light, cv2.COLOR_GRAY2BGR), scale=1 / 255)


def _stick(
    crop: Crop,
    sticker: Sticker,
    spot: Array,
    px_per_m: float,
    mirrored: bool,
    look: _Look,
) -> tuple[Array, bool] | None:
    """Its box, and whether it is faint. It is left out where it would hide another, or be lost."""
    zoom = px_per_m / sticker.px_per_m
    size = np.maximum(np.rint(np.array(sticker.bgra.shape[1::-1]) * zoom), 1).astype(int)
    box = sticker.box_xyxy * np.tile(size / sticker.bgra.shape[1::-1], 2)
    if mirrored:
        box[[0, 2]] = size[0] - box[[2, 0]]
    origin = np.rint(spot - (box[:2] + box[2:]) / 2).astype(int)
    box += np.tile(origin, 2)
    left, top = np.maximum(origin, 0)
    right, bottom = np.minimum(origin + size, crop.image_bgr.shape[1::-1])
    smaller = np.minimum(area(crop.boxes_xyxy), area(box))
    hides = intersection(crop.boxes_xyxy, box) > _MOST_COVERED * smaller
    if left >= right or top >= bottom or hides.any():
        return None
    under = crop.image_bgr[top:bottom, left:right]
    x0, y0, x1, y1 = np.maximum(box - (left + 2, top + 2, left - 3, top - 3), 0).astype(int)
    body = np.s_[y0:y1, x0:x1]
    most_spread = np.interp(max(box[2:] - box[:2]), _FIGURE_PX, _MOST_SPREAD)
    if under[body].size and cv2.meanStdDev(under[body])[1][1] > most_spread:
        return None
    bgra = cv2.resize(sticker.bgra, tuple(size.tolist()))
    bgra = cv2.transform(cv2.flip(bgra, 1) if mirrored else bgra, look.tone)
    if look.blur_px:
        bgra = cv2.GaussianBlur(bgra, (3, 3), look.blur_px, borderType=cv2.BORDER_CONSTANT)
    bgra = bgra[top - origin[1] : bottom - origin[1], left - origin[0] : right - origin[0]]
    clear = cv2.cvtColor(255 - bgra[..., 3], cv2.COLOR_GRAY2BGR)
    over = cv2.add(
        cv2.multiply(under, clear, scale=1 / 255), cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR)
    )
    faint = not (cv2.absdiff(over, under)[body] >= _LEAST_CONTRAST).any()
    under[:] = over
    return box, faint
