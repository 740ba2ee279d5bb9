"""Splitting a region in two where the user clicks."""

from collections.abc import Callable, Sequence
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
from topotrace.evidence.generalist.source import generalist_of
from topotrace.imaging.grid import interpolate
from topotrace.imaging.looks import seen_by_network
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model

DepthMap = Callable[[np.ndarray], np.ndarray]  # from (..., 2) points of the image to the depth

_POINTS = 96  # the ends of the cuts that are compared lie at this many points round the outline
_MIN_SHARE = 0.04  # of the area, for the smaller part
_BEND_SPAN = 4  # a notch is measured over this many points either side
_SAMPLES = np.linspace(0.15, 0.85, 8)  # where along a cut the depth is read
_FLANK = 0.15  # from a valley to its sides, as a share of the region's side
_MIN_PEAK = 0.3  # of the depth; where the network sees no object, no valley counts for much
_MARGIN = 2  # radii of a part, which the network sees round the region
_CUTS_TRIED = 12
_OVERSHOOT = 0.25  # pixels
_FAINT = 0.25  # a cut with less support than this from notches and valleys is at no neck


class SplitFeatures(NamedTuple):
    """The features of each possible cut. None depends on the region's size."""

    length: np.ndarray  # the logarithm, relative to the region's side
    imbalance: np.ndarray  # 0 for equal parts
    miss: np.ndarray  # the distance from the click
    notches: np.ndarray  # how sharply the outline bends inwards at the ends, facing the cut
    valley: np.ndarray  # how much lower the evidence's depth is than on both sides


# The cost of each trait, fitted to touching pairs of nuclei and cells.
_WEIGHTS = np.array([6.0, 3.0, 18.0, -3.0, -15.0])


def split_at_neck(
    region: Region,
    point: Sequence[float] | np.ndarray,
    image: NormalisedImage | None = None,
    model: Model | None = None,
) -> list[Region]:
    """Return the two parts of a region, cut at the best neck near a point, the larger first.

    A good cut is short, joins notches in the outline, and follows a valley of the depth that the
    model or the shipped network sees in the image of the region's plane. A region that has no neck
    is cut the short way across, through the point.
    """
    click = as_points(point)[0]
    for piece in valid_pieces(region)[:1]:
        depth_at = None if image is None else _depth_map(piece, image, model)
        cuts, features = _cuts(piece, click, depth_at)
        costs = _WEIGHTS @ np.array(features)
        order = np.argsort(costs)
        whole = shapely.Polygon(piece.outline)
        shapely.prepare(whole)
        samples = _along(cuts[order], _SAMPLES)
        order = order[shapely.contains_xy(whole, samples[..., 0], samples[..., 1]).all(axis=1)]
        lines = [_lengthened(cut, _OVERSHOOT) for cut in cuts[order[:_CUTS_TRIED]]]
        if not lines or max(features.notches[order[0]], features.valley[order[0]]) < _FAINT:
            lines = [*_shortest_through(whole, click), *lines]
        middle = shapely.get_coordinates(whole.point_on_surface())[0]
        for line in [*lines, *_shortest_through(whole, middle)]:
            if len(parts := parts_along(piece, line)) == 2:
                return parts
    raise TopoTraceError("This object is too small or thin to split there. Draw a line across it.")


def _cuts(
    region: Region, click: np.ndarray, depth_at: DepthMap | None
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
        valley=_valleys(region, cuts, headings, depth_at) if depth_at else np.zeros(len(cuts)),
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


def _valleys(
    region: Region, cuts: np.ndarray, headings: np.ndarray, depth_at: DepthMap
) -> np.ndarray:
    """Return how far the depth along each cut lies below both its sides, as a share of its peak."""
    samples = _along(cuts, _SAMPLES)
    across = _FLANK * np.sqrt(region.area) * (headings[:, None, ::-1] * [1, -1])
    on, left, right = (depth_at(samples + side * across).mean(axis=1) for side in (0, 1, -1))
    return np.maximum(np.minimum(left, right) - on, 0) / max(on.max(initial=0), _MIN_PEAK)


def _depth_map(region: Region, image: NormalisedImage, model: Model | None) -> DepthMap | None:
    """Return the model's depth, or what the shipped network sees of objects half as large."""
    corner = np.zeros(2, int)
    if model:
        evidence = model.evidence(image)
    else:
        radius = np.sqrt(region.area / 2 / np.pi)
        margin = _MARGIN * radius
        corner = np.clip(np.subtract(region.bounds[:2], margin), 0, image.shape).astype(int)
        end = np.clip(np.add(region.bounds[2:], margin + 1), 0, image.shape).astype(int)
        if (end <= corner).any():
            return None
        part = image.part((slice(corner[0], end[0]), slice(corner[1], end[1])))
        seen = seen_by_network(part, "auto").image
        evidence = generalist_of(seen).evidence(seen, radius, told=True)
    return lambda points: interpolate(evidence.depth, evidence.grid.from_image(points - corner))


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
