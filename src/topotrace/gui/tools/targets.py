"""Which regions Refine, Cut and Carry act on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from napari.layers import Labels, Layer, Shapes

from topotrace.curves.paths import from_vertices
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, on_plane
from topotrace.curves.trace import from_labels
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import plane_in_view, plane_map, visible_box
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import read_layer
from topotrace.gui.canvas.read_window import ReadWindow, is_large
from topotrace.gui.session.session import Session

Loader = Callable[[], list[Region]]


@dataclass(frozen=True)
class Targets:
    view: ImageView
    plane: Plane
    count: int | None  # unknown where counting would mean reading a lazy array
    load: Loader  # for the worker
    foreign: bool = False  # from a layer that is not ours


def require_targets(session: Session) -> Targets:
    """Return someone else's selected layer, or the selected regions, or all the accepted."""
    view, plane = session.require_plane()
    layer = session.images.foreign_layer()
    if isinstance(layer, Shapes | Labels):
        found = layer_targets(session, layer)
        if found.count == 0:
            raise TopoTraceError(f"{layer.name} has no outlines on this plane.")
        return found
    document = view.document
    regions = on_plane(document.selection, plane)
    regions = regions or document.work.accepted_in(document.group, plane)
    if is_large(view.image, plane):
        regions = list(filter(view.window(plane).meets, regions))
    if not regions:
        raise TopoTraceError("Accept or select some objects, or select a Shapes or Labels layer.")
    return Targets(view, plane, len(regions), lambda: regions)


def layer_targets(session: Session, layer: Layer) -> Targets:
    """Return the regions of a Shapes or Labels layer's plane in view, in the image's pixels."""
    view, plane = session.require_plane()
    own_plane = plane_in_view(session.viewer, layer, bounded=isinstance(layer, Labels))
    matrix = plane_map(session.viewer, layer, view.image)
    if isinstance(layer, Shapes):
        count, load = _shapes_on(layer, own_plane)
    else:
        box = visible_box(session.viewer, layer, own_plane)
        count, load = _labels_in(layer, ReadWindow.covering(layer, own_plane, box))

    def on_the_image() -> list[Region]:
        moved = (region.mapped(lambda ring: ring @ matrix[:2] + matrix[2]) for region in load())
        return [region.placed(plane) for region in moved]

    return Targets(view, plane, count, on_the_image, foreign=True)


def _shapes_on(layer: Shapes, plane: Plane) -> tuple[int | None, Loader]:
    data, kinds = layer.data, layer.shape_type
    shapes = [
        (np.array(data[i]), kinds[i])
        for i in sorted(layer.selected_data) or range(len(data))
        if kinds[i] != "line" and (np.round(data[i][:, plane.other_axes]) == plane.position).all()
    ]
    return len(shapes), lambda: [region for shape in shapes for region in from_vertices(*shape)]


def _labels_in(layer: Labels, window: ReadWindow) -> tuple[int | None, Loader]:
    count = None
    if isinstance(layer.data, np.ndarray) and not is_large(layer, window.plane):
        labels = read_layer(layer, window.plane)
        # Every label starts a run somewhere, and there are far fewer runs than pixels.
        starts = np.append(labels[:, 1:][labels[:, 1:] != labels[:, :-1]], labels[:, 0])
        count = int(np.count_nonzero(np.unique(starts)))

    def load() -> list[Region]:
        found = from_labels(window.read(layer), smooth=True)
        return [window.placed(region) for region in found if not window.cuts(region)]

    return count, load
