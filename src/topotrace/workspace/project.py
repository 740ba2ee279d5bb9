"""What a project holds: the whole workspace, and how to get its images back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.workspace.objects import GroupName
from topotrace.workspace.work import Work
from topotrace.workspace.workspace import Group, Groups


@dataclass(frozen=True)
class Origin:
    """How a layer was read, and how to tell that reading it again gives the same pixels."""

    files: tuple[Path, ...] = ()  # several are the planes of one stack
    reader: str | None = None  # a napari plugin
    fingerprint: str | None = None


@dataclass(frozen=True, eq=False)
class LayerRecord:
    """One of an image's layers."""

    name: str
    origin: Origin = Origin()
    pixels: np.ndarray | None = None  # if they cannot be read again
    display: dict[str, Any] = field(default_factory=dict)  # its colour map, contrast and blending


class AxesRecord(BaseModel):
    """An image's axes as its file or the user describes them, where its layers do not."""

    names: str
    scale: tuple[float, ...]
    units: tuple[str, ...]
    is_typed: bool = False  # whether the pixel size is the user's, and so holds for a batch too
    is_z_step_typed: bool = False
    is_interval_typed: bool = False
    frame_times: tuple[float, ...] = ()  # as the file recorded them, unless an interval is typed


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """One image and the work on it."""

    shape: tuple[int, ...]
    layers: tuple[LayerRecord, ...]
    work: Work
    placement: dict[str, Any] = field(default_factory=dict)  # its scale, units and so on
    proposed: tuple[Region, ...] = ()
    axes: AxesRecord | None = None

    @property
    def name(self) -> str:
        return self.layers[0].name

    @property
    def identity(self) -> tuple[tuple[str, Origin], ...]:
        """What two records of the same image have in common."""
        return tuple((layer.name, layer.origin) for layer in self.layers)


class TrainingState(BaseModel):
    """The Train dock's list of examples."""

    pairs: list[tuple[Path, Path]] = []  # an image and its mask
    planes: list[tuple[int, Plane]] = []  # the number is an image's place in the project
    follows: bool = True  # whether Train adds all that is accepted by itself
    complete: bool = False


class BatchState(BaseModel):
    """The Batch dock's fields."""

    images: Path | None = None
    out: Path | None = None
    axes: str | None = None
    pattern: str | None = None
    plate_map: Path | None = None
    masks: Path | None = None
    regions: Path | None = None


@dataclass(frozen=True)
class Project:
    images: tuple[ImageRecord, ...]
    groups: Groups = field(default_factory=lambda: {None: Group()})
    group: GroupName = None  # the one in use
    training: TrainingState = field(default_factory=TrainingState)
    batch: BatchState = field(default_factory=BatchState)
