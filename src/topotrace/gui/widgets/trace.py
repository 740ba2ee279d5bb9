"""The Trace dock: find, correct, teach and export."""

from functools import partial

from napari.viewer import Viewer
from qtpy.QtWidgets import QCheckBox, QWidget

from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.exporting import ExportTool
from topotrace.gui.tools.importing import ImportTool
from topotrace.gui.tools.other_size import OtherSizeTool
from topotrace.gui.tools.pointer import MouseTool, Pointer
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.tools.refining import RefineTool
from topotrace.gui.tools.regions import RegionTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.tools.training import FindMoreTool
from topotrace.gui.widgets.channels import ChannelButton
from topotrace.gui.widgets.classes import ColourRow
from topotrace.gui.widgets.controls import Fold, heading, note, row
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.file_buttons import export_button, import_button, project_buttons
from topotrace.gui.widgets.forms import Form
from topotrace.gui.widgets.pixel_size import CalibrationRows
from topotrace.gui.widgets.plots import EnergyPlot, ThresholdPlot
from topotrace.gui.widgets.regions import RegionButton
from topotrace.gui.widgets.stack_panel import StackPanel
from topotrace.gui.widgets.table import RegionTable
from topotrace.gui.widgets.toolbar import Toolbar
from topotrace.gui.widgets.weights import SamSwitch, with_learner
from topotrace.parameters import ChoiceSettings, ExportSettings
from topotrace.parameters.job import PREPROCESSING
from topotrace.workspace.workspace import Workspace

_IN_REGIONS = "This group holds regions. Press Propose to go back to the objects in them."


class TraceDock(Dock):
    title = "Trace"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.propose_tool = self.session.tool(ProposeTool)
        self.region_tool = self.session.tool(RegionTool)
        self.review_tool = self.session.tool(ReviewTool)
        self.refine_tool = self.session.tool(RefineTool)
        self.export_tool = self.session.tool(ExportTool)
        self.find_more_tool = self.session.tool(FindMoreTool)
        self.other_size_tool = self.session.tool(OtherSizeTool)
        self.import_tool = self.session.tool(ImportTool)
        self.region = RegionButton(self.session)
        self.add(self.image_row(self.region))
        self._add_finding()
        self._add_correcting()
        self._add_teaching()
        self._add_listing()
        self._add_files()
        self.session.images.switched.connect(self._clear_plots)
        self.refresh()

    def _add_finding(self) -> None:
        session, tool = self.session, self.propose_tool
        tip = "Find candidate outlines on the plane in view."
        propose = self.button("Propose", tip, self._propose, session.require_plane)
        self.thresholding = Form(session, "region", ["region_look", "region_level", "region_blur"])
        self.channels, self.stack = ChannelButton(session), StackPanel(self)
        stop = self.stop_button(
            tool.runner,
            self.refine_tool.runner,
            *self.stack.runners,
            self.import_tool.runner,
            self.region_tool.runner,
            shared=[self.find_more_tool.training.runner],
        )
        self.wanted = Form(session, "propose", ["look", "diameter", "interior"])
        self.scales = Form(session, "propose", ["sigma_value", "sigma_space", "threshold"])
        self.more = Form(session, "propose", ["smoothing", "flat", "paper_units"])
        self.reading = Form(session, "image", PREPROCESSING)
        self.filters = Form(session, "choose", list(ChoiceSettings.model_fields))
        self.counts, self.boundaries = ThresholdPlot(), QCheckBox("Show the boundary map")
        self.boundaries.setToolTip("The edges that were found, as a layer. Brighter is clearer.")
        self.boundaries.toggled.connect(tool.show_boundaries)
        tool.counted.connect(self.counts.show_counts)
        rarely = Fold("Rarely needed", self.counts, self.boundaries, self.more, self._layer_row())
        self.add(
            row(heading("1  Find"), propose, self.channels, stop),
            self.thresholding,
            self.stack,
            self._evidence_row(),
            self.scales,
            Fold(
                "What to look for",
                self.wanted,
                Fold("Filter the candidates", self.filters),
                Fold("How the image is read", self.reading),
                rarely,
            ),
        )

    def _propose(self) -> None:
        pointer = self.session.tool(Pointer)
        if self.region_tool.is_in_regions and pointer.tool is MouseTool.DRAW:
            pointer.use(MouseTool.OUTLINE)
        self.propose_tool.search()

    def _evidence_row(self) -> QWidget:
        tool = self.other_size_tool
        tip = "Show the other good answer, by setting About this wide. Press again to go back."
        self.evidence = Form(self.session, "propose", ["evidence"])
        other = self.button("Other size", tip, tool.switch, tool.require_offer)
        both = row(self.evidence, other)
        both.layout().setStretch(0, 3)
        both.layout().setStretch(1, 2)
        return both

    def _layer_row(self) -> QWidget:
        images = self.session.images
        join = "Treat the layers that are selected in the layer list as the channels of one image."
        part = "Treat each channel of this image as an image. The first keeps the outlines."
        return row(
            self.button("Join layers", join, images.join, images.require_joinable),
            self.button("Part layers", part, images.part, images.require_channels),
        )

    def _add_correcting(self) -> None:
        review, button, doubts = self.review_tool, self.button, self.session.tool(DoubtTool)
        accept = "Accept the selection (A), or click an outline."
        reject = "Reject the selection (R), or right-click an outline."
        worst = "Go to the most doubtful outline, or link of a stack, that you have not seen (W)."
        settle = "Settle the selected outlines, or all accepted ones, on the image's edges."
        self.weights = Form(self.session, "refine", ["lambda_image", "lambda_smooth"])
        self.add(
            row(
                heading("2  Correct"),
                button(
                    "Accept all", "Accept all shown.", review.accept_all, review.require_candidates
                ),
                button("Accept", accept, review.accept, review.require_selected_candidates),
                button("Reject", reject, review.reject, review.require_selection),
            ),
            Toolbar(self),
            row(
                button("Refine", settle, self.refine_tool.refine, self.refine_tool.require_targets),
                button("Next doubtful", worst, doubts.next, doubts.require_objects),
                *self.history_buttons(),
            ),
            self.weights,
            self._more_on_correcting(),
        )

    def _more_on_correcting(self) -> Fold:
        review, button = self.review_tool, self.button
        replace = "Swap the accepted regions that were in the way for the new one."
        smaller, larger = "The next smaller candidate ([).", "The next larger candidate (])."
        self.colours = ColourRow(self.session)
        self.sam, self.energy = SamSwitch(self), EnergyPlot()
        self.refine_tool.energies_changed.connect(self.energy.show_energies)
        self.prior = Form(self.session, "refine", ["lambda_prior"])
        rare = ["bandwidth", "pooled", "per_contour", "tolerance", "max_steps"]
        return Fold(
            "More on correcting",
            row(
                button("◀", "The previous region (Up).", review.previous, review.require_regions),
                button("▶", "The next region (Down).", review.next, review.require_regions),
                button("Shrink", smaller, review.shrink, review.require_resizable),
                button("Grow", larger, review.grow, review.require_resizable),
                button("Replace", replace, review.replace, review.require_replacement),
            ),
            self.colours,
            self.sam,
            Form(self.session, "refine", ["reach", "skip_refine"]),
            Fold("Rarely needed", self.energy, Form(self.session, "refine", rare)),
        )

    def _add_teaching(self) -> None:
        finder = self.find_more_tool
        tip = "Learn from what you accepted and rejected on this plane, and propose the rest."
        find = partial(with_learner, self, finder.find_more)
        more = self.button("Find more like these", tip, find, finder.require_reason)
        self.model_note = note()
        self.add(row(heading("3  Teach"), more), self.model_note, self.prior)

    def _add_listing(self) -> None:
        self.table = RegionTable(self.review_tool)
        self.body.addWidget(self.table, 1)

    def _add_files(self) -> None:
        exporting = self.export_tool
        layer = "Add the accepted regions as a Labels layer."
        to_labels = self.button("To labels", layer, exporting.to_layer, exporting.require_accepted)
        formats = Form(self.session, "export", list(ExportSettings.model_fields))
        self.calibration = CalibrationRows(self.session)
        self.add(
            Fold("More on files", row(to_labels, import_button(self)), self.calibration, formats)
        )
        self.add_footer(row(export_button(self), *project_buttons(self)))

    def next_action(self) -> str:
        if self.region_tool.is_in_regions:
            return "Propose"
        if self.propose_tool.is_poor:
            return "Find more like these"
        if self.buttons["Accept all"].isEnabled():
            return "Accept all"
        view = self.session.view
        if view is None or not view.document.work.accepted_in(view.document.group):
            return "Propose"
        return "Export" if view in self.refine_tool.has_run_on else "Refine"

    def refresh(self) -> None:
        super().refresh()
        for part in (
            self.channels,
            self.region,
            self.sam,
            self.stack,
            self.table,
            self.colours,
            self.calibration,
        ):
            part.refresh()
        source = self.session.workspace.recipe.region.region_source
        self.thresholding.setVisible(source == "threshold")
        self.scales.setVisible(source != "threshold")
        proposal = self.propose_tool.last
        for form in (self.wanted, self.scales, self.more, self.filters):
            form.set_obstacle(_IN_REGIONS if source else None)
        if source == "drawn":
            self.channels.setEnabled(False)
        for form in (self.wanted, self.scales, self.more):
            form.show_automatic(proposal.settings if proposal else None)
        model = self.session.workspace.model
        self.evidence.set_obstacle(_why_evidence_is_fixed(self.session.workspace))
        reading = proposal.pool.image.settings_in_force if proposal else None
        if reading and model and model.channels > 1:
            reading = reading.replace(colour="RGB" if model.rgb else "channels")
        self.reading.show_automatic(reading)
        self.model_note.setText(f"Using a model of {model}." if model else "No model is in use.")
        shapes = model and model.outline_prior
        self.prior.setVisible(bool(shapes))
        if shapes:
            self.prior.show_automatic(
                self.session.workspace.recipe.refine.replace(lambda_prior=shapes.agreement)
            )

    def _clear_plots(self) -> None:
        for plot in (self.counts, self.energy):
            plot.curve.clear()


def _why_evidence_is_fixed(workspace: Workspace) -> str | None:
    if workspace.recipe.region.region_source:
        return _IN_REGIONS
    if workspace.model:
        return "The model in use gives the evidence. Forget, in Train, drops it."
    if workspace.recipe.propose.paper_units:
        return "Contrast is not stretched to the image, so the pixels alone are looked at."
    return None
