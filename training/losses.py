"""The loss of the network's maps, and of its estimate of how right its own objects are."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from topotrace.evidence.generalist.layers import (
    DEPTH,
    EDGE,
    FILLED,
    LOG_RADIUS,
    QUALITY,
    USUAL_LOG_RADIUS,
)
from topotrace.learning.flooding import flood, quality_targets
from training import targets as truth


def _quality_targets(maps: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Decode the maps, and return each pixel's object's IoU and its weight in the loss."""
    chances = maps.detach()[:, : EDGE + 1].sigmoid().numpy()
    overlaps, weights = [], []
    for each, true in zip(chances, labels.numpy().astype(int), strict=True):
        found = flood(0.6 * each[DEPTH] + 0.4 * (each[FILLED] - each[EDGE]), each[FILLED] > 0.45)
        overlap, weight = quality_targets(found, true)
        overlaps.append(overlap)
        weights.append(weight)
    return torch.tensor(np.array(overlaps, np.float32)), torch.tensor(np.array(weights, np.float32))


def loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Compare (N, MAPS, H, W) maps with the targets of `make_targets`."""
    entropy = functional.binary_cross_entropy_with_logits
    filled, edge, weight = (targets[:, each] for each in (truth.FILLED, truth.EDGE, truth.WEIGHT))
    errors = entropy(maps[:, : EDGE + 1], targets[:, : EDGE + 1], reduction="none")
    shape = (
        0.5 * (errors[:, 0] + errors[:, FILLED])
        + (2.5 + 2 * edge) * errors[:, DEPTH]
        + errors[:, EDGE]
    )
    size = functional.smooth_l1_loss(
        maps[:, LOG_RADIUS] + USUAL_LOG_RADIUS,
        targets[:, truth.LOG_RADIUS],
        reduction="none",
        beta=0.3,
    )
    overlaps, counted = _quality_targets(maps, targets[:, truth.LABELS])
    quality = entropy(maps[:, QUALITY], overlaps, reduction="none") * counted
    is_labelled = (weight > 0.07).float()
    return (weight * shape + 0.2 * filled * size + 0.6 * is_labelled * quality).mean()
