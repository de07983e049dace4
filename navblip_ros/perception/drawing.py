"""Boxes and labels on a copy of a frame."""

import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.pixels import sampled
from navblip_ros.state import Detections

# Those of Okabe and Ito's colours that black text shows on; colour-blind eyes tell them apart.
_COLOURS_BGR = (
    (0, 159, 230),
    (233, 180, 86),
    (115, 158, 0),
    (66, 228, 240),
    (0, 94, 213),
    (167, 121, 204),
)


def draw_detections(
    image_bgr: Array, detections: Detections, track_ids: Sequence[int] | Array | None = None
) -> Array:
    """A track id below zero means that the box has none."""
    canvas = sampled(image_bgr, np.ndarray.copy)
    thickness = max(round(max(canvas.shape) / 1000), 1)
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.2 + 0.2 * thickness
    for index, label in reversed(list(enumerate(detections.labels))):
        left, top, right, bottom = detections.boxes_xyxy[index].round().astype(int).tolist()
        colour = _COLOURS_BGR[zlib.crc32(label.encode()) % len(_COLOURS_BGR)]
        text = f"{label} {detections.scores[index]:.2f}"
        if track_ids is not None and track_ids[index] >= 0:
            text = f"#{track_ids[index]} {text}"
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, thickness)
        (width, height), drop = cv2.getTextSize(text, *font, thickness)
        x, y = max(min(left, canvas.shape[1] - width), 0), max(top, height + drop)
        cv2.rectangle(canvas, (x, y - height - drop), (x + width, y), colour, cv2.FILLED)
        cv2.putText(canvas, text, (x, y - drop + 1), *font, (0, 0, 0), thickness, cv2.LINE_AA)
    return canvas
