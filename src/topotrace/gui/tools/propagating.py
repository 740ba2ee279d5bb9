"""Carry the outlines on this slice through the stack."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.line_layer import sides_of
from topotrace.gui.planes import Plane, planes_through
from topotrace.gui.session import Session
from topotrace.gui.tools.targets import Targets, targets
from topotrace.imaging.normalised import NormalisedImage
from topotrace.pipeline.propagation import iter_propagate
from topotrace.workspace.work import on_plane

Carried = dict[Plane, list[Region]]


class Propagating:
    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane(edits=True)

    def targets(self) -> Targets:
        self.session.require_idle()
        if not self.session.here()[1].index:
            raise TopoTraceError("The image is a single plane.")
        chosen = targets(self.session)
        if chosen.foreign or any(region.label is None for region in chosen.load()):
            raise TopoTraceError("Accept or refine the regions first.")
        return chosen

    def propagate(self) -> None:
        session, chosen = self.session, self.targets()
        view, start, regions = chosen.view, chosen.plane, chosen.load()
        planes, before = planes_through(view.image, start), view.document.work
        labels, patch = {region.label for region in regions}, view.patch_round(start, regions, 2)
        # What an earlier run carried is carried again; what the user made or corrected stays.
        stale = {r for r in before.accepted if r.carried and r.label in labels} - set(regions)
        fixed = {
            i: patch.within(on_plane(before.without(stale).accepted, p.key))
            for i, p in enumerate(planes)
        }
        settings, on_screen = patch.rescaled(session.recipe).refine, Carried()
        model = session.model

        def work() -> Generator[Carried, None, Carried]:
            found = Carried()
            rounds = iter_propagate(
                lambda index: NormalisedImage(patch.read(view.image, planes[index])),
                len(planes),
                [patch.local(region) for region in regions],
                planes.index(start),
                settings,
                fixed,
                model=model,
            )
            for index, moved in rounds:
                there = replace(patch, plane=planes[index])
                found = found | {
                    there.plane: [there.placed(r).replace(carried=True) for r in moved]
                }
                yield found
            return found

        def draw(found: Carried) -> None:
            nonlocal on_screen
            on_screen, latest = found, next(reversed(found))
            # Drawn on the slice in view, whichever it is, so that the user sees the outline travel.
            shown = latest
            with suppress(TopoTraceError):  # no slice is in view in 3D
                shown = view.plane()
            view.live.show(sides_of(found[latest]), shown)
            session.progressed.emit(len(found) / len(planes))

        def keep(found: Carried) -> None:
            work = view.document.work
            work = work.without(r for r in stale if Plane.of(r) in found)
            # An object that the user rejected while it was being carried stays rejected.
            wanted = {r.label for r in on_plane(work.accepted, start.key)}
            found = {p: [r for r in each if r.label in wanted] for p, each in found.items()}
            present = {(r.label, Plane.of(r)) for r in work.accepted}
            new = [
                r for plane, each in found.items() for r in each if (r.label, plane) not in present
            ]
            view.document.commit(work.accept([[region] for region in new]))
            reached = np.count_nonzero([len(each) for each in found.values()])
            session.said.emit(f"Carried to {reached} of {len(planes) - 1} other slices.")

        self.lane.start(
            work, keep, draw, lambda: keep(on_screen), clean_up=view.live.hide, image=view
        )
        view.live.open()
