"""What lies round an object: its neighbours, and the background between them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from scipy.spatial import KDTree

from topotrace.compiled import kernel
from topotrace.curves.raster import erase, mask_in
from topotrace.curves.region import Region
from topotrace.metrics.columns import Row
from topotrace.metrics.relations import Family

_GAP = 2  # pixels round each object, which still have its blur
_REACH = 8  # pixels from the object, within which the background is taken
_TOUCHING = 0.95  # pixels; masks with one pixel between them are apart
_CENTRE = ("centre_depth", "centre_row", "centre_column")


def nearest_neighbours(rows: Sequence[Row]) -> dict[int, float]:
    """Return by id the distance between centres to the nearest other object of the same group."""
    groups = defaultdict(list)
    for row in rows:
        centre = [row.get(name, 0.0) for name in _CENTRE]
        if "centre_row" in row and np.isfinite(sum(centre)):
            groups[row.get("group")].append((row["id"], centre))
    distances: dict[int, float] = {}
    for own in groups.values():
        if len(own) > 1:
            labels, centres = zip(*own, strict=True)
            nearest = KDTree(centres).query(centres, k=2)[0][:, 1]
            distances.update(zip(labels, nearest.tolist(), strict=True))
    return distances


def pieces_nearby(family: Family) -> dict[int, list[Region]]:
    """List the others' pieces near each object, but not those of the objects that it lies in."""
    objects = [x for x in sorted(family.objects) if family.groups[x] not in family.nesting.regions]
    if not objects:
        return {}
    pieces = [piece for label in objects for piece in family.objects[label]]
    polygons = [piece.polygon for piece in pieces]
    boxes = shapely.bounds(polygons) + (_REACH + _GAP) * np.array([-1, -1, 1, 1])
    pairs = shapely.STRtree(polygons).query(shapely.box(*boxes.T))
    labels, inside = [piece.label or 0 for piece in pieces], set(family.inside)
    nearby: dict[int, dict[Region, None]] = {label: {} for label in objects}
    for own, other in pairs.T[np.lexsort(pairs)].tolist():
        if labels[own] != labels[other] and (labels[own], labels[other]) not in inside:
            nearby[labels[own]][pieces[other]] = None
    return {label: list(others) for label, others in nearby.items()}


def count_touching(pieces: Sequence[Region], nearby: Sequence[Region]) -> int:
    """Count the objects of the same group whose outlines are less than a pixel away."""
    touching = set()
    for piece in pieces:
        top, left, bottom, right = piece.bounds
        for other in nearby:
            box = other.bounds
            gap = max(box[0] - bottom, box[1] - right, top - box[2], left - box[3])
            if other.group == piece.group and gap <= _TOUCHING:
                shapely.prepare(piece.polygon)
                if shapely.dwithin(piece.polygon, other.polygon, _TOUCHING):
                    touching.add(other.label)
    return len(touching)


def background_values(pieces: Sequence[Region], nearby: Sequence[Region], image: Any) -> np.ndarray:
    """Return as (N, channels) the pixels of a band round an object that no object is near."""
    parts = []
    for piece in pieces:
        top, left, bottom, right = piece.bounds
        margin = _REACH + _GAP
        rows, columns = (
            slice(min(max(int(low) - margin, 0), size), min(max(int(high) + margin + 1, 0), size))
            for low, high, size in ((top, bottom, image.shape[0]), (left, right, image.shape[1]))
        )
        window = rows, columns
        own = mask_in(piece, window)
        band, clear = _dilated(own, _REACH), ~own
        for other in (*pieces, *nearby):
            if other is not piece:
                erase(other, window, clear)
        band &= ~_dilated(~clear, _GAP)
        parts.append(np.atleast_3d(image[window])[band])
    values = np.concatenate(parts)
    return values[np.isfinite(values).all(axis=1)] if values.dtype.kind == "f" else values


@kernel
def _dilated(mask: np.ndarray, reach: int) -> np.ndarray:
    """Dilate by a square. On windows this small, a call to SciPy takes many times as long."""
    height, width = mask.shape
    dilated, last_rows = np.zeros_like(mask), np.full(width, -2 * reach - 1)
    for row in range(height + reach):
        last_column = -2 * reach - 1
        for column in range(width + reach):
            if column < width:
                if row < height and mask[row, column]:
                    last_rows[column] = row
                if row - last_rows[column] <= 2 * reach:
                    last_column = column
            if row >= reach and column >= reach:
                dilated[row - reach, column - reach] = column - last_column <= 2 * reach
    return dilated
