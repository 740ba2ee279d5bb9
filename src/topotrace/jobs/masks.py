"""Another tool's label image as the objects of a job's first group."""

from dataclasses import replace

import numpy as np
from skimage import measure

from topotrace.curves.region import Region
from topotrace.curves.trace import as_labels, from_labels
from topotrace.errors import TopoTraceError
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of
from topotrace.interactive.repairing import repair
from topotrace.jobs.groups import Groups
from topotrace.parameters import Recipe


def uses_masks(groups: Groups) -> bool:
    """Tell whether a job takes some of its objects from label images."""
    return any(group.recipe.masks.from_masks for group in groups.values())


def with_masks(groups: Groups, wanted: bool = True) -> Groups:
    """Return a job whose first group of objects comes from label images, or none of whose does."""
    outlined = [
        name
        for name, group in groups.items()
        if not (group.holds_regions or group.recipe.expand.enabled)
    ]
    if wanted and not outlined:
        raise TopoTraceError("The job has no group of objects to take from the masks.")
    repairs = any(group.recipe.masks.repair_masks for group in groups.values())
    changed = {}
    for name, group in groups.items():
        takes = wanted and name == outlined[0]
        recipe = group.recipe.with_options(from_masks=takes, repair_masks=takes and repairs)
        changed[name] = replace(group, recipe=recipe, model=None if takes else group.model)
    return changed


def regions_of_mask(
    labels: np.ndarray | None, image: ImageSource, recipe: Recipe, linked: bool
) -> list[Region]:
    """Trace a label image, and repair it if the recipe says so.

    Objects keep their ids, but for those of planes that are not `linked`, which need their own.
    """
    if labels is None:
        raise TopoTraceError("The job takes its objects from a mask, and none was given.")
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
