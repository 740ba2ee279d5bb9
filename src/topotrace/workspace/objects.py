"""Objects, and the changes that tools make to them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from topotrace.curves.region import Region

GroupName = str | None  # None is the unnamed group, which is the only one that most users have


@dataclass(frozen=True, eq=False)
class Object:
    """One thing in an image, such as a cell, with its regions on any number of planes.

    Each of its regions repeats its id, name, class, group and mother, so that a region that is
    exported or measured needs no table beside it. It has no parent: that follows from the outlines.
    """

    id: int
    regions: tuple[Region, ...] = ()
    group: GroupName = None
    name: str | None = None
    category: str | None = None  # the class that a person gave it; a rule's is never stored
    mother: int | None = None  # the track that it divided from

    @classmethod
    def of(cls, regions: Sequence[Region]) -> "Object":
        """Return the object that these labelled regions say they are."""
        first = regions[0]
        assert first.label
        described = cls(first.label, (), first.group, first.name, first.own_category, first.mother)
        return described.with_regions(regions)

    def with_regions(self, regions: Iterable[Region]) -> "Object":
        stamped = (
            region.with_attributes(
                label=self.id,
                group=self.group,
                name=self.name,
                category=self.category,
                ruled_category=None,
                parent=None,
                mother=self.mother,
            )
            for region in regions
        )
        return replace(self, regions=tuple(stamped))


class Change(NamedTuple):
    """New geometry for one object: the regions `new` take the place of the regions `old`.

    The object is the one that `id` names, or else the one that the first accepted region of `old`
    belongs to, or else a new one.
    """

    new: Sequence[Region]
    old: Sequence[Region] = ()
    id: int | None = None


def objects_from(regions: Iterable[Region]) -> list[list[Region]]:
    """Sort regions into objects: those of one label and group together, the rest one by one."""
    objects: dict[object, list[Region]] = {}
    for region in regions:
        key = (region.group, region.label) if region.label else region
        objects.setdefault(key, []).append(region)
    return list(objects.values())
