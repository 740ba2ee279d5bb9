"""Pre-train the generalist, or go on from a checkpoint.

    python -m training.pretrain CHECKPOINT --data FOLDER --steps 20000 --rates 0.012 0.012

Without `--data` it learns from generated scenes alone.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from training.losses import loss
from training.network import Network
from training.samples import SIDE, RealSamples, Sample, generated_sample

_CROP = 112
_BATCH = 10
_POOL = 2500
_USES = 5  # of each sample, on average, since drawing one costs as much as learning from it
_WARM_UP_STEPS = 100
_SAVE_EVERY = 500
_AVERAGE_EVERY, _AVERAGE_RATE = 10, 0.03


class Pool:
    """The latest samples of a source, of which each is used several times, turned and flipped."""

    def __init__(self, rng: Generator, source: Callable[[Generator], Sample]) -> None:
        self._rng, self._source = rng, source
        self._samples = [source(rng) for _ in range(200)]

    def crop(self) -> tuple[np.ndarray, np.ndarray, float]:
        rng = self._rng
        if rng.random() < (1 / _USES if len(self._samples) > _POOL // 4 else 0.5):
            self._samples = [*self._samples[-_POOL:], self._source(rng)]
        sample = self._samples[rng.integers(len(self._samples))]
        row, column = rng.integers(SIDE - _CROP + 1, size=2)
        turns, flip = int(rng.integers(4)), rng.choice([-1, 1])
        planes, targets = (
            np.rot90(each[row : row + _CROP, column : column + _CROP], turns)[::flip]
            for each in (sample.planes, sample.targets)
        )
        if sample.invertible and rng.random() < 0.5:
            planes = -planes[..., [0, 1, 3, 2]]
        return planes, targets, sample.radius


def next_batch(pools: list[Pool]) -> tuple[Tensor, Tensor, Tensor]:
    planes, targets, radii = zip(
        *(pools[i % len(pools)].crop() for i in range(_BATCH)), strict=True
    )
    return (
        torch.from_numpy(np.stack(planes)).permute(0, 3, 1, 2).bfloat16(),
        torch.from_numpy(np.stack(targets)).permute(0, 3, 1, 2).contiguous().float(),
        torch.tensor(radii, dtype=torch.float32),
    )


class Optimiser:
    """Muon (Jordan et al. 2024) for the hidden convolutions, and Adam for the other weights."""

    def __init__(self, network: Network) -> None:
        named = dict(network.named_parameters())
        hidden = {name for name, each in named.items() if each.ndim == 4 and "last" not in name}
        self._hidden = [each for name, each in named.items() if name in hidden]
        self._momenta = [torch.zeros_like(each) for each in self._hidden]
        others = [each for name, each in named.items() if name not in hidden]
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = 0.15 * rate
        self._adam.step()
        for weights, momentum in zip(self._hidden, self._momenta, strict=True):
            assert weights.grad is not None
            update = weights.grad.lerp(momentum.lerp_(weights.grad, 0.1), 0.9).permute(0, 2, 3, 1)
            matrix = (update / (update.norm() + 1e-9)).bfloat16().flatten(1)
            for _ in range(4):  # Newton-Schulz iterations towards the nearest orthogonal matrix
                gram = matrix @ matrix.T
                factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
            weights.mul_(1 - 0.02 * rate).sub_(
                matrix.view(update.shape).permute(0, 3, 1, 2), alpha=rate
            )


def train_step(
    network: Network, optimiser: Optimiser, batch: tuple[Tensor, Tensor, Tensor], rate: float
) -> float:
    """Learn from one batch, and return its loss before the step."""
    planes, targets, radii = batch
    network.zero_grad()
    with torch.autocast("cpu", torch.bfloat16):
        maps = network(planes, radii)
    error = loss(maps, targets)
    error.backward()
    optimiser.step(rate)
    return error.item()


def pretrain(path: Path, data: Path | None, steps: int, rates: tuple[float, float]) -> None:
    """Train for some steps, at a learning rate that goes linearly from one value to another.

    The checkpoint holds the weights, their running average, and the steps and seconds so far.
    """
    started = time.process_time()
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    network, average, done, seconds = Network(), Network(), 0, 0.0
    if path.exists():
        saved = torch.load(path, weights_only=True)
        network.load_state_dict(saved["weights"])
        average.load_state_dict(saved["average"])
        done, seconds = saved["steps"], saved["seconds"]
    rng = np.random.default_rng(done)
    pools = [Pool(rng, generated_sample)] + ([Pool(rng, RealSamples(data))] if data else [])
    optimiser, losses = Optimiser(network), []
    for step in range(1, steps + 1):
        rate = min(step / _WARM_UP_STEPS, 1) * float(np.interp(step, [0, steps], rates))
        losses.append(train_step(network, optimiser, next_batch(pools), rate))
        if step % _AVERAGE_EVERY == 0:
            share = max(_AVERAGE_RATE, 3 * _AVERAGE_EVERY / (done + step + 2 * _AVERAGE_EVERY))
            for mean, latest in zip(
                average.state_dict().values(), network.state_dict().values(), strict=True
            ):
                if mean.is_floating_point():
                    mean.lerp_(latest, share)
        if step % _SAVE_EVERY == 0 or step == steps:
            elapsed = time.process_time() - started
            progress = {"steps": done + step, "seconds": round(seconds + elapsed)}
            state = {"weights": network.state_dict(), "average": average.state_dict()}
            torch.save(state | progress, path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
            print(progress, f"loss {np.mean(losses[-_SAVE_EVERY:]):.4f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--rates", type=float, nargs=2, required=True)
    arguments = parser.parse_args()
    pretrain(arguments.checkpoint, arguments.data, arguments.steps, tuple(arguments.rates))
