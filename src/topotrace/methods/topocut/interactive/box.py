"""This module tells a box or a lasso from the strokes that correct it."""

import logging
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import window_round
from topotrace.errors import TopoTraceError
from topotrace.methods.topocut.interactive.correction import Scene, correct
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT, Solution
from topotrace.parameters import TopologySettings

logger = logging.getLogger(__name__)

Cutting = Generator[np.ndarray, None, Solution]

_MIN_FRAME_SHARE = 0.5  # of the frame that is background, if there is a box
_RECTANGLE_SHARE = 0.9  # of its bounds that a box fills, despite the strokes on its rim
_OUTLYING_SHARE = 0.5  # of a stroke's neighbours that lie beyond a lasso, if the stroke does

# A stroke that spans little of a box is a dab, and one that also covers much of it is a core.
_DAB_SPAN = 0.25
_CORE_SPAN = 0.5
_CORE_SHARE = 0.1


def split_box(seeds: np.ndarray, box: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the strokes alone, and the mask of all that lies beyond the box or lasso.

    Unless the `box` is given, it is what the background seeds along the frame enclose.
    """
    if box is not None:
        if np.shape(box) != seeds.shape:
            raise TopoTraceError(f"The box has shape {np.shape(box)}, not {seeds.shape}.")
        return seeds, np.asarray(box) == 0
    beyond = _beyond_box(seeds)
    if beyond.any():
        logger.info("The background seeds along the frame are taken for a box or a lasso.")
    return seeds * ~(beyond & (seeds == BACKGROUND)), beyond


def _beyond_box(seeds: np.ndarray) -> np.ndarray:
    background = seeds == BACKGROUND
    frame = np.ones(seeds.shape, bool)
    frame[..., 1:-1, 1:-1] = False
    if background[frame].mean() < _MIN_FRAME_SHARE or seeds.all():
        return np.zeros_like(background)
    bounds = window_round(seeds == 0)
    beyond = np.ones_like(background)
    beyond[bounds] = False
    if background[bounds].mean() <= 1 - _RECTANGLE_SHARE and background[beyond].any():
        return beyond
    areas, _ = ndi.label(background)
    beyond = np.isin(areas, areas[frame & background])
    window = window_round(seeds >= OBJECT, pixels=1)
    strokes, count = ndi.label(seeds[window] >= OBJECT)
    rims = ndi.maximum_filter(strokes, 3) * (strokes == 0)
    outlying = np.bincount(rims[beyond[window]], minlength=count + 1)
    is_outlying = outlying > _OUTLYING_SHARE * np.bincount(rims.ravel(), minlength=count + 1)
    beyond[window] |= is_outlying[strokes] & (strokes > 0)
    return beyond


def cut_or_correct(
    cut: Callable[[Seeds], Cutting],
    scene: Scene,
    seeds: Seeds,
    topology: TopologySettings,
    *,
    is_alone: bool,
) -> Cutting:
    """Cut what a box holds and let the strokes correct it, unless they say what the object is.

    They do if there is no box, or if the object is not alone in it. `cut` makes a first cut.
    """
    has_strokes = seeds.inside.any() or seeds.outside.any()
    if is_alone and has_strokes and seeds.beyond_box.any() and not _is_defining(seeds, topology):
        nothing = np.zeros_like(seeds.inside)
        boxed = None
        with suppress(TopoTraceError):  # the strokes may find what the box alone cannot
            boxed = yield from cut(replace(seeds, inside=nothing, outside=nothing).closed())
        if boxed and boxed.mask.any():
            solution = yield from correct(scene, boxed.mask, seeds, topology)
            if solution.mask.any() and not _points_elsewhere(seeds, boxed.mask, solution.plain):
                logger.info("The strokes correct what the box gives.")
                return _with_earlier_edits(solution, boxed)
    return (yield from cut(seeds.closed()))


def _span(seeds: Seeds) -> float:
    """Return the length of the longest object stroke in the box, as a share of the box's."""

    def length(box: tuple[slice, ...]) -> int:
        return max(span.stop - span.start for span in box[-2:])

    box = window_round(~seeds.beyond_box)
    strokes, _ = ndi.label(seeds.inside[box], np.ones((3,) * len(box)))
    return max(map(length, ndi.find_objects(strokes)), default=0) / length(box)


def _is_defining(seeds: Seeds, topology: TopologySettings) -> bool:
    """Tell whether the strokes fill the object's core, or run along a ring's wall."""
    span = _span(seeds)
    if seeds.holes.any() or (topology.exact and topology.holes):
        return span >= _DAB_SPAN
    return bool(span >= _CORE_SPAN and seeds.inside[~seeds.beyond_box].mean() >= _CORE_SHARE)


def _points_elsewhere(seeds: Seeds, boxed: np.ndarray, corrected: np.ndarray) -> bool:
    """Tell whether more than a dab marks an object that lies apart from the one the box gave."""
    if _span(seeds) < _DAB_SPAN:
        return False
    pieces, _ = ndi.label(corrected)
    return not np.isin(pieces[seeds.inside], pieces[boxed]).any()


def _with_earlier_edits(corrected: Solution, boxed: Solution) -> Solution:
    """Return a corrected solution that still shows what the topology changed in the first cut."""
    untouched = corrected.plain == boxed.mask
    return Solution(corrected.mask, np.where(untouched, boxed.plain, corrected.plain))
