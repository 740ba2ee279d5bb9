"""The boxes in which formulas and filters are typed."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QStandardItem, QStandardItemModel
from qtpy.QtWidgets import QCompleter, QLineEdit, QVBoxLayout, QWidget

from topotrace.gui.session.session import Session
from topotrace.gui.tools.classifying import ClassTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.widgets.controls import SPACING, note
from topotrace.metrics.columns import headings
from topotrace.words import counted_objects

_SEPARATORS = " ;=()+-*/^<>,"
_NAME = Qt.ItemDataRole.UserRole


class _ColumnCompleter(QCompleter):
    """This completes the last word of a line with a column's name. It lists their headings."""

    def splitPath(self, path: str) -> list[str]:
        return [_last_word(path) or path]

    def pathFromIndex(self, index: object) -> str:
        text, column = self.completionPrefix(), super().pathFromIndex(index)
        start = text.removesuffix(_last_word(text))
        return start + (column if column.isidentifier() else f"`{column}`")


def _last_word(text: str) -> str:
    return text[max(map(text.rfind, _SEPARATORS)) + 1 :]


class FormulaPanel(QWidget):
    """A line of formulas and a line of filters for the group in use, and how many those drop."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._tool, self._measuring = session.tool(ClassTool), session.tool(MeasureTool)
        self._columns = QStandardItemModel(self)
        self._headings: dict[str, str] = {}
        self._shown: dict[QLineEdit, str] = {}  # text that is refused stays, to be corrected
        self.formulas = self._box(
            "New column, as in ratio = area / perimeter",
            "A name, = and arithmetic on columns. Put semicolons between several.",
            self._tool.set_formulas,
        )
        self.filters = self._box(
            "Leave out, as in touches_frame; area < 50",
            "Objects that meet any of these keep their outlines, and leave the tables and counts.",
            self._tool.set_filters,
        )
        self.left_out = note()  # for the dock to place, since it must stay in sight
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(self.formulas)
        layout.addWidget(self.filters)

    def refresh(self) -> None:
        settings, columns = self._tool.settings, self._measuring.columns()
        texts = {self.formulas: settings.formulas, self.filters: self._tool.filter_texts()}
        for box, parts in texts.items():
            if (text := "; ".join(parts)) != self._shown.get(box, ""):
                self._shown[box] = text
                box.setText(text)
        if self.isVisible():
            self._list_columns(headings([*columns.usual, *columns.listed], columns.rows))
        group = self._tool.session.workspace.group
        dropped = len(self._measuring.left_out(group))
        words = f"Left out: {dropped} of {counted_objects(dropped + len(columns.rows), group)}."
        self.left_out.setText(self._measuring.filter_fault(settings) or words)
        self.left_out.setVisible(bool(dropped or settings.filters))

    def _list_columns(self, titles: dict[str, str]) -> None:
        if titles != self._headings:
            self._headings = titles
            self._columns.clear()
            for name, title in titles.items():
                item = QStandardItem(title)
                item.setData(name, _NAME)
                self._columns.appendRow(item)

    def _box(self, example: str, tip: str, take: Callable[[str], None]) -> QLineEdit:
        box = QLineEdit()
        box.setPlaceholderText(example)
        box.setToolTip(tip)
        completer = _ColumnCompleter(self._columns, box)
        completer.setCompletionRole(_NAME)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        box.setCompleter(completer)
        box.editingFinished.connect(partial(self._on_typed, box, take))
        return box

    def _on_typed(self, box: QLineEdit, take: Callable[[str], None]) -> None:
        if box.text() != self._shown.get(box, ""):
            self._tool.session.attempt(lambda: take(box.text()))
