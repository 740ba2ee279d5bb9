"""Step 2: accept and reject by button, click and key."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.layers import Layer

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.planes import to_data, to_world
from topotrace.gui.session import Session
from topotrace.gui.tools.proposing import Proposing
from topotrace.methods.top.candidates import Candidates
from topotrace.workspace.document import Document
from topotrace.workspace.work import Work, on_plane, plane_key

_DRAG_PIXELS = 4  # on the screen: further than this is a pan, not a click


class Reviewing:
    def __init__(self, session: Session) -> None:
        self.session, self.proposing = session, session.tool(Proposing)
        self.order: Callable[[list[Region]], list[Region]] = list
        self._offer: tuple[Work, Work] | None = None  # after clipping, and after replacing
        self.keys = {
            "A": self.accept,
            "R": self.reject,
            "Delete": self.reject,
            "Backspace": self.reject,  # the key that a Mac calls delete
            "Down": self.next,
            "Up": self.previous,
            "]": self.grow,
            "[": self.shrink,
            KeyMod.CtrlCmd | KeyCode.KeyZ: self.undo,
            KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ: self.redo,
        }
        session.viewer.mouse_drag_callbacks.append(self._on_mouse)
        session.view_added.connect(self._watch)
        for view in session.views.values():
            self._watch(view)

    @property
    def document(self) -> Document:
        if self.session.view is None:
            raise TopoTraceError("Open an image first.")
        return self.session.view.document

    def selected(self) -> list[Region]:
        if not self.document.selection:
            raise TopoTraceError("Select a region first: Shift-click it, or pick a row.")
        return self.document.selection

    def selected_candidates(self) -> list[Region]:
        if candidates := [region for region in self.selected() if region.label is None]:
            return candidates
        raise TopoTraceError("The selection is accepted already.")

    def candidates(self) -> list[Region]:
        view, plane = self.session.here()
        if candidates := on_plane(view.document.candidates, plane.key):
            return candidates
        raise TopoTraceError("There are no candidates here. Press Propose.")

    def any_listed(self) -> None:
        view, plane = self.session.here()
        key = plane.key
        if not any(plane_key(region) == key for region in view.document.regions):
            raise TopoTraceError("There are no regions here. Press Propose.")

    def listed(self) -> list[Region]:
        """The regions of the plane in view, as the table orders them."""
        self.any_listed()
        view, plane = self.session.here()
        return self.order(on_plane(view.document.regions, plane.key))

    def resizable(self) -> Region:
        self.proposing.current()
        if len(self.selected()) > 1:
            raise TopoTraceError("Select just one region.")
        return self.selected()[0]

    def replacement(self) -> Work:
        if self._offer is None or self._offer[0] is not self.document.work:
            raise TopoTraceError("Nothing that was just accepted covers another region.")
        return self._offer[1]

    def past(self) -> None:
        if not (self.document.can_undo or self.session.edit_under_way()):
            raise TopoTraceError("There is nothing to undo.")

    def future(self) -> None:
        if not self.document.can_redo:
            raise TopoTraceError("There is nothing to redo.")

    def accept(self) -> None:
        self._deciding(self._accept, self.selected_candidates())

    def reject(self) -> None:
        self._deciding(self._reject, self.selected())

    def accept_all(self) -> None:
        self._accept(self.candidates())

    def replace(self) -> None:
        self.document.commit(self.replacement())
        self.session.said.emit("Replaced.")

    def next(self) -> None:
        self._step(1)

    def previous(self) -> None:
        self._step(-1)

    def grow(self) -> None:
        self._resize(Candidates.grown, "larger")

    def shrink(self) -> None:
        self._resize(Candidates.shrunk, "smaller")

    def undo(self) -> None:
        """Take back the last change. If that is still under way, only it is taken back."""
        before, running = self.document.work, self.session.edit_under_way()
        if running:
            running.stop()
        if not running or self.document.work is not before:
            self.document.undo()

    def redo(self) -> None:
        self.document.redo()

    def _accept(self, regions: Sequence[Region]) -> None:
        before, objects = self.document.work, [[region] for region in regions]
        work, covered = before.accept(objects), before.covered_by(regions)
        self._offer = (work, before.without(covered).accept(objects)) if covered else None
        self.document.commit(work)
        self._learn()
        clipped = f" Clipped round {len(covered)} accepted; Replace swaps them." if covered else ""
        self.session.said.emit(f"{len({r.label for r in work.accepted})} accepted.{clipped}")

    def _reject(self, regions: Sequence[Region]) -> None:
        self.document.commit(self.document.work.reject(regions))
        self._learn()
        self.session.said.emit(f"Rejected {len(regions)}; Ctrl+Z takes it back.")

    def _learn(self) -> None:
        if len(self.document.candidates) > 1:
            self.proposing.rerank()

    def _deciding(self, decide: Callable[[Sequence[Region]], None], regions: list[Region]) -> None:
        """Decide, then move on to the next candidate, so that one key walks through them all."""
        listed = self.order(self.document.regions)
        at = listed.index(regions[-1])
        decide(regions)
        if len(regions) == 1 and regions[0].label is None:
            waiting = set(self.document.candidates)
            self._visit([r for r in listed[at + 1 :] + listed[:at] if r in waiting][:1])

    def _step(self, step: int) -> None:
        listed, selection = self.listed(), self.document.selection
        at = listed.index(selection[-1]) if selection and selection[-1] in listed else min(-step, 0)
        self._visit([listed[(at + step) % len(listed)]])

    def _visit(self, regions: list[Region]) -> None:
        self.document.select(regions)
        if regions:
            self.reveal(regions[0])

    def reveal(self, region: Region) -> None:
        """Pan to a region that is out of sight."""
        viewer, (view, plane) = self.session.viewer, self.session.here()
        middle = plane.embed(region.outline.mean(axis=0, keepdims=True))[0]
        centre = to_world(viewer, view.image, middle)[list(viewer.dims.displayed)]
        camera = viewer.scene.camera
        if (
            abs(centre - camera.center[-2:]) * camera.zoom > 0.45 * np.array(viewer.canvas.size)
        ).any():
            camera.center = tuple(centre)

    def _resize(self, step: Callable[[Candidates, Region], Region | None], word: str) -> None:
        region, proposed = self.resizable(), self.proposing.current()
        resized = step(proposed.candidates, proposed.patch.local(region))
        if resized is None:
            raise TopoTraceError(f"There is no {word} candidate here; a lower T or σ₂ offers more.")
        before = set(self.document.regions)
        self.document.commit(self.document.work.reshape({region: [proposed.patch.placed(resized)]}))
        work = self.document.work
        self.document.select([r for r in work.kept + work.accepted if r not in before][:1])

    def _watch(self, view: ImageView) -> None:
        for shapes in (view.accepted, view.candidates):
            shapes.created.connect(self._bind_keys)
            if shapes.layer is not None:
                self._bind_keys(shapes.layer)

    def _bind_keys(self, layer: Layer) -> None:
        for key, action in self.keys.items():
            layer.bind_key(key, lambda _, act=action: self.session.attempt(act), overwrite=True)

    def _on_mouse(self, viewer: Any, event: Any) -> Iterator[None]:
        view, layer = self.session.view, viewer.layers.selection.active
        if not (
            self.session.open_docks
            and view
            and layer
            and view.owns(layer)
            and layer.mode == "pan_zoom"
        ):
            return
        start, position, button = np.array(event.pos), event.position, event.button
        modifiers = {key.name for key in event.modifiers}
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > _DRAG_PIXELS:
                return
            yield
        self.session.attempt(lambda: self.click(position, button, modifiers))

    def click(self, position: Sequence[float], button: int, modifiers: set[str]) -> None:
        view, plane = self.session.here()
        document = view.document
        point = to_data(self.session.viewer, view.image, position)[list(plane.axes)]
        region = document.region_at(point.tolist(), plane.key, view.accepted.line_width(3))
        if region is None:
            document.select([])
            if button == 1 and self.proposing.last:
                self._fetch(point)
        elif button == 2:
            self._reject([region])
        elif modifiers:
            others = [other for other in document.selection if other is not region]
            document.select(others if region in document.selection else [*others, region])
        elif region.label is None:
            self._accept([region])
            document.select([])
        else:
            document.select([region])

    def _fetch(self, point: np.ndarray) -> None:
        proposed, work = self.proposing.current(), self.document.work
        fetched = None
        for index in proposed.candidates.under(proposed.patch.local_points(point).tolist())[:10]:
            region = proposed.patch.placed(proposed.candidates[index])
            if Work(rejected=work.rejected).undecided([region]):
                fetched = fetched or region
                if not work.covered_by([region]):
                    fetched = region
                    break
        if fetched is None:
            raise TopoTraceError("There is no candidate here; a lower T, σ₁ or σ₂ offers more.")
        self.document.commit(work.keep([fetched]))
        self.document.select([fetched])
        self.session.said.emit("Fetched. Click it again to accept it; ] and [ grow and shrink it.")
