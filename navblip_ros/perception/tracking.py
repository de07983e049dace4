"""Keep an id on each thing: a Kalman filter on the ground, matched in the picture."""

import math

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.model.phrases import is_person, typical_size_m
from navblip_ros.perception.locating import DELAY_ERROR_S, Located, Sight, locate
from navblip_ros.perception.tracking_filter import (
    ON_FOOT,
    ON_WHEELS,
    DelayEstimate,
    continue_tracks,
)
from navblip_ros.perception.tracking_match import (
    GATE_SIGMAS,
    Doubts,
    Spots,
    match,
    match_warily,
    tints_of,
)
from navblip_ros.perception.tracks import ROW, Tracks, predicted_positions, predicted_spreads
from navblip_ros.state import Detections, GeoPoint

MAX_TRACKS = 4000
HITS_TO_CONFIRM = 3
KEEP_S = 10.0
_KEEP_UNCHECKED_S = 30.0  # for a track whose tile has not had its turn
_MISSES_TO_HIDE = 3
_HIDDEN_AFTER_S = 0.7
_HIDDEN_GATE = 0.7  # narrower, since a wrong guess there moves an id to a look-alike
_HIDDEN_REACH_M = 8.0
_BOX_JITTER = 0.15  # of its size
_POINTING_ERROR_RAD = math.radians(0.4)  # from one frame to the next


class Tracker:
    def __init__(self) -> None:
        self._kinds: dict[str, int] = {}
        self._traits = np.zeros((0, 4))  # for each kind: size, speed, agility, upright
        self._next_id = 1
        self.delay = DelayEstimate()
        self.clear()

    def clear(self) -> None:
        """Forget every track. Ids are never used twice."""
        self._rows = np.zeros(0, ROW)
        self._confirmed = self._rows

    def tracks(self, now_s: float, origin: GeoPoint | None) -> Tracks:
        """The confirmed tracks, predicted to `now_s`."""
        return Tracks(self._confirmed, tuple(self._kinds), now_s, origin)

    def update(self, detections: Detections, sight: Sight, target_id: int | None = None) -> Array:
        """Take in one frame. Gives each detection's track id, or -1 until that is confirmed.

        A faint box may continue a track, but starts none and adds nothing to its score or hits.
        """
        boxes = detections.boxes_xyxy.astype(float)
        kinds = self._kinds_of(detections.labels)
        sizes_px = np.maximum((boxes[:, 2:] - boxes[:, :2]).max(axis=1), 1.0)
        colours_bgr = detections.colours_bgr
        tints = np.zeros((len(boxes), 3)) if colours_bgr is None else tints_of(colours_bgr)
        seen = Spots((boxes[:, :2] + boxes[:, 2:]) / 2, sizes_px, kinds, tints)

        rows, faint = self._rows, detections.is_faint
        expected, sigmas_px, most_px = self._expect(sight)
        unseen_s = sight.stamp_s - rows["seen_s"]
        hidden = (rows["misses"] >= _MISSES_TO_HIDE) & (unseen_s > _HIDDEN_AFTER_S)
        doubts = Doubts(rows["id"] < 0, _trusted(rows, sight.stamp_s), faint)
        old, matched, adrift = self._associate(expected, sigmas_px, hidden, seen, doubts)

        used = ~faint
        used[matched] = True
        seen, matched = seen.only(used), used.cumsum()[matched] - 1
        traits = self._traits[seen.kinds]
        located = locate(boxes[used], traits[:, 0], traits[:, 3] > 0, sight)
        fresh = self._rows_for(seen, located, detections.scores[used], sight.stamp_s)
        fresh["hits"][faint[used]] = 0
        self.delay.learn(*continue_tracks(fresh, matched, rows.take(old), adrift), fresh)
        missing = (rows["id"] > 0) & (rows["misses"] >= HITS_TO_CONFIRM - 1)
        missing[old] = False
        narrow_px = np.minimum(_HIDDEN_GATE * sigmas_px, most_px)
        hidden_sigmas_px = np.where(missing, np.where(hidden, narrow_px, sigmas_px), np.nan)
        spent = self._name(fresh, seen, expected, hidden_sigmas_px, target_id, sight)

        rows["misses"] += ~_unchecked(expected.centres_px, detections.searched_xyxy, sight)
        kept = unseen_s < np.where(rows["misses"] < 2, _KEEP_UNCHECKED_S, KEEP_S)
        kept &= (rows["id"] > 0) | (rows["misses"] < _MISSES_TO_HIDE)
        kept[old] = kept[spent] = False
        self._rows = _joined(fresh, rows.compress(kept))[:MAX_TRACKS]
        self._confirmed = self._rows.compress(self._rows["id"] > 0)
        track_ids = np.full(len(used), -1)
        track_ids[used] = fresh["id"]
        return track_ids

    def _kinds_of(self, labels: tuple[str, ...]) -> Array:
        for label in sorted(set(labels) - self._kinds.keys()):
            self._kinds[label] = len(self._kinds)
            motion = ON_FOOT if is_person(label) else ON_WHEELS
            self._traits = np.vstack(
                [self._traits, (typical_size_m(label), *motion, is_person(label))]
            )
        return np.fromiter(map(self._kinds.__getitem__, labels), np.int64, len(labels))

    def _expect(self, sight: Sight) -> tuple[Spots, Array, Array]:
        """Each track's box, its standard error, and the most that may be for a hidden track."""
        rows, camera = self._rows, sight.camera
        centres = predicted_positions(rows, sight.stamp_s)
        centres[:, 2] -= rows["lift"]
        optical = (centres - camera.position_ned_m) @ camera.ned_from_optical
        px_per_m = camera.intrinsics.fx_px / np.maximum(optical[:, 2], 0.1)
        sizes_px = rows["size"] * px_per_m
        pointing_rad = _POINTING_ERROR_RAD + DELAY_ERROR_S / 2 * sight.turn_rad_s
        sigmas_px = np.sqrt(
            predicted_spreads(rows, sight.stamp_s)[0] * px_per_m**2
            + (_BOX_JITTER * sizes_px) ** 2
            + (pointing_rad * camera.intrinsics.fx_px) ** 2
        )
        centres_px = camera.intrinsics.project(optical)
        # What has left the picture must not claim the next thing that enters it.
        margins_px = np.minimum(GATE_SIGMAS * sigmas_px, camera.intrinsics.width_px / 4)
        half_px = np.array([camera.intrinsics.width_px, camera.intrinsics.height_px]) / 2
        centres_px[(np.abs(centres_px - half_px) - half_px).max(axis=1) > margins_px] = np.nan
        return (
            Spots(centres_px, sizes_px, rows["kind"], rows["tint"]),
            sigmas_px,
            px_per_m * _HIDDEN_REACH_M / GATE_SIGMAS,
        )

    def _vanished_mid_picture(self, target_id: int | None, sight: Sight) -> bool:
        """And not at the edge, where others come in."""
        rows, lens = self._rows[self._rows["id"] == target_id], sight.camera.intrinsics
        rooms_px = np.minimum(
            rows["centre_px"], (lens.width_px, lens.height_px) - rows["centre_px"]
        )
        return bool((rooms_px.min(axis=1) > rows["size_px"]).any())

    def _associate(
        self, expected: Spots, sigmas_px: Array, hidden: Array, seen: Spots, doubts: Doubts
    ) -> tuple[Array, Array, bool]:
        """Track rows, their detections, and whether the picture contradicted the telemetry."""
        old, matched = match(expected, np.where(hidden, np.nan, sigmas_px), seen, doubts)
        in_view = self._rows["misses"] == 0
        most_agree = np.count_nonzero(in_view[old]) > 0.8 * np.count_nonzero(in_view)
        if most_agree or len(matched) == len(seen.kinds):
            return old, matched, False
        # Telemetry does not explain this frame. A picture that stood still may explain more.
        still_old, still_matched = match(*self._as_last_seen(~hidden), seen, doubts)
        if len(still_old) > len(old):
            return still_old, still_matched, True
        return old, matched, False

    def _as_last_seen(self, chosen: Array) -> tuple[Spots, Array]:
        rows = self._rows
        sigmas_px = np.where(chosen, _BOX_JITTER * rows["usual_px"] + 2.0, np.nan)
        return Spots(rows["centre_px"], rows["usual_px"], rows["kind"], rows["tint"]), sigmas_px

    def _name(
        self,
        fresh: Array,
        seen: Spots,
        expected: Spots,
        sigmas_px: Array,
        target_id: int | None,
        sight: Sight,
    ) -> Array:
        """Give newly confirmed tracks a hidden track's id or a new one. Gives the rows used up.

        Waiting for confirmation keeps one false box from carrying a hidden track away.
        """
        rows, spent = self._rows, np.zeros(0, np.intp)
        new = np.flatnonzero((fresh["hits"] == HITS_TO_CONFIRM) & (fresh["id"] < 0))
        hidden = np.isfinite(sigmas_px)
        if len(new) and hidden.any():
            old, matched, confused = match_warily(expected, sigmas_px, seen.only(new))
            if not len(old) and not len(confused) and self._vanished_mid_picture(target_id, sight):
                target, jitter_px = self._as_last_seen(hidden & (rows["id"] == target_id))
                old, matched, confused = match_warily(target, 2 * jitter_px, seen.only(new))
            for name in ("id", "born_s"):
                fresh[name][new[matched]] = rows[name][old]
            fresh["hits"][new[matched]] += rows["hits"][old]
            spent = np.concatenate([old, confused])
        new = new[fresh["id"][new] < 0]
        fresh["id"][new] = self._next_id + np.arange(len(new))
        self._next_id += len(new)
        return spent

    def _rows_for(self, seen: Spots, located: Located, scores: Array, stamp_s: float) -> Array:
        """Each detection as a track that starts with it."""
        rows = np.zeros(len(scores), ROW)
        rows["id"], rows["kind"], rows["score"], rows["hits"] = -1, seen.kinds, scores, 1
        rows["born_s"] = rows["seen_s"] = rows["sure_s"] = stamp_s
        rows["centre_px"], rows["tint"] = seen.centres_px, seen.tints
        rows["size_px"] = rows["usual_px"] = seen.sizes_px
        rows["position"], rows["bias"] = located.positions_ned_m, located.biases_m2
        rows["lift"], rows["size"] = located.lifts_m, located.sizes_m
        rows["slide"][:, 0] = located.slides_m_s
        rows["steep"], rows["bearing"] = located.steep, located.bearings_rad
        rows["nearer"] = located.nearest_ned_m - located.positions_ned_m
        rows["spread"][:, 0] = located.noises_m2
        rows["spread"][:, 2] = self._traits[seen.kinds, 1] ** 2
        rows["agility"] = self._traits[seen.kinds, 2]
        return rows


def _trusted(rows: Array, stamp_s: float) -> Array:
    """Faint boxes carry a track for no longer than sure ones did: a lucky rock soon drops out."""
    credit_s = np.minimum(rows["sure_s"] - rows["born_s"], KEEP_S)
    in_sight = (rows["id"] > 0) & (rows["misses"] < _MISSES_TO_HIDE)
    trusted: Array = in_sight & (stamp_s - rows["sure_s"] <= credit_s)
    return trusted


def _joined(first: Array, second: Array) -> Array:
    """np.concatenate copies structured rows field by field, which is many times slower."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(ROW)


def _unchecked(pixels_xy: Array, searched_xyxy: Array | None, sight: Sight) -> Array:
    """In the picture, but in a part that the detector did not look at."""
    size_px = sight.camera.intrinsics.width_px, sight.camera.intrinsics.height_px
    in_picture = in_regions(pixels_xy, None, *size_px)
    unchecked: Array = in_picture & ~in_regions(pixels_xy, searched_xyxy, *size_px)
    return unchecked


def in_regions(
    pixels_xy: Array, regions_xyxy: Array | None, width_px: int, height_px: int
) -> Array:
    """Which pixels lie in any region; None is the whole frame."""
    x, y = pixels_xy[..., 0], pixels_xy[..., 1]
    inside = np.zeros(x.shape, bool)
    regions = [(0, 0, width_px, height_px)] if regions_xyxy is None else regions_xyxy.tolist()
    for left, top, right, bottom in regions:
        inside |= (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
    return inside
