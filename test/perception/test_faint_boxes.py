"""Boxes under the default threshold count only where they continue a track."""

from dataclasses import replace

import numpy as np
import pytest
from support.blob_model import BLUE, GREEN, RED, BlobModel, blob_detector, blob_image
from support.flights import Trial
from support.sights import people_seen, sight_from

from navblip_ros.metadata import Metadata
from navblip_ros.perception.tracking import KEEP_S, Tracker

# As a "thing" they score 0.3, 0.4 and 0.5.
PATCHES = blob_image(
    640, 360, (BLUE, (10, 10, 50, 30)), (GREEN, (100, 10, 160, 30)), (RED, (200, 10, 210, 30))
)
HERE = (20, 0)


def scores_of(prompts="thing", encoder="nano", default=0.45, with_faint=True, **settings):
    """The sure ones, and the faint ones."""
    model = BlobModel(encoder)
    model.default_threshold = default
    detector = blob_detector(prompts, model, **settings)
    found = detector.detect(PATCHES, Metadata(), None, with_faint=with_faint)
    scores = found.scores.astype(float).round(2)
    return scores[~found.is_faint].tolist(), scores[found.is_faint].tolist()


def test_faint_boxes_reach_down_to_half_the_default_threshold():
    assert scores_of() == ([0.5], [0.4, 0.3])
    assert scores_of(default=0.7) == ([], [0.5, 0.4])
    assert scores_of(max_detections=2) == ([0.5], [0.4])


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0.45},
        {"prompts": "thing:threshold=0.45"},
        {"with_faint": False},
        {"encoder": "open"},
    ],
)
def test_there_are_none_under_a_stated_threshold_or_without_a_tracker(options):
    assert scores_of(**options) == ([0.5], [])


class Watcher:
    def __init__(self):
        self.tracker, self.frames = Tracker(), 0

    def see(self, seconds, sure=(), faint=(), size=1.0):
        """The ids of each frame's published boxes."""
        published = []
        for _ in range(round(seconds * 10)):
            sight = sight_from((0, 0, -20), stamp_s=self.frames / 10)
            scores = np.repeat([0.8, 0.3], [len(sure), len(faint)])
            found = replace(people_seen(sight, [*sure, *faint]), scores=scores, faint=len(faint))
            centres = np.tile(found.boxes_xyxy[:, :2] + found.boxes_xyxy[:, 2:], 2) / 2
            found = replace(found, boxes_xyxy=centres + size * (found.boxes_xyxy - centres))
            kept, ids = found.vouched_for(self.tracker.update(found, sight))
            assert len(kept.labels) == len(kept.boxes_xyxy) == len(ids)
            published.append(ids.tolist())
            self.frames += 1
        return published


def test_a_faint_box_continues_a_track_and_starts_none():
    watcher = Watcher()
    watcher.see(2, sure=[HERE])
    assert watcher.see(1, faint=[(25, 5), HERE]) == [[1]] * 10
    tracks = watcher.tracker.tracks(3.0, None)
    assert (*tracks.scores, *tracks.seen_s) == pytest.approx((0.8, 2.9))


def test_faint_boxes_do_not_confirm_a_track():
    watcher = Watcher()
    watcher.see(0.2, sure=[HERE])
    assert watcher.see(1, faint=[HERE]) == [[]] * 10


@pytest.mark.parametrize(("sure_s", "carried_s"), [(0.3, 0.2), (3, 2.9), (20, KEEP_S)])
def test_faint_boxes_carry_a_track_no_longer_than_sure_ones_did(sure_s, carried_s):
    watcher = Watcher()
    watcher.see(sure_s, sure=[HERE])
    carried = watcher.see(15, faint=[HERE]).count([1])
    assert carried == pytest.approx(10 * carried_s, abs=1)


def test_ever_smaller_faint_boxes_do_not_lead_a_track_off():
    watcher = Watcher()
    watcher.see(5, sure=[HERE])
    published = [watcher.see(0.3, faint=[HERE], size=size)[-1] for size in (0.8, 0.6, 0.4, 0.2)]
    assert published == [[1], [1], [1], []]


def test_a_faint_box_does_not_pick_up_a_track_that_has_gone_missing():
    watcher = Watcher()
    watcher.see(5, sure=[HERE])
    watcher.see(0.3)
    assert watcher.see(1, faint=[HERE]) == [[]] * 10


def test_a_sure_box_has_the_first_claim_on_its_track():
    watcher = Watcher()
    watcher.see(2, sure=[HERE])
    assert watcher.see(1, sure=[(20, 0.3)], faint=[HERE]) == [[1]] * 10


def fading(trial, from_s):
    """From then on the detector is unsure of everything."""
    detect = trial.pilot.detector.detect

    def unsure(*arguments, **options):
        found = detect(*arguments, **options)
        return replace(found, faint=len(found.labels)) if trial.now_s > from_s else found

    trial.pilot.detector.detect = unsure


def test_a_target_that_turns_faint_is_followed_and_then_reported_lost():
    trial = Trial().engaged().run(10)
    fading(trial, trial.now_s)
    trial.run(8)
    assert trial.latest.track_ids.tolist() == [trial.pilot.target_id]
    assert not trial.said("lost")
    trial.run(7)
    assert trial.latest.detections.labels == ()
    assert trial.said("lost")


def test_no_lock_is_made_on_a_faint_box():
    trial = Trial().run(4)
    fading(trial, trial.now_s)
    trial.run(0.5).engaged(after_s=0.0).run(1)
    assert trial.latest.track_ids.tolist() == [1]
    assert trial.pilot.target_id is None
