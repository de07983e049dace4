"""Fly a batch of episodes with the head in the loop, in torch, so that gradients pass through."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from navblip_ros.flight.head import ASKED_S, RECENT_S
from navblip_ros.network.navigation import NavigationHead, length, shortened
from navblip_ros.sim.vehicle import CLIMB_LAG_S, DELAY_S, TILT_LAG_S, TRIM_S, VELOCITY_GAIN_1_S
from navblip_ros.training.navigation_episodes import STEP_S, STEPS

_LEVEL = torch.tensor([1.0, 1.0, 0.0])
_BRAKING_M_S2 = 1.5
_MAX_YAW_RATE_RAD_S = math.radians(60)


def expert(
    offset: Tensor,
    goal_velocity: Tensor,
    goal_acceleration: Tensor,
    velocity: Tensor,
    heading_error: Tensor,
    lag: Tensor,
    speed_limit: Tensor,
) -> Tensor:
    """The command of one who knows the truth: the target's every move and the aircraft's lag."""
    distance = length(offset[:, :2])
    approach = torch.minimum(0.7 / lag * distance, (2 * _BRAKING_M_S2 * distance).sqrt())
    wanted = goal_velocity[:, :2] + offset[:, :2] / distance * approach
    level = wanted + 0.5 * (wanted - velocity[:, :2]) + lag * goal_acceleration[:, :2]
    down = (goal_velocity[:, 2:] + offset[:, 2:].clamp(-5, 5)).clamp(-4, 4)
    turn = (2.0 * heading_error).clamp(-1.5, 1.5)
    return torch.cat([shortened(level, speed_limit), down, turn], dim=1)


def _goal(
    target: Tensor, motion: Tensor, position: Tensor, standoff: Tensor
) -> tuple[Tensor, Tensor]:
    """The station's offset, and the part of the target's motion to match, as `Follow` has them."""
    away = target - position
    toward = away * _LEVEL / length(away[:, :2]).clamp(min=1.0)
    sideways = motion * _LEVEL - (motion * toward).sum(-1, keepdim=True) * toward
    return away - standoff * toward, motion - (standoff > 0) * sideways


def rollout(head: NavigationHead, episodes: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The mean losses: distance from the expert's commands, from the true goal, and roughness."""
    lag, limit, standoff = episodes["lag"], episodes["speed_limit"], episodes["standoff"]
    position, velocity = episodes["start_position"], episodes["start_velocity"]
    heading_error, weather = episodes["start_heading_error"], episodes["weather"]
    previous = asked = delayed = velocity
    thrust, trim = torch.zeros_like(velocity), episodes["drag"] * velocity
    seen = episodes["seen_position"][:, 0], episodes["seen_velocity"][:, 0]
    _, recent = _goal(*seen, position, standoff)
    delay_share = (STEP_S / (STEP_S / 2 + DELAY_S * lag)).clamp(max=1.0)
    tilt_share = 1 - torch.exp(-STEP_S / (TILT_LAG_S * lag))
    climb_share = 1 - torch.exp(-STEP_S / (CLIMB_LAG_S * lag))
    actions, lessons, misses, changes = [], [], [], []
    for step in range(STEPS):
        seen = episodes["seen_position"][:, step], episodes["seen_velocity"][:, step]
        seen_offset, seen_velocity = _goal(*seen, position, standoff)
        recent = recent + (1 - math.exp(-STEP_S / RECENT_S)) * (seen_velocity - recent)
        asked = asked + (1 - math.exp(-STEP_S / ASKED_S)) * (previous - asked)
        scalars = [heading_error, episodes["sigma"][:, step], limit]
        parts = [seen_offset, seen_velocity, recent, velocity, asked, *scalars, weather]
        # The expert's share, or tracking error would teach the head to hurry through fog.
        action = head.steer(torch.cat(parts, dim=1), episodes["share"])
        true_motion = torch.stack(
            [episodes[name][:, step] for name in ("velocity", "acceleration")]
        )
        miss, truth = _goal(episodes["position"][:, step], true_motion, position, standoff)
        with torch.no_grad():
            lessons.append(
                expert(
                    miss,
                    truth[0],
                    truth[1],
                    velocity,
                    heading_error,
                    lag,
                    limit * episodes["share"],
                )
            )

        wish = torch.cat([action[:, :2], action[:, 2:3].clamp(-2.5, 1.5)], dim=1)
        change = shortened(wish - previous, episodes["acceleration_limit"] * STEP_S)
        actions.append(action)
        misses.append(miss)
        changes.append(wish - previous)
        previous = previous + change
        delayed = delayed + delay_share * (previous - delayed)
        short = delayed + episodes["wind"][:, step] - velocity
        thrust = thrust + tilt_share * (short * VELOCITY_GAIN_1_S / lag - thrust)
        trim = trim + STEP_S / TRIM_S * thrust
        acceleration = thrust + trim - episodes["drag"] * velocity
        velocity = velocity + acceleration * STEP_S * _LEVEL + climb_share * short * (1 - _LEVEL)
        position = position + velocity * STEP_S
        turn = action[:, 3:].detach().clamp(-_MAX_YAW_RATE_RAD_S, _MAX_YAW_RATE_RAD_S)
        heading_error = heading_error - turn * STEP_S + 0.03 * torch.randn_like(turn)

    distances = length(torch.stack(misses))
    return {
        "imitation": (torch.stack(actions) - torch.stack(lessons)).square().mean(),
        "tracking": smooth_l1_loss(distances, torch.zeros_like(distances), beta=2.0),
        "roughness": smooth_l1_loss(
            torch.stack(changes), torch.zeros(STEPS, len(lag), 3), beta=0.5
        ),
    }
