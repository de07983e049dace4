"""From a score for each phrase and example to a score for each label."""

import copy
from collections.abc import Sequence

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.model.phrases import DEFAULT_SIZE_M, is_kind_of, known_size_m
from navblip_ros.model.queries import QuerySet
from navblip_ros.perception.columns import Columns

# For scoring, calibrating and top k, which all need the boxes that a threshold would hide.
LOWEST_THRESHOLD = 0.002
# Every truck scores as a vehicle too, so "truck" takes the box with this share of that score.
_NARROWER_WINS_AT = 0.7


class Matcher:
    def __init__(
        self, columns: Columns, queries: QuerySet, default_threshold: float, faint_share: float = 1
    ) -> None:
        """A tracked thing needs only `faint_share` of the default threshold."""
        self.queries, self.columns = queries, columns
        self.labels = np.array(queries.labels, object)
        each = queries.queries
        self._positives = self._groups([query.phrases + query.examples for query in each])
        self._negatives = self._groups([query.negatives for query in each])
        self._shared_negatives = [columns.index[phrase] for phrase in queries.negatives]
        self._kinds = _Groups(
            [
                [index for index, other in enumerate(self.labels) if is_kind_of(other, label)]
                for label in self.labels
            ]
        )
        self.thresholds = np.array(
            [q.threshold or (LOWEST_THRESHOLD if q.top_k else default_threshold) for q in each],
            np.float32,
        )
        stated = [bool(query.threshold or query.top_k) for query in each]
        self.floors = np.where(stated, self.thresholds, self.thresholds * faint_share)
        self.top_k = {index: query.top_k for index, query in enumerate(each) if query.top_k}
        # NaN where neither the user nor the words give a size.
        self.sizes_m = np.array([q.size_m or known_size_m(q.label) or np.nan for q in each])
        self.size_range_m = (
            float(np.nan_to_num(self.sizes_m, nan=DEFAULT_SIZE_M).min()),
            float(np.nan_to_num(self.sizes_m).max()),
        )

    def without_thresholds(self) -> "Matcher":
        lowered = copy.copy(self)
        lowered.floors = lowered.thresholds = np.minimum(self.thresholds, LOWEST_THRESHOLD)
        return lowered

    def label_scores(self, scores: Array) -> Array:
        """Each label's best phrasing, or zero where a negative or a narrower label wins."""
        best = self._positives.best(scores)
        if self._shared_negatives:
            best *= best > scores[:, self._shared_negatives].max(axis=1, keepdims=True)
        if owners := self._negatives.owners:
            best[:, owners] *= best[:, owners] > self._negatives.best(scores)
        if owners := self._kinds.owners:
            narrower = self._kinds.best(best * (best >= self.thresholds))
            best[:, owners] *= best[:, owners] * _NARROWER_WINS_AT > narrower
        return best

    def _groups(self, keys: Sequence[Sequence[object]]) -> "_Groups":
        return _Groups([[self.columns.index[key] for key in group] for group in keys])


class _Groups:
    """Sets of columns, of which `owners` are the ones that are not empty."""

    def __init__(self, groups: Sequence[Sequence[int]]) -> None:
        self.owners = [index for index, group in enumerate(groups) if group]
        longest = max(map(len, groups))
        # Short groups repeat their last column, which leaves the maximum as it is.
        self._layers = [
            np.array([group[min(depth, len(group) - 1)] for group in groups if group])
            for depth in range(longest)
        ]

    def best(self, scores: Array) -> Array:
        best: Array = scores[:, self._layers[0]]
        for layer in self._layers[1:]:
            np.maximum(best, scores[:, layer], out=best)
        return best
