"""The layers that show whole objects: solids in the 3D view, and tracks.

They are drawn anew from the workspace after each edit, and cannot be edited themselves.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakSet

import numpy as np
from napari.layers import Labels, Layer, Tracks

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.gui.canvas.coordinates import placement_along_last
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.session.session import Session
from topotrace.imaging.grid import to_cells, to_pixels
from topotrace.workspace.objects import Object

_MAX_VOXELS = 40_000_000  # of the solids' layer; beyond that its planes are shrunk
_DEBOUNCE_MS = 100  # after the last edit


class StackLayers:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._solids = session.runners.add(quiet=True)
        self._tracks = session.runners.add(quiet=True)
        self._due = session.runners.debounce(self._draw, _DEBOUNCE_MS)
        self._state: object = None
        self._hidden: WeakSet[Layer] = WeakSet()  # the contours that the solids stand for
        session.rested.connect(self._on_change)

    def _on_change(self) -> None:
        view = self.session.view
        if view and len(view.source.shape) > 2:
            document, ndisplay = view.document, self.session.viewer.dims.ndisplay
            state = (view, document.work.objects, document.group, ndisplay, view.source.axes)
            if state != self._state:
                self._state = state
                self._due.request()

    def _draw(self) -> None:
        if (view := self.session.view) is None or len(view.source.shape) < 3:
            return
        objects = [x for x in view.document.work.objects.values() if x.group == view.document.group]
        if (time_axis := view.source.axes[:-2].find("T")) >= 0:
            self._tracks.start(
                lambda: _tracks_of(objects, time_axis), lambda x: _show_tracks(view, *x), image=view
            )
        shows_solids = self.session.viewer.dims.ndisplay == 3 and view.source.axes != "TYX"
        self._show_contours(view, not shows_solids)
        if shows_solids:
            regions = [region for each in objects for region in each.regions]
            shape = view.source.shape

            def show(solids: tuple[np.ndarray, int]) -> None:
                if self.session.viewer.dims.ndisplay == 3:
                    _show_solids(view, *solids)
                    self._show_contours(view, False)  # their layer may be newer than the edit

            self._solids.start(lambda: _solids_of(regions, shape), show, image=view)
        else:
            view.overlay("volume").remove()

    def _show_contours(self, view: ImageView, shown: bool) -> None:
        """Hide the outlines, or show again those that were hidden here."""
        layers = [shapes.layer for shapes in view.region_layers]
        for layer in (layer for layer in layers if layer is not None):
            if shown and layer in self._hidden:
                self._hidden.remove(layer)
                layer.visible = True
            elif not shown and layer.visible:
                self._hidden.add(layer)
                layer.visible = False


def _solids_of(regions: Sequence[Region], shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    """Return the label image, and the factor by which its last two axes are shrunk."""
    factor = math.ceil(math.sqrt(math.prod(shape) / _MAX_VOXELS))
    if factor > 1:
        flat = (region for region in regions if region.lies_in.spans_last_axes)
        regions = [region.mapped(lambda ring: to_cells(ring, factor)) for region in flat]
    return to_labels(regions, (*shape[:-2], *(math.ceil(n / factor) for n in shape[-2:]))), factor


def _show_solids(view: ImageView, labels: np.ndarray, factor: int) -> None:
    overlay, ndim = view.overlay("volume"), labels.ndim
    layer = overlay.ensure(Labels, labels, opacity=0.8)
    layer.data, layer.visible, layer.editable = labels, True, False
    origin = np.append(np.zeros(ndim - 2), to_pixels(np.zeros(2), factor))
    overlay.lay_on(origin, (ndim - 2, ndim - 1), factor)


def _tracks_of(
    objects: Sequence[Object], time_axis: int
) -> tuple[np.ndarray, dict[int, list[int]]]:
    """Return a row of id and centre for each track in each frame, and each daughter's mother.

    napari takes a track's first axis for time, so any axes before time are left out.
    """
    rows = []
    for each in objects:
        frames = defaultdict(list)
        for region in each.regions:
            if region.lies_in.spans_last_axes:
                frames[region.plane[time_axis]].append(region)
        for _, regions in sorted(frames.items()):
            centres = [(*region.plane, *region.polygon.centroid.coords[0]) for region in regions]
            centre = np.average(centres, 0, [region.area for region in regions])
            rows.append((each.id, *centre[time_axis:]))
    ids = {row[0] for row in rows}
    mothers = {x.id: [x.mother] for x in objects if x.id in ids and x.mother and x.mother in ids}
    table = np.array(rows)
    if len(table):
        table[:, 1] = np.round(table[:, 1])
    return table, mothers


def _show_tracks(view: ImageView, rows: np.ndarray, mothers: dict[int, list[int]]) -> None:
    overlay = view.overlay("tracks")
    has_steps = len(rows) > 0 and len(rows) > len(np.unique(rows[:, 0]))
    if has_steps:
        ndim = rows.shape[1] - 1
        if overlay.layer is not None and overlay.layer.ndim != ndim:  # the axes were renamed
            overlay.remove()
        placement = placement_along_last(view.image, ndim)
        layer = overlay.ensure(Tracks, rows, blending="translucent", **placement)
        layer.data = rows
        layer.graph = mothers
    if overlay.layer is not None:
        overlay.layer.visible = has_steps
