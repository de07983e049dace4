"""Many outcomes as one set of figures, and as a plot."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from navblip_ros.files import replacing
from navblip_ros.sim.scenarios import BEHAVIOURS
from navblip_ros.sim.scoring import STATION_M, Outcome

FORMAT_VERSION = 1


def rms_m(outcomes: Sequence[Outcome]) -> float | None:
    errors_m = [error_m for outcome in outcomes for error_m in outcome.errors_m]
    return round(math.sqrt(np.mean(np.square(errors_m))), 3) if errors_m else None


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    ticks = max(sum(outcome.ticks for outcome in outcomes), 1)
    interventions = sum((outcome.interventions for outcome in outcomes), Counter[str]())
    groups = {name: [o for o in outcomes if o.behavior == name] for name in BEHAVIOURS}
    hectares = round(sum(outcome.hectares for outcome in outcomes), 2)
    # Adding Counters would drop a count of zero, and "no false find" is worth saying.
    searched = Counter[str]()
    for outcome in outcomes:
        searched.update(outcome.search)
    return {
        "format_version": FORMAT_VERSION,
        **_headline(outcomes),
        "lock_jumps": sum(outcome.lock_jumped for outcome in outcomes),
        "simulated_s": round(sum(outcome.seconds for outcome in outcomes), 1),
        "behaviors": {name: _headline(group) for name, group in groups.items() if group},
        "envelope": {
            cause: {
                "share_of_ticks": round(count / ticks, 5),
                "flights": sum(cause in outcome.interventions for outcome in outcomes),
            }
            for cause, count in interventions.most_common()
        },
        "search": {"hectares": hectares, **searched},
        "flights": [
            {
                "index": index,
                "behavior": outcome.behavior,
                "success": outcome.success,
                "failure": outcome.failure,
                "violations": sorted(outcome.violations),
                "rms_error_m": rms_m([outcome]),
            }
            for index, outcome in enumerate(outcomes)
        ],
    }


def _headline(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    return {
        "scenarios": len(outcomes),
        "success_rate": round(sum(outcome.success for outcome in outcomes) / len(outcomes), 4),
        "violations": sum(len(outcome.violations) for outcome in outcomes),
        "rms_error_m": rms_m(outcomes),
    }


def plot(outcomes: Sequence[Outcome], path: Path) -> None:
    """The first flight of each behaviour from above, the error from station, and the successes."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 7), layout="constrained")
    axes = figure.subplot_mosaic([list(BEHAVIOURS), ["error", "error", "success", "success"]])
    for name in BEHAVIOURS:
        group = [outcome for outcome in outcomes if outcome.behavior == name]
        axes[name].set(title=name, xlabel="east, m", ylabel="north, m", visible=bool(group))
        axes[name].set_aspect("equal", "datalim")
        if not group:
            continue
        for label, points in (
            ("aircraft", group[0].path_ne_m),
            ("target", group[0].target_path_ne_m),
        ):
            if points:
                axes[name].plot(*np.array(points).T[::-1], label=label)
                axes[name].legend()
        wins = sum(outcome.success for outcome in group)
        bar = axes["success"].bar(name, 100 * wins / len(group), color="tab:blue")
        axes["success"].bar_label(bar, [f"{wins} of {len(group)}"])
        if errors_m := [error_m for outcome in group for error_m in outcome.errors_m]:
            axes["error"].plot(np.sort(errors_m), np.linspace(0, 100, len(errors_m)), label=name)
            axes["error"].legend()
    axes["error"].set(xlim=(0, 1.5 * STATION_M), xlabel="error from station, m")
    axes["error"].set(ylabel="share of the time within it, %")
    axes["success"].set(ylim=(0, 108), ylabel="successful flights, %")
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)
