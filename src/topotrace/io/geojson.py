"""GeoJSON as QuPath uses it: (x, y) with the origin at the image's top left corner."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.region import Region
from topotrace.curves.rings import closed, oriented
from topotrace.io.nesting import nest
from topotrace.io.objects import OWN_ATTRIBUTES, Contents, Found, objects_of, own_attributes

# QuPath's types of object, now and up to its version 0.2. Any other is an annotation.
_KINDS = {
    "cell": "cells",
    "PathCellObject": "cells",
    "detection": "detections",
    "PathDetectionObject": "detections",
    "tile": "tiles",
    "PathTileObject": "tiles",
}
_ROOTS = ("root", "PathRootObject")  # which stand for the image and have no outline


def write_geojson(path: Path, contents: Contents) -> None:
    """Write a feature at a time, which bounds the memory."""
    provenance = json.dumps(contents.provenance)
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"type": "FeatureCollection", "topotrace": {provenance}, "features": [')
        separator = "\n"
        for pieces in objects_of(contents.regions):
            file.write(separator + json.dumps(_feature(pieces)))
            separator = ",\n"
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
    """Read every object of a file, with its nucleus and its children."""
    content = json.loads(path.read_bytes())
    nodes = content if isinstance(content, list) else content.get("features", [content])
    reader = _Reader()
    for node in nodes:
        reader.read(node, parent=None)
    nest(reader.found, reader.kinds)
    return reader.found


class _Reader:
    """This gathers a file's objects, and the kinds of those that another program made."""

    def __init__(self) -> None:
        self.found = Found()
        self.kinds: dict[int, str] = {}
        self._places: dict[tuple[str, int], int | None] = {}  # by QuPath's id and outline

    def read(self, node: dict[str, Any], parent: int | None) -> None:
        geometry = (node["geometry"] or {}) if node["type"] == "Feature" else node
        properties = node.get("properties") or {}
        object_type = str(
            properties.get("objectType") or properties.get("object_type") or node.get("id")
        )
        # With its children, "all objects" holds each twice: in its parent, and by itself.
        identity = None
        if "objectType" in properties and "id" in node:
            identity = (str(node["id"]), hash(str(geometry)))
        if identity and identity in self._places:
            self.found.link(self._places[identity], parent)
            return
        place = None
        if object_type not in _ROOTS:
            kind = None if properties.get("topotrace") else _KINDS.get(object_type, "annotations")
            place = self._add(geometry, properties, kind, parent)
        if identity:
            self._places[identity] = place
        holder = parent if place is None else place
        if nucleus := node.get("nucleusGeometry"):
            classification = {"classification": properties.get("classification")}
            self._add(nucleus, classification, "nuclei", holder)
        for child in properties.get("childObjects") or ():
            self.read(child, holder)

    def _add(
        self,
        geometry: dict[str, Any],
        properties: dict[str, Any],
        kind: str | None,
        parent: int | None,
    ) -> int | None:
        attributes = _attributes(properties, geometry.get("plane") or {})
        place = self.found.add(_pieces(geometry), **attributes)
        if place is not None and kind:
            self.kinds[place] = kind
        self.found.link(place, parent)
        return place


def _attributes(properties: dict[str, Any], plane: dict[str, int]) -> dict[str, Any]:
    category = properties.get("classification")
    if isinstance(category, dict):
        category = category.get("name") or ": ".join(category.get("names", ()))
    ours = properties.get("topotrace") or {}
    name = properties.get("name")
    is_unnamed = name in (None, str(ours.get("label")))  # we write the id where a name lacks
    attributes = {
        "plane": _position(plane.get("t", 0), plane.get("z", 0)),
        "category": str(category) if category else None,
        "name": None if is_unnamed else str(name),
    }
    return attributes | {key: ours[key] for key in OWN_ATTRIBUTES if key in ours}


def _position(t: int, z: int) -> tuple[int, ...]:
    if t:
        return (t, z)
    return (z,) if z else ()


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
    x, y = np.array(positions, float).T[:2]
    return np.column_stack([y, x]) - 0.5
