"""This module finds a valid segmentation near to another tool's."""

from collections.abc import Generator
from typing import Any

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.curves.raster import widened
from topotrace.curves.trace import as_labels
from topotrace.errors import TopoTraceError
from topotrace.evidence.adapter import inside_from_probability
from topotrace.generators import run_to_end
from topotrace.interactive.results import CutProgress, CutResult, with_window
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
from topotrace.segmentation.options import check_cut_options

_PROBABILITY_SMOOTHNESS = 0.3  # nats, for parting a pair of pixels
_ROUNDING = 1e-3  # by which a probability may lie outside 0 to 1

# Integers are probabilities, not labels, if many values each lie in many pieces.
_MANY_VALUES = 16
_MANY_PIECES_PER_VALUE = 20

# Among several labels, each is repaired in a window with this much room round it.
_WINDOW_SHARE = 0.25  # of the label's size
_WINDOW_PIXELS = 3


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
    labels : integer array
        0 is background. Objects keep their labels, or get 1 from a probability map or a mask.

    Examples
    --------
    A bar with a crack becomes one piece again, at the cost of one pixel.

    >>> import numpy as np
    >>> from topotrace import repair
    >>> mask = np.ones((3, 7), bool)
    >>> mask[:, 3] = False
    >>> labels = repair(mask, components=1)
    >>> int(np.count_nonzero(labels != mask))
    1
    """
    options |= {"components": components, "holes": holes, "exact": exact}
    recipe = Recipe().with_options_for(["topology", "cut"], options)
    prediction = np.asarray(prediction)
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
    """Scale integers, which count up to 255 or 65,535 as ilastik exports them, to 0 to 1."""
    if values.dtype.kind == "f":
        return values
    highest = values.max()
    if highest <= 1:
        return values.astype(float)
    return values / (255 if highest <= 255 else 65_535)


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
    """Run `repair`, yielding its progress. `taken` pixels stay background."""
    prediction = np.asarray(prediction)
    seeds = checked_seeds(seeds, prediction.shape)
    if taken is not None:
        seeds = np.where(taken, BACKGROUND, seeds)
    if prediction.dtype.kind == "f":
        return (
            yield from _repair_probabilities(prediction, recipe, seeds, hole_seeds, spacing, flow)
        )
    return (yield from _repair_labels(as_labels(prediction), recipe, seeds, hole_seeds, flow))


def _repair_probabilities(
    probability: np.ndarray,
    recipe: Recipe,
    seeds: np.ndarray,
    hole_seeds: np.ndarray | None,
    spacing: Spacing | None,
    flow: Flow | None,
) -> Generator[CutProgress, None, CutResult]:
    """Cut one object, whose unaries are the negated log odds."""
    if not (probability.min() >= -_ROUNDING and probability.max() <= 1 + _ROUNDING):
        raise TopoTraceError(
            "A probability map must lie between 0 and 1, with no NaN. Give logits a sigmoid "
            "first, and labels an integer type."
        )
    sides = checked_spacing(spacing, probability.ndim)
    smoothness = face_weights(_PROBABILITY_SMOOTHNESS * recipe.cut.smoothness, sides)
    iterations = solve(
        -inside_from_probability(probability),
        smoothness,
        recipe.topology,
        seeds=seeds,
        hole_seeds=hole_seeds,
        flow=flow,
        discount_specks=True,
    )
    whole = (slice(0, None),) * probability.ndim
    solution = yield from with_window(whole, iterations)
    result = CutResult.empty(probability.shape, largest=1)
    result.add(1, whole, solution)
    return result


def _repair_labels(
    labels: np.ndarray,
    recipe: Recipe,
    seeds: np.ndarray,
    hole_seeds: np.ndarray | None,
    flow: Flow | None,
) -> Generator[CutProgress, None, CutResult]:
    """Repair each label in turn, with an energy that counts the pixels changed."""
    values = np.union1d(labels, np.zeros(1, labels.dtype))
    if len(values) > _MANY_VALUES and measure.label(labels).max() > _MANY_PIECES_PER_VALUE * len(
        values
    ):
        raise TopoTraceError(
            "These integers look more like probabilities than labels. Divide them by their "
            "largest possible value, or use --probability."
        )
    objects = values[1:].tolist()
    if not objects:
        raise TopoTraceError("The mask is empty; there is nothing to repair.")
    result = CutResult.empty(labels.shape, int(values[-1]))
    boxes = ndi.find_objects(np.searchsorted(values, labels))
    margin = max(_WINDOW_PIXELS, room_needed(recipe.topology, labels.ndim))
    for label, box in zip(objects, boxes, strict=True):
        if len(objects) > 1:
            window = widened(box, labels.shape, share=_WINDOW_SHARE, pixels=margin)
        else:
            window = (slice(0, None),) * labels.ndim
        own = labels[window] == label
        barred = ((labels[window] > 0) & ~own) | (result.labels[window] > 0)
        own_seeds = np.where(barred, BACKGROUND, seeds[window])
        if len(objects) > 1:  # a stroke counts only for the object that it touches
            strokes, _ = ndi.label(own_seeds >= OBJECT)
            own_seeds[(strokes > 0) & ~np.isin(strokes, strokes[own])] = 0
        iterations = solve(
            unary=np.where(own, -1.0, 1.0),
            smoothness=0.0,
            settings=recipe.topology,
            seeds=own_seeds,
            hole_seeds=None if hole_seeds is None else hole_seeds[window],
            flow=flow,
        )
        solution = yield from with_window(window, iterations)
        result.add(label, window, solution)
    return result
