"""Saving and opening projects, and finding an image that a project could not."""

from dataclasses import replace
from pathlib import Path

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.layer_source import STAND_IN
from topotrace.gui.projects import records
from topotrace.gui.projects.origins import Pixels
from topotrace.gui.session.session import Session
from topotrace.gui.tools import project_contents
from topotrace.gui.tools.autosave import Autosave, Confirm
from topotrace.gui.tools.training import TrainTool
from topotrace.workspace.project import ImageRecord, LayerRecord, Project
from topotrace.workspace.project_file import load_project, save_project

_MAX_BYTES = 1e9  # of an image that is stored with its work


class SaveTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.autosave = session.tool(Autosave)
        self.project: Path | None = None  # the one that was last saved or opened
        self._runner = session.runners.add(stoppable=False)

    def require_savable(self) -> None:
        self.session.require_view()
        if self._runner.busy:
            raise TopoTraceError("A project is being saved.")

    def save(self, path: Path) -> None:
        views = project_contents.views_to_save(self.session, also=self.session.view)
        checked = records.CheckedOrigins()  # afresh, since files and arrays can change unseen
        complete = project_contents.snapshot(self.session, views, _MAX_BYTES, checked)

        def write() -> Project:
            project = complete()
            save_project(path, project)
            return project

        def done(project: Project) -> None:
            self.project = path
            self.autosave.mark_setup_safe()
            for view, image in zip(views, project.images, strict=True):
                self.autosave.mark_safe(view, image.work)
            unreadable = {layer.name for layer, (_, readable) in checked.items() if not readable}
            layers = [layer for image in project.images for layer in image.layers]
            lacking = [x.name for x in layers if x.pixels is None and x.name in unreadable]
            warning = f" The pixels of {', '.join(lacking)} could not be stored: keep them safe."
            self.session.said.emit(f"Saved {path.name}.{warning if lacking else ''}")

        self._runner.start(write, done)

    def open(self, path: Path, confirm: Confirm = lambda lost: not lost) -> None:
        """Open a project. Unsaved work is replaced only if that is confirmed."""
        project = load_project(path)
        if not confirm(self.autosave.replaced_by(project)):
            return
        for view in project_contents.restore(self.session, project, path.name):
            self.autosave.mark_safe(view, view.document.work)
        self.autosave.mark_setup_safe()
        self.project = path

    def question(self) -> str:
        """Return what to ask the user if the image in use is a stand-in, and else nothing."""
        view = self.session.view
        if view and view.source.is_stand_in:
            return f"{self.require_stand_in().reason} Where is it?"
        return ""

    def require_stand_in(self) -> records.StandIn:
        view = self.session.require_view()
        if not view.source.is_stand_in:
            raise TopoTraceError("The image in use is not missing.")
        return view.image.metadata[STAND_IN]

    def require_changed_image(self) -> list[Pixels]:
        if changed := self.require_stand_in().changed:
            return changed
        raise TopoTraceError("No image of the right size was found.")

    def locate(self, path: Path) -> None:
        """Look for the missing image in this file. If it had several, they are sought beside it."""
        record = self.require_stand_in().record
        several = len({file for layer in record.layers for file in layer.origin.files}) > 1

        def moved(layer: LayerRecord) -> LayerRecord:
            files = tuple(path.with_name(file.name) for file in layer.origin.files)
            return replace(layer, origin=replace(layer.origin, files=files if several else (path,)))

        record = replace(record, layers=tuple(map(moved, record.layers)))
        found = records.read_pixels(record)
        if isinstance(found, records.StandIn):
            self.session.require_view().image.metadata[STAND_IN] = found
        else:
            self._replace_stand_in(record, found)

    def use_changed_image(self) -> None:
        self._replace_stand_in(self.require_stand_in().record, self.require_changed_image())

    def _replace_stand_in(self, record: ImageRecord, pixels: list[Pixels]) -> None:
        stand_in, images = self.session.require_view(), self.session.images
        record = replace(record, work=stand_in.document.work)
        self.autosave.mark_safe(stand_in, record.work)  # it goes on in the new view
        images.close(stand_in)
        view = images.add(records.make_layers(record, pixels))
        records.restore(view, record)
        self.session.tool(TrainTool).move_examples(stand_in, view)
        self.session.said.emit(f"{record.name} is back.")
