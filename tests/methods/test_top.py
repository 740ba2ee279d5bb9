import numpy as np
import pytest
from scenes import CENTRES, disc, discs, iou, smooth_noise
from scipy import ndimage as ndi
from skimage import measure

from topotrace import TopoTraceError, propose, samples, to_labels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.top.boundary_map import boundary_map
from topotrace.methods.top.density import find_modes
from topotrace.methods.top.height_maps import basins, level_sets
from topotrace.methods.top.mean_shift import mean_shift_hierarchy, merge_modes
from topotrace.parameters import ProposeSettings
from topotrace.segmentation.proposing import CandidatePool


def field(seed, channels=1):
    rng = np.random.default_rng(seed)
    planes = [20 * smooth_noise(rng, (40, 50), 3) for _ in range(channels)]
    return np.dstack(planes).astype(np.float32)


def same_partition(a, b):
    pairs = set(zip(a.ravel(), b.ravel(), strict=True))
    return len(pairs) == len(np.unique(a)) == len(np.unique(b))


def greedy_clusters(modes, threshold):
    """Recompute every persistence after every merge."""
    summit = np.arange(len(modes.heights))
    while True:
        a, b = summit[modes.pairs].T
        lower = np.minimum(modes.heights[a], modes.heights[b])
        distance = np.linalg.norm(modes.colours[a] - modes.colours[b], axis=1)
        costs = np.where(a != b, np.log(lower / modes.saddles) * distance, np.inf)
        if costs.min() > threshold:
            return summit
        low, high = sorted(summit[modes.pairs[costs.argmin()]], key=modes.heights.__getitem__)
        summit[summit == low] = high


@pytest.mark.parametrize("channels", [1, 2])
def test_modes_are_the_maxima_of_the_dense_density(channels):
    values = field(0, channels)
    bins = ((values - values.min((0, 1))) / np.float32(6) + 0.5).astype(int)
    cells = (*(np.indices(values.shape[:2]) / 3 + 0.5).astype(int), *np.moveaxis(bins, 2, 0))
    counts = np.zeros([axis.max() + 1 for axis in cells])
    np.add.at(counts, cells, 1)
    density = counts
    for axis in range(counts.ndim):
        density = ndi.convolve1d(density, np.array([1, 4, 6, 4, 1]) / 6, axis, mode="constant")
    density *= counts > 0
    summits = density[(density == ndi.maximum_filter(density, 3)) & (counts > 0)]
    found = find_modes(values, 6, 3).heights
    assert np.allclose(np.unique(found.round(6)), np.unique(summits.round(6)))


@pytest.mark.parametrize(("channels", "shape"), [(1, (40, 50)), (2, (40, 50)), (1, (200, 200))])
def test_basins_and_saddles_are_those_of_the_dense_density(channels, shape):
    values = np.random.default_rng(0).uniform(0, 30, (*shape, channels)).astype(np.float32)
    bins = ((values - values.min((0, 1))) / np.float32(6) + 0.5).astype(int)
    cells = (*(np.indices(shape) / 3 + 0.5).astype(int), *np.moveaxis(bins, 2, 0))
    density = np.zeros([axis.max() + 1 for axis in cells])
    np.add.at(density, cells, 1)
    for axis in range(density.ndim):
        density = ndi.convolve1d(density, np.array([1, 4, 6, 4, 1]) / 6, axis, mode="constant")
    modes, mode_of = find_modes(values, 6, 3), np.full(density.shape, -1)
    mode_of[cells] = modes.image
    density[mode_of < 0] = 0
    saddles, highest = np.zeros((len(modes.heights),) * 2), ndi.maximum_filter(density, 3)
    goes_uphill = mode_of < 0
    for shift in np.ndindex((3,) * density.ndim):
        moved = tuple(map(slice, shift, np.add(shift, density.shape)))
        other, height = np.pad(mode_of, 1, constant_values=-1)[moved], np.pad(density, 1)[moved]
        goes_uphill |= (other == mode_of) & np.isclose(height, highest)
        border = (mode_of >= 0) & (mode_of < other)
        passes = np.minimum(density, height)[border]
        np.maximum.at(saddles, (mode_of[border], other[border]), passes)
    assert goes_uphill.all()
    assert np.array_equal(modes.pairs, np.argwhere(saddles))
    assert np.allclose(modes.saddles, saddles[saddles > 0])


@pytest.mark.parametrize("threshold", [0.05, 0.5, 2])
def test_the_tree_holds_the_pieces_of_a_brute_force_merge(threshold):
    values = field(1)
    modes = find_modes(values, 4, 3)
    modes.heights[:] += np.arange(len(modes.heights)) * 1e-12
    clusters = greedy_clusters(modes, threshold)[modes.image]
    pieces = measure.label(clusters, background=-1, connectivity=1)
    tree = mean_shift_hierarchy(values, 4, 3)
    ours = np.searchsorted(
        np.sort(tree.low[tree.cut(threshold, 0)]), tree.order[1:-1, 1:-1], "right"
    )
    assert same_partition(ours, pieces)
    border = np.zeros(pieces.shape, bool)
    border[:-1] |= pieces[:-1] != pieces[1:]
    border[:, :-1] |= pieces[:, :-1] != pieces[:, 1:]
    assert np.array_equal(boundary_map(tree, threshold) > 0, border)


def test_modes_merge_in_the_order_and_at_the_levels_worked_out_by_hand():
    # Mode 1 joins mode 0 at 3 ln 2. Mode 0's colour then stands for both, and is so like mode 2's
    # that their boundary falls from 2.5 ln 4 to 0.5 ln 8, below the level already reached.
    heights, colours = np.array([16.0, 4, 8, 2]), np.array([[0.0], [3], [0.5], [10]])
    merges = merge_modes(
        heights, colours, np.array([[0, 1], [1, 2], [2, 3]]), np.array([2.0, 1, 1])
    )
    assert merges.pairs.tolist() == [[0, 1], [0, 2], [0, 3]]
    assert merges.levels == pytest.approx(np.log(2) * np.array([3, 3, 10]))


def test_the_papers_flat_cut_finds_the_blurred_donuts_two_contours():
    truth = samples.donut_mask((768, 1024))
    image = ndi.gaussian_filter(255.0 * truth, 15, truncate=2).round().astype(np.uint8)
    found = propose(image, sigma_value=3, sigma_space=5, threshold=5, flat=True, paper_units=True)
    ring, hole = sorted(found, key=lambda region: -len(region.holes))
    assert len(ring.holes) == 1
    assert iou(to_labels([ring], truth.shape) > 0, truth) > 0.85
    assert iou(to_labels([hole], truth.shape) > 0, ndi.binary_fill_holes(truth) & ~truth) > 0.85


def test_the_best_candidates_are_the_objects():
    best = propose(discs())[:4]
    for centre in CENTRES:
        assert min(np.hypot(*(region.outline.mean(0) - centre)) for region in best) < 1.5
    assert all(region.polygon.is_valid for region in propose(discs(0.2)))


def test_a_higher_threshold_only_removes_candidates():
    pool = CandidatePool(NormalisedImage(discs(0.1)), ProposeSettings())
    levels = [set(pool.at(threshold)) for threshold in (0, 0.5, 50)]
    assert levels[0] > levels[1] > levels[2]


def test_any_channel_may_hold_the_object():
    image = np.random.default_rng(0).normal(0, 0.02, (80, 80, 5))
    image[..., 4] += disc((80, 80), (40, 40), 20)
    assert propose(image)[0].area == pytest.approx(np.pi * 400, rel=0.2)


def test_a_bad_setting_is_named():
    with pytest.raises(TopoTraceError, match="sigma_space=-1"):
        propose(discs(), sigma_space=-1)


def nodes_of(tree):
    inner = tree.order[1:-1, 1:-1]
    alive = np.flatnonzero((tree.death > tree.birth) & (tree.persistence > 0))
    return {((inner >= tree.low[n]) & (inner < tree.high[n])).tobytes() for n in alive}


def test_level_sets_are_the_pieces_above_each_height():
    height_map = field(3)[..., 0]
    pieces = [ndi.label(height_map >= height) for height in np.arange(8, height_map.max(), 8)]
    expected = {(labels == i + 1).tobytes() for labels, count in pieces for i in range(count)}
    assert nodes_of(level_sets(height_map, 3, evenly=True)) == expected


def test_a_summit_persists_by_its_prominence():
    height_map = np.array([[10, 90, 50, 20, 40, 80, 75, 77, 10]], np.float32)
    tree = basins(height_map, height_map > 0, sigma_value=0.1)
    assert sorted(tree.death[np.isfinite(tree.death)].round()) == [2, 2, 60, 60]


def test_sigma_space_sets_the_smallest_size():
    lists = [propose(discs(0.1), evidence="image", sigma_space=sigma) for sigma in (3, 12)]
    smallest = [min(region.area for region in regions) for regions in lists]
    assert smallest[1] > 5 * smallest[0]
