"""A matplotlib plot, which can be saved for a paper."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QPushButton, QSizePolicy, QWidget

from topotrace.gui.session.session import Session
from topotrace.gui.tools.exporting import ExportTool
from topotrace.gui.widgets.controls import column, row
from topotrace.gui.widgets.dialogs import ask_stem, may_replace

_HEIGHT = 200  # pixels
_CLICK_REACH = 8  # pixels
_GREY = "#8a8a8a"  # it suits both of napari's themes
_STYLE: Any = {
    "font.size": 8,
    "axes.facecolor": "none",
    **dict.fromkeys(
        ("axes.edgecolor", "axes.labelcolor", "text.color", "xtick.color", "ytick.color"), _GREY
    ),
}
_SAVED_SIZE = (4.5, 3.5)  # inches
_FORMATS = ("svg", "png")


class PlotPanel(QWidget):
    """A subclass says what to draw, and the same is drawn in the dock and in a file."""

    def __init__(self, session: Session, *choices: QWidget) -> None:
        super().__init__()
        self.save = QPushButton("Save plot")
        self.save.setToolTip("Write this plot as SVG and as PNG.")
        self.save.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        parts = column(row(*choices, self.save))
        self.setLayout(parts.layout())
        self.session = session
        self.canvas: Any = None  # made when first shown, since matplotlib is slow to import
        self.save.clicked.connect(lambda: session.attempt(self._save))

    @property
    def click_reach(self) -> float:
        return float(_CLICK_REACH * self.canvas.device_pixel_ratio)

    def draw_on(self, axes: Any) -> Any:
        raise NotImplementedError

    def on_click(self, event: Any) -> None:
        raise NotImplementedError

    def redraw(self) -> Any:
        """Draw the plot in the dock, and return what `draw_on` does."""
        from matplotlib import rc_context

        if self.canvas is None:
            self._add_canvas()
        self.canvas.figure.clear()
        self.canvas.draw_idle()
        with rc_context(_STYLE):
            axes = self.canvas.figure.add_subplot()
            axes.tick_params(colors=_GREY, labelsize=8)  # ticks are made later, when it is painted
            return self.draw_on(axes)

    def _add_canvas(self) -> None:
        from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
        from matplotlib.figure import Figure

        self.canvas = FigureCanvasQTAgg(Figure(facecolor="none", layout="constrained"))
        self.canvas.setStyleSheet("background: transparent;")
        self.canvas.setFixedHeight(_HEIGHT)
        self.canvas.mpl_connect("button_press_event", lambda event: self.on_click(event))
        self.layout().addWidget(self.canvas)

    def _save(self) -> None:
        from topotrace.io.figures import new_figure, save_figure

        suggestion = f"{self.session.tool(ExportTool).suggested_stem()}.plot"
        stem = ask_stem(self, "Save the plot", suggestion, "SVG and PNG (*.svg *.png)", ".svg")
        if stem is None:
            return
        paths = [Path(f"{str(stem).removesuffix('.png')}.{ending}") for ending in _FORMATS]
        if not may_replace(self, paths):
            return
        with new_figure(_SAVED_SIZE) as figure:
            self.draw_on(figure.add_subplot())
        for path in paths:
            save_figure(figure, path)
        self.session.said.emit(f"Saved {paths[0].name} and {paths[1].name}.")
