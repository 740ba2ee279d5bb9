"""The part of a plane that is read. Of a large image, that is a window at a fitting level."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Layer

from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.planes import Plane, data_shape
from topotrace.parameters import Recipe

_LARGE_IN_MEMORY, _LARGE_ON_DISK = 50_000_000, 10_000_000  # pixels in a plane
_WINDOW_PIXELS = 5_000_000


def plane_shape(layer: Layer, plane: Plane) -> tuple[int, int]:
    shape = data_shape(layer)
    return shape[plane.axes[0]], shape[plane.axes[1]]


def is_large(layer: Layer, plane: Plane) -> bool:
    in_memory = type(layer.data) is np.ndarray
    return math.prod(plane_shape(layer, plane)) > (
        _LARGE_IN_MEMORY if in_memory else _LARGE_ON_DISK
    )


class PlaneReader:
    """A plane that reads only the windows that it is indexed with."""

    def __init__(self, layer: Layer, plane: Plane) -> None:
        self.layer, self.plane, self.shape = layer, plane, plane_shape(layer, plane)

    def __getitem__(self, window: Window) -> np.ndarray:
        return self.plane.read(self.layer, window)


@dataclass(frozen=True)
class Patch:
    plane: Plane
    full: tuple[int, int]  # the plane's shape
    corner: tuple[int, int]
    end: tuple[int, int]
    step: int = 1  # pixels of the plane for each of the patch

    @classmethod
    def whole(cls, layer: Layer, plane: Plane) -> "Patch":
        return cls(plane, plane_shape(layer, plane), (0, 0), plane_shape(layer, plane))

    @classmethod
    def covering(cls, layer: Layer, plane: Plane, box: np.ndarray) -> "Patch":
        """All of a small plane; of a large one, the box between two (row, column) corners."""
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
    def window(self) -> Window:
        return slice(self.corner[0], self.end[0], self.step), slice(
            self.corner[1], self.end[1], self.step
        )

    @property
    def is_whole(self) -> bool:
        return (self.corner, self.end, self.step) == ((0, 0), self.full, 1)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (len(range(span.start, span.stop, span.step)) for span in self.window)
        return rows, columns

    @property
    def origin(self) -> np.ndarray:
        """The first pixel's centre in the plane. A pixel stands for the block that it begins."""
        return np.add(self.corner, (self.step - 1) / 2)

    def read(self, layer: Layer, plane: Plane | None = None) -> np.ndarray:
        """From the coarsest level that is fine enough. For workers."""
        plane, level, factors = plane or self.plane, 0, np.ones(layer.ndim)
        if self.step == 1:
            return plane.read(layer, self.window)
        for number, each in enumerate(layer.downsample_factors if layer.multiscale else ()):
            if (
                each[list(plane.axes)].max() <= 1.01 * self.step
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
        # A strip at a time, so that a level much finer than the patch is never in memory whole.
        strips = [
            plane.read(
                layer, (slice(part[0], part[-1] + 1), slice(columns[0], columns[-1] + 1)), level
            )[np.ix_(part - part[0], columns - columns[0])]
            for part in np.array_split(rows, int(np.ptp(rows) * np.ptp(columns) / 3e7) + 1)
            if len(part)
        ]
        return np.concatenate(strips)

    def local_points(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.step

    def full_points(self, points: np.ndarray) -> np.ndarray:
        return points * self.step + self.origin

    def local(self, region: Region) -> Region:
        return region if self.is_whole else region.mapped(self.local_points)

    def placed(self, region: Region) -> Region:
        return self.plane.place(region if self.is_whole else region.mapped(self.full_points))

    def meets(self, region: Region) -> bool:
        top, left, bottom, right = region.bounds
        return (
            top < self.end[0]
            and left < self.end[1]
            and bottom > self.corner[0] - 1
            and right > self.corner[1] - 1
        )

    def within(self, regions: Any) -> list[Region]:
        """Those of a plane's regions that reach into the patch, in its coordinates."""
        return [self.local(region) for region in regions if self.is_whole or self.meets(region)]

    def cuts(self, local: Region) -> bool:
        """Whether a region found in the patch ends at an edge that the image does not have."""
        if self.is_whole:
            return False
        low, high = np.reshape(local.bounds, (2, 2))
        before = (low <= 0) & (np.array(self.corner) > 0)
        return bool(
            (before | ((high >= np.subtract(self.shape, 1)) & np.less(self.end, self.full))).any()
        )

    def rescaled(self, recipe: Recipe, power: int = -1) -> Recipe:
        """Settings that are in pixels, from the plane's to the patch's, or with power 1 back."""
        if self.step == 1:
            return recipe
        factor, values = float(self.step) ** power, {k: v for _, step in recipe for k, v in step}
        lengths = {
            name: values[name] * factor
            for name in ("sigma_space", "smoothing", "reach", "band")
            if values[name]
        }
        if "sigma_space" in lengths:
            lengths["sigma_space"] = max(lengths["sigma_space"], 1)
        areas = {
            name: values[name] * factor**2 for name in ("min_area", "max_area") if values[name]
        }
        return recipe.with_options(**lengths, **areas)
