"""Random episodes for the navigation head: a target's true path, and what the tracker makes of it.

None of this depends on how the aircraft flies, so it is drawn once, in numpy.
"""

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.metadata import WEATHERS, Metadata
from navblip_ros.perception.tracking_filter import ON_FOOT, ON_WHEELS, continue_tracks
from navblip_ros.perception.tracks import ROW, predicted_positions, predicted_spreads

STEP_S = 0.1
STEPS = 90
_WARM_UP_STEPS = 20
_TOLD_SHARES = {"clear": 1.0, "fog": 0.5, "rain": 0.7, "night": 0.6, None: 1.0}


def draw_weather(rng: np.random.Generator, count: int) -> tuple[Array, Array]:
    """The scene vector with the metadata, and the expert's share of the speed limit."""
    bad = rng.random((count, 3)) < (0.5, 0.25, 0.25)
    harm = np.where(bad, rng.random((count, 3)), 0.3 * rng.random((count, 3)) ** 2)
    scenes = np.column_stack([1 - harm[:, 0], 1 - harm[:, 1], harm[:, 2]])
    shares = np.minimum.reduce(
        [
            np.interp(scenes[:, 0], [0.3, 0.72], [0.35, 1.0]),
            np.interp(scenes[:, 1], [0.08, 0.3], [0.5, 1.0]),
            np.interp(scenes[:, 2], [0.5, 0.9], [1.0, 0.6]),
        ]
    )
    choices = (*WEATHERS, *[None] * 4)
    weathers = [choices[index] for index in rng.integers(len(choices), size=count)]
    heights_m, angles_deg = np.exp(rng.uniform(0.7, 6.2, count)), rng.uniform(-10, 90, count)
    told = [
        Metadata(*values).encode() for values in zip(heights_m, angles_deg, weathers, strict=True)
    ]
    shares = np.minimum(shares, [_TOLD_SHARES[weather] for weather in weathers])
    return np.column_stack([scenes, told]), shares[:, None]


def draw_episodes(rng: np.random.Generator, count: int) -> dict[str, Array]:
    """Arrays with one row an episode; those that change have a second axis of STEPS."""
    kinds = rng.choice(3, count, p=(0.4, 0.35, 0.25))
    on_foot, fixed = kinds == 0, kinds == 2
    weather, shares = draw_weather(rng, count)
    limits_m_s = np.where(rng.random(count) < 0.6, 8.0, np.exp(rng.uniform(-0.5, 3.0, count)))
    top_m_s = np.minimum(np.where(on_foot, 3.0, 9.0), 0.85 * limits_m_s * shares[:, 0]) * ~fixed
    velocity = _velocities(rng, top_m_s, on_foot)
    # A waypoint's goal rises and falls with the ground that the aircraft is crossing.
    velocity[fixed, :, 2] = (
        rng.uniform(-2.0, 1.2, (count, 1))[fixed] * (rng.random((count, 1)) < 0.6)[fixed]
    )
    position = np.cumsum(velocity, axis=1) * STEP_S
    seen_position, seen_velocity, sigma = _tracked(rng, position, on_foot)
    # Cameras are later than their stamps say, so a moving thing is placed where it was.
    seen_position -= velocity * rng.uniform(0, 0.15, (count, 1, 1))
    seen_position[fixed], seen_velocity[fixed], sigma[fixed] = position[fixed], velocity[fixed], 0.0

    standoffs_m = np.where(fixed | (rng.random(count) < 0.35), 0.0, rng.uniform(8, 35, count))
    bearings = np.exp(1j * rng.uniform(0, 2 * np.pi, count))
    misses_m = rng.normal(
        0, np.where(fixed, 2.5 * limits_m_s * shares[:, 0], rng.choice([0.5, 0.5, 5.0], count))
    )
    away = (standoffs_m + misses_m) * bearings
    start = np.column_stack([away.real, away.imag, rng.normal(0, 1.5, count)])
    flown = slice(_WARM_UP_STEPS, None)
    return {
        "position": position[:, flown],
        "velocity": velocity[:, flown],
        "acceleration": np.gradient(velocity, STEP_S, axis=1)[:, flown],
        "seen_position": seen_position[:, flown],
        "seen_velocity": seen_velocity[:, flown],
        "sigma": sigma[:, flown, None],
        "wind": _wander(rng, rng.uniform(0, 0.35, count), 2.0)[:, flown] * (1, 1, 0.3),
        "start_position": position[:, _WARM_UP_STEPS] + start,
        "start_velocity": velocity[:, _WARM_UP_STEPS] * (rng.random((count, 1)) < 0.8),
        "start_heading_error": rng.normal(0, 1.0, (count, 1)).clip(-3, 3),
        "standoff": standoffs_m[:, None],
        "speed_limit": limits_m_s[:, None],
        "acceleration_limit": rng.uniform(2.0, 4.0, (count, 1)),
        "lag": rng.uniform(0.75, 1.6, (count, 1)),
        "drag": rng.triangular(0.1, 0.4, 1.1, (count, 1)),
        "weather": weather,
        "share": shares,
    }


def _wander(rng: np.random.Generator, deviations: Array, time_s: float) -> Array:
    kept = np.exp(-STEP_S / time_s)
    values = rng.normal(size=(len(deviations), _WARM_UP_STEPS + STEPS, 3))
    for step in range(1, values.shape[1]):
        values[:, step] = kept * values[:, step - 1] + np.sqrt(1 - kept**2) * values[:, step]
    return np.multiply(values, deviations[:, None, None])


def _velocities(rng: np.random.Generator, top_m_s: Array, on_foot: Array) -> Array:
    """Straights, bends, stops and starts over sloping ground."""
    count = len(top_m_s)
    speed, heading = top_m_s * rng.random(count), rng.uniform(0, 2 * np.pi, count)
    wanted, bend = speed.copy(), np.zeros(count)
    slope = rng.normal(0, 0.12, (count, 2)) * (rng.random((count, 1)) < 0.4)
    velocity = np.zeros((count, _WARM_UP_STEPS + STEPS, 3))
    for step in range(velocity.shape[1]):
        change = rng.random((2, count)) < STEP_S / np.array([[15.0], [5.0]])
        wanted = np.where(change[0], top_m_s * rng.uniform(-0.1, 1, count).clip(0), wanted)
        sideways_m_s2 = rng.normal(0, np.where(on_foot, 0.5, 1.1)) * (rng.random(count) < 0.55)
        bend = np.where(change[1], sideways_m_s2, bend)
        speed = speed + np.clip((wanted - speed) / 2, -1.2, 1.2) * STEP_S
        heading = heading + bend / np.maximum(speed, 1.0) * STEP_S
        velocity[:, step, 0], velocity[:, step, 1] = (
            speed * np.cos(heading),
            speed * np.sin(heading),
        )
    velocity[..., 2] = (velocity[..., :2] * slope[:, None]).sum(axis=-1).clip(-1.3, 1.3)
    return velocity


def _tracked(rng: np.random.Generator, truth: Array, on_foot: Array) -> tuple[Array, Array, Array]:
    """The real filter, fed late, noisy, patchy sightings."""
    count, steps = len(truth), _WARM_UP_STEPS + STEPS
    noises_m = np.exp(rng.uniform(np.log(0.08), np.log(0.7), count))
    sightings = truth + _wander(rng, rng.uniform(0, 0.5, count), 4.0) * (1, 1, 0.2)
    sightings += rng.normal(size=truth.shape) * noises_m[:, None, None] * (0.8, 0.8, 0.1)
    periods = rng.choice([1, 2, 5, 10], count, p=(0.6, 0.25, 0.1, 0.05))
    delays = np.where(periods > 2, periods, rng.integers(0, 3, count))
    arrives = rng.random((count, steps)) > rng.uniform(0, 0.35, (count, 1))
    hidden_from = rng.integers(_WARM_UP_STEPS, 3 * steps, (count, 1))
    since = np.arange(steps) - hidden_from
    arrives &= (since < 0) | (since > rng.integers(5, 30, (count, 1)))

    rows = np.zeros(count, ROW)
    speeds_m_s, rows["agility"] = np.where(on_foot[:, None], ON_FOOT, ON_WHEELS).T
    rows["position"], rows["spread"][:, 0] = sightings[:, 0], noises_m**2 + 0.01
    rows["spread"][:, 2], rows["hits"] = speeds_m_s**2, 1
    blank = rows.copy()
    position, velocity, sigma = np.zeros_like(truth), np.zeros_like(truth), np.zeros((count, steps))
    for step in range(1, steps):
        seen = np.flatnonzero(arrives[:, step] & (step % periods == 0))
        fresh = blank[seen]
        fresh["position"], fresh["seen_s"] = sightings[seen, step], step * STEP_S
        continue_tracks(fresh, np.arange(len(seen)), rows[seen], adrift=False)
        rows[seen] = fresh
        # What is seen now is known only after the delay, and predicted that far.
        late = rows.copy()
        late["seen_s"] -= delays * STEP_S
        known = np.arange(count), np.minimum(step + delays, steps - 1)
        position[known], velocity[known] = (
            predicted_positions(late, step * STEP_S),
            rows["velocity"],
        )
        sigma[known] = np.sqrt(predicted_spreads(late, step * STEP_S)[0])
    return position, velocity, sigma
