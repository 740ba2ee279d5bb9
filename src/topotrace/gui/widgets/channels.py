"""The choice of the channels that the group in use is outlined on."""

from functools import partial

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.widgets.controls import MenuButton


class ChannelButton(MenuButton):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self._tool = session, session.tool(GroupTool)
        self.setToolTip("The channels in which the objects are sought. All are measured.")
        self.menu().aboutToShow.connect(self._list_channels)

    def refresh(self) -> None:
        view, chosen = self.session.view, self.session.workspace.recipe.image.channels
        self.setVisible(bool(chosen) or (view is not None and len(view.source.channels) > 1))
        self.setEnabled(view is not None)
        self.set_caption(f"On {', '.join(chosen)}" if chosen else "Channels")

    def _list_channels(self) -> None:
        names = self.session.require_view().source.channels
        try:
            is_all = not self.session.workspace.recipe.image.channels
            chosen = [None] if is_all else [names[place] for place in self._tool.channels()]
        except TopoTraceError:
            chosen = []
        self.menu().clear()
        for name in (None, *names):
            action = self.menu().addAction((name or "All channels").replace("&", "&&"))
            action.setCheckable(True)
            action.setChecked(name in chosen)
            action.triggered.connect(partial(self._toggle, name))

    def _toggle(self, name: str | None, *_: object) -> None:
        self.session.attempt(lambda: self._tool.toggle_channel(name))
