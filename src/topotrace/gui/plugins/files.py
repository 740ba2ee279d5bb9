"""napari's File > Open and Save for outlines, projects and instruments' images."""

import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image
from napari.utils.notifications import show_error, show_warning
from napari.viewer import ViewerModel
from qtpy.QtWidgets import QApplication, QFileDialog

from topotrace.curves.paths import from_vertices, to_vertices
from topotrace.curves.trace import from_labels
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.colours import SKY_BLUE
from topotrace.gui.canvas.coordinates import placement, plane_in_view
from topotrace.gui.canvas.file_layers import layer_data, layers_of, title_of
from topotrace.gui.canvas.layer_source import LayerSource
from topotrace.gui.canvas.region_layer import REGIONS
from topotrace.gui.session.session import Session
from topotrace.gui.tools.saving import SaveTool
from topotrace.gui.widgets.dialogs import may_lose
from topotrace.io.geojson import geojson_names
from topotrace.io.imagej import roi_names
from topotrace.io.images import open_images
from topotrace.io.regions import read_found, write_regions

LayerData = list[tuple[Any, ...]]


def outline_reader(path: str | list[str]) -> Callable[[str], LayerData] | None:
    """Return a reader for a file of outlines. Other zip files are left to other plugins."""
    if not isinstance(path, str) or not Path(path).is_file():
        return None
    if path.lower().endswith(".zip"):
        if not zipfile.is_zipfile(path):
            return None
        with zipfile.ZipFile(path) as archive:
            if not (roi_names(archive) or geojson_names(archive)):
                return None
    return _read_outlines


def _read_outlines(path: str) -> LayerData:
    """Return a Shapes layer that lies on the image in use, however that is scaled."""
    found, viewer = read_found(path), napari.current_viewer()
    source = None if viewer is None or viewer.dims.ndisplay != 2 else _image_in_use(viewer)
    if source:
        regions = found.regions_on(source, plane_in_view(viewer, source.layer))
    else:
        regions = found.regions()
    if found.skipped:
        show_warning(f"{Path(path).name}: skipped {found.skipped} entries without an area.")
    features = {
        "id": [region.label for region in regions],
        "name": [region.name or "" for region in regions],
        "class": [region.category or "" for region in regions],
    }
    if any(region.ruled_category for region in regions):
        features["ruled_class"] = [region.ruled_category or "" for region in regions]
    options: dict[str, Any] = {
        "shape_type": "polygon",
        "edge_color": SKY_BLUE,
        "face_color": "transparent",
    }
    options |= {"features": features, **(placement(source.layer) if source else {})}
    return [([to_vertices(region) for region in regions], options, "shapes")]


def _image_in_use(viewer: ViewerModel) -> LayerSource | None:
    """Return the docks' image or, if none was ever opened, the topmost."""
    if session := Session.existing(viewer):
        return session.view.source if session.view else None
    images = [layer for layer in viewer.layers if isinstance(layer, Image)]
    return LayerSource(images[-1:]) if images else None


def image_reader(path: str | list[str]) -> Callable[[str], LayerData] | None:
    """Return a reader for one image file. A stack of files is left to other plugins."""
    return read_image_layers if isinstance(path, str) else None


def read_image_layers(path: str) -> LayerData:
    """Return the layers of every series and channel of a file, with its axes and pixel size."""
    files = open_images(path)
    return [(*layer, "image") for file in files for layer in layer_data(file, title_of(file))]


def project_reader(path: str | list[str]) -> Callable[[str], LayerData] | None:
    return _open_project if isinstance(path, str) else None


def _open_project(path: str) -> LayerData:
    viewer = napari.current_viewer()
    frame, _ = viewer.window.add_plugin_dock_widget("topotrace", "Trace")
    confirm = partial(may_lose, frame, "Opening the project")
    Session.of(viewer).tool(SaveTool).open(Path(path), confirm)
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
            name, category, ruled = (_text(row.get(x)) for x in ("name", "class", "ruled_class"))
            pieces = [] if kind == "path" else from_vertices(vertices, kind)
            regions += [
                piece.replace(label=label, name=name, category=category, ruled_category=ruled)
                for piece in pieces
            ]
    write_regions(path, regions)
    return [path]


def _text(feature: Any) -> str | None:
    """Return a shape's feature as text. pandas holds a missing one as NaN."""
    is_missing = feature is None or (isinstance(feature, float) and np.isnan(feature))
    return None if is_missing else str(feature) or None


def write_labels(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    write_regions(path, from_labels(data[0] if meta["multiscale"] else data))
    return [path]


def open_folder() -> None:
    """Ask for a folder, which no reader can claim by its name, and add its images' layers."""
    title = "Open an OME-Zarr or DICOM folder"
    folder = QFileDialog.getExistingDirectory(QApplication.activeWindow(), title)
    if not folder:
        return
    try:
        files = open_images(folder)
    except TopoTraceError as error:
        show_error(str(error))
        return
    for file in files:
        for layer in layers_of(file, title_of(file)):
            napari.current_viewer().add_layer(layer)
