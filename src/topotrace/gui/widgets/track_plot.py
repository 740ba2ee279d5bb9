"""A film's lineage, or a column against time. A click on a line goes to that cell."""

from typing import TYPE_CHECKING, Any

from topotrace.gui.session.session import Session
from topotrace.gui.tools.time_courses import TimeCourseTool
from topotrace.gui.widgets.controls import choice, set_choices
from topotrace.gui.widgets.plot_fold import PlotFold
from topotrace.metrics.columns import Row, describe, numeric_columns

if TYPE_CHECKING:
    from topotrace.plots.tracks import TrackLines


class TrackPlot(PlotFold):
    def __init__(self, session: Session) -> None:
        self.quantity = choice("What to draw against time. Click a line to go to that cell.")
        super().__init__(session, "Over time", self.quantity)
        self.tool = session.tool(TimeCourseTool)
        self.lines: TrackLines | None = None
        self._column: str | None = None  # None stands for the lineage
        self._columns: list[str | None] = [None]
        self._drawn: tuple[list[Row] | None, str | None] = (None, None)
        self._selected: set[int] | None = None
        self.quantity.activated.connect(self._choose)
        self.toggled.connect(self.refresh)
        self.tool.measured.connect(self.refresh)

    def refresh(self, _: object = None) -> None:
        self.setVisible(self.tool.has_tracks)
        if not (self.isVisible() and self.isExpanded()):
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

    def _choose(self, index: int) -> None:
        self._column = self._columns[index]
        self.refresh()

    def _draw(self, rows: list[Row]) -> None:
        columns = [name for name in numeric_columns(rows) if name != "time"]
        column = self._column if self._column in columns else None
        self._columns = [None, *columns]
        set_choices(self.quantity, ["Lineage", *(describe(name, "").heading for name in columns)])
        self.quantity.setCurrentIndex(self._columns.index(column))
        self.lines = self.redraw()

    def draw_on(self, axes: Any) -> "TrackLines":
        from topotrace.plots.tracks import draw_lineage, draw_time_course

        rows, column = self.tool.rows, self._columns[self.quantity.currentIndex()]
        return draw_time_course(axes, rows, column) if column else draw_lineage(axes, rows)

    def on_click(self, event: Any) -> None:
        if self.lines and (found := self.lines.nearest(event.x, event.y, self.click_reach)):
            self.session.attempt(lambda: self.tool.go_to(*found))
