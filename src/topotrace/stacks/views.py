"""What a network sees in a z-stack from above and from two sides, averaged into one volume."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit

from topotrace.evidence.generalist import pyramid
from topotrace.evidence.generalist.fine_tuned import channel_values
from topotrace.evidence.generalist.layers import DEPTH, FILLED, INSIDE, QUALITY
from topotrace.evidence.generalist.source import generalist_of
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import AUTOMATIC
from topotrace.models.model import Model
from topotrace.stacks.disk_array import BATCH, DiskArray

MAPS = [INSIDE, FILLED, DEPTH, QUALITY]  # in the order in which a volume holds them

_BEST_RADIUS = 9  # cells
_MIN_CELL = 0.5  # pixels
_MIN_RADIUS = 4  # cells; smaller objects are enlarged
_PROBES = 3  # planes of each direction, from which the size is chosen
_PROBE_THICKNESS = 3  # pixels, which are averaged to lower the noise
_SIDE_STRIDE = 2  # cells between the side views that the network is run on
_MAP_BLUR = 1.2  # cells; it evens out the streaks that each view leaves
_NO_DATA_LOG_ODDS = -7
_MIN_CONFIRMED = 0.5  # of the area that is object from above

Read = Callable[[int], NormalisedImage]


def typical_radius(
    read: Read, count: int, spacing: Sequence[float]
) -> Generator[None, None, float]:
    """Return the median of the radii, in pixels, that planes of all three directions show.

    `spacing` is a voxel's size in pixels. In each third of each axis, the plane that varies most
    is asked.
    """
    variances = [np.zeros(side) for side in (count, *read(0).shape)]
    for z in range(count):
        values = blur(read(z).standardised(), 1).mean(axis=2)
        variances[0][z] = values.var()
        variances[1] += values.var(axis=1)
        variances[2] += values.var(axis=0)
        yield
    slices, rows, columns = (
        [int(part[each[part].argmax()]) for part in np.array_split(range(len(each)), _PROBES)]
        for each in variances
    )

    def near(index: int) -> slice:
        return slice(max(index - _PROBE_THICKNESS // 2, 0), index + _PROBE_THICKNESS // 2 + 1)

    probes = [np.mean([read(z).standardised() for z in range(count)[near(i)]], 0) for i in slices]
    lines = []
    for z in range(count):
        values = read(z).standardised()
        lines.append(
            [values[near(row)].mean(axis=0) for row in rows]
            + [values[:, near(column)].mean(axis=1) for column in columns]
        )
        yield
    for side in map(np.stack, zip(*lines, strict=True)):
        own, square = _side_grids(side.shape, spacing[0], 1)
        probes.append(own.resample(side, square))
    radii = []
    for probe in probes:
        image = NormalisedImage(probe, False, AUTOMATIC.replace(padding="none"))
        radii.append(generalist_of(image).radius(image))
        yield
    return float(np.median(radii))


def _side_grids(shape: Sequence[int], depth: float, width: float) -> tuple[Grid, Grid]:
    """Return the grid of a side view with voxels of this size, and square cells over it."""
    own = Grid((0, 0), (depth / width, 1), (shape[0], shape[1]))
    return own, Grid.covering((round(shape[0] * depth / width), shape[1]))


@dataclass(frozen=True)
class Views:
    """A stack's values and the mean of the three views' maps, on the same cells in every slice."""

    cells: Grid
    values: DiskArray
    maps: DiskArray  # the log odds of `MAPS`
    agree: bool  # whether the side views confirm most of what is seen from above


def three_views(
    read: Read, count: int, spacing: Sequence[float], radius: float, model: Model | None
) -> Generator[float, None, Views]:
    """Run the network on the planes of all three directions, and yield the share that is done.

    `radius` is that of a typical object in pixels or, with a model, its thickness.
    """
    network, shape = model.network if model else None, read(0).shape
    if model and network:
        side = network.spacing * radius / model.thickness
    else:
        side = max(radius / _BEST_RADIUS, min(radius / _MIN_RADIUS, 1), _MIN_CELL)
    cells = Grid.covering(shape, side)

    def values_of(z: int) -> np.ndarray:
        if network:
            grid, values = channel_values(read(z), cells)
            return grid.resample(values, cells)
        return Grid.covering(shape).resample(blur(read(z).standardised(), (side - 1) / 2), cells)

    def predict(values: np.ndarray) -> np.ndarray:
        maps = network.maps(values) if network else pyramid.predict(values, radius / side)
        return maps[..., MAPS]

    values = DiskArray((count, *values_of(0).shape), np.float32)
    maps = DiskArray((count, *cells.shape, len(MAPS)), np.float32)
    from_above = np.zeros(cells.shape, bool)
    for z in range(count):
        plane = values_of(z)
        seen = predict(plane)
        from_above |= _is_object(seen)
        values[z : z + 1,], maps[z : z + 1,] = plane[None], seen[None] / 3
        yield (z + 1) / count / 3
    for axis in (1, 2):
        for share in _add_side_view(
            values, maps, axis, spacing[0], side * spacing[3 - axis], predict
        ):
            yield (axis + share) / 3
    maps = _blurred(maps, _MAP_BLUR * side / spacing[0])
    confirmed = np.zeros(cells.shape, bool)
    for z in range(count):
        plane = maps[z : z + 1,]
        if (image := read(z)).has_gaps:
            valid = Grid.covering(shape).resample(image.valid.astype(np.float32), cells)
            plane[0, valid < 0.5] = _NO_DATA_LOG_ODDS
            maps[z : z + 1,] = plane
        confirmed |= _is_object(plane[0])
        yield 1.0
    return Views(
        cells, values, maps, (confirmed & from_above).sum() >= _MIN_CONFIRMED * from_above.sum()
    )


def _blurred(maps: DiskArray, depth_sigma: float) -> DiskArray:
    result, reach = DiskArray(maps.shape, np.float32), int(3 * depth_sigma + 0.5)
    for slab in maps.slabs():
        start = max(slab.start - reach, 0)
        wide = ndi.gaussian_filter1d(maps[start : slab.stop + reach,], depth_sigma, 0, radius=reach)
        own = wide[slab.start - start : slab.stop - start]
        result[slab,] = np.stack([blur(plane, _MAP_BLUR) for plane in own])
    return result


def _is_object(maps: np.ndarray) -> np.ndarray:
    return (maps[..., 1] > 0) & (expit(maps[..., 3]) > 0.5)


def _add_side_view(
    values: DiskArray,
    maps: DiskArray,
    axis: int,
    depth: float,
    width: float,
    predict: Callable[[np.ndarray], np.ndarray],
) -> Generator[float, None, None]:
    """Add a third of the maps of the planes across an axis. Those between are interpolated."""
    length, shape = values.shape[axis], (values.shape[0], values.shape[3 - axis])
    own, square = _side_grids(shape, depth, width)
    batch = max(BATCH // (shape[0] * shape[1] * _SIDE_STRIDE), 1) * _SIDE_STRIDE
    for start in range(0, length, batch):
        stop = min(start + batch, length)
        before = (slice(None),) * axis
        # The planes on both sides of the batch are needed to average and to interpolate.
        low = max(start - 1, 0)
        planes = np.moveaxis(values[*before, low : stop + 2], axis, 0)
        places = np.unique(
            np.minimum(np.arange(start, stop + _SIDE_STRIDE, _SIDE_STRIDE), length - 1)
        )
        seen = []
        for place in places - low:
            plane = planes[max(place - 1, 0) : place + 2].mean(axis=0)
            seen.append(square.resample(predict(own.resample(plane, square)), own))
            yield (low + place) / length
        total = maps[*before, start:stop]
        between = np.interp(np.arange(start, stop), places, np.arange(len(places)))
        for plane, position in zip(np.moveaxis(total, axis, 0), between, strict=True):
            plane += (seen[int(position)] + seen[int(np.ceil(position))]) / 6
        maps[*before, start:stop] = total
