"""Deleting a group, or all of them to start a new job."""

from dataclasses import replace

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.session.session import Session
from topotrace.gui.tools.autosave import Autosave, Confirm
from topotrace.gui.tools.batching import BatchTool
from topotrace.gui.tools.saving import SaveTool
from topotrace.gui.tools.training import TrainTool
from topotrace.jobs.groups import Group
from topotrace.words import group_title
from topotrace.workspace.objects import GroupName
from topotrace.workspace.work import Work


class ClearTool:
    """A batch's result that is open gets closed first, since an edit would reach its files."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._workspace = session.workspace
        self._autosave = session.tool(Autosave)
        self._batch = session.tool(BatchTool)

    def require_idle(self) -> None:
        if self.session.runners.busy:
            raise TopoTraceError("Wait for the run to end, or press Stop.")

    def delete_group(self, confirm: Confirm) -> None:
        """Delete the group in use, with its settings, its model and its objects on all images."""
        workspace, name = self._workspace, self._workspace.group
        title = group_title(name)
        self.require_idle()
        self._require_nothing_grown_round(name, title)
        views = [view for view in self._own_views() if name in view.document.work.groups]
        if not confirm(self._unsaved(views, [name])):
            return
        self._close_result()
        left = [other for other in workspace.group_names if other != name] or [None]
        groups = {other: group for other, group in workspace.groups.items() if other != name}
        for other, group in groups.items():
            if group.recipe.classes.nuclei == group_title(name):
                groups[other] = replace(group, recipe=group.recipe.with_options(nuclei=None))
        for other, group in groups.items():
            lifted = {
                x: None for x in ("within", "without") if getattr(group.recipe.region, x) == name
            }
            groups[other] = replace(group, recipe=group.recipe.with_options(**lifted))
        with workspace.one_step():
            for document in workspace.documents:
                document.commit(_without_group(document.work, name))
            workspace.replace_groups(groups or {left[0]: Group()})
            workspace.use_group(left[0])
        self.session.said.emit(f"Deleted the group {title}. Undo brings it back.")

    def new_job(self, confirm: Confirm) -> None:
        """Start afresh on the images that are open."""
        session, workspace = self.session, self._workspace
        self.require_idle()
        if not confirm(self._unsaved(self._own_views(), workspace.group_names)):
            return
        self._close_result()
        with workspace.one_step():
            for document in workspace.documents:
                document.propose([])
                if not document.work.is_empty:
                    document.commit(Work())
            workspace.replace_groups({None: Group()})
            workspace.use_group(None)
        session.tool(TrainTool).clear()
        # Otherwise Run and Save would write over the last job's files.
        self._batch.set_fields(images=None, out=None, axes=None)
        session.tool(SaveTool).project = None
        session.said.emit("This is a new job. Undo brings back the groups and their outlines.")

    def _require_nothing_grown_round(self, name: GroupName, title: str) -> None:
        for other, group in self._workspace.groups.items():
            if other != name and group.recipe.expand.enabled and group.recipe.expand.around == name:
                raise TopoTraceError(f"Delete the group {other} first: it is grown round {title}.")

    def _own_views(self) -> list[ImageView]:
        return [view for view in self.session.images.views if not self._batch.shows(view)]

    def _unsaved(self, views: list[ImageView], groups: list[GroupName]) -> list[str]:
        return [*self._autosave.unsaved_in(views), *self._autosave.unsaved_models(groups)]

    def _close_result(self) -> None:
        for view in list(filter(self._batch.shows, self.session.images.views)):
            self.session.images.close(view)


def _without_group(work: Work, name: GroupName) -> Work:
    """Remove a group's objects, and forget what was rejected in it."""
    rejected = tuple(region for region in work.rejected if region.group != name)
    work = work.without(work.accepted_in(name))
    return work if rejected == work.rejected else replace(work, rejected=rejected)
