"""Writing GeoJSON for QuPath, with only such extras as QuPath keeps when it saves them again."""

import colorsys
import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from topotrace.curves.overlap import polygons_in
from topotrace.curves.region import Region
from topotrace.curves.rings import closed, oriented
from topotrace.io.geojson import ID_MEASUREMENT, STEPS_PER_PIXEL, checksum
from topotrace.io.objects import Contents, Found, objects_of, own_record
from topotrace.io.positions import Position, position_of
from topotrace.metrics.columns import Row, is_number, time_power, unit_power

_SATURATION, _BRIGHTNESS = 0.8, 0.9


def write_geojson(path: Path, contents: Contents) -> None:
    """Write a feature at a time, which bounds the memory. Children are inside their parents."""
    objects = objects_of(contents.regions)
    parents = _parents(objects)
    children = defaultdict(list)
    for place in range(len(objects)):
        children[parents.get(place)].append(place)
    rows = defaultdict(list)
    for row in contents.rows:
        rows[row["id"], row["plane"]].append(row)

    def feature(place: int) -> dict[str, Any]:
        first = objects[place][0]
        matches = rows.get((first.label, " ".join(map(str, first.plane))), [])
        # A row does not say which side view it is of, so one of several cannot be picked.
        result = _feature(objects[place], matches[0] if len(matches) == 1 else {}, contents.stack)
        if place in children:
            result["properties"]["childObjects"] = [feature(child) for child in children[place]]
        return result

    provenance = json.dumps(contents.provenance)
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"type": "FeatureCollection", "topotrace": {provenance}, "features": [')
        separator = "\n"
        for place in children[None]:
            file.write(separator + json.dumps(feature(place), allow_nan=False))
            separator = ",\n"
        file.write("\n]}\n")


def _parents(objects: list[list[Region]]) -> dict[int, int]:
    """Return the place of each object's parent, if that is on the same plane."""
    places: dict[tuple[Any, ...], int] = {
        (pieces[0].label, pieces[0].lies_in): place for place, pieces in enumerate(objects)
    }
    family = Found(objects)
    for place, (first, *_) in enumerate(objects):
        family.link(place, places.get((first.parent, first.lies_in)))
    return family.parents


def _feature(pieces: Sequence[Region], row: Row, stack: str | None) -> dict[str, Any]:
    first = pieces[0]
    position = position_of(first, stack)
    record = own_record(first, position, stack)
    area = shapely.MultiPolygon([piece.polygon for piece in pieces])
    area = shapely.transform(area, lambda points: points[:, ::-1] + 0.5)
    parts = list(area.geoms)
    if not _survives_rounding(area):
        parts = _on_grid(area)
        # Snapping can move a side across pixels' centres, so the outline itself goes along.
        record["exact"] = {
            "checksum": checksum([shapely.get_coordinates(parts)[:, ::-1] - 0.5]),
            "pieces": [[ring.tolist() for ring in piece.rings] for piece in pieces],
        }
    geometry = _geometry(parts)
    if position != Position():
        geometry["plane"] = {"c": -1, "z": position.z or 0, "t": position.t or 0}
    properties: dict[str, Any] = {
        "objectType": "annotation",
        "name": first.name if isinstance(first.name, str) and first.name else str(first.label),
        "measurements": {ID_MEASUREMENT: first.label} | _measurements(row),
        "metadata": {"topotrace": json.dumps(record)},
    }
    if isinstance(first.category, str) and first.category:  # an empty cell of a table is NaN
        properties["classification"] = {"name": first.category, "color": _colour(first.category)}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _measurements(row: Row) -> dict[str, float]:
    """Return a row's finite numbers, which are all that QuPath takes, with units in their names."""
    return {
        name + _unit_ending(name, row): float(value)
        for name, value in row.items()
        if name != "id" and is_number(value)
    }


def _unit_ending(column: str, row: Row) -> str:
    power, unit = unit_power(column), row["unit"]
    if time_power(column):
        return f" ({unit}/{row['time_unit']})" if power else f" ({row['time_unit']})"
    if not power:
        return ""
    return f" ({unit})" if power == 1 else f" ({unit}^{power})"


def _colour(category: str) -> list[int]:
    """Return a colour that the class has in every file."""
    hue = zlib.crc32(category.encode(errors="replace")) / 2**32
    return [round(255 * part) for part in colorsys.hsv_to_rgb(hue, _SATURATION, _BRIGHTNESS)]


def _geometry(parts: Sequence[shapely.Polygon]) -> dict[str, Any]:
    polygons = [
        [
            closed(oriented(shapely.get_coordinates(ring)[:-1], hole=number > 0)).tolist()
            for number, ring in enumerate(shapely.get_rings(part))
        ]
        for part in parts
    ]
    if len(polygons) == 1:
        return {"type": "Polygon", "coordinates": polygons[0]}
    return {"type": "MultiPolygon", "coordinates": polygons}


def _survives_rounding(area: shapely.MultiPolygon) -> bool:
    def rounded(points: np.ndarray) -> np.ndarray:  # halves go up, as in Java
        return np.floor(points * STEPS_PER_PIXEL + 0.5) / STEPS_PER_PIXEL

    return bool(area.is_valid and shapely.transform(area, rounded).is_valid)


def _on_grid(area: shapely.MultiPolygon) -> list[shapely.Polygon]:
    """Snap to QuPath's grid, widening necks or gaps by a step if that saves pieces and holes."""
    step = 1 / STEPS_PER_PIXEL
    whole = shapely.union_all(area.geoms)
    versions = [whole, *(whole.buffer(margin, join_style="mitre") for margin in (step, -step))]
    snapped = [polygons_in(shapely.set_precision(version, step)) for version in versions]
    wanted = _holes(polygons_in(whole))
    return next((parts for parts in snapped if _holes(parts) == wanted), snapped[0] or snapped[1])


def _holes(parts: Sequence[shapely.Polygon]) -> list[int]:
    return sorted(len(part.interiors) for part in parts)
