"""The table of measurements, whose columns the user chooses."""

import csv
import io
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QKeySequence
from qtpy.QtWidgets import QApplication, QHeaderView, QMenu

from topotrace.curves.region import Region
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.widgets.table import LinkedTable, Rows, as_cell
from topotrace.io.tables import as_text, columns_of
from topotrace.metrics.columns import main_columns, time_power
from topotrace.metrics.formulas import Formula
from topotrace.metrics.measurements import Row
from topotrace.metrics.units import in_time_unit, readable_time_unit
from topotrace.parameters import Threshold, Thresholds

_ROLE = Qt.ItemDataRole
_ROWS_MEASURED = 20  # to choose the usual columns, and their widths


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
        usual = main_columns(list(self.rows.values())[:_ROWS_MEASURED])
        formulas = measuring.classes_of(self.session.workspace.group).formulas
        usual[2:2] = [Formula(each).name for each in formulas]  # after the id and the class
        columns = [name for name in self.available() if self.ticked.get(name, name in usual)]
        columns.sort(key=lambda name: usual.index(name) if name in usual else len(usual))
        if isinstance(rule, Threshold | Thresholds) and {*rule.columns} <= {*self.available()}:
            leading = [name for name in ("id", "class") if name in columns]
            columns = list(dict.fromkeys([*leading, *rule.columns, *columns]))
        return list(self.rows), columns

    def units(self) -> tuple[str, str | None]:
        row = next(iter(self.rows.values()), {})
        return row.get("unit", self.calibration.unit), row.get("time_unit")

    def available(self) -> list[str]:
        return columns_of(self.rows.values())

    def value(self, region: Region, column: str) -> Any:
        return self.rows.get(region, {}).get(column)

    def data(self, index: Any, role: Any = _ROLE.DisplayRole) -> Any:
        column = self.columns[index.column()]
        value = self.value(self.regions[index.row()], column)
        if role == _ROLE.ForegroundRole and column == "class" and value:
            return QColor(self.session.workspace.recipe.classes.colour_of(value))
        return as_cell(value) if role == _ROLE.DisplayRole else None


class MeasureTable(LinkedTable):
    def __init__(self, tool: ReviewTool) -> None:
        self.measured = MeasuredRows(tool)
        super().__init__(tool, self.measured)
        self.horizontalHeader().setResizeContentsPrecision(_ROWS_MEASURED)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.menu = QMenu(self)
        self.menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
        self.menu.setToolTipsVisible(True)
        self.menu.aboutToShow.connect(self._list_columns)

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
        self.menu.clear()
        for column in self.measured.available():
            heading, meaning = self.measured.heading(column)
            action = self.menu.addAction(heading.replace("&", "&&"))
            action.setToolTip(meaning)
            action.setCheckable(True)
            action.setChecked(column in self.measured.columns)
            action.toggled.connect(lambda shown, column=column: self._tick(column, shown))

    def _tick(self, column: str, shown: bool) -> None:
        self.measured.ticked[column] = shown
        self.refresh()
