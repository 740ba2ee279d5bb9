"""Which regions Refine and Cut act on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from napari.layers import Labels, Layer, Shapes

from topotrace.curves.paths import from_vertices
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.patches import Patch, is_large
from topotrace.gui.planes import Plane, plane_in_view, plane_map, visible_box
from topotrace.gui.session import Session
from topotrace.workspace.work import Work, on_plane


@dataclass(frozen=True)
class Targets:
    view: ImageView
    plane: Plane
    count: int | None  # unknown where counting would mean reading a lazy array
    load: Callable[[], list[Region]]  # for the worker
    foreign: bool = False

    def obstacles(self, work: Work, regions: Sequence[Region]) -> list[Region]:
        return on_plane(work.without(regions).accepted, self.plane.key)

    def commit(self, before: Work, results: dict[Region, list[Region]]) -> None:
        """Accept the results, except for regions that the user changed or rejected meanwhile."""
        document = self.view.document
        work = document.work
        gone = {*before.accepted, *before.kept} - {*work.accepted, *work.kept}
        gone |= set(work.rejected) - set(before.rejected)
        results = {old: new for old, new in results.items() if new and old not in gone}
        objects = [
            [r.replace(carried=False) if r.carried else r for r in new] for new in results.values()
        ]
        if self.foreign:
            objects = with_free_labels(objects, {region.label for region in work.accepted})
        document.commit(work.without(results).accept(objects))


def with_free_labels(objects: list[list[Region]], taken: set[int | None]) -> list[list[Region]]:
    """Another layer's ids are kept where ours leave them free."""
    by_label: dict[object, list[Region]] = {}
    for pieces in objects:
        by_label.setdefault(pieces[0].label or pieces[0], []).extend(pieces)
    return [
        [piece.replace(label=None) for piece in pieces] if label in taken else pieces
        for label, pieces in by_label.items()
    ]


def targets(session: Session) -> Targets:
    """Someone else's selected layer, or else the selected regions, or else all the accepted."""
    view, plane = session.here()
    layer = session.foreign_layer()
    if isinstance(layer, Shapes | Labels):
        found = layer_targets(session, layer)
        if found.count == 0:
            raise TopoTraceError(f"{layer.name} has no outlines on this plane.")
        return found
    document = view.document
    regions = on_plane(document.selection, plane.key) or on_plane(document.work.accepted, plane.key)
    if is_large(view.image, plane):
        regions = list(filter(view.patch(plane).meets, regions))
    if not regions:
        raise TopoTraceError("Accept or select some regions, or select a Shapes or Labels layer.")
    return Targets(view, plane, len(regions), lambda: regions)


def layer_targets(session: Session, layer: Layer) -> Targets:
    """The regions of a Shapes or Labels layer on the plane in view, in the image's pixels."""
    view, plane = session.here()
    own = plane_in_view(session.viewer, layer, bounded=isinstance(layer, Labels))
    matrix = plane_map(session.viewer, layer, view.image)
    count, patch = (
        None,
        Patch.covering(layer, own, visible_box(session.viewer, layer, own))
        if isinstance(layer, Labels)
        else view.patch(plane),
    )
    if isinstance(layer, Shapes):
        data, kinds = layer.data, layer.shape_type
        shapes = [
            (np.array(data[i]), kinds[i])
            for i in sorted(layer.selected_data) or range(len(data))
            if kinds[i] != "line" and (np.round(data[i][:, own.other_axes]) == own.index).all()
        ]
        count = len(shapes)
    elif isinstance(layer.data, np.ndarray) and not is_large(layer, own):
        labels = own.read(layer)
        # Every label starts a run somewhere, and there are far fewer runs than pixels.
        starts = np.append(labels[:, 1:][labels[:, 1:] != labels[:, :-1]], labels[:, 0])
        count = int(np.count_nonzero(np.unique(starts)))

    def load() -> list[Region]:
        if isinstance(layer, Shapes):
            regions = [region for shape in shapes for region in from_vertices(*shape)]
        else:
            found = from_labels(patch.read(layer), smooth=True)
            regions = [patch.placed(region) for region in found if not patch.cuts(region)]
        return [
            plane.place(region.mapped(lambda p: p @ matrix[:2] + matrix[2])) for region in regions
        ]

    return Targets(view, plane, count, load, foreign=True)
