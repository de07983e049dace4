import json
import threading

import numpy as np
import pytest
from support.flights import Trial
from support.sights import people_seen, sight_from

from navblip_ros.flight import finds as finds_module
from navblip_ros.flight import store as store_module
from navblip_ros.flight.finds import Finds
from navblip_ros.flight.store import Store
from navblip_ros.perception.tracking import Tracker

IMAGE = np.zeros((720, 1280, 3), np.uint8)


def look(finds, tracker, start_s, places, seconds=1.0, threshold=0.5):
    texts = []
    for time_s in start_s + np.arange(0, seconds, 0.1):
        sight = sight_from((0, 0, -20), stamp_s=time_s, attitude_error_rad=0.03)
        tracker.update(people_seen(sight, places), sight)
        texts += [
            event.text for event in finds.update(tracker.tracks(time_s, None), IMAGE, threshold)
        ]
    return texts


def saved(path):
    return [feature["properties"] for feature in json.loads(path.read_text())["features"]]


def test_a_person_met_again_is_one_find_and_stays_dismissed(tmp_path):
    store, tracker = Store(tmp_path), Tracker()
    finds = Finds(store)
    assert look(finds, tracker, 0, [(20, 0)]) == ["#1 person 20 m N 0 m E"]
    assert (finds.dismiss(1), finds.dismiss(5)) == (1, None)
    tracker.clear()
    assert look(finds, tracker, 60, [(20.5, 0.5), (20, 9)]) == ["#3 person 20 m N 9 m E"]
    assert finds.dismissed == {1, 2}
    store.close()
    assert [p["dismissed"] for p in saved(tmp_path / "flight-0001/finds.geojson")] == [True, False]


def test_a_track_barely_over_the_threshold_is_no_find_least_of_all_far_off():
    near_and_far = [(20, 0), (45, 5)]
    assert len(look(Finds(None), Tracker(), 0, near_and_far)) == 2
    assert look(Finds(None), Tracker(), 0, near_and_far, threshold=0.65) == [
        "#1 person 20 m N 0 m E"
    ]
    assert not look(Finds(None), Tracker(), 0, near_and_far, threshold=0.75)


def test_many_finds_roll_over_into_further_files_and_none_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(finds_module, "FINDS_A_FILE", 2)
    store = Store(tmp_path)
    finds = Finds(store)
    look(finds, Tracker(), 0, [(20, east_m) for east_m in range(-12, 13, 4)], 2.0)
    store.close()
    ids = [p["id"] for path in tmp_path.glob("*/finds*.geojson") for p in saved(path)]
    assert sorted(ids) == list(range(1, 8)) and len(list(finds)) <= 4


def test_two_aircraft_never_share_a_folder(tmp_path):
    stores = [Store(tmp_path), Store(tmp_path)]
    for store in stores:
        store.save_geojson("finds.geojson", dict)
    for store in stores:
        store.close()
    assert len(list(tmp_path.glob("flight-*/finds.geojson"))) == 2


def test_a_stalled_disk_does_not_hold_up_control(tmp_path, monkeypatch):
    free = threading.Event()
    write_json = store_module.write_json
    monkeypatch.setattr(store_module, "write_json", lambda *a: free.wait() and write_json(*a))
    trial = Trial(folder=tmp_path).engaged(3.0)
    assert trial.speed_m_s > 1 and not list(tmp_path.glob("*/finds.geojson"))
    free.set()
    trial.pilot.close()
    assert len(saved(tmp_path / "flight-0001/finds.geojson")) == 1


def test_a_disk_that_fails_is_reported_and_the_finds_are_written_when_it_is_back(tmp_path):
    (tmp_path / "finds").write_text("a file is in the way")
    trial = Trial(folder=tmp_path / "finds").engaged(3.0)

    def failing():
        return [check.text for check in trial.pilot.health(trial.now_s) if not check.ok]

    while not failing():
        threading.Event().wait(0.01)
    assert "finds are not being saved" in failing()[0] and trial.speed_m_s > 1
    (tmp_path / "finds").unlink()
    trial.pilot.close()
    assert len(saved(tmp_path / "finds/flight-0001/finds.geojson")) == 1


@pytest.mark.parametrize("forwards", [True, False])
def test_the_diagnostics_say_when_finds_would_not_reach_the_ground_station(forwards):
    trial = Trial(world={"forwards": forwards}).run(1.5)
    troubles = [check.text for check in trial.pilot.health(trial.now_s) if not check.ok]
    assert ["MAV_1_FORWARD" in text for text in troubles] == [True] * (not forwards)
