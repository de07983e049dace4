"""Overlap between boxes, and suppression that leaves one box on each object."""

import numpy as np

from navblip_ros.geometry.frames import Array

SAME_LABEL_IOU = 0.5
# Higher, because a rider and a bicycle are two objects in much the same box.
OTHER_LABEL_IOU = 0.7
FRAGMENT_SHARE = 0.6
NESTED_SHARE = 0.8


def area(boxes_xyxy: Array) -> Array:
    width, height = boxes_xyxy[..., 2] - boxes_xyxy[..., 0], boxes_xyxy[..., 3] - boxes_xyxy[..., 1]
    product: Array = width * height
    return product


def intersection(first_xyxy: Array, second_xyxy: Array) -> Array:
    """The shared area of (..., 4) boxes, which broadcast."""
    low = np.maximum(first_xyxy[..., :2], second_xyxy[..., :2])
    sides = np.maximum(np.minimum(first_xyxy[..., 2:], second_xyxy[..., 2:]) - low, 0)
    shared: Array = sides[..., 0] * sides[..., 1]
    return shared


def iou(first_xyxy: Array, second_xyxy: Array) -> Array:
    shared = intersection(first_xyxy, second_xyxy)
    ratio: Array = shared / np.maximum(area(first_xyxy) + area(second_xyxy) - shared, 1e-9)
    return ratio


def suppress(boxes_xyxy: Array, labels: Array, cut: Array) -> Array:
    """Which boxes greedy suppression keeps, given them best first.

    A box that a view's edge `cut` is a fragment: it also yields to any box that holds most of it.
    """
    better, worse = _overlapping_pairs(boxes_xyxy)
    areas = area(boxes_xyxy)
    shared = intersection(boxes_xyxy[better], boxes_xyxy[worse])
    limit = np.where(labels[better] == labels[worse], SAME_LABEL_IOU, OTHER_LABEL_IOU)
    same_object = shared > limit * (areas[better] + areas[worse] - shared)
    same_object |= cut[worse] & (shared > FRAGMENT_SHARE * areas[worse])
    better, worse = better[same_object], worse[same_object]
    # Only a kept box suppresses. Each pass settles one more link of the longest chain.
    kept = np.ones(len(boxes_xyxy), bool)
    while True:
        settled = np.ones_like(kept)
        settled[worse[kept[better]]] = False
        if np.array_equal(settled, kept):
            return kept
        kept = settled


def nested(boxes_xyxy: Array, labels: Array) -> Array:
    """Which boxes, given best first, lie within a better one of their label or around it."""
    better, worse = _overlapping_pairs(boxes_xyxy)
    areas = area(boxes_xyxy)
    smaller = np.minimum(areas[better], areas[worse])
    within = intersection(boxes_xyxy[better], boxes_xyxy[worse]) > NESTED_SHARE * smaller
    found = np.zeros(len(boxes_xyxy), bool)
    found[worse[within & (labels[better] == labels[worse])]] = True
    return found


def _overlapping_pairs(boxes_xyxy: Array) -> tuple[Array, Array]:
    """Indices, the lower first. A sweep along x spares comparing every box with every other."""
    order = np.argsort(boxes_xyxy[:, 0], kind="stable")
    left, top, right, bottom = boxes_xyxy[order].T
    first, second = spanned(np.arange(1, len(order) + 1), np.searchsorted(left, right))
    touching = (top[first] < bottom[second]) & (top[second] < bottom[first])
    first, second = order[first[touching]], order[second[touching]]
    return np.minimum(first, second), np.maximum(first, second)


def spanned(starts: Array, stops: Array) -> tuple[Array, Array]:
    """For every whole number in each range: which range it is from, and the number."""
    counts = np.maximum(stops - starts, 0)
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (starts + counts - counts.cumsum()).repeat(counts)
