import json

import cv2
import numpy as np
import pytest

from navblip_ros.cli.main import main
from navblip_ros.sim.flight import Flight
from navblip_ros.sim.scenarios import make_scenario
from navblip_ros.sim.scenarios_files import settings_for
from navblip_ros.sim.scoring import fly
from navblip_ros.state import Command


def flown(tmp_path, behavior, limit_s=None, **options):
    scenario = make_scenario(3, 0, behavior)
    scenario.limit_s = limit_s or scenario.limit_s
    return Flight(scenario, settings_for(scenario, tmp_path), **options)


def test_a_small_sample_of_the_benchmark_succeeds(tmp_path):
    assert (
        main(["sim", "--scenarios", "5", "--seed", "7", "--output", str(tmp_path / "r.json")]) == 0
    )
    result = json.loads((tmp_path / "r.json").read_text())
    assert (result["success_rate"], result["violations"]) == (1.0, 0)
    assert 0.1 < result["rms_error_m"] < 2.0
    assert set(result["behaviors"]) == {"follow", "hover", "goto", "search"}
    assert result["search"]["false_finds"] <= 1
    assert result["search"]["found"] >= 9 and "acceleration" in result["envelope"]
    assert cv2.imread(str(tmp_path / "r.png")).std() > 10


def test_the_same_seed_flies_the_same_path(tmp_path):
    first, second = (fly(flown(tmp_path, "follow", 3.0)).path_ne_m for _ in range(2))
    assert len(first) > 10 and np.array_equal(first, second)


def test_the_judge_fails_a_head_that_does_nothing(tmp_path):
    class Idle:
        def command(self, *_):
            return Command(np.zeros(3), 0.0)

    assert "from the waypoint" in fly(flown(tmp_path, "goto", 2.0, steering=Idle())).failure


def test_the_judge_sees_a_violation_that_the_core_cannot(tmp_path):
    flight = flown(tmp_path, "goto", 2.0)
    flight.pilot.settings = flight.pilot.settings.model_copy(update={"min_height_m": 50.0})
    outcome = fly(flight)
    assert outcome.violations == {"floor"} and not outcome.success


@pytest.mark.parametrize(
    "words", [["--scenarios", "0"], ["--seed", "-1"], ["--scenarios", "2", "--record", "bag"]]
)
def test_a_wrong_argument_is_one_line(words, capsys):
    assert main(["sim", *words]) == 2
    assert words[-2] in capsys.readouterr().err
