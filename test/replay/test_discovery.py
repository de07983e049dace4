import math
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import pytest
from support.recordings import (
    HEIGHT_M,
    LENS,
    START_S,
    assert_sees_the_car,
    camera_messages,
    car_picture,
    hover_messages,
    pose_messages,
    replayed_frames,
    replaying,
    write_rosbag2,
)
from support.tlogs import tlog_record

from navblip_ros.autopilot.wire import Wire
from navblip_ros.cli.main import main
from navblip_ros.datasets.readers import read_dataset
from navblip_ros.errors import InputError
from navblip_ros.messages.cdr import Writer
from navblip_ros.replay.sources import bag_pictures

ATTITUDE, POSITION = "px4_msgs/msg/VehicleAttitude", "px4_msgs/msg/VehicleLocalPosition"
TIMES = "uint64 timestamp\nuint64 timestamp_sample\n"
PX4 = {
    ATTITUDE: TIMES + "float32[4] q\nfloat32[4] delta_q_reset\nuint8 quat_reset_counter",
    POSITION: TIMES + "bool xy_valid\nbool z_valid\nbool v_xy_valid\nbool v_z_valid\n"
    "float32 x\nfloat32 y\nfloat32 z\nfloat32[2] delta_xy\nuint8 xy_reset_counter\n"
    "float32 delta_z\nuint8 z_reset_counter\nfloat32 vx\nfloat32 vy\nfloat32 vz\nfloat32[9] more",
}


def bag_of(tmp_path, *streams, **options):
    return write_rosbag2(tmp_path / "bag", sorted(m for each in streams for m in each), **options)


def px4_messages(clock_s):
    for index in range(36):
        time_s, stamp_us = START_S + index / 30, round((clock_s + index / 30) * 1e6)
        attitude = Writer().numbers("Q", stamp_us, stamp_us).numbers("f", 1, *[0] * 7)
        yield time_s, "/fmu/out/vehicle_attitude", ATTITUDE, attitude.numbers("B", 0).finish()
        place = Writer().numbers("Q", stamp_us, stamp_us).numbers("B", 1, 1, 1, 1)
        place.numbers("f", 0, 0, -HEIGHT_M, 0, 0).numbers("B", 0).numbers("f", 0).numbers("B", 0)
        data = place.numbers("f", *[0] * 12).finish()
        yield time_s, "/fmu/out/vehicle_local_position_v1", POSITION, data


@pytest.mark.parametrize("topic", ["/uav2/mavros/local_position/pose", "/uav2/navblip/pose"])
def test_telemetry_is_found_in_any_namespace(topic, tmp_path):
    camera = camera_messages(10, "/uav2/eye/image/compressed")
    assert_sees_the_car(replayed_frames(bag_of(tmp_path, camera, pose_messages(10, topic)))[0])


@pytest.mark.parametrize(("humble", "clock_s"), [(False, START_S), (True, 83.0)])
def test_px4_topics_are_read_with_or_without_their_definitions(humble, clock_s, tmp_path):
    streams = camera_messages(10), px4_messages(clock_s)
    bag = bag_of(tmp_path, *streams, storage="sqlite3", definitions=PX4)
    if humble:
        with closing(sqlite3.connect(bag / "bag.db3")) as database:
            database.execute("DROP TABLE message_definitions")
    assert_sees_the_car(replayed_frames(bag)[0])


def test_several_cameras_are_listed_and_one_can_be_chosen(tmp_path):
    cameras = camera_messages(10, "/left/image"), camera_messages(4, "/right/image")
    bag = bag_of(tmp_path, *cameras, pose_messages(10))
    with pytest.raises(InputError, match=r"--image-topic: /left/image, /right/image$"):
        replayed_frames(bag)
    assert_sees_the_car(replayed_frames(bag, {"image_topic": "left/image"})[0])
    with pytest.raises(InputError, match="'/up' is not in the bag; candidates: /left"):
        replayed_frames(bag, {"image_topic": "/up"})


def test_twins_and_debug_images_are_not_further_cameras(tmp_path):
    others = ("/cam/image_raw/compressed", "/navblip/debug_image", "/cam/depth/image")
    bag = bag_of(tmp_path, hover_messages(), *(camera_messages(3, topic) for topic in others))
    assert_sees_the_car(replayed_frames(bag)[0])


def test_several_aircraft_are_listed(tmp_path):
    poses = [pose_messages(10, f"/{name}/mavros/local_position/pose") for name in "ab"]
    bag = bag_of(tmp_path, camera_messages(10), *poses)
    with pytest.raises(InputError, match=r"--pose-topic: /a/mavros.*, /b/mavros"):
        replayed_frames(bag)
    assert_sees_the_car(replayed_frames(bag, {"pose_topic": "/b/mavros/local_position/pose"})[0])


def test_a_strange_pose_is_offered_and_not_guessed_at(tmp_path):
    bag = bag_of(tmp_path, camera_messages(10), pose_messages(10, "/mocap/goal"))
    frames, notes = replayed_frames(bag)
    assert frames[0].result.detections.labels == ("car",)
    assert frames[0].percept.metadata.altitude_m is None
    assert "--pose-topic" in notes[0]
    assert "/mocap/goal" in notes[0]
    assert_sees_the_car(replayed_frames(bag, {"pose_topic": "/mocap/goal"})[0])


def test_a_real_bag_with_no_camera_lists_its_topics(shared_data):
    with pytest.raises(InputError, match=r"no camera topic.*/cub1/pose"):
        replayed_frames(shared_data / "flights" / "poses-only.mcap")


def test_simulated_stamps_in_a_bag_logged_by_the_wall_clock(tmp_path):
    stamped = [*camera_messages(10, start_s=50.0), *pose_messages(10, start_s=50.0)]
    frames, notes = replayed_frames(
        bag_of(tmp_path, [(t + START_S, *rest) for t, *rest in stamped])
    )
    assert_sees_the_car(frames)
    assert "going by the stamps" in notes[0]


def test_a_hole_of_years_in_a_bag_takes_no_time(tmp_path):
    later = camera_messages(2, start_s=START_S + 1e8)
    with replaying(bag_of(tmp_path, hover_messages(2), later)) as replay:
        steps = list(replay.steps())
    assert replay.frames == 4
    assert len(steps) < 500


def test_a_video_is_placed_by_the_log_beside_it(tmp_path):
    size = LENS.width_px, LENS.height_px
    video = cv2.VideoWriter(str(tmp_path / "Flug 1.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, size)
    for index in range(10):
        video.write(car_picture(index))
    video.release()
    wire, records = Wire(1, 1), []
    for index in range(120):
        # It is at its height only from 3 s on.
        boot_ms, down_m = 9000 + 50 * index, -HEIGHT_M + max(3 - index / 20, 0)
        wire.mav.heartbeat_send(2, 12, 0, 0, 4)
        wire.mav.attitude_send(boot_ms, *[0] * 6)
        wire.mav.local_position_ned_send(boot_ms, 0, 0, down_m, 0, 0, 0)
        records += [tlog_record(START_S + index / 20, each) for each in wire.take_outgoing()]
    (tmp_path / "flug 1.TLOG").write_bytes(b"".join(records))
    assert_sees_the_car(replayed_frames(tmp_path / "Flug 1.avi", video_start_s=3.5)[0])
    frames, notes = replayed_frames(tmp_path / "flug 1.TLOG")
    assert math.isclose(frames[-1].percept.metadata.altitude_m, HEIGHT_M - 2.1, abs_tol=0.1)
    assert "--video-start" in notes[0]


def test_pictures_for_labelling_carry_height_angle_and_focal_length(tmp_path):
    pictures = list(bag_pictures(bag_of(tmp_path, hover_messages())))
    assert len({picture.name for picture in pictures}) == 10
    assert (pictures[4].image_bgr == car_picture(4)).all()
    said = (
        pictures[4].metadata.altitude_m,
        pictures[4].metadata.view_angle_deg,
        pictures[4].focal_px,
    )
    assert said == pytest.approx((HEIGHT_M, 45.0, LENS.fx_px))


def test_label_takes_a_recorded_flight(tmp_path):
    bag = Path(__file__).parent / "data" / "follow.mcap"
    words = ["label", bag, "--prompts", "car", "--model", "nano", "--output", tmp_path / "labels"]
    assert main(list(map(str, words))) == 0
    samples = read_dataset(tmp_path / "labels").samples
    assert samples and all(sample.path.is_file() for sample in samples)
    assert any(len(sample.classes) and sample.metadata.altitude_m for sample in samples)
