"""The Trace dock: find, correct, teach and export. Each part appears once it can act."""

from functools import partial

from napari.viewer import Viewer
from qtpy.QtWidgets import QCheckBox, QSizePolicy, QWidget

from topotrace.gui.tools.doubting import DoubtTool
from topotrace.gui.tools.exporting import ExportTool
from topotrace.gui.tools.importing import ImportTool
from topotrace.gui.tools.next_step import TEACH, next_step
from topotrace.gui.tools.other_size import OtherSizeTool
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.tools.refining import RefineTool
from topotrace.gui.tools.regions import RegionTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.tools.segmenting import SegmentTool
from topotrace.gui.tools.training import FindMoreTool
from topotrace.gui.widgets.channels import ChannelButton
from topotrace.gui.widgets.classes import ColourRow
from topotrace.gui.widgets.controls import Fold, note, row, section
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
from topotrace.jobs.groups import Group
from topotrace.parameters import ChoiceSettings, ExportSettings
from topotrace.parameters.job import PREPROCESSING
from topotrace.workspace.workspace import Workspace

_IN_REGIONS = "This group holds regions. Press Propose to go back to the objects in them."
_MORE_ON_FINDING = "More on finding"
_NO_IMAGE = "Drop an image on the window, or open one from the File menu."
_HOW_TO_START = "Or outline by hand: click an object, drag a box round it, or draw it."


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
        self.stack = StackPanel(self)
        save, reopen, new_job = project_buttons(self)
        self.add(top := self.image_row(new_job))
        top.layout().setStretch(0, 3)
        top.layout().setStretch(1, 2)
        self._add_finding()
        self._add_correcting()
        self._add_files()
        self.table = RegionTable(self.review_tool)
        self.body.addWidget(self.table, 1)
        self.body.addStretch()
        measure = "Go to the Measure tab, for the table, cells round nuclei, classes and plots."
        check = self.export_tool.require_accepted
        to_measure = self.button("Measure", measure, partial(self.show_dock, "Measure"), check)
        self.add_footer(row(to_measure, export_button(self), save, reopen))
        self.session.images.switched.connect(self._clear_plots)
        self.session.tool(DoubtTool).assessed.connect(self._on_change)
        self.refresh()

    def _add_finding(self) -> None:
        session, tool, sizes = self.session, self.propose_tool, self.other_size_tool
        tip = "Find candidate outlines on the plane in view."
        propose = self.button("Propose", tip, tool.search, session.require_plane)
        tip, segmenting = "Propose, Accept all and Refine in one press.", session.tool(SegmentTool)
        segment = self.button("Segment", tip, segmenting.segment, segmenting.require_plane)
        tip = "Show the other good answer, by setting About this wide. Press again to go back."
        other_size = self.button("Other size", tip, sizes.switch, sizes.require_offer)
        stop = self.stop_button(
            tool.runner,
            self.refine_tool.runner,
            *self.stack.runners,
            self.import_tool.runner,
            self.region_tool.runner,
            shared=[self.find_more_tool.training.runner],
        )
        stop.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.channels, self.region = ChannelButton(session), RegionButton(session)
        self.thresholding = Form(session, "region", ["region_look", "region_level", "region_blur"])
        self.look, self.model_note = Form(session, "propose", ["look"]), note()
        self.diameter = Form(session, "propose", ["diameter"])
        self.scales = Form(session, "propose", ["sigma_value", "sigma_space", "threshold"])
        self.scales.edited.connect(self._on_scales)
        self.finding = self._more_on_finding()
        self.add(
            section("1  Find", other_size, self.channels, self.region),
            self.thresholding,
            self.look,
            self.model_note,
            self.diameter,
            self.scales,
            row(propose, segment, *self.stack.finding, stop),
            self.finding,
        )

    def _more_on_finding(self) -> Fold:
        session, tool = self.session, self.propose_tool
        self.interior = Form(session, "propose", ["interior"])
        self.evidence = Form(session, "propose", ["evidence"])
        self.more = Form(session, "propose", ["smoothing", "flat", "paper_units"])
        self.reading = Form(session, "image", PREPROCESSING)
        names = dict.fromkeys(["count", "like", *ChoiceSettings.model_fields])
        self.filters = Form(session, "choose", list(names))
        self.counts, self.boundaries = ThresholdPlot(), QCheckBox("Show the boundary map")
        self.boundaries.setToolTip("The edges that were found, as a layer. Brighter is clearer.")
        self.boundaries.toggled.connect(tool.show_boundaries)
        tool.counted.connect(self.counts.show_counts)
        return Fold(
            _MORE_ON_FINDING,
            self.interior,
            self.evidence,
            Fold("Filter the candidates", self.filters),
            Fold("How the image is read", self.reading),
            Fold("Rarely needed", self.counts, self.boundaries, self.more, self._layer_row()),
        )

    def _on_scales(self) -> None:
        """A slider that is moved before Propose is pressed shows its effect too."""
        if self.session.view and not (self.propose_tool.last or self.propose_tool.runner.busy):
            self.session.attempt(self.propose_tool.search)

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
        clear = "Take the candidates away. Unlike Reject, this teaches nothing."
        worst = "Go to the most doubtful outline, or link of a stack, that you have not seen (W)."
        settle = "Settle the selected outlines, or all accepted ones, on the image's edges."
        learn = "Learn from what you accepted and rejected on this plane, and propose the rest."
        refining, finder = self.refine_tool, self.find_more_tool
        self.weights = Form(self.session, "refine", ["lambda_image", "lambda_smooth"])
        self.prior = Form(self.session, "refine", ["lambda_prior"])
        self.hint = note()
        self._reviewing = row(
            button("Accept all", "Accept all shown.", review.accept_all, review.require_candidates),
            button("Accept", accept, review.accept, review.require_selected_candidates),
            button("Reject", reject, review.reject, review.require_selection),
            button("Clear", clear, self.propose_tool.clear, review.require_candidates),
            button("Next doubtful", worst, doubts.next, doubts.require_objects),
        )
        self._reviewing.setStyleSheet("QPushButton { padding: 4px 2px; }")
        teach = partial(with_learner, self, finder.find_more)
        self._improving = row(
            button("Refine", settle, refining.refine, refining.require_targets),
            button(TEACH, learn, teach, finder.require_reason),
        )
        title = section("2  Correct", self.stack.extent, *self.history_buttons())
        title.layout().setStretchFactor(self.stack.extent, 1)
        self.add(
            title,
            Toolbar(self),
            self.stack.links,
            self._reviewing,
            self._improving,
            self.weights,
            self.prior,
            self._more_on_correcting(),
        )
        self.toolbar.layout().addWidget(self.hint, 1)

    def _more_on_correcting(self) -> Fold:
        review, button = self.review_tool, self.button
        replace = "Swap the accepted objects that were in the way for the new one."
        smaller, larger = "The next smaller candidate ([).", "The next larger candidate (])."
        self.colours = ColourRow(self.session)
        self.sam, self.energy = SamSwitch(self), EnergyPlot()
        self.refine_tool.energies_changed.connect(self.energy.show_energies)
        rare = ["bandwidth", "pooled", "per_contour", "tolerance", "max_steps"]
        return Fold(
            "More on correcting",
            row(
                button("◀", "The previous outline (Up).", review.previous, review.require_regions),
                button("▶", "The next outline (Down).", review.next, review.require_regions),
                button("Shrink", smaller, review.shrink, review.require_resizable),
                button("Grow", larger, review.grow, review.require_resizable),
                button("Replace", replace, review.replace, review.require_replacement),
            ),
            self.colours,
            self.sam,
            Form(self.session, "refine", ["reach", "skip_refine"]),
            Fold("Rarely needed", self.energy, Form(self.session, "refine", rare)),
        )

    def _add_files(self) -> None:
        exporting = self.export_tool
        layer = "Add the accepted objects as a Labels layer."
        to_labels = self.button("To labels", layer, exporting.to_layer, exporting.require_accepted)
        formats = Form(self.session, "export", list(ExportSettings.model_fields))
        self.calibration = CalibrationRows(self.session)
        self.add(
            Fold("More on files", row(to_labels, import_button(self)), self.calibration, formats)
        )

    def next_action(self) -> str:
        return next_step(self.session)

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
        self._show_what_can_act()
        source = self.session.workspace.recipe.region.region_source
        self.thresholding.setVisible(source == "threshold")
        model, wanted = self.session.workspace.model, (self.look, self.diameter)
        self.look.setVisible(source != "threshold" and not model)  # a model knows the look
        for form in (self.diameter, self.scales):
            form.setVisible(source != "threshold")
        proposal = self.propose_tool.last
        for form in (*wanted, self.interior, self.scales, self.more, self.filters):
            form.set_obstacle(_IN_REGIONS if source else None)
        if source == "drawn":
            self.channels.setEnabled(False)
        for form in (*wanted, self.interior, self.scales, self.more):
            form.show_automatic(proposal.settings if proposal else None)
        self.evidence.set_obstacle(_why_evidence_is_fixed(self.session.workspace))
        reading = proposal.pool.image.settings_in_force if proposal else None
        if reading and model and model.channels > 1:
            reading = reading.replace(colour="RGB" if model.rgb else "channels")
        self.reading.show_automatic(reading)
        choice, is_filtered = self.session.workspace.recipe.choose, self.propose_tool.is_filtered
        self.finding.set_title(_MORE_ON_FINDING + (" (a filter is on)" if is_filtered else ""))
        self.filters.rows["learnt_count"].native.setVisible(bool(model) or not choice.learnt_count)
        self.model_note.setText(f"Using a model of {model}." if model else "")
        self.model_note.setVisible(bool(model))
        shapes = model and model.outline_prior
        self.prior.setVisible(bool(shapes))
        if shapes:
            self.prior.show_automatic(
                self.session.workspace.recipe.refine.replace(lambda_prior=shapes.agreement)
            )

    def _show_what_can_act(self) -> None:
        view, workspace, buttons = self.session.view, self.session.workspace, self.buttons
        has_objects = view is not None and bool(view.document.work.objects)
        has_candidates = view is not None and bool(view.document.candidates)
        has_outlines = has_objects or has_candidates
        has_history = buttons["Undo"].isEnabled() or buttons["Redo"].isEnabled()
        has_job = (
            has_outlines
            or list(workspace.groups.items()) not in ([], [(None, Group())])
            or any(not document.work.is_empty for document in workspace.documents)
        )
        shown = {
            "Segment": not self.stack.is_shown,
            "Other size": buttons["Other size"].isEnabled(),
            "Stop": has_outlines or buttons["Stop"].isEnabled(),
            "Undo": has_outlines or has_history,
            "Redo": has_outlines or has_history,
            "Accept all": has_candidates,
            "Accept": has_candidates,
            "Clear": has_candidates,
            "Next doubtful": view is not None and workspace.group in view.document.work.groups,
            "Measure": has_objects,
            "Export": has_objects,
            "Save": has_job,
            "New job": has_job,
        }
        for name, is_shown in shown.items():
            buttons[name].setVisible(is_shown)
        self.toolbar.show_all(has_outlines)
        self.hint.setText(_HOW_TO_START if view else _NO_IMAGE)
        self.hint.setVisible(not has_outlines)
        self._reviewing.setVisible(has_outlines)
        # Refine also acts on someone else's layer.
        self._improving.setVisible(has_outlines or buttons["Refine"].isEnabled())
        self.table.setVisible(has_outlines)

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
