"""The autosave that makes a crash harmless."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from weakref import WeakSet

from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.projects import records
from topotrace.gui.session.session import Session
from topotrace.gui.tools import project_contents
from topotrace.gui.tools.training import TrainTool
from topotrace.models.model import Model
from topotrace.words import group_title
from topotrace.workspace import recovery
from topotrace.workspace.objects import GroupName
from topotrace.workspace.project import ImageRecord, Project
from topotrace.workspace.project_file import load_project, save_project
from topotrace.workspace.work import Work

_DELAY = 700  # ms from a change to its autosave
_MAX_BYTES = 20e6  # of an image that is stored with its work


# It is given what would be lost, in words, and says whether to go on.
Confirm = Callable[[list[str]], bool]


class Autosave:
    """The autosave keeps a project of the session for as long as anything in it is unsaved."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.path = recovery.new_autosave()
        self.offers = recovery.abandoned()
        self._runner = session.runners.add(stoppable=False)
        self._due = session.runners.debounce(self._autosave, _DELAY)
        self._checked = records.CheckedOrigins()
        self._unsaved: set[ImageView] = set()
        self._setup_unsaved = False
        self.models_in_files: WeakSet[Model] = WeakSet()
        self._closed: list[ImageRecord] = []  # unsaved work on images that were removed
        self._recovered: list[Path] = []  # deleted once their work is in our own autosave
        session.images.added.connect(self._watch)
        session.images.closing.connect(self._on_image_closing)
        session.images.pixels_changed.connect(self._on_pixels)
        session.setup_changed.connect(self._on_setup)
        session.closing.connect(self._on_window_closing)
        for view in session.images.views:
            self._watch(view)

    def mark_safe(self, view: ImageView, work: Work) -> None:
        """Note that the user has put this work in a file, so it need not be offered back."""
        if view.document.work is work:
            self._unsaved.discard(view)
            self._soon()

    def mark_setup_safe(self) -> None:
        self._setup_unsaved = False
        self._soon()

    def unsaved_in(self, views: list[ImageView]) -> list[str]:
        """Name the work on these images that is in no file of the user's."""
        unsaved = [view for view in views if view in self._unsaved and view.has_work]
        return [f"the outlines on {view.source.name}" for view in unsaved]

    def unsaved_models(self, groups: list[GroupName]) -> list[str]:
        """Name the models of these groups, unless each is in a file or a project holds them all."""
        models = {name: self.session.workspace.settings_of(name).model for name in groups}
        unsaved = [name for name, x in models.items() if x and x not in self.models_in_files]
        names = [f"the model of {group_title(name)}" for name in unsaved]
        return names if self._setup_unsaved else []

    def replaced_by(self, project: Project) -> list[str]:
        """Name the unsaved work that opening a project would replace."""
        images = project.images
        views = [v for v in self.session.images.views if any(records.is_of(x, v) for x in images)]
        closed = [old for old in self._closed if any(old.identity == x.identity for x in images)]
        return [
            *self.unsaved_in(views),
            *(f"the outlines on {record.name}" for record in closed),
            *self.unsaved_models([name for name, group in project.groups.items() if group.model]),
        ]

    def offer(self) -> str:
        """Return a sentence on the newest autosave that a window left behind, if there is one."""
        self.offers = [path for path in self.offers if path.exists()]
        if not self.offers:
            return ""
        when = datetime.fromtimestamp(self.offers[0].stat().st_mtime)
        return f"There is unsaved work from {when:%d %B, %H:%M}."

    def recover(self, confirm: Confirm) -> None:
        if not self.offer():
            return
        path = self.offers.pop(0)  # so that an unreadable one does not hide the next
        project = load_project(path)
        if not confirm(self.replaced_by(project)):
            self.offers.insert(0, path)
        else:
            project_contents.restore(self.session, project, "the unsaved work")
            self._recovered.append(path)
            self._on_setup()

    def discard(self) -> None:
        if self.offer():
            self.offers.pop(0).unlink(missing_ok=True)

    def _watch(self, view: ImageView) -> None:
        view.document.edited.connect(partial(self._on_edit, view))
        self._restore_unsaved(view)

    def _restore_unsaved(self, view: ImageView) -> None:
        """If the user removed this image with unsaved work on it, put the work back."""
        for record in reversed(self._closed):
            if not view.has_work and records.is_of(record, view):
                self._closed.remove(record)
                records.restore(view, record)
                return

    def _on_edit(self, view: ImageView) -> None:
        self._unsaved.add(view)
        self._soon()

    def _on_setup(self) -> None:
        self._setup_unsaved = True
        self._soon()

    def _on_pixels(self, view: ImageView) -> None:
        for layer in view.source.layers:
            self._checked.pop(layer, None)
        self._restore_unsaved(view)  # its channels arrive one by one
        self._soon()

    def _on_image_closing(self, view: ImageView) -> None:
        """Write at once, since the window may be closing."""
        self._runner.wait()
        if view in self._unsaved and view.has_work:
            record = records.snapshot(view, _MAX_BYTES, self._checked)()
            self._closed.append(replace(record, proposed=()))
        self._unsaved.discard(view)
        self.session.attempt(self._writer(closing=view))

    def _on_window_closing(self) -> None:
        """Settings alone are worth offering back after a crash, but not after a plain close."""
        self._runner.wait()
        self._setup_unsaved = False
        self.session.attempt(self._writer())

    def _soon(self) -> None:
        if not self._due.pending:  # or a user who never pauses would never be saved
            self._due.request()

    def _autosave(self) -> None:
        self._runner.start(self._writer(), lambda _: None)

    def _writer(self, closing: ImageView | None = None) -> Callable[[], None]:
        """Take all that a crash would lose now, and return the function that writes it."""
        session, closed, obsolete = self.session, self._closed[:], self._recovered[:]
        if not (closed or self._setup_unsaved or any(view.has_work for view in self._unsaved)):
            return partial(_delete, [*obsolete, self.path])
        listed = session.tool(TrainTool).listed_views
        views = [
            v for v in project_contents.views_to_save(session) if v is not closing or v in listed
        ]
        complete = project_contents.snapshot(session, views, _MAX_BYTES, self._checked)

        def write() -> None:
            project = complete()
            there = {image.identity for image in project.images}
            others = [image for image in closed if image.identity not in there]
            save_project(self.path, replace(project, images=(*project.images, *others)))
            _delete(obsolete)

        return write


def _delete(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
