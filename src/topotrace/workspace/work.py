"""What the user has decided about one image. It is a value: an edit gives a new one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress, islice, repeat
from operator import attrgetter, eq, is_not
from typing import Any

from topotrace.curves.overlap import disjoint
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.region_index import RegionIndex
from topotrace.curves.specks import is_same_in_pixels, without_specks
from topotrace.workspace.marks import Marks
from topotrace.workspace.objects import Change, GroupName, Object, objects_from
from topotrace.workspace.overlaps import large_overlaps

_FEW_OBJECTS = 50  # for an edit of more, making the indexes anew is quicker than changing them


@dataclass(frozen=True, eq=False)
class Work:
    """The table of objects, the candidates that the user has touched, and the marks.

    The regions of one group are valid and do not overlap. Groups may overlap each other. `apply`
    is the one way in which an object gets new geometry, and the one place where ids are given.
    """

    objects: Mapping[int, Object] = field(default_factory=dict)  # by id
    kept: tuple[Region, ...] = ()  # candidates edited by hand, which no slider removes
    rejected: tuple[Region, ...] = ()
    marks: Marks = field(default_factory=Marks)
    next_id: int = 1  # it never goes back, so no id is used twice

    @classmethod
    def of(cls, regions: Iterable[Region]) -> "Work":
        """Return the objects of labelled regions that were accepted before, exactly as they are."""
        objects = {each.id: each for each in map(Object.of, objects_from(regions))}
        return cls(objects, next_id=max(objects, default=0) + 1)

    @cached_property
    def accepted(self) -> tuple[Region, ...]:
        """The regions of all objects."""
        return tuple(chain.from_iterable(map(attrgetter("regions"), self.objects.values())))

    @cached_property
    def counts(self) -> Counter[GroupName]:
        """The number of objects in each group that has any."""
        return Counter(map(attrgetter("group"), self.objects.values()))

    @property
    def groups(self) -> list[GroupName]:
        return list(self.counts)

    @cached_property
    def _indexes(self) -> dict[GroupName, RegionIndex]:
        return {}

    def index(self, group: GroupName) -> RegionIndex:
        """Return the index of a group's regions, which is made once."""
        if (index := self._indexes.get(group)) is None:
            regions: Iterable[Region] = self.accepted
            if self.groups != [group]:
                regions = compress(
                    regions, map(eq, map(attrgetter("group"), regions), repeat(group))
                )
            index = self._indexes[group] = RegionIndex(regions)
        return index

    def drop_indexes(self) -> None:
        """Free memory, for a work that is kept only for Undo."""
        for name in ("accepted", "_indexes"):
            vars(self).pop(name, None)

    @property
    def is_empty(self) -> bool:
        return not (self.objects or self.kept or self.rejected or self.marks)

    def accepted_in(self, group: GroupName, plane: Plane | None = None) -> list[Region]:
        index = self.index(group)
        return list((index if plane is None else index.on(plane)).regions)

    def regions_not_in(self, other: "Work") -> list[Region]:
        """Return the accepted regions that another work lacks."""
        differs = map(is_not, self.objects.values(), map(other.objects.get, self.objects))
        changed = compress(self.objects.values(), differs)
        return [
            region for each in changed for region in each.regions if not other.is_accepted(region)
        ]

    def is_accepted(self, region: Region) -> bool:
        owner = self.objects.get(region.label or 0)
        return owner is not None and region in owner.regions

    def apply(self, changes: Iterable[Change], group: GroupName = None) -> "Work":
        """Make the changes in order. New regions are clipped round the rest of their group.

        A change that is left with no room is not made, so that no object is lost by it.

        A new object takes its name, class, group and mother from its first region, and joins
        `group` if that names none. It keeps the region's label as its id if no object has had
        that id or a higher one. Daughters that come with their mother stay her daughters.
        """
        changes = list(changes)
        while True:
            owners = [self._owner(change) for change in changes]
            groups = [
                owner.group if owner else next((r.group for r in change.new if r.group), group)
                for change, owner in zip(changes, owners, strict=True)
            ]
            old = {region for change in changes for region in change.old}
            clipped = self._clipped(changes, groups, old)
            has_room = [bool(pieces) for pieces in clipped]
            if all(room or not change.old for change, room in zip(changes, has_room, strict=True)):
                return self.without(old)._with_pieces(owners, groups, clipped)
            # The old regions of those changes stay, so the others are clipped round them too.
            changes = [change for change, room in zip(changes, has_room, strict=True) if room]

    def accept(self, regions: Iterable[Region], group: GroupName = None) -> "Work":
        """Make new objects of regions. Those that share a label become one object."""
        kept = set(self.kept)
        changes = [
            Change(pieces, [piece for piece in pieces if piece in kept])
            for pieces in objects_from(regions)
        ]
        return self.apply(changes, group)

    def reshape(self, shapes: Mapping[Region, Sequence[Region]]) -> "Work":
        """Give regions new outlines by hand. The accepted stay accepted, and the rest are kept."""
        changes, kept = [], []
        for old, pieces in shapes.items():
            corrected = old.with_attributes(carried=False, by_hand=True, invented_wall=False)
            new = [corrected.replace(outline=p.outline, holes=p.holes) for p in pieces]
            if self.is_accepted(old):
                changes.append(Change(new, [old]))
            else:
                kept += new
        candidates = [old for old in shapes if not self.is_accepted(old)]
        return self.without(candidates).apply(changes).keep(kept)

    def keep(self, regions: Sequence[Region]) -> "Work":
        return self._with_same_objects(kept=(*self.kept, *regions)) if regions else self

    def reject(self, regions: Sequence[Region], group: GroupName = None) -> "Work":
        """Remove regions, and remember them so that `group` is not offered their like again."""
        if not regions:
            return self
        noted = (r if self.is_accepted(r) else r.with_attributes(group=group) for r in regions)
        return self.without(regions)._with_same_objects(rejected=(*self.rejected, *noted))

    def without(self, regions: Iterable[Region]) -> "Work":
        """Remove regions. An object goes with its last region."""
        gone = set(regions)
        if not gone:
            return self
        objects = dict(self.objects)
        owners = [objects[i] for i in {region.label for region in gone} if i in objects]
        for owner in owners:
            if left := tuple(region for region in owner.regions if region not in gone):
                objects[owner.id] = replace(owner, regions=left)
            else:
                del objects[owner.id]
        kept = tuple(region for region in self.kept if region not in gone)
        work = replace(self, objects=objects, kept=kept)
        if all(owner.id not in objects for owner in owners):
            self._pass_indexes_to(work, gone=owners)
        return work

    def with_marks(self, marks: Marks) -> "Work":
        return self._with_same_objects(marks=marks)

    def without_lost_mothers(self) -> "Work":
        """Return the work in which no object names a mother that has gone."""
        orphans = {
            each.id: replace(each, mother=None).with_regions(each.regions)
            for each in filter(attrgetter("mother"), self.objects.values())
            if each.mother not in self.objects
        }
        return replace(self, objects={**self.objects, **orphans}) if orphans else self

    def decided_since(
        self, earlier: "Work", candidates: Sequence[Region], group: GroupName
    ) -> set[Region]:
        """Return the candidates that the user has accepted, edited or rejected since then."""
        accepted = [region for region in self.regions_not_in(earlier) if region.group == group]
        known = {*earlier.kept, *earlier.rejected}
        rejected = [region for region in self.rejected if region.group == group]
        new = [r for r in (*accepted, *self.kept, *rejected) if r not in known]
        return {each.region for each in large_overlaps(candidates, new) if each.is_most_of_both}

    def removed_since(self, earlier: "Work") -> set[Region]:
        """Return the regions that the user has changed, removed or rejected since then."""
        gone = {*earlier.regions_not_in(self), *earlier.kept} - set(self.kept)
        return gone | (set(self.rejected) - set(earlier.rejected))

    def covered_by(self, regions: Sequence[Region], group: GroupName = None) -> list[Region]:
        """Return the group's accepted regions that these mostly cover, or mostly lie in."""
        overlaps = large_overlaps(regions, self.index(group).near(regions))
        return list(dict.fromkeys(each.other for each in overlaps if each.is_most_of_either))

    def unrejected(self, proposed: Sequence[Region], group: GroupName = None) -> list[Region]:
        """Return the proposed regions that are unlike any that was rejected."""
        overlaps = large_overlaps(proposed, [r for r in self.rejected if r.group == group])
        alike = {each.region for each in overlaps if each.is_most_of_both}
        return [region for region in proposed if region not in alike]

    def undecided(self, proposed: Sequence[Region], group: GroupName = None) -> list[Region]:
        """Return the proposed regions that no decision or edit has dealt with."""
        overlaps = large_overlaps(proposed, [*self.index(group).near(proposed), *self.kept])
        taken = {each.region for each in overlaps if each.is_most_of_either}
        return self.unrejected([region for region in proposed if region not in taken], group)

    def _owner(self, change: Change) -> Object | None:
        if change.id is not None:
            return self.objects.get(change.id)
        return next((self.objects[r.label or 0] for r in change.old if self.is_accepted(r)), None)

    def _clipped(
        self, changes: list[Change], groups: list[GroupName], old: set[Region]
    ) -> list[list[Region]]:
        """Return what is left of each change's new regions."""
        places: dict[tuple[GroupName, Plane], list[tuple[int, Region]]] = {}
        for number, (change, group) in enumerate(zip(changes, groups, strict=True)):
            for region in change.new:
                places.setdefault((group, region.lies_in), []).append((number, region))
        left: list[list[Region]] = [[] for _ in changes]
        for (group, _), entries in places.items():
            new = [region for _, region in entries]
            pieces = disjoint(
                new, [each for each in self.index(group).near(new) if each not in old]
            )
            for (number, region), parts in zip(entries, pieces, strict=True):
                # Only the specks that clipping makes are trimmed: an import keeps its own pixels.
                is_spoilt = parts != [region] and not all(map(is_same_in_pixels, parts))
                is_trimmed = is_spoilt and is_same_in_pixels(region)
                left[number] += without_specks(parts) if is_trimmed else parts
        return left

    def _with_pieces(
        self, owners: list[Object | None], groups: list[GroupName], clipped: list[list[Region]]
    ) -> "Work":
        entries = [entry for entry in zip(owners, groups, clipped, strict=True) if entry[2]]
        if not entries:
            return self
        firsts = [pieces[0] for owner, _, pieces in entries if owner is None]
        ids = self._new_ids([first.label for first in firsts])
        renamed = dict(zip([first.label for first in firsts][::-1], ids[::-1], strict=True))
        objects, unused = dict(self.objects), iter(ids)
        for owner, group, pieces in entries:
            if owner is None:
                first = pieces[0]
                mother = renamed.get(first.mother) if first.mother else None
                owner = Object(next(unused), (), group, first.name, first.own_category, mother)
            others = objects[owner.id].regions if owner.id in objects else ()
            objects[owner.id] = owner.with_regions([*others, *pieces])
        work = replace(self, objects=objects, next_id=max([self.next_id - 1, *ids]) + 1)
        if len(objects) == len(self.objects) + len(entries):
            newest = list(islice(reversed(objects.values()), len(entries)))
            self._pass_indexes_to(work, new=newest[::-1])
        return work

    def _with_same_objects(self, **changes: Any) -> "Work":
        work = replace(self, **changes)
        self._pass_indexes_to(work)
        return work

    def _pass_indexes_to(
        self, work: "Work", gone: Sequence[Object] = (), new: Sequence[Object] = ()
    ) -> None:
        """Spare a work that differs by a few whole objects from going through all the others."""
        if len(gone) + len(new) > _FEW_OBJECTS:
            return
        lost, gained = (Counter(each.group for each in some) for some in (gone, new))
        # Groups are in the order of their first objects, which a removal may change.
        if not gone or len(self.counts) == 1:
            vars(work)["counts"] = self.counts - lost + gained
        for group, index in list(self._indexes.items()):
            old, fresh = (
                [region for each in some if each.group == group for region in each.regions]
                for some in (gone, new)
            )
            if len(old) <= _FEW_OBJECTS:
                work._indexes[group] = index.changed(old, fresh) if old or fresh else index

    def _new_ids(self, labels: list[int | None]) -> list[int]:
        free = {label for label in labels if label and label >= self.next_id}
        last, ids = max(free, default=self.next_id - 1), []
        for label in labels:
            if label and label in free:
                free.remove(label)
                ids.append(label)
            else:
                last += 1
                ids.append(last)
        return ids
