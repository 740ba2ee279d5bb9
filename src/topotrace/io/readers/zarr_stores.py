"""Zarr arrays, and OME-Zarr images, collections and plates."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import zarr

from topotrace.io.readers.stored import Series, Stored
from topotrace.io.readers.units import step_of

_LETTERS = {
    **{letter.lower(): letter for letter in "TCZYX"},
    **{"time": "T", "channel": "C", "channels": "C", "rgb": "S", "row": "Y", "column": "X"},
}
_EARLY_AXES = "tczyx"  # OME-Zarr before 0.3 names none, and always has these


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List every image in a store, under its path there. An image's own labels are left out."""
    yield list(_series_in(zarr.open(path, mode="r")))


def _series_in(node: Any) -> Iterator[Series]:
    about = node.attrs.get("ome", node.attrs)
    if isinstance(node, zarr.Array):
        yield Series(node.path, partial(_load_array, node))
    elif "multiscales" in about:
        for pyramid in about["multiscales"]:
            yield Series(node.path, partial(_load_pyramid, node, pyramid, about.get("omero", {})))
    else:
        for name in sorted(node.keys(), key=lambda name: (len(name), name)):  # 2 before 10
            yield from _series_in(node[name])


def _load_array(array: Any) -> Stored:
    # Format 2 has no field for the names, so xarray puts them in an attribute.
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return Stored(dask.array.from_zarr(array), _letters(names or [None] * array.ndim))


def _load_pyramid(group: Any, pyramid: dict[str, Any], display: dict[str, Any]) -> Stored:
    data, *coarser = (dask.array.from_zarr(group[level["path"]]) for level in pyramid["datasets"])
    axes = [
        axis if isinstance(axis, dict) else {"name": axis}
        for axis in pyramid.get("axes", _EARLY_AXES)
    ]
    letters = _letters([a["type"] if a.get("type") in _LETTERS else a["name"] for a in axes])
    sizes = [1.0] * len(axes)
    for owner in (pyramid["datasets"][0], pyramid):
        for change in owner.get("coordinateTransformations", ()):
            if "scale" in change:
                sizes = [size * factor for size, factor in zip(sizes, change["scale"], strict=True)]
    steps = [step_of(size, axis.get("unit")) for size, axis in zip(sizes, axes, strict=True)]
    return Stored(
        data,
        letters,
        dict(zip(letters, steps, strict=True)),
        channel_names=[channel.get("label", "") for channel in display.get("channels", ())],
        coarser=coarser,
    )


def _letters(names: Sequence[str | None]) -> str:
    """Name axes by letter. Unless both Y and X are named, they are the last two unknown ones."""
    letters = "".join(_LETTERS.get(str(name).lower(), "Q") for name in names)
    for missing in (letter for letter in "XY" if letter not in letters):
        letters = missing.join(letters.rsplit("Q", 1))
    return letters
