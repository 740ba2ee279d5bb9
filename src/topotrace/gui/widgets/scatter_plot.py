"""A scatter of any two columns, whose selection is that of the canvas and the table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from topotrace.curves.region import Region
from topotrace.gui.session.session import Session
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.widgets.column_choice import ColumnChoice
from topotrace.gui.widgets.plot_panel import PlotPanel
from topotrace.metrics.column_lists import ColumnLists
from topotrace.metrics.columns import Row

if TYPE_CHECKING:
    from topotrace.plots.objects import Scatter

_HISTOGRAM = "Histogram"  # in the place of the column that goes up
_ONE_COLUMN = {_HISTOGRAM: _HISTOGRAM}


class ScatterPlot(PlotPanel):
    def __init__(self, session: Session) -> None:
        self.across = ColumnChoice("The column that goes across.")
        self.up = ColumnChoice("The column that goes up. Click a point, or draw round several.")
        super().__init__(session, self.across, self.up)
        self.scatter: Scatter | None = None
        self._measuring = session.tool(MeasureTool)
        self._rows: dict[Region, Row] = {}
        self._colours: dict[str, str] = {}
        self._chosen: dict[int, str] = {}  # by axis, where the user has chosen
        self._shown = ["area", _HISTOGRAM]
        self._drawn: object = None
        self._selected: set[int] | None = None
        self._lasso: Any = None
        self.across.chosen.connect(lambda column: self._choose(0, column))
        self.up.chosen.connect(lambda column: self._choose(1, column))

    def refresh(self) -> None:
        if not self.isVisible():
            return
        self._rows = self._measuring.rows()
        rows = list(self._rows.values())
        settings = self._measuring.classes_of(self.session.workspace.group)
        names = {row["class"] for row in rows if row["class"]}
        self._colours = {name: settings.colour_of(name) for name in names}
        self.save.setEnabled(bool(rows))
        if (state := (rows, self._colours, dict(self._chosen))) != self._drawn:
            self._drawn, self._selected = state, None
            self._list_columns(self._measuring.columns())
            self._draw()
        view = self.session.view
        selected = {x.label or 0 for x in view.document.selection} if view else set()
        if self.scatter and selected != self._selected:
            self._selected = selected
            self.scatter.highlight(selected)
            self.canvas.draw_idle()

    def draw_on(self, axes: Any) -> "Scatter | None":
        from topotrace.plots.objects import draw_histogram, draw_scatter

        rows, (across, up) = list(self._rows.values()), self._shown
        if up != _HISTOGRAM:
            return draw_scatter(axes, rows, across, up, self._colours)
        draw_histogram(axes, rows, across, self._colours)
        return None

    def on_click(self, event: Any) -> None:
        if self.scatter:
            self._select(self.scatter.nearest(event.x, event.y, self.click_reach))

    def _list_columns(self, columns: ColumnLists) -> None:
        listed, usual = columns.listed, [*(columns.usual or ["area"]), _HISTOGRAM]
        for axis, (box, first) in enumerate([(self.across, {}), (self.up, _ONE_COLUMN)]):
            chosen = self._chosen.get(axis, usual[axis])
            self._shown[axis] = chosen if chosen in (*listed, *first) else usual[axis]
            box.offer(columns, self._shown[axis], first)

    def _choose(self, axis: int, column: str) -> None:
        self._chosen[axis] = column
        self.refresh()

    def _draw(self) -> None:
        from matplotlib.widgets import LassoSelector

        if self._lasso:
            self._lasso.disconnect_events()
        self.scatter, self._lasso = self.redraw(), None
        if self.scatter:
            style = {"color": "grey", "linewidth": 1}
            self._lasso = LassoSelector(
                self.scatter.axes, self._on_lasso, useblit=False, props=style
            )

    def _on_lasso(self, vertices: list[tuple[float, float]]) -> None:
        if self.scatter:
            on_screen = self.scatter.axes.transData.transform(vertices)
            if np.ptp(on_screen, axis=0).max() > self.click_reach:  # or else it was a click
                self._select(self.scatter.within(np.array(vertices)))

    def _select(self, ids: list[int]) -> None:
        if view := self.session.view:
            wanted, work = set(ids), view.document.work
            regions = [x for x in self._rows if x.label in wanted and work.is_accepted(x)]
            view.document.select(regions)
            if len(regions) == 1:
                self.session.attempt(lambda: self.session.tool(ReviewTool).reveal(regions[0]))
