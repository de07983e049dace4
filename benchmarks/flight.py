"""Fly the navigation head and both baselines through the same follow and hover scenarios.

python benchmarks/flight.py compare --scenarios 200 --seed 2030
python benchmarks/flight.py tune ground-pd
"""

import argparse
import dataclasses
import math
import tempfile
from itertools import compress
from pathlib import Path
from typing import Any

from baselines import BASELINES

from navblip_ros.sim.flight import Flight
from navblip_ros.sim.scenarios import Scenario, make_scenario
from navblip_ros.sim.scenarios_files import settings_for
from navblip_ros.sim.scoring import Outcome, fly
from navblip_ros.sim.scoring_report import rms_m

TUNING_SEED = 1
_WORST_M = 10.0  # so that one lost target does not decide the tuning


def scenarios(seed: int, count: int) -> list[Scenario]:
    every = (make_scenario(seed, index) for index in range(count))
    return [each for each in every if each.settings["behavior"] in ("follow", "hover")]


def fly_all(baseline: Any, seed: int, count: int) -> list[Outcome]:
    """`baseline` is None for the head."""
    outcomes = []
    for scenario in scenarios(seed, count):
        with tempfile.TemporaryDirectory() as folder:
            flight = Flight(scenario, settings_for(scenario, Path(folder)), steering=baseline)
        if baseline is not None:
            baseline.attach(flight.pilot)
        outcomes.append(fly(flight))
    return outcomes


def compare(seed: int, count: int) -> None:
    results = {"head": fly_all(None, seed, count)}
    results |= {name: fly_all(kind(), seed, count) for name, kind in BASELINES.items()}
    # A lost target swamps the RMS error, and a fixed camera's tilt swamps the image error.
    kept = [all(o.kept_target for o in flight) for flight in zip(*results.values(), strict=True)]
    gimbal = [scenario.camera.gimbal for scenario in scenarios(seed, count)]
    print("| Controller | Successes | Violations | RMS error, m", end=" ")
    print(f"| In the {sum(kept)} that none lost | In the {sum(gimbal)} with a gimbal |")
    for name, outcomes in results.items():
        successes = f"{sum(outcome.success for outcome in outcomes)} of {len(outcomes)}"
        violations = sum(len(outcome.violations) for outcome in outcomes)
        parts = outcomes, list(compress(outcomes, kept)), list(compress(outcomes, gimbal))
        errors_m = " | ".join(str(rms_m(part)) for part in parts)
        print(f"| {name} | {successes} | {violations} | {errors_m} |")


def tune(name: str, count: int) -> None:
    """Coordinate search from the shipped gains, on scenarios that `compare` does not use."""

    def cost(baseline: Any) -> float:
        errors_m = [
            rms_m([outcome]) or _WORST_M for outcome in fly_all(baseline, TUNING_SEED, count)
        ]
        cost_m = (
            math.hypot(*(min(error_m, _WORST_M) for error_m in errors_m)) / len(errors_m) ** 0.5
        )
        print(f"{baseline}: {cost_m:.3f} m", flush=True)
        return cost_m

    best = BASELINES[name]()
    best_m = cost(best)
    for field in dataclasses.fields(best):
        step = 1.1 if field.name == "feed_forward" else 1.5
        for factor in step, 1 / step:
            start = best
            while True:
                gain = round(getattr(best, field.name) * factor, 3)
                trial = dataclasses.replace(best, **{field.name: gain})
                if (trial_m := cost(trial)) > 0.995 * best_m:
                    break
                best, best_m = trial, trial_m
            if best is not start:
                break
    print(f"best: {best}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["compare", "tune"])
    parser.add_argument("baseline", nargs="?", choices=BASELINES, default="ground-pd")
    parser.add_argument("--scenarios", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2030)
    arguments = parser.parse_args()
    if arguments.action == "tune":
        tune(arguments.baseline, arguments.scenarios)
    else:
        compare(arguments.seed, arguments.scenarios)
