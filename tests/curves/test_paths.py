"""Regions as napari's paths, and the edits that its tools make to them."""

import numpy as np
import pytest
import shapely
from scenes import smooth_noise, square

from topotrace import Region, from_labels
from topotrace.curves.paths import edited_path, from_path, to_path

# The way from the first point to each hole crosses the bay.
HORSESHOE = Region(
    [(0, 0), (0, 15), (45, 15), (45, 45), (0, 45), (0, 60), (60, 60), (60, 0)],
    [square(5, 50, 5), square(20, 50, 5)],
)


def read(path):
    (region,) = from_path(path)
    return region.polygon


@pytest.mark.parametrize("smooth", [False, True])
def test_concave_regions_with_holes_come_back_exactly(smooth):
    rng = np.random.default_rng(0)
    masks = [smooth_noise(rng, (40, 40), size) > -0.3 for size in (0, 1, 1, 2, 2)]
    regions = [HORSESHOE, *(r for m in masks for r in from_labels(m, smooth=smooth) if r.holes)]
    assert len(regions) > 4
    for region in regions:
        assert read(to_path(region)).equals(region.polygon)


def test_a_path_that_crosses_itself_follows_the_even_odd_rule():
    rng = np.random.default_rng(1)
    for _ in range(20):
        path, points = rng.uniform(0, 30, (9, 2)), rng.uniform(0, 30, (200, 2))
        rays = shapely.linestrings(np.stack([points, points + 100], axis=1))
        sides = shapely.linestrings(np.stack([path, np.roll(path, 1, axis=0)], axis=1))
        odd = shapely.intersects(rays[:, None], sides).sum(axis=1) % 2 == 1
        area = shapely.union_all([region.polygon for region in from_path(path)])
        assert np.array_equal(shapely.contains_xy(area, points), odd)


@pytest.mark.parametrize("path", [[(0, 0), (5, 5), (0, 0)], [(1, 1)] * 4, [(0, 0), (1, 1), (2, 2)]])
def test_a_path_without_an_area_has_no_region(path):
    assert from_path(np.array(path, float)) == []


def test_any_vertex_moves_or_goes_with_all_its_copies():
    path = to_path(HORSESHOE)
    for at, vertex in enumerate(path):
        moved = path.copy()
        moved[at] += (1, 0.5)
        shifted = HORSESHOE.mapped(lambda r, v=vertex: r + (r == v).all(1)[:, None] * (1, 0.5))
        assert read(edited_path(path, moved)).equals(shifted.polygon)
        fewer = HORSESHOE.mapped(lambda r, v=vertex: r[(r != v).any(1)])
        if fewer.is_valid:
            assert read(edited_path(path, np.delete(path, at, 0))).equals(fewer.polygon)


def test_a_vertex_inserted_on_the_way_to_a_hole_joins_the_nearest_side():
    path = to_path(HORSESHOE)
    inserted = np.insert(path, len(HORSESHOE.outline) + 1, (2, 16), axis=0)
    gained = shapely.Polygon([(0, 15), (2, 16), (45, 15)])
    assert read(edited_path(path, inserted)).equals(HORSESHOE.polygon.union(gained))
