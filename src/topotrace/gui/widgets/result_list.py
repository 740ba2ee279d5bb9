"""The results of a batch, to click on."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from topotrace.batch.joining import why_left_out
from topotrace.batch.results import Results
from topotrace.gui.tools.batching import BatchTool

_STEM = Qt.ItemDataRole.UserRole


class ResultList(QListWidget):
    """The result in view is selected, and those that were corrected say so."""

    def __init__(self, tool: BatchTool) -> None:
        super().__init__()
        self._tool = tool
        self._reading = tool.session.runners.add(quiet=True)
        self._listed: object = None
        self._lines: dict[str, str] = {}
        self.setMinimumHeight(80)
        self.setSpacing(2)  # or wrapped lines run together
        self.setWordWrap(True)  # or the mark at the end of a long line is out of sight
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # a click leaves the keys with the canvas
        self.itemClicked.connect(self._on_click)

    def sizeHint(self) -> Any:
        return self.minimumSize()

    def refresh(self) -> None:
        out = self._tool.session.batch.out
        if (state := (out, self._tool.writes)) != self._listed:
            self._listed = state
            self._reading.start(lambda: _lines_of(Results(out)) if out else {}, self._show)
        stems = list(self._lines)
        self.setCurrentRow(stems.index(self._tool.stem) if self._tool.stem in stems else -1)

    def _show(self, lines: dict[str, str]) -> None:
        self._lines, scrolled = lines, self.verticalScrollBar().value()
        self.clear()
        for stem, words in lines.items():
            item = QListWidgetItem(words)
            item.setData(_STEM, stem)
            self.addItem(item)
        self.verticalScrollBar().setValue(scrolled)
        self.refresh()

    def _on_click(self, item: QListWidgetItem) -> None:
        self._tool.session.attempt(lambda: self._tool.open(item.data(_STEM)))
        self.refresh()


def _lines_of(results: Results) -> dict[str, str]:
    lines, last_run = {}, results.report_notes.last_run()
    for stem, record in results.records().items():
        lines[stem] = f"{stem}: {record.describe_counts(with_classes=True)}"
        lines[stem] += "  ✓ corrected" if record.corrected else ""
        if reason := why_left_out(stem, record, last_run):
            lines[stem] += f" (not in the tables: {reason})"
    return lines
