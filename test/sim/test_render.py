import math

import cv2
import numpy as np
import pytest

from navblip_ros.geometry.camera import CameraPose, Intrinsics
from navblip_ros.geometry.frames import FRD_FROM_OPTICAL, rotation_from_euler
from navblip_ros.sim import weather
from navblip_ros.sim.figures import LABELS, blend, draw_shadow, make_figure, place_at_pixel
from navblip_ros.sim.people import POSTURES
from navblip_ros.sim.render import render, true_boxes
from navblip_ros.sim.scene import Prop, Route, Scene, demo_scene, random_scene
from navblip_ros.sim.shapes import Sun
from navblip_ros.sim.sprites import paint

LENS = Intrinsics.from_fov(320, 180, 70.0)
CAMERA = CameraPose.looking_down(LENS, 15.0, 45.0)


def extent(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height])


@pytest.mark.parametrize(
    ("label", "posture"), [*((label, None) for label in LABELS), *(("person", p) for p in POSTURES)]
)
def test_a_figures_box_fits_its_pixels(label, posture):
    rng = np.random.default_rng(1)
    for px_per_m in (6, 15, 60):
        figure = make_figure(label, rng, posture=posture)
        placement = place_at_pixel(
            figure, (500, 500), px_per_m, rng.uniform(0, 90), rng.uniform(0, 6)
        )
        sprite = paint(figure.solid(), placement, Sun())
        painted = extent(sprite.alpha > 0.1) + np.tile([sprite.left_px, sprite.top_px], 2)
        np.testing.assert_allclose(painted, sprite.box_xyxy, atol=2.0 if px_per_m > 6 else 1.4)


def test_people_have_their_height_and_lie_flat():
    for posture, low, high in (("standing", 0.9, 1.25), ("sitting", 0.4, 0.9), ("lying", 0.1, 0.5)):
        person = make_figure("person", np.random.default_rng(3), posture=posture)
        box = paint(person.solid(), place_at_pixel(person, (0, 0), 50, 0, 0), Sun()).box_xyxy
        assert low < (box[3] - box[1]) / 50 / person.size_m < high
        assert box[3] == pytest.approx(0, abs=0.5)


def test_the_chosen_colour_is_painted_and_the_shadow_falls_away_from_the_sun():
    image = np.full((200, 200, 3), 200, np.uint8)
    car = make_figure("car", np.random.default_rng(0), colour="red")
    from_the_east = Sun(math.pi / 2, 0.6, 1.0)
    placement = place_at_pixel(car, (100, 100), 20, 90, 0)
    draw_shadow(image, car.solid(), placement, from_the_east)
    blend(image, sprite := paint(car.solid(), placement, from_the_east))
    left, top, right, bottom = sprite.box_xyxy.astype(int)
    blue, _, red = np.median(image[top:bottom, left:right], axis=(0, 1))
    assert red > 2 * blue
    assert image[100, left - 6].max() < 110
    assert (image[100, right + 6] == 200).all()


@pytest.mark.parametrize("distortion", [(), (-0.25, 0.05)])
def test_true_boxes_are_where_the_actor_is_painted_on_a_slope(distortion):
    lens = Intrinsics(320, 180, 230.0, 230.0, 160.0, 90.0, distortion)
    camera = CameraPose.looking_down(lens, 15.0, 45.0)
    scene = Scene(slope_ne=(0.2, -0.1), sun=Sun(strength=0.0))
    empty = render(scene, camera, 2.0).astype(int)
    car = scene.add_actor("car", Route(np.array([(12.0, 2.0), (12.0, 50.0)]), 2.0), colour="white")
    np.testing.assert_allclose(car.position_ned_m(2.0), (12, 6, scene.ground_down_m(12, 6)))
    np.testing.assert_allclose(car.velocity_ned_m_s(2.0), (0, 2, 0.2))
    (box,) = true_boxes(scene, camera, 2.0)
    changed = abs(render(scene, camera, 2.0) - empty).max(axis=2) > 40
    np.testing.assert_allclose(extent(changed), box.box_xyxy, atol=2.5)
    assert box.visible == 1


def test_a_tree_hides_only_what_is_behind_it():
    scene = Scene()
    scene.add_actor("person", Route.still(15, 0), colour="red")
    for north_m, visible in ((10.0, 0), (25.0, 1)):
        scene.props = [Prop("tree", north_m, 0.0, 3.0, 5.0)]
        image = render(scene, CAMERA, 0.0).astype(int)
        assert true_boxes(scene, CAMERA, 0.0)[0].visible == visible
        assert (image[..., 2] - image[..., 1] > 50).any() == visible


def test_the_ground_stays_put_when_the_camera_moves():
    down = CameraPose.looking_down(LENS, 20.0, 90.0)
    moved = CameraPose(LENS, down.ned_from_optical, np.array([0, 2.0, -20.0]), 20.0)
    views = [render(Scene(), camera, 0.0)[..., 1].astype(np.float32) for camera in (down, moved)]
    (right_px, down_px), _ = cv2.phaseCorrelate(*views)
    assert (right_px, down_px) == pytest.approx((-2 / 20 * LENS.fx_px, 0), abs=0.5)


def test_any_pose_renders_and_renders_alike_twice():
    rng = np.random.default_rng(0)
    for scene in (demo_scene(), random_scene(rng)):
        for height_m in (0.0, 0.3, 2.0, 8.0, 40.0, 500.0) * 3:
            north_m, east_m = rng.uniform(-40, 40, 2)
            place = np.array([north_m, east_m, scene.ground_down_m(north_m, east_m) - height_m])
            turned = rotation_from_euler(*rng.uniform(-math.pi, math.pi, 3)) @ FRD_FROM_OPTICAL
            camera = CameraPose(LENS, turned, place, height_m)
            assert (render(scene, camera, 1.0) == render(scene, camera, 1.0)).all()
            assert all(0 <= box.visible <= 1 for box in true_boxes(scene, camera, 1.0))


def test_weather_does_what_its_label_says():
    rng = np.random.default_rng(0)
    image = rng.integers(40, 220, (120, 160, 3), np.uint8)

    def contrast(picture):
        return (
            np.diff(picture.astype(float), axis=1).std()
            / np.diff(image.astype(float), axis=1).std()
        )

    assert contrast(weather.add_fog(image, 0.4, rng)) == pytest.approx(0.4, abs=0.06)
    assert contrast(weather.add_rain(image, 1.0, rng)) == pytest.approx(0.7, abs=0.05)
    assert weather.darken(image, 0.25, rng).mean() == pytest.approx(image.mean() / 4, abs=1)
    assert contrast(weather.blur(image, 1.0, rng)) < 0.5
