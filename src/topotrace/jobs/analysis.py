"""From outlines to the tables: relate, measure and classify."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from topotrace.curves.region import Region
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of
from topotrace.imaging.white import WithWhite
from topotrace.jobs.derived import filtered_out, recounted, with_contents, with_formulas
from topotrace.jobs.groups import Group, Groups, channel_names_of, given_white_of
from topotrace.jobs.regions import with_region_columns
from topotrace.metrics.classes import class_of
from topotrace.metrics.formulas import Formula
from topotrace.metrics.intensities import CYTOPLASM, NUCLEUS
from topotrace.metrics.measurements import Row, measure_source
from topotrace.metrics.relations import Nesting, related
from topotrace.metrics.stacks import StackTables, is_linked, measure_tables, with_motion
from topotrace.metrics.tracks import averages
from topotrace.metrics.units import UNCALIBRATED, Sampling
from topotrace.parameters import ClassSettings
from topotrace.parameters.classes import LEFT_OUT
from topotrace.words import UNNAMED_GROUP

RowKey = tuple[int | None, str]


class Analysis(NamedTuple):
    """An image's regions, a row for each object on each plane, and the tables of linked objects."""

    regions: list[Region]
    rows: list[Row]
    tables: StackTables = StackTables()

    @property
    def left_out(self) -> int:
        """The number of objects that have outlines, and that filters left out of the tables."""
        return len({x.label for x in self.regions} - {row["id"] for row in self.rows})


def analyse(
    regions: Iterable[Region],
    source: ImageSource,
    groups: Groups,
    *,
    intensities: bool = True,
    rules: bool = True,
) -> Analysis:
    """Give regions their parents and classes, and measure them. A person's class stays.

    Without `rules`, it is the only class. An object that a filter leaves out has no row.
    """
    nesting = nesting_of(groups)
    regions = related(regions, nesting, depth_axis_of(source) if is_linked(regions) else None)
    regions = [x.with_attributes(category=x.own_category, ruled_category=None) for x in regions]
    named = as_measured(source, groups)
    rows, tables = measure_source(regions, named, intensities, nesting=nesting), StackTables()
    if is_linked(regions):
        tables = measure_tables(regions, named, intensities, nesting=nesting, plane_rows=rows)
        rows = with_motion(rows, source)
    rows, tables = derive(rows, tables, groups, Sampling.of(source))
    own = {region.label: region.category for region in regions if region.category}
    ruled = ruled_classes(rows, tables.objects, groups if rules else {}, Sampling.of(source))
    left_out = dict.fromkeys((region.label for region in regions), LEFT_OUT)
    ruled = left_out | ruled | dict.fromkeys(own)
    classes = ruled | own
    return Analysis(
        [
            x.with_attributes(
                category=x.category or classes[x.label], ruled_category=ruled[x.label]
            )
            for x in regions
        ],
        with_region_columns(_classed(rows, classes), regions, groups, nesting),
        StackTables(*(_classed(table, classes) for table in tables)),
    )


def derive(
    rows: Sequence[Row], tables: StackTables, groups: Groups, sampling: Sampling
) -> tuple[list[Row], StackTables]:
    """Add the job's formulas to the tables, and drop the rows that its filters leave out."""

    def without(labels: set[int | None], table: Sequence[Row]) -> list[Row]:
        return with_formulas(recounted(table, labels), groups)

    left_out: set[int | None] = set()
    if any(group.recipe.classes.filters for group in groups.values()):
        for _ in groups:  # a filter on a count must see what the inner groups' filters leave
            judged = rows_to_classify(without(left_out, rows), without(left_out, tables.objects))
            left_out = filtered_out(judged, groups, nesting_of(groups), sampling)
        left_out = with_contents(judged, left_out)
    kept, *further = (
        [row for row in without(left_out, table) if row["id"] not in left_out]
        for table in (rows, *tables)
    )
    return kept, StackTables(*further)


def as_measured(source: ImageSource, groups: Groups) -> ImageSource:
    """Return an image with the job's names for its channels, and the job's white."""
    named, white = ChannelView(source, channel_names_of(groups)), given_white_of(groups)
    return WithWhite(named, white) if white else named


def nesting_of(groups: Groups) -> Nesting:
    """Return what a job says of which groups are the nuclei of which.

    It says so by the setting `classes.nuclei`, or else by growing one group round another. In a
    job of two groups, a rule on the cytoplasm of one says that the other is its nuclei.
    """
    regions = frozenset(name for name, group in groups.items() if group.holds_regions)
    groups = {name: group for name, group in groups.items() if name not in regions}
    stated = {}
    for name, group in groups.items():
        expand, nuclei = group.recipe.expand, group.recipe.classes.nuclei
        if nuclei is not None:
            stated[name] = None if nuclei == UNNAMED_GROUP and nuclei not in groups else nuclei
        elif expand.enabled:
            stated[name] = expand.around
        elif len(groups) == 2 and needs_cytoplasm(group):
            (stated[name],) = groups.keys() - {name}
    return Nesting(frozenset(groups), stated, regions)


def needs_cytoplasm(group: Group) -> bool:
    """Tell whether a group's rule, formulas or filters read its cytoplasm or its nucleus."""
    classes = group.recipe.classes
    readers = [classes.rule, *classes.filters, *map(Formula, classes.formulas)]
    columns = [column for reader in readers if reader for column in reader.columns]
    return any(column.startswith((CYTOPLASM, NUCLEUS)) for column in columns)


def key_of(region: Region) -> RowKey:
    """Return the id and the plane of a region's row."""
    return region.label, " ".join(map(str, region.plane))


def with_classes(group: Group, classes: ClassSettings) -> Group:
    """Return a group that is found in the same way, and classed in another."""
    return replace(group, recipe=group.recipe.model_copy(update={"classes": classes}))


def ruled_classes(
    rows: Iterable[Row], objects: Iterable[Row], groups: Groups, sampling: Sampling = UNCALIBRATED
) -> dict[int | None, str | None]:
    """Return the class that its group's rule gives each id, whatever class it has."""
    settings = defaultdict(ClassSettings, {name: x.recipe.classes for name, x in groups.items()})
    return {
        label: class_of(row | {"class": None}, settings[row.get("group")], sampling)
        for label, row in rows_to_classify(rows, objects).items()
    }


def rows_to_classify(rows: Iterable[Row], objects: Iterable[Row]) -> dict[int | None, Row]:
    """Return the row that a rule judges for each id.

    A solid or a track is judged whole. For a column that only its planes have, their mean counts.
    """
    planes = defaultdict(list)
    for row in rows:
        planes[row["id"]].append(row)
    whole = {row["id"]: row for row in objects}
    return {
        label: own[0] | averages(own) | whole[label] | {"plane_unit": own[0].get("unit")}
        if label in whole
        else own[0]
        for label, own in planes.items()
    }


def _classed(rows: Sequence[Row], classes: Mapping[int | None, str | None]) -> list[Row]:
    return [row | {"class": row["class"] or classes[row["id"]]} for row in rows]
