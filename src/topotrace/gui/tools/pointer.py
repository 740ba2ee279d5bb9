"""What the mouse does on the canvas, which depends on the tool that is picked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import to_data
from topotrace.gui.canvas.sides import box_sides, circle_sides, path_sides, sides_of
from topotrace.gui.session.session import Session
from topotrace.gui.tools.editing import EditTool
from topotrace.gui.tools.picking import PickTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.metrics.stacks import is_linked

Position = Sequence[float]  # in the world


class MouseTool(Enum):
    """Each tool has a title, a key and a sentence on how it is used."""

    OUTLINE = (
        "Outline",
        "T",
        "Click an object, or drag a box round it. Hold Space or the right button to pan.",
    )
    DRAW = "Draw", "D", "Drag round an object."
    SPLIT = "Split", "S", "Drag a line across an outline, or click at its neck."
    MERGE = "Merge", "M", "Drag across the outlines, or click one and then the other."
    NUDGE = "Nudge", "N", "Push an outline from inside or outside. [ and ] size the brush."
    FILL = "Fill holes", "F", "Click an outline to fill its holes."
    DELETE = "Delete", "E", "Click an outline, or drag across several."

    def __init__(self, title: str, key: str, hint: str) -> None:
        self.title, self.key, self.hint = title, key, hint


class Pointer:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.tool = MouseTool.OUTLINE
        self._review = session.tool(ReviewTool)
        self._picking = session.tool(PickTool)
        self._editing = editing = session.tool(EditTool)
        self._actions: dict[MouseTool, Callable[[np.ndarray], None]] = {
            MouseTool.OUTLINE: lambda path: self._picking.box(path[[0, -1]]),
            MouseTool.SPLIT: editing.split,
            MouseTool.MERGE: editing.merge,
            MouseTool.NUDGE: editing.nudge,
            MouseTool.FILL: editing.fill_holes,
            MouseTool.DRAW: editing.draw,
            MouseTool.DELETE: editing.delete,
        }

    @property
    def is_offered(self) -> bool:
        """Whether a dock with the tools is in front. If none is, clicks only review."""
        return any(dock.offers_tools() for dock in self.session.open_docks)

    @property
    def has_layer(self) -> bool:
        """Whether the selected layer is one that the tools act on."""
        view, layer = self.session.view, self.session.viewer.layers.selection.active
        return view is not None and layer in view.layers and layer not in view.marks.layers

    def use(self, tool: MouseTool) -> None:
        self.tool = tool
        self.leave()
        view, selection = self.session.require_view(), self.session.viewer.layers.selection
        if selection.active not in [*view.source.layers, *(x.layer for x in view.region_layers)]:
            selection.active = view.image
        selection.active.mode = "pan_zoom"
        self.session.said.emit(tool.hint)
        self.session.changed.emit()
        if tool is MouseTool.MERGE:
            self._editing.merge_selection()

    def escape(self) -> None:
        """Clear the selection or, if there is none, go back to the first tool."""
        document = self.session.require_view().document
        if document.selection:
            document.select([])
        else:
            self.use(MouseTool.OUTLINE)

    def leave(self) -> None:
        """Take away all that was drawn for the mouse."""
        self._picking.leave()
        for view in self.session.images.views:
            view.guides.hide("gesture")

    def hover(self, position: Position, corrects: bool = False) -> None:
        with suppress(TopoTraceError):
            view, plane = self.session.require_plane()
            (point,) = self._path([position])
            if self.tool is MouseTool.NUDGE:
                view.guides.show("gesture", circle_sides(point, self._editing.brush_radius), plane)
                return
            is_free = self._is_on_image(point) and not self._review.region_at(point, exactly=True)
            if self.tool is MouseTool.OUTLINE and is_free:
                self._picking.hover(point, corrects)
                return
        self.leave()

    def click(
        self, position: Position, *, right: bool = False, adds: bool = False, corrects: bool = False
    ) -> None:
        """Act on a click. One that `adds` changes only the selection."""
        path = self._path([position])
        tool = self.tool if self.is_offered else None
        if right or adds or tool is None:
            self._enqueue(lambda: self._review.click(path[0], right=right, adds=adds))
        elif tool is MouseTool.OUTLINE:
            self._enqueue(lambda: self._outline_at(path[0], corrects))
        else:
            self._enqueue(lambda: self._actions[tool](path))

    def show_drag(self, positions: Sequence[Position]) -> None:
        with suppress(TopoTraceError):
            view, plane = self.session.require_plane()
            path = self._path(positions)
            self._picking.leave()
            if self.tool is MouseTool.OUTLINE:
                sides = box_sides(path[0], path[-1])
            elif self.tool is MouseTool.NUDGE:
                brush = circle_sides(path[-1], self._editing.brush_radius)
                sides = np.concatenate([brush, sides_of(self._editing.nudge_preview(path))])
            else:
                sides = path_sides(path)
            view.guides.show("gesture", sides, plane)

    def drag(self, positions: Sequence[Position]) -> None:
        self.leave()
        action, path = self._actions[self.tool], self._path(positions)
        self._enqueue(lambda: action(path))

    def _path(self, positions: Sequence[Position]) -> np.ndarray:
        view, plane = self.session.require_plane()
        points = [to_data(self.session.viewer, view.image, each) for each in positions]
        return np.array(points)[:, list(plane.axes)]

    def _enqueue(self, gesture: Callable[[], None]) -> None:
        """Make a gesture after the earlier ones, unless the user has turned elsewhere by then."""
        place = self.session.require_plane()

        def make() -> None:
            if self.session.require_plane() == place:
                gesture()

        self._picking.queue.add(lambda: self.session.attempt(make))

    def _is_on_image(self, point: np.ndarray) -> bool:
        view, plane = self.session.require_plane()
        end = np.subtract(plane.shape_in(view.source.shape), 0.5)
        return bool((point > -0.5).all() and (point < end).all())

    def _spans_planes(self, region: Region) -> bool:
        return is_linked(self._review.document.work.objects[region.label or 0].regions)

    def _outline_at(self, point: np.ndarray, corrects: bool) -> None:
        region, held = self._review.region_at(point, exactly=True), self._picking.held
        is_in_held = held is not None and held.polygon.covers(shapely.Point(point))
        is_accepted = region is not None and self._review.document.work.is_accepted(region)
        if not self._is_on_image(point):
            self._review.document.select([])
        elif held and is_in_held and not corrects and self._spans_planes(held):
            # It stays selected from plane to plane, so this click most likely meant to select it.
            self.session.said.emit(f"Object {held.label} is selected. Ctrl-click cuts a part away.")
        elif region is None or is_in_held or (held and corrects and not is_accepted):
            self._picking.click(point, corrects)
        else:
            self._review.click(point)
