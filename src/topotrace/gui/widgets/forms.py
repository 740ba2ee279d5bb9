"""Forms built from the settings' declarations."""

import math
from collections.abc import Sequence
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox
from psygnal import Signal
from pydantic.fields import FieldInfo
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QLineEdit, QWidget
from superqt import QDoubleSlider
from superqt.utils import signals_blocked

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.widgets.controls import choice
from topotrace.parameters import Settings

_AUTO = "auto"
_KEY_STEP, _PAGE_STEP = 0.005, 0.05  # of a slider's length


class NumberRow:
    """A slider, a box to type in, and for a setting that may be left open, a tick for that.

    The slider's value is a share of the range, which is logarithmic if it starts above zero.
    """

    changed = Signal(object)

    def __init__(self, field: FieldInfo) -> None:
        extra: Any = field.json_schema_extra
        self.low, self.high = extra["slider"]
        self.is_whole = int in (field.annotation, *get_args(field.annotation))
        self.slider = QDoubleSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, 1)
        self.slider.setSingleStep(_KEY_STEP)
        self.slider.setPageStep(_PAGE_STEP)
        self.box = QLineEdit()
        self.box.setFixedWidth(48)
        self.box.setStyleSheet("min-width: 36px; padding: 1px;")
        self.auto = QCheckBox(extra["unset"])
        self.auto.setToolTip("Leave it open.")
        self.widgets = [self.slider, self.box]
        for widget in self.widgets:
            widget.setToolTip(field.description)
        if NoneType in get_args(field.annotation):
            self.widgets.append(self.auto)
        self._shown: float = self.low
        self.slider.valueChanged.connect(self._on_slider)
        self.box.editingFinished.connect(self._on_typed)
        self.auto.toggled.connect(self._on_auto)

    def show(self, value: float | None, automatic: float | None) -> None:
        """Show a value, or if it is left open, what was chosen for it."""
        number = automatic if value is None else value
        self.box.setText("" if number is None else f"{_rounded(number):g}")
        with signals_blocked(self.slider), signals_blocked(self.auto):
            self.auto.setChecked(value is None)
            if number is not None:
                self._shown = number
                if number != self._value_at(self.slider.value()):
                    self.slider.setValue(self._share_of(number))

    def _share_of(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.low > 0:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def _value_at(self, share: float) -> float:
        low, high = self.low, self.high
        value = low * (high / low) ** share if low > 0 else low + (high - low) * share
        return round(value) if self.is_whole else _rounded(value)

    def _on_slider(self, share: float) -> None:
        self.changed.emit(self._value_at(share))

    def _on_typed(self) -> None:
        if self.box.isModified():
            self.box.setModified(False)
            self.changed.emit(self.box.text().replace(",", ".").strip() or None)

    def _on_auto(self, automatic: bool) -> None:
        self.changed.emit(None if automatic else self._shown)


class ChoiceRow:
    """A list of a setting's choices. Its entry "auto" also says what was chosen for it."""

    changed = Signal(object)

    def __init__(self, field: FieldInfo) -> None:
        self.choices = get_args(field.annotation)
        self.box = choice(field.description or "", self.choices)
        self.box.currentIndexChanged.connect(self._on_choice)

    def show(self, value: str, automatic: str | None) -> None:
        with signals_blocked(self.box):
            self.box.setCurrentIndex(self.choices.index(value))
        if _AUTO in self.choices:
            is_known = value == _AUTO and automatic not in (None, _AUTO)
            text = f"{_AUTO}: {automatic}" if is_known else _AUTO
            self.box.setItemText(self.choices.index(_AUTO), text)

    def _on_choice(self, index: int) -> None:
        self.changed.emit(self.choices[index])


def _title(field: FieldInfo) -> str:
    extra: Any = field.json_schema_extra
    return f"{field.title} ({extra['unit']})" if extra["unit"] else str(field.title)


def _rounded(number: float) -> float:
    return round(number) if number >= 1000 else float(f"{number:.3g}")


class Form(QWidget):
    """Some settings of one step of the session's recipe."""

    def __init__(self, session: Session, step: str, names: Sequence[str]) -> None:
        super().__init__()
        self.session, self.step = session, step
        self.rows: dict[str, Any] = {}
        self._automatic: Settings | None = None
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        grid.setColumnStretch(1, 1)
        for line, name in enumerate(names):
            field = type(getattr(session.workspace.recipe, step)).model_fields[name]
            if field.annotation is bool:
                row = CheckBox(text=field.title, tooltip=field.description)
                grid.addWidget(row.native, line, 0, 1, 4)
            else:
                label = QLabel(_title(field))
                label.setToolTip(field.description)
                grid.addWidget(label, line, 0)
                if get_origin(field.annotation) is Literal:
                    row = ChoiceRow(field)
                    grid.addWidget(row.box, line, 1, 1, 3)
                else:
                    row = NumberRow(field)
                    for column, widget in enumerate(row.widgets, 1):
                        grid.addWidget(widget, line, column)
            row.changed.connect(lambda value, name=name: self._set(name, value))
            self.rows[name] = row
        self._tips = {widget: widget.toolTip() for widget in self.findChildren(QWidget)}
        session.workspace.settings_changed.connect(self._show)
        self._show()

    def show_automatic(self, chosen: Settings | None) -> None:
        if chosen != self._automatic:
            self._automatic = chosen
            self._show()

    def set_obstacle(self, reason: str | None) -> None:
        """Disable the form and say why, or with no reason enable it."""
        self.setEnabled(reason is None)
        for widget, tip in self._tips.items():
            widget.setToolTip(reason or tip)

    def _set(self, name: str, value: Any) -> None:
        try:
            settings = getattr(self.session.workspace.recipe, self.step).replace(**{name: value})
        except TopoTraceError as error:
            self.session.said.emit(str(error))
            self._show()
        else:
            self.session.workspace.set_settings(self.step, settings)

    def _show(self, *_: Any) -> None:
        settings = getattr(self.session.workspace.recipe, self.step)
        for name, row in self.rows.items():
            if isinstance(row, NumberRow | ChoiceRow):
                row.show(getattr(settings, name), getattr(self._automatic, name, None))
            else:
                with row.changed.blocked():
                    row.value = getattr(settings, name)
