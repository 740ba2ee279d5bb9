"""Whole stack: solids and tracks, and the edits that act on all of an object's planes."""

from collections.abc import Generator
from contextlib import suppress

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import is_large
from topotrace.gui.canvas.sides import sides_of
from topotrace.gui.session.session import Session
from topotrace.gui.tools.calibrating import CalibrateTool
from topotrace.gui.tools.regions import RegionTool
from topotrace.imaging.stacks import depth_axis_of, long_axes, time_axis_of
from topotrace.jobs.groups import view_for
from topotrace.jobs.regions import by_group, outside_area
from topotrace.stacks.planes import StackProgress
from topotrace.stacks.whole import iter_stack
from topotrace.words import counted_objects
from topotrace.workspace import stack_edits
from topotrace.workspace.edits import Edited
from topotrace.workspace.spread_edits import Extent, Scope, joined_to_neighbour
from topotrace.workspace.stack_runs import with_found
from topotrace.workspace.work import Work


class StackTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add(edits=True)
        self._extent: Extent = "plane"

    @property
    def extents(self) -> list[Extent]:
        """How far Split, Merge and Fill holes can reach in the image in use."""
        extents: list[Extent] = ["plane"]
        if (view := self.session.view) and depth_axis_of(view.source) is not None:
            extents.append("solid")
        if view and time_axis_of(view.source) is not None:
            extents.append("onward")
        return extents

    @property
    def extent(self) -> Extent:
        return self._extent if self._extent in self.extents else "plane"

    def set_extent(self, extent: Extent) -> None:
        self._extent = extent
        self.session.changed.emit()

    def scope(self) -> Scope:
        view, plane = self.session.require_plane()
        return Scope.of(view.source, plane, self.extent)

    def adopted(self, view: ImageView, edited: Edited) -> Edited:
        """Join an object that was just outlined to the solid or track that lacks its plane."""
        if self.session.workspace.recipe.stack.link == "apart":
            return edited
        # Planes without a name may be unrelated pictures, unless objects already span them.
        min_planes = 2 if "Q" in view.source.axes else 1
        scope = Scope.of(view.source, edited.regions[0].lies_in)
        return joined_to_neighbour(edited, scope, min_planes)

    def require_stack(self) -> ImageView:
        self.session.runners.require_no_edit()
        view = self.session.require_view()
        if len(view.source.shape) < 3:
            raise TopoTraceError("The image is a single plane.")
        if not view.source.axes.endswith("YX") or len(view.source.shape) > 4:
            raise TopoTraceError("The stack's axes must be Z, T or both, and then Y and X.")
        return view

    def require_objects(self, least: int = 1) -> list[int]:
        """Return the ids of the selected objects."""
        view, plane = self.session.require_plane()
        document = view.document
        accepted = list(filter(document.work.is_accepted, document.selection))
        ids = list(dict.fromkeys(region.label or 0 for region in accepted))
        if not plane.position or len(ids) < least:
            raise TopoTraceError(
                "Click an object first."
                if least == 1
                else "Click one object, go to a plane of the other, and Shift-click that."
            )
        if any(region.lies_in.axes != plane.axes for region in accepted):
            raise TopoTraceError("The selection was outlined along other axes than those in view.")
        return ids

    def name_axes(self, letters: str) -> None:
        """Say what the stack's axes are, for this image and for a batch of its like."""
        workspace = self.session.workspace
        self.require_stack()
        self.session.tool(CalibrateTool).name_axes(letters + "YX")
        workspace.set_settings("stack", workspace.recipe.stack.replace(link=letters))

    def segment(self) -> None:
        """Find every object. Those of an earlier run are made again, unless they were corrected."""
        session, view = self.session, self.require_stack()
        if not session.tool(RegionTool).is_ready(self.segment):
            return
        group = session.workspace.group
        settings, before = session.workspace.settings_of(group), view.document.work
        time_axis = time_axis_of(view.source)
        axis = max(long_axes(view.source), default=0) if time_axis is None else time_axis
        if is_large(view.image, Plane.at([0] * (len(view.source.shape) - 2))):
            raise TopoTraceError("The planes are too large for that here. Use the Batch dock.")

        def work() -> Generator[StackProgress, None, tuple[list[Region], Work]]:
            chosen = view_for(view.source, {group: settings}, group)
            found = yield from iter_stack(chosen, settings.recipe, settings.model)
            outside = outside_area(found, settings, by_group(before.accepted), linked=True)
            found = [region for region in found if region not in outside]
            return found, with_found(before, found, group, axis)

        def draw(progress: StackProgress) -> None:
            session.progressed.emit(progress.share)
            with suppress(TopoTraceError):  # no slice is in view in 3D
                view.live.show(sides_of(progress.regions), view.plane())

        def keep(result: tuple[list[Region], Work]) -> None:
            (found, done), now = result, view.document.work
            view.document.commit(done if now is before else with_found(now, found, group, axis))
            view.document.propose([])
            count = sum(each.group == group for each in view.document.work.objects.values())
            how = "tracked" if "T" in view.source.axes else "found as solids"
            session.said.emit(f"{counted_objects(count, group)} {how}.")

        def stopped() -> None:
            session.said.emit("Stopped; nothing has changed.")

        self.runner.start(work, keep, draw, stopped, clean_up=view.live.hide, image=view)

    def delete_onward(self) -> None:
        ids, document = self.require_objects(), self.session.require_view().document
        document.commit(stack_edits.delete_onward(document.work, ids, *self._place()))
        self.session.said.emit("Deleted from this plane on.")

    def break_here(self) -> None:
        ids, document = self.require_objects(), self.session.require_view().document
        if len(ids) > 1:
            raise TopoTraceError("Select just one object.")
        edited = stack_edits.break_at(document.work, ids[0], *self._place())
        document.commit(edited.work)
        document.select(edited.regions)
        self.session.said.emit(f"From this plane on it is object {edited.regions[0].label}.")

    def join(self) -> None:
        ids, document = self.require_objects(2), self.session.require_view().document
        edited = stack_edits.join(document.work, ids, self._place()[0])
        document.commit(edited.work)
        document.select(edited.regions)
        self.session.said.emit(f"Joined as object {edited.regions[0].label}.")

    def divide(self) -> None:
        ids, document = self.require_objects(2), self.session.require_view().document
        document.commit(stack_edits.divide(document.work, ids, self._place()[0]))
        self.session.said.emit("Recorded the division.")

    def _place(self) -> tuple[int, int]:
        """Return which of a plane's indices counts, time's if there is one, and its value now."""
        view, plane = self.session.require_plane()
        names = [view.source.axes[axis] for axis in plane.other_axes]
        axis = names.index("T") if "T" in names else len(names) - 1
        return axis, plane.position[axis]
