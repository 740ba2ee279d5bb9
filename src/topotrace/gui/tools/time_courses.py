"""The measurements of every track in every frame, for the plots against time."""

from psygnal import Signal

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.imaging.stacks import time_axis_of
from topotrace.jobs.analysis import analyse, nesting_of
from topotrace.metrics.columns import Row
from topotrace.workspace.spread_edits import Scope


class TimeCourseTool:
    measured = Signal()

    def __init__(self, session: Session) -> None:
        self.session = session
        self.rows: list[Row] = []  # of the group in use
        self._measuring = session.tool(MeasureTool)
        self._runner = session.runners.add(quiet=True)
        self._state: object = None
        session.images.pixels_changed.connect(self._forget)
        session.images.switched.connect(self._forget)

    @property
    def has_tracks(self) -> bool:
        view = self.session.view
        is_film = view is not None and time_axis_of(view.source) is not None
        return is_film and self._measuring.has_linked_objects

    def update(self) -> None:
        """Measure again if the tracks or the image's description have changed."""
        view = self.session.require_view()
        work, group, job = view.document.work, view.document.group, self._measuring.job(view)
        state = work.objects, group, self._measuring.description(view), nesting_of(job)
        if state == self._state:
            return
        self._state = state

        def measure() -> list[Row]:
            has_pixels = not view.source.is_stand_in
            found = analyse(work.accepted, view.source, job, intensities=has_pixels, rules=False)
            return [row for row in found.tables.frames or found.rows if row.get("group") == group]

        self._runner.start(measure, self._show, image=view)

    def go_to(self, label: int, frame: int) -> None:
        """Select a track, and show it in a frame."""
        view = self.session.require_view()
        track = view.document.work.objects.get(label)
        regions = [
            region
            for region in (track.regions if track else ())
            if Scope.of(view.source, region.lies_in).frame_of(region.lies_in) == frame
        ]
        if not regions:
            raise TopoTraceError("That track has changed since it was drawn.")
        self.session.tool(ReviewTool).inspect(max(regions, key=lambda region: region.area))

    def _show(self, rows: list[Row]) -> None:
        self.rows = rows
        self.measured.emit()

    def _forget(self, *_: object) -> None:
        self.rows, self._state = [], None
