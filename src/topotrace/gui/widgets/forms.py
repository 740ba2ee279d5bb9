"""Forms built by magicgui from the settings' declarations."""

import math
from collections.abc import Sequence
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, LineEdit, Slider
from psygnal import Signal
from pydantic.fields import FieldInfo
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from topotrace.errors import TopoTraceError
from topotrace.gui.session import Session
from topotrace.parameters import Settings

_TICKS = 200


class NumberRow:
    """A slider, a box to type in, and for a setting that may be left open, a tick for that."""

    changed = Signal(object)

    def __init__(self, field: FieldInfo) -> None:
        extra: Any = field.json_schema_extra
        self.low, self.high = extra["slider"]
        self.whole = int in (field.annotation, *get_args(field.annotation))
        self.slider = Slider(min=0, max=_TICKS, readout=False, tooltip=field.description)
        self.box = LineEdit(tooltip=field.description)
        self.box.native.setFixedWidth(48)
        self.box.native.setStyleSheet("min-width: 36px; padding: 1px;")
        self.auto = CheckBox(text=extra["unset"], tooltip="Leave it open.")
        self.widgets = [self.slider, self.box] + [self.auto] * (
            NoneType in get_args(field.annotation)
        )
        self._shown: float = self.low
        self.slider.changed.connect(self._on_slider)
        self.box.native.editingFinished.connect(self._on_typed)
        self.auto.changed.connect(self._on_auto)

    def show(self, value: float | None, automatic: float | None) -> None:
        number = automatic if value is None else value
        self._shown = self._shown if number is None else number
        self.box.value = "" if number is None else f"{float(f'{number:.3g}'):g}"
        with self.slider.changed.blocked(), self.auto.changed.blocked():
            self.auto.value = value is None
            if number is not None and number != self._value_at(self.slider.value):
                self.slider.value = round(_TICKS * self._share(number))

    def _share(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.low > 0:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def _value_at(self, tick: int) -> float:
        share, low, high = tick / _TICKS, self.low, self.high
        value = low * (high / low) ** share if low > 0 else low + (high - low) * share
        return round(value) if self.whole else float(f"{value:.3g}")

    def _on_slider(self, tick: int) -> None:
        self.changed.emit(self._value_at(tick))

    def _on_typed(self) -> None:
        if self.box.native.isModified():
            self.box.native.setModified(False)
            self.changed.emit(self.box.value.replace(",", ".").strip() or None)

    def _on_auto(self, automatic: bool) -> None:
        self.changed.emit(None if automatic else self._shown)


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
            field = type(getattr(session.recipe, step)).model_fields[name]
            if field.annotation is bool:
                row = CheckBox(text=field.title, tooltip=field.description)
                grid.addWidget(row.native, line, 0, 1, 4)
            else:
                label = QLabel(field.title)
                label.setToolTip(field.description)
                grid.addWidget(label, line, 0)
                if get_origin(field.annotation) is Literal:
                    row = ComboBox(choices=get_args(field.annotation), tooltip=field.description)
                    grid.addWidget(row.native, line, 1, 1, 3)
                else:
                    row = NumberRow(field)
                    for column, widget in enumerate(row.widgets, 1):
                        grid.addWidget(widget.native, line, column)
            row.changed.connect(lambda value, name=name: self._set(name, value))
            self.rows[name] = row
        session.settings_changed.connect(self._show)
        self._show()

    def show_automatic(self, chosen: Settings) -> None:
        self._automatic = chosen
        self._show()

    def _set(self, name: str, value: Any) -> None:
        try:
            settings = getattr(self.session.recipe, self.step).replace(**{name: value})
        except TopoTraceError as error:
            self.session.said.emit(str(error))
            self._show()
        else:
            self.session.set_settings(self.step, settings)

    def _show(self, *_: Any) -> None:
        settings = getattr(self.session.recipe, self.step)
        for name, row in self.rows.items():
            if isinstance(row, NumberRow):
                row.show(getattr(settings, name), getattr(self._automatic, name, None))
            else:
                with row.changed.blocked():
                    row.value = getattr(settings, name)
