"""Splitting a region at its neck with one click."""

import numpy as np
import pytest
from scenes import circle, square

from topotrace import Region, TopoTraceError, to_labels, train
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.splitting import split_at_neck

OVAL = Region(circle((0, 0), 1) * [14, 24] + 40)


@pytest.mark.parametrize("seed", range(20))
def test_two_discs_part_at_their_neck_whatever_their_size_and_direction(seed):
    rng = np.random.default_rng(seed)
    radius, angle = rng.choice([7, 20, 300]), rng.uniform(0, 2 * np.pi)
    step = 1.6 * radius * np.array([np.cos(angle), np.sin(angle)])
    large, small = Region(circle((0, 0), radius)), Region(circle(step, 0.8 * radius))
    pair = large.shaped(large.polygon.union(small.polygon))
    parts = split_at_neck(pair, step / 2 + rng.normal(0, radius / 6, 2))
    assert sum(part.area for part in parts) == pytest.approx(pair.area)
    for part, disc in zip(parts, (large, small), strict=True):
        assert part.polygon.symmetric_difference(disc.polygon).area < 0.08 * disc.area


def test_the_click_chooses_between_necks():
    discs = [Region(circle((0, column), 10)).polygon for column in (0, 17, 34)]
    chain = OVAL.shaped(discs[0].union(discs[1]).union(discs[2]))
    assert split_at_neck(chain, (2, 6))[1].bounds[3] == pytest.approx(8.5, abs=1)
    assert split_at_neck(chain, (2, 28))[1].bounds[1] == pytest.approx(25.5, abs=1)


def test_a_convex_region_is_cut_the_short_way_through_the_click():
    bar = Region([(0, 0), (0, 60), (20, 60), (20, 0)])
    assert [part.area for part in split_at_neck(bar, (7, 15))] == pytest.approx([900, 300], abs=1)


@pytest.mark.parametrize("seam", [-0.4, 0.4])
def test_a_dark_or_bright_seam_draws_the_cut(seam):
    inside = to_labels([OVAL], (80, 80))
    image = np.random.default_rng(0).normal(0.5 * inside, 0.02)
    image[:, 44:47] += seam * inside[:, 44:47]
    _, small = split_at_neck(OVAL, (40, 41), NormalisedImage(image))
    assert small.bounds[1] == pytest.approx(45, abs=1.5)


def test_a_model_draws_the_cut_to_the_border_that_it_learnt():
    cells = to_labels([OVAL], (80, 80)) * np.where(np.arange(80) < 45, 1, 2)
    cells[:, 44:47] = 0
    image = np.random.default_rng(0).normal(cells > 0, 0.02)
    model = train([image], [cells], learner="densities")
    _, small = split_at_neck(OVAL, (40, 41), NormalisedImage(image), model)
    assert small.bounds[1] == pytest.approx(45, abs=1.5)


@pytest.mark.parametrize("click", [(40, 40), (40, 58), (0, 0), (-500, 900)])
def test_any_click_gives_two_parts_even_of_a_ring_or_beyond_the_image(click):
    image = NormalisedImage(np.random.default_rng(0).random((50, 50, 3)))
    ring = Region(circle((40, 40), 25), [circle((40, 40), 12)], plane=2)
    for region in (ring, OVAL, OVAL.shifted((-90, 90)), Region(square(3, 3, 5))):
        parts = split_at_neck(region, click, image)
        assert [(part.is_valid, part.plane) for part in parts] == [(True, region.plane)] * 2
        assert sum(part.area for part in parts) == pytest.approx(region.area)


def test_a_single_pixel_is_not_split():
    with pytest.raises(TopoTraceError, match="too small"):
        split_at_neck(Region(square(3, 3, 1)), (3, 3))
