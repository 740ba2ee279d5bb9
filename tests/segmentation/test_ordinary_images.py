import imageio.v3 as iio
import numpy as np
import pytest
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.imaging.survey import extent_of
from topotrace.parameters import Recipe
from topotrace.segmentation.shared_settings import SharedSettings

SIDE = (200, 200)
ROWS, COLUMNS = np.indices(SIDE)
RADIUS = np.hypot(ROWS - 100, COLUMNS - 100)
DISCS = np.hypot(ROWS % 50 - 25, COLUMNS % 50 - 25) < 12
BARS = ((40, 13), (0, 25))

with_each_evidence = pytest.mark.parametrize("evidence", ["network", "image"])


def cells(contrast=300, seed=0):
    clean = 500 + contrast * ndi.gaussian_filter(1.0 * DISCS, 0.7)
    return np.random.default_rng(seed).normal(clean, 10).astype(np.uint16)


def compressed(image, quality):
    stored = iio.imwrite("<bytes>", image.astype(np.uint8), extension=".jpg", quality=quality)
    return iio.imread(stored)


EMPTY = {
    "fine JPEG": lambda rng: compressed(rng.normal(235, 3, (*SIDE, 3)), 90),
    "coarse JPEG": lambda rng: compressed(rng.normal(235, 3, (*SIDE, 3)), 60),
    "noisy JPEG": lambda rng: compressed(rng.normal(120, 10, (*SIDE, 3)), 75),
    "fine grain": lambda rng: ndi.gaussian_filter(rng.normal(size=SIDE), 0.7),
    "coarse grain": lambda rng: ndi.gaussian_filter(rng.normal(size=SIDE), 2),
    "under one level": lambda rng: rng.normal(10, 0.3, SIDE).round().astype(np.uint8),
    "a few photons": lambda rng: rng.poisson(0.01, SIDE),
    "vignetted": lambda rng: rng.poisson(1000 * np.exp(-((RADIUS / 200) ** 2))),
    "with bars": lambda rng: np.pad(rng.normal(100, 3, SIDE), BARS),
}


@pytest.mark.parametrize("kind", EMPTY)
@with_each_evidence
def test_an_empty_field_has_no_objects(kind, evidence):
    assert tt.segment(EMPTY[kind](np.random.default_rng(0)), evidence=evidence) == []


def test_what_does_not_stand_out_in_the_pixels_can_still_be_asked_for():
    image = EMPTY["fine grain"](np.random.default_rng(0))
    assert len(tt.propose(image, evidence="image")) > 0
    assert len(tt.segment(image, evidence="image", count=2)) == 2


@with_each_evidence
def test_faint_objects_and_few_photons_are_found(evidence):
    assert len(tt.segment(cells(contrast=15), evidence=evidence)) == 16
    assert (
        len(tt.segment(np.random.default_rng(0).poisson(0.05 + 1.5 * DISCS), evidence=evidence))
        == 16
    )


@with_each_evidence
def test_a_crowd_is_not_its_own_noise(evidence):
    rng = np.random.default_rng(0)
    lattice, count = ndi.label(np.hypot(ROWS % 10 - 5, COLUMNS % 10 - 5) <= 3)
    present = np.append(False, rng.random(count) < 0.6)
    image = rng.normal(ndi.gaussian_filter(1.0 * present[lattice], 0.8), 0.02)
    assert len(tt.segment(image, evidence=evidence)) == pytest.approx(present.sum(), rel=0.05)


@pytest.mark.parametrize("trained", [False, True])
def test_bars_change_no_outline(trained):
    model = tt.train([np.pad(cells(seed=1), BARS)], [np.pad(DISCS, BARS)]) if trained else None
    plain = tt.to_labels(tt.segment(cells(), model=model), SIDE)
    barred = np.pad(cells(), BARS)
    found = tt.to_labels(tt.segment(barred, model=model), barred.shape)
    assert plain.max() == 16 and np.array_equal(found, np.pad(plain, BARS))


def test_a_click_finds_its_candidate_beyond_a_bar():
    candidates = tt.propose(np.pad(cells(), BARS))
    assert candidates.under((20, 25)) == []
    best = candidates[candidates.under((65, 25))[0]]
    assert np.allclose(best.outline.mean(axis=0), (65, 25), atol=1)
    assert candidates[candidates.best_match(best)] is best


@pytest.mark.parametrize("fill", [0, np.nan])
def test_no_method_enters_a_mask(fill):
    kept = ROWS + COLUMNS < 250  # the cut halves three discs, and hides three
    image = np.where(kept, cells(), fill)
    seeds = np.zeros(SIDE, int)
    seeds[118:121, 118:123] = 2
    seeds[100, 90:110] = 1
    found = tt.segment(image)
    rough = tt.Region([[110, 110], [110, 140], [140, 140], [140, 110]])
    assert len(found) == 13
    for labels in (
        tt.to_labels(found, SIDE),
        tt.to_labels(tt.refine(image, [rough]), SIDE),
        tt.cut(image, seeds),
    ):
        assert labels[120, 120] and not labels[~kept].any()


@with_each_evidence
def test_a_saturated_speck_hides_nothing(evidence):
    found = tt.segment(np.where(RADIUS < 4, 65535, cells()), evidence=evidence)
    assert sum(region.area > 300 for region in found) == 16


def test_planes_share_one_range():
    rng = np.random.default_rng(0)
    haze = 500 + 300 * ndi.gaussian_filter(rng.normal(size=SIDE), 8) ** 2
    planes = [haze, cells(3000), np.full(SIDE, np.nan), np.zeros(SIDE), cells(1500)]
    stack = np.array(planes)[..., None]
    extents = {index: extent_of(plane, False) for index, plane in enumerate(stack)}
    shared = SharedSettings.choose(extents, stack.__getitem__, False, Recipe(), None)
    assert shared.preprocessing.value_range.span == pytest.approx(3000, rel=0.05)
    assert [len(shared.segment(plane, False, None)) for plane in stack] == [0, 16, 0, 0, 16]
