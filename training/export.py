"""Write a checkpoint as the plain arrays that the package ships.

python -m training.export CHECKPOINT
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from topotrace.evidence.generalist.weights import FOLDER
from training.network import Network


def _matrix(weights: Tensor, bias: Tensor) -> Tensor:
    """Lay a convolution out as the package's kernels take it: taps, then inputs, then the bias."""
    return torch.cat([weights.permute(2, 3, 1, 0).flatten(0, 2), bias[None]])


def _by_pixel(weights: Tensor, axis: int) -> Tensor:
    """Reorder an axis of folded blocks from torch's planes-first order to pixels first."""
    return weights.unflatten(axis, (-1, 4)).transpose(axis, axis + 1).flatten(axis, axis + 1)


@torch.no_grad()
def plain_arrays(network: Network) -> dict[str, np.ndarray]:
    """Return the weights with the batch normalisation folded into the convolutions."""
    arrays = {}
    for name, module in network.named_modules():
        if isinstance(module, nn.Sequential) and isinstance(module[0], nn.Conv2d):
            norm = module[1]
            assert isinstance(norm, nn.BatchNorm2d)
            assert norm.running_var is not None and norm.running_mean is not None
            scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
            weights = module[0].weight * scale[:, None, None, None]
            weights = _by_pixel(weights, 1) if name == "first" else weights
            arrays[name] = _matrix(weights, norm.bias - scale * norm.running_mean)
    for name, weights in network.named_parameters():
        if name.startswith(("hints", "narrow")):
            arrays[name.removesuffix(".weight")] = weights.flatten(1).T
    assert network.last.bias is not None
    arrays["last"] = _matrix(_by_pixel(network.last.weight, 0), _by_pixel(network.last.bias, 0))
    return {name: each.contiguous().numpy().copy() for name, each in arrays.items()}


def export(checkpoint: Path, folder: Path = FOLDER) -> None:
    """Write the running average of a checkpoint's weights, in half precision."""
    trained = Network()
    trained.load_state_dict(torch.load(checkpoint, weights_only=True)["average"])
    halves: dict[str, Any] = {n: a.astype(np.float16) for n, a in plain_arrays(trained).items()}
    np.savez_compressed(folder / "network.npz", **halves)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
