"""This module runs TopoCut on an image, with each object in a window of its own."""

from collections.abc import Generator, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import to_labels, window_round
from topotrace.curves.region import Region, numbered
from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.model import Model
from topotrace.methods.topocut.exact import room_needed
from topotrace.methods.topocut.flow import Flow, LocalFlow
from topotrace.methods.topocut.interactive.plane import cut_object
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT, Spacing, checked_seeds
from topotrace.parameters import Recipe
from topotrace.pipeline.options import CutSource, check_cut_options
from topotrace.pipeline.results import CutProgress, CutResult, with_window
from topotrace.pipeline.volumes import iter_cut_volume

# A window holds this much background round a box.
_WINDOW_SHARE = 0.25  # of the box's size
_WINDOW_PIXELS = 8

# Unless it is set, the band round a region follows the side of a square of the same area.
_BANDS_PER_SIDE = 6
_LEAST_BAND = 4  # pixels


def cut(
    image: np.ndarray,
    seeds: np.ndarray | None = None,
    *,
    components: int | None = 1,
    holes: int | None = None,
    exact: bool = False,
    model: Model | None = None,
    regions: Iterable[Region] = (),
    hole_seeds: np.ndarray | None = None,
    spacing: Spacing | None = None,
    rgb: bool | None = None,
    **options: Any,
) -> np.ndarray:
    """Cut objects out of an image, each with the topology asked for.

    The seeds teach the colours of object and background. These and the image's edges make an
    energy, which `topocut` then minimises.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        The image. A volume has Z as one more axis in front.
    seeds : (H, W) array, or (Z, H, W) to cut a volume
        0 is unmarked, 1 background, and each value from 2 up an object. For a box or a lasso,
        mark all that is outside as background; no object stroke is then needed.
    components, holes, exact
        As in `topocut`, for each object.
    model : Model, optional
        Its evidence adds to what the strokes teach.
    regions : iterable of Region
        Outlines to decide anew within a band, instead of object strokes. They keep their labels.
    hole_seeds : (H, W) boolean array
        Background that the object has to close round.
    spacing : three floats, optional
        A voxel's size, for a volume.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are taken for colour only
        if they have 8 bits or lie between 0 and 1.
    **options
        The other fields of `TopologySettings` and `CutSettings`. One that would have no effect,
        such as `band` without regions, is refused.

    Returns
    -------
    labels : integer array
        0 is background, and an object has its seeds' value, or 2 if it had none.

    Examples
    --------
    One stroke finds a bright square, and `holes=0` fills the dark spot in it.

    >>> import numpy as np
    >>> from topotrace import cut
    >>> image = np.zeros((60, 60))
    >>> image[15:45, 15:45] = 1
    >>> image[30:38, 26:34] = 0
    >>> seeds = np.zeros((60, 60), int)
    >>> seeds[22, 20:40] = 2
    >>> labels = cut(image, seeds, holes=0)
    >>> int(labels[34, 30]), int(labels[5, 5])
    (2, 0)
    """
    options |= {"components": components, "holes": holes, "exact": exact}
    recipe = Recipe().with_options_for(["topology", "cut"], options)
    regions = list(regions)
    in_3d = seeds is not None and np.ndim(seeds) == 3
    inputs = {
        "model": model,
        "regions": regions or None,
        "hole_seeds": hole_seeds,
        "spacing": spacing,
    }
    source: CutSource = "regions" if regions else "seeds"
    check_cut_options(options | inputs, recipe.topology, source, ndim=3 if in_3d else 2)
    if seeds is not None and in_3d:
        return run_to_end(iter_cut_volume(image, recipe, seeds, spacing, rgb=rgb)).labels
    iterations = iter_cut(
        NormalisedImage.of(image, rgb),
        recipe,
        seeds,
        model=model,
        regions=regions,
        hole_seeds=hole_seeds,
    )
    return run_to_end(iterations).labels


def iter_cut(
    image: NormalisedImage,
    recipe: Recipe,
    seeds: np.ndarray | None,
    *,
    model: Model | None = None,
    regions: Sequence[Region] = (),
    hole_seeds: np.ndarray | None = None,
    taken: np.ndarray | None = None,
    flow: Flow | None = None,
) -> Generator[CutProgress, None, CutResult]:
    """Run `cut` on a 2D image, yielding its progress.

    Earlier objects bar later ones, as do `taken` pixels.
    """
    shape = image.shape
    evidence = model.evidence(image) if model else None
    seeds = checked_seeds(seeds, shape)
    holes = checked_seeds(None if hole_seeds is None else np.where(hole_seeds, 1, 0), shape) > 0
    taken = np.zeros(shape, bool) if taken is None else taken
    starts = to_labels(regions, shape) if regions else None
    objects = seeds * (seeds >= OBJECT) if starts is None else starts
    labels = np.unique(objects[objects > 0]).tolist()
    if regions and (lost := {region.label for region in numbered(regions)} - set(labels)):
        raise TopoTraceError(f"The regions {sorted(map(str, lost))} hold no pixel of the image.")
    if not labels and not (seeds == BACKGROUND).any():
        raise TopoTraceError("Mark the object with a stroke, or draw a box round it.")
    result = CutResult.empty(shape, max(labels, default=OBJECT))
    # Corrective strokes and hole seeds belong to the nearest object.
    nearest = _nearest_object(objects, (seeds >= OBJECT) | holes) if len(labels) > 1 else None
    for label in labels or [OBJECT]:
        start = None
        band = 0.0
        if starts is None:
            window = window_round(seeds != BACKGROUND, share=_WINDOW_SHARE, pixels=_WINDOW_PIXELS)
        else:
            side = np.sqrt(np.count_nonzero(starts == label))
            band = recipe.cut.band or max(side / _BANDS_PER_SIDE, _LEAST_BAND)
            strokes = seeds >= OBJECT
            if nearest is not None:
                strokes &= nearest == label
            margin = max(int(2 * band) + 2, room_needed(recipe.topology, 2))
            window = window_round((starts == label) | strokes, pixels=margin)
            start = starts[window] == label
        mine = np.True_ if nearest is None else nearest[window] == label
        barred = taken[window] | (result.labels[window] > 0)
        inside = (seeds[window] >= OBJECT) & mine & ~barred
        if labels and start is None and not inside.any():
            raise TopoTraceError(f"The strokes of object {label} lie on an accepted region.")
        outside = seeds[window] == BACKGROUND
        barred |= (seeds[window] >= OBJECT) & ~mine
        if start is not None:
            barred |= (objects[window] > 0) & ~start & ~inside
        own_seeds = Seeds(inside, outside, holes[window] & mine & ~inside, barred, start, band)
        corner = (window[0].start, window[1].start)
        log_ratio = evidence.on_grid(1, inside.shape, corner) if evidence else None
        iterations = cut_object(
            image.part(window),
            own_seeds,
            recipe.topology,
            recipe.cut,
            flow or LocalFlow(),
            log_ratio,
        )
        solution = yield from with_window(window, iterations)
        result.add(label, window, solution)
    return result


def _nearest_object(objects: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return an image that has, at least at each `wanted` pixel, the nearest object's label."""
    if not (wanted & (objects == 0)).any():
        return objects
    where = ndi.distance_transform_edt(objects == 0, return_distances=False, return_indices=True)
    return objects[tuple(where)]
