"""Reading GeoJSON as QuPath uses it: (x, y) with the origin at the image's top left corner."""

import gzip
import json
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.region import Region
from topotrace.io.nesting import nest
from topotrace.io.objects import MAX_FILE_BYTES, Found, own_attributes
from topotrace.io.positions import Position

ID_MEASUREMENT = "TopoTrace id"
STEPS_PER_PIXEL = 100  # of the grid to which QuPath rounds

_CHUNK_BYTES = 2**24
# Outlines pack to about a fifth, or to a fiftieth if indented. A small file may pack further.
_MAX_PACKING_RATIO, _SMALL_FILE_BYTES = 200, 50_000_000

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


def read_geojson(path: Path) -> Found:
    """Read every object of a file, with its nucleus and its children."""
    return read_documents([path.read_bytes()])


def read_gzipped_geojson(path: Path) -> Found:
    """Read a file that QuPath compressed with gzip."""
    _require_modest_size(path)
    return read_documents([gzip.decompress(path.read_bytes())])


def _require_modest_size(path: Path) -> None:
    """Refuse a gzip file that unpacks to too much, without holding its contents in memory."""
    with path.open("rb") as packed, gzip.open(packed) as file:
        while file.read(_CHUNK_BYTES):
            if file.tell() < _SMALL_FILE_BYTES:
                continue
            ratio = file.tell() / packed.tell()
            # The trailer gives the size only up to 4 GB, so it is estimated from the start.
            if ratio * path.stat().st_size > MAX_FILE_BYTES:
                limit = MAX_FILE_BYTES // 10**9
                raise ValueError(f"it unpacks to more than the limit of {limit} GB")
            if ratio > _MAX_PACKING_RATIO:
                raise ValueError(f"it unpacks to over {_MAX_PACKING_RATIO} times its size")


def geojson_names(archive: zipfile.ZipFile) -> list[str]:
    """List the GeoJSON files of a zip, without the shadow copies that macOS adds."""
    names = [name for name in archive.namelist() if not Path(name).name.startswith("._")]
    return [name for name in names if name.lower().endswith(".geojson")]


def read_documents(documents: Iterable[bytes]) -> Found:
    """Read the objects of GeoJSON texts that belong to one image."""
    reader = _Reader()
    for document in documents:
        content = json.loads(document, object_hook=_with_arrays)
        if isinstance(content, dict):
            reader.found.provenance = content.get("topotrace") or {}
        for node in content if isinstance(content, list) else content.get("features", [content]):
            reader.read(node, parent=None)
    positions = reader.found.positions
    if set(positions.values()) != {Position()}:  # QuPath leaves out the plane if it is the first
        for place, position in positions.items():
            if position == Position() and not reader.found.objects[place][0].plane:
                positions[place] = Position(0, 0)
    nest(reader.found, reader.kinds)
    return reader.found


def _with_arrays(node: dict[str, Any]) -> dict[str, Any]:
    """Turn a geometry's rings into arrays as it is parsed. A list for each vertex is far slower."""
    if node.get("type") in ("Polygon", "MultiPolygon") and "coordinates" in node:
        polygons = [node["coordinates"]] if node["type"] == "Polygon" else node["coordinates"]
        node["coordinates"] = [[_ring(ring) for ring in rings] for rings in polygons if rings]
    return node


def checksum(rings: Sequence[np.ndarray]) -> int:
    """Return a number for a set of vertices, which QuPath's rounding and reordering leave alone."""
    steps = np.rint(np.concatenate(rings) * STEPS_PER_PIXEL).astype("<i8")
    return zlib.crc32(np.unique(steps, axis=0).tobytes())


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
            identity = (str(node["id"]), _hash(geometry))
        if identity and identity in self._places:
            self.found.link(self._places[identity], parent)
            return
        place = None
        if object_type not in _ROOTS:
            kind = None if _record(properties) else _KINDS.get(object_type, "annotations")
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
        plane, record = geometry.get("plane"), _record(properties)
        position = Position(int(plane.get("z", 0)), int(plane.get("t", 0))) if plane else Position()
        if not plane and any(record.get("position", ())):  # it was moved to the first plane
            position = Position(0, 0)
        self.found.stack = record.get("stack", self.found.stack)
        attributes = _attributes(properties, record, position)
        place = self.found.add_entry(_exact(_pieces(geometry), record), position, **attributes)
        if place is not None and kind:
            self.kinds[place] = kind
        self.found.link(place, parent)
        return place


def _record(properties: dict[str, Any]) -> dict[str, Any]:
    """Return what we stored with an object. Older files have it outside the metadata."""
    metadata = properties.get("metadata")
    if isinstance(metadata, dict) and "topotrace" in metadata:
        return json.loads(metadata["topotrace"])
    return properties.get("topotrace") or {}


def _attributes(
    properties: dict[str, Any], record: dict[str, Any], position: Position
) -> dict[str, Any]:
    category = properties.get("classification")
    if isinstance(category, dict):
        category = category.get("name") or ": ".join(category.get("names", ()))
    last_frame, last_slice = (0, 0, *record.get("plane", ()))[-2:]
    written = Position(*record.get("position", (last_slice, last_frame)))
    is_moved = [index or 0 for index in position] != [index or 0 for index in written]
    attributes = own_attributes(record, is_moved=is_moved)
    attributes.setdefault("label", _measured_id(properties))
    name = properties.get("name")
    is_unnamed = name in (None, str(attributes["label"] or ""))  # we write the id where it lacks
    return attributes | {
        "category": str(category) if category else None,
        "name": None if is_unnamed else str(name),
    }


def _measured_id(properties: dict[str, Any]) -> int | None:
    """Return the id among the measurements, which even a QuPath that drops metadata keeps."""
    measurements = properties.get("measurements") or {}
    if isinstance(measurements, list):  # up to QuPath 0.3
        measurements = {each["name"]: each["value"] for each in measurements}
    label = measurements.get(ID_MEASUREMENT)
    return int(label) if isinstance(label, int | float) and label >= 1 else None


def _hash(geometry: dict[str, Any]) -> int:
    rings = (ring.tobytes() for piece in _pieces(geometry) for ring in piece.rings)
    return hash((str(geometry.get("plane")), *rings))


def _exact(pieces: list[Region], record: dict[str, Any]) -> list[Region]:
    """Return the pieces as they were before we put them on QuPath's grid, unless since edited."""
    exact, rings = record.get("exact"), [ring for piece in pieces for ring in piece.rings]
    if exact and rings and exact["checksum"] == checksum(rings):
        return [Region(outline, holes) for outline, *holes in exact["pieces"]]
    return pieces


def _pieces(geometry: dict[str, Any]) -> list[Region]:
    match geometry.get("type"):
        case "GeometryCollection":
            return [piece for part in geometry["geometries"] for piece in _pieces(part)]
        case "Polygon" | "MultiPolygon":
            return [Region(outline, holes) for outline, *holes in geometry["coordinates"]]
        case "Point" | "MultiPoint" | "LineString" | "MultiLineString" | None:
            return []
    raise ValueError(f"{geometry['type']!r} is no GeoJSON geometry")


def _ring(positions: list[list[float]]) -> np.ndarray:
    x, y = np.array(positions, float).T[:2]
    return np.column_stack([y, x]) - 0.5
