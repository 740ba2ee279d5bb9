"""The row of icons that pick what the mouse does. The one in use is lit."""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from typing import Any

from qtpy.QtCore import QByteArray, QRect, QRectF, QSize, Qt
from qtpy.QtGui import QFont, QFontMetrics, QPalette
from qtpy.QtSvg import QSvgRenderer
from qtpy.QtWidgets import QHBoxLayout, QStyle, QStyleOptionButton, QStylePainter, QWidget

from topotrace.gui.canvas.colours import BLUE
from topotrace.gui.tools.pointer import MouseTool, Pointer
from topotrace.gui.widgets.controls import SPACING, Button
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.outline_switches import OutlineSwitches

LIT = f"QPushButton:checked {{ background: {BLUE}; color: white; font-weight: bold; }}"
MAKING_TOOLS = (MouseTool.OUTLINE, MouseTool.DRAW)  # the others need an outline to act on
_ICON_SIZE, _FONT_SIZE, _MARGIN = 20, 10, 3  # pixels


@cache
def _icon(tool: MouseTool, colour: str) -> QSvgRenderer:
    path = files(__package__) / "icons" / f"{tool.name.lower()}.svg"
    return QSvgRenderer(QByteArray(path.read_bytes().replace(b"currentColor", colour.encode())))


class ToolButton(Button):
    """A tool's icon, with its key beside it and its name below, in the theme's colour of text."""

    def __init__(self, tool: MouseTool, check: Callable[[], Any]) -> None:
        super().__init__(tool.title, f"{tool.title} ({tool.key}). {tool.hint}", check)
        self.tool = tool
        self.setCheckable(True)
        self._font = QFont()
        self._font.setPixelSize(_FONT_SIZE)

    def sizeHint(self) -> QSize:
        name = QFontMetrics(self._font).size(0, self.tool.title)
        width = max(name.width(), _ICON_SIZE + _FONT_SIZE)
        return QSize(width + _MARGIN, _ICON_SIZE + name.height() + 2 * _MARGIN)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: Any) -> None:
        painter, option = QStylePainter(self), QStyleOptionButton()
        self.initStyleOption(option)
        option.text = ""
        painter.drawControl(QStyle.ControlElement.CE_PushButton, option)
        colour = self.palette().color(QPalette.ColorRole.ButtonText)
        if self.isChecked():
            colour.setRgb(255, 255, 255)
        painter.setPen(colour)
        painter.setFont(self._font)
        left = (self.width() - _ICON_SIZE - _FONT_SIZE) // 2
        icon = QRect(left, _MARGIN, _ICON_SIZE, _ICON_SIZE)
        align = Qt.AlignmentFlag
        name = self.rect().adjusted(0, icon.bottom(), 0, 0)
        painter.drawText(name, align.AlignCenter, self.tool.title)
        key = QRect(icon.right() + _MARGIN, icon.top(), _FONT_SIZE, _ICON_SIZE)
        painter.drawText(key, align.AlignCenter, self.tool.key)
        painter.setOpacity(colour.alphaF())
        _icon(self.tool, colour.name()).render(painter, QRectF(icon))
        painter.end()


class Toolbar(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.pointer = pointer = dock.session.tool(Pointer)
        self.buttons = [ToolButton(tool, dock.session.require_plane) for tool in MouseTool]
        self.setStyleSheet(LIT)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING // 2)
        for button in self.buttons:
            dock.register(button, partial(pointer.use, button.tool))
            layout.addWidget(button)
        self.switches = OutlineSwitches(dock)
        layout.addWidget(self.switches)
        dock.toolbar = self

    def show_all(self, shown: bool) -> None:
        """Show every tool, or only those that make a new outline and the one in use."""
        for button in self.buttons:
            button.setVisible(shown or button.tool in (*MAKING_TOOLS, self.pointer.tool))
        self.switches.setVisible(shown)

    def refresh(self) -> None:
        self.switches.refresh()
        for button in self.buttons:
            button.setChecked(button.tool is self.pointer.tool and self.pointer.has_layer)
