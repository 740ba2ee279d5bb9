"""Measuring a result anew. Its outlines stay, and all else follows the job."""

from itertools import product

from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job, Task
from topotrace.batch.reading import as_job_reads
from topotrace.batch.records import Record
from topotrace.batch.results import Results
from topotrace.batch.versions import current_version
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.jobs.checks import check_job
from topotrace.jobs.driver import find_groups
from topotrace.jobs.groups import Group, Groups
from topotrace.words import group_title


def update_scale(results: Results, stem: str) -> None:
    """Measure a result of an earlier version as this one does, by its own job."""
    result = OpenResult(results, stem)
    result.measure_anew(result.regions, result.record.provenance)


def remeasure(job: Job, task: Task) -> Record:
    """Measure and class a corrected result by a job, and find the groups that the job adds."""
    result = OpenResult(job.results, task.stem)
    image = as_job_reads(result.open_image(job.axes), job.groups)
    check_job(image, job.groups)
    if image.shape != result.image.shape:
        raise _cannot("with other axes")
    names = _new_names(result.groups, job.groups)
    regions = [x.with_attributes(group=names.get(x.group, x.group)) for x in result.regions]
    had = {names.get(name, name) for name in result.groups}
    present = had | {region.group for region in regions}
    if new := [name for name in job.groups if name not in present]:
        if not had <= set(job.groups):  # a new group may find the lost one's objects again
            raise _cannot(f"without the group {group_title(new[0])}")
        # Cells are grown round the corrected nuclei.
        given = {name: [_outline_of(x) for x in regions if x.group == name] for name in present}
        drawn = task.drawn_regions(image, {name: job.groups[name] for name in new})
        found = find_groups(lambda: image, job.groups, job.tile, given=given, drawn=drawn)
        regions += [_numbered_after(result.next_id, each) for each in found]
    added_by = [current_version(job.groups.values())] if new else []
    result.measure_anew(regions, job.provenance, added_by)
    return job.results.record(task.stem) or result.record


def _new_names(old: Groups, new: Groups) -> dict[str | None, str | None]:
    """Pair each group that has gone with the one new group that is found in the same way."""

    def way(group: Group) -> object:
        return group.recipe.expand.enabled, group.holds_regions, group.recipe.image.channels

    gone = {name: way(group) for name, group in old.items() if name not in new}
    added = {name: way(group) for name, group in new.items() if name not in old}
    return {
        name: successor
        for (name, before), (successor, after) in product(gone.items(), added.items())
        if before == after and [*gone.values(), *added.values()].count(before) == 2
    }


def _outline_of(region: Region) -> Region:
    """Return a region without its name, class and parent, which its cell must not take."""
    bare = Region(region.outline, region.holes, label=region.label, mother=region.mother)
    return bare.placed(region.lies_in)


def _numbered_after(last_id: int, region: Region) -> Region:
    mother = region.mother and region.mother + last_id
    return region.with_attributes(label=(region.label or 0) + last_id, mother=mother)


def _cannot(how: str) -> TopoTraceError:
    return TopoTraceError(
        f"it was corrected by hand under a job {how}. To have it made anew, move its files away."
    )
