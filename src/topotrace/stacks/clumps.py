"""Dividing an outline among several objects."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.overlap import polygons_in
from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels

_CELL_MARGIN = 2  # pixels


def divide_among(whole: Region, seeds: Sequence[Sequence[Region]]) -> list[Region | None]:
    """Give each point of a region to the seed that it lies deepest in, or nearest to."""
    corner = np.floor(whole.bounds[:2]).astype(int) - _CELL_MARGIN
    shape = np.ceil(whole.bounds[2:]).astype(int) + _CELL_MARGIN + 1 - corner
    depths = []
    for seed in seeds:
        mask = to_labels([region.shifted(-corner) for region in seed], shape) > 0
        depths.append(ndi.distance_transform_edt(mask) - ndi.distance_transform_edt(~mask))
    cells = from_labels(np.argmax(depths, axis=0) + 1, smooth=True)
    parts: list[Region | None] = []
    for label in range(1, len(seeds) + 1):
        own = shapely.union_all([c.shifted(corner).polygon for c in cells if c.label == label])
        pieces = polygons_in(whole.polygon.intersection(own))
        parts.append(whole.shaped(pieces[0]) if pieces else None)
    return parts
