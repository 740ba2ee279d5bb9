"""A corrected result under a new job: its outlines stay, and all else follows the job."""

from collections.abc import Sequence

from topotrace.batch.corrections import OpenResult
from topotrace.batch.job import Job, Task
from topotrace.batch.reading import will_link
from topotrace.batch.records import Record
from topotrace.batch.tiles import is_tiled
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.io.images import ImageFile
from topotrace.pipeline.finding import Finder, find_groups, view_for, whole_plane_finder
from topotrace.pipeline.groups import MAIN_GROUP
from topotrace.pipeline.job_checks import check_job


def remeasure(job: Job, task: Task) -> Record:
    """Measure and class a corrected result by a job, and find the groups that the job adds."""
    result, image = OpenResult(job.results, task.stem), task.open(job.axes, job.groups)
    check_job(image, job.groups)
    if image.shape != result.image.shape:
        raise _cannot("with other axes")
    had = {*result.groups, *(region.group for region in result.regions)}
    added = []
    if new := [name for name in job.groups if name not in had]:
        is_renamed = not set(result.groups) <= set(job.groups)
        if is_renamed or will_link(image, job.groups) or is_tiled(image, job.groups, job.tile):
            raise _cannot(f"without the group {new[0] or MAIN_GROUP}")
        added = _find_new_groups(job, image, result, new)
    result.measure_anew(job.provenance, added)
    return job.results.record(task.stem) or result.record


def _find_new_groups(
    job: Job, image: ImageFile, result: OpenResult, new: Sequence[str | None]
) -> list[Region]:
    """Find the new groups. Cells are grown round the corrected nuclei."""
    planes = image.planes()

    def finder_of(name: str | None) -> Finder:
        def corrected(plane: Plane, _: Sequence[Region]) -> list[Region]:
            own = (x for x in result.regions if x.group == name and x.lies_in == plane)
            return [Region(each.outline, each.holes, label=each.label) for each in own]

        if name in new:
            return whole_plane_finder(view_for(image, job.groups, name), planes, job.groups[name])
        return corrected

    found = find_groups(planes, job.groups, finder_of)
    return [x.labelled((x.label or 0) + result.next_id) for x in found if x.group in new]


def _cannot(how: str) -> TopoTraceError:
    return TopoTraceError(
        f"it was corrected by hand under a job {how}. To have it made anew, move its files away."
    )
