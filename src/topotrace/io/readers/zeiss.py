"""Zeiss's CZI files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from topotrace.curves.calibration import Step
from topotrace.io.readers.stored import Series, Stored, lazy_array
from topotrace.io.readers.units import step_of, step_of_metres, step_of_times

_CHUNK = 2048  # pixels on a side
_PYRAMID_FROM = 8192  # pixels on a side


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List each scene as a series, with its tiles put together."""
    # The reader stays open for the lazy arrays, and closes when the last of them goes.
    file = czi.CziReader(str(path))
    about = ElementTree.fromstring(file.raw_metadata)
    names = {s.get("Index"): s.get("Name") for s in about.iterfind(".//Dimensions/S/Scenes/Scene")}
    scenes = file.scenes_bounding_rectangle_no_pyramid or {
        None: file.total_bounding_rectangle_no_pyramid
    }
    yield [
        Series(names.get(str(scene)) or "", partial(_load, file, about, scene, box))
        for scene, box in scenes.items()
    ]


def _load(file: Any, about: ElementTree.Element, scene: int | None, box: Any) -> Stored:
    bounds = file.total_bounding_box
    spans = {a: range(*bounds[a]) for a in bounds if a not in "YX" and len(range(*bounds[a])) > 1}
    dots = [
        file.read(roi=(box.x, box.y, 1, 1), plane={"C": channel}, scene=scene)
        for channel in range(*bounds["C"])
    ]
    samples = max(dot.shape[-1] for dot in dots)

    def read(factor: int, slices: tuple[slice, ...]) -> np.ndarray:
        *leading, rows, columns, _ = slices
        plane = {axis: spans[axis][at.start] for axis, at in zip(spans, leading, strict=True)}
        width, height = columns.stop - columns.start, rows.stop - rows.start
        left, top = box.x + factor * columns.start, box.y + factor * rows.start
        window = (left, top, factor * width, factor * height)
        pixels = file.read(roi=window, plane=plane, scene=scene, zoom=1 / factor)
        return np.broadcast_to(pixels[..., ::-1], (height, width, samples)).copy()  # blue is first

    def level(factor: int) -> Any:
        data = lazy_array(
            partial(read, factor),
            (*map(len, spans.values()), box.h // factor, box.w // factor, samples),
            (*[1] * len(spans), _CHUNK, _CHUNK, samples),
            np.result_type(*dots),
        )
        return data if samples > 1 else data[..., 0]

    channels = about.iterfind(".//Information/Image/Dimensions/Channels/Channel")
    bits = about.findtext(".//Information/Image/ComponentBitCount", "")
    return Stored(
        level(1),
        "".join(axis if axis in "TCZ" else "N" for axis in spans)
        + ("YXS" if samples > 1 else "YX"),
        _steps(about, spans.get("T", range(0))),
        coarser=[level(factor) for factor in _pyramid_factors(box.h, box.w)],
        rgb=samples == 3,
        significant_bits=int(bits) if bits.isdecimal() else None,
        channel_names=[channel.get("Name", "") for channel in channels],
    )


def _pyramid_factors(height: int, width: int) -> list[int]:
    """List by how much a large mosaic is shrunk for the screen, until it fits in a chunk."""
    longest, shortest = max(height, width), min(height, width)
    if longest <= _PYRAMID_FROM:
        return []
    factors = (2**power for power in range(1, shortest.bit_length()))
    return [factor for factor in factors if 2 * longest > factor * _CHUNK]


def _steps(about: ElementTree.Element, frames: range) -> dict[str, Step | None]:
    steps = {
        distance.get("Id", ""): step_of_metres(distance.findtext("Value"))
        for distance in about.iterfind("Metadata/Scaling/Items/Distance")
    }
    interval = about.findtext(".//Dimensions/T/Positions/Interval/Increment")
    times = about.findtext(".//Dimensions/T/Positions/List/Offsets", "").split()
    recorded = step_of_times(np.array(times[: len(frames)], float))
    return steps | {"T": recorded or step_of(interval, "second")}
