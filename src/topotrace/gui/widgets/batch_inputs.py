"""The Batch dock's pattern and plate map, with a preview of what they give."""

from pathlib import Path
from types import SimpleNamespace

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QFileDialog, QLineEdit

from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.widgets.controls import captioned, column, note
from topotrace.gui.widgets.dock import Dock
from topotrace.parameters import ExperimentSettings

_MAP_TIP = "Add columns from a CSV file that says what is in each well or image, or take them away."


class BatchInputs:
    """`map_button` and `panel` are for the dock to place."""

    def __init__(self, dock: Dock, tool: BatchTool) -> None:
        self._dock, self._tool = dock, tool
        setting = ExperimentSettings.model_fields["pattern"]
        self.pattern, self.preview = QLineEdit(), note()
        self.pattern.setPlaceholderText("such as {condition}/{well}_w{channel}.tif")
        self.pattern.setToolTip(setting.description)
        self.pattern.textChanged.connect(lambda text: tool.set_fields(pattern=text.strip() or None))
        self.map_button = dock.button("Plate map…", _MAP_TIP, self._toggle_map, self._map_caption)
        self.panel = column(captioned(str(setting.title), self.pattern), self.preview)

    def refresh(self) -> None:
        fields, listing = self._tool.session.batch, self._tool.listing
        listing.follow()
        self.panel.setVisible(fields.images is not None)
        self.preview.setText("\n".join(listing.describe()))
        if (self.pattern.text().strip() or None) != fields.pattern:
            with QSignalBlocker(self.pattern):
                self.pattern.setText(fields.pattern or "")

    def _map_caption(self) -> object:
        self._tool.require_folders()
        return SimpleNamespace(caption="Remove map") if self._tool.session.batch.plate_map else None

    def _toggle_map(self) -> None:
        fields = self._tool.session.batch
        if fields.plate_map:
            self._tool.set_fields(plate_map=None)
        elif name := QFileDialog.getOpenFileName(
            self._dock, "The plate map", str(fields.images), "Tables (*.csv *.tsv *.txt)"
        )[0]:
            self._tool.set_fields(plate_map=Path(name))
