"""The Batch dock."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from napari.viewer import Viewer
from qtpy.QtCore import QSignalBlocker, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QLineEdit, QPlainTextEdit, QWidget

from topotrace.errors import TopoTraceError
from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.widgets.batch_inputs import BatchInputs
from topotrace.gui.widgets.controls import captioned, column, heading, note, row
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.forms import Form
from topotrace.gui.widgets.pages import Pages
from topotrace.gui.widgets.result_list import ResultList
from topotrace.gui.widgets.toolbar import Toolbar
from topotrace.io.recipes import SUFFIX, load_job, save_job
from topotrace.jobs.groups import describe_job, pattern_of

_SET_UP, _CHECK = "Set up", "Check and correct"
_LOG_HEIGHT, _PATH_LENGTH = 80, 34  # pixels, and letters
_RECIPES = "TopoTrace recipes (*.json)"


class BatchDock(Dock):
    title = "Batch"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.tool = batch = self.session.tool(BatchTool)
        self.folders, self.job = note(), note()
        self.axes, self.log = QLineEdit(), QPlainTextEdit()
        self.axes.setPlaceholderText("such as CYX")
        self.axes.setToolTip("The files' axes, if they do not say which are channels.")
        self.axes.textChanged.connect(self._on_axes)
        self.inputs = BatchInputs(self, batch)
        self.results = ResultList(batch)
        self.log.setReadOnly(True)
        self.log.setFixedHeight(_LOG_HEIGHT)
        self.log.hide()
        batch.logged.connect(self._show_log)
        pages = {
            _SET_UP: ("Choose the images, and see what will be done.", self._set_up_page()),
            _CHECK: ("Look at each result, and correct it.", self._check_page()),
            "More on batches": ("The files to write, and the calibration.", self._more_page()),
        }
        self.pages = Pages(self, pages, may_close=False)
        self.body.addWidget(self.pages.widget, 1)
        run = "Repeat on every image what you did in the other docks, as Set up lists it."
        report = "Open the report in a browser: pictures, counts and the images that stand out."
        compare = "Plot any column or class by condition, and save the plot."
        self.add_footer(
            row(
                self.button("Run", run, self._run, batch.require_images),
                self.stop_button(batch.runner),
                self.button("Report", report, self._open_report, batch.require_results),
                self.button("Compare", compare, self._open_comparison, batch.require_results),
            )
        )
        self.refresh()

    def _set_up_page(self) -> QWidget:
        page = column(
            heading("1  Choose a folder"),
            row(
                self.button(
                    "Images…", "Choose a folder. Subfolders count too.", self._choose_images
                ),
                self.button("Results…", "Choose where results go, or are.", self._choose_out),
            ),
            self.folders,
            self.inputs.panel,
            heading("2  Check the job, and run it"),
            self.job,
            row(
                self.button("Save recipe", "Save all settings as a file.", self._save_recipe),
                self.button("Load recipe", "Take all settings from a file.", self._load_recipe),
            ),
        )
        page.layout().addStretch(1)
        return page

    def _check_page(self) -> QWidget:
        batch = self.tool
        worst = "Go to the folder's most doubtful outline that you have not seen (W)."
        return column(
            row(
                self.button(
                    "◀", "The previous result.", partial(batch.step, -1), batch.require_results
                ),
                self.button("▶", "The next result.", partial(batch.step, 1), batch.require_results),
                self.button("Next doubtful", worst, batch.next_doubtful, batch.require_results),
                *self.history_buttons(),
            ),
            captioned("Correct", self.group),
            Toolbar(self),
            self.results,
            self.log,
        )

    def _more_page(self) -> QWidget:
        files = ["labels", "rois", "overlay", "coco", "svg", "ctc", "geff"]
        page = column(
            heading("Files to write"),
            Form(self.session, "export", files),
            heading("In place of what the images say"),
            Form(self.session, "image", ["pixel_size", "z_step", "frame_interval"]),
            Form(self.session, "stack", ["link"]),
            captioned("Axes", self.axes),
        )
        page.layout().addStretch(1)
        return page

    def next_action(self) -> str:
        has_images = self.session.batch.images is not None
        if self.pages.current == _CHECK and self.buttons["Next doubtful"].isEnabled():
            return "Run" if has_images and self.tool.is_run_due else "Next doubtful"
        if not has_images or (self.tool.listing.fault and not self.tool.listing.has_files):
            return "Images…"
        return "Run" if self.tool.is_run_due else "Report"

    def refresh(self) -> None:
        self.results.refresh()
        self.inputs.refresh()
        fields, job = self.session.batch, self.session.tool(GroupTool).job()
        with suppress(TopoTraceError):  # Run says what is wrong with such a job
            job = self.tool.groups()
        self.job.setText("\n".join(f"• {line}" for line in describe_job(job)))
        places = {"Images": fields.images, "Masks": fields.masks, "Results": fields.out}
        lines = [f"{name}: {_end_of(path)}" for name, path in places.items() if path]
        self.folders.setText("\n".join(lines))
        self.folders.setVisible(bool(lines))
        if (self.axes.text().strip() or None) != fields.axes:
            with QSignalBlocker(self.axes):
                self.axes.setText(fields.axes or "")
        super().refresh()

    def closed(self) -> None:
        self.tool.flush()
        super().closed()

    def _choose_images(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder of images"):
            self.tool.choose_images(Path(folder))

    def _choose_out(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder of results"):
            self.tool.set_fields(out=Path(folder))
            with suppress(TopoTraceError):
                self.tool.require_results()
                self.pages.open(_CHECK)

    def _run(self) -> None:
        self.tool.run()
        self.pages.open(_CHECK)

    def _open_report(self) -> None:
        def show(path: Path) -> None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
            self.session.said.emit(f"The report is {path.name}, in the folder of results.")

        self.tool.with_report(show)

    def _open_comparison(self) -> None:
        from topotrace.gui.widgets.comparison import ComparisonDialog  # it is slow to import

        results = self.tool.require_results()[0]

        def show() -> None:
            ComparisonDialog(self, self.session, results).open()

        self.tool.with_report(lambda _: self.session.attempt(show))

    def _on_axes(self, text: str) -> None:
        self.tool.set_fields(axes=text.strip() or None)

    def _show_log(self, lines: list[str]) -> None:
        self.log.show()
        self.log.setPlainText("\n".join(lines))
        self.log.verticalScrollBar().setValue(self.log.verticalScrollBar().maximum())

    def _save_recipe(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self, "Save the recipe", f"settings{SUFFIX}", _RECIPES
        )[0]:
            save_job(name, self.tool.job())
            self.session.said.emit(f"Saved {Path(name).name}.")

    def _load_recipe(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Load a recipe", "", _RECIPES)[0]:
            try:
                job, lacking = load_job(name), ""
            except TopoTraceError as error:  # its settings are of use even without its models
                job, lacking = load_job(name, with_models=False), f" No model was loaded: {error}"
            self.session.tool(GroupTool).use_job(job)
            if pattern := pattern_of(job):
                self.tool.set_fields(pattern=pattern)
            self.session.said.emit(f"Loaded {Path(name).name}.{lacking}")


def _end_of(path: Path) -> str:
    text = str(path)
    return text if len(text) <= _PATH_LENGTH else f"…{text[-_PATH_LENGTH:]}"
