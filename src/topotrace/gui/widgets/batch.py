"""The Batch dock."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from napari.viewer import Viewer
from qtpy.QtCore import QSignalBlocker, QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QFileDialog, QLineEdit, QPlainTextEdit

from topotrace.errors import TopoTraceError
from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.widgets.batch_inputs import BatchInputs
from topotrace.gui.widgets.controls import Fold, captioned, heading, note, row
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.forms import Form
from topotrace.gui.widgets.result_list import ResultList
from topotrace.gui.widgets.toolbar import Toolbar
from topotrace.io.recipes import SUFFIX, load_job, save_job
from topotrace.jobs.groups import describe_job, pattern_of
from topotrace.jobs.masks import with_masks

_LOG_HEIGHT = 64
_RECIPES = "TopoTrace recipes (*.json)"


class BatchDock(Dock):
    title = "Batch"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.tool = batch = self.session.tool(BatchTool)
        self.folders, self.axes, self.log = note(), QLineEdit(), QPlainTextEdit()
        self.axes.setPlaceholderText("--axes, such as CYX")
        self.axes.setToolTip("The files' axes, if they do not say which are channels.")
        self.axes.textChanged.connect(self._on_axes)
        self.inputs = BatchInputs(self, batch)
        self.results = ResultList(batch)
        self.log.setReadOnly(True)
        self.log.setFixedHeight(_LOG_HEIGHT)
        self.log.setPlaceholderText("What the run says of each image appears here.")
        batch.logged.connect(self._show_log)
        self.repair = Form(self.session, "masks", ["repair_masks"])
        masks = "Measure, class and correct a folder of another tool's masks, such as Cellpose's."
        run = "Repeat on every image what you did in the other docks, as it is listed above."
        report = "Open the report in a browser: pictures, counts and the images that stand out."
        compare = "Plot any column or class by condition, and save the plot."
        worst = "Go to the folder's most doubtful outline that you have not seen (W)."
        self.add(
            heading("1  Choose a folder"),
            row(
                self.button(
                    "Images…", "Choose a folder. Subfolders count too.", self._choose_images
                ),
                self.button("Results…", "Choose where results go, or are.", self._choose_out),
                self.inputs.map_button,
                self.button("Masks…", masks, self._choose_masks, batch.require_folders),
            ),
            self.inputs.panel,
            self.folders,
            self.repair,
            heading("2  Run"),
            row(
                self.button("Run", run, batch.run, batch.require_images),
                self.stop_button(batch.runner),
                self.button("Report", report, self._open_report, batch.require_results),
                self.button("Compare", compare, self._open_comparison, batch.require_results),
            ),
            self.log,
            heading("3  Check and correct"),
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
        )
        self.body.addWidget(self.results, 1)
        self.add(
            row(
                self.button("Save recipe", "Save all settings as a file.", self._save_recipe),
                self.button("Load recipe", "Take all settings from a file.", self._load_recipe),
            ),
            Fold(
                "More on batches",
                Form(
                    self.session,
                    "export",
                    ["labels", "rois", "overlay", "coco", "svg", "ctc", "geff"],
                ),
                Form(self.session, "image", ["pixel_size", "z_step", "frame_interval"]),
                Form(self.session, "stack", ["link"]),
                self.axes,
            ),
        )
        self.refresh()

    def next_action(self) -> str:
        if self.buttons["Next doubtful"].isEnabled():
            return "Next doubtful"
        return "Run" if self.session.batch.images else "Images…"

    def refresh(self) -> None:
        self.results.refresh()
        self.inputs.refresh()
        fields, job = self.session.batch, self.session.tool(GroupTool).job()
        with suppress(TopoTraceError):  # Run says what is wrong with such a job
            job = with_masks(job, fields.masks is not None)
        self.repair.setVisible(fields.masks is not None)
        places = (f"…{str(path)[-38:]}" if path else "none" for path in (fields.images, fields.out))
        self.folders.setText(
            "\n".join(["Images: {}\nResults: {}".format(*places), *describe_job(job)])
        )
        if (self.axes.text().strip() or None) != fields.axes:
            with QSignalBlocker(self.axes):
                self.axes.setText(fields.axes or "")
        super().refresh()
        self.buttons["Masks…"].setText("No masks" if fields.masks else "Masks…")

    def closed(self) -> None:
        self.tool.flush()
        super().closed()

    def _choose_images(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder of images"):
            self.tool.choose_images(Path(folder))

    def _choose_out(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder of results"):
            self.tool.set_fields(out=Path(folder))

    def _choose_masks(self) -> None:
        fields = self.session.batch
        if fields.masks:
            self.tool.choose_masks(None)
        elif folder := QFileDialog.getExistingDirectory(self, "The masks", str(fields.images)):
            self.tool.choose_masks(Path(folder))

    def _open_report(self) -> None:
        self.tool.with_report(lambda path: QDesktopServices.openUrl(QUrl.fromLocalFile(str(path))))

    def _open_comparison(self) -> None:
        from topotrace.gui.widgets.comparison import ComparisonDialog  # it is slow to import

        results = self.tool.require_results()[0]

        def show() -> None:
            ComparisonDialog(self, self.session, results).open()

        self.tool.with_report(lambda _: self.session.attempt(show))

    def _on_axes(self, text: str) -> None:
        self.tool.set_fields(axes=text.strip() or None)

    def _show_log(self, lines: list[str]) -> None:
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
