"""Split, merge, nudge, fill, draw and delete. A path is the mouse's, in the plane's pixels."""

from collections.abc import Callable

import numpy as np
import shapely

from topotrace.curves.editing import nudged
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.picking import PickTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.tools.stacking import StackTool
from topotrace.interactive.splitting import split_at_neck
from topotrace.workspace import edits, spread_edits
from topotrace.workspace.document import Document
from topotrace.workspace.spread_edits import Scope
from topotrace.workspace.work import Work

_BRUSH_RADIUS = 12  # pixels on the screen, at first
_BRUSH_RADII = (3, 200)
_NECK_MARGIN = 1  # of a region's width, read round it in a large image
_EXTENTS = {"plane": "on this plane only", "solid": "on all slices", "onward": "from this frame on"}


class EditTool:
    """Each edit is one undo step. `workspace.edits` has the rules for ids."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._review = session.tool(ReviewTool)
        self._queue = session.tool(PickTool).queue
        self._stacks = session.tool(StackTool)
        self._brush: float = _BRUSH_RADIUS

    @property
    def document(self) -> Document:
        return self.session.require_view().document

    @property
    def brush_radius(self) -> float:
        """The radius of the brush in the image's pixels, at the present zoom."""
        return self.session.require_view().candidates.line_width(self._brush)

    def scale_brush(self, factor: float) -> None:
        self._brush = float(np.clip(self._brush * factor, *_BRUSH_RADII))

    def split(self, path: np.ndarray) -> None:
        """Split along a line or, for a single point, at the best neck near it."""
        document, regions = self.document, self._require_under(path)
        scope = self._stacks.scope()
        if len(path) > 1:
            self._commit_split(
                edits.split_along(document.work, regions, path, document.group), scope
            )
            return
        view, plane = self.session.require_plane()
        region, group = regions[0], document.group
        model = self.session.workspace.settings_of(group).model
        window = view.window_round(plane, regions, _NECK_MARGIN)

        def work() -> list[Region]:
            point, image = window.local_points(path[0]), view.read(window)
            parts = split_at_neck(window.local(region), point, image, model)
            return list(map(window.placed, parts))

        def done(parts: list[Region]) -> None:
            if document is self.document and document.still_there([region]):
                self._commit_split(edits.split_into(document.work, region, parts, group), scope)

        if view.has_read(window) and not model:  # then it is quicker than handing it to a worker
            done(work())
        else:
            self._queue.runner.start(
                work, lambda parts: self.session.attempt(lambda: done(parts)), image=view
            )

    def merge(self, path: np.ndarray) -> None:
        """Merge the regions under a line or, for a point, the one there with the selection."""
        regions = self._require_under(path)
        if len(path) == 1:
            regions = list(dict.fromkeys([*self._review.selected_here(), *regions]))
        if len(regions) > 1:
            self._merge(regions)
        else:
            self.document.select(regions)
            self.session.said.emit("Now click the outline to merge it with.")

    def merge_selection(self) -> None:
        """Merge the selected regions, if there are several."""
        if len(regions := self._review.selected_here()) > 1:
            self._merge(regions)

    def nudge(self, path: np.ndarray) -> None:
        document, region = self.document, self._pushed_by(path)
        if region is None:
            raise TopoTraceError("Drag the brush against an outline, from inside or outside.")
        edited = edits.nudge(document.work, region, path, self.brush_radius, document.group)
        self._commit(edited, "Nudged")

    def nudge_preview(self, path: np.ndarray) -> list[Region]:
        region = self._pushed_by(path)
        if region is None:
            return []
        document, radius = self.document, self.brush_radius
        obstacles = edits.brush_obstacles(document.work, region, path, radius, document.group)
        return [nudged(region, path, radius, obstacles)]

    def fill_holes(self, path: np.ndarray) -> None:
        document, track = self.document, _track(path)
        holed = [region for region in self._review.require_regions() if region.holes]
        regions = [r for r in holed if shapely.Polygon(r.outline).intersects(track)]
        if not regions:
            raise TopoTraceError("Click on an outline that has holes, or in one of its holes.")
        group, scope = document.group, self._stacks.scope()
        self._commit_in(
            scope, lambda work: spread_edits.fill_holes(work, regions, group, scope), "Filled"
        )

    def draw(self, path: np.ndarray) -> None:
        view, plane = self.session.require_plane()
        if len(path) == 1:
            raise TopoTraceError("Hold the button down, and drag round the object.")
        inside = np.clip(path, -0.5, np.subtract(plane.shape_in(view.source.shape), 0.5))
        drawn = edits.draw(view.document.work, inside, plane, view.document.group)
        edited = self._stacks.adopted(view, drawn)
        self._commit(edited, "Drew" if edited is drawn else "Joined to")

    def delete(self, path: np.ndarray) -> None:
        self._review.reject_regions(self._require_under(path))

    def _merge(self, regions: list[Region]) -> None:
        scope, here = (
            self._stacks.scope(),
            edits.merge(self.document.work, regions, self.document.group),
        )
        self._commit_in(
            scope, lambda work: spread_edits.spread_merge(work, regions, here, scope), "Merged into"
        )

    def _commit_split(self, here: edits.Edited, scope: Scope) -> None:
        self._commit_in(scope, lambda work: spread_edits.spread_split(work, here, scope), "Split:")

    def _commit_in(self, scope: Scope, edit: Callable[[Work], edits.Edited], verb: str) -> None:
        """Make an edit at once or, if it may reach many planes, in the background."""
        view, before = self.session.require_view(), self.document.work
        where = f", {_EXTENTS[scope.extent]}" if scope.plane.position else ""

        def done(edited: edits.Edited) -> None:
            if view is not self.session.view or view.document.work is not before:
                raise TopoTraceError("The edit was dropped, since the objects changed meanwhile.")
            self._commit(edited, verb, where)

        if scope.extent == "plane":
            done(edit(before))
        else:
            self._queue.runner.start(
                lambda: edit(before), lambda x: self.session.attempt(lambda: done(x)), image=view
            )

    def _near(self, path: np.ndarray, reach: float) -> list[Region]:
        self._review.require_regions()
        return self.document.regions_near(path, self.session.require_plane()[1], reach)

    def _require_under(self, path: np.ndarray) -> list[Region]:
        if len(path) == 1:
            regions = list(filter(None, [self._review.region_at(path[0])]))
        else:
            present = self._near(path, 0)
            crossed = shapely.intersects([region.polygon for region in present], _track(path))
            regions = [present[index] for index in np.flatnonzero(crossed)]
        if not regions:
            raise TopoTraceError("There is no outline there.")
        return regions

    def _pushed_by(self, path: np.ndarray) -> Region | None:
        """Return the selected region or else the one that the brush began in or met first."""
        present = self._near(path, self.brush_radius)
        polygons = np.array([region.polygon for region in present], object)
        touched = np.flatnonzero(shapely.dwithin(polygons, _track(path), self.brush_radius))
        selected = [present[i] for i in touched if present[i] in self.document.selection]
        if selected or not len(touched):
            return next(iter(selected), None)
        return present[touched[shapely.distance(polygons[touched], _track(path[:1])).argmin()]]

    def _commit(self, edited: edits.Edited, verb: str, where: str = "") -> None:
        self.document.commit(edited.work)
        # A selection left behind would be merged or nudged by the next gesture.
        self.document.select([])
        ids = sorted({region.label or 0 for region in edited.regions})
        workspace = self.session.workspace
        noun = "region" if workspace.settings_of(workspace.group).holds_regions else "object"
        noun += "" if len(ids) == 1 else "s"
        self.session.said.emit(f"{verb} {noun} {', '.join(map(str, ids))}{where}.")


def _track(path: np.ndarray) -> shapely.Geometry:
    return shapely.LineString(path) if len(path) > 1 else shapely.Point(path[0])
