"""Edits to an object that runs through a stack: a solid or a track.

`axis` is the place, among the indices of a plane, of the one that is counted along.
"""

from collections.abc import Sequence
from dataclasses import replace

from topotrace.errors import TopoTraceError
from topotrace.workspace.edits import Edited
from topotrace.workspace.objects import Object
from topotrace.workspace.work import Work


def delete_onward(work: Work, ids: Sequence[int], axis: int, index: int) -> Work:
    """Remove some objects from an index on. Their daughters then have no mother."""
    later = [r for each in ids for r in work.objects[each].regions if r.plane[axis] >= index]
    if not later:
        raise TopoTraceError("The selection ends before this plane.")
    orphans = [
        replace(x, mother=None) for each in ids for x in _daughters(work, work.objects[each])
    ]
    return _with(work, orphans).reject(later)


def break_at(work: Work, label: int, axis: int, index: int) -> Edited:
    """Make a new object of what lies from an index on. It takes the class and the daughters."""
    whole = work.objects[label]
    earlier = tuple(region for region in whole.regions if region.plane[axis] < index)
    later = tuple(region for region in whole.regions if region.plane[axis] >= index)
    if not (earlier and later):
        raise TopoTraceError("Go to the first plane of what should be another object.")
    new = Object(work.next_id, later, whole.group, category=whole.category)
    daughters = [replace(each, mother=new.id) for each in _daughters(work, whole)]
    work = _with(work, [replace(whole, regions=earlier), new, *daughters])
    return Edited(replace(work, next_id=new.id + 1), list(work.objects[new.id].regions))


def join(work: Work, ids: Sequence[int], axis: int) -> Edited:
    """Make one object of several. The one that begins first keeps its id, name and class.

    A daughter that now runs beside her mother is no daughter any more.
    """
    first, *others = sorted((work.objects[each] for each in ids), key=lambda x: _span(x, axis))
    gone = {other.id for other in others}
    regions = (*first.regions, *(region for other in others for region in other.regions))
    whole = replace(first, regions=regions, mother=None if first.mother in gone else first.mother)
    daughters = []
    for each in work.objects.values():
        if each.mother in ids and each.id not in ids:
            runs_beside = _span(each, axis)[0] <= _span(whole, axis)[1]
            daughters.append(replace(each, mother=None if runs_beside else whole.id))
    left = {label: each for label, each in work.objects.items() if label not in gone}
    work = _with(replace(work, objects=left), [whole, *daughters])
    return Edited(work, list(work.objects[whole.id].regions))


def divide(work: Work, ids: Sequence[int], axis: int) -> Work:
    """Make the track that begins first the mother of the others."""
    mother, *others = sorted((work.objects[each] for each in ids), key=lambda x: _span(x, axis))
    if any(_span(other, axis)[0] <= _span(mother, axis)[1] for other in others):
        raise TopoTraceError("The mother must end before her daughters begin. Break her first.")
    return _with(work, [mother, *(replace(other, mother=mother.id) for other in others)])


def _span(each: Object, axis: int) -> tuple[int, int]:
    indices = [region.plane[axis] for region in each.regions]
    return min(indices), max(indices)


def _daughters(work: Work, mother: Object) -> list[Object]:
    return [x for x in work.objects.values() if x.mother == mother.id]


def _with(work: Work, objects: Sequence[Object]) -> Work:
    """Put objects in the table as corrected ones, which no later run makes anew."""
    changed = {
        each.id: each.with_regions(r.with_attributes(carried=False) for r in each.regions)
        for each in objects
    }
    return replace(work, objects={**work.objects, **changed})
