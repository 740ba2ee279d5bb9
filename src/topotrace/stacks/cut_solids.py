"""From the three views' maps to solids: TOP finds them, and TopoCut holds their topology."""

from collections.abc import Generator

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit

from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.imaging.grid import Grid
from topotrace.methods.top.bandwidths import SIGMA_VALUE
from topotrace.methods.top.height_maps import UNIT_HEIGHT
from topotrace.methods.top.volumes import VolumeBasins
from topotrace.methods.topocut.solver import topocut
from topotrace.parameters import Recipe
from topotrace.stacks.disk_array import DiskArray
from topotrace.stacks.views import Views
from topotrace.topology.betti import betti, largest_piece
from topotrace.topology.tunnels import count_tunnels

Box = tuple[slice, ...]

_THRESHOLD = 0.3  # the automatic T
_RIM = -1.5  # the log odds down to which a basin reaches, so that the outline lies within it
_LOG_ODDS_PER_SIGMA = 1.5  # for each factor of e in σ₁
_MIN_QUALITY = 0.35
_MIN_DEPTH = 0.25  # at a solid's summit
_LUMEN_SHARE = 0.1  # of a solid's volume; a smaller hollow may be a nucleolus
_SMOOTHNESS = 0.1

_IMAGE_WEIGHT = 18  # log odds, from the shade of the surroundings to that of the solid
_EDGE_LEVEL = 0.55  # of that way; blur lowers the median within a solid
_BLUR = (0.5, 1, 1, 0)  # voxels
_MAX_SPREAD, _SPREAD_WIDTH = 0.6, 0.1  # of a solid's own values, in units of its contrast
_CORE_DEPTH, _CORE_WIDTH = 0.75, 0.25  # so deep in a solid, the image has no say


def iter_cut_solids(
    views: Views, shape: tuple[int, int], recipe: Recipe, sign: int
) -> Generator[float, None, list[list[Region]]]:
    """Return the regions of each solid, in slices of a `shape`. Yield the share that is done.

    A `sign` of 1 keeps only solids that are brighter than their surroundings, and -1 the darker.
    """
    settings = recipe.propose
    bias = -_LOG_ODDS_PER_SIGMA * np.log((settings.sigma_value or SIGMA_VALUE) / SIGMA_VALUE)
    basins, leaves = VolumeBasins(), DiskArray(views.maps.shape[:3], np.int32)
    for slab in leaves.slabs():
        maps = views.maps[slab,]
        leaves[slab,] = basins.add(expit(maps[..., 2]) * (maps[..., 1] + bias > _RIM))
        yield 0.0
    threshold = _THRESHOLD if settings.threshold is None else settings.threshold
    clusters = basins.merged(threshold * UNIT_HEIGHT * SIGMA_VALUE / 100)

    solids, boxes = [], _boxes(leaves, clusters)
    for done, (label, box) in enumerate(boxes.items(), 1):
        maps, labels = views.maps[box], clusters[leaves[box]]
        mask = (labels == label) & (maps[..., 1] + bias > 0)
        if not mask.any():
            continue
        depth, quality = expit(maps[mask, 2]), expit(maps[mask, 3])
        score = float(np.average(quality, weights=depth))
        if depth.max() < _MIN_DEPTH or score < _MIN_QUALITY:
            continue
        log_odds = maps[..., :2] + bias
        wall = mask & (log_odds[..., 0] > 0)
        levels, contrast = _levels(views.values[box], wall, log_odds[..., 1] < 0)
        if sign * contrast < 0:
            continue
        # The image places the edge, which the views blur. It digs no holes in the core.
        say = np.clip((_CORE_DEPTH - expit(maps[..., 2])) / _CORE_WIDTH, 0, 1)
        log_odds += (_IMAGE_WEIGHT * say * levels.clip(-0.5, 0.5))[..., None]
        corner, log_odds, labels = _on_pixels(views.cells, shape, box, log_odds, labels)
        mask = _with_topology(log_odds, labels == label, (labels > 0) & (labels != label), recipe)
        regions = [
            region.shifted(corner)
            .replace(plane=(z,), score=100 * score)
            .with_attributes(doubt=1 - score)
            for z, plane in enumerate(mask, box[0].start)
            for region in from_labels(plane, smooth=True)
        ]
        solids += [regions] if regions else []
        yield done / len(boxes)
    return solids


def _levels(values: np.ndarray, mask: np.ndarray, around: np.ndarray) -> tuple[np.ndarray, float]:
    """Return values scaled to about ±0.5 in and round a solid, and its contrast in brightness.

    They are scaled down where the solid's own values vary as much as that, as with texture.
    """
    if not (mask.any() and around.any()):
        return np.zeros(mask.shape, np.float32), 0.0
    values = ndi.gaussian_filter(values, _BLUR)
    inner, outer = np.median(values[mask], axis=0), np.median(values[around], axis=0)
    difference = inner - outer
    levels = (values - outer) @ difference / (difference @ difference + 1e-12) - _EDGE_LEVEL
    spread = np.median(abs(levels[mask] - np.median(levels[mask])))
    return levels * np.float32(expit((_MAX_SPREAD - spread) / _SPREAD_WIDTH)), float(
        difference.mean()
    )


def _boxes(leaves: DiskArray, clusters: np.ndarray) -> dict[int, Box]:
    """Return the box round each cluster, with a margin of one voxel."""
    low = np.full((clusters.max() + 1, 3), max(leaves.shape))
    high = np.zeros_like(low)
    for slab in leaves.slabs():
        for label, box in enumerate(ndi.find_objects(clusters[leaves[slab,]]), 1):
            if box:
                ends = np.array([(span.start, span.stop) for span in box]).T
                ends[:, 0] += slab.start
                low[label] = np.minimum(low[label], ends[0])
                high[label] = np.maximum(high[label], ends[1])
    low, high = np.maximum(low - 1, 0), np.minimum(high + 1, leaves.shape)
    return {i: tuple(map(slice, low[i].tolist(), high[i].tolist())) for i in range(1, len(low))}


def _on_pixels(
    cells: Grid, shape: tuple[int, int], box: Box, maps: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a box's first pixel, and its maps and labels at the image's own pixels."""
    ends = cells.spacing * np.array([(span.start, span.stop) for span in box[1:]]).T
    low, high = ends[0].astype(int), np.minimum(np.ceil(ends[1]).astype(int), shape)
    own = Grid(tuple(ends[0]), cells.step, labels.shape[1:])
    pixels = Grid.over(np.s_[low[0] : high[0], low[1] : high[1]])
    # The nearest cell is found on the whole grid, so that no two boxes round it differently.
    rows, columns = (
        (np.floor(places + 0.5).astype(int) - span.start).clip(0, span.stop - span.start - 1)
        for places, span in zip(pixels.centres(cells), box[1:], strict=True)
    )
    return (
        low,
        np.stack([own.resample(each, pixels) for each in maps]),
        labels[:, rows][..., columns],
    )


def _with_topology(
    log_odds: np.ndarray, own: np.ndarray, taken: np.ndarray, recipe: Recipe
) -> np.ndarray:
    """Return one piece. It has no cavity or tunnel, unless they are large or were asked for."""
    inside, filled = log_odds[..., 0], log_odds[..., 1]
    holes = 0 if recipe.propose.interior == "solid" else recipe.choose.holes
    whole = largest_piece(own & (filled > 0))
    wall = whole & (inside > 0)
    if holes != 0 and wall.any():
        lumen = np.count_nonzero(_filled_slices(wall) & ~wall)
        if holes or recipe.propose.interior == "with holes" or lumen > _LUMEN_SHARE * whole.sum():
            costs = np.where(own, -np.minimum(inside, filled), abs(filled) + 1)
            return topocut(costs, _SMOOTHNESS, components=1, holes=holes, seeds=taken.astype(int))
    whole = _filled_slices(whole) & ~taken
    if not whole.any() or (betti(whole) == (1, 0) and not count_tunnels(whole)):
        return whole
    costs = np.where(whole, -1, 1) * (abs(filled) + 2 * _SMOOTHNESS)
    return topocut(costs, _SMOOTHNESS, components=1, holes=0, tunnels=0, seeds=taken.astype(int))


def _filled_slices(mask: np.ndarray) -> np.ndarray:
    """Fill the holes of each slice."""
    within_slice = np.zeros((3, 3, 3), bool)
    within_slice[1] = True
    gaps = ndi.label(np.pad(~mask, ((0, 0), (1, 1), (1, 1)), constant_values=True), within_slice)[0]
    return np.asarray(gaps[:, 1:-1, 1:-1] != gaps[:, :1, :1])
