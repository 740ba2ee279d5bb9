"""Accept, reject and walk through regions."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from topotrace.candidates.candidates import Candidates
from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import to_world
from topotrace.gui.session.session import Session
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.words import counted_objects
from topotrace.workspace.document import Document
from topotrace.workspace.objects import objects_from
from topotrace.workspace.work import Work

_CLICK_REACH = 3  # pixels on the screen by which a click may miss an outline
_INSPECTED_SHARE = (0.12, 0.8)  # the least and the most of the canvas that such a region fills
_IN_SIGHT = 0.45  # of the canvas's size, from its middle


class ReviewTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.order: Callable[[list[Region]], list[Region]] = list  # as the table is sorted
        self._proposer = session.tool(ProposeTool)
        self._resizing = session.runners.add(brief=True)
        self._offer: tuple[Work, Work] | None = None  # after clipping, and after replacing

    @property
    def document(self) -> Document:
        return self.session.require_view().document

    def selected_here(self) -> list[Region]:
        """Return the part of the selection that lies on the plane in view."""
        view, plane = self.session.require_plane()
        return on_plane(view.document.selection, plane)

    def require_selection(self) -> list[Region]:
        if not self.document.selection:
            raise TopoTraceError("Select an object first: Shift-click it, or pick a row.")
        return self.document.selection

    def require_selected_candidates(self) -> list[Region]:
        is_accepted = self.document.work.is_accepted
        if candidates := [region for region in self.require_selection() if not is_accepted(region)]:
            return candidates
        raise TopoTraceError("The selection is accepted already.")

    def require_candidates(self) -> list[Region]:
        view, plane = self.session.require_plane()
        if candidates := on_plane(view.document.candidates, plane):
            return candidates
        raise TopoTraceError("There are no candidates here. Press Propose.")

    def require_regions(self) -> list[Region]:
        """Return the regions of the plane in view."""
        view, plane = self.session.require_plane()
        if regions := view.document.regions_on(plane):
            return regions
        raise TopoTraceError("There are no outlines here. Press Propose.")

    def require_resizable(self) -> Region:
        self._proposer.require_proposal()
        self.require_selection()
        if len(selected := self.selected_here()) != 1:
            raise TopoTraceError("Select just one object.")
        return selected[0]

    def require_replacement(self) -> Work:
        if self._offer is None or self._offer[0] is not self.document.work:
            raise TopoTraceError("Nothing that was just accepted covers another object.")
        return self._offer[1]

    def accept(self) -> None:
        self._decide_and_move_on(self._accept, self.require_selected_candidates())

    def reject(self) -> None:
        self._decide_and_move_on(self.reject_regions, self.require_selection())

    def accept_all(self) -> None:
        self._accept(self.require_candidates())
        self.document.select([])

    def replace(self) -> None:
        self.document.commit(self.require_replacement())
        self.session.said.emit("Replaced.")

    def next(self) -> None:
        self._step(1)

    def previous(self) -> None:
        self._step(-1)

    def grow(self) -> None:
        self._resize(Candidates.grown, "larger")

    def shrink(self) -> None:
        self._resize(Candidates.shrunk, "smaller")

    def reveal(self, region: Region) -> None:
        """Pan to a region if it is out of sight, or go to it if it is on another plane."""
        viewer = self.session.viewer
        view, plane = self.session.require_plane()
        if region.lies_in != plane and region.lies_in.axes == plane.axes:
            self.inspect(region)
            return
        middle = plane.embed(region.outline.mean(axis=0, keepdims=True))[0]
        centre = to_world(viewer, view.image, middle)[list(viewer.dims.displayed)]
        camera = viewer.scene.camera
        offset = abs(centre - camera.center[-2:]) * camera.zoom
        if (offset > _IN_SIGHT * np.array(viewer.canvas.size)).any():
            camera.center = tuple(centre)

    def inspect(self, region: Region) -> None:
        """Select a region, and bring it to the middle of the canvas, large enough to judge."""
        viewer, view = self.session.viewer, self.session.require_view()
        self.session.workspace.use_group(region.group)
        corners = region.lies_in.embed(np.reshape(region.bounds, (2, 2)))
        box = np.array([to_world(viewer, view.image, corner) for corner in corners])
        for axis in viewer.dims.not_displayed:
            viewer.dims.set_point(axis, box[0, axis])
        box = box[:, list(viewer.dims.displayed)]
        filling = np.min(viewer.canvas.size / np.ptp(box, axis=0))
        camera = viewer.scene.camera
        camera.zoom = float(np.clip(camera.zoom, *filling * np.array(_INSPECTED_SHARE)))
        camera.center = tuple(box.mean(axis=0))
        view.document.select([region])

    def region_at(self, point: np.ndarray, exactly: bool = False) -> Region | None:
        """Return the region at a point of the plane in view or, unless `exactly`, close by."""
        view, plane = self.session.require_plane()
        reach = 0 if exactly else view.candidates.line_width(_CLICK_REACH)
        return view.document.region_at(point.tolist(), plane, reach)

    def click(self, point: np.ndarray, *, right: bool = False, adds: bool = False) -> None:
        """Act on a click in the plane in view. If it `adds`, it changes only the selection."""
        document, region = self.document, self.region_at(point)
        if region is None:
            document.select([])
        elif right:
            self.reject_regions([region])
        elif adds:
            is_accepted = document.work.is_accepted
            same = document.work.objects[region.label or 0].regions if is_accepted(region) else ()
            others = [r for r in document.selection if r is not region and r not in same]
            document.select(others if region in document.selection else [*others, region])
        elif not document.work.is_accepted(region):
            self._accept([region])
            document.select([])
        else:
            document.select([region])

    def _accept(self, regions: Sequence[Region]) -> None:
        before, group = self.document.work, self.document.group
        # The pieces of one candidate share a label, and are accepted together.
        labels = {region.label for region in regions} - {None}
        pieces = [r for r in self.document.candidates if r.label in labels]
        regions = list(dict.fromkeys([*regions, *pieces]))
        work = before.accept(regions, group)
        covered = before.covered_by(regions, group)
        self._offer = (work, before.without(covered).accept(regions, group)) if covered else None
        workspace = self.session.workspace
        with workspace.one_step():
            if 2 * len(regions) > len(work.accepted_in(group, regions[0].lies_in)):
                workspace.set_skip_refine(group, True)
            self.document.commit(work)
        self._rerank()
        count = work.counts[group]
        clipped = f" Clipped round {len(covered)} accepted; Replace swaps them." if covered else ""
        self.session.said.emit(f"{counted_objects(count, group)} accepted.{clipped}")

    def reject_regions(self, regions: Sequence[Region]) -> None:
        work = self.document.work.reject(regions, self.document.group)
        self.document.commit(work)
        others = Counter(x.group for x in self.document.work.rejected[len(work.rejected) :])
        counts = [(self.document.group, len(objects_from(regions))), *others.items()]
        rejected = " and ".join(counted_objects(count, group) for group, count in counts)
        self._rerank()
        self.session.said.emit(f"{rejected} rejected. Undo takes that back.")

    def _rerank(self) -> None:
        if len(self.document.candidates) > 1:
            self._proposer.rerank()

    def _decide_and_move_on(
        self, decide: Callable[[Sequence[Region]], None], regions: list[Region]
    ) -> None:
        """Decide, then select the next candidate, so that one key walks through them all."""
        listed = self.order(self.document.regions)
        at = listed.index(regions[-1]) if regions[-1] in listed else 0
        was_candidate = not self.document.work.is_accepted(regions[0])
        decide(regions)
        if len(regions) == 1 and was_candidate:
            waiting = set(self.document.candidates)
            self._visit(list(filter(waiting.__contains__, listed[at + 1 :] + listed[:at]))[:1])

    def _step(self, step: int) -> None:
        listed = self.order(self.require_regions())
        selection = self.selected_here()
        if selection and selection[-1] in listed:
            self._visit([listed[(listed.index(selection[-1]) + step) % len(listed)]])
        else:
            self._visit([listed[0] if step > 0 else listed[-1]])

    def _visit(self, regions: list[Region]) -> None:
        self.document.select(regions)
        if regions:
            self.reveal(regions[0])

    def _resize(self, step: Callable[[Candidates, Region], Region | None], word: str) -> None:
        region, proposal = self.require_resizable(), self._proposer.require_proposal()
        pool, local, document = proposal.pool, proposal.window.local(region), self.document

        def replace(resized: Region | None) -> None:
            if resized is None:
                raise TopoTraceError(
                    f"There is no {word} candidate here; a lower T or σ₂ offers more."
                )
            before = set(document.regions)
            if region not in before:
                raise TopoTraceError("The outline changed meanwhile, so it was left as it is.")
            document.commit(document.work.reshape({region: [proposal.window.placed(resized)]}))
            touched = (*document.work.kept, *document.work.accepted_in(document.group))
            document.select([each for each in touched if each not in before][:1])

        resized = step(proposal.candidates, local)
        if resized is not None or pool.decoder.evidence is None:
            replace(resized)
            return
        # Evidence is sharp, and often gives a lone object one outline only. The pixels give more.
        self._resizing.start(
            lambda: step(pool.of_pixels.at(None), local),
            lambda found: self.session.attempt(lambda: replace(found)),
            image=proposal.view,
        )
