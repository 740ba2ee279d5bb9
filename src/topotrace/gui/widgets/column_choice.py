"""A list of measurements by their headings: the usual few, and all of them on request."""

from collections.abc import Mapping

from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QSizePolicy

from topotrace.metrics.column_lists import ColumnLists, by_section
from topotrace.metrics.columns import headings

MORE = "More measurements…"
_MAX_SHOWN = 22  # lines; a longer list scrolls


class ColumnChoice(QComboBox):
    """An entry's data is its column's name. `chosen` gives that when the user picks one."""

    chosen = Signal(str)

    def __init__(self, tip: str, prefix: str = "") -> None:
        super().__init__()
        self.setToolTip(tip)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setMaxVisibleItems(_MAX_SHOWN)
        self.setStyleSheet("QComboBox { combobox-popup: 0; }")  # or the limit is ignored
        self._prefix = prefix
        self._lists_all = False
        self._lists = ColumnLists()
        self._first: Mapping[str, str] = {}
        self._current, self._without = "", ""
        self._entries: list[tuple[str, str | None]] = []
        self.activated.connect(self._on_activated)

    def offer(
        self, lists: ColumnLists, current: str, first: Mapping[str, str], without: str = ""
    ) -> None:
        """List the entries `first`, which are texts by name, and then the columns."""
        self._lists, self._current, self._first, self._without = lists, current, first, without
        columns = lists.listed if self._lists_all else lists.usual
        columns = [x for x in dict.fromkeys([*columns, current]) if x not in (*first, without)]
        titles = headings(columns, lists.rows)
        entries: list[tuple[str, str | None]] = [(text, name) for name, text in first.items()]
        for section, names in by_section(columns).items():
            entries += [(section, None), *((self._prefix + titles[x], x) for x in names)]
        if lists.rows and not self._lists_all:
            entries.append((MORE, MORE))
        if entries != self._entries:
            self._fill(entries)
        if not self.view().isVisible():
            self.setCurrentIndex(self.findData(current))

    def _fill(self, entries: list[tuple[str, str | None]]) -> None:
        self._entries = entries
        self.clear()
        bold = self.font()
        bold.setBold(True)
        for place, (text, name) in enumerate(entries):
            self.addItem(text, name)
            if name is None:
                self.model().item(place).setEnabled(False)
                self.setItemData(place, bold, Qt.ItemDataRole.FontRole)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 30)

    def _on_activated(self) -> None:
        if self.currentData() == MORE:
            self._lists_all = True
            self.offer(self._lists, self._current, self._first, self._without)
            self.showPopup()
        else:
            self._lists_all = False
            self.chosen.emit(self.currentData())
