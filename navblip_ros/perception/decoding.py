"""From the boxes that several views proposed to one label for each object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.perception.boxes import nested, suppress
from navblip_ros.perception.matching import Matcher
from navblip_ros.perception.shot import GroundScale
from navblip_ros.state import Detections

# The typical size over the size seen. Doubt is none from 0.4 to 8 (a person from straight above
# is 3), and grows to the full at twice as far out.
_EXPECTED_OVER_SEEN = (0.0, 1e-6, 0.2, 0.4, 8.0, 16.0)
# What is left of a weak score when the size is absurd. A sure one keeps more, since the
# telemetry may be what is wrong.
_DOUBT = 0.5
_FRAGMENT_WEIGHT = 0.6
_NESTED_WEIGHT = 0.1


@dataclass(frozen=True)
class Proposals:
    boxes_xyxy: Array  # (n, 4), in the frame's pixels
    scores: Array  # (n, the matcher's columns)
    cut: Array  # (n,) whether an edge of its view may have cut it short

    @classmethod
    def joined(cls, parts: Sequence["Proposals"]) -> "Proposals":
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.boxes_xyxy for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.cut for part in parts]),
        )


def decode(
    proposals: Proposals,
    matcher: Matcher,
    scale: GroundScale | None,
    limit: int | None = None,
    *,
    with_faint: bool = False,
) -> Detections:
    by_label = matcher.label_scores(proposals.scores)
    labels = (by_label + (by_label >= matcher.thresholds)).argmax(axis=1)
    boxes = proposals.boxes_xyxy
    scores = by_label[np.arange(len(labels)), labels]
    if scale is not None:
        scores = _doubted(scores, boxes, matcher.sizes_m[labels], scale)
    scores = np.where(proposals.cut, scores * _FRAGMENT_WEIGHT, scores)

    thresholds = matcher.thresholds[labels]
    floors = matcher.floors[labels] if with_faint else thresholds
    order = _ranked(np.arange(len(scores)), scores, thresholds, floors)
    order = order[suppress(boxes[order], labels[order], proposals.cut[order])]
    if matcher.columns.loose:
        scores[order[nested(boxes[order], labels[order])]] *= _NESTED_WEIGHT
        order = _ranked(order, scores, thresholds, floors)
    for label, top_k in matcher.top_k.items():
        order = np.delete(order, np.flatnonzero(labels[order] == label)[top_k:])
    order = order[:limit]
    return Detections(
        boxes[order].astype(np.float32),
        scores[order].astype(np.float32),
        tuple(matcher.labels[labels[order]]),
        faint=int(np.count_nonzero(scores[order] < thresholds[order])),
    )


def _ranked(rows: Array, scores: Array, thresholds: Array, floors: Array) -> Array:
    """Faint boxes come last, so that they never suppress or crowd out a sure one."""
    rows = rows[scores[rows] >= floors[rows]]
    return rows[np.lexsort((-scores[rows], scores[rows] < thresholds[rows]))]


def _doubted(scores: Array, boxes_xyxy: Array, sizes_m: Array, scale: GroundScale) -> Array:
    left, top, right, bottom = boxes_xyxy.T
    ratio = sizes_m * scale.px_per_m(left, bottom) / np.maximum(right - left, bottom - top)
    # A box on the sky or of no typical size is not judged: the mount angle may be what is wrong.
    doubt = np.interp(np.fmax(ratio, 0), _EXPECTED_OVER_SEEN, (0.0, 1.0, 1.0, 0.0, 0.0, 1.0))
    doubted: Array = scores * (1 - doubt * (1 - _DOUBT) * (1 - scores))
    return doubted
