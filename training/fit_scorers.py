"""Fit the two perceptrons that go with the exported network: of levels, and of candidates.

python -m training.fit_scorers --data FOLDER --images 600
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy.special import expit

from topotrace.candidates import scoring
from topotrace.candidates.sources import LEVEL_SET
from topotrace.candidates.table import CandidateTable
from topotrace.evidence.evidence import ObjectPrior
from topotrace.evidence.generalist import scale
from topotrace.evidence.generalist.layers import DEPTH, FILLED, QUALITY
from topotrace.evidence.generalist.source import Generalist
from topotrace.evidence.generalist.weights import FOLDER
from topotrace.imaging.grid import Grid
from topotrace.imaging.looks import Sought
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import AUTOMATIC
from topotrace.learning.flooding import best_overlaps, flood
from topotrace.parameters import ProposeSettings
from topotrace.segmentation.decoders import EvidenceDecoder
from training import acquisition, layouts
from training.fields import blur, log_uniform
from training.samples import RealSamples, generate_scene, resize, resize_labels

_MAX_SIDE = 400
_MAX_CANDIDATES = 250  # of one image, so that crowds do not outweigh single objects
_MIN_QUALITY = 0.42
_RIGHT_IOU, _IOU_SOFTNESS = 0.55, 0.05


def labelled_images(
    rng: Generator, real: RealSamples | None, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield whole images with their filled objects: real, generated, and a few empty."""
    for _ in range(count):
        side, kind = int(log_uniform(rng, 128, 340)), rng.random()
        if kind < 0.12:
            yield acquisition.empty_field(rng, side), np.zeros((side, side), int)
        elif kind < 0.6 or real is None:
            radius = log_uniform(rng, 2, 0.3 * side)
            scene = generate_scene(rng, side, radius)
            if radius < 12 and rng.random() < 0.15:
                yield _with_large_object(rng, scene.image, scene.labels)
            else:
                yield scene.image, scene.labels
        elif not (image := real.choose(rng)).partly_labelled:
            shape = np.array(image.labels.shape)
            zoom = max(log_uniform(rng, 0.5, 1.1) * min(512 / shape.max(), 1), 3 / image.radius)
            height, width = (zoom * shape).astype(int).tolist()
            window = np.s_[:_MAX_SIDE, :_MAX_SIDE]
            size = width, height
            yield resize(image.values, size)[window], resize_labels(image.labels, size)[window]


def _with_large_object(
    rng: Generator, image: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lay one far larger object over a crowd, which must not be overlooked for it."""
    side = len(labels)
    mask = layouts.single(rng, side, rng.uniform(0.1, 0.22) * side, "blob") > 0
    shade = np.median(image, axis=(0, 1)) + rng.choice([-1, 1]) * rng.uniform(0.4, 2) * np.ptp(
        image
    )
    opacity = blur(mask, 1)[..., None]
    painted = image + opacity * (shade - image + rng.normal(0, 0.1 * image.std(), image.shape))
    return painted.astype(np.float32), np.where(mask, labels.max() + 1, labels)


def level_f1(maps: np.ndarray, level: int, labels: np.ndarray) -> float:
    """Return the F1 of one level's objects. If there are no true ones, fewer found is better."""
    found = flood(expit(maps[..., DEPTH]), maps[..., FILLED] > 0)
    areas = np.maximum(np.bincount(found.ravel()), 1)
    is_kept = np.bincount(found.ravel(), expit(maps[..., QUALITY]).ravel()) / areas > _MIN_QUALITY
    is_kept &= areas > 8
    is_kept[0] = False
    found = found.repeat(2**level, 0).repeat(2**level, 1)[: labels.shape[0], : labels.shape[1]]
    if not (true := len(np.unique(labels[labels > 0]))):
        return 0.2 * (not is_kept.any())
    overlaps = best_overlaps(found, labels)[0]
    right = expit((overlaps[is_kept[: len(overlaps)]] - _RIGHT_IOU) / _IOU_SOFTNESS)
    return float(2 * right.sum() / (is_kept.sum() + true))


def candidate_rows(
    rng: Generator, image: NormalisedImage, network: Generalist, radius: float, labels: np.ndarray
) -> np.ndarray:
    """Return the features of an image's basins, and then each one's best IoU."""
    evidence, prior = network.evidence(image, radius), ObjectPrior(radius)
    sought, settings = Sought(image, "auto", 0), ProposeSettings()
    decoder = EvidenceDecoder(sought, settings, evidence, prior)
    grid, found = decoder.grid, decoder.leading.find_masks(decoder.grid)
    rows = np.flatnonzero(found.persistence > (decoder.settings.threshold or 0))
    table = CandidateTable.measure(grid, found, [np.sort(rng.permutation(rows)[:_MAX_CANDIDATES])])
    assert not table.source_feature(LEVEL_SET).any()
    padded = np.pad(labels, (0, grid.factor), "edge")
    truth = padded[grid.factor // 2 :: grid.factor, grid.factor // 2 :: grid.factor]
    areas, overlaps = np.bincount(truth.ravel(), minlength=2), []
    for index, (top, left, bottom, right) in enumerate(table.properties.box):
        mask = table.cropped_mask(index)[1:-1, 1:-1] > 0
        shared = np.bincount(truth[top:bottom, left:right][mask], minlength=len(areas))
        overlaps.append((shared / (areas + mask.sum() - shared))[1:].max())
    quality = evidence.grid.resample(evidence.quality, Grid.covering(image.shape, grid.factor))
    return np.column_stack([scoring.features(table, decoder.radius, quality), overlaps])


def collect(data: Path | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of features for levels and for candidates. Each ends with its target."""
    rng, levels, candidates = np.random.default_rng(0), [], []
    for pixels, labels in labelled_images(rng, RealSamples(data) if data else None, count):
        settings = AUTOMATIC.replace(padding="none")
        image, network = NormalisedImage(pixels, pixels.shape[2] == 3, settings), Generalist()
        summaries = network.summaries(image)
        scores = [level_f1(network.whole_levels[level], level, labels) for level in summaries]
        levels.append(np.column_stack([scale.level_features(summaries), scores]))
        # In use the size is sometimes wrong, and the scorer must reject what is then found.
        level = rng.integers(len(scores)) if rng.random() < 0.15 else int(np.argmax(scores))
        level = level if labels.any() else rng.choice(np.flatnonzero(scores == np.min(scores)))
        radius = scale.radius_at(summaries, int(level))
        candidates.append(candidate_rows(rng, image, network, radius, labels))
    rows = np.concatenate(candidates)
    rows[:, -1] = expit((rows[:, -1] - _RIGHT_IOU) / _IOU_SOFTNESS)
    return np.concatenate(levels), rows


def fit(name: str, rows: np.ndarray, units: int, decay: float) -> None:
    """Fit a perceptron to the last column by cross-entropy, and write it into the package."""
    torch.manual_seed(0)
    mean, deviation = rows[:, :-1].mean(0), rows[:, :-1].std(0) + 1e-3
    inputs = torch.tensor((rows[:, :-1] - mean) / deviation).float()
    targets = torch.tensor(rows[:, -1:]).float()
    hidden, output = torch.nn.Linear(len(mean), units), torch.nn.Linear(units, 1)
    optimiser = torch.optim.Adam([*hidden.parameters(), *output.parameters()], weight_decay=decay)
    for rate in np.linspace(0.02, 0, 1500):
        batch = torch.randint(len(rows), (1024,))
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        logits = output(hidden(inputs[batch]).tanh())
        torch.nn.functional.binary_cross_entropy_with_logits(logits, targets[batch]).backward()
        optimiser.step()
    weights = hidden.weight.detach().numpy().T / deviation[:, None]
    np.savez(
        FOLDER / f"{name}.npz",
        hidden=weights.astype(np.float32),
        hidden_bias=(hidden.bias.detach().numpy() - mean @ weights).astype(np.float32),
        output=output.weight.detach().numpy()[0],
        output_bias=output.bias.detach().numpy(),
    )


def fit_both(levels: np.ndarray, candidates: np.ndarray) -> None:
    fit("level_scorer", levels, units=24, decay=1e-3)
    fit("candidate_scorer", candidates, units=24, decay=2e-4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--images", type=int, default=600)
    arguments = parser.parse_args()
    fit_both(*collect(arguments.data, arguments.images))
