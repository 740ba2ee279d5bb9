"""An image as a job reads it, and the reasons for which its planes may stay apart."""

from typing import TypeVar

from topotrace.curves.calibration import Step
from topotrace.errors import TopoTraceError
from topotrace.imaging.arrays import ArraySource
from topotrace.imaging.stacks import NAMED_STACKS, long_axes, voxel_size
from topotrace.io.readers.units import step_of
from topotrace.jobs.driver import will_link
from topotrace.jobs.groups import Groups, frame_interval_of, link_of, pixel_size_of, z_step_of
from topotrace.stacks.whole import named_axes

Source = TypeVar("Source", bound=ArraySource)


def as_job_reads(image: Source, groups: Groups) -> Source:
    """Return an image with the job's steps along its axes, and its names for those with none."""
    axes, steps = named_axes(image, link_of(groups)), list(image.steps)
    if size := pixel_size_of(groups):
        steps[-2:] = [step_of(*size) or Step(*size)] * 2
    for letter, given in (("Z", z_step_of(groups)), ("T", frame_interval_of(groups))):
        if given and letter in axes:
            steps[axes.index(letter)] = step_of(*given) or Step(*given)
    image = image.described(axes, steps)
    if z_step_of(groups) and "Z" in axes and not voxel_size(image, axes.index("Z")):
        raise TopoTraceError(
            f"The z step is in the unit {image.units[axes.index('Z')]} and the pixel size in the "
            f"unit {image.units[-1]}, so they give no volume. Give both as lengths."
        )
    return image


def linking_note(image: ArraySource, groups: Groups, is_tiled: bool) -> str:
    """Say why a stack was not linked as its user might expect, or return nothing."""
    link = link_of(groups)
    letters = "".join(sorted(image.axes[axis] for axis in long_axes(image)))
    if link == "apart" or not letters:
        return ""
    if is_tiled:
        return "Each plane has its own ids, since planes that are done in tiles are not linked."
    if not will_link(image, groups):
        return (
            "Each plane has its own ids, since the file does not say whether they are slices or "
            "frames. To link them, give --link Z, T or TZ."
        )
    if link in NAMED_STACKS and not set(link) <= set(letters):
        return f"It is linked as {letters}, which the file says that it is. --axes overrules that."
    return ""
