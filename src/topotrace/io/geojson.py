"""GeoJSON as QuPath uses it: (x, y) with the origin at the image's top left corner."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from topotrace.curves.overlap import valid_pieces
from topotrace.curves.region import Region
from topotrace.curves.rings import closed, oriented


def write_geojson(path: Path, regions: Sequence[Region]) -> None:
    objects: dict[tuple[Any, ...], list[Region]] = {}
    for region in regions:
        objects.setdefault((region.label, region.plane, region.axes), []).extend(
            valid_pieces(region)
        )
    features = [_feature(pieces) for pieces in objects.values() if pieces]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8")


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
    ours = {name: getattr(first, name) for name in ("label", "score", "plane", "axes")}
    properties = {"objectType": "annotation", "name": str(first.label), "topotrace": ours}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def read_geojson(path: Path) -> list[Region]:
    regions = []
    for feature in json.loads(path.read_bytes())["features"]:
        ours = feature["properties"].get("topotrace", {})
        for part in shapely.get_parts(shapely.geometry.shape(feature["geometry"])):
            outline, *holes = (np.array(r.coords)[:, 1::-1] - 0.5 for r in shapely.get_rings(part))
            regions.append(Region(outline, holes, **ours))
    return regions
