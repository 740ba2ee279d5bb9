"""This module gives TopoCut the object that the shipped network sees at some strokes or in a box.

The object is the basin of the network's depth round the marks, so touching neighbours stay out.
It counts only as far as it fits the marks and the network is sure of it.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit
from skimage.morphology import reconstruction
from skimage.segmentation import watershed

from topotrace.curves.raster import Window, widened, window_round
from topotrace.evidence.generalist import pyramid
from topotrace.evidence.generalist.layers import DEPTH, FILLED, INSIDE, QUALITY
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut.interactive.seeds import Seeds

_MAX_LOG_RATIO = 5

# The marks suggest a radius, and levels some octaves below and above it are tried.
_BOX_SIDE_PER_RADIUS, _BOX_OCTAVES = 2.6, (-0.9, 0.9)
_STROKE_PER_RADIUS, _STROKE_OCTAVES = 1.5, (-1.6, 1.1)
_MIN_RADIUS = 2  # pixels
_MARGIN = 32  # cells round the marks that the network sees

# The network cannot tell hues apart, and a large object has pixels enough to learn its colours.
_MAX_RADIUS_IN_COLOUR = 40  # pixels

_CORE_SHARE = 0.95  # of the greatest depth in a box
_PEAK_WINDOW, _MIN_PEAK = 7, 0.5
_MAX_NECK = 0.7  # of a peak's depth; one that is joined by more is part of the marked object

# Across each of these ranges, the object goes from not counting to counting in full, or back.
_QUALITY = (0.3, 0.7)
_BOX_OVERLAP = (0.45, 0.7)  # the IoU of the box with the object's bounds
_STROKES_COVERED = (0.75, 0.95)
_BACKGROUND_COVERED = (0, 0.15)


def network_log_ratio(
    image: NormalisedImage, window: Window, seeds: Seeds, *, filled: bool
) -> np.ndarray | None:
    """Return the log ratio for the marked object in a window, or None if the network sees none.

    The seeds are those of the window. If `filled`, the object's holes count as part of it.
    """
    marks = seeds.inside if seeds.inside.any() else ~seeds.outside
    if not marks.any():
        return None
    bounds, corner = window_round(marks), np.array([span.start for span in window])
    in_image = _shifted(bounds, corner)
    best, best_score = None, 0.0
    for level in _levels(image, seeds, bounds):
        margin, step = _MARGIN * 2**level, max(2**level // 2, 1)
        seen, maps = _maps_in(image, widened(in_image, image.shape, share=0, pixels=margin), level)
        near = widened(bounds, marks.shape, share=0, pixels=margin)
        part = seeds.part(near)
        grid = Grid.covering(part.inside.shape, step, tuple(corner + [s.start for s in near]))
        maps, part = seen.resample(maps, grid), part.shrink(step)
        mask = _marked_object(maps, part)
        if not mask.any() or _is_cut_off(mask, near, marks.shape):
            continue
        quality = expit(maps[..., QUALITY][mask]).mean()
        weight = _agreement(mask, part) * np.interp(quality, _QUALITY, (0, 1))
        if weight * quality > best_score:
            log_odds = maps[..., FILLED if filled else INSIDE]
            best = grid, weight, np.tanh(np.where(mask, log_odds, -np.abs(log_odds)) / 2)
            best_score = weight * quality
    if best is None:
        return None
    grid, weight, votes = best
    return float(_MAX_LOG_RATIO * weight) * grid.resample(votes, Grid.over(window), fill=-1)


def _shifted(window: Window, offset: np.ndarray) -> Window:
    spans = zip(window, offset.tolist(), strict=True)
    rows, columns = (slice(span.start + by, span.stop + by) for span, by in spans)
    return rows, columns


def _levels(image: NormalisedImage, seeds: Seeds, bounds: Window) -> list[int]:
    """Return the levels that show objects of the sizes that the marks may mean."""
    if seeds.inside.any():
        radius = max(span.stop - span.start - 1 for span in bounds) / _STROKE_PER_RADIUS
        below, above = _STROKE_OCTAVES
    else:
        radius = math.sqrt(np.count_nonzero(~seeds.outside)) / _BOX_SIDE_PER_RADIUS
        below, above = _BOX_OCTAVES
    if image.rgb and image.channels > 1 and radius > _MAX_RADIUS_IN_COLOUR:
        return []
    ideal = pyramid.ideal_level(max(radius, _MIN_RADIUS))
    coarsest = pyramid.coarsest_level(image.shape)
    levels = range(math.ceil(ideal + below), math.floor(ideal + above) + 1)
    return sorted({min(max(level, 0), coarsest) for level in levels})


def _maps_in(image: NormalisedImage, window: Window, level: int) -> tuple[Grid, np.ndarray]:
    values = pyramid.values_at(image.part(window), level)
    maps = _predict(values.tobytes(), values.shape)
    return Grid.of(maps, 2**level, (window[0].start, window[1].start)), maps


@lru_cache(maxsize=8)
def _predict(values: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """Run the network, but not again for the box that each corrective stroke starts from."""
    return pyramid.predict(np.frombuffer(values, np.float32).reshape(shape))


def _marked_object(maps: np.ndarray, seeds: Seeds) -> np.ndarray:
    """Return the filled object under the strokes, or else the one in the middle of the box."""
    depth, core = expit(maps[..., DEPTH]), seeds.inside
    if not core.any():
        from_rim = ndi.distance_transform_edt(np.pad(~seeds.outside, 1))[1:-1, 1:-1]
        centrality = depth * np.sqrt(from_rim) * ~seeds.taken
        core = centrality > _CORE_SHARE * centrality.max()
    peaks = (depth == ndi.maximum_filter(depth, _PEAK_WINDOW)) & (depth > _MIN_PEAK)
    necks = reconstruction(np.where(core, depth, 0), depth)
    neighbours = peaks & (necks < _MAX_NECK * depth)
    basin = watershed(-depth, np.where(core, 1, 2 * neighbours)) == 1
    mask = basin & (maps[..., FILLED] > 0) & ~seeds.taken
    pieces, _ = ndi.label(mask)
    return mask & np.isin(pieces, pieces[core])


def _is_cut_off(mask: np.ndarray, window: Window, shape: tuple[int, ...]) -> bool:
    """Tell whether a mask reaches a side of its window beyond which the object may go on."""
    return any(
        (span.start > 0 and mask.take(0, axis).any())
        or (span.stop < shape[axis] and mask.take(-1, axis).any())
        for axis, span in enumerate(window)
    )


def _agreement(mask: np.ndarray, seeds: Seeds) -> float:
    """Return how well an object fits the marks, from 0 to 1."""
    if not seeds.inside.any():
        bounds, box = np.zeros((2, *mask.shape), bool)
        bounds[window_round(mask)] = box[window_round(~seeds.outside)] = True
        return float(np.interp((bounds & box).sum() / (bounds | box).sum(), _BOX_OVERLAP, (0, 1)))
    on_background = mask[seeds.outside].mean() if seeds.outside.any() else 0
    covers = np.interp(mask[seeds.inside].mean(), _STROKES_COVERED, (0, 1))
    return float(covers * np.interp(on_background, _BACKGROUND_COVERED, (1, 0)))
