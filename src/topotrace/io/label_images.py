"""Label images as TIFF, written a tile at a time so that their size does not matter."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from topotrace.curves.raster import label_type, to_labels
from topotrace.curves.region import Region

_TILE = 1024
_TILED_FROM = 64_000_000  # pixels in a plane; ImageJ itself opens no tiled TIFF


def write_labels(
    path: Path, labels: np.ndarray | Sequence[Region], shape: Sequence[int], provenance: Any
) -> None:
    options: dict[str, Any] = {"photometric": "minisblack", "compression": "zlib"}
    options["metadata"] = {
        "axes": ("Q" * len(shape) + "TZYX")[-len(shape) :],
        "topotrace": provenance,
    }
    if isinstance(labels, np.ndarray):
        tifffile.imwrite(path, labels, **options)
    elif any(region.axes for region in labels):
        tifffile.imwrite(path, to_labels(labels, shape), **options)
    else:
        dtype, tiled = label_type(labels), shape[-2] * shape[-1] > _TILED_FROM
        size = (_TILE, _TILE) if tiled else (shape[-2], shape[-1])
        parts = (part.astype(dtype) for part in _parts(labels, shape, size))
        big = len(labels) > 2_000_000
        tifffile.imwrite(
            path,
            parts,
            shape=tuple(shape),
            dtype=dtype,
            tile=size if tiled else None,
            bigtiff=big,
            **options,
        )


def _parts(
    regions: Sequence[Region], shape: Sequence[int], size: tuple[int, int]
) -> Iterator[np.ndarray]:
    by_plane: dict[tuple[int, ...], list[Region]] = {}
    for region in regions:
        by_plane.setdefault(region.plane if len(shape) > 2 else (), []).append(region)
    for plane in np.ndindex(*shape[:-2]):
        here = by_plane.get(plane, [])
        boxes = np.array([(*r.outline.min(0), *r.outline.max(0)) for r in here]).reshape(-1, 4)
        for corner in np.mgrid[0 : shape[-2] : size[0], 0 : shape[-1] : size[1]].reshape(2, -1).T:
            near = ((boxes[:, :2] < corner + size) & (boxes[:, 2:] >= corner)).all(axis=1)
            yield to_labels([here[i].shifted(-corner) for i in np.flatnonzero(near)], size)
