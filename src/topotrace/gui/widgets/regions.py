"""The choice of where in the image the objects are sought."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from topotrace.gui.session.session import Session
from topotrace.gui.tools.pointer import MouseTool, Pointer
from topotrace.gui.tools.regions import RegionTool, Side
from topotrace.gui.widgets.controls import MenuButton
from topotrace.gui.widgets.file_buttons import ask_outlines

_SIDES: dict[Side, str] = {"within": "Inside", "without": "Outside"}


class RegionButton(MenuButton):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self._tool = session, session.tool(RegionTool)
        self._was_in_regions = False
        session.workspace.group_changed.connect(self._end_drawing)
        self.menu().aboutToShow.connect(self._list_choices)

    def refresh(self) -> None:
        within, without = map(self._tool.confined_by, _SIDES)
        text = f"In {within}" if within else f"Not in {without}" if without else "Region"
        self.setEnabled(self.session.view is not None)
        self.set_caption(text)
        tip = "Search only inside a region, such as a tumour, or leave one out."
        self.setToolTip(tip if self.session.view else "Open an image first.")

    def _list_choices(self) -> None:
        tool = self._tool
        self.menu().clear()
        self._add("Draw a region", self._draw)
        self._add("Import regions…", self._import)
        self._add("Threshold a region", tool.threshold)
        self.menu().addSeparator()
        self._add(
            "Search everywhere", tool.search_everywhere, not any(map(tool.confined_by, _SIDES))
        )
        for name in tool.offered():
            for side, word in _SIDES.items():
                is_chosen = tool.confined_by(side) == name
                self._add(f"{word} {name}", partial(tool.toggle, side, name), is_chosen)

    def _add(self, text: str, act: Callable[[], None], is_chosen: bool | None = None) -> None:
        action = self.menu().addAction(text.replace("&", "&&"))
        action.setCheckable(is_chosen is not None)
        action.setChecked(bool(is_chosen))
        action.triggered.connect(lambda: self.session.attempt(act))

    def _draw(self) -> None:
        self.session.require_plane()
        self._tool.begin_drawing()
        self.session.tool(Pointer).use(MouseTool.DRAW)
        self.session.said.emit("Drag round each region, and then press the green button.")

    def _end_drawing(self) -> None:
        """Give the mouse its usual tool back, once the regions' group is left."""
        pointer = self.session.tool(Pointer)
        if self._was_in_regions and pointer.tool is MouseTool.DRAW:
            pointer.tool = MouseTool.OUTLINE
        self._was_in_regions = self._tool.is_in_regions

    def _import(self) -> None:
        if name := ask_outlines(self, self.session, "Import regions"):
            self._tool.import_file(Path(name))
