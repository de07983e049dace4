"""What faint boxes gain and cost, in follow and hover flights with `nano` on rendered frames.

python benchmarks/faint_boxes.py 1 0.5 0.25
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from flight import TUNING_SEED, scenarios

from navblip_ros.perception.boxes import iou
from navblip_ros.perception.detector import Detector
from navblip_ros.perception.planner import EYESIGHT
from navblip_ros.pilot import TickResult
from navblip_ros.sim.flight import Flight
from navblip_ros.sim.render import true_boxes
from navblip_ros.sim.scenarios import Scenario
from navblip_ros.sim.scenarios_files import settings_for
from navblip_ros.sim.scoring import fly
from navblip_ros.state import Frame


class CountedFlight(Flight):
    """Holds each frame's published boxes against the truth at its exposure."""

    def __init__(self, scenario: Scenario, model: str, folder: Path) -> None:
        settings = settings_for(scenario, folder, model=model)
        super().__init__(scenario, settings, Detector(settings))
        self.counts: Counter[str] = Counter()
        self._truths: dict[float, list] = {}
        self.expose = self._expose

    def _expose(self) -> Frame:
        world, labels = self.world, self.pilot.detector.labels
        boxes = true_boxes(world.scene, world.camera_pose(), world.time_s)
        self._truths[world.time_s + self.optics.delay_s] = [b for b in boxes if b.label in labels]
        return world.render()

    def step(self) -> TickResult:
        result = super().step()
        if self.latest and (truth := self._truths.pop(self.latest.stamp_s, None)) is not None:
            true_xyxy = np.reshape([box.box_xyxy for box in truth], (-1, 4))
            overlaps = iou(true_xyxy[:, None], self.latest.detections.boxes_xyxy)
            shown = np.array([box.visible >= 0.5 for box in truth], bool)
            self.counts.update(
                frames=1,
                shown=shown.sum(),
                boxed=(overlaps[shown] >= 0.5).any(axis=1).sum(),
                false=(overlaps < 0.1).all(axis=0).sum(),
            )
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shares", type=float, nargs="+", help="of the threshold; 1 turns them off")
    parser.add_argument("--scenarios", type=int, default=20)
    parser.add_argument("--model", default="nano")
    arguments = parser.parse_args()
    print("| Share | Things boxed | False boxes a frame | Successes | Lock jumps |")
    for share in arguments.shares:
        EYESIGHT["nano"] = replace(EYESIGHT["nano"], faint_share=share)
        counts: Counter[str] = Counter()
        for scenario in scenarios(TUNING_SEED, arguments.scenarios):
            with tempfile.TemporaryDirectory() as folder:
                flight = CountedFlight(scenario, arguments.model, Path(folder))
                outcome = fly(flight)
            counts.update(flight.counts, flights=1, won=outcome.success, jumps=outcome.lock_jumped)
        print(
            f"| {share} | {counts['boxed'] / counts['shown']:.1%} "
            f"| {counts['false'] / counts['frames']:.2f} "
            f"| {counts['won']} of {counts['flights']} | {counts['jumps']} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
