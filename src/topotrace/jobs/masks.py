"""Another tool's label image as the objects of a job's first group."""

import numpy as np
from skimage import measure

from topotrace.curves.region import Region
from topotrace.curves.trace import as_labels, from_labels
from topotrace.errors import TopoTraceError
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of
from topotrace.interactive.repairing import repair
from topotrace.parameters import Recipe


def regions_of_mask(
    labels: np.ndarray, image: ImageSource, recipe: Recipe, linked: bool
) -> list[Region]:
    """Trace a label image, and repair it if the recipe says so.

    Objects keep their ids, but for those of planes that are not `linked`, which need their own.
    """
    labels = as_labels(labels)
    if np.squeeze(labels).shape != tuple(size for size in image.shape if size != 1):
        sizes = (" × ".join(map(str, shape)) for shape in (labels.shape, image.shape))
        raise TopoTraceError("The mask is {} pixels, and the image {}.".format(*sizes))
    labels = labels.reshape(image.shape).astype(np.promote_types(labels.dtype, np.int32))
    is_binary = labels.max() == labels.min(initial=labels.max(), where=labels > 0)
    depth_axis = depth_axis_of(image) if linked else None
    parts = labels if depth_axis is None else np.moveaxis(labels, depth_axis, -3)
    last_id = 0
    for index in np.ndindex(parts.shape[: -2 if depth_axis is None else -3]):
        part = parts[index]  # a view of one plane, or of one volume
        if not part.any():
            continue
        pieces = measure.label(part, connectivity=1) if is_binary else None
        is_split = pieces is not None and pieces.max() > 1
        if is_split:
            part[...] = pieces
        if recipe.masks.repair_masks:
            wanted = recipe.choose
            part[...] = repair(
                part, components=wanted.components or 1, holes=wanted.holes, exact=wanted.exact
            )
        if is_split or not linked:
            part[part > 0] += last_id
        last_id = max(last_id, int(part.max()))
    return from_labels(labels)
