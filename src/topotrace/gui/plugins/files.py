"""napari's File > Open and Save for outlines and projects."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.paths import from_vertices, to_vertices
from topotrace.curves.trace import from_labels
from topotrace.gui.canvas.colours import SKY_BLUE
from topotrace.gui.canvas.region_layer import REGIONS
from topotrace.io.imagej import roi_names
from topotrace.io.regions import read_regions, write_regions

LayerData = list[tuple[Any, ...]]


def outline_reader(path: str | list[str]) -> Callable[[str], LayerData] | None:
    """Return a reader for a file of outlines. Zip files without ROIs are left to other plugins."""
    if not isinstance(path, str) or not Path(path).is_file():
        return None
    if path.lower().endswith(".zip"):
        if not zipfile.is_zipfile(path):
            return None
        with zipfile.ZipFile(path) as archive:
            if not roi_names(archive):
                return None
    return _read_outlines


def _read_outlines(path: str) -> LayerData:
    regions = read_regions(path)
    features = {
        "id": [region.label for region in regions],
        "name": [region.name or "" for region in regions],
        "class": [region.category or "" for region in regions],
    }
    style = {"shape_type": "polygon", "edge_color": SKY_BLUE, "face_color": "transparent"}
    return [([to_vertices(region) for region in regions], style | {"features": features}, "shapes")]


def project_reader(path: str | list[str]) -> Callable[[str], LayerData] | None:
    return _open_project if isinstance(path, str) else None


def _open_project(path: str) -> LayerData:
    import napari

    from topotrace.gui.session.session import Session
    from topotrace.gui.tools.saving import SaveTool

    viewer = napari.current_viewer()
    viewer.window.add_plugin_dock_widget("topotrace", "Trace")
    Session.of(viewer).tool(SaveTool).open(Path(path))
    return [(None,)]


def write_shapes(path: str, data: list[np.ndarray], meta: dict[str, Any]) -> list[str]:
    """Save a Shapes layer. Ours hold simplified shapes, so their true regions are saved."""
    regions = meta["metadata"].get(REGIONS)
    if regions is None:
        regions = []
        rows = meta["features"].to_dict("records") or [{}] * len(data)
        ids = [row.get("id") for row in rows]
        last_is_copy = bool(ids) and ids[-1] in ids[:-1]  # napari gives a new shape an old id
        if last_is_copy or not all(isinstance(i, int) and i > 0 for i in ids):
            ids = list(range(1, len(data) + 1))
        for vertices, kind, row, label in zip(data, meta["shape_type"], rows, ids, strict=True):
            name, category = (row.get(key) or None for key in ("name", "class"))
            pieces = [] if kind == "path" else from_vertices(vertices, kind)
            regions += [
                piece.replace(label=label, name=name, category=category) for piece in pieces
            ]
    write_regions(path, regions)
    return [path]


def write_labels(path: str, data: np.ndarray, meta: dict[str, Any]) -> list[str]:
    write_regions(path, from_labels(data))
    return [path]
