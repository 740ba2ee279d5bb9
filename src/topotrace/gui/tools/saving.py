"""Projects, and the autosave that makes a crash harmless."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from topotrace.errors import TopoTraceError
from topotrace.gui import sheets
from topotrace.gui.image_view import ImageView
from topotrace.gui.session import Session
from topotrace.workspace import recovery
from topotrace.workspace.project import Project, Sheet, load_project, save_project
from topotrace.workspace.work import Work

_DELAY = 700  # ms from a change to its autosave
_AUTOSAVED_BYTES, _SAVED_BYTES = 20e6, 1e9  # the largest fileless image that goes in with its work


class Saving:
    def __init__(self, session: Session) -> None:
        self.session, self.path = session, recovery.new_autosave()
        self.offers = recovery.abandoned()
        self.project: Path | None = None
        self._saving, self._autosaving = (session.lane(stoppable=False) for _ in range(2))
        self._due = session.timer(self._autosave)
        self._unsaved: set[ImageView] = set()
        self._closed: list[Sheet] = []  # unsaved work on images that were removed
        self._recovered: list[Path] = []  # deleted once their work is in our own autosave
        session.view_added.connect(self._watch)
        session.view_closing.connect(self._on_closing)
        session.settings_changed.connect(self._soon)
        for view in session.views.values():
            self._watch(view)

    def savable(self) -> None:
        if not self.session.views:
            raise TopoTraceError("Open an image first.")
        if self._saving.busy:
            raise TopoTraceError("A project is being saved.")

    def save(self, path: Path) -> None:
        views = [
            view
            for view in self.session.views.values()
            if view.has_work or view is self.session.view
        ]
        project = self._project([sheets.sheet_of(view, _SAVED_BYTES) for view in views])

        def done(_: None) -> None:
            self.project = path
            for view, sheet in zip(views, project.sheets, strict=True):
                self.mark_safe(view, sheet.work)
            self.session.said.emit(f"Saved {path.name}.")

        self._saving.start(lambda: save_project(path, project), done)

    def mark_safe(self, view: ImageView, work: Work) -> None:
        """The user has put this work in a file of their own, so it need not be offered back."""
        if view.document.work is work:
            self._unsaved.discard(view)
            self._soon()

    def open(self, path: Path) -> None:
        for view in self._open(load_project(path), path.name):
            self.mark_safe(view, view.document.work)
        self.project = path

    def offer(self) -> str:
        self.offers = [path for path in self.offers if path.exists()]
        if not self.offers:
            return ""
        when = datetime.fromtimestamp(self.offers[0].stat().st_mtime)
        return f"There is unsaved work from {when:%d %B, %H:%M}."

    def recover(self) -> None:
        if self.offer():
            path = self.offers.pop(0)
            self._open(load_project(path), "the unsaved work")
            self._recovered.append(path)

    def discard(self) -> None:
        if self.offer():
            self.offers.pop(0).unlink(missing_ok=True)

    def _open(self, project: Project, name: str) -> list[ImageView]:
        session, views, missing = self.session, [], []
        session.stop()
        session.set_recipe(project.recipe)
        if project.model:
            session.set_model(project.model)
        for sheet in project.sheets:
            image, found = sheets.image_for(session.viewer, sheet, session.images)
            session.choose_image(image)
            views.append(session.views[image])
            sheets.restore(views[-1], sheet)
            missing += [] if found else [str(sheet.source or sheet.name)]
        lost = f" Not found, so shown blank: {', '.join(missing)}." if missing else ""
        session.said.emit(f"Opened {name}.{lost}")
        return views

    def _project(self, open_sheets: list[Sheet]) -> Project:
        return Project(tuple(open_sheets), self.session.recipe, self.session.model)

    def _watch(self, view: ImageView) -> None:
        def changed() -> None:
            self._unsaved.add(view)
            self._soon()

        view.document.edited.connect(changed)
        view.marks.changed.connect(changed)
        for sheet in [sheet for sheet in self._closed if sheets.is_of(sheet, view.image)][-1:]:
            self._closed.remove(sheet)
            sheets.restore(view, sheet)

    def _on_closing(self, view: ImageView) -> None:
        """At once, since the window may be closing."""
        if view in self._unsaved:
            self._unsaved.remove(view)
            if view.has_work:
                self._closed.append(replace(sheets.sheet_of(view, _AUTOSAVED_BYTES), proposed=()))
        self._autosaving.wait()
        self.session.attempt(lambda: self._write(self._at_risk(), self._recovered[:]))

    def _soon(self, *_: str) -> None:
        if not self._due.isActive():
            self._due.start(_DELAY)

    def _at_risk(self) -> Project:
        views = [
            view for view in self.session.views.values() if view in self._unsaved and view.has_work
        ]
        return self._project(
            [*self._closed, *(sheets.sheet_of(view, _AUTOSAVED_BYTES) for view in views)]
        )

    def _autosave(self) -> None:
        project, recovered = self._at_risk(), self._recovered[:]
        self._autosaving.start(lambda: self._write(project, recovered), lambda _: None)

    def _write(self, project: Project, recovered: list[Path]) -> None:
        if project.sheets:
            save_project(self.path, project)
        for path in recovered + ([] if project.sheets else [self.path]):
            path.unlink(missing_ok=True)
