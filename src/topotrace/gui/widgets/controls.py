"""The small parts that docks are made of."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.colours import SKY_BLUE

SPACING = 3  # pixels between controls
_CAPTION_WIDTH = 110  # pixels
_SUGGESTED = "QPushButton { background: #00795a; color: white; }"


class Button(QPushButton):
    """A button that is enabled while `check` passes, and else has its error for a tooltip.

    It shows its `caption`, which is its `name` unless that is set. What `check` returns may have
    a `caption` to show in its place, and a `count` to show after it.
    """

    def __init__(self, text: str, tip: str, check: Callable[[], Any]) -> None:
        super().__init__(text)
        self.name, self.caption = text, text
        self._tip, self._check = tip, check
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys with the canvas

    def suggest(self, is_next: bool) -> None:
        """Mark the button as the one to press next, or take the mark away."""
        style = _SUGGESTED if is_next and self.isEnabled() else ""
        if style != self.styleSheet():
            self.setStyleSheet(style)

    def refresh(self) -> None:
        result = None
        try:
            result = self._check()
        except TopoTraceError as error:
            self.setEnabled(False)
            self.setToolTip(str(error))
        else:
            self.setEnabled(True)
            self.setToolTip(self._tip)
        text, count = getattr(result, "caption", self.caption), getattr(result, "count", None)
        self.setText(f"{text} {count}" if isinstance(count, int) else text)


class MenuButton(QPushButton):
    """A button with a menu. Its caption may quote a user's names, so a long one is shortened."""

    def __init__(self) -> None:
        super().__init__()
        self.setMenu(QMenu(self))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def set_caption(self, text: str) -> None:
        short = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, _CAPTION_WIDTH)
        self.setText(short.replace("&", "&&"))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())


def row(*widgets: QWidget) -> QWidget:
    box = QWidget()
    layout = QHBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    for widget in widgets:
        layout.addWidget(widget)
    return box


def column(*widgets: QWidget) -> QWidget:
    box = QWidget()
    layout = QVBoxLayout(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    for widget in widgets:
        layout.addWidget(widget)
    return box


def captioned(caption: str, widget: QWidget) -> QWidget:
    label = QLabel(caption)
    label.setFixedWidth(label.fontMetrics().horizontalAdvance("Start from") + 12)
    box = row(label, widget)
    box.layout().setStretch(1, 1)
    return box


class Fold(QCollapsible):
    """A heading that hides its controls until it is clicked."""

    def __init__(self, title: str, *widgets: QWidget) -> None:
        # The arrows are text, since superqt's icons do not follow napari's theme.
        super().__init__(expandedIcon=" ", collapsedIcon=" ")
        self._title = title
        self.toggleButton().setIconSize(QSize(0, 0))
        self.setDuration(0)
        self.toggleButton().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.toggleButton().setStyleSheet(
            "text-align: left; background: transparent; padding: 1px;"
        )
        for layout in (self.layout(), self.content().layout()):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(SPACING)
        for widget in widgets:
            self.addWidget(widget)
        self.content().layout().setContentsMargins(2 * SPACING, 0, 0, 0)
        self.toggled.connect(self._on_toggled)
        self._on_toggled(False)

    def set_title(self, title: str) -> None:
        if title != self._title:
            self._title = title
            self._on_toggled(self.isExpanded())

    def _on_toggled(self, expanded: bool) -> None:
        self.setText(f"{'▾' if expanded else '▸'} {self._title}")
        # superqt only flattens what is folded away, which leaves it within the Tab key's reach.
        self.content().setVisible(expanded)


def choice(tip: str, items: Sequence[str] = ()) -> QComboBox:
    box = QComboBox()
    box.setToolTip(tip)
    box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    set_choices(box, items)
    return box


def set_choices(box: QComboBox, items: Sequence[str]) -> None:
    if list(items) != [box.itemText(i) for i in range(box.count())]:
        box.clear()
        box.addItems([str(item) for item in items])


def set_entries(box: QComboBox, texts: Mapping[str, str], chosen: str) -> None:
    """List a text for each name, which is that entry's data, and choose one name."""
    set_choices(box, list(texts.values()))
    for place, name in enumerate(texts):
        box.setItemData(place, name)
    box.setCurrentIndex(box.findData(chosen))


def heading(text: str) -> QLabel:
    label = QLabel(text)
    label.setStyleSheet("font-weight: bold;")
    label.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
    return label


def section(title: str, *widgets: QWidget) -> QWidget:
    """Return a step's heading, with some small controls at the right of it."""
    box = row(heading(title), *widgets)
    box.layout().insertStretch(1)
    box.layout().setContentsMargins(0, SPACING, 0, 0)
    return box


def note(text: str = "") -> QLabel:
    """Return a wrapping label. Its text is plain, since it may quote what a user typed."""
    label = QLabel(text)
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


class ProgressBar(QWidget):
    """A thin bar. Qt's own repaints the whole window at every value, which costs a frame."""

    def __init__(self) -> None:
        super().__init__()
        self.share = 0.0
        self.setFixedHeight(4)

    def set_share(self, share: float) -> None:
        if share != self.share:
            self.share = share
            self.update()

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.fillRect(0, 0, round(self.share * self.width()), self.height(), QColor(SKY_BLUE))
        painter.end()
