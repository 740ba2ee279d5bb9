"""The Train dock: learn from examples, see what was learnt, and evaluate."""

from functools import partial
from pathlib import Path

from napari.layers import Image, Labels, Layer, Shapes
from napari.viewer import Viewer
from qtpy.QtWidgets import QCheckBox, QFileDialog, QListWidget

from topotrace.gui.tools.autosave import Autosave
from topotrace.gui.tools.evaluating import EvaluateTool
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.tools.training import FilePair, OutlinedPlane, TrainTool
from topotrace.gui.widgets.controls import Fold, choice, heading, note, row, set_choices
from topotrace.gui.widgets.dialogs import ask_path
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.forms import Form
from topotrace.gui.widgets.plots import DensityPlot, ShapePlot
from topotrace.gui.widgets.weights import with_learner, with_weights
from topotrace.io.models import SUFFIX, load_model, save_model
from topotrace.metrics.evaluation import MEANINGS
from topotrace.models.model import Model
from topotrace.words import counted_objects

_FILES = f"TopoTrace models (*{SUFFIX})"


class TrainDock(Dock):
    title = "Train"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.tool = tool = self.session.tool(TrainTool)
        self.evaluate_tool = self.session.tool(EvaluateTool)
        self.examples = QListWidget()
        self.examples.setFixedHeight(64)
        self.advice = note("Accept or draw about five objects on the Trace tab, or add a folder.")
        self._lines: list[str] = []  # those of the list of examples
        self._learnt_from: list[str] = []  # the lines when the model came into use
        self._to_do: list[str] = []  # the buttons not yet pressed with this model
        self.complete = QCheckBox("Every object is outlined")
        self.complete.setToolTip("Tick it to let all that is not accepted count as background.")
        self.complete.setChecked(tool.complete)
        self.complete.toggled.connect(self._on_complete)
        self.summary, self.densities, self.shapes = note(), DensityPlot(), ShapePlot()
        self.truth, self.scores = choice("The layer with the true outlines."), note()
        self.scores.setToolTip("\n".join(f"{name}: {words}" for name, words in MEANINGS.items()))
        accepted = "Add the accepted objects of all open images."
        folder = "Add a folder that holds images/ and masks/, or masks named like cell_mask.png."
        compare = "Compare the accepted objects on this plane with that layer."
        use = "Go to the Trace tab, and find the objects with this model."
        self.learnt = Fold("What it has learnt", self.densities, self.shapes)
        self.add(
            self.image_row(),
            heading("1  Examples"),
            self.advice,
            self.examples,
            row(
                self.button("Add accepted", accepted, tool.add_accepted, tool.require_outlined),
                self.button("Add folder", folder, self._add_folder),
                self.button("Clear", "Empty the list of examples.", tool.clear),
            ),
            self.complete,
            heading("2  Learn"),
            row(
                self.button(
                    "Train",
                    "Learn appearance and shape. Each press goes on from the last.",
                    partial(with_learner, self, tool.train),
                    tool.require_examples,
                ),
                self.button(
                    "Train longer",
                    "Go on for four times as long as Train does.",
                    partial(with_learner, self, partial(tool.train, longer=True)),
                    tool.require_longer,
                ),
                self.stop_button(tool.runner),
            ),
            heading("3  Use the model"),
            self.summary,
            row(
                self.button("Propose", use, self._propose, self._require_image_and_model),
                self.button("Save", "Save the model.", self._save, tool.require_model),
                self.button("Load", "Load a model.", self._load),
                self.button(
                    "Forget",
                    "Work without a model, and let the next training start afresh.",
                    self._forget,
                    tool.require_model,
                ),
            ),
            self.learnt,
            Fold("More on training", Form(self.session, "train", ["learner", "bandwidth"])),
            Fold(
                "Compare with true outlines",
                row(
                    self.truth,
                    self.button("Evaluate", compare, self._evaluate, self._require_truth),
                ),
                self.scores,
            ),
        )
        self.body.addStretch(1)
        self.session.workspace.settings_changed.connect(self._show_model)
        self.session.tool(ProposeTool).proposed.connect(self._on_proposed)
        self.evaluate_tool.evaluated.connect(self._show_scores)
        self.session.images.switched.connect(self._forget_scores)
        self._show_model("model")
        self.refresh()

    def next_action(self) -> str:
        if self.tool.training.busy:
            return ""
        if self.session.workspace.model and self._lines == self._learnt_from:
            return next((text for text in self._to_do if self.buttons[text].isEnabled()), "")
        return "Train" if self._lines else "Add folder"

    def refresh(self) -> None:
        if (lines := self._example_lines()) != self._lines:
            self._lines = lines
            self.examples.clear()
            self.examples.addItems(lines)
        self.advice.setVisible(not lines)
        for widget in (self.examples, self.complete):
            widget.setVisible(bool(lines))
        self.complete.setChecked(self.tool.complete)
        set_choices(self.truth, [layer.name for layer in self._truths()])
        super().refresh()

    def _example_lines(self) -> list[str]:
        return [self._line_of(example) for example in self.tool.next_examples]

    def _line_of(self, example: FilePair | OutlinedPlane) -> str:
        if isinstance(example, FilePair):
            return str(example)
        group = self.session.workspace.group
        number = len({region.label for region in example.regions(group)})
        return f"{example}: {counted_objects(number, group)}"

    def _require_image_and_model(self) -> None:
        self.tool.require_model()
        self.session.require_plane()

    def _propose(self) -> None:
        self.session.tool(ProposeTool).propose()
        self.show_dock("Trace")

    def _on_proposed(self) -> None:
        self._did("Propose")

    def _did(self, text: str) -> None:
        self._to_do = [each for each in self._to_do if each != text]

    def _truths(self) -> list[Layer]:
        channels = self.session.view.source.layers if self.session.view else []
        layers = reversed(self.session.images.users_layers)
        return [x for x in layers if isinstance(x, Image | Labels | Shapes) and x not in channels]

    def _truth(self) -> Layer | None:
        return next((x for x in self._truths() if x.name == self.truth.currentText()), None)

    def _require_truth(self) -> None:
        self.evaluate_tool.require_truth(self._truth())

    def _evaluate(self) -> None:
        self.evaluate_tool.evaluate(self._truth())

    def _on_complete(self, complete: bool) -> None:
        self.tool.set_complete(complete)

    def _add_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Images and masks"):
            self.tool.add_folder(Path(folder))

    def _save(self) -> None:
        if path := ask_path(self, "Save the model", f"model{SUFFIX}", _FILES, SUFFIX):
            save_model(path, model := self.tool.require_model())
            self.session.tool(Autosave).models_in_files.add(model)
            self._did("Save")
            self.session.said.emit(f"Saved {path.name}.")

    def _load(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Load a model", "", _FILES)[0]:
            model, group = load_model(name), self.session.workspace.group
            self.session.tool(Autosave).models_in_files.add(model)
            with_weights(self, model.encoder, lambda: self.tool.use_model(model, group))

    def _forget(self) -> None:
        self.tool.use_model(None, self.session.workspace.group)

    def _show_model(self, step: str) -> None:
        if step != "model":
            return
        model = self.session.workspace.model
        self.summary.setText(
            _description(model) if model else "None yet: the shipped network is in use."
        )
        self._learnt_from, self._to_do = self._example_lines(), ["Propose", "Save"]
        self.learnt.setVisible(model is not None)
        self.shapes.setVisible(bool(model and model.outline_prior))
        if model:
            self.densities.show_model(model)
            self.shapes.show_model(model)

    def _forget_scores(self) -> None:
        self.scores.clear()

    def _show_scores(self, scores: dict[str, float]) -> None:
        lines = (f"{name.replace('_', ' ')} {value:.3g}" for name, value in scores.items())
        self.scores.setText("\n".join(lines))


def _description(model: Model) -> str:
    lines = [f"In use: a model of {model}."]
    if model.topology:
        lines.append(f"Objects are {model.topology}. The Trace dock can overrule that.")
    if model.report:
        lines.append(str(model.report))
    return "\n".join(lines)
