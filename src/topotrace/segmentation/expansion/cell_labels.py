"""From nuclei to a label image, and from a label image to cells that are whole and disjoint.

Here a nucleus and its cell have the nucleus's place from 1 as their label, and obstacles `BLOCKED`.
"""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy import ndimage as ndi
from skimage import graph, measure

from topotrace.curves.overlap import GAP, disjoint, polygons_in, valid_area
from topotrace.curves.raster import rasterise, widened
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels

BLOCKED = -1
_OWN_PIXEL_COST = 0.01  # of a bridge's step within its nucleus; a step outside costs 1
_DETOUR = 3  # pixels that a bridge may leave its nucleus's box by, at first
_PIXEL_STEP = 1.01  # a little over a pixel, so that rounding adds no vertex


def paint(labels: np.ndarray, area: shapely.Geometry, label: int) -> None:
    """Give a label to those pixels of an area that have none."""
    for polygon in polygons_in(area):
        outline, *holes = map(shapely.get_coordinates, shapely.get_rings(polygon))
        window, mask = rasterise(Region(outline, holes), labels.shape)
        labels[window][mask & (labels[window] == 0)] = label


def seed_labels(
    nuclei: Sequence[Region],
    places: Sequence[int],
    obstacles: Sequence[Region],
    shape: tuple[int, int],
) -> np.ndarray:
    """Paint the obstacles, and each nucleus as one piece under its place."""
    seeds = np.zeros(shape, np.int32)
    for obstacle in obstacles:
        paint(seeds, valid_area(obstacle).buffer(2 * GAP, quad_segs=1), BLOCKED)
    specks = []
    for nucleus, place in zip(nuclei, places, strict=True):
        window, mask = rasterise(nucleus, shape)
        seeds[window][mask & (seeds[window] == 0)] = place
        if not mask.any():
            specks.append((nucleus, place))
    for nucleus, place in specks:  # they lie between the pixels' centres, or outside the image
        row, column = np.rint(nucleus.outline.mean(0)).astype(int)
        if 0 <= row < shape[0] and 0 <= column < shape[1] and not seeds[row, column]:
            seeds[row, column] = place
    for place, box in enumerate(ndi.find_objects(seeds), 1):
        if box and ndi.label(seeds[box] == place)[1] > 1:
            near = seeds[widened(box, shape, share=1, pixels=_DETOUR)]
            _join(near, place)
    return seeds


def _join(seeds: np.ndarray, place: int) -> None:
    """Bridge a nucleus's pieces over free pixels, and drop any that others wall off."""
    pieces, count = ndi.label(seeds == place)
    largest = np.bincount(pieces.ravel())[1:].argmax() + 1
    costs = np.select([pieces > 0, seeds == 0], [_OWN_PIXEL_COST, 1], np.inf)
    paths = graph.MCP(costs, fully_connected=False)
    totals, _ = paths.find_costs(np.argwhere(pieces == largest)[:1])
    for end in ndi.minimum_position(totals, pieces, range(1, count + 1)):
        if np.isfinite(totals[end]):
            seeds[tuple(np.transpose(paths.traceback(end)))] = place
    seeds[(pieces > 0) & np.isinf(totals)] = 0


def whole_cells(grown: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Keep of each cell the piece that holds its nucleus, and fill the holes that are empty."""
    cells = np.where(seeds != 0, seeds, grown)
    pieces, count = measure.label(cells, connectivity=1, return_num=True)
    is_seeded = np.zeros(count + 1, bool)
    is_seeded[pieces[seeds != 0]] = True
    cells[~is_seeded[pieces]] = 0

    framed = np.pad(cells, 1, constant_values=BLOCKED)
    gaps, count = ndi.label(cells == 0)
    min_label = np.full(count + 1, np.iinfo(np.int32).max, np.int32)
    max_label = np.full(count + 1, BLOCKED, np.int32)
    for beside in (framed[:-2, 1:-1], framed[2:, 1:-1], framed[1:-1, :-2], framed[1:-1, 2:]):
        rim = (gaps > 0) & (beside != 0)
        np.minimum.at(min_label, gaps[rim], beside[rim])
        np.maximum.at(max_label, gaps[rim], beside[rim])
    return cells + np.where((min_label == max_label) & (max_label > 0), max_label, 0)[gaps]


def outlined(cells: np.ndarray, obstacles: Sequence[Region]) -> list[Region]:
    """Trace the cells with the gap between them that clipping would leave."""
    regions = []
    for traced in from_labels(np.maximum(cells, 0), smooth=True):
        rings = shapely.get_rings(shapely.segmentize(traced.polygon, _PIXEL_STEP))
        outline, *holes = (_rounded(shapely.get_coordinates(ring)[:-1]) for ring in rings)
        regions.append(Region(outline, holes, label=traced.label))
    if not obstacles:
        return regions
    return [pieces[0] for pieces in disjoint(regions, obstacles) if pieces]


def _rounded(ring: np.ndarray) -> np.ndarray:
    """Ease a traced ring's steps and draw it in by `GAP`. It passes no pixel's centre."""
    before, after = np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0)
    along = after - before
    inwards = along[:, ::-1] * (-1, 1) / np.hypot(*along.T)[:, None]
    turns = ((before + after) != 2 * ring).any(axis=1)
    needed = turns | np.roll(turns, 1) | np.roll(turns, -1)
    return ((before + 2 * ring + after) / 4 + GAP * inwards)[needed]
