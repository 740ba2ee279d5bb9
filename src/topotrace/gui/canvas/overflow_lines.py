"""A Shapes layer crawls beyond some hundreds of shapes, so the rest are drawn as plain lines.

Those nearest the middle of the view stay editable. All of them can still be clicked.
"""

from collections.abc import Sequence

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.colours import Tints, colours_of
from topotrace.gui.canvas.coordinates import plane_in_view, visible_box
from topotrace.gui.canvas.line_layer import LineLayer, in_stack, ring_sides

MAX_SHAPES = 500
_HYSTERESIS = 100  # further shapes that are allowed before the nearest are picked anew
_MAX_VERTICES = 12_000  # of one shape
_MAX_SIDES = 40_000
_MIN_SIDES = 6  # of a ring that is thinned


class OverflowLines:
    """The regions that are drawn as lines, and so cannot be edited."""

    def __init__(self, lines: LineLayer) -> None:
        self.lines = lines
        self.regions: set[Region] = set()
        self._stale = False
        self._tints: Tints = {}

    def forget(self) -> None:
        self.regions = set()
        self._stale = True

    def tint(self, tints: Tints) -> None:
        self._tints = tints
        self._stale |= bool(self.regions)

    def editable_of(self, regions: Sequence[Region]) -> list[Region]:
        """Return those to be shapes. Few change sides, so that one more costs only itself."""
        editable = [region for region in regions if region not in self.regions]
        editable = [region for region in editable if sum(map(len, region.rings)) <= _MAX_VERTICES]
        if len(editable) > MAX_SHAPES + _HYSTERESIS:
            editable = self._nearest(editable)
        if (rest := set(regions).difference(editable)) != self.regions:
            self.regions = rest
            self._stale = True
        return editable

    def draw(self) -> bool:
        """Do a step of what is outstanding, and say whether there was any."""
        if not self._stale:
            return False
        if self.regions and self.lines.layer is None:
            self.lines.open()
            return True
        self._stale = False
        plane, box = self._view()
        regions = on_plane(self.regions, plane) if plane else []
        bounds = np.array([region.bounds for region in regions]).reshape(-1, 4)
        seen = np.flatnonzero(((bounds[:, :2] <= box[1]) & (bounds[:, 2:] >= box[0])).all(axis=1))
        rings = [ring for i in seen for ring in regions[i].rings]
        if plane and rings:
            stride = sum(map(len, rings)) // _MAX_SIDES + 1
            rings = [ring[:: min(stride, len(ring) // _MIN_SIDES or 1)] for ring in rings]
            colours = None
            if self._tints:
                owners = [regions[i] for i in seen for _ in regions[i].rings]
                tinted = colours_of(owners, self._tints, self.lines.colour)
                colours = np.repeat(tinted, list(map(len, rings)), axis=0)
            self.lines.draw(in_stack(ring_sides(rings), plane), 2 * _MAX_SIDES, colours)
        else:
            self.lines.hide()
        return True

    def _view(self) -> tuple[Plane | None, np.ndarray]:
        try:
            plane = plane_in_view(self.lines.viewer, self.lines.image)
        except TopoTraceError:
            return None, np.zeros((2, 2))
        return plane, visible_box(self.lines.viewer, self.lines.image, plane)

    def _nearest(self, regions: list[Region]) -> list[Region]:
        plane, box = self._view()
        here = set(on_plane(regions, plane) if plane else ())
        distance = np.hypot(*(np.array([region.outline[0] for region in regions]) - box.mean(0)).T)
        order = np.lexsort((distance, [region not in here for region in regions]))
        return [regions[i] for i in np.sort(order[:MAX_SHAPES])]
