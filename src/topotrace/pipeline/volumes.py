"""This module runs TopoCut on a volume, from strokes or a box."""

from collections.abc import Generator

import numpy as np

from topotrace.curves.raster import window_round
from topotrace.errors import TopoTraceError
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut.flow import Flow, LocalFlow
from topotrace.methods.topocut.interactive.volume import cut_volume
from topotrace.methods.topocut.solver import (
    BACKGROUND,
    OBJECT,
    Spacing,
    checked_seeds,
    checked_spacing,
)
from topotrace.parameters import Recipe
from topotrace.pipeline.results import CutProgress, CutResult, with_window

_WINDOW_MARGIN = 4  # voxels of background round a box


def iter_cut_volume(
    volume: np.ndarray,
    recipe: Recipe,
    seeds: np.ndarray,
    spacing: Spacing | None = None,
    *,
    taken: np.ndarray | None = None,
    flow: Flow | None = None,
    rgb: bool | None = None,
) -> Generator[CutProgress, None, CutResult]:
    """Run `cut` on a volume, yielding its progress.

    Earlier objects bar later ones, as do `taken` voxels. `rgb` says whether channels are
    colour.
    """
    seeds = checked_seeds(seeds, np.shape(volume)[:3])
    if not seeds.any() or (seeds == BACKGROUND).all():
        raise TopoTraceError("Mark the object with a stroke, or draw a box round it.")
    labels = np.unique(seeds[seeds >= OBJECT]).tolist() or [OBJECT]
    result = CutResult.empty(seeds.shape, labels[-1])
    window = window_round(seeds != BACKGROUND, pixels=_WINDOW_MARGIN)
    local_seeds = seeds[window]
    values = denoised_slices(np.asarray(volume[window]), rgb)
    for label in labels:
        barred = (result.labels[window] > 0) | ((local_seeds >= OBJECT) & (local_seeds != label))
        if taken is not None:
            barred |= taken[window]
        inside = (local_seeds == label) & ~barred
        outside = local_seeds == BACKGROUND
        iterations = cut_volume(
            values,
            inside,
            outside,
            barred,
            checked_spacing(spacing, 3),
            recipe.topology,
            recipe.cut,
            flow or LocalFlow(),
        )
        solution = yield from with_window(window, iterations)
        result.add(label, window, solution)
    return result


def denoised_slices(volume: np.ndarray, rgb: bool | None = None) -> np.ndarray:
    """Return (Z, H, W, channels) values. The slices share a scale, but each is denoised alone."""
    tall = NormalisedImage.of(volume.reshape(-1, *volume.shape[2:]), rgb)
    height = volume.shape[1]
    tops = range(0, tall.shape[0], height)
    return np.stack([tall.part(np.s_[top : top + height, :]).denoised(1) for top in tops])
