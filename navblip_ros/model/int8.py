"""Static INT8 as Q/DQ pairs around the body's layers. The heads stay FP32."""

import copy
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import WEATHERS, Metadata, encode_scale
from navblip_ros.model import graph
from navblip_ros.model.graph import Shape
from navblip_ros.model.half_precision import half_tensors
from navblip_ros.model.paired_stem import pair_stem

_QUANTISED = ("Conv", "Relu", "Add", "Resize")
_COARSEST_STEP = 10.0  # times the median
_WEIGHT_STEPS = 64  # on each side of zero, with `reduce_range`


def quantise(
    source: Path, target: Path, images_bgr: Iterable[Array], shape: Shape, queries: Array
) -> None:
    """Write `source` with the ranges that its activations take on these images."""
    model = onnx.load(source)
    _round_kernels(model)
    pair_stem(model.graph)
    model = onnx.shape_inference.infer_shapes(model)
    feeds, body = list(_feeds(images_bgr, shape, queries)), _body(model.graph)
    quantise_nodes(copy.deepcopy(model), target, iter(feeds), body, _QUANTISED)
    if coarse := _coarse_tensors(onnx.load(target).graph):
        left = {n.name for n in model.graph.node if coarse.intersection([*n.input, *n.output])}
        quantise_nodes(model, target, iter(feeds), [n for n in body if n not in left], _QUANTISED)


def quantise_nodes(
    model: onnx.ModelProto,
    target: Path,
    feeds: Iterator[dict[str, Array]],
    names: Sequence[str],
    op_types: Sequence[str],
) -> None:
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Array] | None:
            return next(feeds, None)

    logging.disable(logging.WARNING)  # it advises, on the root logger, a step that is not needed
    try:
        quantization.quantize_static(
            model,
            target,
            Reader(),
            nodes_to_quantize=list(names),
            op_types_to_quantize=list(op_types),
            per_channel=True,
            reduce_range=True,  # with all 8 bits of weight, sums saturate on x86 without VNNI
            activation_type=quantization.QuantType.QUInt8,
            # Each range is the mean of the images' extremes, which halves the error of the widest.
            extra_options={"QDQKeepRemovableActivations": True, "CalibMovingAverage": True},
        )
    finally:
        logging.disable(logging.NOTSET)


def signed_int8(path: Path) -> onnx.ModelProto:
    """The same layers as TensorRT wants them: ranges centred on zero, and biases in FP32.

    ONNX Runtime runs this form too, but cannot fold its ReLUs into the convolutions.
    """
    model = onnx.load(path)
    weights = {weight.name: weight for weight in model.graph.initializer}

    def store(name: str, values: Array) -> None:
        weights[name] = numpy_helper.from_array(values, name)

    nodes = []
    for node in model.graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            scale, zero = (numpy_helper.to_array(weights[name]) for name in node.input[1:])
            if zero.dtype == np.int32:
                bias = numpy_helper.to_array(weights[node.input[0]]) * scale
                store(node.output[0], bias.astype(np.float32))
                continue
            if zero.dtype == np.uint8:
                store(
                    node.input[1],
                    np.array(scale * max(int(zero), 255 - int(zero)) / 127, np.float32),
                )
                store(node.input[2], np.array(0, np.int8))
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [weight for name, weight in weights.items() if name in used]
    signed = onnx.helper.make_graph(nodes, "int8", model.graph.input, model.graph.output, kept)
    opsets = [opset for opset in model.opset_import if not opset.domain]
    return onnx.helper.make_model(signed, opset_imports=opsets, ir_version=model.ir_version)


def rounded_kernel(kernel: Array) -> Array:
    """On INT8's steps, with each sum over taps (or a 1 x 1 kernel's inputs) kept to half a step.

    Neighbouring inputs are much alike, so errors that do not cancel shift the whole output.
    """
    step = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / _WEIGHT_STEPS + 1e-30
    summed = kernel[0, 0].size if kernel.shape[2] > 1 else kernel.shape[1]
    exact = (kernel / step).reshape(-1, summed)
    nearest = exact.round()
    owed = (exact - nearest).sum(axis=1, keepdims=True).round()
    ranks = ((nearest - exact) * np.sign(owed)).argsort(axis=1).argsort(axis=1)
    rounded: Array = (nearest + np.sign(owed) * (ranks < np.abs(owed))).reshape(kernel.shape) * step
    return rounded


def _round_kernels(model: onnx.ModelProto) -> None:
    network, body = model.graph, _body(onnx.shape_inference.infer_shapes(model).graph)
    kernels = {n.input[1] for n in network.node if n.op_type == "Conv" and n.name in body}
    for weight in network.initializer:
        if weight.name in kernels:
            rounded = rounded_kernel(numpy_helper.to_array(weight))
            weight.CopyFrom(numpy_helper.from_array(rounded, weight.name))


def _coarse_tensors(quantised: onnx.GraphProto) -> set[str]:
    """A few have rare values so large that their usual ones would get only a handful of steps."""
    weights = {weight.name: weight for weight in quantised.initializer}
    steps = {
        node.input[0]: numpy_helper.to_array(weights[node.input[1]]).item()
        for node in quantised.node
        if node.op_type == "QuantizeLinear"
    }
    most = _COARSEST_STEP * np.median(list(steps.values()))
    return {name for name, step in steps.items() if step > most}


def _body(network: onnx.GraphProto) -> list[str]:
    """The convolutions that FP16 would take, and what joins them to each other."""
    in_body = half_tensors(network)
    names = []
    quantised: set[str] = set()
    for node in network.node:
        if node.op_type not in _QUANTISED or node.output[0] not in in_body:
            continue
        operands = node.input if node.op_type == "Add" else node.input[:1]
        if node.op_type == "Conv" or quantised.issuperset(operands):
            names.append(node.name)
            quantised.update(node.output)
    return names


def _feeds(images_bgr: Iterable[Array], shape: Shape, queries: Array) -> Iterator[dict[str, Array]]:
    """A crop of each image, under every kind of metadata in turn."""
    rng = np.random.default_rng(0)
    for image, weather in zip(images_bgr, itertools.cycle((None, *WEATHERS))):
        missing = np.maximum(np.subtract(shape, image.shape[:2]), 0)
        image = np.pad(image, [(0, missing[0]), (0, missing[1]), (0, 0)], mode="symmetric")
        top, left = rng.integers(np.subtract(image.shape[:2], shape) + 1)
        altitude_m, view_angle_deg = rng.uniform((5, 10), (130, 90))
        metadata = Metadata(altitude_m, view_angle_deg, weather) if weather else Metadata()
        metres_per_px = altitude_m / 700 if weather else np.nan
        yield {
            graph.IMAGE: image[None, top : top + shape[0], left : left + shape[1]].copy(),
            graph.METADATA: metadata.encode()[None],
            graph.SCALE: encode_scale(np.full(graph.scale_shape(shape)[2:], metres_per_px))[None],
            graph.QUERIES: queries,
        }
