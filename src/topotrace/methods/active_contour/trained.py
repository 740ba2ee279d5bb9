"""How a model's evidence drives the outlines."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.evidence.densities import BINS, MAX_LOG_RATIO
from topotrace.evidence.evidence import Evidence
from topotrace.methods.active_contour.forces import Appearance
from topotrace.methods.active_contour.mesh import Sides

_OBJECT, _FILLED = range(2)  # a network's channels, and their pairs of densities
_MIN_LUMEN = 0.1  # the share of a region that shows it to be a ring with its hole filled

# A network's edges are soft, but well placed. Unless they are steepened, smoothing shrinks objects.
_NETWORK_GAIN = 3
_RESTING_SHARE = 0.5  # of an outline's length


def trained_appearance(evidence: Evidence, regions: Sequence[Region]) -> Appearance:
    """Return a model's evidence. It holds log ratios already, so the tables only bound them.

    A network also knows the objects with their holes filled. Outlines follow that map, so that
    they do not leak through a faint wall, while holes and open arcs follow the wall's.
    """
    pairs = [[_OBJECT] * len(region.rings) for region in regions]
    values = evidence.values
    if evidence.filled:
        values = np.dstack([values, evidence.filled.values])
        for region, of_rings in zip(regions, pairs, strict=True):
            if region.holes or _lumen_share(region, values, evidence.factor) > _MIN_LUMEN:
                of_rings[0] = _FILLED
    channels = values.shape[2]
    ratios = np.linspace(-2 * MAX_LOG_RATIO, 2 * MAX_LOG_RATIO, BINS)
    gain = _NETWORK_GAIN if evidence.filled else 1
    slopes = gain * np.eye(channels) / (ratios[1] - ratios[0])
    return Appearance(
        values=values,
        step=float(evidence.factor),
        axes=np.column_stack([slopes, np.full(channels, (BINS - 1) / 2)]),
        tables=np.tile(np.clip(ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO), (channels, 1)),
        pair_of_ring=np.concatenate(pairs),
    )


def rests_on_edge(
    evidence: Evidence, sides: Sides, region_of_ring: np.ndarray, probes: np.ndarray
) -> np.ndarray:
    """Return whether each region's outline already lies where a network puts an object's edge.

    That is where the filled object ends, or where its depth falls towards a neighbour, or at the
    frame. The edge is looked for `probes` pixels either side.
    """
    assert evidence.filled
    assert evidence.cores
    is_outline = np.diff(region_of_ring, prepend=-1) > 0
    starts, ends, rings = (each[is_outline[sides.rings]] for each in sides)
    regions = region_of_ring[rings]
    along = ends - starts
    lengths = np.hypot(*along.T) + 1e-9
    outwards = along[:, ::-1] * (1, -1) * (probes[regions] / lengths)[:, None]
    middles = (starts + ends) / 2
    inner, outer = middles - outwards, middles + outwards

    extent = np.multiply(evidence.values.shape[:2], evidence.factor)
    at_frame = ((outer < 0) | (outer > extent - 1)).any(axis=1)
    in_valley = _at(evidence.cores, middles) < np.minimum(_at(evidence.cores, inner), 0)
    ends_here = (_at(evidence.filled, outer) < 0) | in_valley | at_frame
    on_edge = (_at(evidence.filled, inner) > 0) & ends_here
    return np.bincount(regions, lengths * on_edge) > _RESTING_SHARE * np.bincount(regions, lengths)


def _at(evidence: Evidence, points: np.ndarray) -> np.ndarray:
    coordinates = (points.T + 0.5) / evidence.factor - 0.5
    return ndi.map_coordinates(evidence.values[..., 0], coordinates, order=1, mode="nearest")


def _lumen_share(region: Region, values: np.ndarray, factor: int) -> float:
    """Return the share of a region that is within a filled object, but not of its wall."""
    shrunk = region.mapped(lambda ring: (ring + 0.5) / factor - 0.5) if factor > 1 else region
    window, mask = rasterise(shrunk, values.shape[:2])
    within = values[window][mask]
    return np.count_nonzero((within[:, _FILLED] > 0) & (within[:, _OBJECT] < 0)) / (len(within) + 1)
