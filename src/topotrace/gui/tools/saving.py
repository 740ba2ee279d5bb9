"""Projects, and the autosave that makes a crash harmless."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from napari.layers import Image

from topotrace.errors import TopoTraceError
from topotrace.gui import sheets
from topotrace.gui.image_view import ImageView
from topotrace.gui.origins import Pixels
from topotrace.gui.planes import STAND_IN, is_stand_in
from topotrace.gui.session import Session
from topotrace.gui.tools.training import OutlinedPlane, Training
from topotrace.workspace import recovery
from topotrace.workspace.project import BatchState, Project, Sheet, load_project, save_project
from topotrace.workspace.work import Work

_DELAY = 700  # ms from a change to its autosave
_AUTOSAVED_BYTES, _SAVED_BYTES = 20e6, 1e9  # the largest image that goes in with its work


class Saving:
    def __init__(self, session: Session) -> None:
        self.session, self.path = session, recovery.new_autosave()
        self.offers = recovery.abandoned()
        self.project: Path | None = None
        self._saving, self._autosaving = (session.lane(stoppable=False) for _ in range(2))
        self._due = session.timer(self._autosave)
        self.batch = BatchState()
        self._checked = sheets.Checked()
        self._unsaved: set[ImageView] = set()
        self._setup_unsaved = False  # the settings, the model, the examples or the folders
        self._closed: list[Sheet] = []  # unsaved work on images that were removed
        self._recovered: list[Path] = []  # deleted once their work is in our own autosave
        session.view_added.connect(self._watch)
        session.view_closing.connect(self._on_closing)
        session.settings_changed.connect(self._on_setup)
        session.pixels_changed.connect(self._on_pixels)
        session.closing.connect(self._on_window_closing)
        for view in session.views.values():
            self._watch(view)

    def savable(self) -> None:
        if not self.session.views:
            raise TopoTraceError("Open an image first.")
        if self._saving.busy:
            raise TopoTraceError("A project is being saved.")

    def save(self, path: Path) -> None:
        # Checked afresh, since files and arrays can change without a word.
        views, checked = self._views(also=self.session.view), sheets.Checked()
        complete = self._snapshot(views, _SAVED_BYTES, checked)

        def write() -> Project:
            save_project(path, project := complete())
            return project

        def done(project: Project) -> None:
            self.project, self._setup_unsaved, unsure = path, False, []
            for view, sheet in zip(views, project.sheets, strict=True):
                self.mark_safe(view, sheet.work)
                if sheet.pixels is None and not checked.get(view.image, (None, True))[1]:
                    unsure.append(sheet.name)
            warning = f" The pixels of {', '.join(unsure)} could not be stored: keep them safe."
            self.session.said.emit(f"Saved {path.name}.{warning if unsure else ''}")

        self._saving.start(write, done)

    def mark_safe(self, view: ImageView, work: Work) -> None:
        """The user has put this work in a file of their own, so it need not be offered back."""
        if view.document.work is work:
            self._unsaved.discard(view)
            self._soon()

    def open(self, path: Path) -> None:
        for view in self._open(load_project(path), path.name):
            self.mark_safe(view, view.document.work)
        self.project, self._setup_unsaved = path, False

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
            self._on_setup()

    def discard(self) -> None:
        if self.offer():
            self.offers.pop(0).unlink(missing_ok=True)

    def question(self) -> str:
        """What to ask the user, if the image in use is a stand-in."""
        view = self.session.view
        return f"{self.stand_in().reason} Where is it?" if view and is_stand_in(view.image) else ""

    def stand_in(self) -> sheets.StandIn:
        view = self.session.view
        if view is None or not is_stand_in(view.image):
            raise TopoTraceError("The image in use is not missing.")
        return view.image.metadata[STAND_IN]

    def changed_image(self) -> Pixels:
        if changed := self.stand_in().changed:
            return changed
        raise TopoTraceError("No image of the right size was found.")

    def locate(self, path: Path) -> None:
        """Look for the missing image in this file. The rest of a stack is sought beside it."""
        sheet = self.stand_in().record
        files = [path.with_name(file.name) for file in sheet.origin.files]
        origin = replace(sheet.origin, files=tuple(files) if len(files) > 1 else (path,))
        found = sheets.pixels_of(moved := replace(sheet, origin=origin))
        if isinstance(found, Pixels):
            self._replace_stand_in(moved, found)
        elif self.session.view:
            self.session.view.image.metadata[STAND_IN] = found

    def use_changed_image(self) -> None:
        self._replace_stand_in(self.stand_in().record, self.changed_image())

    def _replace_stand_in(self, sheet: Sheet, pixels: Pixels) -> None:
        old = self.session.view
        assert old
        now = replace(sheets.snapshot(old, 0, self._checked)(), origin=sheet.origin)
        self._unsaved.discard(old)
        self.session.close_view(old)
        self._restore(now, sheets.add_image(self.session.viewer, now, pixels))
        self.session.said.emit(f"{now.name} is back.")

    def _open(self, project: Project, name: str) -> list[ImageView]:
        session, views = self.session, []
        session.set_recipe(project.recipe)
        if project.model:
            session.set_model(project.model)
        for sheet in project.sheets:
            image = next((image for image in session.images if sheets.is_of(sheet, image)), None)
            if image is None:
                self._close_stand_ins(sheet)
                image = sheets.add_image(session.viewer, sheet, sheets.pixels_of(sheet))
            views.append(self._restore(sheet, image))
        session.tool(Training).restore(project.training, views)
        for field, value in project.batch:
            if value is not None:
                setattr(self.batch, field, value)
        missing = [view.image for view in views if is_stand_in(view.image)]
        if missing:
            session.choose_image(missing[0])
        reasons = [image.metadata[STAND_IN].reason for image in missing]
        session.said.emit(" ".join([f"Opened {name}.", *reasons]))
        return views

    def _close_stand_ins(self, sheet: Sheet) -> None:
        for view in list(self.session.views.values()):
            stand_in = view.image.metadata.get(STAND_IN)
            if stand_in and (view.image.name, stand_in.record.origin) == (sheet.name, sheet.origin):
                self.session.close_view(view)

    def _restore(self, sheet: Sheet, image: Image) -> ImageView:
        self.session.choose_image(image)
        view = self.session.views[image]
        self.session.stop_jobs_on(view)
        sheets.restore(view, sheet)
        return view

    def _views(self, also: ImageView | None = None) -> list[ImageView]:
        """Those with work on them, and those that the Train dock lists even if they are closed."""
        views = [view for view in self.session.views.values() if view.has_work or view is also]
        examples = self.session.tool(Training).examples
        views += [example.view for example in examples if isinstance(example, OutlinedPlane)]
        return list(dict.fromkeys(views))

    def _snapshot(
        self, views: list[ImageView], most_bytes: float, checked: sheets.Checked
    ) -> Callable[[], Project]:
        session = self.session
        images = [sheets.snapshot(view, most_bytes, checked) for view in views]
        project = Project(
            (),
            session.recipe,
            session.model,
            session.tool(Training).state(views),
            self.batch.model_copy(),
        )
        return lambda: replace(project, sheets=tuple(complete() for complete in images))

    def _watch(self, view: ImageView) -> None:
        def changed() -> None:
            self._unsaved.add(view)
            self._soon()

        view.document.edited.connect(changed)
        view.marks.changed.connect(changed)
        for sheet in [sheet for sheet in self._closed if sheets.is_of(sheet, view.image)][-1:]:
            self._closed.remove(sheet)
            sheets.restore(view, sheet)

    def _on_setup(self, *_: str) -> None:
        self._setup_unsaved = True
        self._soon()

    def _on_pixels(self, view: ImageView) -> None:
        self._checked.pop(view.image, None)
        self._soon()

    def _on_closing(self, view: ImageView) -> None:
        """At once, since the window may be closing."""
        self._autosaving.wait()
        if view in self._unsaved:
            self._unsaved.remove(view)
            if view.has_work:
                sheet = sheets.snapshot(view, _AUTOSAVED_BYTES, self._checked)()
                self._closed.append(replace(sheet, proposed=()))
        self.session.attempt(self._writer(closing=view))

    def _on_window_closing(self) -> None:
        """Settings alone are worth offering back after a crash, but not after a plain close."""
        self._autosaving.wait()
        self._setup_unsaved = False
        self.session.attempt(self._writer())

    def _soon(self) -> None:
        if not self._due.isActive():
            self._due.start(_DELAY)

    def _autosave(self) -> None:
        self._autosaving.start(self._writer(), lambda _: None)

    def _writer(self, closing: ImageView | None = None) -> Callable[[], None]:
        """Take all that a crash would lose now, and return the function that writes it."""
        closed, recovered = self._closed[:], self._recovered[:]
        at_risk = closed or self._setup_unsaved or any(view.has_work for view in self._unsaved)
        examples = self.session.tool(Training).examples
        listed = {example.view for example in examples if isinstance(example, OutlinedPlane)}
        views = [view for view in self._views() if view is not closing or view in listed]
        complete = self._snapshot(views if at_risk else [*listed], _AUTOSAVED_BYTES, self._checked)

        def write() -> None:
            if at_risk:
                project = complete()
                there = {(sheet.name, sheet.origin) for sheet in project.sheets}
                rest = [sheet for sheet in closed if (sheet.name, sheet.origin) not in there]
                save_project(self.path, replace(project, sheets=(*project.sheets, *rest)))
            for path in recovered + ([] if at_risk else [self.path]):
                path.unlink(missing_ok=True)

        return write
