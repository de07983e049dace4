import numpy as np
import pytest
from support.flights import Trial, scene_with, straight

from navblip_ros.cli.main import main
from navblip_ros.errors import InputError
from navblip_ros.flight.head import OBSERVATION_SIZE
from navblip_ros.model.store import load_navigation
from navblip_ros.perception.detector import Detector
from navblip_ros.replay.recorder import Recorder
from navblip_ros.settings import Settings
from navblip_ros.sim.scene import Scene
from navblip_ros.training.navigation_bags import read_flights

pytest.importorskip("torch")
pytestmark = pytest.mark.torch


@pytest.fixture
def training():
    from navblip_ros.training import navigation

    return navigation


def train(training, folder, **more):
    config = {"output": str(folder), "steps": 4, "episodes": 32, "batch": 16} | more
    training.train_navigation({"navigation": config}, folder / "config.yaml")
    return load_navigation(folder)


def piloted_bag(path, scene):
    """Nothing is engaged: the pilot pushes the stick and flies after the car."""
    with Recorder(path, patient=True) as recorder:
        detector = Detector(Settings(prompts=["car"]))
        trial = Trial(
            scene, detector=detector, recorder=recorder, prompts=["car"], optics={"period_s": 0.25}
        )
        trial.world.pilot.select_mode("Position")
        trial.world.pilot.radio.pitch = 0.3
        trial.run(5.0)
    return trial


def test_the_command_trains_a_head_that_closes_on_its_goal(tmp_path):
    config = tmp_path / "head.yaml"
    config.write_text(f"navigation: {{output: '{tmp_path}', steps: 6, episodes: 32, batch: 16}}")
    assert main(["train", str(config)]) == 0
    observation = np.zeros(OBSERVATION_SIZE)
    observation[[0, 17]] = 5.0, 8.0
    assert load_navigation(tmp_path)(observation)[0] > 0.2
    assert list(tmp_path.glob("logs/events*"))


def test_a_killed_run_resumes_to_the_same_head(tmp_path, training, monkeypatch):
    whole = train(training, tmp_path / "whole")
    step = training._step

    def killed(*values):
        if values[-1] == 3:
            raise KeyboardInterrupt
        return step(*values)

    monkeypatch.setattr(training, "_SAVE_EVERY", 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "_step", killed)
        train(training, tmp_path / "cut")
    observation = np.linspace(0.1, 1, OBSERVATION_SIZE)
    assert train(training, tmp_path / "cut")(observation) == pytest.approx(whole(observation))
    with pytest.raises(InputError, match="other settings"):
        train(training, tmp_path / "cut", seed=1)


def test_a_diverged_head_is_not_written_even_by_a_second_try(tmp_path, training, monkeypatch):
    step = training._step

    def diverging(head, *values):
        if values[-1] == 3:
            head.weights[-1].bias.data[0] = -5.0  # away from the goal
        return step(head, *values)

    monkeypatch.setattr(training, "_SAVE_EVERY", 2)
    monkeypatch.setattr(training, "_step", diverging)
    for _ in range(2):
        with pytest.raises(InputError, match="diverged"):
            train(training, tmp_path)
    assert not (tmp_path / "navigation.onnx").exists()


def test_it_learns_from_a_bag_of_a_pilots_flight(tmp_path, training):
    trial = piloted_bag(tmp_path / "bag", scene_with(straight((15, 0), (2, 0)), label="car"))
    lessons = read_flights([tmp_path / "bag"], {})
    assert trial.speed_m_s > 1 and not any(trial.commands)
    assert lessons["action"][-1, :3] == pytest.approx(trial.world.vehicle.velocity_ned_m_s, abs=0.2)

    only_the_bag = dict.fromkeys(["imitation_weight", "tracking_weight", "roughness_weight"], 0.0)
    head = train(
        training, tmp_path / "head", bags=[str(tmp_path / "bag")], steps=12, **only_the_bag
    )
    errors = (
        np.array([head(observation) for observation in lessons["observation"]]) - lessons["action"]
    )
    assert np.square(errors).mean() < 0.5 * np.square(lessons["action"]).mean()


def test_a_bag_with_no_target_is_refused(tmp_path):
    piloted_bag(tmp_path / "empty", Scene())
    with pytest.raises(InputError, match=r"empty.*target in view"):
        read_flights([tmp_path / "empty"], {"threshold": 0.99})
