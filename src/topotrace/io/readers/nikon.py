"""Nikon's ND2 files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import nd2

from topotrace.curves.calibration import Step
from topotrace.io.readers.stored import Series, Stored, by_position
from topotrace.io.readers.units import step_of, step_of_times


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List each position of the stage as a series."""
    with nd2.ND2File(path) as file:
        whole = Series("", partial(_load, file))
        yield by_position(whole, file.sizes, nd2.AXIS.POSITION, partial(_time_step, file))


def _time_step(file: nd2.ND2File, position: Mapping[str, int]) -> Step | None:
    """Return when a position's frames were taken. The period that was asked for can be far off."""
    first_planes: dict[int, int] = {}
    if "T" in file.sizes and not file.is_legacy:
        for number, indices in enumerate(file.loop_indices):
            if position.items() <= indices.items():
                first_planes.setdefault(indices["T"], number)
    with suppress(IndexError):  # an interrupted film lacks some times
        planes: list[Any] = [file.frame_metadata(number) for number in first_planes.values()]
        if step := step_of_times([x.channels[0].time.relativeTimeMs / 1000 for x in planes]):
            return step
    for loop in file.experiment:
        if loop.type == "TimeLoop":
            return step_of(loop.parameters.periodDiff.avg / 1000, "second")
    return None


def _load(file: nd2.ND2File) -> Stored:
    channels = [] if file.is_legacy else file.metadata.channels or []
    known = channels[0].volume.axesCalibrated if channels else (False,) * 3
    sizes = zip("XYZ", file.voxel_size(), known, strict=True)
    steps = {axis: step_of(size, "micrometer") for axis, size, is_known in sizes if is_known}
    steps["T"] = _time_step(file, {})
    data = file.to_dask()
    return Stored(
        data[..., ::-1] if file.is_rgb else data,  # blue is stored first
        "".join(file.sizes),
        steps,
        rgb=file.is_rgb,
        significant_bits=file.attributes.bitsPerComponentSignificant,
        channel_names=[each.channel.name for each in channels],
    )
