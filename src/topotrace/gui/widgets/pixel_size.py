"""The rows in which the pixel size, the z step and the frame interval are shown and typed."""

from collections.abc import Callable, Sequence

from qtpy.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QVBoxLayout, QWidget
from superqt.utils import signals_blocked

from topotrace.curves.calibration import is_time
from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.calibrating import CalibrateTool
from topotrace.gui.widgets.controls import SPACING, choice, set_choices
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of, time_axis_of

# The first of each is shown where the step is unknown, and the second is taken when one is typed.
_LENGTHS = ("pixel", "micrometer", "nanometer", "millimeter")
_TIMES = ("frame", "second", "millisecond", "minute", "hour")


class StepRow(QWidget):
    """The step along one axis with its unit. It is hidden if the image has no such axis."""

    def __init__(
        self,
        session: Session,
        title: str,
        tip: str,
        units: Sequence[str],
        axis_of: Callable[[ImageSource], int | None],
        set_step: Callable[[float, str], None],
    ) -> None:
        super().__init__()
        self.session, self._units, self._axis_of, self._set_step = session, units, axis_of, set_step
        self.box = QLineEdit()
        self.box.setToolTip(tip)
        self.box.editingFinished.connect(self._on_typed)
        self.unit = choice(f"The unit of the {title.lower()}.", units)
        self.unit.activated.connect(self._on_unit)
        label = QLabel(title)
        label.setFixedWidth(label.fontMetrics().horizontalAdvance("Frame interval") + 16)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        layout.addWidget(label)
        layout.addWidget(self.box, 2)
        layout.addWidget(self.unit, 3)

    def show_step(self, source: ImageSource) -> None:
        axis = self._axis_of(source)
        self.setVisible(axis is not None)
        if axis is not None and not self.box.isModified():
            unit = source.units[axis]
            if self._units is _TIMES and not is_time(unit):
                unit = "frame"
            self.box.setText(f"{1 if unit == 'frame' else source.scale[axis]:.6g}")
            with signals_blocked(self.unit):
                set_choices(self.unit, list(dict.fromkeys([*self._units, unit])))
                self.unit.setCurrentText(unit)

    def _on_typed(self) -> None:
        if self.box.isModified():
            if self.unit.currentIndex() == 0:
                self.unit.setCurrentIndex(1)
            self.session.attempt(self._set)

    def _on_unit(self, index: int) -> None:
        if index == 0:
            self.box.setText("1")
        self.session.attempt(self._set)

    def _set(self) -> None:
        self.box.setModified(False)
        try:
            size = float(self.box.text().replace(",", "."))
        except ValueError:
            raise TopoTraceError(f"{self.box.text()!r} is not a number.") from None
        self._set_step(size, self.unit.currentText() if self.unit.currentIndex() else "pixel")


class CalibrationRows(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, tool = session, session.tool(CalibrateTool)
        tip = "The width of a pixel. Measurements are in its unit."
        self.pixel = StepRow(
            session, "Pixel size", tip, _LENGTHS, lambda _: -1, tool.set_pixel_size
        )
        tip = "The distance from one slice to the next. Without it, solids are measured in voxels."
        self.z_step = StepRow(session, "Z step", tip, _LENGTHS, depth_axis_of, tool.set_z_step)
        tip = "The time from one frame to the next. Durations and speeds are in its unit."
        self.interval = StepRow(
            session, "Frame interval", tip, _TIMES, time_axis_of, tool.set_frame_interval
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        for row in (self.pixel, self.z_step, self.interval):
            layout.addWidget(row)

    def refresh(self) -> None:
        view = self.session.view
        self.setEnabled(view is not None)
        if view is None:
            self.z_step.hide()
            self.interval.hide()
            return
        for row in (self.pixel, self.z_step, self.interval):
            row.show_step(view.source)
