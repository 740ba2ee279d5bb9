"""The work on one image, with the candidates and the selection that come and go."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from psygnal import Signal

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, on_plane
from topotrace.curves.region_index import RegionIndex
from topotrace.jobs.analysis import nesting_of
from topotrace.jobs.groups import Group, Groups
from topotrace.parameters import Recipe
from topotrace.workspace.cells import orphaned
from topotrace.workspace.history import History
from topotrace.workspace.objects import Change, GroupName
from topotrace.workspace.work import Work


class Document:
    """A document holds what one image's layers and table show. Its `work` can be undone."""

    changed = Signal()
    edited = Signal()  # the work has changed, and not just the candidates
    selection_changed = Signal()

    def __init__(self, history: History, groups: Callable[[], Groups] = dict) -> None:
        self.work = Work()
        self.group: GroupName = None  # the one that candidates are for
        self.proposed: tuple[Region, ...] = ()
        self.candidates: list[Region] = []  # the kept, and the proposed that are undecided
        self.selection: list[Region] = []
        self.recorded_job: Groups = {}  # the one that made a batch's result
        self._history = history
        self._groups = groups

    def completed(self, job: Groups) -> Groups:
        """Return a job with the recorded one's groups, classes, Expand and regions if unset."""
        groups = dict(job)
        for name, recorded in self.recorded_job.items():
            group = job.get(name, recorded)
            unset = [
                x
                for x in ("classes", "expand", "region")
                if getattr(group.recipe, x) == getattr(Recipe(), x)
            ]
            steps = {step: getattr(recorded.recipe, step) for step in unset}
            groups[name] = replace(group, recipe=group.recipe.model_copy(update=steps))
        return groups

    @property
    def job(self) -> Groups:
        """The groups by which its objects are related and classed."""
        return self.completed(self._groups())

    @property
    def regions(self) -> list[Region]:
        """The candidates, and the accepted regions of the group in use."""
        return [*self.candidates, *self.work.accepted_in(self.group)]

    def regions_on(self, plane: Plane) -> list[Region]:
        return [*on_plane(self.candidates, plane), *self.work.index(self.group).on(plane).regions]

    def regions_near(self, points: np.ndarray, plane: Plane, reach: float) -> list[Region]:
        """Return those of a plane's regions that may be within reach of some points."""
        box = [*(points.min(axis=0) - reach), *(points.max(axis=0) + reach)]
        indexes = RegionIndex(self.candidates), self.work.index(self.group)
        return [region for index in indexes for region in index.on(plane).in_box(box)]

    def still_there(self, regions: Iterable[Region]) -> list[Region]:
        """Return those that are candidates, or accepted in the group in use."""
        waiting = set(self.candidates)
        return [
            region
            for region in regions
            if region in waiting or (region.group == self.group and self.work.is_accepted(region))
        ]

    def commit(self, work: Work, gesture: object = None) -> None:
        """Replace the work, as one undo step. `History.record` explains `gesture`."""
        if work is not self.work:
            work = self._without_orphans(work)
            work = self._with_ids_spent(work.without_lost_mothers())
            self._history.record(self, self.work, work, gesture)
            self.restore(work)

    def with_results(self, changes: Iterable[Change], since: Work, group: GroupName) -> Work:
        """Return the work with the changes of a job that began at `since`.

        What the user did meanwhile wins: a change to a region that has since been accepted, edited
        or rejected is left out, and so is one to an object that has gone.
        """
        changes = list(changes)
        candidates = [old for change in changes for old in change.old if not since.is_accepted(old)]
        gone = self.work.removed_since(since) | self.work.decided_since(since, candidates, group)
        wanted = [
            change
            for change in changes
            if gone.isdisjoint(change.old) and (change.id is None or change.id in self.work.objects)
        ]
        return self.work.apply(wanted, group)

    def load(self, work: Work) -> None:
        """Start from work that is already in a file, with nothing to undo."""
        self._history.forget(self)
        self.work = self._with_ids_spent(work)
        self._update()

    def restore(self, value: Work) -> None:
        self.work.drop_indexes()
        self.work = self._with_ids_spent(value)
        self._update()
        self.edited.emit()

    def propose(self, regions: Sequence[Region]) -> None:
        self.proposed = tuple(regions)
        self._update()

    def use_group(self, group: GroupName) -> None:
        if group != self.group:
            self.group = group
            self.propose([])

    def select(self, regions: Sequence[Region]) -> None:
        """Select regions, and with an accepted one all that its object has on other planes."""
        planes: dict[int, set[Plane]] = {}
        for region in filter(self.work.is_accepted, regions):
            planes.setdefault(region.label or 0, set()).add(region.lies_in)
        elsewhere = [
            region
            for label, given in planes.items()
            for region in self.work.objects[label].regions
            if region.lies_in not in given
        ]
        if (selection := [*regions, *elsewhere]) != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def region_at(self, point: Sequence[float], plane: Plane, reach: float) -> Region | None:
        """Return the smallest region at a point, or else the nearest within reach of it."""
        regions = self.regions_near(np.array([point]), plane, reach)
        distances = shapely.distance([region.polygon for region in regions], shapely.Point(point))
        near = [index for index, distance in enumerate(distances) if distance <= reach]
        best = min(near, key=lambda index: (distances[index], regions[index].area), default=None)
        return None if best is None else regions[best]

    def _without_orphans(self, work: Work) -> Work:
        """Reject the cell of a nucleus that is being rejected, and the nucleus of such a cell."""
        deleted = list(filter(self.work.is_accepted, work.rejected[len(self.work.rejected) :]))
        if not deleted:
            return work
        job = dict.fromkeys(self.work.groups, Group()) | dict(self.job)
        return work.reject(orphaned(work, deleted, nesting_of(job).cells))

    def _with_ids_spent(self, work: Work) -> Work:
        """An id that Undo takes away may be in an export already, so it is not given again."""
        spent = self.work.next_id
        return work if work.next_id >= spent else replace(work, next_id=spent)

    def _update(self) -> None:
        self.candidates = [*self.work.kept, *self.work.undecided(self.proposed, self.group)]
        self.selection = self.still_there(self.selection)
        self.changed.emit()
        self.selection_changed.emit()
