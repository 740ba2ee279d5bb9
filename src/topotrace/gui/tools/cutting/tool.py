"""Cut, and cut again at each new stroke or move of a slider."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from napari.layers import Layer
from napari.utils.colormaps.standardize_color import transform_color
from psygnal import Signal

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.colours import GREEN, ORANGE, PINK, YELLOW
from topotrace.gui.canvas.coordinates import data_shape
from topotrace.gui.canvas.guides import Picture
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.session.session import Session
from topotrace.gui.tools.cutting import requests
from topotrace.gui.tools.cutting.jobs import CutJob, Finished
from topotrace.gui.tools.cutting.requests import CutRequest
from topotrace.gui.tools.encoding import EncoderTool
from topotrace.interactive.results import CutResult
from topotrace.methods.topocut.child_flow import ChildFlow
from topotrace.methods.topocut.solver import Edit
from topotrace.workspace.marks import Start
from topotrace.workspace.objects import Change
from topotrace.workspace.overlaps import matched_changes

_QUIET_SECONDS = 0.6  # a cut that ends sooner is not drawn on the way
_REPAIRS_OPACITY = 0.6
_REPAIRS_DELAY = 30  # ms, so that the outline is drawn first

EDIT_COLOURS = {Edit.BRIDGED: YELLOW, Edit.REMOVED: ORANGE, Edit.FILLED: GREEN, Edit.OPENED: PINK}


class _Done(NamedTuple):
    """A cut that was committed, which further strokes can correct."""

    job: CutJob
    regions: tuple[Region, ...]
    labels: np.ndarray


class CutTool:
    finished = Signal(CutResult)

    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add(edits=True)
        self.flow = ChildFlow()
        self.start = Start.STROKES
        self.in_3d = False
        self.prediction: Layer | None = None
        self._last: CutRequest | None = None  # what a new stroke cuts again
        self._replaced: list[Region] = []  # by the cut that is under way
        self._gesture: object = None  # that asked for the next cut, and shares its undo step
        self._repairs: tuple[CutRequest, CutResult] | None = None
        self._done: _Done | None = None
        self._is_final = False  # whether Next object was pressed during the cut that is under way
        self._closed = False
        self._again = session.runners.debounce(self._cut_again)
        self._showing = session.runners.debounce(self._show_repairs, _REPAIRS_DELAY)
        self.runner.busy_changed.connect(self._stop_child_process)
        session.workspace.settings_changed.connect(self._on_settings)
        session.workspace.group_changed.connect(self._forget)
        session.workspace.history.replayed.connect(self._on_undo)
        session.closing.connect(self.close)
        session.images.added.connect(self._watch)
        for view in session.images.views:
            self._watch(view)

    def require_request(self) -> CutRequest:
        view, plane = self.session.require_plane()
        if not self.runner.works_on(view):
            self.session.runners.require_no_edit()
        in_3d = self.in_3d and bool(plane.position)
        if self.start is Start.REGIONS:
            return requests.from_regions(self.session, in_3d)
        if self.start is Start.PREDICTION:
            return requests.from_prediction(self.session, self.prediction, in_3d)
        return requests.from_strokes(self.session, in_3d)

    def require_pieces(self) -> CutRequest:
        self.session.runners.require_no_edit()
        return requests.connection(self.session)

    def start_from(self, start: Start) -> None:
        self.start = start
        self._forget()

    def cut(self) -> None:
        view = self.session.require_view()
        view.marks.read()
        if marks := view.document.work.marks.for_second_box():
            view.document.commit(view.document.work.with_marks(marks))
        request = requests.as_correction(self.require_request())
        self._run(request, [] if request.start is Start.REGIONS else request.earlier_result())

    def connect(self) -> None:
        self._run(self.require_pieces(), [])

    def next_object(self) -> None:
        """Keep the result, and clear the marks."""
        view, plane = self.session.require_plane()
        self._forget()
        if self.runner.works_on(view):
            self._is_final = True
        work = view.document.work
        if work.marks or work.marks.result:
            view.document.commit(work.with_marks(work.marks.cleared(plane)))
        view.guides.hide("repairs")

    def prefer_the_image(self) -> None:
        """Use the image under a map that was opened last, since the outlines belong on that."""
        view, images = self.session.view, self.session.images
        if self.start is not Start.PREDICTION or view is None or view.has_work:
            return
        if view.image is self.prediction:
            shape = data_shape(self.prediction)
            if under := [v for v in images.views if v is not view and v.source.shape == shape]:
                self.session.viewer.layers.selection.active = under[-1].image

    def open(self) -> None:
        """Start the cutting process, so that the first cut does not wait for it."""
        self._closed = False
        self.flow.start()

    def close(self) -> None:
        """Let the cutting process go, once any cut that is under way has ended."""
        self._forget()
        self._closed = True
        self._stop_child_process()

    def _stop_child_process(self) -> None:
        if self._closed and not self.runner.busy:
            self.flow.dismiss()

    def _watch(self, view: ImageView) -> None:
        view.marked.connect(self._ask_again)

    def _forget(self) -> None:
        self._last = self._done = None

    def _on_undo(self) -> None:
        if self._last and self._last.start is Start.REGIONS:  # the result may be another cut's now
            self._forget()

    def _on_settings(self, step: str) -> None:
        if step in ("topology", "cut") and not self.session.workspace.history.replaying:
            self._ask_again(gesture="sliders")

    def _ask_again(self, gesture: object) -> None:
        self._gesture = gesture
        self._again.request()

    def _cut_again(self) -> None:
        """Repeat the last cut, unless the user has changed its result or turned elsewhere."""
        if (request := self._last) is None:
            return
        with suppress(TopoTraceError):
            view, plane = self.session.require_plane()
            if view is not request.view or not (request.in_3d or plane == request.window.plane):
                return
            work = view.document.work
            if not self.runner.busy and (marks := work.marks.for_second_box()):
                view.document.commit(work.with_marks(marks), self._gesture)
                self._run(requests.from_strokes(self.session, request.in_3d), [], self._gesture)
                return
            if self.runner.busy:
                self._run(request, self._replaced, self._gesture)
                return
            self.session.runners.require_no_edit()
            earlier = request.earlier_result()
            if earlier and len(earlier) == len(view.document.work.marks.result):
                self._run(request, earlier, self._gesture)

    def _run(self, request: CutRequest, replaced: list[Region], gesture: object = None) -> None:
        session, view = self.session, request.view
        group = session.workspace.group
        settings = session.workspace.settings_of(group)
        job = CutJob(
            request,
            view.document.work,
            group,
            settings,
            replaced,
            self.flow,
            self._correctable(request),
            session.tool(EncoderTool).embedding(view, request.window),
        )

        def stopped() -> None:
            self.flow.interrupt()
            session.said.emit("Stopped; nothing has changed.")

        self._again.cancel()
        self._last, self._replaced, self._is_final = request, replaced, False
        self.runner.start(
            job.run,
            lambda finished: self._commit(job, finished, gesture),
            lambda sides: view.live.show(sides, request.window.plane),
            stopped,
            quiet_for=_QUIET_SECONDS,
            clean_up=view.live.hide,
            image=view,
        )

    def _correctable(self, request: CutRequest) -> np.ndarray | None:
        """Return the last cut's labels, if the only change since is that strokes were added."""
        done, workspace = self._done, self.session.workspace
        if done is None or done.job.request is not request or request.prediction:
            return None
        if any(region.invented_wall for region in done.regions):  # it may be another shape entirely
            return None
        marks = request.view.document.work.marks
        same = marks.result is done.regions and done.job.settings == workspace.settings_of(
            workspace.group
        )
        return done.labels if same and marks.only_adds_to(done.job.work.marks) else None

    def _commit(self, job: CutJob, finished: Finished, gesture: object) -> None:
        request, document = job.request, job.request.view.document
        if not document.work.removed_since(job.work).isdisjoint(job.replaced):
            self.session.said.emit("The cut was dropped, since you changed its result meanwhile.")
            return
        found = [
            region.with_attributes(by_hand=True) if job.work.marks.reach(region) else region
            for region in finished.found
        ]
        changes = matched_changes(found, job.replaced or finished.given)
        has_ids = len(changes) > 1 if request.prediction else any(r.label for r in finished.given)
        if not has_ids:  # the labels are only the values of brushes
            changes = [
                Change([region.with_attributes(label=None) for region in change.new], change.old)
                for change in changes
            ]
        work = document.with_results(changes, job.work, job.group)
        if request.start is not Start.REGIONS:  # or these were objects before any cut
            matched = {old for change in changes for old in change.old}
            work = work.without(set(job.replaced) - matched)
        before = set(document.work.accepted)
        result = tuple(region for region in work.accepted if region not in before)
        marks = replace(work.marks, result=() if self._is_final else result, start=request.start)
        document.commit(work.with_marks(marks), gesture)
        self._done = _Done(job, result, finished.result.labels)
        if not request.in_3d:
            self._repairs = (request, finished.result)
            self._showing.request()
        if any(region.invented_wall for region in result):
            self.session.said.emit(
                "Part of the ring is invented, so averages leave it out. Paint its wall or Hole."
            )
        else:
            self.session.said.emit("Cut. Paint to correct it; Next object clears the marks.")
        self.finished.emit(finished.result)

    def _show_repairs(self) -> None:
        if self._repairs and self._repairs[0].view is self.session.view:
            request, result = self._repairs
            _show_repairs_on(request.view, request.window, result.edits)
        self._repairs = None


def _show_repairs_on(view: ImageView, window: ReadWindow, edits: np.ndarray) -> None:
    """Show the pixels that were changed for the sake of the topology."""
    if not edits.any():
        view.guides.hide("repairs")
        return
    pixels = np.zeros((*edits.shape, 4), np.uint8)
    for edit, colour in EDIT_COLOURS.items():
        pixels[edits == edit] = 255 * transform_color(colour)[0] * (1, 1, 1, _REPAIRS_OPACITY)
    view.guides.put("repairs", Picture(window.plane, pixels, window.grid))
