"""A corrected result under a new job: its outlines stay, and all else follows the job."""

from collections.abc import Sequence
from itertools import product

from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job, Task
from topotrace.batch.reading import will_link
from topotrace.batch.records import Record
from topotrace.batch.tiles import is_tiled
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.io.images import ImageFile
from topotrace.jobs.checks import check_job
from topotrace.jobs.finding import Finder, find_groups, view_for, whole_plane_finder
from topotrace.jobs.groups import MAIN_GROUP, Group, Groups


def remeasure(job: Job, task: Task) -> Record:
    """Measure and class a corrected result by a job, and find the groups that the job adds."""
    result, image = OpenResult(job.results, task.stem), task.open(job.axes, job.groups)
    check_job(image, job.groups)
    if image.shape != result.image.shape:
        raise _cannot("with other axes")
    names = _new_names(result.groups, job.groups)
    regions = [x.with_attributes(group=names.get(x.group, x.group)) for x in result.regions]
    had = {names.get(name, name) for name in result.groups}
    present = had | {region.group for region in regions}
    if new := [name for name in job.groups if name not in present]:
        has_lost_a_group = not had <= set(job.groups)  # whose objects a new one may find again
        is_whole_planes = not (
            will_link(image, job.groups) or is_tiled(image, job.groups, job.tile)
        )
        if has_lost_a_group or not is_whole_planes:
            raise _cannot(f"without the group {new[0] or MAIN_GROUP}")
        found = _find_new_groups(job, image, regions, new)
        regions += [each.labelled((each.label or 0) + result.next_id) for each in found]
    result.measure_anew(regions, job.provenance)
    return job.results.record(task.stem) or result.record


def _new_names(old: Groups, new: Groups) -> dict[str | None, str | None]:
    """Pair each group that has gone with the one new group that is found in the same way."""

    def way(group: Group) -> object:
        return group.recipe.expand.enabled, group.recipe.image.channels

    gone = {name: way(group) for name, group in old.items() if name not in new}
    added = {name: way(group) for name, group in new.items() if name not in old}
    return {
        name: successor
        for (name, before), (successor, after) in product(gone.items(), added.items())
        if before == after and [*gone.values(), *added.values()].count(before) == 2
    }


def _find_new_groups(
    job: Job, image: ImageFile, regions: Sequence[Region], new: Sequence[str | None]
) -> list[Region]:
    """Find the new groups. Cells are grown round the corrected nuclei."""
    planes = image.planes()

    def finder_of(name: str | None) -> Finder:
        def corrected(plane: Plane, _: Sequence[Region]) -> list[Region]:
            own = (x for x in regions if x.group == name and x.lies_in == plane)
            return [Region(each.outline, each.holes, label=each.label) for each in own]

        if name in new:
            return whole_plane_finder(view_for(image, job.groups, name), planes, job.groups[name])
        return corrected

    return [each for each in find_groups(planes, job.groups, finder_of) if each.group in new]


def _cannot(how: str) -> TopoTraceError:
    return TopoTraceError(
        f"it was corrected by hand under a job {how}. To have it made anew, move its files away."
    )
