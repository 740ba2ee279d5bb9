"""The Batch dock."""

from functools import partial
from pathlib import Path

from napari.viewer import Viewer
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QFileDialog, QLineEdit, QPlainTextEdit

from topotrace.gui.tools.batching import Batching
from topotrace.gui.widgets.controls import Fold, note, row
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.forms import Form
from topotrace.io.recipes import SUFFIX, load_recipe, save_recipe

_RECIPES = "TopoTrace recipes (*.json)"


class BatchDock(Dock):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.batching = batch = self.session.tool(Batching)
        self.folders, self.axes, self.log = note(), QLineEdit(), QPlainTextEdit()
        self.axes.setPlaceholderText("--axes, such as CYX")
        self.axes.setToolTip("The files' axes, if they do not say which are channels.")
        self.axes.textChanged.connect(self._on_axes)
        self.log.setReadOnly(True)
        batch.logged.connect(self._show_log)
        run = "Segment every image with the Trace dock's settings and the model in use."
        self.add(
            row(
                self.button("Images…", "Choose the folder of images.", self._choose_images),
                self.button("Results…", "Choose where results go, or are.", self._choose_out),
            ),
            self.folders,
            row(self.button("Run", run, batch.run, batch.ready), self.stop_button(batch.lane)),
            row(
                self.button("◀", "The previous result.", partial(batch.step, -1), batch.results),
                self.button("▶", "The next result.", partial(batch.step, 1), batch.results),
                *self.history_buttons(),
            ),
        )
        self.body.addWidget(self.log, 1)
        self.add(
            row(
                self.button("Save recipe", "Save all settings as a file.", self._save_recipe),
                self.button("Load recipe", "Take all settings from a file.", self._load_recipe),
            ),
            Fold(
                "More on batches",
                Form(self.session, "export", ["labels", "rois", "overlay", "coco", "svg"]),
                self.axes,
            ),
        )
        self.refresh()

    def refresh(self) -> None:
        batch, model = self.batching, self.session.model
        places = (
            f"…{str(path)[-38:]}" if path else "none"
            for path in (batch.fields.images, batch.fields.out)
        )
        self.folders.setText(
            "Images: {}\nResults: {}\n".format(*places) + f"Model: {model or 'none'}"
        )
        if (self.axes.text().strip() or None) != batch.fields.axes:
            with QSignalBlocker(self.axes):
                self.axes.setText(batch.fields.axes or "")
        super().refresh()

    def closed(self) -> None:
        self.batching.flush()
        super().closed()

    def _choose_images(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder of images"):
            self.batching.fields.images, self.batching.fields.out = (
                Path(folder),
                Path(folder, "topotrace"),
            )
            self.session.settings_changed.emit("batch")

    def _choose_out(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "The folder of results"):
            self.batching.fields.out = Path(folder)
            self.session.settings_changed.emit("batch")

    def _on_axes(self, text: str) -> None:
        self.batching.fields.axes = text.strip() or None
        self.session.settings_changed.emit("batch")

    def _show_log(self, lines: list[str]) -> None:
        self.log.setPlainText("\n".join(lines))
        self.log.verticalScrollBar().setValue(self.log.verticalScrollBar().maximum())

    def _save_recipe(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self, "Save the recipe", f"settings{SUFFIX}", _RECIPES
        )[0]:
            save_recipe(name, self.session.recipe)
            self.session.said.emit(f"Saved {Path(name).name}.")

    def _load_recipe(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Load a recipe", "", _RECIPES)[0]:
            self.session.set_recipe(load_recipe(name))
            self.session.said.emit(f"Loaded {Path(name).name}.")
