"""What a detector's training run is told."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from navblip_ros.errors import InputError
from navblip_ros.model.graph import CELL_PX
from navblip_ros.model.phrases import normalise
from navblip_ros.model.text import plain
from navblip_ros.schema import Schema, setting

_Share = Annotated[float, Field(ge=0, le=1)]
_Zoom = Annotated[float, Field(ge=0.02, le=8)]
_Side = Annotated[int, Field(ge=2 * CELL_PX, le=1536, multiple_of=CELL_PX)]


class ClassConfig(Schema):
    synonyms: list[str] = setting([], "Other phrases that `nano` takes for this class")
    within: str = setting("", "A wider class whose queries find this one too")


class SourceConfig(Schema):
    path: str = setting("", "A data set or a folder of unlabelled images; empty: the simulator")
    name: str = setting("", "The source's name in logs; by default the last part of `path`")
    rate: float = setting(1.0, "How often it is sampled, against the other sources", low=0)
    view: Literal["oblique", "overhead", "ground"] = setting(
        "oblique", "`overhead` images are also turned; `ground` photos are shrunk into collages"
    )
    zoom: tuple[_Zoom, _Zoom] = setting((0.7, 1.4), "The range of rescaling")
    thermal: bool = setting(False, "Vary it as thermal palettes do, not as colours do")
    files: list[str] = setting(["*"], "Patterns of the file names to use")
    validation: list[str] = setting([], "Patterns of the file names to hold out")
    rename: dict[str, str] = setting({}, "The class of each category that has another name")
    background: dict[str, _Share] = setting(
        {}, "For classes that it does not label: how far to trust that there are none"
    )
    focal_px: float = setting(0.0, "The focal length, where images do not say", "px", 0)
    metres_per_px: float = setting(0.0, "The usual scale, where nothing else gives it", "m", 0)
    paste: float = setting(0.0, "The share of crops that get cut-out and drawn objects", "", 0, 1)
    magnify: float = setting(
        0.0, "The share of crops made at about half size and enlarged", "", 0, 1
    )

    @property
    def title(self) -> str:
        return self.name or Path(self.path).name or "simulator"


class TrainConfig(Schema):
    encoder: Literal["nano", "open"] = setting("nano", "`open` trains with its encoder frozen")
    output: str = setting(..., "The folder for checkpoints and logs")
    start_from: str = setting("imagenet", "`imagenet`, `scratch`, `nano` or a checkpoint file")
    text_model: str = setting("open", "The `open` model whose text space the queries live in")
    classes: dict[str, ClassConfig] = setting({}, "By default, every category of the sources")
    sources: list[SourceConfig] = Field(min_length=1, description="The data to mix")
    seed: int = setting(0, "Fixes the weights' start and every batch", low=0, high=2**32 - 1)
    steps: int = setting(2000, "Optimiser steps", low=1)
    crop_px: list[_Side] = Field([192], min_length=1, description="Crop sides, which take turns")
    batch: int = setting(12, "Crops of the first size in a step, for each process", "", 2, 4096)
    learning_rate: float = setting(1e-3, "The peak rate of AdamW", low=1e-7, high=1)
    decay_share: float = setting(0.5, "The last part of the run, where the rate falls", "", 0.01, 1)
    weather_share: float = setting(0.2, "Crops that get fog, rain or darkness", "", 0, 1)
    nimfe: bool = setting(True, "Train NIMFE; otherwise it stays as it starts")
    pgmas: bool = setting(True, "Train PGMAS; otherwise it stays as it starts")
    adversary_weight: float = setting(0.01, "The weight of each nuisance's predictor", low=0)
    consistency_weight: float = setting(0.1, "The weight of the consistency term", low=0)
    prior_weight: float = setting(0.01, "The weight of the prior's squared size", low=0)
    adapter_strength: float = setting(
        1.0, "The share of NIMFE's and PGMAS's change that is kept at the end", "", 0, 1
    )
    scene_views: int = setting(1000, "Views to fit the scene head on; 0 keeps it as it is", low=0)
    validation_crops: int = setting(100, "Held-out crops to score for each source", low=1)
    validate_every: int = setting(2000, "Steps between validations", low=1)
    save_every: int = setting(250, "Steps between checkpoints", low=1)
    workers: int = setting(0, "Processes that compose batches; a GPU needs several", "", 0, 256)

    @field_validator("classes", mode="before")
    @classmethod
    def _names_alone_will_do(cls, classes: Any) -> Any:
        if isinstance(classes, list):
            return {str(name): {} for name in classes}
        if isinstance(classes, dict):
            return {name: entry or {} for name, entry in classes.items()}
        return classes

    @field_validator("start_from", "text_model")
    @classmethod
    def _keyword_in_any_case(cls, value: str) -> str:
        return value.lower() if value.lower() in ("imagenet", "scratch", "nano", "open") else value

    @model_validator(mode="after")
    def _consistent(self) -> "TrainConfig":
        phrases = [
            plain(phrase)
            for name, entry in self.classes.items()
            for phrase in (name, *entry.synonyms)
        ]
        for kind, names in ("phrase", phrases), ("source", [s.title for s in self.sources]):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"the {kind} '{repeated[0]}' stands twice; give each its own name")
        known = {"", *map(normalise, self.classes)}
        for name, entry in self.classes.items():
            if normalise(entry.within) not in known - {normalise(name)}:
                raise ValueError(f"'{name}' is within '{entry.within}', which is no other class")
        if not any(source.rate for source in self.sources):
            raise ValueError("every source has a rate of 0")
        return self


def expanded(path: str) -> Path:
    """Paths may hold `~` and `$NAME`, so that one recipe serves every machine."""
    whole = os.path.expandvars(path)
    if whole.startswith("$"):
        raise InputError(f"{path}: the environment does not set {whole.split('/')[0]}")
    return Path(whole).expanduser()
