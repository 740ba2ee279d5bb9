"""Groups of objects, the channels that each is outlined on, and the job that they make together."""

from dataclasses import replace

from topotrace.errors import TopoTraceError
from topotrace.gui.session.session import Session
from topotrace.gui.tools.calibrating import typed_settings
from topotrace.jobs.groups import with_export
from topotrace.words import group_title
from topotrace.workspace.edits import with_group_renamed
from topotrace.workspace.objects import GroupName
from topotrace.workspace.workspace import Group, Groups


class GroupTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._workspace = session.workspace

    def add(self, name: str) -> None:
        """Make a group and use it. An unnamed group without objects just takes the name."""
        workspace, name = self._workspace, self._require_free(name)
        with workspace.one_step():
            if None in workspace.groups and not self._has_objects(None):
                self._rename(None, name)
            else:
                workspace.set_groups({name: Group()})
            workspace.use_group(name)

    def rename(self, name: str) -> None:
        workspace, name = self._workspace, self._require_free(name)
        with workspace.one_step():
            self._rename(workspace.group, name)
            workspace.use_group(name)

    def channels(self) -> list[int]:
        """Return the places of the channels that the group in use is outlined on, if not all."""
        return list(self.session.require_view().channels_for(self._workspace.group) or ())

    def toggle_channel(self, name: str | None) -> None:
        """Outline on one channel more or one less or, with None, on all."""
        settings, names = self._workspace.recipe.image, self.session.require_view().source.channels
        try:
            before = {names[place] for place in self.channels()} if settings.channels else set()
        except TopoTraceError:
            before = set()
        chosen = [each for each in names if name and (each in before) != (each == name)]
        if self.session.require_view().source.has_renamed_channels:
            settings = settings.replace(channel_names=names)
        self._workspace.set_settings("image", settings.replace(channels=chosen))

    def job(self) -> Groups:
        """Return the groups that a batch repeats.

        They have any channel names and calibration that the user gave the image in use.
        """
        workspace, view = self._workspace, self.session.view
        groups = dict(workspace.groups)
        if len(groups) > 1 and None in groups and not self._is_used(None):
            del groups[None]
        given: dict[str, object] = {}
        if view and view.source.has_renamed_channels:
            given["channel_names"] = view.source.channels
        if view:
            given |= typed_settings(view.source)
        if given:
            groups = {
                n: replace(g, recipe=g.recipe.with_options(**given)) for n, g in groups.items()
            }
        return with_export(groups, workspace.recipe.export)

    def use_job(self, job: Groups) -> None:
        """Take a recipe's groups. Where it has no model for one, that keeps its own."""
        workspace = self._workspace
        if list(job) == [None] and len(workspace.groups) == 1:
            job = {workspace.group: job[None]}
        with workspace.one_step():
            workspace.replace_groups(
                {
                    name: replace(group, model=group.model or workspace.settings_of(name).model)
                    for name, group in job.items()
                }
            )
            if workspace.group not in job:
                workspace.use_group(next(iter(job)))

    def _require_free(self, name: str) -> str:
        name = name.strip()
        if not name or name in map(group_title, self._workspace.group_names):
            raise TopoTraceError("Each group needs a name of its own.")
        return name

    def _has_objects(self, group: GroupName) -> bool:
        return any(group in document.work.groups for document in self._workspace.documents)

    def _is_used(self, group: GroupName) -> bool:
        steps = (each.recipe.expand for each in self._workspace.groups.values())
        is_expanded = any(step.enabled and step.around == group for step in steps)
        is_set = self._workspace.settings_of(group) != Group()
        return is_expanded or is_set or self._has_objects(group)

    def _rename(self, old: GroupName, new: str) -> None:
        workspace, groups = self._workspace, {}
        self.session.runners.require_no_edit()
        for name, group in {**workspace.groups, old: workspace.settings_of(old)}.items():
            recipe = group.recipe
            if recipe.expand.enabled and recipe.expand.around == old:
                recipe = recipe.with_options(around=new)
            if recipe.classes.nuclei == group_title(old):
                recipe = recipe.with_options(nuclei=new)
            for side in ("within", "without"):
                if old is not None and getattr(recipe.region, side) == old:
                    recipe = recipe.with_options(**{side: new})
            groups[new if name == old else name] = replace(group, recipe=recipe)
        workspace.replace_groups(groups)
        for document in workspace.documents:
            document.commit(with_group_renamed(document.work, old, new))
