"""Carry the outlines on this slice through the stack, as `propagate` does."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import planes_through
from topotrace.gui.canvas.sides import sides_of
from topotrace.gui.session.session import Session
from topotrace.gui.tools.targets import Targets, require_targets
from topotrace.stacks.propagation import iter_propagate
from topotrace.workspace.objects import Change
from topotrace.workspace.work import Work

Carried = dict[Plane, list[Region]]

_MARGIN = 2  # times the widest region, read round the regions in a large image


class CarryTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add(edits=True)

    def require_targets(self) -> Targets:
        self.session.runners.require_no_edit()
        view, plane = self.session.require_plane()
        if not plane.position:
            raise TopoTraceError("The image is a single plane.")
        targets = require_targets(self.session)
        if targets.foreign or not all(map(view.document.work.is_accepted, targets.load())):
            raise TopoTraceError("Accept or refine the objects first.")
        return targets

    def carry(self) -> None:
        session, workspace = self.session, self.session.workspace
        targets = self.require_targets()
        view, start, regions = targets.view, targets.plane, targets.load()
        planes = planes_through(view.image, start)
        window = view.window_round(start, regions, _MARGIN)
        # What an earlier run carried is carried again; what the user made or corrected stays.
        labels = {region.label for region in regions}
        before = view.document.work
        accepted = before.accepted_in(workspace.group)
        stale = {r for r in accepted if r.carried and r.label in labels} - set(regions)
        others = [region for region in accepted if region not in stale]
        fixed = {i: window.within(on_plane(others, plane)) for i, plane in enumerate(planes)}
        settings, model = window.local_recipe(workspace.recipe).refine, workspace.model
        on_screen: Carried = {}

        def work() -> Generator[Carried, None, Carried]:
            found: Carried = {}
            for index, moved in iter_propagate(
                lambda index: replace(window, plane=planes[index]).read_image(view.source),
                len(planes),
                [window.local(region) for region in regions],
                planes.index(start),
                settings,
                fixed,
                model=model,
            ):
                there = replace(window, plane=planes[index])
                placed = [
                    there.placed(r).with_attributes(carried=True, by_hand=False) for r in moved
                ]
                found = found | {there.plane: placed}
                yield found
            return found

        def draw(found: Carried) -> None:
            nonlocal on_screen
            on_screen = found
            # It is drawn on the slice in view, so that the user sees the outline travel.
            shown = latest = next(reversed(found))
            with suppress(TopoTraceError):  # no slice is in view in 3D
                shown = view.plane()
            view.live.show(sides_of(found[latest]), shown)
            session.progressed.emit(len(found) / len(planes))

        def keep(found: Carried) -> None:
            view.document.commit(_with_carried(view.document.work, before, found, stale, start))
            reached = sum(map(bool, found.values()))
            session.said.emit(f"Carried to {reached} of {len(planes) - 1} other slices.")

        self.runner.start(
            work, keep, draw, lambda: keep(on_screen), clean_up=view.live.hide, image=view
        )


def _with_carried(
    work: Work, before: Work, found: Carried, stale: set[Region], start: Plane
) -> Work:
    """Add the carried regions to their objects, except where the user has acted meanwhile."""
    wanted = {region.label for region in on_plane(work.accepted, start)}
    touched = work.removed_since(before)
    work = work.without(r for r in stale if r.lies_in in found and r.label in wanted)
    present = {(region.label, region.lies_in) for region in (*work.accepted, *touched)}
    return work.apply(
        Change([region], id=region.label)
        for plane, regions in found.items()
        for region in regions
        if region.label in wanted and (region.label, plane) not in present
    )
