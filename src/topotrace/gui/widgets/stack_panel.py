"""The buttons for a stack. They show only while the image in use is one."""

from functools import partial

from qtpy.QtWidgets import QInputDialog, QVBoxLayout, QWidget

from topotrace.gui.tools.carrying import CarryTool
from topotrace.gui.tools.stacking import StackTool
from topotrace.gui.widgets.controls import SPACING, choice, row, set_choices
from topotrace.gui.widgets.dock import Dock

_MEANINGS = {
    1: {"Slices through a volume (Z)": "Z", "Frames of a film (T)": "T"},
    2: {"A film of volumes (T, then Z)": "TZ"},
}

_EXTENTS = {
    "plane": "Edit this plane",
    "solid": "Edit the whole solid",
    "onward": "Edit from here on",
}


class StackPanel(QWidget):
    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self.session, button = dock.session, dock.button
        self.tool = tool = dock.session.tool(StackTool)
        carrying = dock.session.tool(CarryTool)
        self.runners = tool.runner, carrying.runner
        whole = "Find the objects of every plane, as solids in a volume or as tracks in a film."
        carry = (
            "Carry the accepted outlines on this slice through the stack. Corrected slices stay."
        )
        onward = "Delete the selected objects on this plane and all later ones."
        parted = "Make another object of the selected one, from this plane on."
        join = "Make one object of the selected ones."
        divide = "Make the selected track that begins first the mother of the others."
        one, two = tool.require_objects, partial(tool.require_objects, 2)
        self._division = button("Division", divide, tool.divide, two)
        self.extent = choice("The planes that Split, Merge and Fill holes act on.")
        self.extent.activated.connect(lambda index: tool.set_extent(tool.extents[index]))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(SPACING)
        first = row(
            button("Whole stack", whole, self._segment, tool.require_stack),
            button("Carry", carry, carrying.carry, carrying.require_targets),
            self.extent,
        )
        first.layout().setStretch(2, 1)
        layout.addWidget(first)
        layout.addWidget(
            row(
                button("Join", join, tool.join, two),
                button("Break here", parted, tool.break_here, one),
                button("Delete onward", onward, tool.delete_onward, one),
                self._division,
            )
        )

    def refresh(self) -> None:
        view = self.session.view
        self.setVisible(view is not None and len(view.source.shape) > 2)
        self._division.setVisible(view is not None and "T" in view.source.axes)
        set_choices(self.extent, [_EXTENTS[each] for each in self.tool.extents])
        self.extent.setCurrentText(_EXTENTS[self.tool.extent])

    def _segment(self) -> None:
        letters = self.tool.require_stack().source.axes[:-2]
        if "Q" in letters:
            meanings = _MEANINGS[len(letters)]
            question = "The file does not say what its planes are."
            answer, is_given = QInputDialog.getItem(
                self, "Whole stack", question, list(meanings), editable=False
            )
            if not is_given:
                return
            self.tool.name_axes(meanings[answer])
        self.tool.segment()
