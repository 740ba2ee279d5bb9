"""The tables of a stack whose objects span planes: a row for each solid or track."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane, greatest_doubt, numbered
from topotrace.imaging.arrays import stack_of
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of, time_axis_of, voxel_size
from topotrace.metrics.columns import Row
from topotrace.metrics.measurements import ONLY_WHERE_USED, measure_source
from topotrace.metrics.neighbours import nearest_neighbours
from topotrace.metrics.relations import NO_JOB, Family, Nesting, count_rows, require_distinct_labels
from topotrace.metrics.solids import StackGeometry, measure_solid, solid_intensities
from topotrace.metrics.tracks import Clock, measure_track, motion
from topotrace.metrics.units import clock_of


class StackTables(NamedTuple):
    """A row for each whole object and, of a TZ stack, one for each solid in each frame."""

    objects: Sequence[Row] = ()
    frames: Sequence[Row] = ()


def measure_stack(
    regions: Iterable[Region],
    stack: Any,
    *,
    axis: str,
    spacing: Sequence[float] | None = None,
    unit: str = "pixel",
    interval: float = 1.0,
    time_unit: str = "frame",
    channels: Sequence[str] | None = None,
    by_frame: bool = False,
) -> list[Row]:
    """Measure whole solids or tracks, taking the regions of one label on all planes together.

    Parameters
    ----------
    regions : iterable of Region
        Each has its `plane`, as those of `segment_stack` do.
    stack : array
        The stack that they lie in, with any channels last.
    axis : "Z", "T" or "TZ"
        Whether the planes are slices, frames, or the slices of each frame.
    spacing : sequence of float, optional
        The steps between slices, if there are any, and between rows and columns.
    unit : str
        The unit of those steps.
    interval : float
        The time from one frame to the next.
    time_unit : str
        The unit of that time.
    channels : sequence of str, optional
        A name for each channel, for columns such as ``mean_DAPI``.
    by_frame : bool
        Give a track a row in each of its frames, with its speed and displacement there.

    Returns
    -------
    rows : list of dict
        One for each object, in order of id, with the columns of an export's `.objects.csv`.

    Examples
    --------
    >>> import numpy as np, topotrace as tt
    >>> stack = np.zeros((5, 8, 8), int)
    >>> stack[1:4, 2:5, 2:6] = 7
    >>> (row,) = tt.measure_stack(tt.from_labels(stack), stack, axis="Z", spacing=(2, 1, 1))
    >>> row["volume"], row["centre_depth"], row["mean"]
    (72.0, 4.0, 7.0)
    """
    source = stack_of(stack, axis, spacing, unit=unit, interval=interval, time_unit=time_unit)
    if channels is not None:
        source = source.with_channel_names(channels)
    regions = numbered(regions)
    if by_frame and depth_axis_of(source) is None:
        return with_motion(measure_source(regions, source), source)
    tables = measure_tables(regions, source)
    return list(tables.frames if by_frame and tables.frames else tables.objects)


def is_linked(regions: Iterable[Region]) -> bool:
    """Tell whether any object lies on more than one plane."""
    planes: dict[int, Plane] = {}
    return any(
        planes.setdefault(region.label, region.lies_in) != region.lies_in
        for region in regions
        if region.label
    )


def measure_objects(
    regions: Iterable[Region],
    source: ImageSource,
    intensities: bool = True,
    *,
    nesting: Nesting = NO_JOB,
) -> list[Row]:
    """Return a row for each solid or track, in order of id."""
    return list(measure_tables(regions, source, intensities, nesting=nesting).objects)


def measure_tables(
    regions: Iterable[Region],
    source: ImageSource,
    intensities: bool = True,
    *,
    nesting: Nesting = NO_JOB,
    plane_rows: Sequence[Row] | None = None,
) -> StackTables:
    """Measure whole objects. `plane_rows` are those of `measure_source`, if they are at hand."""
    time_axis, depth_axis, clock = time_axis_of(source), depth_axis_of(source), clock_of(source)
    if depth_axis is None:
        if plane_rows is None:
            plane_rows = measure_source(regions, source, intensities, nesting=nesting)
        frames = [(_frame_of(row, time_axis), row) for row in plane_rows]
    else:
        frames = _solid_rows(numbered(regions), source, depth_axis, intensities, nesting)
    if time_axis is None:
        return StackTables(_with_same_columns([row for _, row in frames]))
    tracks = _tracks(frames)
    objects = _with_same_columns([measure_track(tracks[label], clock) for label in sorted(tracks)])
    return StackTables(
        objects, () if depth_axis is None else _with_same_columns(_with_speeds(frames, clock))
    )


def with_motion(rows: Sequence[Row], source: ImageSource) -> list[Row]:
    """Add time, speed and displacement to the rows of a film. Other rows stay as they are."""
    time_axis = time_axis_of(source)
    if time_axis is None or depth_axis_of(source) is not None:
        return list(rows)
    return _with_speeds([(_frame_of(row, time_axis), row) for row in rows], clock_of(source))


def _frame_of(row: Row, time_axis: int | None) -> int:
    return 0 if time_axis is None else int(row["plane"].split()[time_axis])


def _tracks(frames: Iterable[tuple[int, Row]]) -> dict[int, dict[int, Row]]:
    tracks: dict[int, dict[int, Row]] = defaultdict(dict)
    for frame, row in frames:
        tracks[row["id"]][frame] = row
    return tracks


def _with_speeds(frames: Sequence[tuple[int, Row]], clock: Clock) -> list[Row]:
    motions = {label: motion(track, clock) for label, track in _tracks(frames).items()}
    return [row | motions[row["id"]][frame] for frame, row in frames]


def _geometry_of(source: ImageSource, depth_axis: int) -> StackGeometry:
    """Return the steps in the image's unit, or in pixels if that between slices is unknown."""
    steps, size = np.ones(len(source.shape)), voxel_size(source, depth_axis)
    if size:
        steps[[depth_axis, -2, -1]] = size
    return StackGeometry(source.shape, depth_axis, steps, source.units[-1] if size else "pixel")


def _solid_rows(
    regions: Sequence[Region],
    source: ImageSource,
    depth_axis: int,
    intensities: bool,
    nesting: Nesting,
) -> list[tuple[int, Row]]:
    """Return the frame and the row of each solid in each frame."""
    require_distinct_labels(regions)
    geometry, time_axis = _geometry_of(source, depth_axis), time_axis_of(source)
    volumes: dict[int, list[Region]] = defaultdict(list)
    for plane, own in sorted(by_plane(regions).items()):
        indices: dict[int | None, int] = dict(zip(plane.other_axes, plane.position, strict=True))
        volumes[indices.get(time_axis, 0)] += own
    nesting, frames = nesting.including(regions), sorted(volumes)
    families = [Family(volumes[frame], nesting) for frame in frames]
    rows = []
    for frame, family, counts in zip(frames, families, count_rows(families), strict=True):
        values = dict(solid_intensities(family, source)) if intensities else {}
        solids: dict[int, Row] = {}
        for label, own in sorted(family.objects.items()):
            first = own[0]
            row: Row = {"id": label, "name": first.name, "class": first.category}
            row |= {"group": first.group, "parent": family.parents.get(label)}
            row |= {"mother": first.mother} | measure_solid(own, geometry)
            row |= {"doubt": greatest_doubt(own)} | counts[label] | values.get(label, {})
            solids[label] = row
        for cell, nuclei in family.nuclei.items():
            solids[cell]["nucleus_volume"] = sum(solids[each].get("volume", 0) for each in nuclei)
        for label, distance in nearest_neighbours(list(solids.values())).items():
            solids[label]["nearest_neighbour"] = distance
        rows += [(frame, row) for row in solids.values()]
    return rows


def _with_same_columns(rows: Sequence[Row]) -> list[Row]:
    """Give all rows the same columns, without those that no object needs."""
    blank = dict.fromkeys(column for row in rows for column in row)
    unused = [name for name in ONLY_WHERE_USED if all(row.get(name) is None for row in rows)]
    return [{name: row.get(name) for name in blank if name not in unused} for row in rows]
