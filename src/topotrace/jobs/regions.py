"""Groups of regions, such as a tumour: where they let a group be sought, and what each holds."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import shapely

from topotrace.curves.calibration import METRES
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_label, by_plane, on_plane
from topotrace.curves.search_area import SearchArea, centroids, union_of
from topotrace.errors import TopoTraceError
from topotrace.jobs.groups import Group, Groups
from topotrace.metrics.columns import Row, count_columns
from topotrace.metrics.intensities import channel_words
from topotrace.metrics.relations import Nesting
from topotrace.parameters import Recipe

RegionsByGroup = Mapping[str | None, Sequence[Region]]

_NAMES = {"within": "regions", "without": "excluded"}  # of the groups that `with_regions` adds


def with_regions(
    groups: Groups, within: Path | None = None, without: Path | None = None
) -> dict[str | None, Group]:
    """Confine each outlined group. Regions that the job has already get this source instead."""
    job = dict(groups)
    for side, place in (("within", within), ("without", without)):
        if place is None:
            continue
        if place.exists():
            source = {"region_source": "drawn", "region_files": str(place.resolve())}
        elif str(place) == "threshold":
            source = {"region_source": "threshold"}
        else:
            raise TopoTraceError(f"The regions' file or folder {place} does not exist.")
        first = next(iter(job.values())).recipe
        name = getattr(first.region, side) or _NAMES[side]
        if name in job and not job[name].holds_regions:
            raise TopoTraceError(f"The recipe has a group of objects called {name} already.")
        for other, group in job.items():
            if not (group.holds_regions or group.recipe.expand.enabled):
                job[other] = replace(group, recipe=group.recipe.with_options(**{side: name}))
        recipe = job[name].recipe if name in job else Recipe(image=first.image)
        job[name] = Group(recipe.with_options(**source))
    return job


def search_area(group: Group, found: RegionsByGroup, plane: Plane) -> SearchArea | None:
    """Return where a group is sought on a plane, or None if that is everywhere.

    Regions that were drawn on just one plane of a stack hold for all its planes.
    """
    settings = group.recipe.region

    def regions_of(name: str | None) -> list[Region] | None:
        if name is None:
            return None
        planes = by_plane(found.get(name, ()))
        return next(iter(planes.values())) if len(planes) == 1 else planes.get(plane, [])

    return SearchArea.of(regions_of(settings.within), regions_of(settings.without))


def by_group(regions: Sequence[Region]) -> dict[str | None, list[Region]]:
    """Sort regions by their group."""
    groups = defaultdict(list)
    for region in regions:
        groups[region.group].append(region)
    return dict(groups)


def outside_area(
    regions: Sequence[Region], group: Group, found: RegionsByGroup, linked: bool
) -> set[Region]:
    """Return the regions of the objects that lie outside a group's search area.

    If the planes are `linked`, a solid or a track is judged whole, on its middle plane.
    """
    if not group.recipe.region.confined_by:
        return set()
    objects = defaultdict(list)
    for region in regions:
        objects[region.label, None if linked else region.lies_in].append(region)
    by_middle_plane = defaultdict(list)
    for pieces in objects.values():
        planes = sorted(by_plane(pieces))
        by_middle_plane[planes[len(planes) // 2]].append(pieces)
    outside: set[Region] = set()
    for plane, own in by_middle_plane.items():
        if area := search_area(group, found, plane):
            is_held = area.holds(centroids(on_plane(pieces, plane) for pieces in own))
            outside.update(*compress(own, ~is_held))
    return outside


def with_region_columns(
    rows: Sequence[Row], regions: Sequence[Region], groups: Groups, nesting: Nesting
) -> list[Row]:
    """Give each region's row its counts, shares and densities, and each object's row its region.

    The rows have their classes. An object without a row is not counted.
    """
    if not nesting.regions:
        return list(rows)
    found, result = by_group(regions), [dict(row) for row in rows]
    rows_by_plane: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in result:
        rows_by_plane[row["plane"]][row["id"]] = row
    names = sorted(filter(None, nesting.regions))
    columns = dict(zip(names, (f"in_{word}" for word in channel_words(names)), strict=True))
    for row in result:
        row |= dict.fromkeys(columns.values())
    classes = _classes_by_group(rows, groups, nesting)
    for plane, own in by_plane(regions).items():
        here, pieces = rows_by_plane[" ".join(map(str, plane.position))], by_label(own)
        here = {label: row for label, row in here.items() if label in pieces}
        if not any(row.get("group") in columns for row in here.values()):
            continue
        members = [row for row in here.values() if row.get("group") in classes]
        middles = _middles(members, pieces, nesting)
        areas = {name: search_area(_origin(name, groups), found, plane) for name in classes}
        for label, row in here.items():
            if row.get("group") in columns:
                shape = union_of(pieces[label])
                inside = [members[i] for i in np.flatnonzero(shapely.intersects_xy(shape, middles))]
                for member in inside:
                    member[columns[row["group"]]] = str(label)  # as text, so that none averages it
                row |= _contents(row, shape, inside, classes, areas)
    blank = dict.fromkeys(column for row in result for column in row)
    return [blank | row for row in result]


def _origin(name: str | None, groups: Groups) -> Group:
    """Return the group that a group is grown from, unless it has a search area of its own."""
    group = groups.get(name, Group())
    for _ in groups:
        if group.recipe.expand.enabled and not group.recipe.region.confined_by:
            group = groups.get(group.recipe.expand.around, Group())
    return group


def _classes_by_group(
    rows: Sequence[Row], groups: Groups, nesting: Nesting
) -> dict[str | None, list[str]]:
    """List the classes of each group of objects, with those that no object here has."""
    classes: dict[str | None, set[str]] = defaultdict(set)
    for name, group in groups.items():
        settings = group.recipe.classes
        classes[name] = {*settings.names, *(settings.rule.classes if settings.rule else ())}
    for row in rows:
        classes[row.get("group")].update(filter(None, [row["class"]]))
    return {name: sorted(own) for name, own in classes.items() if name not in nesting.regions}


def _middles(
    rows: Sequence[Row], pieces: Mapping[int, Sequence[Region]], nesting: Nesting
) -> np.ndarray:
    """Return each object's middle. That of a cell is its nucleus's, so that both count alike."""
    middles = centroids(pieces[row["id"]] for row in rows)
    places = {row["id"]: place for place, row in enumerate(rows)}
    for place, row in enumerate(rows):
        cell = places.get(row.get("parent"))
        if (
            cell is not None
            and (rows[cell].get("group"), row.get("group")) in nesting.cells.items()
        ):
            middles[cell] = middles[place]
    return middles


def _contents(
    region: Row,
    shape: shapely.Geometry,
    inside: Sequence[Row],
    classes: Mapping[str | None, Sequence[str]],
    areas: Mapping[str | None, SearchArea | None],
) -> Row:
    """Count a region's objects. A density is over the part in which their group was sought."""
    metres = METRES.get(region["unit"])
    per, scale = ("mm2", (1000 * metres) ** 2) if metres else ("megapixel", 1e-6)
    size = region["area"] * scale if metres else shape.area * scale
    contents: Row = {}
    for name, count_column in count_columns(classes).items():
        counts = Counter(row["class"] for row in inside if row.get("group") == name)
        word, total, area = count_column.partition("_")[2], counts.total(), areas[name]
        searched = size * (area.part_of(shape).area / shape.area if area and size else 1)
        contents[count_column] = total
        endings = dict(zip(classes[name], channel_words(classes[name]), strict=True))
        for each, ending in endings.items():
            contents[f"share_{word}_{ending}"] = counts[each] / total if total else None
        contents[f"density_{word}_per_{per}"] = total / searched if searched else None
        contents |= {f"{count_column}_{ending}": counts[each] for each, ending in endings.items()}
    return contents
