"""An image that is one napari layer, or several layers that are its channels."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from topotrace.curves.calibration import Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import calibration, data_shape, placement
from topotrace.imaging.colour import over_black
from topotrace.imaging.fingerprint import fingerprint
from topotrace.imaging.source import WHOLE, ImageSource
from topotrace.workspace.project import Origin

# These are keys in a layer's metadata.
ORIGIN = "topotrace origin"  # of a layer that we read, since napari sets `source` only itself
STAND_IN = "topotrace stand-in"  # of a blank layer in the place of an image that is missing

_AXIS_NAMES = {"t": "T", "time": "T", "z": "Z", "y": "Y", "x": "X"}


class LayerSource(ImageSource):
    """The layers have one shape and lie on each other. The first one speaks for all."""

    def __init__(self, layers: list[Image]) -> None:
        self.layers = layers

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
        return self.path.stem if self.path and len(self.layers) > 1 else self.layer.name

    @property
    def shape(self) -> tuple[int, ...]:
        return data_shape(self.layer)

    @property
    def axes(self) -> str:
        named = "".join(_AXIS_NAMES.get(name.lower(), "Q") for name in self.layer.axis_labels)
        return named if {"Y", "X"} <= set(named) else f"{named[:-2]}YX"

    @property
    def channels(self) -> tuple[str, ...]:
        return ("red", "green", "blue") if self.rgb else tuple(x.name for x in self.layers)

    @property
    def rgb(self) -> bool:
        return bool(self.layer.rgb)

    @property
    def scale(self) -> tuple[float, ...]:
        return tuple(abs(float(step)) for step in self.layer.scale)

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(str(unit) for unit in self.layer.units)

    @property
    def is_in_memory(self) -> bool:
        return all(type(layer.data) is np.ndarray for layer in self.layers)

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        return np.dstack([read_layer(layer, plane, window) for layer in self.layers])

    def calibration(self, plane: Plane) -> Calibration:
        return calibration(self.layer, plane)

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
