"""The Measure dock: cells round nuclei, the table, and classes."""

from contextlib import suppress
from functools import partial

from napari.viewer import Viewer
from qtpy.QtWidgets import QCheckBox, QLabel, QLineEdit

from topotrace.errors import TopoTraceError
from topotrace.gui.tools.expanding import ExpandTool
from topotrace.gui.tools.measuring import MeasureTool
from topotrace.gui.tools.reviewing import ReviewTool
from topotrace.gui.widgets.classes import ClassPanel, ColourRow
from topotrace.gui.widgets.controls import choice, column, heading, note, row, set_choices
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.file_buttons import export_button
from topotrace.gui.widgets.forms import Form
from topotrace.gui.widgets.formulas import FormulaPanel
from topotrace.gui.widgets.measure_table import MeasureTable
from topotrace.gui.widgets.pages import Pages
from topotrace.gui.widgets.pixel_size import CalibrationRows
from topotrace.gui.widgets.scatter_plot import ScatterPlot
from topotrace.gui.widgets.track_plot import TrackPlot
from topotrace.jobs.units import distance_in
from topotrace.metrics.columns import unit_symbol
from topotrace.metrics.units import Sampling
from topotrace.parameters.job import ImageSettings
from topotrace.words import counted_objects

_BY_DISTANCE = "by a distance"
_OVER_TIME = "Over time"


class MeasureDock(Dock):
    title = "Measure"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.expand_tool = expanding = self.session.tool(ExpandTool)
        self.measure_tool = measuring = self.session.tool(MeasureTool)
        self.extent = choice("How far each cell reaches: as a channel shows it, or a set distance.")
        self.extent.activated.connect(self._on_change)
        self.distance, self.unit = QLineEdit("5"), QLabel()
        self.unit.setFixedWidth(30)
        self.distance.setToolTip("How far beyond its nucleus a cell reaches.")
        self.distance.setFixedWidth(50)
        self._job_distance: float | None = None  # the last that the box was given
        self.calibration = CalibrationRows(self.session)
        self.white = Form(self.session, "image", ["white"])
        self.table = MeasureTable(self.session.tool(ReviewTool))
        self.whole = QCheckBox("Whole solids or tracks")
        self.whole.setToolTip("One row for each object of the stack, or else the plane in view.")
        self.whole.setChecked(measuring.takes_whole)
        self.whole.toggled.connect(measuring.take_whole)
        self.classes = ClassPanel(self)
        self.formulas = FormulaPanel(self.session)
        self.colours = ColourRow(self.session)
        self.plot = ScatterPlot(self.session)
        self.track_plot = TrackPlot(self.session)
        grow = "Outline a cell round each accepted nucleus, in a group of their own."
        expand = self.button("Expand", grow, self._expand, expanding.require_nuclei)
        columns = self.button(
            "Columns", "Choose the columns.", lambda: None, measuring.require_rows
        )
        columns.setMenu(self.table.menu)
        copy = "Copy the table, to paste it in a spreadsheet."
        self.cells = row(
            heading("Cells"),
            self.extent,
            self.distance,
            self.unit,
            expand,
            self.stop_button(expanding.runner),
        )
        self.cells.layout().setStretch(1, 1)
        self.count = note()
        trace = self.button("Trace", "Go to the Trace tab.", partial(self.show_dock, "Trace"))
        count_row = row(self.count, self.whole, trace)
        count_row.layout().setStretch(0, 1)
        pages = {
            "Classes": (
                "Sort the objects, as into positive and negative, and colour their outlines.",
                column(self.classes, self.colours),
            ),
            "Formulas": ("Work out new columns, and leave objects out.", self.formulas),
            "Plot": ("A scatter of two measurements, or a histogram.", self.plot),
            _OVER_TIME: ("The lineage, or a measurement against time.", self.track_plot),
            "Pixel size": (
                "The image's calibration, which gives the table its units.",
                column(self.calibration, self.white),
            ),
        }
        self.pages = Pages(self, pages, may_close=True)
        self.add(self.image_row(), self.cells, count_row, self.formulas.left_out)
        self.body.addWidget(self.table, 1)
        self.add(self.pages.widget)
        self.add_footer(
            row(
                columns,
                self.button("Copy", copy, self.table.copy, measuring.require_rows),
                *self.history_buttons(),
                export_button(self),
            )
        )
        measuring.measured.connect(self._on_change)
        self.refresh()

    def showEvent(self, event: object) -> None:
        super().showEvent(event)
        self.measure_tool.wanted_by.append(self.isVisible)
        self.measure_tool.update()

    def closed(self) -> None:
        super().closed()
        if self.isVisible in self.measure_tool.wanted_by:
            self.measure_tool.wanted_by.remove(self.isVisible)

    def next_action(self) -> str:
        if not self._has_objects():  # cells that were all deleted can be grown again
            is_grown = self.session.workspace.recipe.expand.enabled
            return "Expand" if is_grown and self.buttons["Expand"].isEnabled() else "Trace"
        return "Expand" if self.expand_tool.is_likely_next else "Export"

    def refresh(self) -> None:
        super().refresh()
        self._list_extents()
        self._show_count()
        is_growing = self.expand_tool.runner.busy
        self.buttons["Expand"].setVisible(not is_growing)
        self.buttons["Stop"].setVisible(is_growing)
        self.pages.offer(_OVER_TIME, self.track_plot.tool.has_tracks)
        self.whole.setVisible(self.measure_tool.has_linked_objects)
        self.white.setVisible(bool(self.session.view and self.session.view.source.rgb))
        self.white.show_automatic(ImageSettings(white=self.measure_tool.automatic_white))
        for part in (
            self.table,
            self.track_plot,
            self.classes,
            self.formulas,
            self.colours,
            self.calibration,
        ):
            part.refresh()
        self.plot.refresh()

    def _has_objects(self) -> bool:
        view = self.session.view
        return view is not None and self.session.workspace.group in view.document.work.groups

    def _show_count(self) -> None:
        view, group = self.session.view, self.session.workspace.group
        self.buttons["Trace"].setVisible(not self._has_objects())
        if self._has_objects():
            self.count.setText(counted_objects(len(self.measure_tool.rows()), group))
        else:
            self.count.setText("Nothing to measure until outlines are accepted.")
        holds_regions = self.session.workspace.settings_of(group).holds_regions
        self.cells.setVisible(bool(view and view.document.work.objects) and not holds_regions)

    def _list_extents(self) -> None:
        """Offer first the channels that the nuclei were not outlined on."""
        view, workspace = self.session.view, self.session.workspace
        channels = view.source.channels if view else ()
        nuclear = workspace.settings_of(self.expand_tool.groups()[0]).recipe.image.channels
        ordered = sorted(channels, key=lambda name: name in nuclear) if len(channels) > 1 else []
        self._channels: list[str | None] = [*ordered] or [None]
        if view and view.source.rgb:
            self._channels.insert(0, None)
        shown = [f"as far as {name or 'the image'} shows" for name in self._channels]
        set_choices(self.extent, [*shown, _BY_DISTANCE])
        for widget in (self.distance, self.unit):
            widget.setVisible(self.extent.currentText() == _BY_DISTANCE)
        expand, distance = workspace.settings_of(self.expand_tool.groups()[1]).recipe.expand, None
        with suppress(TopoTraceError):
            distance = distance_in(expand, Sampling.of(view.source).pixel) if view else None
        if view and expand.distance and distance != self._job_distance:
            self.distance.setText(f"{distance:.6g}" if distance else "")
        self._job_distance = distance
        self.unit.setText(unit_symbol(view.source.units[-1]) if view else "")

    def _expand(self) -> None:
        if self.extent.currentText() != _BY_DISTANCE:
            self.expand_tool.expand(self._channels[self.extent.currentIndex()], None)
            return
        try:
            distance = float(self.distance.text().replace(",", "."))
        except ValueError:
            raise TopoTraceError(f"{self.distance.text()!r} is not a number.") from None
        self.expand_tool.expand(None, distance)
