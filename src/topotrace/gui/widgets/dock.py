"""What every dock has: the image to work on, buttons that know why they cannot act, a status."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from napari.viewer import ViewerModel
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import (
    QDockWidget,
    QFileDialog,
    QFrame,
    QInputDialog,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.debouncer import Debouncer
from topotrace.gui.session.jobs import JobRunner
from topotrace.gui.session.session import Session
from topotrace.gui.tools.bindings import Bindings
from topotrace.gui.tools.calibrating import CalibrateTool
from topotrace.gui.tools.clearing import ClearTool
from topotrace.gui.tools.colouring import ColourTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.tools.mask_offer import MaskOffer
from topotrace.gui.tools.saving import SaveTool
from topotrace.gui.tools.stack_layers import StackLayers
from topotrace.gui.tools.undoing import UndoTool
from topotrace.gui.widgets.controls import (
    SPACING,
    Button,
    ProgressBar,
    choice,
    column,
    note,
    row,
    set_choices,
)
from topotrace.gui.widgets.dialogs import may_lose
from topotrace.words import group_title

_NEW, _RENAME, _DELETE = "New group…", "Rename this group…", "Delete group"
_STATUS_LINES = 3
_FIRST_PROGRESS = 0.05  # shown as soon as anything runs


class Dock(QWidget):
    title = ""  # of its tab, which has no room for the plugin's name
    has_brushes = False  # whether it offers the tools that paint strokes and draw boxes

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self.session = Session.of(viewer)
        self.session.tool(Bindings)
        self.session.tool(ColourTool)
        self.session.tool(StackLayers)
        self.save_tool = self.session.tool(SaveTool)
        self.autosave = self.save_tool.autosave
        self.buttons: dict[str, Button] = {}
        self.toolbar: Any = None  # of the docks that have the mouse's tools
        self.group = choice("The group of objects to work on. Groups may overlap each other.")
        self.group.activated.connect(self._on_group)
        self.image = choice("The image to work on.")
        self.image.activated.connect(self._on_image)
        self.status, self.progress = note(), ProgressBar()
        content, scroll = QWidget(), QScrollArea()
        self.body = QVBoxLayout(content)
        self.body.setContentsMargins(0, 0, 0, 0)
        self.body.setSpacing(SPACING)
        scroll.setWidget(content)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setMinimumWidth(330)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.setSpacing(3)
        layout.addWidget(scroll, 1)
        layout.addWidget(self.progress)
        self._status_area = self._scrolled_status()
        layout.addWidget(self._status_area)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        layout.insertWidget(0, self._recovery_row())
        layout.insertWidget(0, self._missing_image_row())
        layout.insertWidget(0, self._mask_row())
        self._placed = False
        self._refreshing = Debouncer(self.refresh, parent=self)
        self._placing = Debouncer(self._tabify, parent=self)
        self.session.changed.connect(self._on_change)
        self.session.said.connect(self._say)
        self.session.progressed.connect(self.progress.set_share)
        self.session.compile_kernels()

    def _scrolled_status(self) -> QWidget:
        area = QScrollArea()
        area.setWidget(self.status)
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        return area

    def _recovery_row(self) -> QWidget:
        self.offer = note()
        recover = partial(self.autosave.recover, partial(may_lose, self, "Restoring"))
        self.recovery = row(
            self.offer,
            self.button("Restore", "Open that work again.", recover),
            self.button("Discard", "Delete that work for good.", self.autosave.discard),
        )
        self.recovery.layout().setStretch(0, 1)
        return self.recovery

    def _missing_image_row(self) -> QWidget:
        tool = self.save_tool
        use = "Put the outlines on the pixels that the file holds now."
        buttons = row(
            self.button("Locate…", "Choose the image's file.", self._locate, tool.require_stand_in),
            self.button("Use anyway", use, tool.use_changed_image, tool.require_changed_image),
        )
        self.question = note()
        self.missing = column(self.question, buttons)
        return self.missing

    def _mask_row(self) -> QWidget:
        tool = self.session.tool(MaskOffer)
        buttons = row(
            self.button(
                "Import mask", "Accept its objects as outlines of that image.", tool.accept
            ),
            self.button("Keep as layer", "Leave it as napari opened it.", tool.decline),
        )
        self.mask_question = note()
        self.mask_offer = column(self.mask_question, buttons)
        return self.mask_offer

    def _locate(self) -> None:
        title = f"Where is {self.save_tool.require_stand_in().record.name}?"
        if name := QFileDialog.getOpenFileName(self, title)[0]:
            self.save_tool.locate(Path(name))

    def add(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.body.addWidget(widget)

    def add_footer(self, widget: QWidget) -> None:
        """Add what must stay in sight, however far the rest is scrolled."""
        self.layout().insertWidget(self.layout().indexOf(self.progress), widget)

    def button(
        self,
        text: str,
        tip: str,
        action: Callable[[], Any],
        check: Callable[[], Any] = lambda: None,
    ) -> Button:
        return self.register(Button(text, tip, check), action)

    def register(self, button: Button, action: Callable[[], Any]) -> Button:
        """Make a button act, and keep it up to date."""
        self.buttons[button.name] = button
        button.clicked.connect(lambda: self._press(action))
        return button

    def stop_button(self, *runners: JobRunner, shared: Sequence[JobRunner] = ()) -> Button:
        """Return a button that ends this dock's own jobs, and no other's."""

        def stop() -> None:
            # A job that another dock may have begun is stopped only when it is the last.
            for runner in runners if any(each.busy for each in runners) else shared:
                runner.stop()

        def require_running() -> None:
            if not any(runner.busy for runner in (*runners, *shared)):
                raise TopoTraceError("Nothing that this dock started is running.")

        tip = "End the run. A refinement keeps what is on screen."
        return self.button("Stop", tip, stop, require_running)

    def history_buttons(self) -> tuple[Button, Button]:
        tool = self.session.tool(UndoTool)
        undo = "Take back the last change to this image or to the settings (Ctrl+Z)."
        return (
            self.button("Undo", undo, tool.undo, tool.require_undoable),
            self.button("Redo", "Make it again (Ctrl+Shift+Z).", tool.redo, tool.require_redoable),
        )

    def show_dock(self, name: str) -> None:
        """Bring another of TopoTrace's docks to the front, and open it if need be."""
        frame, _ = self.session.viewer.window.add_plugin_dock_widget("topotrace", name, tabify=True)
        frame.show()
        frame.raise_()

    def image_row(self, *more: QWidget) -> QWidget:
        """Return the choices of image and of group."""
        return row(self.image, self.group, *more)

    def next_action(self) -> str:
        """Return the text of the button that a newcomer should press next."""
        return ""

    def offers_tools(self) -> bool:
        """Say whether the mouse's tools are here, and this dock is not behind another's tab."""
        return self.toolbar is not None and (self.isWindow() or not self.visibleRegion().isEmpty())

    def refresh(self) -> None:
        session, workspace = self.session, self.session.workspace
        set_choices(self.image, [view.source.name for view in session.images.views])
        if session.view:
            self.image.setCurrentIndex(session.images.views.index(session.view))
        groups = workspace.group_names
        titles = map(group_title, groups)
        set_choices(self.group, [*titles, _NEW, _RENAME, _DELETE])
        self.group.setCurrentIndex(groups.index(workspace.group))
        for button in self.buttons.values():
            button.refresh()
        self.mask_question.setText(question := session.tool(MaskOffer).question())
        self.mask_offer.setVisible(bool(question))
        suggested = "Import mask" if question else self.next_action()
        for text, button in self.buttons.items():
            button.suggest(text == suggested)
        if self.toolbar:
            self.toolbar.refresh()
        self.offer.setText(self.autosave.offer())
        self.recovery.setVisible(bool(self.offer.text()))
        self.question.setText(self.save_tool.question())
        self.missing.setVisible(bool(self.question.text()))
        busy = session.runners.busy
        self.progress.set_share(max(self.progress.share, _FIRST_PROGRESS) if busy else 0)

    def sizeHint(self) -> QSize:
        return QSize(338, 700)

    def hideEvent(self, event: Any) -> None:
        # Closing a dock only hides it. Minimising the window is spontaneous.
        if not event.spontaneous():
            self.closed()

    def showEvent(self, event: Any) -> None:
        # A fixed height keeps the buttons in place. napari's font is known only by now.
        line = self.status.fontMetrics().lineSpacing()
        self._status_area.setFixedHeight(_STATUS_LINES * line + 2 * SPACING)
        self.session.open_docks.add(self)
        self.session.tool(CalibrateTool).look_at_new_images()
        self._on_visibility(not event.spontaneous())
        if not self._placed:
            self._placed = True
            self._placing.request()
            self.window().destroyed.connect(self.session.close)

    def closed(self) -> None:
        self.session.open_docks.discard(self)

    def _tabify(self) -> None:
        """Become a tab, since two docks above each other do not fit a laptop's screen."""
        frame, window = self.parentWidget(), self.window()
        if isinstance(frame, QDockWidget):
            frame.setWindowTitle(self.title)
            frame.visibilityChanged.connect(self._on_visibility)  # a tab gets no show event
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

    def _on_visibility(self, is_in_front: bool) -> None:
        if is_in_front:
            self.session.images.show_marks(self.has_brushes)

    def _press(self, action: Callable[[], Any]) -> None:
        self.session.attempt(action)
        self.refresh()

    def _on_image(self, index: int) -> None:
        view = self.session.images.views[index]
        self.session.viewer.layers.selection.active = view.image
        self.session.images.use(view)

    def _on_group(self, index: int) -> None:
        groups, tool = self.session.workspace.group_names, self.session.tool(GroupTool)
        if index < len(groups):
            self.session.workspace.use_group(groups[index])
            return
        if self.group.itemText(index) == _DELETE:
            confirm = partial(may_lose, self, "Deleting the group")
            self._press(partial(self.session.tool(ClearTool).delete_group, confirm))
            return
        title = self.group.itemText(index).removesuffix("…")
        name, is_given = QInputDialog.getText(self, title, "Its name, such as nuclei:")
        action = tool.add if index == len(groups) else tool.rename
        self._press(lambda: is_given and action(name))

    def _on_change(self, *_: object) -> None:
        self._refreshing.request()

    def _say(self, text: str) -> None:
        self.status.setText(text)
