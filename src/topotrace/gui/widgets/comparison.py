"""The window in which a batch's conditions are compared, and a plot of them is saved."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from qtpy.QtWidgets import QCheckBox, QDialog, QFileDialog, QPushButton, QVBoxLayout, QWidget

from topotrace.batch.comparing import (
    comparison_of,
    experiment_in,
    figure_of,
    file_name,
    keep_settings,
    kept_images,
    measurements_of,
)
from topotrace.batch.results import Results
from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.widgets.controls import captioned, choice, note, row, set_choices
from topotrace.io.figures import new_figure, plot_style, save_figure
from topotrace.metrics.comparison import IMAGE, Comparison
from topotrace.plots.comparison import (
    Measurement,
    draw_comparison,
    draw_plates,
    wells_of,
)

_SIZE = (6, 4.5)  # of the plot on screen, in inches
_FORMATS = "SVG, for editing (*.svg);;PNG (*.png)"


class ComparisonDialog(QDialog):
    """It works on the totals of each image, so that a choice shows at once on a whole plate."""

    def __init__(self, parent: QWidget, session: Session, results: Results) -> None:
        self._images = kept_images(results.folder)
        if not self._images:
            raise TopoTraceError(
                "These results have no conditions. Put each condition's images in a folder of "
                "their own, or say under Names how the files are named. Then press Run."
            )
        super().__init__(parent)
        self.setWindowTitle("Compare")
        self._session, self._results = session, results
        self._settings = self._first_settings = experiment_in(results.report_notes.last_run())
        self.measurement = choice("The column or class to compare.")
        self.by = choice("The column that names the conditions.")
        self.replicate = choice("What counts as one replicate. Its objects are averaged first.")
        self.plate, self.save = QCheckBox("As a plate"), QPushButton("Save plot…")
        self.message = note()
        with new_figure(_SIZE) as figure:
            self.canvas = FigureCanvasQTAgg(figure)
        layout = QVBoxLayout(self)
        layout.addWidget(captioned("Plot", self.measurement))
        layout.addWidget(row(captioned("By", self.by), captioned("Replicate", self.replicate)))
        layout.addWidget(self.canvas, 1)
        layout.addWidget(footer := row(self.plate, self.message, self.save))
        footer.layout().setStretch(1, 1)
        self.measurement.activated.connect(self._draw)
        self.plate.toggled.connect(self._draw)
        self.by.textActivated.connect(partial(self._choose, "compare"))
        self.replicate.textActivated.connect(partial(self._choose, "replicate"))
        self.save.clicked.connect(self._save)
        self.finished.connect(self._keep_settings)
        self.finished.connect(self.deleteLater)
        self._compare()

    def _choose(self, setting: str, column: str) -> None:
        self._settings = self._settings.replace(**{setting: column})
        self._compare()

    def _compare(self) -> None:
        found = comparison_of(self._images, self._settings)
        self._comparison = comparison = found or Comparison(self._images, [IMAGE], [IMAGE])
        self._wells = wells_of(comparison)
        self.plate.setVisible(self._wells is not None)
        columns = [*dict.fromkeys(name for x in self._images for name in x.columns), IMAGE]
        replicate = self._settings.replicate or comparison.replicate[-1]
        for box, chosen in ((self.by, ",".join(comparison.by)), (self.replicate, replicate)):
            set_choices(box, list(dict.fromkeys([*columns, chosen])))
            box.setCurrentText(chosen)
        self._measurements = list(measurements_of(comparison))
        shown = self.measurement.currentText()
        set_choices(self.measurement, [each.heading(comparison) for each in self._measurements])
        self.measurement.setCurrentText(shown)
        self._draw()

    def _chosen(self) -> tuple[Comparison, Measurement, bool]:
        wells = self._wells if self.plate.isChecked() else None
        measurement = self._measurements[self.measurement.currentIndex()]
        return wells or self._comparison, measurement, wells is not None

    def _draw(self, _: object = None) -> None:
        comparison, measurement, is_plate = self._chosen()
        with plot_style():
            self.canvas.figure.clear()
            draw = draw_plates if is_plate else draw_comparison
            draw(self.canvas.figure, comparison, measurement)
            self.canvas.draw()

    def _save(self) -> None:
        comparison, measurement, is_plate = self._chosen()
        start = self._results.folder / file_name(measurement, is_plate)
        name, kind = QFileDialog.getSaveFileName(self, "Save the plot", str(start), _FORMATS)
        if not name:
            return
        path = Path(name)
        if path.suffix.lower() not in (".svg", ".png"):  # not every system's dialog adds one
            path = Path(name + (".png" if "png" in kind else ".svg"))
            if path.exists():
                self.message.setText(f"{path.name} exists. Choose it by name to replace it.")
                return
        try:
            with figure_of(comparison, measurement, is_plate) as figure:
                save_figure(figure, path)
        except TopoTraceError as error:
            self.message.setText(str(error))
        else:
            self.message.setText(f"Saved {path.name}.")

    def _keep_settings(self) -> None:
        """Make the choices part of the job, and bring the tables and the report in step."""
        if self._settings == self._first_settings:
            return
        chosen = self._settings.model_dump(include={"compare", "replicate"})
        workspace = self._session.workspace
        workspace.set_groups(
            {
                name: replace(group, recipe=group.recipe.with_options(**chosen))
                for name, group in workspace.groups.items()
            }
        )

        def keep() -> None:
            keep_settings(self._results, self._settings)
            self._session.tool(BatchTool).with_report(lambda _: None)

        self._session.attempt(keep)
