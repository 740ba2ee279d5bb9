"""The part of a plane that is read. Of a large image, that is a window at a fitting level."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from napari.layers import Layer

from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import data_shape
from topotrace.gui.canvas.layer_source import LayerSource, read_layer
from topotrace.imaging.channels import pick_channels
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import AUTOMATIC
from topotrace.parameters import ImageSettings, Recipe

_LARGE_IN_MEMORY, _LARGE_ON_DISK = 50_000_000, 10_000_000  # pixels in a plane
_WINDOW_PIXELS = 5_000_000
_STRIP_PIXELS = 30_000_000
_LEVEL_TOLERANCE = 1.01  # levels of odd sizes are not exactly halves
_LENGTHS = ("sigma_space", "smoothing", "reach", "band", "diameter")
_SHORTEST = {"sigma_space": 1, "diameter": 2}
_AREAS = ("min_area", "max_area")


def plane_shape(layer: Layer, plane: Plane) -> tuple[int, int]:
    return plane.shape_in(data_shape(layer))


def is_large(layer: Layer, plane: Plane) -> bool:
    limit = _LARGE_IN_MEMORY if type(layer.data) is np.ndarray else _LARGE_ON_DISK
    return math.prod(plane_shape(layer, plane)) > limit


@dataclass(frozen=True)
class ReadWindow:
    """A rectangle of a plane, perhaps shrunk. Its own coordinates are called local."""

    plane: Plane
    full: tuple[int, int]  # the plane's shape
    corner: tuple[int, int]
    end: tuple[int, int]
    step: int = 1  # pixels of the plane for each of the window's
    channels: tuple[int, ...] | None = None  # the places of those that are read, if not all
    settings: ImageSettings = AUTOMATIC  # only those that say how the pixels are read

    @classmethod
    def whole(cls, layer: Layer, plane: Plane) -> "ReadWindow":
        return cls(plane, plane_shape(layer, plane), (0, 0), plane_shape(layer, plane))

    @classmethod
    def covering(cls, layer: Layer, plane: Plane, box: np.ndarray) -> "ReadWindow":
        """Return all of a small plane, or of a large one the box between two corners."""
        if not is_large(layer, plane):
            return cls.whole(layer, plane)
        full = plane_shape(layer, plane)
        low, high = np.clip(np.floor(box[0]), 0, full), np.clip(np.ceil(box[1]) + 1, 0, full)
        if (high - low < 2).any():
            raise TopoTraceError("The image is out of view.")
        step = 2 ** max(int(np.ceil(np.log2(np.prod(high - low) / _WINDOW_PIXELS) / 2)), 0)
        top, left, bottom, right = map(int, (*low // step * step, *high))
        return cls(plane, full, (top, left), (bottom, right), step)

    @property
    def slices(self) -> Window:
        rows, columns = (slice(self.corner[axis], self.end[axis], self.step) for axis in (0, 1))
        return rows, columns

    @property
    def is_whole(self) -> bool:
        return (self.corner, self.end, self.step) == ((0, 0), self.full, 1)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (len(range(span.start, span.stop, span.step)) for span in self.slices)
        return rows, columns

    @property
    def grid(self) -> Grid:
        return Grid(self.corner, (self.step, self.step), self.shape)

    @property
    def origin(self) -> np.ndarray:
        """The first pixel's centre in the plane. A pixel stands for the block that it begins."""
        return self.grid.to_image(np.zeros(2))

    def read_image(self, source: LayerSource) -> NormalisedImage:
        """Read the window's channels. This may be slow, so call it in a worker."""
        return NormalisedImage(*self.read_pixels(source), self.settings)

    def read_pixels(self, source: LayerSource) -> tuple[np.ndarray, bool]:
        """Return the values as they are, and whether they are in colour."""
        if source.rgb:
            pixels = self.read(source.layer)
            return pick_channels(pixels, self.channels, True) if self.channels else (pixels, True)
        layers = [source.layers[place] for place in self.channels or ()] or source.layers
        channels = [self.read(layer) for layer in layers]
        return channels[0] if len(channels) == 1 else np.dstack(channels), False

    def read(self, layer: Layer, plane: Plane | None = None) -> np.ndarray:
        """Read one layer, from the coarsest level that is fine enough. Call it in a worker."""
        plane = plane or self.plane
        level, factors = 0, np.ones(layer.ndim)
        if self.step == 1:
            return read_layer(layer, plane, self.slices)
        for number, each in enumerate(layer.downsample_factors if layer.multiscale else ()):
            if (
                each[list(plane.axes)].max() <= _LEVEL_TOLERANCE * self.step
                and (each[plane.other_axes] == 1).all()
            ):
                level, factors = number, each
        wanted = [
            np.minimum((start + self.step * np.arange(count)), size - 1) / factors[axis]
            for start, count, size, axis in zip(
                self.origin, self.shape, self.full, plane.axes, strict=True
            )
        ]
        rows, columns = (indices.astype(int) for indices in wanted)
        # A strip at a time, so that a level much finer than the window is never in memory whole.
        strips = [
            read_layer(
                layer,
                plane,
                (slice(part[0], part[-1] + 1), slice(columns[0], columns[-1] + 1)),
                level,
            )[np.ix_(part - part[0], columns - columns[0])]
            for part in np.array_split(
                rows, int(np.ptp(rows) * np.ptp(columns) / _STRIP_PIXELS) + 1
            )
            if len(part)
        ]
        return np.concatenate(strips)

    def local_points(self, points: np.ndarray) -> np.ndarray:
        return self.grid.from_image(points)

    def full_points(self, points: np.ndarray) -> np.ndarray:
        return self.grid.to_image(points)

    def local(self, region: Region) -> Region:
        return region if self.is_whole else region.mapped(self.local_points)

    def placed(self, region: Region) -> Region:
        """Return a local region in the coordinates of the image, on the window's plane."""
        return (region if self.is_whole else region.mapped(self.full_points)).placed(self.plane)

    def meets(self, region: Region) -> bool:
        top, left, bottom, right = region.bounds
        return (
            top < self.end[0]
            and left < self.end[1]
            and bottom > self.corner[0] - 1
            and right > self.corner[1] - 1
        )

    def within(self, regions: Iterable[Region]) -> list[Region]:
        """Return those of a plane's regions that reach into the window, in its coordinates."""
        return [self.local(region) for region in regions if self.is_whole or self.meets(region)]

    def cuts(self, local: Region) -> bool:
        """Say whether a region found in the window ends at an edge that the image does not have."""
        if self.is_whole:
            return False
        low, high = np.reshape(local.bounds, (2, 2))
        at_start = (low <= 0) & np.greater(self.corner, 0)
        at_end = (high >= np.subtract(self.shape, 1)) & np.less(self.end, self.full)
        return bool((at_start | at_end).any())

    def local_recipe(self, recipe: Recipe) -> Recipe:
        """Return the recipe with its sizes in the window's pixels."""
        return _scaled(recipe, 1 / self.step)

    def full_recipe(self, recipe: Recipe) -> Recipe:
        return _scaled(recipe, self.step)


def _scaled(recipe: Recipe, factor: float) -> Recipe:
    if factor == 1:
        return recipe
    values = {name: value for _, settings in recipe for name, value in settings}
    lengths = {name: values[name] * factor for name in _LENGTHS if values[name]}
    areas = {name: values[name] * factor**2 for name in _AREAS if values[name]}
    lengths = {name: max(length, _SHORTEST.get(name, 0)) for name, length in lengths.items()}
    return recipe.with_options(**lengths, **areas)
