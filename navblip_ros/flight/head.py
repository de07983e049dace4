"""Run the navigation head, and define the observation that it is trained on."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from navblip_ros.errors import InputError
from navblip_ros.flight.settings import FlightSettings
from navblip_ros.flight.situation import Goal, Situation
from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import METADATA_SIZE, SCENE_FIELDS
from navblip_ros.model.manifest import NAVIGATION
from navblip_ros.model.store import load_navigation
from navblip_ros.state import Command

# Five NED vectors in metres and seconds: the goal's offset, its velocity, that velocity's recent
# mean, the aircraft's velocity, and the recent mean of the setpoints.
VECTORS = slice(0, 15)
HEADING_ERROR, SIGMA, SPEED_LIMIT = 15, 16, 17
SCENE = slice(18, 18 + len(SCENE_FIELDS))
METADATA = slice(SCENE.stop, SCENE.stop + METADATA_SIZE)
OBSERVATION_SIZE = METADATA.stop
ACTION_SIZE = 4  # NED velocity and yaw rate
RECENT_S = 1.0
# Fed the last setpoint itself, the head's gains would depend on the rate of the ticks.
ASKED_S = 0.25
_MEMORIES_S = np.array([[RECENT_S], [ASKED_S]])


class Steering(Protocol):
    def command(self, goal: Goal, situation: Situation, previous_ned_m_s: Array) -> Command: ...


class Observer:
    def __init__(self) -> None:
        self._means_ned_m_s = np.zeros((2, 3))
        self._last_s = -math.inf

    def observe(self, goal: Goal, situation: Situation, previous_ned_m_s: Array) -> Array:
        weights = -np.expm1(-abs(situation.now_s - self._last_s) / _MEMORIES_S)
        latest = np.array([goal.velocity_ned_m_s, previous_ned_m_s])
        means = self._means_ned_m_s + weights * (latest - self._means_ned_m_s)
        self._means_ned_m_s, self._last_s = np.where(np.isfinite(means), means, 0), situation.now_s
        parts = [
            goal.position_ned_m - situation.position_ned_m,
            goal.velocity_ned_m_s,
            means[0],
            situation.velocity_ned_m_s,
            means[1],
            np.array([goal.heading_error_rad, goal.sigma_m, goal.speed_limit_m_s]),
            situation.scene,
            situation.metadata.encode(),
        ]
        return np.concatenate(parts).astype(np.float32)


class Head:
    def __init__(self, graph: Callable[[Array], Array]) -> None:
        self._graph = graph
        self._observer = Observer()

    def command(self, goal: Goal, situation: Situation, previous_ned_m_s: Array) -> Command:
        observation = self._observer.observe(goal, situation, previous_ned_m_s)
        action = self._graph(observation[None]).reshape(ACTION_SIZE).astype(float)
        return Command(action[:3], float(action[3]))


def load_head(settings: FlightSettings) -> Head:
    folder = Path(settings.navigation_model).expanduser() if settings.navigation_model else None
    if folder is not None and not (folder / NAVIGATION).is_file():
        raise InputError(f"navigation_model: there is no {NAVIGATION} in {folder}")
    return Head(load_navigation(folder))
