"""Every conversion between frames.

NED is north-east-down and ENU east-north-up; FRD is forward-right-down and FLU forward-left-up;
optical is right-down-forward. `a_from_b @ vector_b` gives the vector in `a`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# These two are their own inverses.
NED_FROM_ENU = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
FRD_FROM_FLU = np.diag([1.0, -1.0, -1.0])
FRD_FROM_OPTICAL = np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])


def wrap_rad(angle_rad: float) -> float:
    return (angle_rad + math.pi) % math.tau - math.pi


def capped(vector: complex, most: float) -> complex:
    return vector if abs(vector) <= most else vector * most / abs(vector)


def rotation_from_euler(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Array:
    """Yaw, then pitch, then roll, as MAVLink's ATTITUDE has them."""
    cr, sr = math.cos(roll_rad), math.sin(roll_rad)
    cp, sp = math.cos(pitch_rad), math.sin(pitch_rad)
    cy, sy = math.cos(yaw_rad), math.sin(yaw_rad)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def euler_from_rotation(rotation: Array) -> tuple[float, float, float]:
    """Roll, pitch and yaw in radians."""
    pitch_rad = -math.asin(min(1.0, max(-1.0, rotation[2, 0])))
    if math.hypot(rotation[0, 0], rotation[1, 0]) < 1e-7:
        # Straight down, as gimbals often are, roll and yaw are one angle.
        return 0.0, pitch_rad, math.atan2(-rotation[0, 1], rotation[1, 1])
    roll_rad = math.atan2(rotation[2, 1], rotation[2, 2])
    return roll_rad, pitch_rad, math.atan2(rotation[1, 0], rotation[0, 0])


def rotation_from_quaternion(wxyz: Sequence[float] | Array) -> Array:
    norm = math.hypot(*wxyz)
    w, x, y, z = (float(part) / norm for part in wxyz)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


def quaternion_from_euler(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Array:
    """As w, x, y, z."""
    cr, sr = math.cos(roll_rad / 2), math.sin(roll_rad / 2)
    cp, sp = math.cos(pitch_rad / 2), math.sin(pitch_rad / 2)
    cy, sy = math.cos(yaw_rad / 2), math.sin(yaw_rad / 2)
    return np.array(
        [
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        ]
    )


def quaternion_from_rotation(rotation: Array) -> Array:
    return quaternion_from_euler(*euler_from_rotation(rotation))


def swap_attitude_convention(rotation: Array) -> Array:
    """ROS's ENU-from-FLU attitude to MAVLink's NED-from-FRD, or back."""
    swapped: Array = NED_FROM_ENU @ rotation @ FRD_FROM_FLU
    return swapped
