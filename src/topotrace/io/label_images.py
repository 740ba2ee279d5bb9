"""Label images. They are written a part at a time, so that their size does not matter."""

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from topotrace.curves.plane import Plane
from topotrace.curves.raster import label_type, to_labels
from topotrace.curves.region import Region, by_plane
from topotrace.curves.trace import from_labels
from topotrace.io.masks import read_objects
from topotrace.io.objects import Contents, Found
from topotrace.io.positions import Position, named, position_of, require_planes

_TILE = 1024
_PIXELS_PER_STRIP = 2**22
_TILED_FROM = 2**31  # pixels in a plane. ImageJ opens no plane this large, and no tiled TIFF
_BIG_TIFF_FROM = 2_000_000  # regions, which might take more than a plain TIFF's 4 GB
_IMAGEJ_UNITS = {
    "nanometer": "nm",
    "micrometer": "micron",
    "millimeter": "mm",
    "centimeter": "cm",
    "millisecond": "ms",
    "second": "sec",
    "minute": "min",
}


def read_label_image(path: Path) -> Found:
    """Trace each piece of a label image."""
    labels = read_objects(path)
    found = Found([[region] for region in from_labels(labels)])
    if labels.ndim > 3 and path.suffix.lower() != ".png":
        with tifffile.TiffFile(path) as tiff:
            stack = tiff.series[0].axes[:-2]
        found.stack = stack if sorted(stack) == ["T", "Z"] else None
    for place, (region,) in enumerate(found.objects):
        if found.stack:
            found.positions[place] = position_of(region, found.stack)
        elif labels.ndim == 3:  # most programs call a lone axis Z, whatever it is
            found.positions[place] = Position(page=region.plane[0])
    return found


class LabelPlanes:
    """The planes of a label image, which are painted only when they are asked for."""

    def __init__(self, contents: Contents) -> None:
        regions, self.shape = contents.regions, contents.shape
        self.stack = named(contents.stack or "Q" * (len(self.shape) - 2))
        self.dtype = label_type(regions)
        # Both ImageJ and OME-Zarr have frames before slices, whatever the image has.
        self.order = sorted(range(len(self.stack)), key=lambda axis: self.stack[axis])
        self.stored_axes = "".join(sorted(self.stack)) + "YX"
        self.stored_shape = (*(self.shape[axis] for axis in self.order), *self.shape[-2:])
        self._planes = {Plane(): list(regions)}
        if self.stack:
            require_planes(regions, self.stack, self.shape)
            self._planes = by_plane(regions)
        self._volume = None
        if not all(plane.spans_last_axes for plane in self._planes):
            self._volume = to_labels(regions, self.shape)

    def tiles(
        self, size: tuple[int, int], step: int = 1
    ) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """Yield each tile's first index as stored and its pixels, taking every `step`th pixel."""
        height, width = (-(-length // step) for length in self.shape[-2:])
        for stored in np.ndindex(*self.stored_shape[:-2]):
            position = tuple(stored[self.order.index(axis)] for axis in range(len(stored)))
            here = self._planes.get(Plane.at(position), [])
            boxes = np.array([region.bounds for region in here]).reshape(-1, 4) / step
            for top, left in product(range(0, height, size[0]), range(0, width, size[1])):
                corner = np.array([top, left])
                end = np.minimum(corner + size, (height, width))
                if self._volume is None:
                    near = ((boxes[:, :2] < end) & (boxes[:, 2:] >= corner)).all(axis=1)
                    tile = _painted([here[i] for i in np.flatnonzero(near)], corner, end, step)
                else:
                    tile = self._volume[position][::step, ::step][top : end[0], left : end[1]]
                yield (*stored, top, left), tile.astype(self.dtype, order="C")


def _painted(
    regions: Sequence[Region], corner: np.ndarray, end: np.ndarray, step: int
) -> np.ndarray:
    moved = [region.mapped(lambda ring: ring / step - corner) for region in regions]
    return to_labels(moved, (end - corner).tolist())


def write_labels(path: Path, contents: Contents) -> None:
    """Write a compressed ImageJ TIFF in which each pixel has its object's id."""
    planes = LabelPlanes(contents)
    height, width = contents.shape[-2:]
    options: dict[str, Any] = {"photometric": "minisblack", "compression": "zlib"}
    if height * width >= _TILED_FROM:
        options["tile"] = (_TILE, _TILE)
        parts: Iterator[Any] = (tile for _, tile in planes.tiles(options["tile"]))
    else:
        options["rowsperstrip"] = rows = min(max(_PIXELS_PER_STRIP // width, 1), height)
        parts = (zlib.compress(strip.tobytes()) for _, strip in planes.tiles((rows, width)))
    if len(planes.stack) > 2:  # more axes than ImageJ has
        options["metadata"] = {"axes": planes.stored_axes, "topotrace": contents.provenance}
    else:
        # tifffile's own ImageJ mode refuses the 32-bit integers that large ids need.
        options |= {"description": _description(planes, contents), "metadata": None}
    if contents.source:
        down, across = contents.source.scale[-2:]
        options |= {"resolution": (1 / abs(across), 1 / abs(down)), "resolutionunit": "NONE"}
    tifffile.imwrite(
        path,
        parts,
        shape=planes.stored_shape,
        dtype=planes.dtype,
        bigtiff=len(contents.regions) > _BIG_TIFF_FROM,
        **options,
    )


def _description(planes: LabelPlanes, contents: Contents) -> str:
    """Return the text from which ImageJ takes a TIFF's axes, steps and units."""
    entries: dict[str, Any] = {}
    if source := contents.source:
        axes = planes.stack + "YX"
        steps = dict(zip(axes, source.scale, strict=True))
        units = dict(zip(axes, map(_imagej_unit, source.units), strict=True))
        if set(source.units) != {"pixel"}:
            entries["unit"] = units["X"]
        for axis, key in (("Y", "yunit"), ("Z", "zunit")):
            if units.get(axis, units["X"]) != units["X"]:
                entries[key] = units[axis]
        if "Z" in steps:
            entries["spacing"] = abs(steps["Z"])
        if units.get("T", "pixel") != "pixel":
            entries |= {"finterval": steps["T"], "tunit": units["T"]}
    entries["topotrace"] = json.dumps(contents.provenance)
    return tifffile.imagej_description(planes.stored_shape, planes.stored_axes, **entries)


def _imagej_unit(unit: str) -> str:
    """Return ImageJ's name of a unit, with Java's escapes for all but ASCII."""
    name = _IMAGEJ_UNITS.get(unit, unit)
    return "".join(letter if " " <= letter <= "~" else f"\\u{ord(letter):04X}" for letter in name)
