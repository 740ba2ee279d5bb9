"""Small plots that suit both of napari's themes."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from psygnal import Signal

from topotrace.curves.rings import closed
from topotrace.gui.canvas.colours import ORANGE, SKY_BLUE
from topotrace.models.model import Model

_BINS = 40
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

    def name_axes(self, across: str, up: str) -> None:
        for side, title in (("bottom", across), ("left", up)):
            self.getAxis(side).enableAutoSIPrefix(False)
            self.setLabel(side, html.escape(title), color=_GREY)

    def line(self, colour: str, name: str | None = None) -> pg.PlotDataItem:
        return self.plot(pen=pg.mkPen(colour, width=2), name=name)


class EnergyPlot(Plot):
    def __init__(self) -> None:
        super().__init__("The energy at each step, relative to the start. Flat means settled.", 100)
        self.name_axes("step of Refine", "energy")
        self.curve = self.line(SKY_BLUE)

    def show_energies(self, energies: Sequence[tuple[int, float]]) -> None:
        self.curve.setData(np.array(energies))


class ThresholdPlot(Plot):
    def __init__(self) -> None:
        super().__init__("How many candidates remain at each T. A plateau is a stable choice.", 110)
        self.name_axes("Merging T", "candidates")
        self.setLogMode(x=True)
        self.getAxis("bottom").setTicks([[(power, f"{10.0**power:g}") for power in range(-2, 3)]])
        self.curve, self.marker = self.line(ORANGE), self.addLine(x=0, pen=_GREY)

    def show_counts(self, persistence: np.ndarray, threshold: float) -> None:
        levels = np.geomspace(0.01, 100, 80)
        dissolved = np.searchsorted(np.sort(persistence), levels, "right")
        self.curve.setData(levels, len(persistence) - dissolved)
        self.marker.setValue(np.log10(max(threshold, 0.01)))


class HistogramPlot(Plot):
    """How one measurement is spread, with a line that the user drags."""

    line_moved = Signal(float)

    def __init__(self) -> None:
        super().__init__("Drag the line, or click, to part the two classes.", 105)
        self.bars = pg.BarGraphItem(x0=[0], x1=[0], height=[0], pen=_GREY)
        self.addItem(self.bars)
        self.marker = pg.InfiniteLine(movable=True, pen=pg.mkPen(ORANGE, width=3))
        self.addItem(self.marker, ignoreBounds=True)
        self.marker.sigDragged.connect(lambda: self.line_moved.emit(self.marker.value()))
        self.scene().sigMouseClicked.connect(self._on_click)

    def show_values(self, values: np.ndarray, threshold: float, colours: tuple[str, str]) -> None:
        """Draw the values in the first colour below the threshold, and in the second above it."""
        # numpy cannot make bins for values that differ only by their rounding.
        counts, edges = np.histogram(values.astype(np.float32).astype(float), _BINS)
        is_above = (edges[:-1] + edges[1:]) / 2 > threshold
        brushes = [colours[side] for side in is_above.astype(int)]
        self.bars.setOpts(x0=edges[:-1], x1=edges[1:], height=counts, brushes=brushes)
        if not self.marker.moving:
            self.marker.setValue(threshold)
            self.setXRange(min(edges[0], threshold), max(edges[-1], threshold))

    def _on_click(self, event: Any) -> None:
        self.line_moved.emit(self.getViewBox().mapSceneToView(event.scenePos()).x())


class DensityPlot(Plot):
    def __init__(self) -> None:
        super().__init__("How values are spread inside and outside. Less overlap is better.", 120)
        self.name_axes("brightness, % of the range", "pixels")
        self.getAxis("left").setStyle(showValues=False)
        self.addLegend(offset=(-1, 1), labelTextColor=_GREY, colCount=2)
        self.curves = [self.line(SKY_BLUE, "inside"), self.line(ORANGE, "outside")]

    def show_model(self, model: Model) -> None:
        slope = np.linalg.norm(model.axis[:-1]) * np.sign(model.axis[0] or 1)
        percent = (np.arange(model.densities.shape[1]) - model.axis[-1]) / slope
        for curve, density in zip(self.curves, model.densities, strict=True):
            curve.setData(percent, density)
        self.setYRange(0, 1.4 * model.densities.max())  # room for the legend


class ShapePlot(Plot):
    def __init__(self) -> None:
        super().__init__("The mean shape, then each main mode at two deviations either way.", 120)
        self.hideAxis("left")
        self.hideAxis("bottom")
        self.setTitle("The usual shape, and how it varies", color=_GREY, size="9pt")
        self.setAspectLocked()
        self.invertY()

    def show_model(self, model: Model) -> None:
        self.clear()
        prior = model.outline_prior
        if prior is None:
            return
        panels = [[(prior.outline(), _GREY)]]
        panels += [[(model.hole_prior.outline() / 2, _GREY)]] if model.hole_prior else []
        for mode in range(min(len(prior.variances), 3)):
            panels.append([(prior.outline(mode, -2), ORANGE), (prior.outline(mode, 2), SKY_BLUE)])
        for place, panel in enumerate(panels):
            for outline, colour in panel:
                self.line(colour).setData(closed(outline)[:, ::-1] + (0.45 * place, 0))
        self.autoRange()
