"""Expand: a cell round each nucleus, drawn as it grows."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import chain, count

import numpy as np

from topotrace.curves.plane import Plane
from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region, by_label, by_plane, by_volume
from topotrace.errors import TopoTraceError
from topotrace.generators import map_yields, run_to_end
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow, is_large
from topotrace.gui.canvas.sides import sides_between
from topotrace.gui.session.session import Session
from topotrace.imaging.stacks import depth_axis_of, voxel_size
from topotrace.metrics.stacks import is_linked
from topotrace.models.model import Model
from topotrace.parameters import ExpandSettings
from topotrace.segmentation.doubt import segment_with_doubts
from topotrace.segmentation.expansion.cells import iter_expand
from topotrace.segmentation.expansion.solid_cells import iter_solid_cells
from topotrace.segmentation.limits import (
    Limits,
    allow_solid,
    can_drop,
    is_dropped,
    neighbours_of,
)
from topotrace.words import counted
from topotrace.workspace.objects import Change, GroupName, objects_from
from topotrace.workspace.overlaps import large_overlaps

_MARGIN = 3  # times the widest nucleus, read round the nuclei in a large image


class ExpandTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add(edits=True)

    def groups(self) -> tuple[GroupName, GroupName]:
        """Return the group of the nuclei and that of their cells, one of which is in use."""
        workspace = self.session.workspace
        if workspace.recipe.expand.enabled:
            return workspace.recipe.expand.around, workspace.group
        for name, group in workspace.groups.items():
            if group.recipe.expand.enabled and group.recipe.expand.around == workspace.group:
                return workspace.group, name
        names = chain(["cells"], (f"cells {number}" for number in count(2)))
        return workspace.group, next(name for name in names if name not in workspace.group_names)

    @property
    def is_likely_next(self) -> bool:
        """Whether the job so far is only nuclei, in an image that has another stain too."""
        view, workspace = self.session.view, self.session.workspace
        if view is None or view.source.rgb or list(view.document.work.groups) != [workspace.group]:
            return False
        recipe = workspace.recipe
        is_analysed = recipe.classes.names or recipe.classes.formulas or recipe.expand.enabled
        return not is_analysed and 0 < len(recipe.image.channels) < len(view.source.channels)

    def require_nuclei(self) -> list[Region]:
        self.session.runners.require_no_edit()
        view, plane = self.session.require_plane()
        if nuclei := view.document.work.accepted_in(self.groups()[0], plane):
            return nuclei
        raise TopoTraceError("Accept the nuclei first.")

    def expand(self, channel: str | None, distance: float | None) -> None:
        """Grow cells as far as a channel shows them, or by a distance in the image's unit.

        Without a distance, the model of the cells' group decides, if it has one.
        Cells from an earlier press are made again, unless the user has corrected them.
        """
        session, workspace, nuclei = self.session, self.session.workspace, self.require_nuclei()
        (view, plane), (around, group) = session.require_plane(), self.groups()
        settings = workspace.settings_of(group)
        unit = None if distance is None else view.source.calibration(plane).unit
        step = ExpandSettings.of(enabled=True, around=around, distance=distance, distance_unit=unit)
        recipe, model = settings.recipe, settings.model
        if not (model and model.channels > 1):  # such a model cannot do with the one channel
            recipe = recipe.with_options(channels=[channel] if channel else [])
        names = workspace.settings_of(around).recipe.image.channel_names
        recipe = recipe.with_options(channel_names=names).model_copy(update={"expand": step})
        workspace.set_groups({group: replace(settings, recipe=recipe)})
        workspace.use_group(group)
        before = view.document.work
        cells = before.accepted_in(group, plane)
        if (depth_axis := _depth_axis(view, plane, before.accepted_in(around))) is not None:
            nuclei, cells = (
                by_volume(before.accepted_in(name), depth_axis).get(plane.moved(depth_axis, 0), [])
                for name in (around, group)
            )
        corrected = {cell.label for cell in cells if not cell.carried}
        fixed = [cell for cell in cells if cell.label in corrected]
        housed = {
            each.region.label for each in large_overlaps(nuclei, fixed) if each.is_most_of_either
        }
        accepted, nuclei = nuclei, [nucleus for nucleus in nuclei if nucleus.label not in housed]
        if not nuclei:
            raise TopoTraceError("Every nucleus has a cell that was corrected or read from a file.")
        window = view.window_round(plane, nuclei, _MARGIN)
        spacing = np.multiply(view.source.calibration(plane).spacing, window.step)

        nuclear = workspace.settings_of(around)

        def dropped_nuclei() -> list[Region]:
            """Find those that the limits left out, which hold back their neighbours' cells."""
            if nuclear.recipe.expand.enabled or not can_drop(nuclear.recipe.choose):
                return []
            image = view.on_channels(window, around).read_image(view.source)
            found = segment_with_doubts(image, nuclear.model, window.local_recipe(nuclear.recipe))
            taken = [each.placed(Plane()) for each in window.within(accepted)]
            dropped = neighbours_of(taken, list(filter(is_dropped, found)))
            return [each.placed(plane) for each in dropped]

        def work() -> Generator[np.ndarray, None, list[Region]]:
            if depth_axis is not None:
                return (yield from _iter_solids(view, window, nuclei, depth_axis, distance, model))
            steps = iter_expand(
                view.read(window),
                [*window.within(nuclei), *dropped_nuclei()],
                distance=distance,
                spacing=spacing.tolist(),
                model=model,
                obstacles=window.within(fixed),
            )
            grown = yield from map_yields(steps, lambda x: window.full_points(sides_between(x)))
            labels = {nucleus.label for nucleus in nuclei}
            return [window.placed(cell) for cell in grown if cell.label in labels]

        def keep(grown: list[Region]) -> None:
            stale = [cell for cell in cells if cell.label not in corrected]
            limits = Limits.within(recipe.choose, window.full)
            within = [
                piece
                for cell in by_label(grown).values()
                if allow_solid([(limits, pieces) for pieces in by_plane(cell).values()])
                for piece in cell
            ]
            changes = _changes(within, nuclei, stale)
            replaced = {old for change in changes for old in change.old}
            work = view.document.with_results(changes, before, group)
            view.document.commit(work.without(set(stale) - replaced))
            beyond = len({cell.label for cell in grown}) - len(changes)
            left_out = f" Left out {beyond} beyond that group's limits." if beyond else ""
            how = ", with their model" if model and distance is None else ""
            made = f"Grew {counted(len(changes), 'cell')}{how}."
            session.said.emit(made + left_out)

        self.runner.start(
            work, keep, lambda x: view.live.show(x, plane), clean_up=view.live.hide, image=view
        )


def _depth_axis(view: ImageView, plane: Plane, nuclei: list[Region]) -> int | None:
    """Return the axis along which the nuclei of a plane are solids, if they are."""
    axis = depth_axis_of(view.source)
    if axis is None or not plane.spans_last_axes or is_large(view.image, plane):
        return None
    volume = by_volume(nuclei, axis).get(plane.moved(axis, 0), [])
    return axis if is_linked(volume) else None


def _iter_solids(
    view: ImageView,
    window: ReadWindow,
    nuclei: list[Region],
    axis: int,
    distance: float | None,
    model: Model | None,
) -> Generator[np.ndarray, None, list[Region]]:
    """Grow the cells of a volume, and yield the outlines so far of those on the window's plane."""
    source = view.source
    pixel = source.calibration(window.plane).spacing
    depth, _, width = voxel_size(source, axis) or (1, 1, 1)

    def read(plane: Plane) -> np.ndarray:
        return np.atleast_3d(replace(window, plane=plane).read_pixels(source)[0])

    def grow(plane: Plane, seeds: Sequence[Region]) -> list[Region]:
        image = replace(window, plane=plane).read_image(source)
        return run_to_end(iter_expand(image, seeds, spacing=pixel, model=model))

    cells: list[Region] = []
    shown = sides_between(np.zeros((1, 1), int))
    shape, spacing = (source.shape[axis], *window.full), (depth / width * pixel[1], *pixel)
    for found in iter_solid_cells(nuclei, axis, shape, spacing, distance, read, grow):
        cells += found
        if found and found[0].lies_in == window.plane:
            shown = sides_between(to_labels([x.placed(Plane()) for x in found], window.full))
        yield window.full_points(shown)
    return cells


def _changes(grown: list[Region], nuclei: list[Region], stale: list[Region]) -> list[Change]:
    """Make each cell a new object, or give it the id of its nucleus's earlier cell."""
    free = {pieces[0].label: pieces for pieces in objects_from(stale)}
    overlaps = large_overlaps(nuclei, stale)
    earlier = {each.region.label: each.other.label for each in overlaps if each.is_most_of_either}
    return [
        Change(
            [Region(r.outline, r.holes, carried=True).placed(r.lies_in) for r in pieces],
            free.pop(earlier.get(pieces[0].label), ()),
        )
        for pieces in objects_from(grown)
    ]
