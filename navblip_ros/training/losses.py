"""The detection, consistency and prior terms. The adversary has a file of its own."""

import torch
from torch import Tensor
from torch.nn import functional

from navblip_ros.network.outputs import DenseOutputs
from navblip_ros.training.batch import Batch

_BOX_WEIGHT = 2.0
_REACH_CELLS = 3
_AROUND_SHARE = 0.35  # of the box loss
# Cells this fine overlap one object several times, and all may answer for it: the larger it is the
# more of them, or its score would be shared out among cells that look alike.
_FINE_STRIDE_PX, _CELLS_PER_OBJECT = 8, (4, 12)


def detection_losses(
    outputs: DenseOutputs, batch: Batch, class_scores: Tensor
) -> tuple[Tensor, Tensor]:
    """Quality focal loss on the scores, and generalised IoU loss on the boxes.

    Each object picks the nearby cells that answer for it best, and their scores are taught to
    equal their boxes' IoU. Fine cells around those learn its box too, since any may be the peak.
    Row c of `class_scores` is what class c should score on each query.
    """
    logits = outputs.logits.float()
    count, cells, queries = logits.shape
    height_px, width_px = batch.image_bgr.shape[1:3]
    stride_px = round((height_px * width_px / cells) ** 0.5)
    grid = height_px // stride_px, width_px // stride_px
    boxes = outputs.boxes_xyxy.float().flatten(0, 1)
    near, closeness = _cells_near(batch, grid, stride_px)
    overlap, generalised = _overlaps(boxes[near], batch.boxes_xyxy[:, None])
    with torch.no_grad():
        scores = logits.flatten(0, 1)[near, batch.classes[:, None]].sigmoid()
        merit = closeness * (overlap + 0.05).square() * scores.sqrt()
        won = _best_cells(merit, batch.boxes_xyxy, stride_px) & _first_claim(near, merit)
        objects, chosen = won.nonzero()[:, 0], near[won]
        quality = overlap[won].clamp(min=0.1)
        around = closeness * _first_claim(near, closeness)
        share = _AROUND_SHARE if stride_px <= _FINE_STRIDE_PX else 0.0
        pulls = share * _CELLS_PER_OBJECT[0] * around / closeness.sum(dim=1, keepdim=True)
        pulls[won] += (1 - share) * quality
        weights = _background_weights(batch, grid, stride_px, class_scores).reshape(-1, queries)
    targets = torch.zeros_like(weights)
    targets[chosen] = class_scores[batch.classes[objects]] * quality[:, None]
    # An object is of no unrelated class, whatever its source leaves unlabelled.
    narrower = class_scores.T[batch.classes[objects]] > 0
    weights[chosen] = torch.where(narrower & (targets[chosen] == 0), weights[chosen], 1.0)
    logits = logits.flatten(0, 1)
    errors = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    focal = errors * (logits.sigmoid() - targets).square() * weights
    total = quality.sum().clamp(min=count)
    return focal.sum() / total, _BOX_WEIGHT * ((1 - generalised) * pulls).sum() / total


def _cells_near(batch: Batch, grid: tuple[int, int], stride_px: int) -> tuple[Tensor, Tensor]:
    """Each object's cells, counted through the whole batch, and how central each is, 0 to 1."""
    truth = batch.boxes_xyxy
    centres = (truth[:, :2] + truth[:, 2:]) / 2 / stride_px
    reach = torch.arange(-_REACH_CELLS, _REACH_CELLS + 1, device=truth.device)
    near_xy = centres.long()[:, None] + torch.cartesian_prod(reach, reach)
    inside = ((near_xy >= 0) & (near_xy < near_xy.new_tensor(grid[::-1]))).all(dim=2)
    near = (batch.owners[:, None] * grid[0] + near_xy[..., 1]) * grid[1] + near_xy[..., 0]
    spread = ((truth[:, 2:] - truth[:, :2]) / (4 * stride_px)).clamp(min=0.7)
    distance = ((near_xy + 0.5 - centres[:, None]) / spread[:, None]).square().sum(dim=2)
    return near * inside, (-distance / 2).exp() * inside


def _best_cells(merit: Tensor, boxes_xyxy: Tensor, stride_px: int) -> Tensor:
    sides = (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(dim=1, keepdim=True).sqrt() / stride_px
    wanted = sides.round().clamp(*_CELLS_PER_OBJECT) if stride_px <= _FINE_STRIDE_PX else 1
    ranks = merit.argsort(dim=1, descending=True).argsort(dim=1)
    return (ranks < wanted) & (merit > 0.05 * merit.amax(dim=1, keepdim=True))


def _first_claim(cells: Tensor, claims: Tensor) -> Tensor:
    """Whether no other object has a stronger claim on the same cell."""
    distinct, places = cells.unique(return_inverse=True)
    best = claims.new_zeros(len(distinct))
    return claims >= best.scatter_reduce(0, places.flatten(), claims.flatten(), "amax")[places]


def _background_weights(
    batch: Batch, grid: tuple[int, int], stride_px: int, class_scores: Tensor
) -> Tensor:
    """(B, h, w, Q): how much a cell is punished for a score with no object behind it."""
    weights = batch.background[:, None, None].repeat(1, *grid, 1)
    # The last row serves regions that hide every class, whose index is -1.
    related = (class_scores + class_scores.T) > 0
    spared = torch.cat([related, torch.ones_like(related[:1])])
    for owner, left, top, right, bottom, hidden in batch.ignored.tolist():
        rows = slice(top // stride_px, bottom // stride_px + 1)
        weights[owner, rows, left // stride_px : right // stride_px + 1] *= ~spared[hidden]
    return weights


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU."""
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    shared = (low[..., 2:] - high[..., :2]).clamp(min=0).prod(dim=-1)
    hull = (high[..., 2:] - low[..., :2]).prod(dim=-1)
    areas = [(box[..., 2:] - box[..., :2]).prod(dim=-1) for box in (first, second)]
    union = areas[0] + areas[1] - shared
    return shared / union, shared / union - (hull - union) / hull


def consistency_loss(features: Tensor, twins: int) -> Tensor:
    """The last `twins` crops of a batch are its first ones under other weather."""
    first, second = features[:twins].float(), features[len(features) - twins :].float()
    return (1 - functional.cosine_similarity(first, second, dim=1)).mean()


def prior_loss(adjustment: Tensor) -> Tensor:
    return adjustment.float().square().mean()
