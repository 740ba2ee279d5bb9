"""Many masks in one compact form, whether they nest, overlap or lie apart.

A *raster* is a window of the working image whose pixels hold numbers, called leaves. A mask is the
pixels of one raster whose leaves lie in a range. All the nodes of a hierarchy share one raster,
numbered in depth-first order, so a node's pixels are never written out until it is traced. A mask
that belongs to no tree has a raster of its own, no larger than its box.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topotrace.curves.raster import Window
from topotrace.curves.trace import trace_outlines

NO_LEAF = -1


class MaskSet(NamedTuple):
    """Masks that are each one 4-connected piece. Those of one raster nest or lie apart.

    Pixel (row, column) of raster k has the leaf `leaves[origins[k] + row * strides[k] + column]`.
    """

    leaves: np.ndarray  # int32: the rasters end to end, each with a margin of NO_LEAF
    # These have a row for each raster.
    origins: np.ndarray
    strides: np.ndarray
    windows: np.ndarray  # top, left, bottom and right; the last two are exclusive
    # These have a row for each mask.
    raster: np.ndarray
    low: np.ndarray  # the mask holds the leaves from `low` up to but not including `high`
    high: np.ndarray
    first_pixel: np.ndarray  # the row and column of the leftmost pixel in its top row
    pixels: np.ndarray

    def take(self, rows: np.ndarray) -> "MaskSet":
        """Return some of the masks. The rasters are shared, not copied."""
        return self._replace(
            raster=self.raster[rows],
            low=self.low[rows],
            high=self.high[rows],
            first_pixel=self.first_pixel.take(rows, axis=0),
            pixels=self.pixels[rows],
        )

    def padded_raster(self, raster: int) -> np.ndarray:
        """Return a view of one raster with its margin."""
        top, left, bottom, _ = self.windows[raster]
        stride = self.strides[raster]
        start = self.origins[raster] + (top - 1) * stride + left - 1
        return self.leaves[start : start + (bottom - top + 2) * stride].reshape(-1, stride)

    def crop(self, index: int, box: np.ndarray) -> np.ndarray:
        """Return one mask as int32 ones in its box, with a margin of zeros."""
        raster = self.raster[index]
        top, left, bottom, right = box.tolist()
        stride = int(self.strides[raster])
        start = int(self.origins[raster]) + (top - 1) * stride + left - 1
        rows = self.leaves[start : start + (bottom - top + 2) * stride]
        shape, step = (bottom - top + 2, right - left + 2), rows.itemsize
        leaves: np.ndarray = np.ndarray(shape, rows.dtype, rows, strides=(stride * step, step))
        is_held = (leaves >= int(self.low[index])) & (leaves < int(self.high[index]))
        return is_held.astype(np.int32)

    def outlines(self, sides: int) -> tuple[np.ndarray, ...]:
        """Return the masks' outer edges as `trace_outlines` does, in working pixels."""
        (rows, columns), strides = self.first_pixel.T, self.strides[self.raster]
        starts = self.origins[self.raster] + rows * strides + columns
        walks = np.column_stack([starts, rows, columns, strides, self.low, self.high])
        return trace_outlines(self.leaves, walks, sides)

    def leaves_under(self, raster: int, window: Window, mask: np.ndarray) -> np.ndarray:
        """Return a raster's leaves under a cropped mask, whose window must meet the raster's."""
        top, left, bottom, right = self.windows[raster]
        rows, columns = window
        start = np.maximum((top, left), (rows.start, columns.start))
        stop = np.minimum((bottom, right), (rows.stop, columns.stop))

        def common_part(array: np.ndarray, row: int, column: int) -> np.ndarray:
            return array[start[0] - row : stop[0] - row, start[1] - column : stop[1] - column]

        leaves = common_part(self.padded_raster(raster), top - 1, left - 1)
        return leaves[common_part(mask, rows.start, columns.start)]


def masks_of_raster(
    padded: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    first: np.ndarray,
    pixels: np.ndarray,
    corner: tuple[int, int] = (0, 0),
) -> MaskSet:
    """Return ranges of one raster as masks.

    `padded` is the raster with its margin, `first` is the flat index in it of each mask's first
    pixel, and `corner` is where the raster begins in the working image.
    """
    top, left = corner
    height, stride = padded.shape
    return MaskSet(
        leaves=np.ascontiguousarray(padded, np.int32).ravel(),
        origins=np.array([(1 - top) * stride + 1 - left]),
        strides=np.array([stride]),
        windows=np.array([[top, left, top + height - 2, left + stride - 2]]),
        raster=np.zeros(len(low), np.int64),
        low=low,
        high=high,
        first_pixel=np.column_stack([first // stride + top - 1, first % stride + left - 1]),
        pixels=pixels,
    )


def join_masks(parts: Sequence[MaskSet]) -> MaskSet:
    """Return the masks of all the parts, in order."""
    if not parts:
        nothing = np.empty(0, np.int64)
        return masks_of_raster(np.full((2, 2), NO_LEAF), nothing, nothing, nothing, nothing)
    shifted = []
    leaves_before = rasters_before = 0
    for part in parts:
        shifted.append(
            part._replace(origins=part.origins + leaves_before, raster=part.raster + rasters_before)
        )
        leaves_before += len(part.leaves)
        rasters_before += len(part.origins)
    return MaskSet(*(np.concatenate(column) for column in zip(*shifted, strict=True)))
