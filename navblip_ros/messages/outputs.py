"""Everything that we publish, as serialised standard messages in ROS's frames (ENU, FLU)."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.geometry.frames import (
    NED_FROM_ENU,
    Array,
    quaternion_from_rotation,
    swap_attitude_convention,
)
from navblip_ros.geometry.geodesy import geodetic_from_ned
from navblip_ros.messages.cdr import Header, Writer
from navblip_ros.state import Command, Detections, Event, VehicleState

if TYPE_CHECKING:
    from navblip_ros.flight.watch import Check
    from navblip_ros.perception.tracks import Tracks

# Under the node's name: the type, and what the manual says of it.
TOPICS = {
    "detections": (
        "vision_msgs/msg/Detection2DArray",
        "One for each processed frame, with its header. Boxes are in the frame's pixels, "
        "`class_id` is the phrase, and `id` is the track, once confirmed.",
    ),
    "objects": (
        "vision_msgs/msg/Detection3DArray",
        "Confirmed tracks at the frame's time. The first result has the phrase, position and "
        "covariance. Two more, of score 0, carry a vector in their position: `velocity_enu_m_s` "
        "and, with a fix, `longitude_latitude_deg`.",
    ),
    "cmd_vel": ("geometry_msgs/msg/TwistStamped", "Each setpoint, while engaged."),
    "debug_image": ("sensor_msgs/msg/Image", "The frame with its boxes; drawn only if subscribed."),
    "events": ("std_msgs/msg/String", "`kind: text` for each find, refusal and change of control."),
    "pose": ("geometry_msgs/msg/PoseStamped", "From MAVLink: position and attitude."),
    "velocity": ("geometry_msgs/msg/TwistStamped", "From MAVLink: velocity and yaw rate."),
    "fix": ("sensor_msgs/msg/NavSatFix", "From MAVLink. The altitude is above mean sea level."),
    "height_above_home": ("std_msgs/msg/Float64", "From MAVLink, in metres."),
    "range": ("sensor_msgs/msg/Range", "From MAVLink: the downward rangefinder."),
    "gimbal": ("geometry_msgs/msg/QuaternionStamped", "From MAVLink; x is along the lens."),
}
TOPIC_TYPES = {name: type_name for name, (type_name, _) in TOPICS.items()}
TELEMETRY_TOPICS = ("pose", "velocity", "fix", "height_above_home", "range", "gimbal")
WORLD_FRAME = "map"
BODY_FRAME = "base_link"

# After the class name: score, position (3), orientation (4), covariance (36), then the box.
_SCORE, _POSITION, _ORIENTATION_W, _COVARIANCE, _BOX = 0, slice(1, 4), 7, 8, 44
_POSITION_COVARIANCE = [_COVARIANCE + 6 * row + column for row in range(3) for column in range(3)]
_DIAGNOSTIC_OK, _DIAGNOSTIC_WARN = 0, 1


def detections(header: Header, found: Detections, track_ids: Array) -> bytes:
    rows = _rows(len(found.labels), _BOX + 5)
    rows[:, _SCORE] = found.scores
    rows[:, _BOX : _BOX + 2] = (found.boxes_xyxy[:, :2] + found.boxes_xyxy[:, 2:]) / 2
    rows[:, _BOX + 3 :] = found.boxes_xyxy[:, 2:] - found.boxes_xyxy[:, :2]
    ids = [str(track_id) if track_id > 0 else "" for track_id in track_ids.tolist()]
    lead = Writer().header(header).count(1)
    return Writer().header(header).records(lead, found.labels, rows, ids).finish()


def objects(stamp_s: float, tracks: "Tracks") -> bytes:
    """Detection3D has no field for a velocity or a fix, so they ride as results of score 0."""
    rows = _rows(len(tracks), _BOX + 10)
    covariances_enu_m2 = NED_FROM_ENU @ tracks.covariances_ned_m2 @ NED_FROM_ENU
    rows[:, _SCORE] = tracks.scores
    rows[:, _POSITION] = rows[:, _BOX : _BOX + 3] = tracks.positions_ned_m @ NED_FROM_ENU
    rows[:, _POSITION_COVARIANCE] = covariances_enu_m2.reshape(-1, 9)
    rows[:, _BOX + 6] = 1.0
    rows[:, _BOX + 7 :] = tracks.sizes_m[:, None]
    extras = {"velocity_enu_m_s": _rows(len(tracks), _BOX)}
    extras["velocity_enu_m_s"][:, _POSITION] = tracks.velocities_ned_m_s @ NED_FROM_ENU
    if tracks.locations_deg is not None:
        extras["longitude_latitude_deg"] = _rows(len(tracks), _BOX)
        extras["longitude_latitude_deg"][:, 1:3] = tracks.locations_deg[:, ::-1]
    columns = [rows[:, :_BOX]]
    for name, values in extras.items():
        # Between doubles, a name with its padding takes the room of so many doubles.
        packed_name = np.frombuffer(Writer().text(name).numbers("d").body, "<f8")
        columns += [np.broadcast_to(packed_name, (len(rows), len(packed_name))), values]
    rows = np.concatenate([*columns, rows[:, _BOX:]], axis=1)
    header = Header.at(stamp_s, WORLD_FRAME)
    lead, ids = Writer().header(header).count(1 + len(extras)), map(str, tracks.ids.tolist())
    return Writer().header(header).records(lead, tracks.labels, rows, ids).finish()


def _rows(count: int, width: int) -> Array:
    rows = np.zeros((count, width), "<f8")
    rows[:, _ORIENTATION_W] = 1.0
    return rows


def cmd_vel(stamp_s: float, command: Command) -> bytes:
    return _twist(stamp_s, command.velocity_ned_m_s, command.yaw_rate_rad_s)


def _twist(stamp_s: float, velocity_ned_m_s: Array, yaw_rate_rad_s: float) -> bytes:
    out = Writer().header(Header.at(stamp_s, WORLD_FRAME))
    return out.numbers("d", *NED_FROM_ENU @ velocity_ned_m_s, 0.0, 0.0, -yaw_rate_rad_s).finish()


def image(header: Header, image_bgr: Array) -> bytes:
    height_px, width_px = image_bgr.shape[:2]
    out = Writer().header(header).numbers("I", height_px, width_px).text("bgr8").numbers("B", 0)
    return out.numbers("I", 3 * width_px).octets(image_bgr.tobytes()).finish()


def camera_info(header: Header, lens: Intrinsics) -> bytes:
    k = (lens.fx_px, 0, lens.cx_px - 0.5), (0, lens.fy_px, lens.cy_px - 0.5), (0, 0, 1)
    rational = "rational_polynomial" if len(lens.distortion) > 5 else "plumb_bob"
    out = Writer().header(header).numbers("I", lens.height_px, lens.width_px)
    distortion = lens.distortion or (0.0,) * 5
    out.text("equidistant" if lens.fisheye else rational)
    out.count(len(distortion)).numbers("d", *distortion, *k[0], *k[1], *k[2])
    out.numbers("d", 1, 0, 0, 0, 1, 0, 0, 0, 1, *k[0], 0, *k[1], 0, *k[2], 0)
    return out.numbers("I", *[0] * 6).numbers("B", 0).finish()


def string(text: str) -> bytes:
    return Writer().text(text).finish()


def event(happened: Event) -> bytes:
    return string(f"{happened.kind}: {happened.text}")


def diagnostics(stamp_s: float, node_name: str, checks: Sequence["Check"]) -> bytes:
    out = Writer().header(Header.at(stamp_s, "")).count(len(checks))
    for check in checks:
        out.numbers("B", _DIAGNOSTIC_OK if check.ok else _DIAGNOSTIC_WARN)
        out.text(f"{node_name}: {check.name}").text(check.text).text(node_name).count(0)
    return out.finish()


def telemetry(state: VehicleState, range_has_variance: bool = True) -> Iterator[tuple[str, bytes]]:
    """Each of TELEMETRY_TOPICS that is known, in the types that `inputs` reads back."""
    world, body = Header.at(state.stamp_s, WORLD_FRAME), Header.at(state.stamp_s, BODY_FRAME)
    if state.ned_from_frd is not None and state.position_ned_m is not None:
        pose = *NED_FROM_ENU @ state.position_ned_m, *_quaternion_xyzw(state.ned_from_frd)
        yield "pose", Writer().header(world).numbers("d", *pose).finish()
    if state.velocity_ned_m_s is not None:
        yield "velocity", _twist(state.stamp_s, state.velocity_ned_m_s, state.yaw_rate_rad_s)
    if (origin := state.origin) and state.position_ned_m is not None:
        north_m, east_m, down_m = state.position_ned_m
        place_deg = geodetic_from_ned((north_m, east_m), origin.latitude_deg, origin.longitude_deg)
        place = *place_deg, origin.altitude_amsl_m - down_m
        out = Writer().header(body).numbers("b", 0).numbers("H", 1)
        yield "fix", out.numbers("d", *place, *[0.0] * 9).numbers("B", 0).finish()
    if state.height_above_home_m is not None:
        yield "height_above_home", Writer().numbers("d", state.height_above_home_m).finish()
    if state.rangefinder_height_m is not None and state.ned_from_frd is not None:
        slant_m = state.rangefinder_height_m / max(state.ned_from_frd[2, 2], 0.1)
        values = 0.0, 0.0, math.inf, slant_m, *[0.0] * range_has_variance
        yield "range", Writer().header(body).numbers("B", 1).numbers("f", *values).finish()
    if state.ned_from_gimbal is not None:
        turn = _quaternion_xyzw(state.ned_from_gimbal)
        yield "gimbal", Writer().header(world).numbers("d", *turn).finish()


def _quaternion_xyzw(ned_from_frd: Array) -> Array:
    return np.roll(quaternion_from_rotation(swap_attitude_convention(ned_from_frd)), -1)
