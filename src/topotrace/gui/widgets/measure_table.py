"""The table of measurements, whose columns the user chooses."""

import csv
import io
import textwrap
from functools import partial
from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QKeySequence
from qtpy.QtWidgets import QApplication, QMenu

from topotrace.curves.region import Region
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.widgets.table import LinkedTable, Rows, as_cell
from topotrace.io.tables import as_text
from topotrace.metrics.column_lists import by_section
from topotrace.metrics.columns import numeric_columns, time_power
from topotrace.metrics.measurements import Row
from topotrace.metrics.units import in_time_unit, readable_time_unit
from topotrace.parameters import Threshold, Thresholds

_ROLE = Qt.ItemDataRole
_ROWS_MEASURED = 20  # to choose the columns' widths
_MAX_HEADING = 7  # letters on one line
_MIN_HEIGHT, _PADDING, _SWATCH = 100, 8, 8  # pixels


class MeasuredRows(Rows):
    def __init__(self, tool: ReviewTool) -> None:
        super().__init__(tool)
        self.rows: dict[Region, Row] = {}
        self.ticked: dict[str, bool] = {}  # where the user has overruled the usual columns

    def listed(self) -> tuple[list[Region], list[str]]:
        measuring = self.session.tool(MeasureTool)
        self.rows, clock = measuring.rows(), measuring.sampling.clock
        rule = self.session.workspace.recipe.classes.rule
        # A rule on a time or a speed is shown in the file's unit, and its column has to match.
        if not (rule and any(map(time_power, rule.columns))):
            unit = readable_time_unit(clock.interval, clock.unit)
            self.rows = {region: in_time_unit(row, unit) for region, row in self.rows.items()}
        usual, available = measuring.columns().in_table, self.available()
        columns = [name for name in available if self.ticked.get(name, name in usual)]
        columns.sort(key=lambda name: usual.index(name) if name in usual else len(usual))
        if isinstance(rule, Threshold | Thresholds) and {*rule.columns} <= {*available}:
            leading = [name for name in ("id", "class") if name in columns]
            columns = list(dict.fromkeys([*leading, *rule.columns, *columns]))
        return list(self.rows), columns

    def units(self) -> tuple[str, str | None]:
        row = next(iter(self.rows.values()), {})
        return row.get("unit", self.calibration.unit), row.get("time_unit")

    def available(self) -> list[str]:
        """List the columns that hold something, without the means that are there twice."""
        filled = self.session.tool(MeasureTool).columns().filled
        numeric = numeric_columns([dict.fromkeys(filled, 0)])
        return [name for name in filled if name in numeric or not name.startswith("mean")]

    def value(self, region: Region, column: str) -> Any:
        return self.rows.get(region, {}).get(column)

    def headerData(self, section: int, orientation: Any, role: Any = _ROLE.DisplayRole) -> Any:
        text = super().headerData(section, orientation, role)
        return _wrapped(text) if text and role == _ROLE.DisplayRole else text

    def data(self, index: Any, role: Any = _ROLE.DisplayRole) -> Any:
        column = self.columns[index.column()]
        value = self.value(self.regions[index.row()], column)
        if role == _ROLE.DecorationRole and column == "class" and value:
            return QColor(self.session.workspace.recipe.classes.colour_of(value))
        if role == _ROLE.TextAlignmentRole and not isinstance(value, str):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return as_cell(value) if role == _ROLE.DisplayRole else None


def _wrapped(heading: str) -> str:
    """Put a long heading on several lines, so that more columns fit."""
    return textwrap.fill(heading, _MAX_HEADING, break_long_words=False, break_on_hyphens=False)


class MeasureTable(LinkedTable):
    def __init__(self, tool: ReviewTool) -> None:
        self.measured = MeasuredRows(tool)
        super().__init__(tool, self.measured)
        self.setMinimumHeight(_MIN_HEIGHT)
        self.setIconSize(QSize(_SWATCH, _SWATCH))
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.menu = QMenu(self)
        self.menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
        self.menu.aboutToShow.connect(self._list_columns)

    def refresh(self) -> None:
        super().refresh()
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Qt's own widths keep room for a sort arrow in every column, so that few would fit."""
        model, metrics = self.measured, self.fontMetrics()
        for place, column in enumerate(model.columns):
            texts = _wrapped(model.heading(column)[0]).splitlines()
            texts += [as_cell(model.value(x, column)) for x in model.regions[-_ROWS_MEASURED:]]
            margin = metrics.averageCharWidth() + _PADDING
            if column == "class":
                texts += self.tool.session.workspace.recipe.classes.names
                margin += 2 * _SWATCH
            widest = max(map(metrics.horizontalAdvance, texts), default=0)
            self.setColumnWidth(place, widest + margin)

    def keyPressEvent(self, event: Any) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        else:
            super().keyPressEvent(event)

    def copy(self) -> None:
        """Put the selected rows on the clipboard, or all if no more than one is selected."""
        model, text = self.measured, io.StringIO()
        regions = self.selected() if len(self.selected()) > 1 else model.regions
        writer = csv.writer(text, dialect="excel-tab", lineterminator="\n")
        writer.writerow(as_text(model.heading(column)[0]) for column in model.columns)
        writer.writerows([as_text(model.value(r, c)) for c in model.columns] for r in regions)
        QApplication.clipboard().setText(text.getvalue())
        self.tool.session.said.emit(f"Copied {len(regions)} rows. Paste them in a spreadsheet.")

    def _list_columns(self) -> None:
        for old in self.menu.findChildren(QMenu):
            old.deleteLater()
        self.menu.clear()
        for section, columns in by_section(self.measured.available()).items():
            menu = self.menu.addMenu(section)
            menu.setToolTipsVisible(True)
            for column in columns:
                heading, meaning = self.measured.heading(column)
                action = menu.addAction(heading.replace("&", "&&"))
                action.setToolTip(meaning)
                action.setCheckable(True)
                action.setChecked(column in self.measured.columns)
                action.toggled.connect(partial(self._tick, column))

    def _tick(self, column: str, shown: bool) -> None:
        self.measured.ticked[column] = shown
        self.refresh()
