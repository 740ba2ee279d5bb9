"""Cut in 3D, through all the slices of the stack in view."""

from collections.abc import Callable, Generator

import numpy as np
from napari.layers import Labels

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.generators import map_yields
from topotrace.gui.image_view import ImageView
from topotrace.gui.patches import Patch
from topotrace.gui.planes import Plane, planes_through, voxel_size
from topotrace.methods.topocut.energy import require_memory
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.solver import BACKGROUND
from topotrace.parameters import Recipe
from topotrace.pipeline.repairing import iter_repair
from topotrace.pipeline.results import CutProgress, CutResult
from topotrace.pipeline.volumes import iter_cut_volume
from topotrace.workspace.work import Work, on_plane

Outcome = tuple[CutResult, list[Region], list[Region]]


def volume_job(
    view: ImageView,
    plane: Plane,
    prediction: Callable[[], np.ndarray] | None,
    others: Work,
    recipe: Recipe,
    flow: Flow,
) -> Callable[[], Generator[CutProgress, None, Outcome]]:
    """Take what is needed from the layers now, and give the work for a thread."""
    planes, patch = planes_through(view.image, plane), Patch.whole(view.image, plane)
    require_memory(len(planes) * int(np.prod(patch.shape)), 0, 0)
    marks = [view.marks.snapshot(Patch.whole(view.image, each), every_box=True) for each in planes]
    spacing, here = voxel_size(view.image, plane), planes.index(plane)

    def work() -> Generator[CutProgress, None, Outcome]:
        seeds = np.stack(
            [np.where(holes, BACKGROUND, strokes) for strokes, holes in (read() for read in marks)]
        )
        taken = np.stack(
            [to_labels(on_plane(others.accepted, p.key), patch.shape) > 0 for p in planes]
        )
        if prediction:
            job = iter_repair(prediction(), recipe, seeds, spacing=spacing, taken=taken, flow=flow)
        else:
            volume = np.stack([each.read(view.image) for each in planes])
            job = iter_cut_volume(volume, recipe, seeds, spacing, taken=taken, flow=flow)

        def on_this_slice(frame: CutProgress) -> CutProgress:
            window, mask = frame
            return window[1:], mask[np.clip(here - window[0].start, 0, len(mask) - 1)]

        result = yield from map_yields(job, on_this_slice)
        found = [planes[r.plane[0]].place(r) for r in from_labels(result.labels, smooth=True)]
        return result, [], found

    return work


def show_volume(view: ImageView, plane: Plane, labels: np.ndarray) -> None:
    *outer, stack = plane.other_axes
    data = np.moveaxis(
        labels.reshape((1,) * len(outer) + labels.shape),
        range(len(outer) + 3),
        [*outer, stack, *plane.axes],
    )
    overlay, origin = view.overlay("volume"), plane.embed(np.zeros((1, 2)))[0]
    origin[stack] = 0
    overlay.ensure(Labels, data, opacity=0.4).data = data
    overlay.lay_on(origin, plane.axes, 1)
