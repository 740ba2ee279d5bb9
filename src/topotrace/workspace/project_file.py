"""Reading and writing a project as one file."""

import os
from pathlib import Path

import numpy as np

from topotrace.curves.region import Region
from topotrace.io.archive import read_archive, write_archive
from topotrace.io.files import reading
from topotrace.io.models import pack_model, unpack_model
from topotrace.io.recipes import job_to_format_3, pack_recipe, unpack_recipe
from topotrace.workspace.marks import Marks
from topotrace.workspace.project import ImageRecord, LayerRecord, Origin, Project
from topotrace.workspace.project_schema import (
    FORMAT,
    GroupEntry,
    ImageEntry,
    LayerEntry,
    ProjectEntry,
    RegionsEntry,
)
from topotrace.workspace.work import Work
from topotrace.workspace.workspace import Group

SUFFIX = ".topotrace"
_COLUMNS = (
    "label",
    "score",
    "plane",
    "axes",
    "name",
    "category",
    "carried",
    "by_hand",
    "invented_wall",
    "group",
    "mother",
)
Arrays = dict[str, np.ndarray]


def save_project(path: Path, project: Project) -> None:
    arrays: Arrays = {}
    groups = [
        GroupEntry(
            name=name,
            recipe=pack_recipe(group.recipe),
            model=pack_model(group.model, arrays, f"model{number}") if group.model else None,
        )
        for number, (name, group) in enumerate(project.groups.items())
    ]
    entry = ProjectEntry(
        images=[_pack_image(image, arrays, path.parent) for image in project.images],
        groups=groups,
        group=project.group,
        training=project.training,
        batch=project.batch,
    )
    write_archive(path, FORMAT.wrap(entry.model_dump(mode="json")), arrays)


def load_project(path: Path) -> Project:
    with reading(path):
        wrapped, arrays = read_archive(path)
        entry = ProjectEntry.model_validate(FORMAT.unwrap(wrapped))
        images = tuple(_unpack_image(image, arrays, path.parent) for image in entry.images)
        groups = {
            group.name: Group(
                unpack_recipe(group.recipe),
                unpack_model(group.model, arrays) if group.model else None,
            )
            for group in entry.groups
        }
        if int(wrapped["format"]) < 3:
            groups = job_to_format_3(groups)
        return Project(images, groups, entry.group, entry.training, entry.batch)


def _pack_image(image: ImageRecord, arrays: Arrays, folder: Path) -> ImageEntry:
    work, marks = image.work, image.work.marks
    layers = [
        LayerEntry(
            name=layer.name,
            files=[_places_of(file, folder) for file in layer.origin.files],
            reader=layer.origin.reader,
            fingerprint=layer.origin.fingerprint,
            pixels=None if layer.pixels is None else _store(layer.pixels, arrays),
            display=layer.display,
        )
        for layer in image.layers
    ]
    result = set(marks.result)
    return ImageEntry(
        shape=image.shape,
        layers=layers,
        placement=image.placement,
        axes=image.axes,
        accepted=_pack_regions(work.accepted, arrays),
        kept=_pack_regions(work.kept, arrays),
        rejected=_pack_regions(work.rejected, arrays),
        proposed=_pack_regions(image.proposed, arrays),
        boxes=_pack_regions(marks.boxes, arrays),
        strokes=_store(marks.strokes, arrays),
        cut_result=[place for place, region in enumerate(work.accepted) if region in result],
        cut_start=marks.start,
        next_id=work.next_id,
    )


def _unpack_image(entry: ImageEntry, arrays: Arrays, folder: Path) -> ImageRecord:
    layers = tuple(
        LayerRecord(
            layer.name,
            Origin(tuple(_find(at, folder) for at in layer.files), layer.reader, layer.fingerprint),
            arrays[layer.pixels] if layer.pixels else None,
            layer.display,
        )
        for layer in entry.layers
    )
    accepted = _unpack_regions(entry.accepted, arrays)
    marks = Marks(
        arrays[entry.strokes] if entry.strokes else Marks().strokes,
        _unpack_regions(entry.boxes, arrays),
        tuple(accepted[place] for place in entry.cut_result),
        entry.cut_start,
    )
    work = Work(
        Work.of(accepted).objects,
        _unpack_regions(entry.kept, arrays),
        _unpack_regions(entry.rejected, arrays),
        marks,
        entry.next_id,
    )
    proposed = _unpack_regions(entry.proposed, arrays)
    return ImageRecord(entry.shape, layers, work, entry.placement, proposed, entry.axes)


def _pack_regions(regions: tuple[Region, ...], arrays: Arrays) -> RegionsEntry:
    points = np.concatenate([np.empty((0, 2)), *(ring for r in regions for ring in r.rings)])
    return RegionsEntry(
        points=_store(points, arrays),
        rings=[[len(ring) for ring in region.rings] for region in regions],
        columns={name: [getattr(region, name) for region in regions] for name in _COLUMNS},
    )


def _unpack_regions(entry: RegionsEntry, arrays: Arrays) -> tuple[Region, ...]:
    ends = np.cumsum([size for sizes in entry.rings for size in sizes], dtype=int)
    rings = iter(np.split(arrays[entry.points], ends))
    regions = []
    for row, sizes in enumerate(entry.rings):
        outline, *holes = (next(rings) for _ in sizes)
        attributes = {name: column[row] for name, column in entry.columns.items()}
        regions.append(Region(outline, holes, **attributes))
    return tuple(regions)


def _store(array: np.ndarray, arrays: Arrays) -> str:
    name = str(len(arrays))
    arrays[name] = array
    return name


def _places_of(file: Path, folder: Path) -> list[str]:
    """Return where to look for a file: from the project, where it was, and beside the project."""
    file, folder = file.resolve(), folder.resolve()
    relative = [Path(os.path.relpath(file, folder))] if file.anchor == folder.anchor else []
    return [place.as_posix() for place in (*relative, file, Path(file.name))]


def _find(places: list[str], folder: Path) -> Path:
    """Return the first of the places that exists, or else where the file was."""
    paths = [(folder / place).resolve() for place in places]
    where_it_was = paths[-2]
    return next((path for path in paths if path.exists()), where_it_was)
