"""Read each source of a run, map its categories to the run's classes, and split it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np

from navblip_ros.datasets.readers import read_dataset
from navblip_ros.datasets.samples import Dataset, Sample, sample_fields
from navblip_ros.errors import InputError
from navblip_ros.geometry.frames import Array
from navblip_ros.model.phrases import is_person, normalise
from navblip_ros.perception.photos import IMAGE_SUFFIXES, read_header
from navblip_ros.sim.figures import LABELS
from navblip_ros.training.config import ClassConfig, SourceConfig, TrainConfig, expanded
from navblip_ros.training.crop import Classes
from navblip_ros.training.mix import Mix, Source
from navblip_ros.training.pasting import Paster
from navblip_ros.training.photos import LEFT_OUT, Photos, relabelled
from navblip_ros.training.rendered import RENDERED_LABELS, Rendered
from navblip_ros.training.stickers import Cutout


def load_mix(config: TrainConfig) -> Mix:
    datasets = [_read(source) for source in config.sources]
    shown = [
        name
        for source, dataset in zip(config.sources, datasets, strict=True)
        for name in _labels_shown(source, dataset)
    ]
    classes = Classes(config.classes or dict.fromkeys(shown, ClassConfig()))
    if not classes.names:
        raise InputError("no source has a labelled box to train on")
    drawn = LABELS if any(source.paste for source in config.sources) else ()
    taught = [index for name in (*shown, *drawn) if (index := classes.find(name)) is not None]
    # The model would claim to know the word, and then only guess.
    for untaught in np.flatnonzero(~classes.scores[taught].any(axis=0)):
        raise InputError(f"no source has a '{classes.names[untaught]}' to train on")
    training, validation = (
        _sources(config.sources, datasets, classes, held_out) for held_out in (False, True)
    )
    return Mix(classes, training, validation)


def _labels_shown(config: SourceConfig, dataset: Dataset | None) -> list[str]:
    if dataset is None:
        return list(RENDERED_LABELS)
    training = [sample for sample in dataset.samples if not _matches(sample, config.validation)]
    if not training:
        raise InputError(f"{config.title}: `validation` matches all of its images")
    indices = np.unique(np.concatenate([sample.classes for sample in training]))
    names = _renamed(config, dataset)
    return [names[index] for index in indices]


def _sources(
    configs: Sequence[SourceConfig],
    datasets: Sequence[Dataset | None],
    classes: Classes,
    held_out: bool,
) -> tuple[Source, ...]:
    paster = Paster(classes, defaultdict(list), [], held_out)
    sources, cut_from = [], set()
    for config, dataset in zip(configs, datasets, strict=True):
        if dataset is None:
            sources.append(Source(config, Rendered(classes, held_out), paster))
            continue
        class_of = _class_of(config, dataset, classes)
        samples = [s for s in dataset.samples if _matches(s, config.validation) == held_out]
        if not samples and config.validation:
            raise InputError(f"{config.title}: `validation` matches none of its images")
        whole = [_whole(sample, dataset.names, config) for sample in samples]
        if config.view == "ground" and (config.path, *config.files) not in cut_from:
            cut_from.add((config.path, *config.files))
            _collect_cutouts(samples, whole, class_of, paster)
        if samples:
            pairs = zip(samples, whole, strict=True)
            kept = tuple(relabelled(sample, class_of, flags) for sample, flags in pairs)
            photos = Photos(config, kept, classes, _background(config, class_of, classes))
            sources.append(Source(config, photos, paster))
    return tuple(sources)


def _read(config: SourceConfig) -> Dataset | None:
    if not config.path:
        return None
    path = expanded(config.path)
    files = (
        [file for file in sorted(path.iterdir()) if file.name[0] != "."] if path.is_dir() else []
    )
    if files and all(file.suffix.lower() in IMAGE_SUFFIXES for file in files):
        unlabelled = [
            Sample(file.name, file, head.width_px, head.height_px, **sample_fields([], file))
            for file, head in zip(files, map(read_header, files), strict=True)
        ]
        dataset = Dataset((), (), tuple(unlabelled))
    else:
        dataset = read_dataset(path)
    samples = tuple(sample for sample in dataset.samples if _matches(sample, config.files))
    if not samples:
        raise InputError(f"{path}: has no image that matches {', '.join(config.files)}")
    return replace(dataset, samples=samples)


def _matches(sample: Sample, patterns: Sequence[str]) -> bool:
    return any(fnmatch(sample.path.name.lower(), pattern.lower()) for pattern in patterns)


def _renamed(config: SourceConfig, dataset: Dataset) -> list[str]:
    names = [normalise(name) for name in dataset.names]
    renamed = {normalise(old): normalise(new) for old, new in config.rename.items()}
    for old in renamed.keys() - set(names):
        raise InputError(f"{config.title}: `rename` has '{old}', which is no category of it")
    return [renamed.get(name, name) for name in names]


def _class_of(config: SourceConfig, dataset: Dataset, classes: Classes) -> Array:
    for name in (*config.rename.values(), *config.background):
        if classes.find(name) is None:
            raise InputError(f"{config.title}: '{name}' is not among the run's classes")
    found = [classes.find(name) for name in _renamed(config, dataset)]
    return np.array([LEFT_OUT if index is None else index for index in found], np.int64)


def _background(config: SourceConfig, class_of: Array, classes: Classes) -> Array:
    """A class that a source does not label may be in its pictures all the same."""
    trust = np.isin(np.arange(len(classes.names)), class_of).astype(np.float32)
    for name, share in config.background.items():
        trust[classes.find(name)] = share
    return trust


def _whole(sample: Sample, names: Sequence[str], config: SourceConfig) -> Array:
    """Ground-level photos are full of faces, arms and busts, which nobody sees from the air."""
    if config.view != "ground":
        return np.ones(len(sample.classes), bool)
    left, top, right, bottom = sample.boxes_xyxy.T
    people = np.array([is_person(names[index]) for index in sample.classes], bool)
    uncut = (bottom < 0.98 * sample.height_px) & (top > 1)
    flags: Array = uncut & (~people | (bottom - top > 1.4 * (right - left)))
    return flags


def _collect_cutouts(
    samples: Sequence[Sample], whole: Sequence[Array], class_of: Array, paster: Paster
) -> None:
    for sample, flags in zip(samples, whole, strict=True):
        for index in range(len(sample.outlines)):
            if flags[index] and (cutout := Cutout(sample, index)).usable:
                kind = int(class_of[sample.classes[index]])
                if kind == LEFT_OUT:
                    paster.decoys.append(cutout)
                elif cutout.slender or not is_person(paster.classes.names[kind]):
                    paster.cutouts[kind].append(cutout)
