"""What a batch takes: its images, how they are named, and the files that go with them."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QFileDialog, QLineEdit

from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.widgets.controls import Button, captioned, column, note, row
from topotrace.gui.widgets.dock import Dock
from topotrace.gui.widgets.forms import Form
from topotrace.parameters import ExperimentSettings


class BatchInputs:
    """`panel` is for the dock to place. It shows once there is a folder of images."""

    def __init__(self, dock: Dock, tool: BatchTool) -> None:
        self._dock, self._tool = dock, tool
        setting = ExperimentSettings.model_fields["pattern"]
        self.pattern, self.preview = QLineEdit(), note()
        self.pattern.setPlaceholderText("such as {condition}/{well}_w{channel}.tif")
        self.pattern.setToolTip(setting.description)
        self.pattern.textChanged.connect(lambda text: tool.set_fields(pattern=text.strip() or None))
        self._repair = Form(tool.session, "masks", ["repair_masks"])
        extras = row(
            self._optional(
                "Plate map…",
                "Add columns from a CSV file that says what is in each well or image.",
                "plate_map",
                lambda path: tool.set_fields(plate_map=path),
            ),
            self._optional(
                "Masks…",
                "Measure, class and correct a folder of another tool's masks, such as Cellpose's.",
                "masks",
                tool.choose_masks,
            ),
            self._optional(
                "Regions…",
                "Search only in regions, from a folder with a file of outlines for each image.",
                "regions",
                tool.choose_regions,
            ),
        )
        names = captioned(str(setting.title), self.pattern)
        self.panel = column(self.preview, names, extras, self._repair)

    def refresh(self) -> None:
        fields, listing = self._tool.session.batch, self._tool.listing
        listing.follow()
        self.panel.setVisible(fields.images is not None)
        self._repair.setVisible(fields.masks is not None)
        self.preview.setText("\n".join(listing.describe()))
        if (self.pattern.text().strip() or None) != fields.pattern:
            with QSignalBlocker(self.pattern):
                self.pattern.setText(fields.pattern or "")

    def _optional(
        self, text: str, tip: str, field: str, take: Callable[[Path | None], None]
    ) -> Button:
        """Return a button that asks for a field's path and, once that is given, takes it away."""
        tool, title = self._tool, text.removesuffix("…")

        def check() -> object:
            tool.require_folders()
            is_given = getattr(tool.session.batch, field)
            return SimpleNamespace(caption=f"✓ {title}") if is_given else None

        def toggle() -> None:
            fields = tool.session.batch
            if getattr(fields, field):
                take(None)
            elif name := self._ask(title, fields.images, is_table=field == "plate_map"):
                take(Path(name))

        return self._dock.button(text, f"{tip} Press again to take it away.", toggle, check)

    def _ask(self, title: str, start: Path | None, is_table: bool) -> str:
        if is_table:
            kinds = "Tables (*.csv *.tsv *.txt)"
            return str(QFileDialog.getOpenFileName(self._dock, title, str(start), kinds)[0])
        return str(QFileDialog.getExistingDirectory(self._dock, title, str(start)))
