"""Tracks at one instant, as arrays, that become `Track` objects only when someone asks."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from navblip_ros.geometry.frames import Array
from navblip_ros.geometry.geodesy import geodetic_from_ned
from navblip_ros.state import GeoPoint, Track

COAST_S = 4.0  # how long an unseen thing is taken to keep moving

ROW = np.dtype(
    [
        ("id", np.int64),
        ("kind", np.int64),
        ("score", float),
        ("hits", np.int64),
        ("misses", np.int64),
        ("born_s", float),
        ("seen_s", float),
        ("sure_s", float),  # when a box that was not faint last showed it
        ("position", float, 3),
        ("velocity", float, 3),
        ("spread", float, 3),  # each level axis: position variance, covariance, velocity variance
        ("slide", float, (2, 2)),  # position and velocity: their change with the camera's delay
        ("agility", float),  # the spectral density of its acceleration
        ("bias", float, (3, 3)),
        ("lift", float),
        ("size", float),
        ("usual_px", float),  # its size in the picture, averaged
        ("tint", float, 3),
        ("nearer", float, 3),  # from the position to where its apparent size puts it
        ("steep", np.int64),  # these four are as last seen, unfiltered
        ("bearing", float),
        ("centre_px", float, 2),
        ("size_px", float),
    ]
)


def predicted_positions(rows: Array, now_s: float) -> Array:
    ahead_s = np.minimum(now_s - rows["seen_s"], COAST_S)
    positions: Array = rows["position"] + rows["velocity"] * ahead_s[:, None]
    return positions


def predicted_spreads(rows: Array, now_s: float) -> tuple[Array, Array, Array]:
    dt = np.minimum(np.abs(now_s - rows["seen_s"]), COAST_S)
    position, both, velocity = rows["spread"].T
    gained = rows["agility"] * dt
    return (
        position + dt * (2 * both + dt * (velocity + gained / 3)),
        both + dt * (velocity + gained / 2),
        velocity + gained,
    )


class Tracks(Sequence[Track]):
    def __init__(
        self, rows: Array, names: Sequence[str], now_s: float, origin: GeoPoint | None
    ) -> None:
        self.rows, self.now_s = rows, now_s
        self._names, self._origin = names, origin
        self.ids, self.scores, self.sizes_m = rows["id"], rows["score"], rows["size"]
        self.velocities_ned_m_s = rows["velocity"]
        self.seen_s = rows["seen_s"]

    @classmethod
    def none(cls) -> "Tracks":
        return cls(np.zeros(0, ROW), (), 0.0, None)

    def only(self, chosen: Array | slice) -> "Tracks":
        return Tracks(self.rows[chosen], self._names, self.now_s, self._origin)

    def labelled(self, wanted: Callable[[str], bool]) -> Array:
        """Which tracks have a wanted label."""
        mask: Array = np.array([wanted(name) for name in self._names], bool)[self.rows["kind"]]
        return mask

    @property
    def confirmed(self) -> Array:
        confirmed: Array = self.ids > 0
        return confirmed

    @cached_property
    def labels(self) -> list[str]:
        return [self._names[kind] for kind in self.rows["kind"].tolist()]

    @cached_property
    def positions_ned_m(self) -> Array:
        return predicted_positions(self.rows, self.now_s)

    @cached_property
    def variances_m2(self) -> Array:
        """Of the position on each level axis, without the errors that all tracks share."""
        return predicted_spreads(self.rows, self.now_s)[0]

    @cached_property
    def covariances_ned_m2(self) -> Array:
        level = np.diag([1.0, 1.0, 0.0])
        covariances: Array = self.rows["bias"] + self.variances_m2[:, None, None] * level
        return covariances

    @cached_property
    def locations_deg(self) -> Array | None:
        if self._origin is None:
            return None
        origin = self._origin.latitude_deg, self._origin.longitude_deg
        return geodetic_from_ned(self.positions_ned_m[:, :2], *origin)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.only(index)
        position = self.positions_ned_m[index]
        location = None
        if self._origin is not None and self.locations_deg is not None:
            latitude_deg, longitude_deg = self.locations_deg[index].tolist()
            altitude_m = self._origin.altitude_amsl_m - float(position[2])
            location = GeoPoint(latitude_deg, longitude_deg, altitude_m)
        return Track(
            int(self.ids[index]),
            self.labels[index],
            float(self.scores[index]),
            position.copy(),  # a view would keep the whole table alive
            self.velocities_ned_m_s[index].copy(),
            self.covariances_ned_m2[index].copy(),
            float(self.sizes_m[index]),
            float(self.seen_s[index]),
            bool(self.ids[index] > 0),
            location,
        )
