"""All the solids or tracks of a stack, whichever its axes call for."""

from collections.abc import Generator, Sequence
from functools import partial
from typing import Any

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.generators import map_yields, run_to_end
from topotrace.imaging.arrays import stack_of
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.preprocessing import calibrated_recipe
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import NAMED_STACKS, long_axes, voxel_size
from topotrace.models.model import Model
from topotrace.parameters import Link, Recipe, refuse_options
from topotrace.parameters.job import CALIBRATION, PIXEL_SIZE
from topotrace.segmentation.options import (
    check_choice_options,
    check_pixel_size,
    check_propose_options,
    check_refine_options,
)
from topotrace.stacks.planes import Planes, StackProgress
from topotrace.stacks.solids import iter_solids
from topotrace.stacks.tracks import iter_tracks, link_solids

_STEPS = ("image", "propose", "choose", "refine", "stack")


def segment_stack(
    stack: Any,
    *,
    axis: str,
    spacing: Sequence[float] | None = None,
    model: Model | None = None,
    recipe: Recipe | None = None,
    rgb: bool | None = None,
    **options: Any,
) -> list[Region]:
    """Find the solids of a z-stack or the tracks of a film, each with one label on all its planes.

    Parameters
    ----------
    stack : (planes, H, W) or (T, Z, H, W) array
        Channels, if there are any, come last. A dask or zarr array is read a plane at a time.
    axis : "Z", "T" or "TZ"
        Whether the planes are slices, frames, or the slices of each frame.
    spacing : three floats, optional
        For solids, the steps between slices, rows and columns, in any one unit.
    model : Model, optional
        What `train` learnt of the objects on single planes.
    recipe : Recipe, optional
        The settings of all steps.
    rgb : bool, optional
        Whether three channels are red, green and blue, as for `segment`.
    **options
        Any setting that `segment` takes, overriding the recipe.

    Returns
    -------
    regions : list of Region
        Each has its `plane`, and labels run from 1. Where a cell divides, its track ends, and
        each daughter has a new label and the mother's as her `mother`.

    Examples
    --------
    >>> import numpy as np, topotrace as tt
    >>> z, y, x = np.indices((12, 48, 48))
    >>> ball = 100.0 * ((2 * z - 11) ** 2 + (y - 24) ** 2 + (x - 24) ** 2 < 9**2)
    >>> regions = tt.segment_stack(ball, axis="Z", spacing=(2, 1, 1))
    >>> {region.label for region in regions}, len({region.plane for region in regions})
    ({1}, 8)
    """
    refuse_options(options, ["white"], "on outlines")
    unused = [name for name in CALIBRATION if name not in PIXEL_SIZE]
    refuse_options(options, ["link", *unused], "beside axis and spacing")
    check_pixel_size(options, model)
    if str(axis).upper() == "T":
        refuse_options({"spacing": spacing}, ["spacing"], "on frames that have no slices")
    recipe = (recipe or Recipe()).with_options_for(_STEPS, options)
    check_propose_options(options, model)
    check_choice_options(options, recipe.choose)
    check_refine_options(options, model)
    source, learnt = stack_of(stack, axis, spacing, rgb=rgb), model.channel_names if model else ()
    view = ChannelView(source, recipe.image.channel_names, recipe.image.channels, learnt)
    return run_to_end(iter_stack(view, recipe, model))


def named_axes(source: ImageSource, link: Link) -> str:
    """Return a source's axes, with the letters that `link` gives to those that have no name."""
    letters = list(source.axes)
    unnamed = [axis for axis in long_axes(source) if letters[axis] not in "TZ"]
    if link not in NAMED_STACKS or not unnamed:
        return source.axes
    taken = [letters[axis] for axis in long_axes(source)]
    free = [letter for letter in link if letter not in taken]
    if len(free) != len(unnamed):
        raise TopoTraceError(
            f"Linking as {link} does not fit a stack of shape {source.shape}, whose axes are "
            f"{source.axes}. Q is an axis without a name."
        )
    letters = ["Q" if letter in free else letter for letter in letters]  # of a single plane
    for axis, letter in zip(unnamed, free, strict=True):
        letters[axis] = letter
    return "".join(letters)


def can_link(source: ImageSource, link: Link) -> bool:
    """Tell whether a source has several planes, and all that they lie along is depth or time."""
    letters = named_axes(source, link)
    return "".join(sorted(letters[axis] for axis in long_axes(source))) in NAMED_STACKS


def iter_stack(
    source: ImageSource, recipe: Recipe, model: Model | None
) -> Generator[StackProgress, None, list[Region]]:
    """Do as `segment_stack` does on all of a source's channels, and yield at every plane."""
    recipe = calibrated_recipe(recipe, source)
    letters = named_axes(source, recipe.stack.link)
    if long_axes(source) and not can_link(source, recipe.stack.link):
        raise TopoTraceError(f"Say whether the planes are Z, T or TZ. The axes are {letters}.")
    axes = {letters[axis]: axis for axis in long_axes(source) or [len(letters) - 3]}

    def plane_at(**indices: int) -> Plane:
        along = {axis: indices.get(letter, 0) for letter, axis in axes.items()}
        return Plane.at([along.get(axis, 0) for axis in range(len(letters) - 2)])

    def planes_along(letter: str, **fixed: int) -> Planes:
        def read(index: int) -> np.ndarray:
            return source.read(plane_at(**fixed, **{letter: index}))

        return Planes(read, source.shape[axes[letter]], source.rgb)

    def placed(regions: Sequence[Region], along: str, **fixed: int) -> list[Region]:
        return [
            each.placed(plane_at(**fixed, **dict(zip(along, each.plane, strict=True))))
            for each in regions
        ]

    def shown(progress: StackProgress, along: str, frames: int = 1, **fixed: int) -> StackProgress:
        share = (fixed.get("T", 0) + progress.share) / frames
        return StackProgress(share, placed(progress.regions, along, **fixed))

    if "Z" not in axes:
        (letter,) = axes
        steps = iter_tracks(planes_along(letter), recipe, model)
        return placed((yield from map_yields(steps, partial(shown, along=letter))), letter)
    spacing = voxel_size(source, axes["Z"])
    if "T" not in axes:
        steps = iter_solids(planes_along("Z"), spacing, recipe, model)
        return placed((yield from map_yields(steps, partial(shown, along="Z"))), "Z")
    solids, frames = [], source.shape[axes["T"]]
    for frame in range(frames):
        steps = iter_solids(planes_along("Z", T=frame), spacing, recipe, model)
        found = yield from map_yields(steps, partial(shown, along="Z", frames=frames, T=frame))
        solids.append(found)
    return placed(link_solids(solids, spacing), "TZ")
