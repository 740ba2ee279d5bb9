"""The group's classes, the histogram that sets a threshold, and the outlines' colours."""

from functools import partial

import numpy as np
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QComboBox,
    QLabel,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from topotrace.gui.session.session import Session
from topotrace.gui.tools.classifying import MAX_CLASSES, ClassTool
from topotrace.gui.tools.colouring import PLAIN_MODES, ColourTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.widgets.column_choice import ColumnChoice
from topotrace.gui.widgets.controls import SPACING, choice, note, row, set_choices
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.plots import HistogramPlot
from topotrace.metrics.column_lists import ColumnLists
from topotrace.metrics.columns import Row, headings
from topotrace.metrics.summary import h_score
from topotrace.parameters import Threshold
from topotrace.words import group_title

_NO_COLUMN = "Threshold on…"
_TWO_CLASSES, _GRADED = "into two classes", "into grades, 1+ to 3+"
_GREYS = "#777777", "#bbbbbb"
_SWATCH_WIDTH, _VALUE_WIDTH = 24, 70


class ClassRow(QWidget):
    """One class: its colour, its name, how many objects it has, and the button that gives it."""

    def __init__(self, tool: ClassTool, place: int) -> None:
        super().__init__()
        self._tool, self._name = tool, ""
        self.swatch, self.name, self.count = QPushButton(), QLineEdit(), note()
        self.give = QPushButton(f"Assign ({place + 1})")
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
        self.column = ColumnChoice("The measurement that sorts the objects into two classes.")
        self.column.chosen.connect(self._on_column)
        self.second = ColumnChoice("Grade it, or add a second to find double positives.", "and ")
        self.second.chosen.connect(self._on_second)
        self.value, self.second_value = QLineEdit(), QLineEdit()
        self.second_value.setToolTip("The second column's threshold.")
        self.value.setToolTip("The threshold, or the three of the grades with spaces between.")
        for box, columns in ((self.value, self.column), (self.second_value, self.second)):
            box.setFixedWidth(_VALUE_WIDTH)
            box.editingFinished.connect(partial(self._on_typed, box, columns))
        self._plotted = ""  # the histogram's column
        self.score = note()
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
        thresholds = row(self.column, self.value), row(self.second, self.second_value)
        top = self.nuclei, *thresholds, self.fault, self.histogram
        for widget in (*top, *self.rows, self.score, buttons):
            layout.addWidget(widget)

    def refresh(self) -> None:
        settings, counts = self.tool.settings, self.tool.counts()
        for place, line in enumerate(self.rows):
            line.setVisible(place < len(settings.names))
            if place < len(settings.names):
                line.show_class(
                    settings.names[place], counts[settings.names[place]], counts.total()
                )
        self._list_nuclei()
        self.fault.setText(self._measuring.rule_fault() if counts[None] else "")
        self.fault.setVisible(bool(self.fault.text()))
        rows, thresholds = list(self._measuring.rows().values()), self.tool.thresholds()
        self._show_thresholds(self._measuring.columns(), thresholds)
        self._show_histogram(rows, thresholds)
        score = h_score(counts)
        self.score.setText("" if score is None else f"H-score: {score:.0f} of 300")
        self.score.setVisible(score is not None)

    def _show_thresholds(self, columns: ColumnLists, thresholds: dict[str, list[float]]) -> None:
        first, second, *_ = *thresholds, None, None
        self.column.offer(columns, first or _NO_COLUMN, {_NO_COLUMN: _NO_COLUMN})
        self.column.setEnabled(bool(columns.rows))
        is_graded = len(thresholds.get(first or "", ())) > 1
        if first:
            chosen = second or (_GRADED if is_graded else _TWO_CLASSES)
            self.second.offer(columns, chosen, {x: x for x in (_TWO_CLASSES, _GRADED)}, first)
        self.second.parentWidget().setVisible(first is not None)
        self.value.setFixedWidth(_VALUE_WIDTH * (2 if is_graded else 1))
        for box, column in ((self.value, first), (self.second_value, second)):
            box.setVisible(column is not None)
            if not box.isModified():
                box.setText(" ".join(f"{x:.4g}" for x in thresholds.get(column or "", ())))

    def _show_histogram(self, rows: list[Row], thresholds: dict[str, list[float]]) -> None:
        """Show the column that was last chosen or typed for, with its lowest threshold."""
        if self._plotted not in thresholds:
            self._plotted = next(iter(thresholds), "")
        settings, values = self.tool.settings, thresholds.get(self._plotted)
        self.histogram.setVisible(bool(values))
        if values and (rule := settings.rule):
            colours = _GREYS  # with several thresholds, a side of the line is not one class
            if isinstance(rule, Threshold):
                colours = settings.colour_of(rule.below), settings.colour_of(rule.above)
            self.histogram.show_values(self.tool.values(self._plotted), values[0], colours)
            # With one column, the list above names it.
            title = headings([self._plotted], rows)[self._plotted]
            self.histogram.name_axes(title, group_title(self.tool.session.workspace.group))
            self.histogram.showLabel("bottom", len(thresholds) > 1)

    def _list_nuclei(self) -> None:
        """Offer the other groups where several could be the nuclei."""
        workspace, chosen = self.tool.session.workspace, self.tool.settings.nuclei
        others = [group_title(name) for name in workspace.group_names if name != workspace.group]
        self._nuclei = list(dict.fromkeys([None, *others, chosen]))
        set_choices(
            self.nuclei, [f"Cytoplasm leaves out: {x or 'automatic'}" for x in self._nuclei]
        )
        self.nuclei.setCurrentIndex(self._nuclei.index(chosen))
        is_open = len(others) > 1 and not workspace.recipe.expand.enabled
        self.nuclei.setVisible(is_open or chosen is not None)

    def _on_column(self, column: str) -> None:
        thresholds = self.tool.thresholds()
        if column == _NO_COLUMN:
            return
        self._plotted = column
        others = [name for name in list(thresholds)[1:] if name != column]
        if others:
            self.tool.session.attempt(lambda: self.tool.set_columns([column, *others]))
        else:
            self.tool.session.attempt(lambda: self.tool.set_threshold(column))

    def _on_second(self, second: str) -> None:
        first = self.column.currentData()
        self._plotted, lowest = second, self.tool.thresholds()[first][:1] or [0.0]
        if second == _GRADED:
            self.tool.session.attempt(lambda: self.tool.set_grades(first, lowest[0]))
        else:
            columns = [first] if second == _TWO_CLASSES else [first, second]
            self.tool.session.attempt(lambda: self.tool.set_columns(columns))

    def _on_dragged(self, value: float) -> None:
        higher = self.tool.thresholds()[self._plotted][1:]
        self._set_values(self._plotted, [float(f"{value:.4g}"), *higher])

    def _on_typed(self, box: QLineEdit, columns: QComboBox) -> None:
        if box.isModified():
            box.setModified(False)
            words = box.text().replace(";", " ").split()
            try:
                values = [float(word.rstrip(",").replace(",", ".")) for word in words]
            except ValueError:
                values = []
            if values and np.isfinite(values).all():
                self._plotted = columns.currentData()
                self._set_values(self._plotted, values)
            else:
                self.tool.session.said.emit(f"{box.text()!r} is not a number.")

    def _set_values(self, column: str, values: list[float]) -> None:
        thresholds = self.tool.thresholds() | {column: values}
        self.tool.session.attempt(lambda: self.tool.set_thresholds(thresholds))


class ColourRow(QWidget):
    """The choice of what the outlines' colours show."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._tool = session.tool(ColourTool)
        self.mode = ColumnChoice("What an outline's colour shows. Numbers run from blue to red.")
        self.mode.chosen.connect(self._tool.colour_by)
        self._measuring = session.tool(MeasureTool)
        self.ids = QCheckBox("Show ids")
        self.ids.setToolTip("Write each object's id on it.")
        self.ids.clicked.connect(self._tool.show_ids)
        parts = row(QLabel("Colour by"), self.mode, self.ids)
        parts.layout().setStretch(1, 1)
        self.setLayout(parts.layout())

    def refresh(self) -> None:
        self.mode.offer(
            self._measuring.columns(), self._tool.mode, {mode: mode for mode in PLAIN_MODES}
        )
        self.ids.setChecked(self._tool.shows_ids)
