"""The whole core against the stand-in autopilot, on true boxes unless given a detector."""

import math
import tempfile
from pathlib import Path

import numpy as np
from support.stepping import Stepping

from navblip_ros.geometry.camera import Intrinsics
from navblip_ros.sim.flight import Flight
from navblip_ros.sim.scenarios import Optics, Scenario
from navblip_ros.sim.scenarios_files import settings_for
from navblip_ros.sim.scene import Route, Scene
from navblip_ros.sim.world import SimCamera, WorldOptions


def straight(start, velocity):
    return Route(
        np.array([start, np.add(start, np.multiply(velocity, 500))]), math.hypot(*velocity)
    )


def scene_with(*motions, label="person", **options):
    scene = Scene(**options)
    for motion in motions:
        scene.add_actor(label, motion, colour="red")
    return scene


class Trial(Flight, Stepping):
    def __init__(
        self, scene=None, *, world=None, optics=None, gimbal=False, task=None, folder=None,
        detector=None, steering=None, recorder=None, **settings,
    ):  # fmt: skip
        scene = scene or scene_with(straight((15, 0), (2, 0)))
        lens = Intrinsics.from_fov(640, 360, 80)
        camera = SimCamera(lens, settings.get("camera_pitch_deg", 45.0), gimbal=gimbal)
        options = {"height_m": 15.0, "pose_rate_hz": 20.0, "other_rate_hz": 10.0} | (world or {})
        scenario = Scenario(
            scene, camera, WorldOptions(**options), Optics(**optics or {}), **task or {}
        )
        if folder is not None:
            settings["finds_folder"] = str(folder)
        self._scratch = tempfile.TemporaryDirectory()
        settings = settings_for(scenario, Path(self._scratch.name), **settings)
        super().__init__(
            scenario, settings, detector, steering=steering, recorder=recorder, store=bool(folder)
        )
        self.events, self.commands, self.path = [], [], []

    @property
    def position(self):
        return self.world.vehicle.position_ned_m

    @property
    def speed_m_s(self):
        return math.hypot(*self.world.vehicle.velocity_ned_m_s[:2])

    @property
    def stopped(self):
        command = self.commands[-1]
        return command is None or not (command.velocity_ned_m_s.any() or command.yaw_rate_rad_s)

    def said(self, words):
        return [event.text for event in self.events if words in event.text]

    def step(self):
        result = super().step()
        self.events += result.events
        self.commands.append(result.command)
        self.path.append(self.position)
        return result

    def refusal(self):
        engaged, reason = self.run(1.5).engage()
        assert not engaged
        assert self.run(0.2).commands[-1] is None
        return reason

    def engaged(self, then_s=0.0, after_s=1.5):
        engaged, reason = self.run(after_s).engage()
        assert engaged, reason
        return self.run(then_s)
