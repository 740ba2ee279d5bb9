"""Forms built from the settings' declarations."""

import math
from collections.abc import Sequence
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox
from psygnal import Signal
from pydantic.fields import FieldInfo
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QLineEdit, QPushButton, QWidget
from superqt import QDoubleSlider
from superqt.utils import signals_blocked

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.widgets.controls import choice
from topotrace.parameters import Settings

_AUTO = "auto"
_LABEL_WIDTH, _BOX_WIDTH = 144, 72  # pixels, so that forms above each other line up
_KEY_STEP, _PAGE_STEP = 0.005, 0.05  # of a slider's length


class NumberRow:
    """A slider and a box to type in. While a setting is left open, the box says so in grey.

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
        self.box.setFixedWidth(_BOX_WIDTH)
        self.box.setStyleSheet(
            f"QLineEdit {{ min-width: {_BOX_WIDTH - 2}px; padding: 1px; font-size: 11px; }}"
        )
        self._unset = extra["unset"]
        self.reset = QPushButton("\N{MULTIPLICATION SIGN}")
        self.reset.setToolTip(f"Go back to {self._unset}.")
        self.reset.setStyleSheet("background: transparent; padding: 0 4px;")
        self.reset.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # emptying the box does the same
        self.reset.setCursor(Qt.CursorShape.ArrowCursor)
        inside = QHBoxLayout(self.box)
        inside.setContentsMargins(0, 0, 0, 0)
        inside.addWidget(self.reset, alignment=Qt.AlignmentFlag.AlignRight)
        self._is_optional = NoneType in get_args(field.annotation)
        for widget in (self.slider, self.box):
            widget.setToolTip(field.description)
        self.slider.valueChanged.connect(self._on_slider)
        self.box.editingFinished.connect(self._on_typed)
        self.reset.clicked.connect(lambda: self.changed.emit(None))

    def show(self, value: float | None, automatic: float | None) -> None:
        """Show a value, or if it is left open, what was chosen for it."""
        number = automatic if value is None else value
        text = "" if number is None else f"{_rounded(number):g}"
        self.box.setText("" if value is None else text)
        self.box.setPlaceholderText(f"{self._unset} {text}".strip() if value is None else "")
        self.reset.setVisible(self._is_optional and value is not None)
        with signals_blocked(self.slider):
            if number is None:
                self.slider.setValue(0.5 if self._unset == _AUTO else 0)
            elif number != self._value_at(self.slider.value()):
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

    edited = Signal()  # by the user

    def __init__(self, session: Session, step: str, names: Sequence[str]) -> None:
        super().__init__()
        self.session, self.step = session, step
        self.rows: dict[str, Any] = {}
        self._automatic: Settings | None = None
        self._obstacle: str | None = None
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        grid.setColumnStretch(1, 1)
        grid.setColumnMinimumWidth(0, _LABEL_WIDTH)
        for line, name in enumerate(names):
            field = type(getattr(session.workspace.recipe, step)).model_fields[name]
            if field.annotation is bool:
                row = CheckBox(text=field.title, tooltip=field.description)
                grid.addWidget(row.native, line, 0, 1, 3)
            else:
                label = QLabel(_title(field))
                label.setToolTip(field.description)
                grid.addWidget(label, line, 0)
                if get_origin(field.annotation) is Literal:
                    row = ChoiceRow(field)
                    grid.addWidget(row.box, line, 1, 1, 2)
                else:
                    row = NumberRow(field)
                    grid.addWidget(row.slider, line, 1)
                    grid.addWidget(row.box, line, 2)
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
        if reason == self._obstacle:
            return
        self._obstacle = reason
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
            self.edited.emit()

    def _show(self, *_: Any) -> None:
        settings = getattr(self.session.workspace.recipe, self.step)
        for name, row in self.rows.items():
            if isinstance(row, NumberRow | ChoiceRow):
                row.show(getattr(settings, name), getattr(self._automatic, name, None))
            else:
                with row.changed.blocked():
                    row.value = getattr(settings, name)
