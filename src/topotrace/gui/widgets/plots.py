"""Small plots that suit both of napari's themes."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg

from topotrace.gui.overlay import ORANGE, SKY_BLUE

_GREY = "#8a8a8a"


class Plot(pg.PlotWidget):
    def __init__(self, tip: str, height: int = 80) -> None:
        super().__init__(background=None, enableMenu=False)
        self.setToolTip(tip)
        self.setFixedHeight(height)
        self.setStyleSheet("background: transparent; border: none;")
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(_GREY)
            self.getAxis(side).setTextPen(_GREY)

    def line(self, colour: str) -> pg.PlotDataItem:
        return self.plot(pen=pg.mkPen(colour, width=2))


class EnergyPlot(Plot):
    def __init__(self) -> None:
        super().__init__("The energy at each step, relative to the start. Flat means settled.", 60)
        self.hideAxis("left")
        self.curve = self.line(SKY_BLUE)

    def show_energies(self, energies: Sequence[tuple[int, float]]) -> None:
        self.curve.setData(np.array(energies))
        self.show()


class ThresholdPlot(Plot):
    def __init__(self) -> None:
        super().__init__("How many candidates remain at each T. A plateau is a stable choice.")
        self.setLogMode(x=True)
        self.getAxis("bottom").setTicks([[(power, f"{10.0**power:g}") for power in range(-2, 3)]])
        self.curve, self.marker = self.line(ORANGE), self.addLine(x=0, pen=_GREY)

    def show_counts(self, persistence: np.ndarray, threshold: float) -> None:
        levels = np.geomspace(0.01, 100, 80)
        dissolved = np.searchsorted(np.sort(persistence), levels, "right")
        self.curve.setData(levels, len(persistence) - dissolved)
        self.marker.setValue(np.log10(max(threshold, 0.01)))
