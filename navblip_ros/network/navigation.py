"""The navigation head.

One small network reads only lengths and angles, and gives the weight of each observed vector in
the level setpoint. So the head flies alike in every direction, is still when there is nothing to
do, and always turns toward its goal. A second reads the scene vector and the metadata, and gives
the share of the speed limit that is safe.
"""

import torch
from torch import Tensor, nn

from navblip_ros.flight import head
from navblip_ros.metadata import METADATA_SIZE, SCENE_FIELDS

_VECTORS = 5
_FAR_M = 20.0
_FEATURES = 10


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(width, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    hidden = [nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()]
    return nn.Sequential(*hidden, last)


def length(vectors: Tensor) -> Tensor:
    return ((vectors * vectors).sum(-1, keepdim=True) + 1e-6).sqrt()


def shortened(vectors: Tensor, limit: Tensor | float) -> Tensor:
    return vectors * (limit / length(vectors)).clamp(max=1.0)


class NavigationHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weights = _mlp(_FEATURES, 48, _VECTORS + 1)
        # Constant, so that no level state, such as being held up by a slope, stops the climb.
        self.vertical = nn.Parameter(torch.tensor([0.8, 1.0, 0.0, 0.0, 0.0]))
        self.weather = _mlp(len(SCENE_FIELDS) + METADATA_SIZE, 32, 1)

    def forward(self, observation: Tensor) -> Tensor:
        return self.steer(observation, self.caution(observation))

    def caution(self, observation: Tensor) -> Tensor:
        scene = 4 * observation[:, head.SCENE].clamp(0.0, 1.0) - 2
        inputs = torch.cat([scene, observation[:, head.METADATA]], dim=1)
        return torch.sigmoid(3 * self.weather(inputs) + 2)

    def steer(self, observation: Tensor, caution: Tensor) -> Tensor:
        vectors = observation[:, head.VECTORS].reshape(-1, _VECTORS, 3)
        offset, goal, recent, own, asked = vectors.unbind(1)
        offset = torch.cat([shortened(offset[:, :2], _FAR_M), offset[:, 2:].clamp(-5, 5)], dim=1)
        terms = torch.stack([offset, goal, goal - recent, goal - own, asked - own], dim=1)
        heading_error, sigma, limit = observation[
            :, head.HEADING_ERROR : head.SPEED_LIMIT + 1
        ].split(1, 1)

        lengths = length(terms[..., :2])[..., 0]
        toward = offset[:, :2] / (lengths[:, :1] + 1)
        closing = (terms[:, 1:4:2, :2] * toward[:, None]).sum(-1)
        features = [torch.log1p(lengths), closing / 4]
        features += [torch.log1p(sigma), limit / 8 - 1, heading_error.abs()]
        level, turn = self.weights(torch.cat(features, dim=1)).split(_VECTORS, dim=1)

        velocity = shortened((level[..., None] * terms[..., :2]).sum(1), limit * caution)
        down = (self.vertical * terms[..., 2]).sum(1, keepdim=True)
        return torch.cat([velocity, down, nn.functional.softplus(turn + 1) * heading_error], dim=1)
