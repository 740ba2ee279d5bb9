"""Floors on the accuracy of the default settings, so that no change lowers it unnoticed.

The real images are read from `../shared/data`, and those tests are skipped where it is absent.
"""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
from scenes import disc, iou, smooth_noise
from scipy import ndimage as ndi

import topotrace as tt

DATA = Path(__file__).parents[2] / "shared/data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="The labelled images are absent.")


def f1(regions, truth):
    found = tt.to_labels(regions, truth.shape)
    shared = np.zeros((found.max() + 1, int(truth.max()) + 1))
    np.add.at(shared, (found, truth), 1)
    sizes, true_sizes = shared.sum(1), shared.sum(0)
    matches = (3 * shared > sizes[:, None] + true_sizes)[1:, 1:].sum()
    return 2 * matches / (np.count_nonzero(sizes[1:]) + np.count_nonzero(true_sizes[1:]))


def labelled(kind):
    for path in sorted((DATA / kind / "train/images").iterdir()):
        (truth,) = (DATA / kind / "train/truth").glob(f"{path.stem}.*")
        yield iio.imread(path), iio.imread(truth)


def crowd(seed, radius):
    """Textured discs of varied size and brightness, some of which touch."""
    rng, shape = np.random.default_rng(seed), (18 * radius,) * 2
    truth, image = np.zeros(shape, int), np.zeros(shape)
    for label, centre in enumerate(rng.uniform(radius, 17 * radius, (60, 2)), 1):
        mask = disc(shape, centre, radius * rng.uniform(0.8, 1.2)) > 0.5
        if np.mean(truth[mask] > 0) < 0.03:
            truth[mask], image[mask] = label, rng.uniform(0.6, 1)
    image *= 1 + 0.08 * smooth_noise(rng, shape, 2)
    return ndi.gaussian_filter(image, 1) + rng.normal(0, 0.05, shape), truth


@pytest.mark.parametrize("radius", [6, 12, 24])
def test_generated_crowds_are_found_untrained(radius):
    scenes = [crowd(seed, radius) for seed in range(2)]
    assert np.mean([f1(tt.segment(image), truth) for image, truth in scenes]) > 0.9


@needs_data
@pytest.mark.parametrize(
    ("kind", "floor"),
    [
        ("nuclei", 0.88),
        ("histology", 0.69),
        ("blood", 0.89),
        ("particles", 0.86),
        ("neurons", 0.55),
        ("bacteria", 0.73),
    ],
)
def test_real_crowds_are_found_untrained(kind, floor):
    assert np.mean([f1(tt.segment(image), truth) for image, truth in labelled(kind)]) > floor


@needs_data
def test_real_lesions_are_found_untrained():
    overlaps = [
        iou(tt.to_labels(tt.segment(image, count=1), truth.shape) > 0, truth > 0)
        for image, truth in labelled("lesions")
    ]
    assert np.mean(overlaps) > 0.85
