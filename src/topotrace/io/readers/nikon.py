"""Nikon's ND2 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import nd2

from topotrace.io.readers.stored import Series, Stored, by_position
from topotrace.io.readers.units import step_of


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List each position of the stage as a series."""
    with nd2.ND2File(path) as file:
        yield by_position(Series("", partial(_load, file)), file.sizes, nd2.AXIS.POSITION)


def _load(file: nd2.ND2File) -> Stored:
    channels = [] if file.is_legacy else file.metadata.channels or []
    known = channels[0].volume.axesCalibrated if channels else (False,) * 3
    sizes = zip("XYZ", file.voxel_size(), known, strict=True)
    steps = {axis: step_of(size, "micrometer") for axis, size, is_known in sizes if is_known}
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            steps["T"] = step_of(loop.parameters.periodMs, "millisecond")
    data = file.to_dask()
    return Stored(
        data[..., ::-1] if file.is_rgb else data,  # blue is stored first
        "".join(file.sizes),
        steps,
        rgb=file.is_rgb,
        significant_bits=file.attributes.bitsPerComponentSignificant,
        channel_names=[each.channel.name for each in channels],
    )
