"""Zarr arrays, and OME-Zarr images, collections and plates."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import dask.array
import numpy as np
import zarr

from topotrace.curves.calibration import Step
from topotrace.errors import FileError
from topotrace.imaging.source import AxisTransform
from topotrace.io.readers import is_zarr
from topotrace.io.readers.stored import Series, Stored
from topotrace.io.readers.units import step_of, step_without_unit

_LETTERS = {
    **{letter.lower(): letter for letter in "TCZYX"},
    **{"time": "T", "channel": "C", "channels": "C", "rgb": "S", "row": "Y", "column": "X"},
}
_EARLY_AXES = "tczyx"  # OME-Zarr before 0.3 names none, and always has these
_CONVERTED = "bioformats2raw.layout"
# Bio-Formats' names for the photos of a slide, which may show a patient's name.
_PREVIEW = re.compile(r"(label|macro|macro mask|overview|thumbnail)( image)?", re.IGNORECASE)


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List every image in a store, under its path there. An image's own labels are left out."""
    if path.is_dir() and path.name in _previews(path.parent):
        raise FileError(f"{path} is a slide's label or overview, which is never outlined.")
    yield list(_series_in(_open(path), path))


def plate_places(path: Path) -> list[list[str]]:
    """List the row, column and field of each series of a plate. Any other store has none."""
    root = _open(path)
    return [x.label.split("/") for x in _series_in(root, path)] if "plate" in _about(root) else []


def _open(path: Path) -> Any:
    # A zip stays open, since its chunks are read when they are needed.
    return zarr.open(zarr.storage.ZipStore(path, mode="r") if path.is_file() else path, mode="r")


@contextmanager
def open_format_2_series(path: Path) -> Iterator[list[Series]]:
    """List each of an image's `multiscales` as a series."""
    yield [] if path.is_file() else list(_series_in(zarr.open(path, mode="r"), path, None))


def _about(node: Any) -> Any:
    return node.attrs.get("ome", node.attrs)


def _series_in(node: Any, root: Path, max_pyramids: int | None = 1) -> Iterator[Series]:
    about = _about(node)
    if isinstance(node, zarr.Array):
        yield Series(node.path, partial(_load_array, node))
    elif "multiscales" in about:
        display = about.get("omero", {})
        # Any but the first are the same image, scaled down otherwise.
        for pyramid in about["multiscales"][:max_pyramids]:
            yield Series(node.path, partial(_load_pyramid, node, pyramid, display))
    else:
        names = set(node.keys()) - _previews_in(node, root / node.path)
        if _CONVERTED in about:
            names.discard("OME")  # it holds only text
        for name in sorted(names, key=lambda name: (len(name), name)):  # 2 before 10
            yield from _series_in(node[name], root, max_pyramids)


def _previews(folder: Path) -> set[str]:
    return _previews_in(zarr.open(folder, mode="r"), folder) if is_zarr(folder) else set()


def _previews_in(group: Any, folder: Path) -> set[str]:
    """Name the series of a slide that bioformats2raw converted which are not the specimen."""
    if _CONVERTED not in _about(group):
        return set()
    titles = [
        (name, pyramid.get("name"))
        for name, series in group.groups()
        for pyramid in _about(series).get("multiscales", ())
    ]
    if (xml := folder / "OME" / "METADATA.ome.xml").is_file():  # early versions name them only here
        images = ElementTree.parse(xml).iterfind("{*}Image")
        titles += [(str(number), image.get("Name")) for number, image in enumerate(images)]
    return {name for name, title in titles if _PREVIEW.fullmatch(title or "")}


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
    scale, translation = np.ones(len(axes)), np.zeros(len(axes))
    for owner in (pyramid["datasets"][0], pyramid):
        for change in owner.get("coordinateTransformations", ()):
            factors = change.get("scale", 1)
            scale, translation = (
                scale * factors,
                translation * factors + change.get("translation", 0),
            )
    units = [axis.get("unit") for axis in axes]
    each = map(AxisTransform, scale.tolist(), translation.tolist(), units)
    transforms = dict(zip(letters, each, strict=True))
    return Stored(
        data,
        letters,
        {letter: _step(transform) for letter, transform in transforms.items()},
        channel_names=[channel.get("label", "") for channel in display.get("channels", ())],
        coarser=coarser,
        transforms={letter: transforms[letter] for letter in "TZYX" if letter in transforms},
    )


def _step(transform: AxisTransform) -> Step | None:
    size, _, unit = transform
    return step_of(size, unit) if unit else step_without_unit(size)


def _letters(names: Sequence[str | None]) -> str:
    """Name axes by letter. Unless both Y and X are named, they are the last two unknown ones."""
    letters = "".join(_LETTERS.get(str(name).lower(), "Q") for name in names)
    for missing in (letter for letter in "XY" if letter not in letters):
        letters = missing.join(letters.rsplit("Q", 1))
    return letters
