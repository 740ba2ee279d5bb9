"""The JSON in a project file, and the migrations from earlier formats.

A field that holds an array gives its name in the archive.
"""

from typing import Any

from pydantic import BaseModel

from topotrace.io.formats import Format
from topotrace.workspace.marks import Start
from topotrace.workspace.project import AxesRecord, BatchState, TrainingState


class RegionsEntry(BaseModel):
    """A list of regions, stored as one array of points and a column for each attribute."""

    points: str
    rings: list[list[int]]  # for each region, the number of points in its outline and its holes
    columns: dict[str, list[Any]]


class LayerEntry(BaseModel):
    name: str
    files: list[list[str]] = []  # for each file, the places where it may be
    reader: str | None = None
    fingerprint: str | None = None
    pixels: str | None = None
    display: dict[str, Any] = {}


class ImageEntry(BaseModel):
    shape: tuple[int, ...]
    layers: list[LayerEntry]
    placement: dict[str, Any]
    axes: AxesRecord | None = None
    accepted: RegionsEntry  # their columns give each object's id, name, class, group and mother
    kept: RegionsEntry
    rejected: RegionsEntry
    proposed: RegionsEntry
    boxes: RegionsEntry
    strokes: str | None = None
    cut_result: list[int] = []  # places among the accepted
    cut_start: Start = Start.STROKES
    next_id: int


class GroupEntry(BaseModel):
    """The recipe and the model each carry their own format, and migrate by themselves."""

    name: str | None
    recipe: dict[str, Any]
    model: dict[str, Any] | None


class ProjectEntry(BaseModel):
    images: list[ImageEntry]
    groups: list[GroupEntry]
    group: str | None = None
    training: TrainingState = TrainingState()
    batch: BatchState = BatchState()


def _from_format_1(project: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one group, one layer for each image, and no fingerprints."""

    def wrapped(kind: str) -> dict[str, Any] | None:
        return project[kind] and {"kind": kind, "format": 1, kind: project[kind]}

    group = {"name": None, "recipe": wrapped("recipe"), "model": wrapped("model")}
    return {"images": [_image_from_format_1(each) for each in project["sheets"]], "groups": [group]}


def _image_from_format_1(image: dict[str, Any]) -> dict[str, Any]:
    files = [image["source"]] if image["source"] else []
    lists = {
        name: {"points": regions.pop("points"), "rings": regions.pop("rings"), "columns": regions}
        for name, regions in image["regions"].items()
    }
    labels = [*lists["accepted"]["columns"]["label"], *lists["rejected"]["columns"]["label"]]
    return lists | {
        "shape": image["shape"],
        "layers": [{"name": image["name"], "files": files, "pixels": image["pixels"]}],
        "placement": image["placement"],
        "strokes": image["strokes"],
        "next_id": max(filter(None, labels), default=0) + 1,
    }


def _from_format_2(project: dict[str, Any]) -> dict[str, Any]:
    """Format 2 stored parents. In a stack, a parent of the object's own group was its mother."""
    for image in project["images"]:
        columns = image["accepted"]["columns"]
        if "parent" in columns:
            groups = dict(zip(columns["label"], columns["group"], strict=True))
            rows = zip(columns["parent"], columns["group"], columns["plane"], strict=True)
            columns["mother"] = [
                parent if plane and parent in groups and groups[parent] == group else None
                for parent, group, plane in rows
            ]
        for name in ("accepted", "kept", "rejected", "proposed", "boxes"):
            image[name]["columns"].pop("parent", None)
    return project


FORMAT = Format("project", [_from_format_1, _from_format_2])
