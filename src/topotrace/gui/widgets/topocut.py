"""The TopoCut dock: mark an object, say what shape of thing it is, and get exactly that."""

from functools import partial
from typing import Any

from napari.layers import Image, Labels, Layer
from napari.viewer import Viewer
from qtpy.QtWidgets import QCheckBox, QLabel

from topotrace.gui.tools.cutting.tool import EDIT_COLOURS, CutTool
from topotrace.gui.widgets.controls import (
    Fold,
    captioned,
    choice,
    heading,
    note,
    row,
    set_choices,
    set_entries,
)
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.forms import Form
from topotrace.gui.widgets.toolbar import LIT
from topotrace.gui.widgets.weights import SamSwitch
from topotrace.interactive.results import CutResult
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT
from topotrace.workspace.marks import HOLE, Start

PRESETS: dict[str, dict[str, Any]] = {
    "One piece": {"components": 1, "holes": None, "tunnels": None, "exact": False},
    "One piece, no holes": {"components": 1, "holes": 0, "tunnels": 0, "exact": False},
    "Ring": {"components": 1, "holes": 1, "tunnels": None, "exact": True},
}
_MODE_BUTTONS = {"erase": "Erase", "add_rectangle": "Box", "add_polygon_lasso": "Lasso"}
_COUNTS = "Counts…"
_STARTS: dict[str, str] = {x: x for x in Start} | {Start.REGIONS: "Selected objects or layer"}


class TopoCutDock(Dock):
    title = "TopoCut"
    has_brushes = True

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.tool = tool = self.session.tool(CutTool)
        self.start = choice("What to start from. Strokes correct any of them.")
        set_entries(self.start, {str(x): text for x, text in _STARTS.items()}, str(tool.start))
        self.start.currentIndexChanged.connect(self._on_start)
        self.prediction = choice("An Image layer of probabilities, or a Labels layer.")
        self._prediction_row = captioned("Layer", self.prediction)
        self._picked: Layer | None = None  # until then, the newest layer
        self.prediction.activated.connect(self._on_prediction)
        self.preset = choice("The topology that the result will have.", [*PRESETS, _COUNTS])
        self.preset.currentTextChanged.connect(self._on_preset)
        self.counts = Form(self.session, "topology", ["components", "holes", "tunnels", "exact"])
        self.in_3d = QCheckBox("In 3D, through all slices")
        self.in_3d.setToolTip("Holes are then cavities, and no holes also means no tunnels.")
        self.in_3d.setChecked(tool.in_3d)
        self.in_3d.toggled.connect(self._on_3d)
        self.sam = SamSwitch(self)
        self.outcome = note()
        self.legend = QLabel(
            " ".join(
                f'<font color="{colour}">■</font>&nbsp;{edit.name.lower()}'
                for edit, colour in EDIT_COLOURS.items()
            )
        )
        self.legend.hide()
        cut = "Find the object, with the topology chosen above."
        connect = "Join the selected objects by the likeliest bridge."
        fresh = "Keep the result and clear the marks."
        self.add(
            self.image_row(),
            heading("1  Say what shape it has"),
            captioned("Result", self.preset),
            self.counts,
            heading("2  Mark it"),
            captioned("Start from", self.start),
            self._prediction_row,
            *self._mark_buttons(),
            heading("3  Cut, and paint to correct"),
            self.in_3d,
            row(
                self.button("Cut", cut, tool.cut, tool.require_request),
                self.stop_button(tool.runner),
                self.button("Next object", fresh, tool.next_object, self.session.require_plane),
            ),
            Form(self.session, "cut", ["smoothness"]),
            self.outcome,
            self.legend,
            Fold(
                "More on cutting",
                self.sam,
                Form(self.session, "topology", ["eagerness", "min_size", "strategy"]),
                Form(self.session, "cut", ["evidence", "nearness", "band", "appearance"]),
            ),
        )
        self.add_footer(
            row(
                self.button("Connect", connect, tool.connect, tool.require_pieces),
                *self.history_buttons(),
            )
        )
        self.setStyleSheet(LIT)
        self.body.addStretch(1)
        self.session.images.switched.connect(self._forget_outcome)
        tool.finished.connect(self._on_cut)
        self.session.workspace.settings_changed.connect(self._show_preset)
        self._show_preset("topology")
        self.refresh()

    def _mark_buttons(self) -> list[Any]:
        brushes = {
            "Object": (
                OBJECT,
                "Paint on the object. For several at once, raise the layer's label.",
            ),
            "Background": (BACKGROUND, "Paint on what is not the object."),
            "Hole": (HOLE, "Paint in a hole that the object has to close round."),
        }
        outlines = {"Box": "add_rectangle", "Lasso": "add_polygon_lasso"}
        here, tip = (
            self.session.require_plane,
            "Draw round the object; all that is outside is background.",
        )
        return [
            row(
                *(
                    self.button(name, words, partial(self._brush, label), here)
                    for name, (label, words) in brushes.items()
                )
            ),
            row(
                *(
                    self.button(name, tip, partial(self._enclose, mode), here)
                    for name, mode in outlines.items()
                ),
                self.button("Erase", "Rub out strokes.", partial(self._brush, 0), here),
            ),
        ]

    def next_action(self) -> str:
        marks = self.session.view.document.work.marks if self.session.view else None
        if marks is not None and marks.result:
            return "Next object"
        if marks or self.tool.start is not Start.STROKES:
            return "Cut"
        return "" if any(button.isChecked() for button in self.buttons.values()) else "Object"

    def refresh(self) -> None:
        self.sam.refresh()
        self._show_mark_in_use()
        layers = self._layers()
        set_choices(self.prediction, [layer.name for layer in layers])
        if self._picked not in layers:
            self.tool.prediction = layers[-1] if layers else None
        if layers:
            self.prediction.setCurrentIndex(layers.index(self.tool.prediction))
        self._prediction_row.setVisible(self.tool.start is Start.PREDICTION)
        self.outcome.setVisible(bool(self.outcome.text()))
        self.in_3d.setVisible(bool(self.session.view and self.session.view.image.ndim > 2))
        super().refresh()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.tool.open()

    def closed(self) -> None:
        super().closed()
        self.tool.close()

    def _show_mark_in_use(self) -> None:
        view, layer = self.session.view, self.session.viewer.layers.selection.active
        mode = layer.mode if view and layer in view.marks.layers else None
        if mode == "paint":
            lit = {BACKGROUND: "Background", HOLE: "Hole"}.get(layer.selected_label, "Object")
        else:
            lit = _MODE_BUTTONS.get(mode or "", "")
        for name in ("Object", "Background", "Hole", *_MODE_BUTTONS.values()):
            self.buttons[name].setCheckable(True)
            self.buttons[name].setChecked(name == lit)
        if view:  # all that is painted becomes wall, so a wide stroke would lower a ring's g-ratio
            has_wall = bool(self.session.workspace.recipe.topology.holes)
            view.marks.set_fine_brush(has_wall and lit == "Object")

    def _layers(self) -> list[Layer]:
        return [
            layer for layer in self.session.images.users_layers if isinstance(layer, Image | Labels)
        ]

    def _brush(self, label: int) -> None:
        self.session.require_view().marks.pick_brush(label)

    def _enclose(self, mode: str) -> None:
        self.session.require_view().marks.pick_shape(mode)

    def _on_3d(self, in_3d: bool) -> None:
        self.tool.in_3d = in_3d
        self.refresh()

    def _on_start(self) -> None:
        self.tool.start_from(Start(self.start.currentData()))
        self.refresh()
        self.tool.prefer_the_image()

    def _on_prediction(self, index: int) -> None:
        self.tool.prediction = self._picked = self._layers()[index]
        self.refresh()

    def _on_preset(self, text: str) -> None:
        self.counts.setVisible(text == _COUNTS)
        topology = self.session.workspace.recipe.topology
        self.session.workspace.set_settings("topology", topology.replace(**PRESETS.get(text, {})))

    def _show_preset(self, step: str) -> None:
        if step == "topology" and self.preset.currentText() != _COUNTS:
            asked = self.session.workspace.recipe.topology
            fits = (name for name, values in PRESETS.items() if asked.replace(**values) == asked)
            self.preset.setCurrentText(next(fits, _COUNTS))
            self.counts.setVisible(self.preset.currentText() == _COUNTS)

    def _forget_outcome(self) -> None:
        self.outcome.clear()
        self.legend.hide()

    def _on_cut(self, result: CutResult) -> None:
        self.outcome.setText(str(result))
        self.outcome.show()
        self.legend.setVisible(bool(result.edits.any()))
