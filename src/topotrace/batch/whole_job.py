"""A job on one image, with nothing written."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from topotrace.batch.experiment import image_at
from topotrace.batch.reading import as_job_reads
from topotrace.batch.region_files import read_drawn, stems_of
from topotrace.curves.calibration import PIXELS, Calibration, Step
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.imaging.arrays import ArraySource, source_of
from topotrace.io.files import PathLike
from topotrace.io.images import open_image
from topotrace.io.masks import read_objects
from topotrace.io.recipes import load_job
from topotrace.jobs.driver import find_and_measure
from topotrace.jobs.groups import Group, Groups, pattern_of
from topotrace.jobs.masks import with_masks
from topotrace.metrics.measurements import Row
from topotrace.parameters import Recipe, refuse_options


def run_job(
    image: np.ndarray | PathLike,
    job: Groups | Recipe | PathLike,
    *,
    channel_names: Sequence[str] | None = None,
    calibration: Calibration = PIXELS,
    rgb: bool | None = None,
    axes: str | None = None,
    mask: np.ndarray | PathLike | None = None,
) -> tuple[list[Region], list[Row]]:
    """Outline, expand, relate, measure and classify, as Batch and the command do.

    Parameters
    ----------
    image : array, str or Path
        An image file, or an array of (H, W), (H, W, channels) or (planes, H, W, channels).
        Planes are linked if a file names its axes, or the job's `link` does. If a file fits the
        job's `pattern`, its image's other files are joined to it, and the rows have its columns.
    job : dict, Recipe, str or Path
        A `Group` for each name, where None names the unnamed group. A recipe file or a lone recipe
        will also do.
    channel_names : sequence of str, optional
        A name for each channel, in place of the job's and the file's.
    calibration : Calibration, optional
        The size of an array's pixels. A file gives its own. A job's `pixel_size` overrules both.
    rgb : bool, optional
        Whether an array's three channels are red, green and blue, as for `segment`.
    axes : str, optional
        A file's axes, such as "CYX", if it does not say.
    mask : array, str or Path, optional
        Another tool's label image. Its objects are the first group's, and keep their ids.

    Returns
    -------
    regions : list of Region
        Those of all groups, each with its id, group, parent and class.
    rows : list of dict
        One for each object on each plane, with the columns of an export.

    Examples
    --------
    >>> import numpy as np, topotrace as tt
    >>> radius = np.hypot(*(np.indices((64, 64)) - 32))
    >>> image = np.dstack([100 * (radius < 9), 40 * (radius < 20)])
    >>> job = {
    ...     "nuclei": tt.Group(tt.Recipe(image={"channels": "DAPI"})),
    ...     "cells": tt.Group(tt.Recipe(expand=dict(enabled=True, around="nuclei", distance=5))),
    ... }
    >>> regions, (nucleus, cell) = tt.run_job(image, job, channel_names=["DAPI", "GFP"])
    >>> nucleus["parent"] == cell["id"], cell["mean_GFP"]
    (True, 40.0)
    """
    groups = _groups_of(job) if mask is None else with_masks(_groups_of(job))
    labels = read_objects(mask) if isinstance(mask, str | os.PathLike) else mask
    columns: Row = {}
    if isinstance(image, str | os.PathLike):
        if calibration != PIXELS or rgb is not None:
            raise TopoTraceError("calibration and rgb are for an array. A file gives its own.")
        named = image_at(Path(image), pattern_of(groups))
        read = named.file.file_set.open if named.file.file_set else open_image
        image, columns = named.path, named.columns
        source: ArraySource = read(image, axes)
    else:
        refuse_options({"axes": axes}, ["axes"], "on an array")
        array = np.asarray(image)
        stacked = max(array.ndim - 3, 0)
        steps = [Step()] * stacked + [Step(size, calibration.unit) for size in calibration.spacing]
        source = source_of(array, "Q" * stacked + "YX", steps, rgb)
    if channel_names is not None:
        source = source.with_channel_names(channel_names)
        groups = {
            name: replace(group, recipe=group.recipe.with_options(channel_names=()))
            for name, group in groups.items()
        }
    source = as_job_reads(source, groups)
    path = Path(image) if isinstance(image, str | os.PathLike) else None
    drawn = read_drawn(groups, source, path, stems_of(path) if path else ())
    found = find_and_measure(lambda: source, groups, drawn=drawn, mask=labels)
    return found.regions, [columns | row for row in found.rows]


def _groups_of(job: Groups | Recipe | PathLike) -> Groups:
    if isinstance(job, Recipe):
        return {None: Group(job)}
    return load_job(job) if isinstance(job, str | os.PathLike) else job
