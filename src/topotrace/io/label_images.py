"""Label images. They are written a tile at a time, so that their size does not matter."""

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
from topotrace.io.images import read_labels
from topotrace.io.objects import Contents, Found

_TILE = 1024
_TILED_FROM = 64_000_000  # pixels in a plane; ImageJ itself opens no tiled TIFF
_BIG_TIFF_FROM = 2_000_000  # regions, which might take more than a plain TIFF's 4 GB


def read_label_image(path: Path) -> Found:
    """Trace each piece of a label image."""
    return Found([[region] for region in from_labels(read_labels(path))])


def write_labels(path: Path, contents: Contents) -> None:
    """Write a compressed TIFF in which each pixel has its object's id."""
    regions, shape = contents.regions, contents.shape
    options: dict[str, Any] = {"photometric": "minisblack", "compression": "zlib"}
    options["metadata"] = {
        "axes": "TZYX"[-len(shape) :].rjust(len(shape), "Q"),
        "topotrace": contents.provenance,
    }
    if not all(region.lies_in.spans_last_axes for region in regions):
        tifffile.imwrite(path, to_labels(regions, shape), **options)
        return
    dtype = label_type(regions)
    is_tiled = shape[-2] * shape[-1] > _TILED_FROM
    size = (_TILE, _TILE) if is_tiled else (shape[-2], shape[-1])
    tifffile.imwrite(
        path,
        (tile.astype(dtype) for tile in _tiles(regions, shape, size)),
        shape=shape,
        dtype=dtype,
        tile=size if is_tiled else None,
        bigtiff=len(regions) > _BIG_TIFF_FROM,
        **options,
    )


def _tiles(
    regions: Sequence[Region], shape: Sequence[int], size: tuple[int, int]
) -> Iterator[np.ndarray]:
    planes = by_plane(regions) if len(shape) > 2 else {Plane(): list(regions)}
    corners = np.array(list(product(range(0, shape[-2], size[0]), range(0, shape[-1], size[1]))))
    for position in np.ndindex(*shape[:-2]):
        here = planes.get(Plane.at(position), [])
        boxes = np.array([(*r.outline.min(0), *r.outline.max(0)) for r in here]).reshape(-1, 4)
        for corner in corners:
            near = ((boxes[:, :2] < corner + size) & (boxes[:, 2:] >= corner)).all(axis=1)
            yield to_labels([here[i].shifted(-corner) for i in np.flatnonzero(near)], size)
