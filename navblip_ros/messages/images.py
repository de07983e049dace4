"""The one image decoder, for flight and replay alike."""

import re
from typing import Any

import cv2
import numpy as np

from navblip_ros.errors import InputError
from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.geometry.frames import Array

# Family: channels, and the conversion to BGR. OpenCV names a Bayer tile by its second row.
_FAMILIES: dict[str, tuple[int, int | None]] = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
_ALIASES = {
    "yuv422": "uyvy8",
    "uyvy": "uyvy8",
    "yuv422_yuy2": "yuyv8",
    "yuyv": "yuyv8",
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc1": "mono16",
}
_DEPTHS = {"16uc1": ("u2", 1e-3), "mono16": ("u2", 1e-3), "32fc1": ("f4", 1.0)}


def decode_image(message: Any) -> Array:
    """An Image or CompressedImage as 8-bit BGR. A `bgr8` or `rgb8` one is not copied."""
    if hasattr(message, "format"):
        return _decompress(message)
    encoding = message.encoding.lower()
    parts = re.fullmatch(r"([a-z_]+)(8|16)", _ALIASES.get(encoding, encoding))
    if not parts or parts[1] not in _FAMILIES:
        raise InputError(
            f"image encoding '{message.encoding}' is not RGB, BGR, mono, YUV 4:2:2 or Bayer"
        )
    channels, conversion = _FAMILIES[parts[1]]
    if channels == 2 and message.width % 2:
        raise InputError(f"a YUV 4:2:2 image needs an even width, not {message.width}")
    pixels = to_8_bit(_pixels(message, "u1" if parts[2] == "8" else "u2", channels), parts[1])
    if conversion == cv2.COLOR_RGB2BGR:
        return pixels[..., ::-1]  # see `navblip_ros.pixels`
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth_m(message: Any) -> Array:
    """A depth Image in metres, as REP-118 has it: NaN is no reading, and -inf is too close."""
    if message.encoding.lower() not in _DEPTHS:
        raise InputError(f"depth encoding '{message.encoding}' is neither 16UC1 nor 32FC1")
    kind, metres_per_unit = _DEPTHS[message.encoding.lower()]
    depth_m: Array = _pixels(message, kind, 1)[..., 0] * np.float32(metres_per_unit)
    depth_m[depth_m == 0] = np.nan
    return depth_m


def decode_camera_info(message: Any) -> Intrinsics | None:
    """The camera of the images as published, after any crop and binning; None if uncalibrated."""
    # ROS 1 bags spell these in capitals.
    k, d = (message.k, message.d) if hasattr(message, "k") else (message.K, message.D)
    if not (np.isfinite([*k, *d]).all() and min(k[0], k[4], message.width, message.height) > 0):
        return None
    roi = message.roi
    width_px, height_px = int(roi.width or message.width), int(roi.height or message.height)
    cropped = Intrinsics(
        width_px,
        height_px,
        float(k[0]),
        float(k[4]),
        # ROS puts a pixel's centre on the whole number.
        float(k[2]) + 0.5 - roi.x_offset,
        float(k[5]) + 0.5 - roi.y_offset,
        tuple(map(float, d[:8])),
        fisheye=message.distortion_model in ("equidistant", "fisheye"),
    )
    binning_x, binning_y = message.binning_x or 1, message.binning_y or 1
    return cropped.resized(max(width_px // binning_x, 1), max(height_px // binning_y, 1))


def _pixels(message: Any, kind: str, channels: int) -> Array:
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    height_px, width_px, step = message.height, message.width, message.step
    pixel_bytes = channels * dtype.itemsize
    if not 0 < width_px * pixel_bytes <= step or not 0 < height_px * step <= len(message.data):
        raise InputError(
            f"a {width_px}x{height_px} {message.encoding} image with step {step} "
            f"does not fit its {len(message.data)} bytes"
        )
    strides = step, pixel_bytes, dtype.itemsize
    pixels = np.ndarray((height_px, width_px, channels), dtype, message.data, strides=strides)
    # OpenCV misreads 16-bit rows that start on an odd byte.
    return pixels.astype(kind, copy=not pixels.flags.aligned)


def to_8_bit(pixels: Array, family: str) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    if family == "mono":
        # A thermal camera uses a sliver of the range. Percentiles ignore its dead pixels, and
        # the headroom keeps a small warm body from being clipped into its surroundings.
        low, high = np.percentile(pixels[::2, ::2], (0.05, 99.95))
        gain = 230.0 / max(high - low, 16.0)
        return cv2.addWeighted(pixels, gain, pixels, 0.0, -low * gain, dtype=cv2.CV_8U)
    # Sensors of 10 to 14 bits leave the top ones empty.
    colour = pixels[..., :3]
    bits = max(int(colour.max()).bit_length(), 10)
    return cv2.convertScaleAbs(pixels, alpha=255.0 / (2 ** (bits + bits % 2) - 1))


def _decompress(message: Any) -> Array:
    stated = message.format.lower()
    if "compresseddepth" in stated:
        raise InputError("the image topic carries compressedDepth, not a camera picture")
    # Intrinsics describe the sensor's own rows and columns, so EXIF must not turn them.
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        pixels = cv2.imdecode(np.frombuffer(message.data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(f"a compressed image of format '{message.format}' cannot be decoded")
    if pixels.ndim == 3:
        family = "rgb" if re.search(r"compressed rgba?\d+$", stated) else "bgr"
    else:
        bayer = re.match(r"bayer_(rggb|bggr|gbrg|grbg)", stated)
        family = bayer[0] if bayer else "mono"
    conversion = _FAMILIES[family][1]
    pixels = to_8_bit(np.atleast_3d(pixels), family)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
