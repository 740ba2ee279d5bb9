"""Choosing for each cell between the stain's own outline and the network's."""

from collections.abc import Generator

import numpy as np

from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.segmentation.expansion.basins import flood_basins, generalist_evidence
from topotrace.segmentation.expansion.cell_labels import BLOCKED, whole_cells
from topotrace.segmentation.expansion.cytoplasm import grow_in_cytoplasm, grow_to_membranes
from topotrace.segmentation.expansion.stain import (
    MAX_DISTANCE,
    Stain,
    Voronoi,
    estimate_stain,
    gradient_magnitude,
)

_SAME_IOU = 0.5  # from here up the two outlines show the same cell, and the stain's is the finer
_MIN_QUALITY = 0.5
_MIN_GROWTH = 1.5  # of the nucleus's area; in less, the network has seen only the nucleus


def grow_cells(
    image: NormalisedImage, seeds: np.ndarray, spacing: np.ndarray, model: Model | None
) -> Generator[np.ndarray, None, np.ndarray]:
    """Yield the cells as they grow, and return them. They are not yet whole."""
    steps = spacing / np.sqrt(spacing.prod())
    voronoi = Voronoi.of(seeds, steps)
    min_cells = np.where(voronoi.distance <= steps.max(), voronoi.nearest, 0)
    yield min_cells
    is_beyond = ~image.valid | (voronoi.distance > MAX_DISTANCE * voronoi.radius)
    seeds = np.where((seeds == 0) & is_beyond, BLOCKED, seeds)
    if model:
        cells = flood_basins([model.evidence(image)], seeds, voronoi).cells
    else:
        cells = _untrained_cells(estimate_stain(image, voronoi), seeds, voronoi, steps)
    return np.where(cells > 0, cells, min_cells)


def _untrained_cells(
    stain: Stain, seeds: np.ndarray, voronoi: Voronoi, steps: np.ndarray
) -> np.ndarray:
    """Follow the stain, unless the network is sure of another cell that lies on stronger edges."""
    basins = flood_basins(generalist_evidence(stain.unblurred, voronoi), seeds, voronoi)
    if stain.membrane_depth:
        grown, edges = grow_to_membranes(stain, seeds, voronoi, steps), stain.valleys
    else:
        grown = grow_in_cytoplasm(stain, seeds, basins.unseeded, voronoi, steps)
        edges = gradient_magnitude(stain.plane)
    stained = whole_cells(grown, seeds).clip(0)

    seen, edges = basins.cells, np.log(edges + stain.noise)
    areas, shared = voronoi.areas(seen), voronoi.areas(seen * (seen == stained))
    is_replaced = (
        (basins.quality > _MIN_QUALITY)
        & (areas > _MIN_GROWTH * voronoi.areas(seeds.clip(0)))
        & (shared < _SAME_IOU * (areas + voronoi.areas(stained) - shared))
        & (voronoi.outline_means(edges, seen) > voronoi.outline_means(edges, stained))
    )
    return np.where((stained > 0) & ~is_replaced[stained], stained, seen * is_replaced[seen])
