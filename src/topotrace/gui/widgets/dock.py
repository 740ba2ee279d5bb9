"""What every dock has: the image to work on, buttons that know why they cannot act, a status."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.viewer import ViewerModel
from qtpy.QtCore import QSize, QTimer
from qtpy.QtWidgets import (
    QDockWidget,
    QFileDialog,
    QFrame,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from topotrace.errors import TopoTraceError
from topotrace.gui.jobs import Lane
from topotrace.gui.session import Session
from topotrace.gui.tools.reviewing import Reviewing
from topotrace.gui.tools.saving import Saving
from topotrace.gui.widgets.controls import Button, choice, column, note, row, set_choices
from topotrace.gui.widgets.progress import Progress


class Dock(QWidget):
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.session = Session.of(viewer)
        self.buttons: dict[str, Button] = {}
        self.image = choice("The image to work on.")
        self.image.activated.connect(self._on_image)
        self.status, self.progress = note(), Progress()
        content, scroll = QWidget(), QScrollArea()
        self.body = QVBoxLayout(content)
        self.body.setContentsMargins(0, 0, 0, 0)
        self.body.setSpacing(4)
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setMinimumWidth(330)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.setSpacing(3)
        layout.addWidget(scroll, 1)
        layout.addWidget(self.progress)
        layout.addWidget(self.status)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.saving, self.offer = self.session.tool(Saving), note()
        self.recovery = row(
            self.offer,
            self.button("Restore", "Open that work again.", self.saving.recover),
            self.button("Discard", "Delete that work for good.", self.saving.discard),
        )
        self.recovery.layout().setStretch(0, 1)
        layout.insertWidget(0, self.recovery)
        layout.insertWidget(0, self._missing_image_row())
        self._stale = QTimer(self)
        self._stale.setSingleShot(True)
        self._stale.timeout.connect(self.refresh)
        self._placed, self._placing = False, QTimer(self)
        self._placing.setSingleShot(True)
        self._placing.timeout.connect(self._join_the_others)
        self.session.changed.connect(self._on_change)
        self.session.said.connect(self._say)
        self.session.progressed.connect(self.progress.set_share)
        self.session.prepare()

    def _missing_image_row(self) -> QWidget:
        saving, self.question = self.saving, note()
        use = "Put the outlines on the pixels that the file holds now."
        buttons = row(
            self.button("Locate…", "Choose the image's file.", self._locate, saving.stand_in),
            self.button("Use anyway", use, saving.use_changed_image, saving.changed_image),
        )
        self.missing = column(self.question, buttons)
        return self.missing

    def _locate(self) -> None:
        title = f"Where is {self.saving.stand_in().record.name}?"
        if name := QFileDialog.getOpenFileName(self, title)[0]:
            self.saving.locate(Path(name))

    def add(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.body.addWidget(widget)

    def button(
        self,
        text: str,
        tip: str,
        action: Callable[[], Any],
        check: Callable[[], Any] = lambda: None,
    ) -> Button:
        self.buttons[text] = button = Button(text, tip, check)
        button.clicked.connect(lambda: self._press(action))
        return button

    def stop_button(self, *lanes: Lane) -> Button:
        """A button that ends this dock's own jobs, and no other's."""

        def stop() -> None:
            for lane in lanes:
                lane.stop()

        def require_running() -> None:
            if not any(lane.busy for lane in lanes):
                raise TopoTraceError("Nothing that this dock started is running.")

        tip = "End the run. A refinement keeps what is on screen."
        return self.button("Stop", tip, stop, require_running)

    def history_buttons(self) -> tuple[Button, Button]:
        review = self.session.tool(Reviewing)
        return (
            self.button("Undo", "Take back the last change (Ctrl+Z).", review.undo, review.past),
            self.button("Redo", "Make it again (Ctrl+Shift+Z).", review.redo, review.future),
        )

    def refresh(self) -> None:
        session = self.session
        set_choices(self.image, [image.name for image in session.images])
        if session.view and session.view.image in session.images:
            self.image.setCurrentIndex(session.images.index(session.view.image))
        for button in self.buttons.values():
            button.refresh()
        self.offer.setText(self.saving.offer())
        self.recovery.setVisible(bool(self.offer.text()))
        self.question.setText(self.saving.question())
        self.missing.setVisible(bool(self.question.text()))
        self.progress.set_share(max(self.progress.share, 0.05) if session.busy else 0)

    def sizeHint(self) -> QSize:
        return QSize(350, 700)

    def hideEvent(self, event: Any) -> None:
        # Closing a dock only hides it. Minimising the window is spontaneous.
        if not event.spontaneous():
            self.closed()

    def showEvent(self, event: Any) -> None:
        self.session.open_docks.add(self)
        if not self._placed:
            self._placed = True
            self._placing.start(0)
            self.window().destroyed.connect(self.session.close)

    def closed(self) -> None:
        self.session.open_docks.discard(self)

    def _join_the_others(self) -> None:
        """As tabs, since two docks above each other do not fit a laptop's screen."""
        frame, window = self.parentWidget(), self.window()
        if (
            not isinstance(frame, QDockWidget)
            or window is frame
            or window.tabifiedDockWidgets(frame)
        ):
            return
        for other in self.session.open_docks:
            if other is not self and other.window() is window:
                window.tabifyDockWidget(other.parentWidget(), frame)
                frame.show()
                frame.raise_()
                return

    def _press(self, action: Callable[[], Any]) -> None:
        self.session.attempt(action)
        self.refresh()

    def _on_image(self, index: int) -> None:
        self.session.viewer.layers.selection.active = image = self.session.images[index]
        self.session.choose_image(image)

    def _on_change(self) -> None:
        self._stale.start(0)

    def _say(self, text: str) -> None:
        self.status.setText(text)
