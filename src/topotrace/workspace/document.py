"""One image's regions, with undo."""

from collections.abc import Sequence

import shapely
from psygnal import Signal

from topotrace.curves.region import Region
from topotrace.workspace.work import PlaneKey, Work, on_plane


class Document:
    """The truth that layers and tables show. Decisions are undoable; proposals come and go."""

    changed = Signal()
    edited = Signal()  # by the user, as opposed to a new proposal
    selection_changed = Signal()

    def __init__(self) -> None:
        self.work = Work()
        self.candidates: list[Region] = []
        self.selection: list[Region] = []
        self.proposed: tuple[Region, ...] = ()
        self._past: list[Work] = []
        self._future: list[Work] = []

    @property
    def regions(self) -> list[Region]:
        return [*self.candidates, *self.work.accepted]

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def commit(self, work: Work) -> None:
        """One gesture, one undo step."""
        if vars(work) != vars(self.work):
            self._past.append(self.work)
            self._future.clear()
        self._show(work)

    def load(self, work: Work) -> None:
        """Start from work that is already in a file."""
        self.work = work
        self._show(work)

    def undo(self) -> None:
        if self._past:
            self._future.append(self.work)
            self._show(self._past.pop())

    def redo(self) -> None:
        if self._future:
            self._past.append(self.work)
            self._show(self._future.pop())

    def propose(self, regions: Sequence[Region]) -> None:
        self.proposed = tuple(regions)
        self._show(self.work)

    def select(self, regions: Sequence[Region]) -> None:
        if list(regions) != self.selection:
            self.selection = list(regions)
            self.selection_changed.emit()

    def region_at(self, point: Sequence[float], key: PlaneKey, reach: float) -> Region | None:
        """The smallest region at a point, or else the nearest within reach of it."""
        regions = on_plane(self.regions, key)
        distances = shapely.distance([region.polygon for region in regions], shapely.Point(point))
        near = [(d, regions[i].area, i) for i, d in enumerate(distances) if d <= reach]
        return regions[min(near)[2]] if near else None

    def _show(self, work: Work) -> None:
        is_edit, self.work = vars(work) != vars(self.work), work
        self.candidates = [*work.kept, *work.undecided(self.proposed)]
        present = set(self.regions)
        self.selection = [region for region in self.selection if region in present]
        self.changed.emit()
        if is_edit:
            self.edited.emit()
        self.selection_changed.emit()
