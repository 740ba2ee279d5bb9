"""How evidence drives the outlines."""

from collections.abc import Sequence

import numpy as np

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.evidence.densities import BINS, MAX_LOG_RATIO
from topotrace.evidence.evidence import TRUSTED_QUALITY, Evidence
from topotrace.methods.active_contour.forces import Appearance
from topotrace.methods.active_contour.mesh import Sides

_OBJECT, _FILLED = range(2)  # the channels, and their pairs of densities
_MIN_LUMEN = 0.1  # the share of a region that shows it to be a ring with its hole filled

# Trusted edges are soft, but well placed. Unless they are steepened, smoothing shrinks objects.
_TRUSTED_GAIN = 3
_RESTING_SHARE = 0.5  # of an outline's length
_MAX_VALLEY_DEPTH = 0.5


def trained_appearance(evidence: Evidence, regions: Sequence[Region]) -> Appearance:
    """Return evidence as the forces read it. It holds log odds, so the tables only bound them.

    The outline of a ring follows the filled map, so that it does not leak through a faint wall,
    while holes and open arcs follow the wall's.
    """
    pairs = [[_OBJECT] * len(region.rings) for region in regions]
    for region, of_rings in zip(regions, pairs, strict=True):
        if region.holes or _lumen_share(region, evidence) > _MIN_LUMEN:
            of_rings[0] = _FILLED
    values = np.dstack([evidence.inside, evidence.filled])
    values[evidence.quality >= TRUSTED_QUALITY] *= _TRUSTED_GAIN
    channels = values.shape[2]
    ratios = np.linspace(-2 * MAX_LOG_RATIO, 2 * MAX_LOG_RATIO, BINS)
    slopes = np.eye(channels) / (ratios[1] - ratios[0])
    return Appearance(
        values=values,
        step=float(evidence.grid.spacing),
        axes=np.column_stack([slopes, np.full(channels, (BINS - 1) / 2)]),
        tables=np.tile(np.clip(ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO), (channels, 1)),
        pair_of_ring=np.concatenate(pairs),
    )


def rests_on_edge(
    evidence: Evidence,
    sides: Sides,
    region_of_ring: np.ndarray,
    probes: np.ndarray,
    min_quality: float,
) -> np.ndarray:
    """Return whether each region's outline already lies on the edge of an object of some quality.

    That is where the filled object ends, or where its depth falls towards a neighbour. Sides
    along the frame do not count. The edge is looked for `probes` pixels either side.
    """
    is_outline = np.diff(region_of_ring, prepend=-1) > 0
    starts, ends, rings = (each[is_outline[sides.rings]] for each in sides)
    regions = region_of_ring[rings]
    along = ends - starts
    lengths = np.hypot(*along.T) + 1e-9
    outwards = along[:, ::-1] * (1, -1) * (probes[regions] / lengths)[:, None]
    middles = (starts + ends) / 2
    inner, outer = middles - outwards, middles + outwards

    grid = evidence.grid
    at_frame = ((outer < 0) | (outer > np.multiply(grid.shape, grid.step) - 1)).any(axis=1)
    rim_depth = grid.sample(evidence.depth, np.stack([inner, outer])).min(axis=0)
    in_valley = grid.sample(evidence.depth, middles) < np.minimum(rim_depth, _MAX_VALLEY_DEPTH)
    ends_here = (grid.sample(evidence.filled, outer) < 0) | in_valley
    is_trusted = grid.sample(evidence.quality, inner) >= min_quality
    on_edge = (grid.sample(evidence.filled, inner) > 0) & ends_here & is_trusted
    lengths[at_frame] = 0
    return np.bincount(regions, lengths * on_edge) > _RESTING_SHARE * np.bincount(regions, lengths)


def _lumen_share(region: Region, evidence: Evidence) -> float:
    """Return the share of a region that is within a filled object, but not of its wall."""
    window, mask = rasterise(region.mapped(evidence.grid.from_image), evidence.grid.shape)
    is_lumen = (evidence.filled[window][mask] > 0) & (evidence.inside[window][mask] < 0)
    return np.count_nonzero(is_lumen) / (len(is_lumen) + 1)
