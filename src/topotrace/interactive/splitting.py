"""Splitting a region in two where the user clicks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.dividing import parts_along
from topotrace.curves.editing import as_points
from topotrace.curves.overlap import valid_pieces
from topotrace.curves.region import Region
from topotrace.curves.rings import closed, oriented, side_lengths
from topotrace.errors import TopoTraceError
from topotrace.imaging.grid import to_cells
from topotrace.imaging.normalised import NormalisedImage

_POINTS = 96  # the ends of the cuts that are compared lie at this many points round the outline
_MIN_SHARE = 0.04  # of the area, for the smaller part
_BEND_SPAN = 4  # a notch is measured over this many points either side
_SEAM_SAMPLES = np.linspace(0.15, 0.85, 8)  # where along a cut the image is read
_SEAM_BLUR, _FLANK = 1.0, 3.0  # in working pixels: the blur, and the way from a seam to its sides
_WORKING_SIDE = 48  # a region whose area is the square of more is looked at in a shrunken image
_MIN_SPREAD = 1.0  # percent of the image's range; in a flatter region, no seam counts for much
_CUTS_TRIED = 12
_OVERSHOOT = 0.25  # pixels
_FAINT = 0.25  # a cut with less support than this from notches and seams is at no neck


class SplitFeatures(NamedTuple):
    """The features of each possible cut. None depends on the region's size."""

    length: np.ndarray  # the logarithm, relative to the region's side
    imbalance: np.ndarray  # 0 for equal parts
    miss: np.ndarray  # the distance from the click
    notches: np.ndarray  # how sharply the outline bends inwards at the ends, facing the cut
    seam: np.ndarray  # how much darker or brighter the image is than on both sides


# The cost of each trait, fitted to touching pairs of nuclei and cells.
_WEIGHTS = np.array([6.0, 1.4, 12.0, -4.3, -2.2])


def split_at_neck(
    region: Region, point: Sequence[float] | np.ndarray, image: NormalisedImage | None = None
) -> list[Region]:
    """Return the two parts of a region, cut at the best neck near a point, the larger first.

    A good cut is short, joins notches in the outline, and follows a seam in the image of the
    region's plane. A region that has no neck is cut the short way across, through the point.
    """
    click = as_points(point)[0]
    for piece in valid_pieces(region)[:1]:
        cuts, features = _cuts(piece, click, image)
        costs = _WEIGHTS @ np.array(features)
        order = np.argsort(costs)
        whole = shapely.Polygon(piece.outline)
        shapely.prepare(whole)
        samples = _along(cuts[order], _SEAM_SAMPLES)
        order = order[shapely.contains_xy(whole, samples[..., 0], samples[..., 1]).all(axis=1)]
        lines = [_lengthened(cut, _OVERSHOOT) for cut in cuts[order[:_CUTS_TRIED]]]
        if not lines or max(features.notches[order[0]], features.seam[order[0]]) < _FAINT:
            lines = [*_shortest_through(whole, click), *lines]
        middle = shapely.get_coordinates(whole.point_on_surface())[0]
        for line in [*lines, *_shortest_through(whole, middle)]:
            if len(parts := parts_along(piece, line)) == 2:
                return parts
    raise TopoTraceError("This object is too small or thin to split there. Draw a line across it.")


def _cuts(
    region: Region, click: np.ndarray, image: NormalisedImage | None
) -> tuple[np.ndarray, SplitFeatures]:
    """Return straight cuts between points of the outline, as (N, 2, 2) ends, with their traits."""
    ring = _evenly_spaced(oriented(region.outline))
    first, second = np.triu_indices(_POINTS, 2)
    centred = ring - ring.mean(axis=0)
    swept = np.append(0, np.cumsum(_cross(centred, np.roll(centred, -1, axis=0))))
    share = (swept[second] - swept[first] + _cross(centred[second], centred[first])) / swept[-1]
    steps = ring[second] - ring[first]
    lengths = np.hypot(*steps.T)
    usable = (np.minimum(share, 1 - share) > _MIN_SHARE) & (lengths > 0)
    first, second, share, lengths = first[usable], second[usable], share[usable], lengths[usable]
    headings = steps[usable] / lengths[:, None]
    cuts = np.stack([ring[first], ring[second]], axis=1)

    side = np.sqrt(region.area)
    foot = np.clip(((click - ring[first]) * headings).sum(axis=1), 0, lengths)
    miss = np.hypot(*(ring[first] + foot[:, None] * headings - click).T)
    notches = _notches(ring)
    facing = [(notches[first] * headings).sum(axis=1), -(notches[second] * headings).sum(axis=1)]
    return cuts, SplitFeatures(
        length=np.log(lengths / side),
        imbalance=-np.log(4 * share * (1 - share)),
        miss=miss / side,
        notches=np.maximum(facing, 0).sum(axis=0),
        seam=np.zeros(len(cuts)) if image is None else _seams(region, cuts, headings, image),
    )


def _evenly_spaced(ring: np.ndarray) -> np.ndarray:
    distances = np.append(0, np.cumsum(side_lengths(ring)))
    wanted = np.linspace(0, distances[-1], _POINTS, endpoint=False)
    return np.column_stack([np.interp(wanted, distances, axis) for axis in closed(ring).T])


def _notches(ring: np.ndarray) -> np.ndarray:
    """Return for each point a vector into the region, as long as the outline's inward bend."""
    smooth = ndi.gaussian_filter1d(ring, 1, axis=0, mode="wrap")
    before = smooth - np.roll(smooth, _BEND_SPAN, axis=0)
    after = np.roll(smooth, -_BEND_SPAN, axis=0) - smooth
    bend = np.arctan2(-_cross(before, after), (before * after).sum(axis=1))
    heading = np.arctan2(*(before + after).T[::-1])
    return np.maximum(bend, 0)[:, None] * np.column_stack([-np.sin(heading), np.cos(heading)])


def _seams(
    region: Region, cuts: np.ndarray, headings: np.ndarray, image: NormalisedImage
) -> np.ndarray:
    """Return how far each cut is darker or brighter than both its sides, in standard deviations."""
    factor = max(int(np.sqrt(region.area) / _WORKING_SIDE), 1)
    margin = _FLANK * factor
    corner = np.clip(np.subtract(region.bounds[:2], margin), 0, image.shape).astype(int)
    end = np.clip(np.add(region.bounds[2:], margin + 1), 0, image.shape).astype(int)
    if (end - corner < factor).any():
        return np.zeros(len(cuts))
    window = (slice(corner[0], end[0]), slice(corner[1], end[1]))
    values = np.atleast_3d(image.part(window).values(factor))
    values = ndi.gaussian_filter(values, _SEAM_BLUR, axes=(0, 1))
    samples = to_cells(_along(cuts, _SEAM_SAMPLES) - corner, factor)
    across = _FLANK * (headings[:, None, ::-1] * [1, -1])

    def read(points: np.ndarray) -> np.ndarray:
        rows, columns = np.moveaxis(np.floor(points + 0.5).astype(int), -1, 0)
        indices = np.ravel_multi_index((rows, columns), values.shape[:2], mode="clip")
        pixels = values.reshape(-1, values.shape[2]).take(indices.T, axis=0)
        return pixels.mean(axis=0)

    on, left, right = read(samples), read(samples + across), read(samples - across)
    depth = np.maximum(np.minimum(left, right) - on, on - np.maximum(left, right))
    return np.log1p(np.maximum(depth, 0).max(axis=1) / _spread(on))


def _spread(values: np.ndarray) -> float:
    return max(float(values.std(axis=0).max()), _MIN_SPREAD) if len(values) else _MIN_SPREAD


def _shortest_through(whole: shapely.Polygon, click: np.ndarray) -> list[np.ndarray]:
    """Return the shortest straight cut through a point, or none if the point is outside."""
    if not shapely.contains_xy(whole, *click):
        return []
    starts = shapely.get_coordinates(whole.exterior) - click
    angles = np.linspace(0, np.pi, _POINTS // 2, endpoint=False)
    headings = np.column_stack([np.cos(angles), np.sin(angles)])
    along, beside = headings @ starts.T, _cross(headings[:, None], starts)
    line, edge = np.nonzero((beside[:, :-1] > 0) != (beside[:, 1:] > 0))
    share = beside[line, edge] / (beside[line, edge] - beside[line, edge + 1])
    hits = along[line, edge] * (1 - share) + along[line, edge + 1] * share
    ahead, behind = np.full(len(angles), np.inf), np.full(len(angles), np.inf)
    np.minimum.at(ahead, line[hits > 0], hits[hits > 0])
    np.minimum.at(behind, line[hits <= 0], -hits[hits <= 0])
    best = (ahead + behind).argmin()
    return [_lengthened(click + np.outer([-behind[best], ahead[best]], headings[best]), _OVERSHOOT)]


def _along(cuts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return cuts[:, :1] + shares[:, None] * (cuts[:, 1:] - cuts[:, :1])


def _lengthened(cut: np.ndarray, pixels: float) -> np.ndarray:
    step = cut[1] - cut[0]
    return cut + np.outer([-pixels, pixels], step / np.hypot(*step))


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
