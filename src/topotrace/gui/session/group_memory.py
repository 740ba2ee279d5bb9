"""Which group to work in when another image comes into use."""

from itertools import chain, count
from weakref import WeakKeyDictionary

from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.words import UNNAMED_GROUP
from topotrace.workspace.objects import GroupName
from topotrace.workspace.workspace import Workspace


class GroupMemory:
    """Groups hold for all images, but a group that was made for one may not suit the next."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._last_used: WeakKeyDictionary[ImageView, GroupName] = WeakKeyDictionary()
        self._chosen = workspace.group  # by the user, and not because an image came into use

    def note(self, view: ImageView | None) -> None:
        """Remember that the group in use was chosen on this image."""
        self._chosen = self._workspace.group
        if view is not None:
            self._last_used[view] = self._chosen

    def enter(self, view: ImageView) -> bool:
        """Use the group that suits an image, and say whether one of the job's did."""
        chosen, group = self._chosen, self._group_for(view)
        self._workspace.use_group(group)
        self._last_used[view], self._chosen = group, chosen
        return group in self._workspace.groups or group == chosen or view.has_work

    def _group_for(self, view: ImageView) -> GroupName:
        """Return the group that was last used on an image or, for a new one, one that suits it."""
        workspace, present = self._workspace, view.document.work.groups
        last = self._last_used.get(view, self._chosen)
        if present:
            return last if last in present else present[0]
        # Cells come after their nuclei, so a new image starts with a group that is outlined.
        for name in (last, *workspace.groups):
            group = workspace.settings_of(name)
            is_outlined = not (group.recipe.expand.enabled or group.holds_regions)
            if name in workspace.group_names and is_outlined and _suits(name, view):
                return name
        first = [] if None in workspace.group_names else [UNNAMED_GROUP]  # which reads the same
        names = chain(first, (f"{UNNAMED_GROUP} {number}" for number in count(2)))
        return next(name for name in names if _suits(name, view))


def _suits(group: GroupName, view: ImageView) -> bool:
    try:
        view.channels_for(group)
    except TopoTraceError:
        return False
    return True
