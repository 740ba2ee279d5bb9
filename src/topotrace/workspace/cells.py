"""A cell and its nucleus are one thing to the user, so deleting either deletes both."""

from collections.abc import Mapping, Sequence

from topotrace.curves.region import Region, by_plane
from topotrace.workspace.objects import GroupName
from topotrace.workspace.overlaps import large_overlaps
from topotrace.workspace.work import Work


def orphaned(
    work: Work, deleted: Sequence[Region], nuclei_of: Mapping[GroupName, GroupName]
) -> list[Region]:
    """Return the regions of the cells that have lost all nuclei, and the nuclei of deleted cells.

    `work` is what remains, and `nuclei_of` gives the group of nuclei for each group of cells.
    """
    cells = [
        region
        for group, nuclei in nuclei_of.items()
        for region in _unpaired(work, deleted, nuclei, group)
    ]
    nuclei = [
        region
        for group, nuclei in nuclei_of.items()
        for region in _unpaired(work, deleted, group, nuclei)
    ]
    found = list(dict.fromkeys([*cells, *nuclei]))
    # A nucleus may have several groups grown round it, which all go with it.
    return [*found, *orphaned(work.without(found), found, nuclei_of)] if found else []


def _unpaired(
    work: Work, deleted: Sequence[Region], source: GroupName, target: GroupName
) -> list[Region]:
    """Return the regions of `target` whose only partners in `source` were deleted.

    An object that has no partner left on any plane goes whole, and any other plane by plane.
    """
    # Deleting one piece of several leaves the object there.
    gone = [r for r in deleted if r.group == source and not _is_on_its_plane(work, r)]
    lost = _partners(gone, work.accepted_in(target))
    regions = [
        r for label in sorted({x.label or 0 for x in lost}) for r in work.objects[label].regions
    ]
    paired = _partners(work.accepted_in(source), regions)
    paired_ids = {region.label for region in paired}
    places = {(r.label, r.lies_in) for r in lost} - {(r.label, r.lies_in) for r in paired}
    return [r for r in regions if r.label not in paired_ids or (r.label, r.lies_in) in places]


def _is_on_its_plane(work: Work, region: Region) -> bool:
    owner = work.objects.get(region.label or 0)
    return owner is not None and any(each.lies_in == region.lies_in for each in owner.regions)


def _partners(regions: Sequence[Region], others: Sequence[Region]) -> list[Region]:
    """Return those of the others that hold most of one of the regions, or lie mostly in one."""
    planes = by_plane(regions)
    return [
        each.other
        for plane, own in by_plane(others).items()
        for each in large_overlaps(planes.get(plane, []), own)
        if each.is_most_of_either
    ]
