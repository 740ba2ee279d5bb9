"""Cells as the basins of a network's depth map, flooded from their nuclei."""

from typing import NamedTuple

import numpy as np
from skimage import morphology, segmentation

from topotrace.evidence.evidence import Evidence
from topotrace.evidence.generalist.source import generalist_of
from topotrace.imaging.filters import blur, enlarge, shrink
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import AUTOMATIC
from topotrace.segmentation.expansion.cell_labels import BLOCKED, whole_cells
from topotrace.segmentation.expansion.stain import Voronoi

# Lengths are in radii of the typical nucleus.
_CELL_RADIUS = 2.3
_BLOCK = 0.2  # of the cells in which peaks of the depth are sought
_UNSEEDED_DISTANCE = 1.5  # from any nucleus to the middle of a cell that has none
_UNSEEDED_DEPTH = 0.45
_MAX_NECK = 0.5  # of that depth, on the way to a nucleus
_NUCLEUS_BLUR = 1.0  # pixels


class Basins(NamedTuple):
    """The cells that a network sees round the nuclei."""

    cells: np.ndarray  # a label image, in which each cell is whole
    unseeded: np.ndarray  # the mask of the middles of cells that have no nucleus
    quality: np.ndarray  # by label, the network's own estimate of how right the cell is


def generalist_evidence(stain: np.ndarray, voronoi: Voronoi) -> list[Evidence]:
    """Return what the shipped network sees in a stain alone, and with the nuclei beside it.

    The nuclei help it to part crowded cells, but can draw it away from faint ones.
    """
    nuclei = blur((voronoi.distance == 0).astype(np.float32), _NUCLEUS_BLUR)
    cytoplasm = voronoi.without_nuclei(stain)  # or their edges would be taken for the cells'
    settings, radius = AUTOMATIC.replace(padding="none"), _CELL_RADIUS * voronoi.radius
    planes = cytoplasm, np.dstack([nuclei, cytoplasm])
    images = [NormalisedImage(each, False, settings) for each in planes]
    return [generalist_of(image).evidence(image, radius, told=True) for image in images]


def flood_basins(views: list[Evidence], seeds: np.ndarray, voronoi: Voronoi) -> Basins:
    """Flood the mean depth of some evidence from the nuclei, as far as it shows an object."""
    pixels, grid = Grid.of(seeds), views[0].grid
    filled, depth, quality = (
        grid.resample(np.mean(maps, axis=0), pixels)
        for maps in zip(*((view.filled, view.depth, view.quality) for view in views), strict=True)
    )
    unseeded = _unseeded_middles(depth, voronoi) & (seeds == 0)
    # The cells that have no nucleus grow as one more cell, which is then dropped.
    markers = np.where(unseeded, voronoi.label_count, np.maximum(seeds, 0))
    mask = ((filled > 0) & (seeds != BLOCKED)) | (seeds > 0)
    cells = segmentation.watershed(-depth, markers, mask=mask)
    cells = whole_cells(np.where(cells == voronoi.label_count, 0, cells), seeds).clip(0)
    return Basins(cells, unseeded, voronoi.means(quality, cells))


def _unseeded_middles(depth: np.ndarray, voronoi: Voronoi) -> np.ndarray:
    """Return the peaks of the depth that only a neck, or nothing, joins to a nucleus."""
    factor = max(round(_BLOCK * voronoi.radius), 1)
    depths = shrink(depth[..., None], factor)[..., 0]
    distance = voronoi.distance[::factor, ::factor]
    necks = morphology.reconstruction(np.where(distance < factor, depths, 0), depths)
    is_peak = (depths > _UNSEEDED_DEPTH) & (necks < _MAX_NECK * depths)
    is_far = distance > _UNSEEDED_DISTANCE * voronoi.radius
    return enlarge(is_peak & is_far, factor, depth.shape)
