"""The nearest valid segmentation to another tool's."""

from collections.abc import Generator
from typing import Any

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.appearance.log_ratio import of_probability
from topotrace.curves.raster import widened
from topotrace.curves.trace import as_labels
from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.methods.topocut.energy import face_weights
from topotrace.methods.topocut.exact import room_needed
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.solver import (
    BACKGROUND,
    OBJECT,
    Spacing,
    checked_seeds,
    checked_spacing,
    solve,
)
from topotrace.parameters import Recipe
from topotrace.pipeline.options import check_cut_options
from topotrace.pipeline.results import CutProgress, CutResult, framed

_PROBABILITY_SMOOTHNESS = 0.3


def repair(
    prediction: np.ndarray,
    *,
    components: int | None = 1,
    holes: int | None = None,
    exact: bool = False,
    seeds: np.ndarray | None = None,
    hole_seeds: np.ndarray | None = None,
    spacing: Spacing | None = None,
    **options: Any,
) -> np.ndarray:
    """Give another tool's output the topology asked for, changing little.

    Parameters
    ----------
    prediction : 2D or 3D array
        Floats are probabilities from 0 to 1. Booleans are a mask, and integers are labels, each
        repaired without taking another's pixels. A label that is valid stays as it is.
    components, holes, exact, seeds, hole_seeds, spacing, **options
        As in `cut`. Of `CutSettings` only `smoothness` applies. It and `spacing`, which has one
        value for each axis, are for probabilities.

    Returns
    -------
    A label image: the labels given, or 1 for a probability map or a mask.
    """
    options |= {"components": components, "holes": holes, "exact": exact}
    recipe, prediction = (
        Recipe().with_options_for(["topology", "cut"], options),
        np.asarray(prediction),
    )
    check_cut_options(
        options | {"hole_seeds": hole_seeds, "spacing": spacing},
        recipe.topology,
        "probabilities" if prediction.dtype.kind == "f" else "labels",
        prediction.ndim,
    )
    return run_to_end(
        iter_repair(prediction, recipe, seeds, hole_seeds=hole_seeds, spacing=spacing)
    ).labels


def as_probability(values: np.ndarray) -> np.ndarray:
    """Integers count up to 255 or 65,535, as ilastik exports them."""
    if values.dtype.kind == "f":
        return values
    highest = values.max()
    return values / (1 if highest <= 1 else 255 if highest <= 255 else 65_535)


def iter_repair(
    prediction: np.ndarray,
    recipe: Recipe,
    seeds: np.ndarray | None,
    *,
    hole_seeds: np.ndarray | None = None,
    spacing: Spacing | None = None,
    taken: np.ndarray | None = None,
    flow: Flow | None = None,
) -> Generator[CutProgress, None, CutResult]:
    prediction = np.asarray(prediction)
    seeds = checked_seeds(seeds, prediction.shape)
    if taken is not None:
        seeds = np.where(taken, BACKGROUND, seeds)
    if prediction.dtype.kind == "f":
        if not (prediction.min() >= -1e-3 and prediction.max() <= 1 + 1e-3):
            raise TopoTraceError(
                "A probability map must lie between 0 and 1, with no NaN. Give logits a sigmoid "
                "first, and labels an integer type."
            )
        result, whole = CutResult.empty(prediction.shape, 1), (slice(0, None),) * prediction.ndim
        unary, smoothness = (
            -of_probability(prediction),
            face_weights(
                _PROBABILITY_SMOOTHNESS * recipe.cut.smoothness,
                checked_spacing(spacing, prediction.ndim),
            ),
        )
        rounds = solve(
            unary,
            smoothness,
            recipe.topology,
            seeds=seeds,
            hole_seeds=hole_seeds,
            flow=flow,
            distrust_specks=True,
        )
        result.add(1, whole, (yield from framed(whole, rounds)))
        return result
    labels = as_labels(prediction)
    values = np.union1d(labels, np.zeros(1, labels.dtype))
    if len(values) > 16 and measure.label(labels).max() > 20 * len(values):
        raise TopoTraceError(
            "These integers look more like probabilities than labels. Divide them by their "
            "largest possible value, or use --probability."
        )
    result, ranks = CutResult.empty(labels.shape, int(values[-1])), np.searchsorted(values, labels)
    if len(values) == 1:
        raise TopoTraceError("The mask is empty; there is nothing to repair.")
    margin = max(3, room_needed(recipe.topology, labels.ndim))
    for label, box in zip(values[1:].tolist(), ndi.find_objects(ranks), strict=True):
        window = (
            widened(box, labels.shape, share=0.25, pixels=margin)
            if len(values) > 2
            else (slice(0, None),) * labels.ndim
        )
        own = labels[window] == label
        barred = ((labels[window] > 0) & ~own) | (result.labels[window] > 0)
        local = np.where(barred, BACKGROUND, seeds[window])
        if len(values) > 2:  # among many objects, a stroke counts only where it touches this one
            strokes = ndi.label(local >= OBJECT)[0]
            local[(strokes > 0) & ~np.isin(strokes, strokes[own])] = 0
        marks = None if hole_seeds is None else hole_seeds[window]
        rounds = solve(
            1.0 - 2 * own, 0.0, recipe.topology, seeds=local, hole_seeds=marks, flow=flow
        )
        result.add(label, window, (yield from framed(window, rounds)))
    return result
