"""What a cut is asked to do, worked out from the marks, the selection or a layer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from napari.layers import Labels, Layer

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import plane_in_view, planes_through
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import read_layer
from topotrace.gui.canvas.read_window import ReadWindow, plane_shape
from topotrace.gui.session.session import Session
from topotrace.gui.tools.targets import require_targets
from topotrace.interactive.repairing import as_probability
from topotrace.methods.topocut.solver import OBJECT
from topotrace.workspace.marks import HOLE, Start

_CORRECTING_SHARE = 0.25  # object strokes with less of themselves on accepted regions start anew
_CONNECTING_MARGIN = 0.5  # of the widest piece, read round the pieces in a large image


@dataclass(frozen=True)
class CutRequest:
    view: ImageView
    window: ReadWindow
    start: Start
    regions: Callable[[], list[Region]] = list  # these two are read in the worker
    prediction: Callable[[], np.ndarray] | None = None
    connect: bool = False
    in_3d: bool = False
    count: int | None = None  # of the regions, for the button

    def earlier_result(self) -> list[Region]:
        """Return the regions that the last cut gave, if this one is to take their place."""
        work = self.view.document.work
        if work.marks.start is not self.start:
            return []
        group = self.view.document.group
        result = [r for r in work.marks.result if work.is_accepted(r) and r.group == group]
        plane = self.window.plane
        planes = set(planes_through(self.view.image, plane)) if self.in_3d else {plane}
        return [region for region in result if region.lies_in in planes]


def from_strokes(session: Session, in_3d: bool) -> CutRequest:
    view, plane = session.require_plane()
    if not (view.document.work.marks or view.marks.layers):
        raise TopoTraceError("Paint the object, or draw a box round it.")
    return CutRequest(view, view.window(plane), Start.STROKES, in_3d=in_3d)


def from_regions(session: Session, in_3d: bool) -> CutRequest:
    if in_3d:
        raise TopoTraceError("In 3D, start from strokes or from a probability layer.")
    targets = require_targets(session)
    window = targets.view.window(targets.plane)
    return CutRequest(targets.view, window, Start.REGIONS, targets.load, count=targets.count)


def from_prediction(session: Session, layer: Layer | None, in_3d: bool) -> CutRequest:
    view, plane = session.require_plane()
    if layer is None or layer not in session.viewer.layers:
        raise TopoTraceError("Open the probability map or mask, and pick its layer.")
    window, own_plane = view.window(plane), plane_in_view(session.viewer, layer)
    if plane_shape(layer, own_plane) != window.full or (in_3d and not own_plane.position):
        raise TopoTraceError(f"{layer.name} does not have the image's shape.")

    def read() -> np.ndarray:
        if in_3d:
            values = np.stack([read_layer(layer, p) for p in planes_through(layer, own_plane)])
        else:
            values = window.read(layer, own_plane)
        if isinstance(layer, Labels):
            return values
        return as_probability(values[..., 0] if layer.rgb else values)

    return CutRequest(view, window, Start.PREDICTION, prediction=read, in_3d=in_3d)


def connection(session: Session) -> CutRequest:
    view, plane = session.require_plane()
    regions = on_plane(view.document.selection, plane)
    if len(regions) < 2:
        raise TopoTraceError("Shift-click the pieces to connect.")
    window = view.window_round(plane, regions, _CONNECTING_MARGIN)
    return CutRequest(view, window, Start.REGIONS, lambda: regions, connect=True)


def as_correction(request: CutRequest) -> CutRequest:
    """If the strokes lie on accepted regions, return the request to correct those instead."""
    if request.start is not Start.STROKES or request.in_3d or request.earlier_result():
        return request
    document, window = request.view.document, request.window
    regions = document.work.accepted_in(document.group, window.plane)
    if not regions:
        return request
    strokes = document.work.marks.painted(window.plane, window.slices)
    labels = to_labels(window.within(regions), window.shape)
    under = labels[(strokes >= OBJECT) & (strokes != HOLE)]
    if not len(under) and not on_plane(document.work.marks.boxes, window.plane):
        under = labels[strokes > 0]
    elif np.count_nonzero(under) < _CORRECTING_SHARE * len(under):
        return request
    touched = set(np.unique(under).tolist())
    if corrected := [region for region in regions if region.label in touched]:
        return replace(request, start=Start.REGIONS, regions=lambda: corrected)
    return request
