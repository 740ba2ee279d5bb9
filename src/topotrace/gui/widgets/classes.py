"""The group's classes, the histogram that sets a threshold, and the outlines' colours."""

from functools import partial

import numpy as np
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QLabel,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from topotrace.gui.session.session import Session
from topotrace.gui.tools.classifying import MAX_CLASSES, ClassTool
from topotrace.gui.tools.colouring import ColourTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.widgets.controls import SPACING, choice, note, row, set_choices
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.plots import HistogramPlot
from topotrace.jobs.groups import MAIN_GROUP
from topotrace.metrics.columns import describe, main_columns, numeric_columns
from topotrace.parameters import Threshold

_NO_COLUMN = "Threshold on…"
_NO_NUCLEI = "Nuclei: automatic"
_SWATCH_WIDTH = 24


class ClassRow(QWidget):
    """One class: its colour, its name, how many objects it has, and the button that gives it."""

    def __init__(self, tool: ClassTool, place: int) -> None:
        super().__init__()
        self._tool, self._name = tool, ""
        self.swatch, self.name, self.count = QPushButton(), QLineEdit(), note()
        self.give = QPushButton(f"Key {place + 1}")
        self.give.setToolTip("Put the selected objects in this class. The key 0 takes that back.")
        self.swatch.setToolTip("Choose the class's colour.")
        self.swatch.setFixedWidth(_SWATCH_WIDTH)
        self.swatch.clicked.connect(self._choose_colour)
        self.name.editingFinished.connect(self._on_named)
        self.give.clicked.connect(lambda: tool.session.attempt(partial(tool.give, self._name)))
        parts = row(self.swatch, self.name, self.count, self.give)
        for stretching in (1, 2):
            parts.layout().setStretch(stretching, 1)
        self.setLayout(parts.layout())

    def show_class(self, name: str, count: int, total: int) -> None:
        self._name = name
        if not self.name.isModified():
            self.name.setText(name)
        style = f"background: {self._tool.settings.colour_of(name)}; min-width: 0;"
        if self.swatch.styleSheet() != style:
            self.swatch.setStyleSheet(style)
        self.count.setText(f"{count} ({count / total:.0%})" if total else "0")

    def _on_named(self) -> None:
        self.name.setModified(False)
        if self.name.text() != self._name:
            self._tool.session.attempt(lambda: self._tool.rename(self._name, self.name.text()))

    def _choose_colour(self) -> None:
        colour = QColorDialog.getColor(QColor(self._tool.settings.colour_of(self._name)), self)
        if colour.isValid():
            self._tool.set_colour(self._name, colour.name())


class ClassPanel(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.tool = tool = dock.session.tool(ClassTool)
        self._measuring = dock.session.tool(MeasureTool)
        self.column = choice("The measurement whose histogram sorts the objects into two classes.")
        self.column.textActivated.connect(self._on_column)
        self.value = QLineEdit()
        self.value.setToolTip("The threshold. Objects above it are in the first class.")
        self.value.setFixedWidth(70)
        self.value.editingFinished.connect(self._on_typed)
        self.histogram = HistogramPlot()
        self.histogram.line_moved.connect(self._on_dragged)
        self.fault = note()
        self.nuclei = choice("The group that is left out of these cells' cytoplasm.")
        self.nuclei.activated.connect(lambda place: tool.set_nuclei(self._nuclei[place]))
        self._nuclei: list[str | None] = [None]
        self.rows = [ClassRow(tool, place) for place in range(MAX_CLASSES)]
        add = "Add a class, to give objects by its key."
        learn = "Learn from the objects that you gave a class, and give the rest theirs."
        forget = "Drop the threshold or what was learnt. Classes that you gave by hand stay."
        buttons = row(
            dock.button("Add class", add, tool.add, tool.require_room),
            dock.button("Learn classes", learn, tool.learn, tool.require_examples),
            dock.button("Clear rule", forget, tool.forget_rule, tool.require_rule),
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        top = self.nuclei, row(self.column, self.value), self.fault, self.histogram
        for widget in (*top, *self.rows, buttons):
            layout.addWidget(widget)

    def refresh(self) -> None:
        settings, counts = self.tool.settings, self.tool.counts()
        for place, line in enumerate(self.rows):
            line.setVisible(place < len(settings.names))
            if place < len(settings.names):
                line.show_class(
                    settings.names[place], counts[settings.names[place]], counts.total()
                )
        rows = list(self._measuring.rows().values())
        rule = settings.rule if isinstance(settings.rule, Threshold) else None
        numeric, usual = numeric_columns(rows), main_columns(rows[:1])
        first = [name for name in numeric if name in usual]
        columns = [_NO_COLUMN, *first, *numeric, *([rule.column] if rule else [])]
        set_choices(self.column, list(dict.fromkeys(columns)))
        self.column.setCurrentText(rule.column if rule else _NO_COLUMN)
        self.column.setEnabled(bool(rows))
        self.value.setVisible(rule is not None)
        self._list_nuclei()
        self.fault.setText(self._measuring.rule_fault() if counts[None] else "")
        self.fault.setVisible(bool(self.fault.text()))
        value = self.tool.threshold()
        self.histogram.setVisible(value is not None)
        if not self.value.isModified():
            self.value.setText("" if value is None else f"{value:.4g}")
        if rule and value is not None:
            title = (
                describe(rule.column, rows[0]["unit"], rows[0].get("time_unit")).heading
                if rows
                else rule.column
            )
            colours = settings.colour_of(rule.below), settings.colour_of(rule.above)
            self.histogram.show_values(self.tool.values(rule.column), value, title, colours)

    def _list_nuclei(self) -> None:
        """Offer the other groups where several could be the nuclei."""
        workspace, chosen = self.tool.session.workspace, self.tool.settings.nuclei
        others = [name or MAIN_GROUP for name in workspace.group_names if name != workspace.group]
        self._nuclei = list(dict.fromkeys([None, *others, chosen]))
        set_choices(self.nuclei, [f"Nuclei: {x}" if x else _NO_NUCLEI for x in self._nuclei])
        self.nuclei.setCurrentIndex(self._nuclei.index(chosen))
        is_open = len(others) > 1 and not workspace.recipe.expand.enabled
        self.nuclei.setVisible(is_open or chosen is not None)

    def _on_column(self, column: str) -> None:
        if column != _NO_COLUMN:
            self.tool.session.attempt(lambda: self.tool.set_threshold(column))

    def _on_dragged(self, value: float) -> None:
        self.tool.set_threshold(self.column.currentText(), float(f"{value:.4g}"))

    def _on_typed(self) -> None:
        if self.value.isModified():
            self.value.setModified(False)
            try:
                value = float(self.value.text().replace(",", "."))
            except ValueError:
                value = np.nan
            if np.isfinite(value):
                self.tool.set_threshold(self.column.currentText(), value)
            else:
                self.tool.session.said.emit(f"{self.value.text()!r} is not a number.")


class ColourRow(QWidget):
    """The choice of what the outlines' colours show."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._tool = session.tool(ColourTool)
        self.mode = choice("What an outline's colour shows. Numbers run from blue to red.")
        self.mode.textActivated.connect(self._tool.colour_by)
        self.ids = QCheckBox("Show ids")
        self.ids.setToolTip("Write each object's id on it.")
        self.ids.clicked.connect(self._tool.show_ids)
        parts = row(QLabel("Colour by"), self.mode, self.ids)
        parts.layout().setStretch(1, 1)
        self.setLayout(parts.layout())

    def refresh(self) -> None:
        set_choices(self.mode, self._tool.modes)
        self.mode.setCurrentText(self._tool.mode)
        self.ids.setChecked(self._tool.shows_ids)
