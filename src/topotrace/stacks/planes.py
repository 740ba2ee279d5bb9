"""The planes of a stack, the settings that they share, and the progress of the work on them."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from topotrace.curves.region import Region
from topotrace.imaging.survey import extent_of
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.shared_settings import SharedSettings

SURVEYED, OUTLINED = 0.05, 0.85  # the share of the work that is done after each of these stages


class StackProgress(NamedTuple):
    """How much of a stack is done, from 0 to 1, and the latest plane's regions, if any."""

    share: float
    regions: list[Region]


class Planes(NamedTuple):
    """The planes along one axis of a stack.

    `read` gives one as (rows, columns, channels). It may wait for a disk, and keeps nothing.
    """

    read: Callable[[int], np.ndarray]
    count: int  # type: ignore[assignment]  # it hides tuple.count, which nobody needs here
    rgb: bool


def survey(
    planes: Planes, recipe: Recipe, model: Model | None
) -> Generator[StackProgress, None, tuple[SharedSettings | None, set[int]]]:
    """Return what all planes share, or None if all are blank, and the indices of the blank ones."""
    extents = {}
    for index in range(planes.count):
        extents[index] = extent_of(planes.read(index), planes.rgb, recipe.image.padding)
        yield StackProgress(SURVEYED * (index + 1) / planes.count, [])
    blank = {index for index, extent in extents.items() if extent is None}
    return SharedSettings.choose(extents, planes.read, planes.rgb, recipe, model), blank
