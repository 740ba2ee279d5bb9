"""A thin progress bar. Qt's own repaints the whole window at every value, which costs a frame."""

from typing import Any

from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QWidget

from topotrace.gui.canvas.colours import SKY_BLUE


class Progress(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.share = 0.0
        self.setFixedHeight(4)

    def set_share(self, share: float) -> None:
        if share != self.share:
            self.share = share
            self.update()

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.fillRect(0, 0, round(self.share * self.width()), self.height(), QColor(SKY_BLUE))
        painter.end()
