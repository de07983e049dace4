"""Crops from several sources, mixed into batches."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from navblip_ros.model.graph import CELL_PX
from navblip_ros.training.augment import BAD_WEATHERS, blurred, in_weather, other_camera
from navblip_ros.training.batch import Batch, collate
from navblip_ros.training.config import SourceConfig, TrainConfig
from navblip_ros.training.crop import Classes, Crop
from navblip_ros.training.pasting import Paster, roughness_of
from navblip_ros.training.photos import Photos
from navblip_ros.training.rendered import Rendered

_BLURRED_SHARE = 0.06
_TWIN_SHARE = 1 / 12


@dataclass(frozen=True)
class Source:
    config: SourceConfig
    pictures: Photos | Rendered
    paster: Paster

    def crop(
        self, rng: np.random.Generator, shape: tuple[int, int], *, plain: bool = False
    ) -> Crop:
        """A `plain` crop keeps its own camera's look, unless something was pasted on it."""
        made = shape
        if self.config.magnify and not plain and rng.random() < self.config.magnify:
            side_px = math.ceil(shape[0] / 2 / CELL_PX) * CELL_PX
            made = side_px, side_px
        crop = self.pictures.crop(rng, made)
        pasted = rng.random() < self.config.paste
        if pasted and not len(crop.classes):
            # Most unlabelled ground is treetops, where nobody walks.
            crop = min(crop, self.pictures.crop(rng, made), key=lambda c: roughness_of(c).mean())
        if pasted:
            self.paster.paste(rng, crop, keep_view=self.config.view == "oblique")
        if pasted or not plain:
            crop.image_bgr = other_camera(rng, crop.image_bgr, thermal=self.config.thermal)
        if crop.metadata.weather is None:
            crop.metadata = replace(crop.metadata, weather="clear")
        return crop if made == shape else crop.magnified(shape)


@dataclass(frozen=True)
class Mix:
    classes: Classes
    training: tuple[Source, ...]
    validation: tuple[Source, ...]

    def crop(self, rng: np.random.Generator, shape: tuple[int, int]) -> Crop:
        rates = np.array([source.config.rate for source in self.training])
        return self.training[rng.choice(len(rates), p=rates / rates.sum())].crop(rng, shape)


class Batches(torch.utils.data.Dataset[Batch]):
    """Each step's batch depends on the seed, the process and the step alone, so runs resume."""

    def __init__(self, config: TrainConfig, mix: Mix, rank: int) -> None:
        self._config, self._mix, self._rank = config, mix, rank

    def __getitem__(self, step: int) -> Batch:
        config = self._config
        rng = np.random.default_rng([config.seed, self._rank, step])
        side_px = config.crop_px[step % len(config.crop_px)]
        count = max(round(config.batch * (config.crop_px[0] / side_px) ** 2), 2)
        twins = twin_count(count)
        clear = [self._mix.crop(rng, (side_px, side_px)) for _ in range(count - twins)]
        crops = [_degraded(rng, crop, config.weather_share) for crop in clear]
        return collate(crops + [_degraded(rng, crop, 1.0) for crop in clear[:twins]], rng)


def twin_count(crops: int) -> int:
    return max(round(crops * _TWIN_SHARE), 1)


def _degraded(rng: np.random.Generator, crop: Crop, weather_share: float) -> Crop:
    if rng.random() < _BLURRED_SHARE:
        crop = blurred(rng, crop, rng.uniform(0.2, 0.6))
    if rng.random() < weather_share:
        crop = in_weather(rng, crop, str(rng.choice(BAD_WEATHERS)), rng.uniform(0.3, 1.0))
    return crop
