"""Estimating p_inside and p_outside from the image itself, where there is no model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from topotrace.compiled import kernel
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.evidence.densities import BINS, fit_densities, log_ratio_table
from topotrace.imaging.grid import sample_shrunk
from topotrace.methods.active_contour.forces import Appearance, Forces, log_ratio_at
from topotrace.methods.active_contour.mesh import (
    HEAD,
    NEXT,
    REGION,
    SIZE,
    Mesh,
    outward_normal,
)

AUTOMATIC_BANDWIDTH = 0.0  # as `fit_densities` takes it

_INSIDE, _OUTSIDE = range(2)
_SAMPLES_PER_NORMAL = 6  # on each side of the outline
_NORMALS = 160  # roughly the most normals that a region is sampled along
_MAX_NORMALS = 4 * _NORMALS  # each of its holes may add one
_MAX_WIDENING = 16  # times their usual width
# The contrast of two densities is their total variation distance.
_EDGE_CONTRAST = 0.3  # an edge lies within the bands
_MIN_CONTRAST = 0.2  # wider bands are accepted from here up,
_MIN_GAIN = 1.5  # and only if they have this many times the contrast of narrower ones
_PROBES_PER_BAND = 3  # an edge is probed at a third of the inner band
_MIN_PROBE = 2  # pixels
_CONTOUR_SAMPLES = 4000  # roughly, on each side of a whole contour


class EdgeClarity(NamedTuple):
    """How clear an edge the outlines lie on. Each array has an entry for each region."""

    coverage: np.ndarray  # the share of its vertices that are on an edge
    strength: np.ndarray  # the mean size of the log ratio either side of them


def fit_to_contours(
    appearance: Appearance,
    regions: Sequence[Region],
    shape: tuple[int, int],
    bandwidth: float,
    pooled: bool,
) -> None:
    """Fit a pair of densities for each ring, to all that it encloses and all that it does not.

    These are the p_int and p_ext of Luo and Strait's E_image (section 2.1.1), taken from the
    starting contours. If they are `pooled`, the outlines share one pair and the holes another.
    """
    stride = max(int(np.sqrt(shape[0] * shape[1] / _CONTOUR_SAMPLES)), 1)
    grid = np.mgrid[: shape[0] : stride, : shape[1] : stride].reshape(2, -1).T
    last_pixel = np.array(appearance.values.shape[:2]) - 1

    def values_at(pixels: np.ndarray) -> np.ndarray:
        rows, columns = np.minimum(pixels // appearance.step, last_pixel).astype(int).T
        return appearance.values[rows, columns].astype(float)

    def either_side(ring: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (rows, columns), mask = rasterise(Region(ring), shape)
        enclosed = np.argwhere(mask) + np.array([rows.start, columns.start])
        enclosed = enclosed[:: len(enclosed) // _CONTOUR_SAMPLES + 1]
        beyond = grid[~shapely.contains_xy(shapely.Polygon(ring), grid)]
        return values_at(enclosed), values_at(beyond)

    rings = [ring for region in regions for ring in region.rings]
    is_hole = np.array([number > 0 for region in regions for number in range(len(region.rings))])
    pools = is_hole if pooled else np.arange(len(rings))
    for pool in np.unique(pools):
        members = np.flatnonzero(pools == pool)
        samples = [either_side(rings[ring]) for ring in members]
        inside, outside = (np.concatenate(side) for side in zip(*samples, strict=True))
        if is_hole[members[0]]:  # the region lies beyond a hole's contour
            inside, outside = outside, inside
        axis, densities = fit_densities(inside, outside, bandwidth)
        appearance.axes[members] = axis
        appearance.tables[members] = log_ratio_table(densities)


def fit_to_bands(
    mesh: Mesh,
    appearance: Appearance,
    forces: Forces,
    first_ring: np.ndarray,
    bandwidth: float,
    pooled: bool,
) -> None:
    """Fit a pair of densities for each moving region, to bands either side of all its rings.

    Region i has the rings from `first_ring[i]` up to `first_ring[i + 1]`.
    """
    regions = len(first_ring) - 1
    # A pool is a range of regions that share their densities.
    if pooled:
        pools = np.array([[0, regions]])[: int(forces.moving.any())]
    else:
        pools = np.add.outer(np.flatnonzero(forces.moving), (0, 1))
    capacity = _SAMPLES_PER_NORMAL * (len(mesh.points) if pooled else _MAX_NORMALS)
    samples = np.empty((2, capacity, appearance.values.shape[2]))
    counts = np.zeros(2, np.int64)
    bands = np.column_stack([-forces.inner_band, forces.outer_band])
    _fit_pools(mesh, appearance, first_ring, bands, pools, float(bandwidth), samples, counts)


@kernel
def _fit_pools(
    mesh: Mesh,
    appearance: Appearance,
    first_ring: np.ndarray,
    bands: np.ndarray,
    pools: np.ndarray,
    bandwidth: float,
    samples: np.ndarray,
    counts: np.ndarray,
) -> None:
    axes, tables = appearance.axes, appearance.tables
    for pool in range(len(pools)):
        first, last = pools[pool, 0], pools[pool, 1]
        # An outline far from any edge has no contrast nearby, so its bands are widened.
        widening = 1.0
        best = -1.0
        while best < _EDGE_CONTRAST and widening <= _MAX_WIDENING:
            counts[_INSIDE] = counts[_OUTSIDE] = 0
            for region in range(first, last):
                _sample_bands(
                    mesh, appearance, first_ring, bands, region, widening, samples, counts
                )
            inside = samples[_INSIDE, : counts[_INSIDE]]
            outside = samples[_OUTSIDE, : counts[_OUTSIDE]]
            axis, densities = fit_densities(inside, outside, bandwidth)
            contrast = 0.0
            for k in range(BINS):
                contrast += abs(densities[_INSIDE, k] - densities[_OUTSIDE, k]) / 2
            if widening == 1 or contrast > max(_MIN_GAIN * best, _MIN_CONTRAST):
                best = contrast
                table = log_ratio_table(densities)
                for region in range(first, last):  # loops compile faster than slices
                    for k in range(len(axis)):
                        axes[region, k] = axis[k]
                    for k in range(BINS):
                        tables[region, k] = table[k]
            widening *= 2


@kernel
def _sample_bands(
    mesh: Mesh,
    appearance: Appearance,
    first_ring: np.ndarray,
    bands: np.ndarray,
    region: int,
    widening: float,
    samples: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the values on both sides of one region's rings. Other regions count as neither.

    `samples` is (2, capacity, channels), and `counts` says how many of each side are filled.
    """
    points, links, rings, owner = mesh.points, mesh.links, mesh.rings, mesh.owner
    values, step = appearance.values, appearance.step
    first, last = first_ring[region], first_ring[region + 1]
    vertices = 0
    for ring in range(first, last):
        vertices += rings[ring, SIZE]
    stride = vertices // _NORMALS + 1
    for ring in range(first, last):
        vertex = rings[ring, HEAD]
        for i in range(rings[ring, SIZE]):
            if i % stride == 0:
                out_r, out_c = outward_normal(points, links, vertex)
                for side in range(2):
                    band = widening * bands[region, side]
                    own = region + 1 if side == _INSIDE else 0
                    for depth in range(_SAMPLES_PER_NORMAL):
                        offset = (depth + 0.5) / _SAMPLES_PER_NORMAL * band
                        row = points[vertex, 0] + offset * out_r
                        column = points[vertex, 1] + offset * out_c
                        r, c = int(row + 1.5), int(column + 1.5)  # rounded, and past the margin
                        if not (0 < r < owner.shape[0] - 1 and 0 < c < owner.shape[1] - 1):
                            break
                        count = counts[side]
                        if (depth > 0 and owner[r, c] != own) or count == samples.shape[1]:
                            break
                        for k in range(values.shape[2]):
                            samples[side, count, k] = sample_shrunk(values, step, row, column, k)
                        counts[side] += 1
            vertex = links[vertex, NEXT]


def edge_clarity(mesh: Mesh, appearance: Appearance, forces: Forces) -> EdgeClarity:
    """Measure the edge under each moving region. The others get zeros."""
    probes = np.maximum(forces.inner_band / _PROBES_PER_BAND, _MIN_PROBE)
    totals = np.zeros((3, len(probes)))
    rings = np.flatnonzero(forces.moving[mesh.rings[: len(appearance.pair_of_ring), REGION]])
    _probe_edges(mesh.points, mesh.links, mesh.rings, appearance, rings, probes, totals)
    coverage, strength = totals[1:] / np.maximum(totals[0], 1)
    return EdgeClarity(coverage, strength)


@kernel
def _probe_edges(
    points: np.ndarray,
    links: np.ndarray,
    rings: np.ndarray,
    appearance: Appearance,
    probed: np.ndarray,
    probes: np.ndarray,
    totals: np.ndarray,
) -> None:
    """For each region, total its vertices, those on an edge, and the size of the log ratio."""
    values, step = appearance.values, appearance.step
    for ring in probed:
        pair, region, vertex = appearance.pair_of_ring[ring], rings[ring, REGION], rings[ring, HEAD]
        axis, table = appearance.axes[pair], appearance.tables[pair]
        for _ in range(rings[ring, SIZE]):
            row, column = points[vertex, 0], points[vertex, 1]
            out_r, out_c = outward_normal(points, links, vertex)
            offset_r, offset_c = probes[region] * out_r, probes[region] * out_c
            inner = log_ratio_at(values, step, axis, table, row - offset_r, column - offset_c)
            outer = log_ratio_at(values, step, axis, table, row + offset_r, column + offset_c)
            totals[0, region] += 1
            totals[1, region] += inner > 0 > outer
            totals[2, region] += (inner - outer) / 2
            vertex = links[vertex, NEXT]
