"""TopoCut from strokes in 3D."""

from collections.abc import Generator

import numpy as np

from topotrace.curves.raster import window_round
from topotrace.errors import TopoTraceError
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut.flow import Flow, LocalFlow
from topotrace.methods.topocut.solver import (
    BACKGROUND,
    OBJECT,
    Spacing,
    checked_seeds,
    checked_spacing,
)
from topotrace.methods.topocut.volume import cut_volume
from topotrace.parameters import Recipe
from topotrace.pipeline.results import CutProgress, CutResult, framed


def iter_cut_volume(
    volume: np.ndarray,
    recipe: Recipe,
    seeds: np.ndarray,
    spacing: Spacing | None = None,
    *,
    taken: np.ndarray | None = None,
    flow: Flow | None = None,
) -> Generator[CutProgress, None, CutResult]:
    seeds = checked_seeds(seeds, np.shape(volume)[:3])
    if not seeds.any() or (seeds == BACKGROUND).all():
        raise TopoTraceError("Mark the object with a stroke, or draw a box round it.")
    labels = np.unique(seeds[seeds >= OBJECT]).tolist() or [OBJECT]
    result = CutResult.empty(seeds.shape, labels[-1])
    window = window_round(seeds != BACKGROUND, pixels=4)
    part, marks = np.asarray(volume[window]), seeds[window]
    values = denoised_slices(part)
    for label in labels:
        barred = (result.labels[window] > 0) | ((marks >= OBJECT) & (marks != label))
        barred |= taken is not None and taken[window]
        inside, outside = (marks == label) & ~barred, marks == BACKGROUND
        rounds = cut_volume(
            values,
            inside,
            outside,
            barred,
            checked_spacing(spacing, 3),
            recipe.topology,
            recipe.cut,
            flow or LocalFlow(),
        )
        result.add(label, window, (yield from framed(window, rounds)))
    return result


def denoised_slices(volume: np.ndarray) -> np.ndarray:
    """(Z, H, W, channels) values. The slices share one scale, but each is denoised alone."""
    tall, height = NormalisedImage(volume.reshape(-1, *volume.shape[2:])), volume.shape[1]
    tops = range(0, tall.shape[0], height)
    return np.stack([tall.part(np.s_[top : top + height, :]).denoised(1) for top in tops])
