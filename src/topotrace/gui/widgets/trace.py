"""The Trace dock: propose, review, refine and export."""

from pathlib import Path

from napari.viewer import Viewer
from qtpy.QtWidgets import QCheckBox, QFileDialog

from topotrace.gui.tools.exporting import Exporting
from topotrace.gui.tools.propagating import Propagating
from topotrace.gui.tools.proposing import Proposed, Proposing
from topotrace.gui.tools.refining import Refining
from topotrace.gui.tools.reviewing import Reviewing
from topotrace.gui.widgets.controls import Fold, row
from topotrace.gui.widgets.dialogs import ask_path, ask_stem, may_replace
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.forms import Form
from topotrace.gui.widgets.plots import EnergyPlot, ThresholdPlot
from topotrace.gui.widgets.table import RegionTable
from topotrace.io.exports import export_paths
from topotrace.parameters import ChoiceSettings, ExportSettings
from topotrace.workspace.project import SUFFIX

_PROJECTS = f"TopoTrace projects (*{SUFFIX})"


class TraceDock(Dock):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.proposing = self.session.tool(Proposing)
        self.reviewing = self.session.tool(Reviewing)
        self.refining = self.session.tool(Refining)
        self.exporting = self.session.tool(Exporting)
        self._shown_view = self.session.view
        self._add_proposing()
        self._add_reviewing()
        self._add_refining()
        self._add_exporting()
        self.refresh()

    def _add_proposing(self) -> None:
        tip = "Find candidate outlines on the plane in view."
        propose = self.button("Propose", tip, self.proposing.propose, self.session.here)
        self.scales = Form(self.session, "propose", ["sigma_value", "sigma_space", "threshold"])
        self.more = Form(self.session, "propose", ["smoothing", "flat", "paper_units"])
        self.counts, self.boundaries = ThresholdPlot(), QCheckBox("Show the boundary map")
        self.boundaries.setToolTip("TOP's boundaries as a layer; brighter ones persist longer.")
        self.boundaries.toggled.connect(self.proposing.show_boundaries)
        self.proposing.finished.connect(self._on_proposed)
        self.proposing.counted.connect(self.counts.show_counts)
        self.add(
            row(self.image, propose),
            self.scales,
            Fold("More on proposing", self.counts, self.more, self.boundaries),
        )

    def _add_reviewing(self) -> None:
        review, button = self.reviewing, self.button
        self.table = RegionTable(review)
        self.filters = Form(self.session, "choose", list(ChoiceSettings.model_fields))
        replace = "Swap the accepted regions that were in the way for the new one."
        self.add(
            row(
                button(
                    "Accept",
                    "Accept the selection (A), or click an outline.",
                    review.accept,
                    review.selected_candidates,
                ),
                button(
                    "Reject",
                    "Reject the selection (R), or right-click an outline.",
                    review.reject,
                    review.selected,
                ),
                button("Accept all", "Accept all shown.", review.accept_all, review.candidates),
                button("Replace", replace, review.replace, review.replacement),
            ),
            row(
                button("◀", "The previous region (Up).", review.previous, review.any_listed),
                button("▶", "The next region (Down).", review.next, review.any_listed),
                button(
                    "Shrink", "The next smaller candidate ([).", review.shrink, review.resizable
                ),
                button("Grow", "The next larger candidate (]).", review.grow, review.resizable),
                *self.history_buttons(),
            ),
        )
        self.body.addWidget(self.table, 1)
        self.add(Fold("Filter the candidates", self.filters))

    def _add_refining(self) -> None:
        tip = "Settle the selected outlines, or all accepted ones, on the image's edges."
        self.weights = Form(self.session, "refine", ["lambda_image", "lambda_smooth"])
        self.prior = Form(self.session, "refine", ["lambda_prior"])
        self.energy = EnergyPlot()
        self.energy.hide()
        self.refining.energies_changed.connect(self.energy.show_energies)
        more = Form(
            self.session, "refine", ["reach", "bandwidth", "pooled", "tolerance", "max_steps"]
        )
        through = (
            "Carry the accepted outlines on this slice through the stack. Corrected slices stay."
        )
        propagating = self.session.tool(Propagating)
        carry = self.button("Carry", through, propagating.propagate, propagating.targets)
        refine = self.button("Refine", tip, self.refining.refine, self.refining.targets)
        stop = self.stop_button(
            self.proposing.lane, self.refining.lane, propagating.lane, self.exporting.importing
        )
        self.add(
            row(refine, carry, stop),
            self.weights,
            self.prior,
            self.energy,
            Fold("More on refining", more),
        )

    def _add_exporting(self) -> None:
        exporting, saving, button = self.exporting, self.saving, self.button
        files = "Write the accepted regions as outlines, a label image and measurements."
        layer = "Add the accepted regions as a Labels layer."
        outlines = "Accept the outlines of an ImageJ, QuPath or napari file, or of a label image."
        self.add(
            row(
                button("Export", files, self._export, exporting.accepted),
                button("Save", "Save all work as a project.", self._save, saving.savable),
                button("Open", "Open a project.", self._open),
            ),
            Fold(
                "More on files",
                Form(self.session, "export", list(ExportSettings.model_fields)),
                row(
                    button("To labels", layer, exporting.to_layer, exporting.accepted),
                    button("Import", outlines, self._import, exporting.importable),
                ),
            ),
        )

    def refresh(self) -> None:
        super().refresh()
        self.table.refresh()
        if self._shown_view is not self.session.view:
            self._shown_view = self.session.view
            self.energy.hide()
        self.buttons["Carry"].setVisible(
            bool(self.session.view and self.session.view.image.ndim > 2)
        )
        shapes = self.session.model and self.session.model.outline_prior
        self.prior.setVisible(bool(shapes))
        if shapes:
            self.prior.show_automatic(
                self.session.recipe.refine.replace(lambda_prior=shapes.agreement)
            )

    def _on_proposed(self, proposed: Proposed) -> None:
        self.scales.show_automatic(proposed.settings)
        self.more.show_automatic(proposed.settings)

    def _export(self) -> None:
        suggestion = f"{self.exporting.suggested_stem()}.geojson"
        stem = ask_stem(self, "Export", suggestion, "Outlines (*.geojson)", ".geojson")
        if stem and may_replace(self, export_paths(stem, self.session.recipe)):
            self.exporting.export(stem)

    def _import(self) -> None:
        kinds = "Outlines (*.geojson *.zip *.roi *.csv *.tif *.tiff *.png)"
        folder = str(self.exporting.suggested_stem().parent)
        if name := QFileDialog.getOpenFileName(self, "Import outlines", folder, kinds)[0]:
            self.exporting.import_regions(Path(name))

    def _save(self) -> None:
        suggestion = str(self.saving.project or f"{self.exporting.suggested_stem()}{SUFFIX}")
        if path := ask_path(self, "Save the project", suggestion, _PROJECTS, SUFFIX):
            self.saving.save(path)

    def _open(self) -> None:
        if name := QFileDialog.getOpenFileName(self, "Open a project", "", _PROJECTS)[0]:
            self.saving.open(Path(name))
