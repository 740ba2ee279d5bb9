"""The two small switches that fill and hide the outlines."""

from qtpy.QtWidgets import QVBoxLayout, QWidget

from topotrace.gui.tools.outline_display import FILL_KEY, HIDE_KEY, OutlineDisplay
from topotrace.gui.widgets.controls import Button
from topotrace.gui.widgets.dock import Dock

_STYLE = "QPushButton { font-size: 10px; padding: 0 3px; min-height: 18px; }"


class OutlineSwitches(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._display = display = dock.session.tool(OutlineDisplay)
        check = dock.session.require_view
        self._filled = Button("Filled", f"Tint the objects ({FILL_KEY}). Holes stay clear.", check)
        self._hidden = Button("Hidden", f"Hide the outlines, to see the image ({HIDE_KEY}).", check)
        dock.register(self._filled, display.toggle_fill)
        dock.register(self._hidden, display.toggle_hidden)
        self.setStyleSheet(_STYLE)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for button in (self._filled, self._hidden):
            button.setCheckable(True)
            layout.addWidget(button)

    def refresh(self) -> None:
        self._filled.setChecked(self._display.is_filled)
        self._hidden.setChecked(self._display.is_hidden)
