"""What every reader gives: arrays as their file holds them, and what the file says of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from topotrace.curves.calibration import Step
from topotrace.imaging.source import AxisTransform, PatientSpace

LAZY_FROM = 100_000_000  # bytes; a larger file is read only where it is indexed
UPRIGHT = 1  # the EXIF orientation of a picture that is shown as it is stored
_ALPHA_WINDOW = 2048  # pixels on a side that are enough to tell opacity from a stain


@dataclass(frozen=True)
class Stored:
    """An array as its file holds it. Its axes may include N, for planes of no stated kind."""

    data: Any
    axes: str  # as tifffile names them: S is a pixel's samples, and Q or I is unknown
    steps: Mapping[str, Step | None] = field(default_factory=dict)  # by axis
    rgb: bool = False
    alpha: bool = False  # whether the last sample is the opacity
    palette: np.ndarray | None = None  # if the values are indices, the RGB or RGBA row of each
    channel_names: Sequence[str] = ()
    coarser: Sequence[Any] = ()  # the further levels of a pyramid
    orientation: int = UPRIGHT  # EXIF's, which has not been applied
    significant_bits: int | None = None  # how many of each value's bits the camera filled
    inverted: bool = False  # whether the least value is shown as white
    patient_space: PatientSpace | None = None
    transforms: Mapping[str, AxisTransform] = field(default_factory=dict)  # by axis

    def changed(self, change: Callable[[Any], Any], **fields: Any) -> "Stored":
        """Return a copy with every level changed in the same way."""
        coarser = [change(level) for level in self.coarser]
        return replace(self, data=change(self.data), coarser=coarser, **fields)


class Series(NamedTuple):
    """One of a file's images, which costs nothing until it is loaded."""

    label: str  # as the file calls it; it may be empty or shared
    load: Callable[[], Stored]
    is_missing: bool = False  # whether it stands for images whose files `load` says are missing
    load_unscaled: Callable[[], Stored] | None = None  # a scan's frames and values as stored


def by_position(
    series: Series,
    sizes: Mapping[str, int],
    letters: str,
    time_step: Callable[[Mapping[str, int]], Step | None] | None = None,
) -> list[Series]:
    """Split a series along those of its axes that count the positions of a stage.

    `time_step` gives a position's own times, from its index along those axes.
    """
    counts = {axis: size for axis, size in sizes.items() if axis in letters and size > 1}
    if not counts:
        return [series]
    whole = cache(series.load)

    def load(position: tuple[int, ...]) -> Stored:
        stored, chosen = whole(), dict(zip(counts, position, strict=True))
        index = tuple(chosen.get(axis, slice(None)) for axis in stored.axes)
        axes = "".join(axis for axis in stored.axes if axis not in chosen)
        if time_step and (step := time_step(chosen)):
            stored = replace(stored, steps={**stored.steps, "T": step})
        return stored.changed(lambda level: level[index], axes=axes)

    return [
        Series(f"{series.label} position{number}", partial(load, position))
        for number, position in enumerate(np.ndindex(*counts.values()), 1)
    ]


def lazy_array(
    read: Callable[[tuple[slice, ...]], np.ndarray],
    shape: Sequence[int],
    chunks: Sequence[int],
    dtype: Any,
) -> Any:
    """Return an array that calls `read` with the slices of each chunk that is needed."""
    import dask.array

    def read_chunk(block_info: Any = None) -> np.ndarray:
        slices = tuple(slice(*span) for span in block_info[None]["array-location"])
        return np.asarray(read(slices), dtype).reshape(block_info[None]["chunk-shape"])

    return dask.array.map_blocks(
        read_chunk,
        chunks=dask.array.core.normalize_chunks(tuple(chunks), tuple(shape)),
        meta=np.empty((0,) * len(shape), dtype),
    )


def lazily(data: Any) -> Any:
    """Wrap an array that is mapped from disk, so that arithmetic on it does not read it all."""
    if not isinstance(data, np.memmap):
        return data
    import dask.array

    return dask.array.from_array(data, name=False)


def is_opacity(sample: Any) -> bool:
    """Tell opacity, which is mostly all or nothing, from a stain that a writer took for it."""
    middle = [
        slice(max((n - _ALPHA_WINDOW) // 2, 0), (n + _ALPHA_WINDOW) // 2) for n in sample.shape
    ]
    values = np.asarray(sample[(0,) * (sample.ndim - 2) + tuple(middle[-2:])])
    shown = values[values != 0]
    if values.dtype == np.uint8:  # paint programs also save layers that are half transparent
        return shown.size == 0 or bool(np.median(shown) == shown.max())
    opaque = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
    return shown.size > 0 and bool(np.median(shown) == opaque)
