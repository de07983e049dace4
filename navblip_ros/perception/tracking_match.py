"""Pair expected boxes with seen ones, without ever forming the matrix of all pairs."""

from typing import NamedTuple

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.perception.boxes import spanned

GATE_SIGMAS = 3.5
_SIZE_SIGMA = 0.25  # of the logarithm
_SIZE_SLACK_PX = 12.0  # a tiny box's size is mostly noise
_MOST_MISFIT = 16.0  # of place, size and tint together
_MOST_FAINT_MISFIT = 9.0  # faint boxes are many, so a loose fit is mostly chance
# A tint is the logarithm of the brightness, and of blue and of red over green. Shade changes the
# first a lot and the others little. A box that slips off a strong colour loses a share of it.
_TINT_FROM_LOG_BGR = np.array([[1 / 3, 1, 0], [1 / 3, -1, -1], [1 / 3, 0, 1]])
_TINT_SIGMAS, _TINT_SLIPS = np.array([0.4, 0.09, 0.07]), np.array([0.0, 0.25, 0.25])
_BLACK_LEVEL = 20.0
_USUAL_TINT_MISFIT = 2.0
_HIDDEN_TINT_WEIGHT = 2.5  # after a gap, the place says much less
# A new track beside an old one is mostly a second box on the same thing, and must not take it over.
_UNPROVEN_COST = 8.0
_FAINT_COST = 4.5  # a sure box is taken to be ten times as likely to be real
_CLEAR_MARGIN = 3.0  # about five times as likely as the next best


class Spots(NamedTuple):
    """Boxes as matching needs them."""

    centres_px: Array
    sizes_px: Array
    kinds: Array
    tints: Array

    def only(self, chosen: Array) -> "Spots":
        return Spots(*(values[chosen] for values in self))


def tints_of(colours_bgr: Array) -> Array:
    tints: Array = np.log(colours_bgr + _BLACK_LEVEL) @ _TINT_FROM_LOG_BGR
    return tints


class Doubts(NamedTuple):
    unproven: Array  # for each expectation
    trusted: Array  # for each expectation: whether a faint box may continue it
    faint: Array  # for each seen box


def match(expected: Spots, sigmas_px: Array, seen: Spots, doubts: Doubts) -> tuple[Array, Array]:
    """Indices into `expected` and `seen`. An expectation with NaN in it matches nothing."""
    rows, columns, costs, misfits = _candidates(expected, sigmas_px, seen, 1.0)
    costs += _UNPROVEN_COST * doubts.unproven[rows] + _FAINT_COST * doubts.faint[columns]
    allowed = doubts.trusted[rows] & (misfits < _MOST_FAINT_MISFIT) | ~doubts.faint[columns]
    rows, columns = rows[allowed], columns[allowed]
    chosen = _greedy(rows, columns, costs[allowed])
    return rows[chosen], columns[chosen]


def match_warily(expected: Spots, sigmas_px: Array, seen: Spots) -> tuple[Array, Array, Array]:
    """The pairs that have no close rival, and the expectations that can no longer be told apart."""
    rows, columns, costs, _ = _candidates(expected, sigmas_px, seen, _HIDDEN_TINT_WEIGHT)
    chosen = _greedy(rows, columns, costs)
    row_limits = np.full(len(expected.kinds), -np.inf)
    column_limits = np.full(len(seen.kinds), -np.inf)
    row_limits[rows[chosen]] = column_limits[columns[chosen]] = costs[chosen] + _CLEAR_MARGIN
    rivals = (costs < row_limits[rows]) | (costs < column_limits[columns])
    rivals[chosen] = False
    doubtful = np.isin(rows[chosen], rows[rivals]) | np.isin(columns[chosen], columns[rivals])
    sure = chosen[~doubtful]
    return rows[sure], columns[sure], np.union1d(rows[chosen[doubtful]], rows[rivals])


def _candidates(
    expected: Spots, sigmas_px: Array, seen: Spots, tint_weight: float
) -> tuple[Array, Array, Array, Array]:
    """The pairs that could be, their costs and their misfits."""
    rows, columns = _neighbours(expected.centres_px, GATE_SIGMAS * sigmas_px, seen.centres_px)
    offsets = expected.centres_px[rows] - seen.centres_px[columns]
    misfit = (offsets[:, 0] ** 2 + offsets[:, 1] ** 2) / sigmas_px[rows] ** 2
    close = (misfit < GATE_SIGMAS**2) & (expected.kinds[rows] == seen.kinds[columns])
    rows, columns, misfit = rows[close], columns[close], misfit[close]
    ratios = (expected.sizes_px[rows] + _SIZE_SLACK_PX) / (seen.sizes_px[columns] + _SIZE_SLACK_PX)
    misfit += (np.log(ratios) / _SIZE_SIGMA) ** 2
    usual = expected.tints[rows]
    unlike = (seen.tints[columns] - usual) / (_TINT_SIGMAS + _TINT_SLIPS * np.abs(usual))
    misfit += tint_weight * np.maximum((unlike * unlike).sum(axis=1) - _USUAL_TINT_MISFIT, 0)
    # Twice the negative log likelihood, so that a vague track cannot outbid a sharp one.
    costs = misfit + 4 * np.log(sigmas_px[rows])
    fits = misfit < _MOST_MISFIT
    return rows[fits], columns[fits], costs[fits], misfit[fits]


def _neighbours(centres_px: Array, reaches_px: Array, seen_px: Array) -> tuple[Array, Array]:
    """Pairs that are within reach on both axes."""
    order = np.argsort(seen_px[:, 0])
    across_px, down_px = seen_px[order].T
    # NaN sorts last, which leaves its range empty.
    first = np.searchsorted(across_px, centres_px[:, 0] - reaches_px)
    rows, places = spanned(first, np.searchsorted(across_px, centres_px[:, 0] + reaches_px))
    near = np.abs(down_px[places] - centres_px[rows, 1]) < reaches_px[rows]
    return rows[near], order[places[near]]


def _greedy(rows: Array, columns: Array, costs: Array) -> Array:
    """Take, round by round, each pair that is the cheapest left for both its row and its column."""
    left = np.argsort(costs, kind="stable")
    rounds = [left[:0]]
    while len(left):
        row, column = rows[left], columns[left]
        best = (_firsts(row, left)[row] == left) & (_firsts(column, left)[column] == left)
        rounds.append(left[best])
        row_taken, column_taken = np.zeros(row.max() + 1, bool), np.zeros(column.max() + 1, bool)
        row_taken[row[best]] = column_taken[column[best]] = True
        left = left[~(row_taken[row] | column_taken[column])]
    return np.concatenate(rounds)


def _firsts(groups: Array, values: Array) -> Array:
    firsts = np.empty(groups.max() + 1, np.intp)
    firsts[groups[::-1]] = values[::-1]
    return firsts
