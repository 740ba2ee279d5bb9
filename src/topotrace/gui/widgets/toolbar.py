"""The buttons that pick what the mouse does. The one in use is lit."""

from functools import partial

from qtpy.QtWidgets import QVBoxLayout, QWidget

from topotrace.gui.canvas.colours import BLUE
from topotrace.gui.tools.pointer import MouseTool, Pointer
from topotrace.gui.widgets.controls import SPACING, row
from topotrace.gui.widgets.dock import Dock

_FIRST_ROW = 4
LIT = f"QPushButton:checked {{ background: {BLUE}; color: white; font-weight: bold; }}"


class Toolbar(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.pointer = pointer = dock.session.tool(Pointer)
        self._buttons = {
            tool: dock.button(
                tool.title,
                f"{tool.hint} Key: {tool.key}.",
                partial(pointer.use, tool),
                dock.session.require_plane,
            )
            for tool in MouseTool
        }
        buttons = list(self._buttons.values())
        for button in buttons:
            button.setCheckable(True)
        self.setStyleSheet(LIT)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(row(*buttons[:_FIRST_ROW]))
        layout.addWidget(row(*buttons[_FIRST_ROW:]))
        dock.toolbar = self

    def refresh(self) -> None:
        for tool, button in self._buttons.items():
            button.setChecked(tool is self.pointer.tool and self.pointer.has_layer)
