"""This module shares out the strokes, the box and any earlier outlines among the objects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT


@dataclass(frozen=True)
class MarkedObjects:
    """These are all the marks of one cut, as images of a plane or a volume."""

    strokes: np.ndarray
    beyond_box: np.ndarray
    holes: np.ndarray
    taken: np.ndarray
    starts: np.ndarray | None  # the labels of regions or of an earlier result
    by_nearest: bool  # whether a stroke belongs to the nearest start, whatever its value

    @cached_property
    def labels(self) -> list[int]:
        """List the objects. A box with no stroke in it holds one."""
        found = [] if self.by_nearest else [self.strokes[self.strokes >= OBJECT]]
        if self.starts is not None:
            found.append(self.starts[self.starts > 0])
        labels = np.unique(np.concatenate(found)).tolist()
        background = self.beyond_box | (self.strokes == BACKGROUND)
        if not labels and (background.all() or not background.any()):
            raise TopoTraceError("Mark the object with a stroke, or draw a box round it.")
        return [int(label) for label in labels] or [OBJECT]

    def start_of(self, label: int) -> np.ndarray | None:
        """Return the mask that an object starts from, if it has one."""
        if self.starts is None:
            return None
        start = self.starts == label
        return start if start.any() else None

    def strokes_of(self, label: int) -> np.ndarray:
        """Return the mask of an object's own strokes."""
        return (self.strokes >= OBJECT) & self._is_owned_by(label, ())

    def holes_of(self, label: int) -> np.ndarray:
        """Return the mask of an object's own hole seeds."""
        return self.holes & self._is_owned_by(label, ())

    def seeds_of(self, label: int, window: tuple[slice, ...], done: np.ndarray) -> Seeds:
        """Return an object's seeds in a window. The labels that are `done` bar it."""
        strokes = self.strokes[window]
        mine = self._is_owned_by(label, window)
        barred = self.taken[window] | (done[window] > 0)
        painted = (strokes >= OBJECT) & mine
        inside = painted & ~barred
        if self.starts is None and painted.any() and not inside.any():
            raise TopoTraceError(f"The strokes of object {label} lie on an accepted object.")
        outside = strokes == BACKGROUND
        rivals = (strokes >= OBJECT) & ~mine
        if self.starts is not None:
            starts = self.starts[window]
            # Another object's stroke on this one corrects it, as a background stroke would.
            outside |= rivals & (starts == label)
            rivals = (rivals | (starts > label)) & (starts != label) & ~inside
        holes = self.holes[window] & mine & ~inside
        return Seeds(inside, outside, holes, barred | rivals, self.beyond_box[window])

    def _is_owned_by(self, label: int, window: tuple[slice, ...]) -> np.ndarray | np.bool_:
        return np.True_ if len(self.labels) == 1 else self._owners[window] == label

    @cached_property
    def _owners(self) -> np.ndarray:
        """Return an image that has, at least at each stroke and hole seed, its object's label."""
        painted = self.strokes >= OBJECT
        objects = np.zeros_like(self.strokes) if self.starts is None else self.starts
        if not self.by_nearest:
            objects = np.where(painted, self.strokes, objects)
        unowned = objects == 0
        if not ((painted | self.holes) & unowned).any():
            return objects
        where = ndi.distance_transform_edt(unowned, return_distances=False, return_indices=True)
        return objects[tuple(where)]
