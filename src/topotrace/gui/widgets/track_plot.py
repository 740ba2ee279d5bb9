"""A film's lineage, or a column against time. A click on a line goes to that cell."""

from typing import TYPE_CHECKING, Any

from topotrace.gui.session.session import Session
from topotrace.gui.tools.time_courses import TimeCourseTool
from topotrace.gui.widgets.column_choice import ColumnChoice
from topotrace.gui.widgets.plot_panel import PlotPanel
from topotrace.metrics.column_lists import ColumnLists
from topotrace.metrics.columns import Row

if TYPE_CHECKING:
    from topotrace.plots.tracks import TrackLines

_LINEAGE = "Lineage"  # in the place of a column


class TrackPlot(PlotPanel):
    def __init__(self, session: Session) -> None:
        self.quantity = ColumnChoice("What to draw against time. Click a line to go to that cell.")
        super().__init__(session, self.quantity)
        self.tool = session.tool(TimeCourseTool)
        self.lines: TrackLines | None = None
        self._column = _LINEAGE
        self._drawn: tuple[list[Row] | None, str] = (None, _LINEAGE)
        self._selected: set[int] | None = None
        self.quantity.chosen.connect(self._choose)
        self.tool.measured.connect(self.refresh)

    def refresh(self) -> None:
        if not (self.isVisible() and self.tool.has_tracks):
            return
        self.tool.update()
        if self._drawn[0] is not self.tool.rows or self._drawn[1] != self._column:
            self._drawn, self._selected = (self.tool.rows, self._column), None
            self._draw(self.tool.rows)
        selected = {region.label or 0 for region in self.session.require_view().document.selection}
        if self.lines and selected != self._selected:
            self._selected = selected
            self.lines.highlight(selected)
            self.canvas.draw_idle()

    def _choose(self, column: str) -> None:
        self._column = column
        self.refresh()

    def _draw(self, rows: list[Row]) -> None:
        columns = ColumnLists(rows)
        column = self._column if self._column in columns.listed else _LINEAGE
        self.quantity.offer(columns, column, {_LINEAGE: _LINEAGE}, without="time")
        self.lines = self.redraw()

    def draw_on(self, axes: Any) -> "TrackLines":
        from topotrace.plots.tracks import draw_lineage, draw_time_course

        rows, column = self.tool.rows, self.quantity.currentData()
        if column == _LINEAGE:
            return draw_lineage(axes, rows)
        return draw_time_course(axes, rows, column)

    def on_click(self, event: Any) -> None:
        if self.lines and (found := self.lines.nearest(event.x, event.y, self.click_reach)):
            self.session.attempt(lambda: self.tool.go_to(*found))
