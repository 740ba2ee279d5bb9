"""GeoJSON as QuPath uses it: (x, y) with the origin at the image's top left corner."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.region import Region
from topotrace.curves.rings import closed, oriented
from topotrace.io.objects import Found, objects_of, own_attributes


def write_geojson(path: Path, regions: Sequence[Region], provenance: Any) -> None:
    with path.open("w", encoding="utf-8") as file:  # a feature at a time, to bound the memory
        file.write(
            f'{{"type": "FeatureCollection", "topotrace": {json.dumps(provenance)}, "features": ['
        )
        for number, pieces in enumerate(objects_of(regions)):
            file.write(",\n"[not number :] + json.dumps(_feature(pieces)))
        file.write("\n]}\n")


def _feature(pieces: Sequence[Region]) -> dict[str, Any]:
    first = pieces[0]
    polygons = [
        [
            (closed(oriented(ring[:, ::-1], hole=number > 0)) + 0.5).tolist()
            for number, ring in enumerate(piece.rings)
        ]
        for piece in pieces
    ]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    if first.plane:
        t, z = (0, *first.plane)[-2:]
        geometry["plane"] = {"c": -1, "z": z, "t": t}
    properties: dict[str, Any] = {
        "objectType": "annotation",
        "name": first.name or str(first.label),
    }
    if first.category:
        properties["classification"] = {"name": first.category}
    properties["topotrace"] = own_attributes(first)
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def read_geojson(path: Path) -> Found:
    found, content = Found(), json.loads(path.read_bytes())
    for node in content if isinstance(content, list) else content.get("features", [content]):
        geometry = (node["geometry"] or {}) if node["type"] == "Feature" else node
        attributes = _attributes(node.get("properties") or {}, geometry.get("plane") or {})
        found.add(_pieces(geometry), **attributes)
    return found


def _attributes(properties: dict[str, Any], plane: dict[str, int]) -> dict[str, Any]:
    t, z, kind = plane.get("t", 0), plane.get("z", 0), properties.get("classification")
    if isinstance(kind, dict):
        kind = kind.get("name") or ": ".join(kind.get("names", ()))
    ours = properties.get("topotrace") or {}
    attributes = {"plane": (t, z) if t else (z,) if z else (), "category": kind and str(kind)}
    attributes |= {name: ours[name] for name in ("label", "score", "plane", "axes") if name in ours}
    name = properties.get("name")
    return attributes | {"name": None if name in (None, str(ours.get("label"))) else str(name)}


def _pieces(geometry: dict[str, Any]) -> list[Region]:
    match geometry.get("type"):
        case "GeometryCollection":
            return [piece for part in geometry["geometries"] for piece in _pieces(part)]
        case "Polygon" | "MultiPolygon" as kind:
            polygons = [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]
            return [
                Region(_ring(rings[0]), [_ring(hole) for hole in rings[1:]])
                for rings in polygons
                if rings
            ]
        case "Point" | "MultiPoint" | "LineString" | "MultiLineString" | None:
            return []
    raise ValueError(f"{geometry['type']!r} is no GeoJSON geometry")


def _ring(positions: list[list[float]]) -> np.ndarray:
    return np.array(positions, float)[:, 1::-1] - 0.5
