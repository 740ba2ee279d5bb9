"""This module runs TopoCut on a volume, from strokes or a box."""

from collections.abc import Generator

import numpy as np

from topotrace.curves.raster import window_round
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.marked_objects import MarkedObjects
from topotrace.interactive.results import CutProgress, CutResult, checked_previous, with_window
from topotrace.methods.topocut.flow import Flow, LocalFlow
from topotrace.methods.topocut.interactive.box import Cutting, cut_or_correct, split_box
from topotrace.methods.topocut.interactive.correction import Scene, correct
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.interactive.volume import cut_volume
from topotrace.methods.topocut.solver import (
    BACKGROUND,
    OBJECT,
    Spacing,
    checked_seeds,
    checked_spacing,
)
from topotrace.parameters import Recipe

_WINDOW_MARGIN = 4  # voxels of background round a box
_OUTLYING_SHARE = 0.25  # of the window's size, added if a stroke lies beyond the box


def iter_cut_volume(
    volume: np.ndarray,
    recipe: Recipe,
    seeds: np.ndarray,
    spacing: Spacing | None = None,
    *,
    previous: np.ndarray | None = None,
    box: np.ndarray | None = None,
    taken: np.ndarray | None = None,
    flow: Flow | None = None,
    rgb: bool | None = None,
) -> Generator[CutProgress, None, CutResult]:
    """Run `cut` on a volume, yielding its progress.

    Earlier objects bar later ones, as do `taken` voxels. `rgb` says whether channels are
    colour. `box` is as in `iter_cut`.
    """
    shape = np.shape(volume)[:3]
    strokes, beyond_box = split_box(checked_seeds(seeds, shape), box)
    previous = checked_previous(previous, shape)
    nothing = np.zeros(shape, bool)
    by_nearest = previous is not None and bool((previous == BACKGROUND).any())
    taken = nothing if taken is None else taken
    marked = MarkedObjects(strokes, beyond_box, nothing, taken, previous, by_nearest)
    result = CutResult.empty(shape, marked.labels[-1])
    wanted = ~beyond_box & (strokes != BACKGROUND)
    if previous is not None:
        wanted |= previous > 0
    outlying = beyond_box & (strokes >= OBJECT)
    share = _OUTLYING_SHARE if outlying.any() else 0.0
    window = window_round(wanted | outlying, share=share, pixels=_WINDOW_MARGIN)
    values = denoised_slices(np.asarray(volume[window]), rgb)
    sides = tuple(checked_spacing(spacing, 3))
    scene = Scene(values.__getitem__, sides, recipe.cut, flow or LocalFlow())
    topology = recipe.topology

    def first_cut(seeds: Seeds) -> Cutting:
        return cut_volume(values, seeds, sides, topology, recipe.cut, scene.flow)

    is_alone = len(marked.labels) == 1
    for label in marked.labels:
        own = marked.seeds_of(label, window, result.labels)
        start = marked.start_of(label)
        if start is None:
            iterations = cut_or_correct(first_cut, scene, own, topology, is_alone=is_alone)
        else:
            iterations = correct(scene, start[window], own, topology)
        solution = yield from with_window(window, iterations)
        result.add(label, window, solution)
    return result


def denoised_slices(volume: np.ndarray, rgb: bool | None = None) -> np.ndarray:
    """Return (Z, H, W, channels) values. The slices share a scale, but each is denoised alone."""
    tall = NormalisedImage.of(volume.reshape(-1, *volume.shape[2:]), rgb)
    height = volume.shape[1]
    tops = range(0, tall.shape[0], height)
    return np.stack([tall.part(np.s_[top : top + height, :]).denoised(1) for top in tops])
