"""Everything that is written for one image."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from topotrace.curves.region import Region, numbered
from topotrace.imaging.source import ImageSource
from topotrace.io import recipes
from topotrace.io.file_types import FILE_TYPES, FileType
from topotrace.io.files import replacing
from topotrace.io.objects import Contents, OverlayStyle
from topotrace.io.positions import require_planes, stack_of
from topotrace.jobs.groups import Group, Groups, channel_names_of, with_export
from topotrace.metrics.measurements import Row
from topotrace.metrics.relations import require_distinct_labels
from topotrace.metrics.stacks import StackTables, is_linked, measure_tables
from topotrace.parameters import Recipe

_LONGEST_GROUP_NAME = 40  # characters, so that a file's name stays within every system's limit


def export_paths(
    stem: Path,
    recipe: Recipe,
    groups: Iterable[str | None] = (),
    source: ImageSource | None = None,
    regions: Sequence[Region] = (),
) -> list[Path]:
    """List every file that `export` would write for regions of these groups, the recipe last.

    Without the source and the regions, the files that only some stacks get are left out.
    """
    paths = [path for path, _, _ in _files(stem, recipe, groups, source, regions)]
    return [*paths, stem.with_name(stem.name + recipes.SUFFIX)]


def export(
    stem: Path,
    source: ImageSource,
    regions: Sequence[Region],
    rows: Sequence[Row],
    recipe: Recipe,
    *,
    groups: Groups | None = None,
    tables: StackTables | None = None,
    even_if_empty: Iterable[str | None] = (),
    style: OverlayStyle | None = None,
    **facts: Any,
) -> list[Path]:
    """Write the files that the recipe asks for and return them. The recipe is saved beside them.

    With `groups`, that recipe is the whole job, and classes have its colours. Each group that has
    regions gets a label image, and so does each of `even_if_empty`. The `tables` of linked
    objects are measured here unless they are given.
    """
    regions = numbered(regions)
    require_distinct_labels(regions)
    if groups:
        groups = with_export(groups, recipe.export)
        recipe, facts = next(iter(groups.values())).recipe, recipes.job_facts(groups) | facts
    provenance = recipes.provenance(recipe, **facts)
    stack = stack_of(source)
    require_planes(regions, stack, source.shape)
    has_channels = len(source.channels) > 1 and not source.rgb
    axes = stack + ("CYX" if has_channels else "YX")
    colours = _class_colours(regions, groups) if groups else {}
    if tables is None and recipe.export.measurements and is_linked(regions):
        has_intensities = any("mean" in row for row in rows)
        tables = measure_tables(regions, source, has_intensities, plane_rows=rows or None)
    whole = Contents(regions, provenance, source.name, source.shape, rows, source, axes, colours)
    channel_names = channel_names_of(groups or {None: Group(recipe)})
    style = replace(style or OverlayStyle(recipe.figure), channel_names=channel_names)
    whole = replace(whole, tables=tables or StackTables(), style=style)
    names = {*even_if_empty, *(region.group for region in regions)}
    written = []
    for path, file_type, group in _files(stem, recipe, names, source, regions):
        contents = whole
        if file_type.for_each_group:
            contents = replace(whole, regions=[r for r in regions if r.group == group])
        assert file_type.write is not None
        with replacing(path) as partial:
            file_type.write(partial, contents)
        written.append(path)
    recipes.save_recipe(stem.with_name(stem.name + recipes.SUFFIX), recipe, **facts)
    return written


def _class_colours(regions: Iterable[Region], groups: Groups) -> dict[tuple[str | None, str], str]:
    classes = {(region.group, region.category) for region in regions if region.category}
    return {
        (group, name): groups.get(group, Group()).recipe.classes.colour_of(name)
        for group, name in classes
    }


def _files(
    stem: Path,
    recipe: Recipe,
    groups: Iterable[str | None],
    source: ImageSource | None,
    regions: Sequence[Region],
) -> Iterator[tuple[Path, FileType, str | None]]:
    """Yield each file's path and type, and the group that it is for."""
    safe_names = _safe_names(groups)
    for file_type in _wanted_types(recipe):
        if file_type.suits and not (source and file_type.suits(source, regions)):
            continue
        yield stem.with_name(stem.name + file_type.ending), file_type, None
        if file_type.for_each_group:
            for group, name in safe_names.items():
                yield stem.with_name(f"{stem.name}.{name}{file_type.ending}"), file_type, group


def _wanted_types(recipe: Recipe) -> Iterator[FileType]:
    for switch in (name for name, wanted in recipe.export if wanted):
        yield from (each for name, each in FILE_TYPES.items() if switch in (name, each.goes_with))


def _safe_names(groups: Iterable[str | None]) -> dict[str, str]:
    """Give each named group a part of a file's name that is its own, even where case is ignored."""
    names: dict[str, str] = {}
    taken = set()
    for group in sorted({group for group in groups if group is not None}):
        plain = re.sub(r"[^\w-]+", "_", group)[:_LONGEST_GROUP_NAME] or "_"
        name, number = plain, 1
        while name.casefold() in taken:
            number += 1
            name = f"{plain}_{number}"
        taken.add(name.casefold())
        names[group] = name
    return names
