"""Putting the solids or tracks of a run in place of an earlier run's, round the corrections."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from topotrace.curves.region import Region, by_plane
from topotrace.workspace.objects import Change, GroupName, Object, objects_from
from topotrace.workspace.overlaps import Overlap, large_overlaps
from topotrace.workspace.work import Work


def with_found(work: Work, found: Sequence[Region], group: GroupName, axis: int = 0) -> Work:
    """Return the work with the labelled regions that a run has found in a stack.

    An object that nobody has corrected is made again, and keeps its id if it is found again. A
    corrected one stays as it is, and is continued on planes where it has nothing. What was
    rejected does not come back. `axis` is the place of time, or else of depth, among the
    indices of a plane.
    """
    own = [each for each in work.objects.values() if each.group == group]
    remade = {each.id: each.regions for each in own if not _is_corrected(each)}
    kept = [region for each in own if each.id not in remade for region in each.regions]
    rejected = [region for region in work.rejected if region.group == group]
    covered = {x.region: x.other.label or 0 for x in _overlaps(found, kept) if x.is_most_of_either}
    refused = {x.region for x in _overlaps(found, rejected) if x.is_most_of_both}
    fresh = {region for region in found if region not in covered and region not in refused}
    earlier_ids = _earlier_ids([region for region in found if region in fresh], remade)

    new_ids = count(work.next_id)
    held = {(region.label, region.lies_in) for region in kept}
    added: dict[int, list[Region]] = defaultdict(list)
    last_ids: dict[int | None, int] = {}  # for each label found, the object in which it ends
    for regions in sorted(objects_from(found), key=lambda regions: regions[0].label or 0):
        label, corrected = regions[0].label or 0, [r for r in regions if r in covered]
        ids = {region: covered[region] for region in corrected}
        uncovered = [region for region in regions if region in fresh]
        if uncovered and (label in earlier_ids or not corrected):
            ids |= dict.fromkeys(uncovered, earlier_ids.get(label) or next(new_ids))
        else:
            ids |= {region: covered[_nearest(region, corrected, axis)] for region in uncovered}
        for region in uncovered:
            if (ids[region], region.lies_in) not in held:
                added[ids[region]].append(region)
        if ids:
            last_ids[label] = ids[max(ids, key=lambda region: region.plane[axis])]

    gone = (region for key, regions in remade.items() if key not in added for region in regions)
    changes = [
        Change(
            [region.with_attributes(label=key, carried=True) for region in regions],
            remade.get(key, ()),
            key,
        )
        for key, regions in added.items()
    ]
    mothers = {
        key: last_ids.get(regions[0].mother)
        for key, regions in added.items()
        if key in remade or key not in work.objects
    }
    return _with_mothers(work.without(gone).apply(changes, group), mothers, axis)


def _is_corrected(each: Object) -> bool:
    return bool(each.name or each.category) or not all(region.carried for region in each.regions)


def _overlaps(regions: Sequence[Region], others: Sequence[Region]) -> Iterator[Overlap]:
    planes = by_plane(others)
    for plane, here in by_plane(regions).items():
        yield from large_overlaps(here, planes.get(plane, []))


def _earlier_ids(
    found: Sequence[Region], earlier: Mapping[int, Sequence[Region]]
) -> dict[int, int]:
    """Match labels with earlier ids, one to one, beginning with those alike on most planes."""
    overlaps = _overlaps(found, [region for regions in earlier.values() for region in regions])
    alike = Counter(
        (x.region.label or 0, x.other.label or 0) for x in overlaps if x.is_most_of_either
    )
    ids: dict[int, int] = {}
    free = set(earlier)
    for (label, earlier_id), _ in alike.most_common():
        if label not in ids and earlier_id in free:
            ids[label] = earlier_id
            free.remove(earlier_id)
    return ids


def _nearest(region: Region, others: Sequence[Region], axis: int) -> Region:
    return min(others, key=lambda other: abs(other.plane[axis] - region.plane[axis]))


def _with_mothers(work: Work, mothers: Mapping[int, int | None], axis: int) -> Work:
    """Give tracks their mothers, but none that a correction has made to outlast the division."""
    objects = dict(work.objects)
    for key in mothers.keys() & objects.keys():
        daughter, mother = objects[key], objects.get(mothers[key] or 0)
        begins = min(region.plane[axis] for region in daughter.regions)
        has_ended = mother and all(region.plane[axis] < begins for region in mother.regions)
        mother_id = mothers[key] if has_ended else None
        if mother_id != daughter.mother:
            objects[key] = replace(daughter, mother=mother_id).with_regions(daughter.regions)
    return replace(work, objects=objects)
