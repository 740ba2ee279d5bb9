"""The work of a cut, on one plane or through a stack. It runs in a thread."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.plane import Plane
from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region, numbered, on_plane
from topotrace.curves.trace import from_labels
from topotrace.generators import map_yields
from topotrace.gui.canvas.coordinates import planes_through
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.canvas.sides import sides_round
from topotrace.gui.tools.cutting.requests import CutRequest
from topotrace.interactive.cutting import iter_cut
from topotrace.interactive.repairing import iter_repair
from topotrace.interactive.results import CutProgress, CutResult
from topotrace.interactive.volumes import iter_cut_volume
from topotrace.methods.topocut.energy import require_memory
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT
from topotrace.pretrained.sam import Embedding
from topotrace.workspace.marks import HOLE
from topotrace.workspace.objects import GroupName
from topotrace.workspace.work import Work
from topotrace.workspace.workspace import Group

_DAB_SHARE = 0.3  # of the largest circle in a box
_CONNECTING = {"components": 1, "holes": None, "exact": False, "band": 2}


class Finished(NamedTuple):
    result: CutResult
    given: list[Region]  # what the cut started from
    found: list[Region]


@dataclass(frozen=True)
class CutJob:
    """Everything that a cut needs, as it was when the cut was asked for."""

    request: CutRequest
    work: Work
    group: GroupName
    settings: Group
    replaced: Sequence[Region]  # an earlier cut's result, which is no obstacle
    flow: Flow
    previous: np.ndarray | None = None  # labels that the new strokes only correct
    embedding: Embedding | None = None

    def run(self) -> Generator[np.ndarray, None, Finished]:
        """Yield the sides of the outline so far, on the request's plane."""
        return self._cut_volume() if self.request.in_3d else self._cut_plane()

    def _cut_plane(self) -> Generator[np.ndarray, None, Finished]:
        request, window = self.request, self.request.window
        recipe = window.local_recipe(self.settings.recipe)
        given = request.regions()
        seeds, holes = self._strokes(window)
        boxes = window.within(on_plane(self.work.marks.boxes, window.plane))
        box = _mask_of(boxes, window.shape)
        if len(boxes) > 1 and not (given or request.prediction):
            seeds = _one_object_each(boxes, seeds)
        others = window.within(self._obstacles(window.plane, given))
        taken = ndi.maximum_filter(to_labels(others, window.shape) > 0, 3) if others else None
        if request.prediction:
            seeds = _with_box(seeds, box)
            steps = iter_repair(
                request.prediction(), recipe, seeds, hole_seeds=holes, taken=taken, flow=self.flow
            )
        else:
            regions = numbered(map(window.local, given))
            if request.connect:
                regions = _as_one_object(regions, seeds)
                recipe = recipe.with_options(**_CONNECTING)
            steps = iter_cut(
                request.view.read(window),
                recipe,
                seeds,
                regions=regions,
                model=self.settings.model,
                embedding=self.embedding,
                hole_seeds=holes,
                previous=self.previous,
                box=box,
                taken=taken,
                flow=self.flow,
            )

        def sides(progress: CutProgress) -> np.ndarray:
            slices, mask = progress
            return window.full_points(sides_round(mask, slices))

        result = yield from map_yields(steps, sides)
        found = [window.placed(region) for region in result.regions()]
        return Finished(result, given, found)

    def _cut_volume(self) -> Generator[np.ndarray, None, Finished]:
        request, recipe, flow = self.request, self.settings.recipe, self.flow
        source, plane = request.view.source, request.window.plane
        planes, shape = planes_through(source.layer, plane), plane.shape_in(source.shape)
        require_memory(len(planes) * shape[0] * shape[1], 0, 0)
        # A box holds for all slices, and a mark in a hole is plain background.
        marks = (self._strokes(ReadWindow.whole(source.layer, each)) for each in planes)
        seeds = np.stack([np.where(holes, BACKGROUND, strokes) for strokes, holes in marks])
        box = _mask_of(self.work.marks.boxes, shape)
        box = None if box is None else np.broadcast_to(box, seeds.shape)
        taken = np.stack([to_labels(self._obstacles(each), shape) > 0 for each in planes])
        spacing = source.voxel_size(plane)
        if request.prediction:
            prediction, seeds = request.prediction(), _with_box(seeds, box)
            steps = iter_repair(prediction, recipe, seeds, spacing=spacing, taken=taken, flow=flow)
        else:
            whole = replace(ReadWindow.whole(source.layer, plane), channels=request.window.channels)
            slices, colours = zip(
                *(replace(whole, plane=each).read_pixels(source) for each in planes), strict=True
            )
            volume = np.stack(list(map(np.atleast_3d, slices)))
            steps = iter_cut_volume(
                volume,
                recipe,
                seeds,
                spacing,
                previous=self.previous,
                box=box,
                taken=taken,
                flow=flow,
                rgb=colours[0],
            )

        def sides(progress: CutProgress) -> np.ndarray:
            (depths, *slices), mask = progress
            nearest = np.clip(planes.index(plane) - depths.start, 0, len(mask) - 1)
            return sides_round(mask[nearest], tuple(slices))

        result = yield from map_yields(steps, sides)
        found = [r.placed(planes[r.plane[0]]) for r in from_labels(result.labels, smooth=True)]
        return Finished(result, [], found)

    def _strokes(self, window: ReadWindow) -> tuple[np.ndarray, np.ndarray]:
        """Return the strokes as seeds, and the mask of those that mark holes."""
        seeds = self.work.marks.painted(window.plane, window.slices)
        holes = seeds == HOLE
        seeds[holes] = 0
        return seeds, holes

    def _obstacles(self, plane: Plane, given: Sequence[Region] = ()) -> list[Region]:
        free = {*given, *self.replaced}
        return [r for r in self.work.accepted_in(self.group, plane) if r not in free]


def _mask_of(boxes: Sequence[Region], shape: tuple[int, int]) -> np.ndarray | None:
    return to_labels(boxes, shape) > 0 if boxes else None


def _one_object_each(boxes: Sequence[Region], seeds: np.ndarray) -> np.ndarray:
    """Give each of several boxes an object of its own: its strokes, or else a dab in its middle."""
    seeds = seeds.copy()
    is_object = seeds >= OBJECT
    if len(np.unique(seeds[is_object])) > 1:  # the user has told the objects apart
        return seeds
    for label, box in enumerate(boxes, OBJECT):
        painted = is_object & (to_labels([box], seeds.shape) > 0)
        middle = box.shaped(box.polygon.centroid.buffer(_dab_radius(box)))
        seeds[
            painted if painted.any() else (to_labels([middle], seeds.shape) > 0) & (seeds == 0)
        ] = label
    return seeds


def _dab_radius(box: Region) -> float:
    return max(_DAB_SHARE * shapely.maximum_inscribed_circle(box.polygon).length, 1)


def _with_box(seeds: np.ndarray, box: np.ndarray | None) -> np.ndarray:
    """Mark all that is unmarked and outside the box as background."""
    return seeds if box is None else np.where(~box & (seeds == 0), BACKGROUND, seeds)


def _as_one_object(regions: list[Region], seeds: np.ndarray) -> list[Region]:
    """Give the regions one label, and put a seed deep in each so that none is discarded."""
    for region in regions:
        centre = np.round(shapely.maximum_inscribed_circle(region.polygon).coords[0]).astype(int)
        seeds[tuple(np.clip(centre, 0, np.array(seeds.shape) - 1))] = OBJECT
    return [region.labelled(1) for region in regions]
