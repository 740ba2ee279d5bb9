import imageio.v3 as iio
import numpy as np
import pytest

pytest.importorskip("cv2")

from topotrace.evidence.generalist.inputs import PLANES
from training import samples
from training.targets import DEPTH, EDGE, FILLED, INSIDE, LABELS, LOG_RADIUS, WEIGHT


def test_a_seed_fixes_the_sample():
    for seed in range(8):
        first, again, other = (
            samples.generated_sample(np.random.default_rng(each)) for each in (seed, seed, seed + 8)
        )
        assert np.array_equal(first.planes, again.planes)
        assert np.array_equal(first.targets, again.targets)
        assert first.radius == again.radius
        assert not np.array_equal(first.planes, other.planes)


def test_generated_samples_are_finite_and_their_targets_agree():
    rng = np.random.default_rng(0)
    drawn = [samples.generated_sample(rng) for _ in range(150)]
    for sample in drawn:
        targets = sample.targets
        assert sample.planes.shape == (samples.SIDE, samples.SIDE, PLANES)
        assert np.isfinite(sample.planes).all() and np.isfinite(targets).all()
        chances = targets[..., [INSIDE, FILLED, DEPTH, EDGE]]
        assert chances.min() >= 0 and chances.max() <= 1 and targets[..., WEIGHT].min() > 0
        assert np.array_equal(targets[..., FILLED] > 0, targets[..., LABELS] > 0)
        assert np.array_equal(targets[..., FILLED] > 0, targets[..., DEPTH] > 0)
        assert not targets[targets[..., INSIDE] == 1, FILLED].min(initial=1) < 1
    counts = [sample.targets[..., LABELS].max() for sample in drawn]
    assert 0 in counts and 1 in counts and max(counts) > 50
    assert 0 < np.mean([sample.radius > 0 for sample in drawn]) < 0.5


def test_crops_of_a_labelled_image_keep_their_targets_on_the_objects(tmp_path):
    rows, columns = np.indices((160, 160))
    from_middle = np.hypot(rows % 40 - 20, columns % 40 - 20)
    rings = (1 + rows // 40 * 4 + columns // 40) * ((from_middle > 6) & (from_middle < 14))
    for folder, pixels in {"images": 20 + 200 * (rings > 0), "truth": rings}.items():
        (tmp_path / folder).mkdir()
        iio.imwrite(tmp_path / folder / "a.png", pixels.astype(np.uint8))
    image = samples.LabelledImage(tmp_path / "images/a.png")
    assert np.array_equal(image.labels > 0, from_middle < 14)
    assert image.radius == pytest.approx(14, abs=1)

    rng, agreements, size_ratios = np.random.default_rng(0), [], []
    for _ in range(21):
        sample = image.sample(rng)
        targets = sample.targets.astype(float)
        pairs = sample.planes[..., 0].ravel(), targets[..., INSIDE].ravel()
        agreements.append(np.corrcoef(*pairs)[0, 1])
        largest = np.bincount(targets[..., LABELS].astype(int).ravel())[1:].max()
        size_ratios.append(np.sqrt(largest / np.pi) / 2 ** targets[..., LOG_RADIUS].max())
    assert np.median(agreements) > 0.9
    assert np.median(size_ratios) == pytest.approx(1, abs=0.15)
