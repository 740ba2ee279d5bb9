"""The row in which the size of a pixel is shown and typed."""

from qtpy.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QWidget
from superqt.utils import signals_blocked

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.calibrating import CalibrateTool
from topotrace.gui.widgets.controls import SPACING, choice, set_choices

_UNITS = ("pixel", "nanometer", "micrometer", "millimeter")


class PixelSizeRow(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.box = QLineEdit()
        self.box.setToolTip("The width of a pixel. Measurements are in its unit.")
        self.box.editingFinished.connect(self._on_typed)
        self.unit = choice("The unit of the pixel's width.", _UNITS)
        self.unit.activated.connect(self._on_unit)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(QLabel("Pixel size"))
        layout.addWidget(self.box, 1)
        layout.addWidget(self.unit, 1)

    def refresh(self) -> None:
        view = self.session.view
        self.setEnabled(view is not None)
        if view and not self.box.isModified():
            size, unit = view.source.scale[-1], view.source.units[-1]
            self.box.setText(f"{size:.6g}")
            with signals_blocked(self.unit):
                set_choices(self.unit, list(dict.fromkeys([*_UNITS, unit])))
                self.unit.setCurrentText(unit)

    def _on_typed(self) -> None:
        if self.box.isModified():
            if self.unit.currentText() == "pixel":  # a size in pixels would say nothing
                self.unit.setCurrentText("micrometer")
            self.session.attempt(self._set)

    def _on_unit(self, _: int) -> None:
        if self.unit.currentText() == "pixel":
            self.box.setText("1")
        self.session.attempt(self._set)

    def _set(self) -> None:
        self.box.setModified(False)
        try:
            size = float(self.box.text().replace(",", "."))
        except ValueError:
            raise TopoTraceError(f"{self.box.text()!r} is not a number.") from None
        self.session.tool(CalibrateTool).set_pixel_size(size, self.unit.currentText())
