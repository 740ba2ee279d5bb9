from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scenes import CENTRES, RADII, circle, disc, discs, smooth_noise
from scipy import ndimage as ndi

from topotrace import Region, to_labels
from topotrace.candidates.choice import choose
from topotrace.candidates.feedback import reranked, scores_after
from topotrace.candidates.grid import WorkingGrid
from topotrace.candidates.masks import masks_of_raster
from topotrace.candidates.sources import CroppedMask, MaskList, MaskTable, join_tables
from topotrace.candidates.table import CandidateTable
from topotrace.curves.region import polygons_of
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.top.mean_shift import mean_shift_hierarchy
from topotrace.methods.top.sources import MeanShiftSource
from topotrace.parameters import ChoiceSettings, ProposeSettings, Recipe
from topotrace.segmentation import decoders
from topotrace.segmentation.proposing import CandidatePool

SHAPE = (40, 50)


def unshrunk(values, min_area):
    shape, planes = values.shape, values[..., None].astype(np.float32)
    return WorkingGrid(
        (0, 0), (1, 1), shape, values=planes, full_shape=shape, min_area=min_area, min_hole=min_area
    )


def noisy_grid(seed):
    values = 20 * smooth_noise(np.random.default_rng(seed), SHAPE, 3)
    return unshrunk(values, 10)


def measured(grid, found):
    return CandidateTable.measure(grid, found, [np.arange(len(found))])


def full_masks(table):
    masks = np.zeros((len(table), *table.grid.shape), bool)
    for index, (top, left, bottom, right) in enumerate(table.properties.box):
        masks[index, top:bottom, left:right] = table.cropped_mask(index)[1:-1, 1:-1]
    return masks


def cropped_disc(centre, radius):
    side = 2 * radius + 1
    mask = disc((side, side), (radius, radius), radius) > 0.5
    return CroppedMask(mask, tuple(np.subtract(centre, radius)))


def mixed_table():
    """A hierarchy's nodes, and blots that overlap them, each other and the frame."""
    grid, rng = noisy_grid(2), np.random.default_rng(0)
    blots = [
        CroppedMask(smooth_noise(rng, (20, 20), 2) > -0.5, tuple(rng.integers(-8, 35, 2)))
        for _ in range(12)
    ]
    sources = [MaskList(blots), MeanShiftSource(grid.values, 6, 3)]
    return measured(grid, join_tables([source.find_masks(grid) for source in sources]))


def test_walking_round_a_mask_measures_its_filled_pixels():
    table = mixed_table()
    found = table.properties
    assert len(table) > 30
    for index, mask in enumerate(full_masks(table)):
        filled = ndi.binary_fill_holes(mask, np.ones((3, 3)))
        assert (found.pixels[index], found.area[index]) == (mask.sum(), filled.sum())
        assert np.allclose(found.centre[index], ndi.center_of_mass(filled))
        assert found.inside[index, 0] == pytest.approx(table.grid.values[mask].mean(), abs=1e-3)
        assert found.on_frame[index] == mask[[0, -1]].sum() + mask[:, [0, -1]].sum()


@pytest.mark.parametrize("min_hole", [0, np.inf])
def test_a_traced_outline_holds_its_mask_with_the_gaps_filled(min_hole):
    table = mixed_table()
    table = replace(table, grid=replace(table.grid, min_hole=min_hole))
    regions = table.trace(np.arange(len(table)), np.zeros(len(table)))
    for region, mask in zip(regions, full_masks(table), strict=True):
        filled = ndi.binary_fill_holes(mask, np.ones((3, 3)))
        assert np.array_equal(to_labels([Region(region.outline)], SHAPE) > 0, filled)
        assert to_labels([region], SHAPE)[mask].all()
    assert (table.properties.area > table.properties.pixels).any()


def test_points_and_regions_meet_the_masks_that_brute_force_finds():
    table = mixed_table()
    masks = full_masks(table)
    for row, column in np.random.default_rng(0).integers(0, SHAPE, (20, 2)):
        assert np.array_equal(table.holding(row, column), np.flatnonzero(masks[:, row, column]))
        region = Region(circle((row, column), 7.3))
        window, inside = table.grid.rasterise(region)
        expected = (masks[:, window[0], window[1]] & inside).sum(axis=(1, 2))
        assert np.array_equal(table.shared_pixels(region)[0], expected)


def test_a_node_and_its_cropped_mask_are_the_same_candidate():
    grid = noisy_grid(3)
    nodes = measured(grid, MeanShiftSource(grid.values, 6, 3).find_masks(grid))
    crops = measured(grid, MaskList([*map(CroppedMask, full_masks(nodes))]).find_masks(grid))
    for name, column in vars(nodes.properties).items():
        assert np.allclose(getattr(crops.properties, name), column, atol=1e-3), name
    rows = np.arange(len(nodes))
    one_by_one = [nodes.trace(row, row)[0].polygon for row in rows[:, None]]
    assert polygons_of(crops.trace(rows, rows)) == one_by_one


def test_a_listed_mask_costs_only_its_own_box():
    grid = unshrunk(np.zeros((1000, 1000)), 6)
    found = MaskList([cropped_disc((20 + 9 * i, 500), 10) for i in range(100)]).find_masks(grid)
    assert len(found) == 100
    assert found.masks.leaves.size <= 100 * 23**2


def test_a_feature_that_a_source_lacks_is_zero():
    square = np.ones((5, 5), bool)
    masks = [CroppedMask(square), CroppedMask(square, (9, 9), features={"confidence": 0.9})]
    assert MaskList(masks).find_masks(noisy_grid(0)).features["confidence"].tolist() == [0, 0.9]


@pytest.mark.parametrize("sigma_space", [3, 6])
def test_masks_that_form_no_tree_are_ranked_and_chosen(monkeypatch, sigma_space):
    monkeypatch.setattr(decoders, "image_sources", lambda *_, **__: [])
    monkeypatch.setattr(MeanShiftSource, "find_masks", MaskList([]).find_masks)
    masks = [CroppedMask(np.zeros((3, 3), bool)), cropped_disc((-50, -50), 5)]
    for (row, column), radius in zip(CENTRES, RADII, strict=True):
        for shift in (-radius // 2, 0, 0, radius // 2):
            masks.append(cropped_disc((row, column + shift), radius))
    settings = ProposeSettings(evidence="image", sigma_space=sigma_space)
    pool = CandidatePool(NormalisedImage(discs()), settings, None, [MaskList(masks)])
    candidates = pool.at(None)
    assert len(candidates) == 12  # the repeated masks are dropped
    assert len(candidates.under(CENTRES[0])) == 3
    chosen = choose(candidates, ChoiceSettings())
    assert len(chosen) == 4
    for regions in (chosen, candidates[:4]):
        for centre in CENTRES:
            assert min(np.hypot(*(region.outline.mean(0) - centre)) for region in regions) < 1.5


def test_the_choice_within_one_tree_is_the_optimum():
    grid = noisy_grid(4)
    tree = mean_shift_hierarchy(grid.values, 6, 3)
    nodes = np.flatnonzero(tree.area <= 100)
    masks = masks_of_raster(
        tree.order, tree.low[nodes], tree.high[nodes], tree.first[nodes], tree.area[nodes]
    )
    table = measured(grid, MaskTable(masks, tree.death[nodes]))
    worth = np.zeros(len(tree.area))
    worth[nodes] = np.random.default_rng(0).random(len(nodes)) * tree.area[nodes]
    best, below = worth.copy(), np.zeros(len(worth))
    for node, parent in enumerate(tree.parent):
        best[node] = max(worth[node], below[node])
        below[parent] += best[node] * (parent != node)
    chosen = table.best_disjoint(worth[nodes], np.ones(len(nodes), bool))
    roots = tree.parent == np.arange(len(best))
    assert worth[nodes][chosen].sum() == pytest.approx(best[roots].sum())


def test_a_rejection_lowers_the_scores_of_its_like_alone():
    image = discs(0.01)
    for row in (20, 80, 140):
        image += disc(image.shape, (row, 85), 5)
    candidates = CandidatePool(NormalisedImage(image), ProposeSettings()).at(None)
    small = [region for region in choose(candidates, ChoiceSettings()) if region.area < 150]
    assert len(small) == 3
    regions = [small[1], candidates[0], Region(circle((80, 160), 3))]
    alike, unlike, no_candidate = scores_after(candidates, regions, [], small[:1])
    assert alike / small[1].score < 0.4 < 0.9 < unlike / candidates[0].score
    assert no_candidate == 0
    assert reranked(candidates, [], small[:1]).scores.rank[0] == unlike


def test_threads_that_share_a_pool_get_the_same_regions():
    pool = CandidatePool(NormalisedImage(discs(0.1)), ProposeSettings())
    with ThreadPoolExecutor(4) as threads:
        lists = list(threads.map(lambda threshold: pool.at(threshold)[:4], [None, 0] * 4))
    assert all(regions == lists[0] for regions in lists)


def test_a_preview_is_made_only_where_the_pool_is_slow():
    small = CandidatePool(NormalisedImage(discs()), ProposeSettings())
    assert small.preview(Recipe(), None) is None
    large = NormalisedImage(ndi.zoom(discs(), 4, order=1))
    coarse = CandidatePool(large, ProposeSettings(sigma_space=12))
    assert len(coarse.preview(Recipe().with_options(sigma_space=3), None)) == 4
    boundaries, factor = coarse.boundary_map(None)
    assert (boundaries.shape, factor) == ((160, 180), 4)
