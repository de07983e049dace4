import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.models import rendered_frame

from navblip_ros.metadata import Metadata, encode_scale
from navblip_ros.model.graph import scale_shape
from navblip_ros.model.half_precision import half_tensors, mixed_fp16, typed_graph
from navblip_ros.model.int8 import quantise, rounded_kernel, signed_int8
from navblip_ros.model.manifest import DETECTOR, DETECTOR_INT8, REFERENCE
from navblip_ros.model.onnx_backend import OnnxRunner, open_session
from navblip_ros.model.paired_stem import pair_stem
from navblip_ros.model.reference import difference_from_reference

FP16_MAX = float(np.finfo(np.float16).max)
both_encoders = pytest.mark.parametrize("fixture", ["nano", "open_model"])


def largest_half_value(model, frames):
    """The largest magnitude, in FP32, of any tensor that the mixed graph holds in FP16."""
    network = typed_graph(model.folder / DETECTOR)
    graph, in_half = network.graph, half_tensors(network.graph)
    cast_down = {name for node in graph.node if node.output[0] in in_half for name in node.input}
    floats = {v.name for v in graph.value_info if v.type.tensor_type.elem_type == TensorProto.FLOAT}
    watched = sorted((in_half | cast_down) & floats)
    assert len(watched) > 100
    del graph.output[:]
    for name in watched:
        graph.node.append(helper.make_node("Abs", [name], [f"{name}|abs"]))
        graph.node.append(helper.make_node("ReduceMax", [f"{name}|abs"], [f"{name}|max"]))
        graph.output.append(helper.make_empty_tensor_value_info(f"{name}|max"))
    session = open_session(network.SerializeToString())
    shape = model.input_shapes[1]
    feeds = {
        "metadata": Metadata(500.0, 10.0, "night").encode()[None],
        "scale": encode_scale(np.full(scale_shape(shape)[2:], 10.0))[None],
        "queries": model.encode_text(["person"]),
    }
    images = (cv2.resize(frame, shape[::-1])[None] for frame in frames)
    peaks = (peak for x in images for peak in session.run(None, {"image_bgr": x, **feeds}))
    return np.max([peak.item() for peak in peaks])


@both_encoders
def test_activations_stay_well_inside_fp16(request, fixture):
    """On the harshest pictures, and on real ones where the data sets are at hand."""
    stripes = np.zeros((416, 736, 3), np.uint8)
    stripes[:, ::2] = 255
    frames = [rendered_frame((360, 640)), stripes, np.full_like(stripes, 255)]
    assert largest_half_value(request.getfixturevalue(fixture), frames) < FP16_MAX / 8


@both_encoders
def test_activations_on_real_frames_stay_well_inside_fp16(request, fixture, shared_data):
    sets = ("hit-uav", "aerial-cars", "coco-people")
    frames = [cv2.imread(str(min((shared_data / "train" / n / "images").iterdir()))) for n in sets]
    assert largest_half_value(request.getfixturevalue(fixture), frames) < FP16_MAX / 8


@both_encoders
def test_the_body_is_fp16_and_norms_and_heads_are_not(request, fixture):
    model = request.getfixturevalue(fixture)
    mixed = mixed_fp16(model.folder / DETECTOR)
    by_type = {TensorProto.FLOAT16: 0, TensorProto.FLOAT: 0, TensorProto.INT64: 0}
    for weight in mixed.graph.initializer:
        by_type[weight.data_type] += np.prod(weight.dims)
    assert by_type[TensorProto.FLOAT16] > 20 * by_type[TensorProto.FLOAT]
    in_half = half_tensors(typed_graph(model.folder / DETECTOR).graph)
    precise = {"LayerNormalization", "ReduceL2", "ReduceSum", "Div", "Exp", "TopK"}
    assert not in_half & {node.output[0] for node in mixed.graph.node if node.op_type in precise}
    runner, window = OnnxRunner(mixed.SerializeToString()), model.input_shapes[:1]
    assert not difference_from_reference(model.folder / REFERENCE, runner, window, "fp16")


def test_tensorrts_form_of_int8_is_symmetric_and_as_good(nano):
    signed = signed_int8(nano.folder / DETECTOR_INT8)
    weights = {weight.name: weight for weight in signed.graph.initializer}
    zeros = [weights[n.input[2]] for n in signed.graph.node if n.op_type.endswith("uantizeLinear")]
    assert len(zeros) > 100
    assert all(zero.data_type == TensorProto.INT8 for zero in zeros)
    assert not any(onnx.numpy_helper.to_array(zero).any() for zero in zeros)
    runner = OnnxRunner(signed.SerializeToString())
    assert not difference_from_reference(nano.folder / REFERENCE, runner, nano.input_shapes, "int8")


def test_pairing_the_stem_changes_no_output(nano):
    network = onnx.load(nano.folder / DETECTOR)
    pair_stem(network.graph)
    assert "stem/Conv" in {node.name for node in network.graph.node}
    runner = OnnxRunner(network.SerializeToString())
    assert not difference_from_reference(nano.folder / REFERENCE, runner, nano.input_shapes, "fp32")


@pytest.mark.parametrize(("shape", "summed"), [((8, 4, 3, 3), (2, 3)), ((8, 96, 1, 1), (1, 2, 3))])
def test_kernels_are_rounded_so_that_their_errors_cancel(shape, summed):
    kernel = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    step = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / 64
    steps = rounded_kernel(kernel) / step
    errors = steps - kernel / step
    assert steps == pytest.approx(steps.round(), abs=1e-4) and np.abs(steps).max() < 64.001
    assert np.abs(errors).max() < 1 and np.abs(errors.sum(axis=summed)).max() < 0.501


def test_layers_with_rare_huge_values_stay_in_fp32(nano, tmp_path):
    queries = np.load(nano.folder / REFERENCE)["queries"]
    frames = [rendered_frame((256, 256), time_s) for time_s in range(3)]
    quantise(nano.folder / DETECTOR, tmp_path / "int8.onnx", frames, (256, 256), queries)
    graph = onnx.load(tmp_path / "int8.onnx").graph
    weights = {weight.name: onnx.numpy_helper.to_array(weight) for weight in graph.initializer}
    steps = [weights[n.input[1]] for n in graph.node if n.op_type == "QuantizeLinear"]
    assert len(steps) > 70 and max(steps) < 11 * np.median(steps)
