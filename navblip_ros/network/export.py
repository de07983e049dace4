"""Write a model folder, for either encoder, and check it against the torch network."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from navblip_ros.errors import InputError
from navblip_ros.geometry.frames import Array
from navblip_ros.model import manifest as names
from navblip_ros.model.graph import Shape
from navblip_ros.model.int8 import quantise
from navblip_ros.model.locations import OPEN_ADAPTERS, OPEN_CHECKPOINT, SHIPPED
from navblip_ros.model.manifest import Description, write_manifest
from navblip_ros.model.onnx_backend import OnnxRunner
from navblip_ros.model.reference import difference_from_reference, write_reference
from navblip_ros.model.staging import staging
from navblip_ros.network.checkpoint import build_nano, load_checkpoint
from navblip_ros.network.graphs import (
    BestRegions,
    TorchRunner,
    detector_graph,
    save_graph,
    text_graph,
)
from navblip_ros.network.open_encoder import OpenParts, load_open

# A window for a locked target, then 16:9, 4:3 or 5:4, and square.
NANO_SHAPES = ((256, 256), (384, 640), (512, 640), (640, 640))
OPEN_SHAPES = ((224, 224), (416, 736), (576, 768), (768, 768))
TOP_K = 576  # every cell of OWL-ViT B/32
OPEN_THRESHOLD = 0.05  # small objects seen from the air score low; less floods empty ground
_REFERENCE_PHRASES = ["a photo of a car", "a photo of a person", "a colored block"]


def export_model(source: str, folder: Path, int8_images: Iterable[Array] | None = None) -> None:
    """`source` is a checkpoint of `navblip train`, or an OWL-ViT's name or folder."""
    checkpoint = load_checkpoint(Path(source)) if Path(source).is_file() else None
    if checkpoint and checkpoint.header.encoder == "nano":
        export_nano(
            build_nano(checkpoint),
            checkpoint.words,
            folder,
            source=Path(source).name,
            threshold=checkpoint.header.threshold,
            int8_images=int8_images,
        )
        return
    if int8_images is not None:
        raise InputError(f"{source}: only a nano model can be exported with INT8")
    if source == OPEN_CHECKPOINT:
        checkpoint = load_checkpoint(OPEN_ADAPTERS)
    base = checkpoint.header.base if checkpoint else source
    parts = load_open(base)
    if checkpoint:
        _adapt(parts.detector, checkpoint.weights, source)
    export_open(parts, folder, source=base)


def export_open(
    parts: OpenParts,
    folder: Path,
    *,
    source: str,
    threshold: float = OPEN_THRESHOLD,
    shapes: Sequence[Shape] = OPEN_SHAPES,
) -> None:
    description = Description(
        encoder="open",
        source=source,
        input_shapes=tuple(shape for shape in shapes if max(shape) <= parts.detector.side_px),
        text_size=parts.detector.text_size,
        default_threshold=threshold,
        max_tokens=parts.text.max_tokens,
    )
    with staging(folder) as staged, _progress() as progress:
        progress.set_postfix_str("text encoder")
        parts.tokenizer.save(str(staged / names.TOKENIZER))
        save_graph(text_graph(parts.text), staged / names.TEXT)
        progress.update()
        queries = parts.encode_text(_REFERENCE_PHRASES)
        _write_detector(parts.detector, queries, description, staged, progress)
        _finish(staged, description, progress)


def export_nano(
    detector: nn.Module,
    words: Mapping[str, Tensor],
    folder: Path,
    *,
    source: str,
    threshold: float,
    shapes: Sequence[Shape] = NANO_SHAPES,
    int8_images: Iterable[Array] | None = None,
) -> None:
    """`words` holds the text embedding of each phrase that the detector was trained to know."""
    table = torch.stack([torch.as_tensor(vector) for vector in words.values()]).float()
    description = Description(
        encoder="nano",
        source=source,
        input_shapes=tuple(shapes),
        text_size=table.shape[1],
        default_threshold=threshold,
        vocabulary=tuple(words),
    )
    with staging(folder) as staged, _progress() as progress:
        np.save(staged / names.WORDS, table.numpy())
        progress.update()
        queries = table[:: max(1, len(table) // 8)].contiguous()
        _write_detector(detector, queries, description, staged, progress)
        if int8_images is not None:
            progress.set_postfix_str("INT8")
            graphs = staged / names.DETECTOR, staged / names.DETECTOR_INT8
            # The largest crops, since small ones mostly miss the objects that set the ranges.
            quantise(*graphs, int8_images, max(shapes), queries.numpy())
            _check(staged, names.DETECTOR_INT8, description, "int8")
        _finish(staged, description, progress)


def _adapt(detector: nn.Module, weights: Mapping[str, Tensor], source: str) -> None:
    own = detector.state_dict()
    for name, weight in weights.items():
        if name not in own or own[name].shape != weight.shape:
            raise InputError(f"{source}: its weight '{name}' does not fit this navblip's network")
    detector.load_state_dict(weights, strict=False)


def _progress() -> tqdm:
    return tqdm(total=4, desc="exporting", unit="step")


def _write_detector(
    detector: nn.Module, queries: Tensor, description: Description, staged: Path, progress: tqdm
) -> None:
    shapes = description.input_shapes
    module = BestRegions(detector, TOP_K).eval()
    progress.set_postfix_str("detector")
    save_graph(detector_graph(module, min(shapes), queries), staged / names.DETECTOR)
    progress.update()

    progress.set_postfix_str("reference outputs")
    write_reference(staged / names.REFERENCE, TorchRunner(module), shapes, queries.numpy())
    progress.update()

    progress.set_postfix_str("checking")
    _check(staged, names.DETECTOR, description, "fp32")


def _check(staged: Path, graph: str, description: Description, precision: str) -> None:
    runner, shapes = OnnxRunner(staged / graph), description.input_shapes
    if difference := difference_from_reference(staged / names.REFERENCE, runner, shapes, precision):
        raise InputError(f"{description.source}: the {precision} graph is refused: {difference}")


def _finish(staged: Path, description: Description, progress: tqdm) -> None:
    shutil.copyfile(SHIPPED / names.NAVIGATION, staged / names.NAVIGATION)
    write_manifest(staged, description)
    progress.update()
