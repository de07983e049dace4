import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

from navblip_ros.errors import InputError  # noqa: E402
from navblip_ros.metadata import Metadata  # noqa: E402
from navblip_ros.schema import checked  # noqa: E402
from navblip_ros.training.augment import in_weather  # noqa: E402
from navblip_ros.training.batch import collate  # noqa: E402
from navblip_ros.training.clothes import redressed  # noqa: E402
from navblip_ros.training.config import TrainConfig  # noqa: E402
from navblip_ros.training.crop import Crop  # noqa: E402
from navblip_ros.training.mix import Batches  # noqa: E402
from navblip_ros.training.sources import load_mix  # noqa: E402
from navblip_ros.training.stickers import cut_out  # noqa: E402


def config_of(*sources, **more):
    return checked(TrainConfig, {"output": "unused", "sources": sources, **more}, "config")


def crops_of(source, count=30):
    return [source.crop(np.random.default_rng(n), (128, 128), plain=True) for n in range(count)]


def grey_crop(classes=1, metres_per_px=0.05):
    image = np.full((256, 256, 3), 128, np.uint8)
    return Crop(image, np.ones(classes, np.float32), np.full((8, 8), metres_per_px))


@pytest.mark.parametrize("view", ["oblique", "overhead", "ground"])
def test_boxes_follow_their_objects_through_every_warp(tents, view):
    mix = load_mix(config_of({"path": str(tents), "view": view, "zoom": [0.4, 2]}))
    assert mix.classes.names == ("tent", "barrel")
    fills = []
    for crop in crops_of(mix.training[0]):
        for box, index in zip(np.rint(crop.boxes_xyxy).astype(int), crop.classes, strict=True):
            channel = crop.image_bgr[box[1] : box[3], box[0] : box[2], 2 - 2 * index]
            fills.append((channel > 150).mean())
    assert len(fills) > 30 and min(fills) > 0.75 and np.mean(fills) > 0.94


def test_rescaling_changes_the_altitude_and_the_scale(tents):
    mix = load_mix(config_of({"path": str(tents), "zoom": [0.5, 0.5], "focal_px": 1000}))
    crop = crops_of(mix.training[0], 1)[0]
    assert crop.metadata.altitude_m == pytest.approx(100)
    assert crop.metres_per_px == pytest.approx(np.full((4, 4), 0.1))


def test_a_class_that_a_source_does_not_label_is_not_its_background(tents):
    source = {"path": str(tents), "rename": {"barrel": "tent"}, "background": {"car": 0.5}}
    mix = load_mix(config_of(source, {}, classes=["tent", "person", "car"]))
    crops = crops_of(mix.training[0])
    assert crops[0].background.tolist() == [1, 0, 0.5]
    assert {int(index) for crop in crops for index in crop.classes} == {0}


def test_sources_are_sampled_at_their_rates_and_held_out_images_never(tents):
    first = {"path": str(tents), "name": "near", "rate": 3, "zoom": [1, 1], "validation": ["B*"]}
    mix = load_mix(config_of(first, {"path": str(tents), "zoom": [0.5, 0.5]}))
    rng = np.random.default_rng(0)
    altitudes_m = np.array([mix.crop(rng, (64, 64)).metadata.altitude_m for _ in range(400)])
    assert (altitudes_m == 50).mean() == pytest.approx(0.75, abs=0.06)
    initials = [
        {sample.path.name[0] for sample in sources[0].pictures.samples}
        for sources in (mix.training, mix.validation)
    ]
    assert initials == [{"a"}, {"b"}]


def test_pasted_people_have_the_size_that_the_scale_gives():
    paster = load_mix(config_of({"paste": 1}, classes=["person"])).training[0].paster
    for metres_per_px in 0.03, 0.1:
        heights_m = []
        for seed in range(20):
            crop = replace(grey_crop(1, metres_per_px), metadata=Metadata(20, 20))
            paster.paste(np.random.default_rng(seed), crop, keep_view=True)
            for left, top, right, bottom in np.rint(crop.boxes_xyxy).astype(int):
                assert (crop.image_bgr[top:bottom, left:right] != 128).mean() > 0.2
                heights_m.append((bottom - top) * metres_per_px)
        assert np.median(heights_m) == pytest.approx(1.55, abs=0.25)


def people_photo(folder, *head_and_body_widths):
    """A source of grey people 100 pixels tall."""
    (folder / "images").mkdir()
    cv2.imwrite(str(folder / "images" / "a.png"), np.full((200, 400, 3), 90, np.uint8))
    people = []
    for index, (head, body) in enumerate(head_and_body_widths):
        x = 10 + 100 * index
        outline = np.array([(0, 0), (head, 0), (head, 15), (body, 15), (body, 100), (0, 100)])
        shape = {
            "bbox": [x, 20, body, 100],
            "segmentation": [np.add(outline, (x, 20)).ravel().tolist()],
        }
        people.append({"id": x, "image_id": 0, "category_id": 1, **shape})
    image = {"id": 0, "file_name": "a.png", "width": 400, "height": 200}
    coco = {"images": [image], "annotations": people, "categories": [{"id": 1, "name": "person"}]}
    (folder / "annotations.json").write_text(json.dumps(coco))
    return {"path": str(folder), "view": "ground"}


def test_whole_people_are_cut_out_once_and_busts_and_limbs_are_not(tmp_path):
    source = people_photo(tmp_path, (12, 22), (12, 60), (22, 22))
    paster = load_mix(config_of(source, source | {"name": "again"})).training[0].paster
    assert [cutout.index for cutout in paster.cutouts[0]] == [0]


def test_a_steeper_view_shortens_the_body_and_not_its_shadow(tmp_path):
    paster = load_mix(config_of(people_photo(tmp_path, (12, 22)))).training[0].paster

    def heights_m(view_band):
        """Of the usual body, and of the longest shadows that fall toward the camera."""
        made = [cut_out(paster.cutouts[0][0], 1.7, view_band, 6, n) for n in range(150)]
        bodies_px = [each.box_xyxy[3] - each.box_xyxy[1] for each in made]
        shadows_px = [len(each.bgra) - each.box_xyxy[3] for each in made]
        return np.median(bodies_px) / 64, np.quantile(shadows_px, 0.95) / 64

    (shallow_body_m, shallow_shadow_m), (steep_body_m, steep_shadow_m) = map(heights_m, (1, 3))
    assert (shallow_body_m, steep_body_m) == pytest.approx((1.67, 1.25), abs=0.1)
    assert steep_shadow_m > max(1.3 * shallow_shadow_m, steep_body_m)


def dressed(level):
    person, mask = np.full((100, 30, 3), level, np.uint8), np.ones((100, 30), np.uint8)
    return np.array([redressed(np.random.default_rng(seed), person, mask) for seed in range(200)])


def test_new_clothes_leave_the_head_alone_and_only_some_have_a_pattern_or_shorts():
    people = dressed(90)
    assert (people[:, :15] == 90).all()
    patterned, in_shorts = (
        (people[:, rows].std(axis=(1, 2)).max(axis=1) > 5).mean()
        for rows in (slice(15, 52), slice(52, 100))
    )
    assert (patterned, in_shorts) == pytest.approx((0.22, 0.2), abs=0.08)
    assert not people[:, 52:72].std(axis=(1, 2)).any()
    assert not people[:, 72:].std(axis=(1, 2)).any()


def test_few_who_were_photographed_black_stay_as_dark_as_a_shadow():
    assert 0.02 < (dressed(10)[:, 15:].max(axis=(1, 2, 3)) < 40).mean() < 0.15


def test_added_weather_carries_its_labels():
    crop, rng = grey_crop(), np.random.default_rng(0)
    crop.image_bgr[:, ::2] = 28
    fog, night = (in_weather(rng, crop, name, 0.6) for name in ("fog", "night"))
    contrast = (fog.image_bgr[:, 1::2].mean() - fog.image_bgr[:, ::2].mean()) / 100
    assert fog.metadata.weather == "fog" and fog.scene[0] == pytest.approx(contrast, abs=0.06)
    assert night.metadata.weather == "night"
    assert night.scene[1] == pytest.approx(night.image_bgr.mean() / 78, abs=0.03)


def test_metadata_is_sometimes_withheld_or_wrong_but_the_adversary_gets_the_truth():
    crop = replace(grey_crop(), metadata=Metadata(50, 80, "fog"))
    batch = collate([crop] * 300, np.random.default_rng(0))
    altitudes = batch.metadata[:, 1].numpy()
    true, unknown = np.isclose(altitudes, np.log(50 / 40)).mean(), (altitudes == 0).mean()
    assert 0.4 < true < 0.65 and 0.3 < unknown < 0.5 and true + unknown < 0.98
    assert batch.nuisances.unique(dim=0).tolist() == [[1, 2, 1]]


def test_a_batch_depends_on_the_seed_the_process_and_the_step_alone():
    config = config_of({"paste": 1}, crop_px=[64], batch=3)
    mix = load_mix(config)

    def pixels(seed=0, rank=0, step=5):
        return Batches(config.model_copy(update={"seed": seed}), mix, rank)[step].image_bgr

    first, others = pixels(), [pixels(seed=1), pixels(rank=1), pixels(step=6)]
    assert torch.equal(first, pixels())
    assert not any(torch.equal(first, other) for other in others)


@pytest.mark.parametrize(
    ("source", "more", "cause"),
    [
        ({}, {"classes": ["tent", "yak"]}, "no source has a 'yak'"),
        ({}, {"classes": {"tent": {"within": "camp"}}}, "which is no other class"),
        ({}, {"classes": {"tent": {"synonyms": ["a Barrel"]}, "barrel": None}}, "stands twice"),
        ({}, {"crop_px": [100]}, "multiple of 32"),
        ({"rename": {"tnet": "tent"}}, {}, "'tnet', which is no category"),
        ({"background": {"dog": 1}}, {}, "'dog' is not among the run's classes"),
        ({"validation": ["z*"]}, {}, "matches none"),
        ({"validation": ["*"]}, {}, "matches all"),
        ({"files": ["*.gif"]}, {}, "has no image that matches"),
        ({"rate": 0}, {}, "rate of 0"),
        ({"path": "$NAVBLIP_UNSET/set"}, {}, r"does not set \$NAVBLIP_UNSET"),
    ],
)
def test_a_mistake_in_the_config_is_named(tents, source, more, cause):
    with pytest.raises(InputError, match=cause):
        load_mix(config_of({"path": str(tents), **source}, **more))
