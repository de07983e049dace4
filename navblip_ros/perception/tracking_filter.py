"""The Kalman filter of each track, and the estimate of the camera's delay that they share."""

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.perception.tracks import COAST_S, predicted_positions, predicted_spreads

# Typical speed, and the spectral density of acceleration.
ON_FOOT, ON_WHEELS = (1.5, 0.5), (6.0, 2.5)
_OUTLIER_SIGMAS = 3.0
_FIRST_SIGMA_S, _LEAST_SIGMA_S = 0.04, 0.006
_EXTRA_RANGE_S = -0.15, 0.3


class DelayEstimate:
    """How much later the camera is than `camera_delay_s` says.

    Unless this is right to a few hundredths of a second, each tilt of the aircraft seems to move
    the target, the aircraft tilts again to follow, and it rocks.
    """

    def __init__(self) -> None:
        self.extra_s = 0.0
        self._information = _FIRST_SIGMA_S**-2

    def learn(self, evidence: float, information: float, rows: Array) -> None:
        """One step of least squares, which also moves `rows` to where it puts them."""
        step_s = evidence / (self._information + information)
        self._information = min(self._information + information, _LEAST_SIGMA_S**-2)
        extra_s = min(max(self.extra_s + step_s, _EXTRA_RANGE_S[0]), _EXTRA_RANGE_S[1])
        step_s, self.extra_s = extra_s - self.extra_s, extra_s
        rows["position"][:, :2] -= step_s * rows["slide"][:, 0]
        rows["velocity"][:, :2] -= step_s * rows["slide"][:, 1]


def continue_tracks(
    fresh: Array, matched: Array, before: Array, adrift: bool
) -> tuple[float, float]:
    """Turn the matched rows of `fresh` into the next step of the tracks `before`.

    Gives what `DelayEstimate.learn` takes.
    """
    if not len(matched):
        return 0.0, 0.0
    sure = fresh["hits"][matched]  # 0 for a faint box
    hits = before["hits"] + sure
    for name in ("id", "born_s"):
        fresh[name][matched] = before[name]
    fresh["hits"][matched] = hits
    fresh["sure_s"][matched] = np.where(sure, fresh["sure_s"][matched], before["sure_s"])
    # What it looks like is learnt from sure boxes alone, or faint ones could lead it anywhere.
    weight = sure * np.maximum(1 / hits, 0.2)
    shares = {"score": weight, "usual_px": weight, "tint": weight[:, None], "size": sure / 2}
    for name, share in shares.items():
        fresh[name][matched] = before[name] + share * (fresh[name][matched] - before[name])
    if adrift:
        return 0.0, 0.0  # the place is taken as seen, and nothing is learned about the velocity
    stamp_s = fresh["seen_s"][0]
    predicted = predicted_positions(before, stamp_s)
    position, both, velocity = predicted_spreads(before, stamp_s)
    surprise = fresh["position"][matched] - predicted
    # A box far from where it should be may be a false one, so it is trusted the less.
    outlier = (surprise[:, :2] ** 2).sum(axis=1) / _OUTLIER_SIGMAS**2
    total = np.maximum(position + fresh["spread"][matched, 0], outlier)
    gain, rate_gain = position / total, both / total
    fresh["position"][matched] = predicted + gain[:, None] * surprise
    fresh["velocity"][matched] = before["velocity"] + rate_gain[:, None] * surprise
    spreads = (1 - gain) * position, (1 - gain) * both, velocity - rate_gain * both
    fresh["spread"][matched] = np.column_stack(spreads)

    # The same filter, run on how each place depends on the delay, says what surprise an error
    # in the delay would have caused.
    ahead_s = np.minimum(stamp_s - before["seen_s"], COAST_S)[:, None]
    slide = before["slide"][:, 0] + before["slide"][:, 1] * ahead_s
    expected = fresh["slide"][matched, 0] - slide
    fresh["slide"][matched, 0] = slide + gain[:, None] * expected
    fresh["slide"][matched, 1] = before["slide"][:, 1] + rate_gain[:, None] * expected
    # The mean, since the tracks of one frame share most of their errors.
    weighted = expected / (total[:, None] * len(matched))
    return float((weighted * surprise[:, :2]).sum()), float((weighted * expected).sum())
