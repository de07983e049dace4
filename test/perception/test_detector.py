from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.blob_model import BLUE, GREEN, RED, BlobModel, blob_detector, blob_image

from navblip_ros.errors import InputError
from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import FRD_FROM_OPTICAL, rotation_from_euler
from navblip_ros.metadata import Metadata, encode_scale
from navblip_ros.perception import boxes
from navblip_ros.perception.drawing import draw_detections
from navblip_ros.perception.settings import PerceptionSettings

UNKNOWN = Metadata()
MIXED = blob_image(
    640, 360, (BLUE, (10, 10, 50, 30)), (GREEN, (100, 10, 160, 30)), (RED, (200, 10, 210, 30))
)


def camera(height_m, view_angle_deg, width=1280, height=720):
    return CameraPose.looking_down(Intrinsics.from_fov(width, height, 70), height_m, view_angle_deg)


def labels_left_to_right(prompts):
    found = blob_detector(prompts).detect(MIXED, UNKNOWN, None)
    return [found.labels[index] for index in found.boxes_xyxy[:, 0].argsort()]


@pytest.mark.parametrize(
    ("prompts", "expected"),
    [
        ("Person, car", ["car", "car", "person"]),
        ("automobile|truck", ["automobile", "automobile"]),
        ("car,-bush", ["car"]),
        ("car:negatives=bush,thing", ["car", "thing", "thing"]),
        ("car:threshold=0.7,person", ["car", "person"]),
        ("thing:top_k=2", ["thing", "thing"]),
        ("vehicle,truck", ["vehicle", "truck"]),
    ],
)
def test_queries(prompts, expected):
    assert labels_left_to_right(prompts) == expected


def test_small_things_on_every_tile_edge_are_each_found_once():
    truth = [(x, y, x + 9, y + 14) for x in range(3, 1900, 47) for y in range(2, 1060, 53)]
    image = blob_image(1920, 1080, *((RED, box) for box in truth))
    found = blob_detector().detect(image, UNKNOWN, None, every_view=True)
    assert len(found.labels) == len(truth)
    assert boxes.iou(np.array(truth)[:, None], found.boxes_xyxy).max(axis=1).min() > 0.75


def test_a_thing_that_spans_tiles_is_not_reported_in_pieces():
    image = blob_image(1920, 1080, (BLUE, (450, 300, 1350, 600)))
    found = blob_detector().detect(image, UNKNOWN, None, every_view=True)
    assert found.boxes_xyxy.tolist() == [[450, 300, 1350, 600]]


@pytest.mark.parametrize("budget_px", [0, 1, 4 * 384 * 640])
def test_tiles_take_turns_within_the_budget(budget_px):
    truth = [(x, y, x + 6, y + 10) for x in (100, 960, 1800) for y in (50, 540, 1000)]
    image = blob_image(1920, 1080, *((RED, box) for box in truth))
    detector = blob_detector(frame_budget_px=budget_px)
    frames = [detector.detect(image, UNKNOWN, None)]
    frames += [detector.detect(image, UNKNOWN, None) for _ in range(detector.frames_per_sweep - 1)]
    seen = np.concatenate([frame.boxes_xyxy for frame in frames])
    assert boxes.iou(np.array(truth)[:, None], seen).max(axis=1).min() > 0.6
    spent_px = sum(map(np.prod, detector.model.shapes_run))
    assert spent_px <= len(frames) * max(budget_px, 2 * 384 * 640)
    for frame in frames:
        held = boxes.intersection(frame.boxes_xyxy[:, None], frame.searched_xyxy)
        assert held.any(axis=1).all()


def test_a_slow_model_spends_nearly_all_its_time_on_a_locked_target():
    box = np.array([900, 400, 920, 440])
    image = blob_image(1280, 720, (RED, box))
    detector = blob_detector(model=BlobModel("open"))
    for _ in range(70):
        found = detector.detect(image, UNKNOWN, None, focus_xyxy=box + 15, target_label="person")
        assert found.boxes_xyxy == pytest.approx(box[None], abs=1)
    shapes = detector.model.shapes_run
    assert shapes.count((256, 256)) == 70
    assert 1 <= len(shapes) - 70 <= 3


@pytest.mark.parametrize("focus", [(5, 5, 25, 45), (-90, -90, -50, -50), (np.nan,) * 4, (0,) * 4])
def test_a_misplaced_window_does_not_lose_the_target(focus):
    image = blob_image(1280, 720, (RED, (900, 400, 936, 484)))
    detector = blob_detector(model=BlobModel("open"))
    found = detector.detect(image, UNKNOWN, None, focus_xyxy=np.array(focus), target_label="person")
    assert found.labels == ("person",)


@pytest.mark.parametrize("height_m", [np.nan, -3, 0, 0.2, 5, 120, 3000])
@pytest.mark.parametrize("view_angle_deg", [-60, 0, 45, 90])
def test_wrong_telemetry_never_blinds(height_m, view_angle_deg):
    image = blob_image(1280, 720, (RED, (600, 100, 636, 184)))
    found = blob_detector().detect(image, UNKNOWN, camera(height_m, view_angle_deg))
    assert found.boxes_xyxy == pytest.approx(np.array([[600, 100, 636, 184]]), abs=1)


def test_a_nine_metre_person_is_doubted_and_a_real_one_is_not():
    image = blob_image(640, 360, (RED, (100, 100, 140, 182)), (RED, (300, 100, 308, 115)))
    found = blob_detector("thing:size_m=1.7").detect(image, UNKNOWN, camera(50, 90, 640, 360))
    assert found.boxes_xyxy[:, 0].tolist() == [300, 100]
    assert found.scores.tolist() == pytest.approx([0.5, 0.375], abs=0.01)


def test_the_network_is_told_metres_per_input_pixel():
    detector = blob_detector()
    rolled = rotation_from_euler(0.3, -0.3, 0) @ FRD_FROM_OPTICAL
    pose = replace(camera(10, 0), ned_from_optical=rolled)
    detector.detect(blob_image(1280, 720), UNKNOWN, pose)
    expected = encode_scale(2 * pose.metres_per_px(np.indices((20, 12)).T * 64 + 32))
    ground = expected[0] == 1
    assert 0 < detector.model.scales_given[0][0].mean() < 1
    assert detector.model.scales_given[0][:, ground] == pytest.approx(expected[:, ground], abs=1e-5)


def test_nan_from_the_engine_is_an_error_and_not_an_empty_frame():
    detector = blob_detector()
    detector.matcher.columns.vectors[:] = np.nan
    with pytest.raises(FloatingPointError):
        detector.detect(MIXED, UNKNOWN, None)


def test_new_prompts_reuse_the_model_and_refused_ones_change_nothing(tmp_path):
    detector = blob_detector("car", model=BlobModel())
    detector.settings = settings = PerceptionSettings(prompts="car", model="blobs")
    changed = detector.with_settings(settings.model_copy(update={"prompts": ["person"]}))
    assert changed.model is detector.model
    assert changed.detect(MIXED, UNKNOWN, None).labels == ("person",)
    for prompts in (["tent"], ["car without a roof"], []):
        with pytest.raises(InputError):
            detector.with_settings(settings.model_copy(update={"prompts": prompts}))
    assert detector.labels == ("car",)

    (tmp_path / "q.yaml").write_text("[truck]")
    settings = settings.model_copy(update={"queries_file": str(tmp_path / "q.yaml")})
    from_file = detector.with_settings(settings)
    assert from_file.labels == ("truck",)
    with pytest.raises(InputError, match="would be ignored"):
        from_file.with_settings(settings.model_copy(update={"prompts": ["person"]}))


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(10, 20)] * 2), max_size=40))
def test_suppression_is_the_greedy_one(rows):
    xyxy = np.array([(x, y, x + w, y + h) for x, y, w, h in rows], float).reshape(-1, 4)
    expected = []
    for index, box in enumerate(xyxy):
        if not (boxes.iou(box, xyxy[expected]) > boxes.SAME_LABEL_IOU).any():
            expected.append(index)
    same = np.zeros(len(xyxy), bool)
    assert np.flatnonzero(boxes.suppress(xyxy, same, same)).tolist() == expected


@pytest.mark.parametrize("size", [(640, 360), (1920, 1080)])
def test_an_rgb_frame_read_through_a_reversed_view_gives_the_same_boxes_and_colours(size):
    image_bgr = blob_image(*size, (BLUE, (30, 30, 150, 90)), (RED, (300, 30, 390, 120)))
    viewed_bgr = image_bgr[..., ::-1].copy()[..., ::-1]
    plain, viewed = (
        blob_detector("car,truck,person").detect(image, UNKNOWN, None)
        for image in (image_bgr, viewed_bgr)
    )
    assert plain.labels == viewed.labels and len(plain.labels) == 2
    assert np.array_equal(plain.boxes_xyxy, viewed.boxes_xyxy)
    assert np.array_equal(plain.colours_bgr, viewed.colours_bgr)
    assert {tuple(colour) for colour in viewed.colours_bgr} == {BLUE, RED}
    assert np.array_equal(draw_detections(image_bgr, plain), draw_detections(viewed_bgr, plain))
