"""The buttons for a stack. They show only while the image in use is one."""

from functools import partial

from topotrace.gui.tools.carrying import CarryTool
from topotrace.gui.tools.stacking import StackTool
from topotrace.gui.widgets.controls import choice, row, set_choices
from topotrace.gui.widgets.dialogs import ask_which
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


class StackPanel:
    """The dock places `finding` beside Propose, and `extent` and `links` with the corrections."""

    def __init__(self, dock: Dock) -> None:
        self.session, self._dock, button = dock.session, dock, dock.button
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
        self.extent.setStyleSheet("QComboBox { padding: 3px 0 3px 4px; }")
        self.finding = (
            button("Whole stack", whole, self._segment, tool.require_stack),
            button("Carry", carry, carrying.carry, carrying.require_targets),
        )
        self.links = row(
            button("Join", join, tool.join, two),
            button("Break here", parted, tool.break_here, one),
            button("Delete onward", onward, tool.delete_onward, one),
            self._division,
        )

    @property
    def is_shown(self) -> bool:
        return self.session.view is not None and len(self.session.view.source.shape) > 2

    def refresh(self) -> None:
        view, (whole, carry) = self.session.view, self.finding
        has_objects = view is not None and view.document.group in view.document.work.groups
        whole.setVisible(self.is_shown)
        carry.setVisible(self.is_shown and (has_objects or carry.isEnabled()))
        self.links.setVisible(self.is_shown and has_objects)
        self.extent.setVisible(has_objects and len(self.tool.extents) > 1)
        self._division.setVisible(view is not None and "T" in view.source.axes)
        set_choices(self.extent, [_EXTENTS[each] for each in self.tool.extents])
        self.extent.setCurrentText(_EXTENTS[self.tool.extent])

    def _segment(self) -> None:
        letters = self.tool.require_stack().source.axes[:-2]
        if "Q" in letters:
            meanings = _MEANINGS[len(letters)]
            question = "The file does not say what its planes are."
            if not (answer := ask_which(self._dock, "Whole stack", question, meanings)):
                return
            self.tool.name_axes(meanings[answer])
        self.tool.segment()
