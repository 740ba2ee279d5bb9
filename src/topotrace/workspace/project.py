"""The whole workspace as one file."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from topotrace.curves.region import Region
from topotrace.io.archive import Arrays, read_archive, write_archive
from topotrace.io.files import reading
from topotrace.io.models import packed, unpacked
from topotrace.learning.model import Model
from topotrace.parameters import Recipe
from topotrace.workspace.work import Work

FORMAT = 2
SUFFIX = ".topotrace"
_ATTRIBUTES = ("label", "score", "plane", "axes", "name", "category", "carried")


@dataclass(frozen=True)
class Origin:
    """How an image was read, and how to tell that reading it again gives the same pixels."""

    files: tuple[Path, ...] = ()  # several are the planes of one stack
    reader: str | None = None  # a napari plugin
    fingerprint: str | None = None


@dataclass(frozen=True, eq=False)
class Sheet:
    """One image and the work on it."""

    name: str
    shape: tuple[int, ...]
    work: Work
    origin: Origin = Origin()
    pixels: np.ndarray | None = None  # of an image that cannot be read again
    placement: dict[str, Any] = field(default_factory=dict)  # its scale, units and so on
    proposed: tuple[Region, ...] = ()
    boxes: tuple[Region, ...] = ()
    strokes: np.ndarray | None = None  # a row for each marked pixel: its indices, then its value


class TrainingState(BaseModel):
    """The Train dock's list of examples."""

    pairs: list[tuple[Path, Path]] = []
    planes: list[tuple[int, tuple[int, int], tuple[int, ...]]] = []  # image, axes and index
    follows: bool = True
    complete: bool = False


class BatchState(BaseModel):
    """The Batch dock's fields."""

    images: Path | None = None
    out: Path | None = None
    axes: str | None = None


@dataclass(frozen=True)
class Project:
    sheets: tuple[Sheet, ...]
    recipe: Recipe
    model: Model | None = None
    training: TrainingState = field(default_factory=TrainingState)
    batch: BatchState = field(default_factory=BatchState)


def save_project(path: Path, project: Project) -> None:
    arrays: dict[str, np.ndarray] = {}
    sheets = []
    for number, sheet in enumerate(project.sheets):
        lists = vars(sheet.work) | {"proposed": sheet.proposed, "boxes": sheet.boxes}
        sheets.append(
            {
                "name": sheet.name,
                "shape": sheet.shape,
                "files": [_references(file, path.parent) for file in sheet.origin.files],
                "reader": sheet.origin.reader,
                "fingerprint": sheet.origin.fingerprint,
                "placement": sheet.placement,
                "pixels": packed(sheet.pixels, arrays, f"{number}.pixels"),
                "strokes": packed(sheet.strokes, arrays, f"{number}.strokes"),
                "regions": {
                    name: _pack(each, arrays, f"{number}.{name}") for name, each in lists.items()
                },
            }
        )
    facts = {
        "sheets": sheets,
        "recipe": project.recipe.model_dump(),
        "model": packed(project.model, arrays, "model"),
        "training": project.training.model_dump(mode="json"),
        "batch": project.batch.model_dump(mode="json"),
    }
    write_archive(path, "project", FORMAT, facts, arrays)


def load_project(path: Path) -> Project:
    with reading(path):
        facts, arrays = read_archive(path, "project", FORMAT)
        sheets = []
        for sheet in facts["sheets"]:
            lists = {name: _unpack(each, arrays) for name, each in sheet["regions"].items()}
            files = sheet.get("files", [sheet["source"]] if sheet.get("source") else [])
            sheets.append(
                Sheet(
                    name=sheet["name"],
                    shape=tuple(sheet["shape"]),
                    work=Work(lists["accepted"], lists["kept"], lists["rejected"]),
                    origin=Origin(
                        tuple(_found(places, path.parent) for places in files),
                        sheet.get("reader"),
                        sheet.get("fingerprint"),
                    ),
                    pixels=sheet["pixels"] and arrays[sheet["pixels"]],
                    placement=sheet["placement"],
                    proposed=lists["proposed"],
                    boxes=lists["boxes"],
                    strokes=sheet["strokes"] and arrays[sheet["strokes"]],
                )
            )
        return Project(
            tuple(sheets),
            Recipe.of(**facts["recipe"]),
            unpacked(Model | None, facts["model"], arrays),
            TrainingState(**facts.get("training", {})),
            BatchState(**facts.get("batch", {})),
        )


def _references(source: Path, folder: Path) -> list[str]:
    """Where to look: from the project, where it was, and beside the project."""
    source, folder = source.resolve(), folder.resolve()
    relative = [Path(os.path.relpath(source, folder))] if source.anchor == folder.anchor else []
    return [place.as_posix() for place in (*relative, source, Path(source.name))]


def _found(references: list[str], folder: Path) -> Path:
    """The first of the places that exists, or else where the file was."""
    places = [(folder / place).resolve() for place in references]
    return next((place for place in places if place.exists()), places[-2])


def _pack(regions: tuple[Region, ...], arrays: dict[str, np.ndarray], name: str) -> dict[str, Any]:
    arrays[name] = np.concatenate([np.empty((0, 2)), *(ring for r in regions for ring in r.rings)])
    facts = {key: [getattr(region, key) for region in regions] for key in _ATTRIBUTES}
    return facts | {"points": name, "rings": [[len(ring) for ring in r.rings] for r in regions]}


def _unpack(facts: dict[str, Any], arrays: Arrays) -> tuple[Region, ...]:
    ends = np.cumsum([size for sizes in facts["rings"] for size in sizes], dtype=int)
    rings = iter(np.split(arrays[facts["points"]], ends))
    return tuple(
        Region(
            next(rings),
            [next(rings) for _ in sizes[1:]],
            **{key: facts[key][i] for key in _ATTRIBUTES},
        )
        for i, sizes in enumerate(facts["rings"])
    )
