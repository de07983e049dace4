"""An RGB frame stands as BGR through a reversed view, so that it is never copied whole."""

from collections.abc import Callable

import cv2

from navblip_ros.geometry.frames import Array


def sampled(image_bgr: Array, sample: Callable[[Array], Array]) -> Array:
    """`sample` must treat the channels alike and give new pixels, which are turned to BGR.

    Given the reversed view itself, OpenCV would first copy all of it, slowly.
    """
    if image_bgr.strides[2] > 0:
        return sample(image_bgr)
    pixels = sample(image_bgr[..., ::-1])
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR, dst=pixels)
