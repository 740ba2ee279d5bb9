"""A strip of tabs within a dock, so that only one set of controls takes up room at a time."""

from functools import partial

from qtpy.QtWidgets import QSizePolicy, QWidget

from topotrace.gui.canvas.colours import SKY_BLUE
from topotrace.gui.widgets.controls import column, row
from topotrace.gui.widgets.dock import Dock

_STYLE = f"""
QPushButton {{
    background: transparent; padding: 3px 1px; min-width: 0;
    border-radius: 0; border-bottom: 2px solid #66888888;
}}
QPushButton:checked {{ border-bottom-color: {SKY_BLUE}; }}
"""


class Pages:
    """`widget` is the strip with the open page below it. Each title is a button of the dock.

    If the pages `may_close`, a click on the open one's title closes it.
    """

    def __init__(self, dock: Dock, pages: dict[str, tuple[str, QWidget]], may_close: bool) -> None:
        self._pages = {title: page for title, (_, page) in pages.items()}
        self._may_close = may_close
        self._tabs = {
            title: dock.button(title, tip, partial(self._on_tab, title))
            for title, (tip, _) in pages.items()
        }
        for tab in self._tabs.values():
            tab.setCheckable(True)
            tab.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        strip = row(*self._tabs.values())
        strip.layout().setSpacing(0)
        for place, title in enumerate(pages):
            strip.layout().setStretch(place, strip.fontMetrics().horizontalAdvance(f" {title} "))
        strip.setStyleSheet(_STYLE)
        self.widget = column(strip, *self._pages.values())
        self.current = ""
        self.open(next(iter(pages)))

    def open(self, title: str) -> None:
        self.current = title
        for each, page in self._pages.items():
            self._tabs[each].setChecked(each == title)
            page.setVisible(each == title)

    def offer(self, title: str, is_offered: bool) -> None:
        """Show a page's title, or take the page away."""
        self._tabs[title].setVisible(is_offered)
        if not is_offered and title == self.current:
            self.open(next(iter(self._pages)))

    def _on_tab(self, title: str) -> None:
        self.open("" if self._may_close and title == self.current else title)
