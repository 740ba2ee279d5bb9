"""The regions of the plane in view, linked both ways with the canvas."""

from contextlib import suppress
from operator import attrgetter
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, Qt
from qtpy.QtGui import QColor, QKeySequence
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from topotrace.curves.calibration import PIXELS
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.metrics.columns import describe
from topotrace.parameters.colours import CANDIDATE

_ALWAYS_LISTED = ["id", "area"]
_ROLE = Qt.ItemDataRole


def as_cell(value: Any) -> str:
    if isinstance(value, float):
        digits = 3 if abs(value) >= 1 else 2
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.{digits}g}"
    return "" if value is None else str(value)


class Rows(QAbstractTableModel):
    """A row for each of some regions. Cells are computed only when they are seen or sorted by."""

    def __init__(self, tool: ReviewTool) -> None:
        super().__init__()
        self.tool, self.session, self.calibration = tool, tool.session, PIXELS
        self.regions: list[Region] = []
        self.columns: list[str] = []

    def listed(self) -> tuple[list[Region], list[str]]:
        """Return the regions and the columns that the table should have now."""
        raise NotImplementedError

    def value(self, region: Region, column: str) -> Any:
        raise NotImplementedError

    def units(self) -> tuple[str, str | None]:
        """Return the units of length and of time that the values are in."""
        return self.calibration.unit, None

    def heading(self, column: str) -> tuple[str, str]:
        """Return a column's title with its unit, and its tooltip."""
        described = describe(column, *self.units())
        return described.heading, described.meaning

    def rowCount(self, parent: Any = None) -> int:
        return len(self.regions)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Any, role: Any = _ROLE.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        title, tip = self.heading(self.columns[section])
        return {_ROLE.DisplayRole: title, _ROLE.ToolTipRole: tip}.get(role)


class ReviewedRows(Rows):
    """The candidates and the accepted regions, with what helps to review them."""

    def __init__(self, tool: ReviewTool) -> None:
        super().__init__(tool)
        self.columns = _ALWAYS_LISTED
        self._doubts = self.session.tool(DoubtTool)

    def listed(self) -> tuple[list[Region], list[str]]:
        with suppress(TopoTraceError):
            document, regions = self.tool.document, self.tool.require_regions()
            wanted = {
                "holes": any(map(attrgetter("holes"), regions)),
                "score": document.candidates,
                "doubt": document.group in document.work.groups,
            }
            return regions, [*_ALWAYS_LISTED, *filter(wanted.get, wanted)]
        return [], _ALWAYS_LISTED

    def value(self, region: Region, column: str) -> Any:
        match column:
            case "id":
                return region.label if self._is_accepted(region) else None
            case "area":
                return self.calibration.area(region)
            case "holes":
                return len(region.holes)
            case "doubt":
                return self._doubts.value(region)
        return None if self._is_accepted(region) else region.score

    def data(self, index: Any, role: Any = _ROLE.DisplayRole) -> Any:
        region, column = self.regions[index.row()], self.columns[index.column()]
        if role == _ROLE.ForegroundRole and column == "id" and not self._is_accepted(region):
            return QColor(CANDIDATE).darker(115)
        if role != _ROLE.DisplayRole:
            return None
        value = self.value(region, column)
        if column == "doubt" and value is not None:
            return f"{value:.2f}"
        return as_cell(value) or ("candidate" if column == "id" else "")

    def _is_accepted(self, region: Region) -> bool:
        view = self.session.view
        return view is not None and view.document.work.is_accepted(region)


class LinkedTable(QTableView):
    def __init__(self, tool: ReviewTool, rows: Rows) -> None:
        super().__init__()
        self.tool, self.rows = tool, rows
        self._mirroring = False
        self._sorted_by: tuple[str, bool] | None = None  # a column, and whether it descends
        self.setModel(self.rows)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setMinimumHeight(68)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(19)
        header = self.horizontalHeader()
        header.setMinimumSectionSize(30)
        header.setStyleSheet("QHeaderView::section { padding: 1px 4px; }")
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.sortIndicatorChanged.connect(self._on_sort)
        self.selectionModel().selectionChanged.connect(self._on_selection)

    def sizeHint(self) -> Any:
        return self.minimumSize()

    def keyPressEvent(self, event: Any) -> None:
        """Letters go on to napari, which knows the review keys, instead of searching the table."""
        if event.text() and not event.matches(QKeySequence.StandardKey.SelectAll):
            event.ignore()
        else:
            super().keyPressEvent(event)

    def in_order(self, regions: list[Region]) -> list[Region]:
        """Return regions as the table is sorted."""
        if self._sorted_by is None:
            return list(regions)
        column, descending = self._sorted_by
        values = {region: self.rows.value(region, column) for region in regions}
        known = [r for r in regions if values[r] is not None and values[r] == values[r]]  # not NaN
        ordered = sorted(known, key=values.__getitem__, reverse=descending)
        return list(dict.fromkeys([*ordered, *regions]))

    def selected(self) -> list[Region]:
        return [self.rows.regions[index.row()] for index in self.selectionModel().selectedRows()]

    def refresh(self) -> None:
        selection = []
        with suppress(TopoTraceError):
            view, plane = self.tool.session.require_plane()
            self.rows.calibration = view.source.calibration(plane)
            selection = view.document.selection
        regions, columns = self.rows.listed()
        regions = self.in_order(regions)
        self._mirroring = True
        if (regions, columns) != (self.rows.regions, self.rows.columns):
            scrolled = self.verticalScrollBar().value()
            self.rows.beginResetModel()
            self.rows.regions, self.rows.columns = regions, columns
            self.rows.endResetModel()
            self.verticalScrollBar().setValue(scrolled)
        if set(selection) & set(regions) != set(self.selected()):
            self._select(set(selection))
        self._mirroring = False
        self.viewport().update()
        self.horizontalHeader().viewport().update()

    def _select(self, regions: set[Region]) -> None:
        chosen, last = QItemSelection(), len(self.rows.columns) - 1
        for line, region in enumerate(self.rows.regions):
            if region in regions:
                chosen.select(self.rows.index(line, 0), self.rows.index(line, last))
        flag = QItemSelectionModel.SelectionFlag
        self.selectionModel().select(chosen, flag.ClearAndSelect)
        if not chosen.isEmpty():
            self.selectionModel().setCurrentIndex(chosen.indexes()[0], flag.NoUpdate)

    def _on_sort(self, column: int, order: Any) -> None:
        if 0 <= column < len(self.rows.columns):
            self._sorted_by = self.rows.columns[column], order == Qt.SortOrder.DescendingOrder
            self.refresh()

    def _on_selection(self, *_: Any) -> None:
        if not self._mirroring and self.tool.session.view:
            document = self.tool.document
            present = set(document.regions)
            document.select(regions := [r for r in self.selected() if r in present])
            if len(regions) == 1:
                self.tool.session.attempt(lambda: self.tool.reveal(regions[0]))


class RegionTable(LinkedTable):
    """The keys walk through the regions in this table's order."""

    def __init__(self, tool: ReviewTool) -> None:
        super().__init__(tool, ReviewedRows(tool))
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.setMinimumHeight(1)  # it takes what room is left, so that the dock need not scroll
        tool.order = self.in_order
