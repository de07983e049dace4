"""Train the navigation head: in closed loop against an expert, and on pilots' recorded flights."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from navblip_ros.errors import InputError
from navblip_ros.files import replacing
from navblip_ros.flight.head import OBSERVATION_SIZE, SCENE
from navblip_ros.model.manifest import NAVIGATION
from navblip_ros.network.graphs import to_onnx
from navblip_ros.network.navigation import NavigationHead
from navblip_ros.schema import Schema, checked, setting
from navblip_ros.training.config import expanded
from navblip_ros.training.navigation_bags import read_flights
from navblip_ros.training.navigation_episodes import draw_episodes, draw_weather
from navblip_ros.training.navigation_rollout import rollout

FORMAT_VERSION = "1"
CHECKPOINT = "navigation-checkpoint.safetensors"
_SAVE_EVERY = 25
_WEATHER_BATCH, _WEATHER_ROUNDS = 256, 8
_DIVERGED = 1.5  # times the least loss of the run

_Pools = dict[str, dict[str, Tensor]]


class NavigationConfig(Schema):
    output: str = setting(..., "The folder for navigation.onnx, the checkpoint and logs")
    seed: int = setting(0, "Fixes the weights' start and every episode", low=0, high=2**32 - 1)
    steps: int = setting(300, "Optimiser steps", low=1)
    episodes: int = setting(8192, "Episodes to draw batches from", low=1, high=100_000)
    batch: int = setting(128, "Episodes flown in a step", low=1, high=4096)
    learning_rate: float = setting(6e-3, "The peak rate of Adam", low=1e-7, high=1)
    imitation_weight: float = setting(0.1, "Squared error against the expert's commands", low=0)
    tracking_weight: float = setting(1.0, "Distance from the true goal", low=0)
    roughness_weight: float = setting(1.0, "Change of the setpoint from tick to tick", low=0)
    bags: list[str] = setting([], "Recordings of a pilot who follows a target")
    bag_parameters: dict[str, Any] = setting({}, "Node parameters to replay them with")
    bag_weight: float = setting(1.0, "Squared error against the pilot's flying", low=0)


class _File(Schema):
    navigation: NavigationConfig


def train_navigation(values: Any, source: Path) -> None:
    config = checked(_File, values, source).navigation
    output = expanded(config.output)
    flights = read_flights([expanded(bag) for bag in config.bags], config.bag_parameters)
    torch.manual_seed(config.seed)
    head = NavigationHead()
    optimiser = torch.optim.Adam(head.parameters(), betas=(0.9, 0.98))
    first_step, least_loss = _resume(output / CHECKPOINT, config, head, optimiser)
    rng = np.random.default_rng(config.seed)
    pools = {
        "episodes": _tensors(draw_episodes(rng, config.episodes)),
        "weather": _tensors(
            dict(zip(("weather", "share"), draw_weather(rng, 20_000), strict=True))
        ),
        "flights": _tensors(flights),
    }
    with SummaryWriter(str(output / "logs"), purge_step=first_step) as log:
        steps = range(first_step, config.steps)
        for step in tqdm(steps, "navigation", config.steps, initial=first_step, disable=None):
            for name, loss in _step(head, optimiser, config, pools, step).items():
                log.add_scalar(f"navigation/{name}", loss, step)
            if (step + 1) % _SAVE_EVERY == 0 or step + 1 == config.steps:
                least_loss = min(least_loss, _test_loss(head, config, pools))
                _save(output / CHECKPOINT, config, head, optimiser, step + 1, least_loss)
    if not (last_loss := _test_loss(head, config, pools)) <= _DIVERGED * least_loss:
        raise InputError(
            f"training diverged, from a loss of {least_loss:.3g} to {last_loss:.3g}, so no head "
            "was written: lower `learning_rate`, and choose another `output`"
        )
    with replacing(output / NAVIGATION) as partial:
        example = torch.zeros(1, OBSERVATION_SIZE)
        onnx.save(to_onnx(head, (example,), ["observation"], ["action"]), partial)
    print(f"Wrote {output / NAVIGATION}; fly it with navigation_model:={output}")


def _step(
    head: NavigationHead,
    optimiser: torch.optim.Optimizer,
    config: NavigationConfig,
    pools: _Pools,
    step: int,
) -> dict[str, float]:
    # Seeded by the step, so that a resumed run is the run that was killed.
    torch.manual_seed(config.seed * 1_000_003 + step)
    schedule = min((step + 1) / 10, 0.51 + 0.49 * math.cos(math.pi * step / config.steps))
    optimiser.param_groups[0]["lr"] = config.learning_rate * schedule
    # The weather network is cheap and learns apart, so it takes several updates to each flight.
    for _ in range(_WEATHER_ROUNDS):
        lesson = _batch(pools["weather"], _WEATHER_BATCH)
        observation = torch.nn.functional.pad(lesson["weather"], (SCENE.start, 0))
        caution_loss = (head.caution(observation) - lesson["share"]).square().mean()
        _descend(head, optimiser, caution_loss)

    total, losses = _flying_losses(head, config, pools)
    _descend(head, optimiser, total)
    return {name: loss.item() for name, loss in (losses | {"caution": caution_loss}).items()}


def _flying_losses(
    head: NavigationHead, config: NavigationConfig, pools: _Pools
) -> tuple[Tensor, dict[str, Tensor]]:
    """Their weighted sum, and each by name."""
    losses = rollout(head, _batch(pools["episodes"], config.batch))
    if pools["flights"]:
        flown = _batch(pools["flights"], 512)
        caution = head.caution(flown["observation"]).detach()
        losses["bag"] = (
            (head.steer(flown["observation"], caution) - flown["action"]).square().mean()
        )
    weighted = [getattr(config, f"{name}_weight") * loss for name, loss in losses.items()]
    return torch.stack(weighted).sum(), losses


@torch.no_grad()
def _test_loss(head: NavigationHead, config: NavigationConfig, pools: _Pools) -> float:
    """On the same episodes for every head."""
    torch.manual_seed(config.seed)
    return _flying_losses(head, config, pools)[0].item()


def _descend(head: NavigationHead, optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0, error_if_nonfinite=True)
    optimiser.step()


def _tensors(arrays: dict[str, Any]) -> dict[str, Tensor]:
    return {name: torch.tensor(array, dtype=torch.float32) for name, array in arrays.items()}


def _batch(pool: dict[str, Tensor], size: int) -> dict[str, Tensor]:
    chosen = torch.randint(len(next(iter(pool.values()))), (size,))
    return {name: values[chosen] for name, values in pool.items()}


def _recipe(config: NavigationConfig) -> str:
    return config.model_dump_json(exclude={"output"})


def _save(
    path: Path,
    config: NavigationConfig,
    head: NavigationHead,
    optimiser: Any,
    step: int,
    least_loss: float,
) -> None:
    tensors = dict(head.state_dict())
    for name, parameter in head.named_parameters():
        tensors |= {f"{name}/{key}": value for key, value in optimiser.state[parameter].items()}
    notes = {"format_version": FORMAT_VERSION, "step": str(step), "recipe": _recipe(config)}
    with replacing(path) as partial:
        save_file(tensors, partial, notes | {"least_loss": str(least_loss)})


def _resume(
    path: Path, config: NavigationConfig, head: NavigationHead, optimiser: Any
) -> tuple[int, float]:
    """Load the checkpoint, if there is one. Gives the next step and the least loss so far."""
    if not path.exists():
        return 0, math.inf
    try:
        with safe_open(path, "pt") as file:
            notes, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
    except SafetensorError as error:
        raise InputError(f"{path}: damaged; delete it to train afresh") from error
    if notes.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path}: format {notes.get('format_version')}; this release reads 1")
    if notes["recipe"] != _recipe(config):
        raise InputError(f"{path}: was trained with other settings; choose another output")
    head.load_state_dict({name: tensors[name] for name in head.state_dict()})
    for name, parameter in head.named_parameters():
        keys = "step", "exp_avg", "exp_avg_sq"
        optimiser.state[parameter] = {key: tensors[f"{name}/{key}"] for key in keys}
    return int(notes["step"]), float(notes.get("least_loss", math.inf))
