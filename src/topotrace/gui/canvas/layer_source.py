"""An image that is one napari layer, or several layers that are its channels."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pint
from napari.layers import Image, Layer

from topotrace.curves.calibration import PIXELS, Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import calibration, data_shape, own_units, placement
from topotrace.imaging.colour import over_black
from topotrace.imaging.fingerprint import fingerprint
from topotrace.imaging.source import WHOLE, AxisTransform, ImageSource, PatientSpace
from topotrace.workspace.project import AxesRecord, Origin

# These are keys in a layer's metadata.
ORIGIN = "topotrace origin"  # of a layer that we read, since napari sets `source` only itself
IMAGE_NAME = "topotrace image"  # of a channel that is named after more than its file
CHANNEL = "topotrace channel"  # the name that a channel has in its file
SIGNIFICANT_BITS = "topotrace significant bits"  # as the file of a colour picture states them
TIME_STEP = "topotrace time step"  # with the times that a film's file records
PATIENT_SPACE = "topotrace patient space"  # of a scan, for its labels
TRANSFORMS = "topotrace transforms"  # of an OME-Zarr image, for its labels
STAND_IN = "topotrace stand-in"  # of a blank layer in the place of an image that is missing

INVERTED_GREY = "gray_r"

_NAPARIS_NUMBER = r" \[\d+\]$"
_AXIS_NAMES = {"t": "T", "time": "T", "z": "Z", "y": "Y", "x": "X"}


class LayerSource(ImageSource):
    """The layers have one shape and lie on each other. The first one speaks for all."""

    def __init__(self, layers: list[Image]) -> None:
        self.layers = layers
        self.described: AxesRecord | None = None  # it comes before what the layers say

    @property
    def layer(self) -> Image:
        return self.layers[0]

    @property
    def path(self) -> Path | None:
        return next(iter(claimed_origin(self.layer).files), None)

    @property
    def is_stand_in(self) -> bool:
        return STAND_IN in self.layer.metadata

    @property
    def name(self) -> str:
        if len(self.layers) > 1 and (self.path or IMAGE_NAME in self.layer.metadata):
            return self.layer.metadata.get(IMAGE_NAME) or Path(self.path or "").stem
        return self.layer.name

    @property
    def shape(self) -> tuple[int, ...]:
        return data_shape(self.layer)

    @property
    def axes(self) -> str:
        if self.described:
            return self.described.names
        named = "".join(_AXIS_NAMES.get(name.lower(), "Q") for name in self.layer.axis_labels)
        return named if {"Y", "X"} <= set(named) else f"{named[:-2]}YX"

    @property
    def channels(self) -> tuple[str, ...]:
        """The layers' names without the image's, so that they are the same in all images."""
        if self.rgb:
            return ("red", "green", "blue")
        names = [layer.name.removeprefix(f"{self.name} ") for layer in self.layers]
        # napari numbers the layers that it splits from one array, and any whose name is taken.
        is_split = len({re.sub(_NAPARIS_NUMBER, "", name) for name in names}) == 1
        if is_split and len(names) > 1:
            return tuple(f"channel {number}" for number in range(1, len(names) + 1))
        return tuple(re.sub(_NAPARIS_NUMBER, "", name) for name in names)

    @property
    def has_renamed_channels(self) -> bool:
        """Whether the user has given the channels names that their file does not."""
        in_file = [x.metadata.get(CHANNEL, f"channel {n}") for n, x in enumerate(self.layers, 1)]
        return len(self.layers) > 1 and list(self.channels) != in_file

    @property
    def rgb(self) -> bool:
        return bool(self.layer.rgb)

    @property
    def inverted(self) -> bool:
        return bool(self.layer.colormap.name == INVERTED_GREY)

    @property
    def patient_space(self) -> PatientSpace | None:
        return self.layer.metadata.get(PATIENT_SPACE)

    @property
    def transforms(self) -> Mapping[str, AxisTransform]:
        """Those of the file, or else the layer's own if it is translated."""
        if TRANSFORMS in self.layer.metadata or not np.any(self.layer.translate):
            return dict(self.layer.metadata.get(TRANSFORMS, {}))
        units = (None if str(unit) == "pixel" else str(unit) for unit in own_units(self.layer))
        scale, translation = map(float, self.layer.scale), map(float, self.layer.translate)
        own = zip(self.axes, map(AxisTransform, scale, translation, units), strict=True)
        return {axis: transform for axis, transform in own if axis != "Q"}

    @property
    def significant_bits(self) -> int | None:
        return self.layer.metadata.get(SIGNIFICANT_BITS)

    @property
    def scale(self) -> tuple[float, ...]:
        if self.described:
            return self.described.scale
        return tuple(abs(float(step)) for step in self.layer.scale)

    @property
    def units(self) -> tuple[str, ...]:
        if self.described:
            return self.described.units
        return tuple(str(unit) for unit in own_units(self.layer))

    @property
    def frame_times(self) -> tuple[float, ...]:
        """The recorded times, while the layer has the frames and the step that its file gave."""
        if (axis := self.axes.find("T")) < 0:
            return ()
        times: tuple[float, ...] = ()
        if self.described:
            times = self.described.frame_times
        elif step := self.layer.metadata.get(TIME_STEP):
            is_same = (
                np.isclose(step.size, self.scale[axis], atol=0) and step.unit == self.units[axis]
            )
            times = step.times if is_same else ()
        return times if len(times) == self.shape[axis] else ()

    @property
    def is_calibrated(self) -> bool:
        return set(self.scale) != {1} or set(self.units) != {"pixel"}

    @property
    def is_in_memory(self) -> bool:
        return all(type(layer.data) is np.ndarray for layer in self.layers)

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        return np.dstack([read_layer(layer, plane, window) for layer in self.layers])

    def calibration(self, plane: Plane) -> Calibration:
        if self.described is None:
            return calibration(self.layer, plane)
        steps = self._steps(plane.axes)
        return Calibration((steps[0], steps[1]), self.units[plane.axes[1]]) if steps else PIXELS

    def voxel_size(self, plane: Plane) -> list[float]:
        """Return a voxel's size along the stack, the rows and the columns, in the columns' unit.

        It is a cube if one of those steps is unknown.
        """
        return self._steps((plane.other_axes[-1], *plane.axes)) or [1.0] * 3

    def axes_record(self) -> AxesRecord:
        """Return the axes as they are described, or else as the layers have them."""
        return self.described or AxesRecord(
            names=self.axes, scale=self.scale, units=self.units, frame_times=self.frame_times
        )

    def describe(self, axes: AxesRecord | None) -> None:
        self.described = axes

    def _steps(self, axes: tuple[int, ...]) -> list[float] | None:
        """Return the steps along some axes in the last one's unit, if all can be given in it."""
        steps = [pint.Quantity(self.scale[axis], self.units[axis]) for axis in axes]
        unit = steps[-1].units
        if not all(step.is_compatible_with(unit) for step in steps):
            return None
        return [float(step.to(unit).magnitude) for step in steps]

    def fingerprint(self) -> str:
        parts = " ".join(fingerprint(finest_level(layer)) for layer in self.layers)
        return hashlib.sha256(parts.encode()).hexdigest()


def read_layer(layer: Layer, plane: Plane, window: Window = WHOLE, level: int = 0) -> np.ndarray:
    """Return a window of a layer's plane. That is slow for a lazy array, so call it in a worker."""
    if STAND_IN in layer.metadata:
        raise TopoTraceError(f"The pixels of {layer.name} are missing. Press Locate… first.")
    data = layer.data[level] if layer.multiscale else layer.data
    pixels = np.asarray(data[plane.indexer(window)])
    return over_black(pixels) if pixels.shape[2:] == (4,) else pixels


def finest_level(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def claimed_origin(layer: Image) -> Origin:
    """Return what the layer says of its origin. Its pixels may have been changed since."""
    if ORIGIN in layer.metadata:
        return layer.metadata[ORIGIN]
    path = layer.source.path
    is_local = path and "://" not in path
    return Origin((Path(path).resolve(),) if is_local else (), layer.source.reader_plugin)


def can_be_channels(layer: Image, other: Image) -> bool:
    """Say whether two layers are grey, of one shape, and lie exactly on each other."""
    if any(each.rgb or STAND_IN in each.metadata for each in (layer, other)):
        return False
    ours, theirs = placement(layer), placement(other)
    return data_shape(layer) == data_shape(other) and all(
        np.array_equal(ours[name], theirs[name]) for name in ours if name != "axis_labels"
    )


def is_next_channel(layer: Image, previous: Image) -> bool:
    """Say whether napari split both layers from one file or array.

    It blends each channel after the first additively, which a second copy of a file is not.
    """
    if layer.blending != "additive" or not can_be_channels(layer, previous):
        return False
    if files := claimed_origin(layer).files:
        return files == claimed_origin(previous).files
    ours, theirs = finest_level(layer), finest_level(previous)
    if hasattr(ours, "dask") and hasattr(theirs, "dask"):
        return not set(ours.dask.layers).isdisjoint(theirs.dask.layers)
    base = getattr(ours, "base", None)
    return base is not None and base is getattr(theirs, "base", None)
