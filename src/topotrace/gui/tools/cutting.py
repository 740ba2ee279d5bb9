"""Step 4: Cut, and cut again at each new stroke."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
import shapely
from napari.layers import Labels, Layer
from napari.utils.colormaps import DirectLabelColormap
from psygnal import Signal
from scipy import ndimage as ndi

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region, numbered
from topotrace.curves.trace import from_labels
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.line_layer import sides_round
from topotrace.gui.marks import MarkLayers
from topotrace.gui.overlay import GREEN, ORANGE, PINK, YELLOW
from topotrace.gui.patches import Patch, plane_shape
from topotrace.gui.planes import data_shape, plane_in_view, planes_through
from topotrace.gui.session import Session
from topotrace.gui.tools.targets import Targets, targets, with_free_labels
from topotrace.gui.tools.volume_cutting import Outcome, show_volume, volume_job
from topotrace.methods.topocut.child_flow import ChildFlow
from topotrace.methods.topocut.solver import OBJECT, Edit
from topotrace.pipeline.cutting import iter_cut
from topotrace.pipeline.repairing import as_probability, iter_repair
from topotrace.pipeline.results import CutProgress, CutResult
from topotrace.workspace.work import on_plane

EDIT_COLOURS = {Edit.BRIDGED: YELLOW, Edit.REMOVED: ORANGE, Edit.FILLED: GREEN, Edit.OPENED: PINK}

_CORRECTING_SHARE = 0.25  # object strokes with less of themselves on accepted regions start anew


class Source(StrEnum):
    STROKES = "Strokes, box or lasso"
    REGIONS = "Selected regions or layer"
    PREDICTION = "Probability or mask layer"


@dataclass
class _Subject:
    """What is being cut. A new stroke cuts it again and replaces the last result."""

    view: ImageView
    patch: Patch
    regions: Callable[[], list[Region]] = list
    prediction: Callable[[], np.ndarray] | None = None
    connect: bool = False
    in_3d: bool = False
    corrects: bool = False  # accepted regions, which the strokes lie on
    count: int | None = None
    results: list[Region] = field(default_factory=list)


class Cutting:
    finished = Signal(CutResult)

    def __init__(self, session: Session) -> None:
        self.session, self.flow = session, ChildFlow()
        self.source, self.in_3d = Source.STROKES, False
        self.prediction: Layer | None = None
        self._subject: _Subject | None = None
        self.lane = session.lane(edits=True)
        self._edits: tuple[_Subject, np.ndarray] | None = None
        self._soon, self._later = session.timer(self._cut_again), session.timer(self._show_edits)
        session.settings_changed.connect(self._on_settings)
        session.closing.connect(self.close)
        self.lane.busy_changed.connect(self._dismiss_child)
        self._closed = False
        session.marks_changed.connect(self._on_marks)

    @property
    def marks(self) -> MarkLayers:
        return self.session.here()[0].marks

    def subject(self) -> _Subject:
        view, plane = self.session.here()
        if not self.lane.works_on(view):
            self.session.require_idle()
        patch, in_3d = view.patch(plane), self.in_3d and bool(plane.index)
        if self.source is Source.REGIONS:
            if in_3d:
                raise TopoTraceError("In 3D, start from strokes or from a probability layer.")
            chosen: Targets = targets(self.session)
            return _Subject(view, patch, chosen.load, count=chosen.count)
        if self.source is Source.PREDICTION:
            return _Subject(view, patch, prediction=self._reader(patch, in_3d), in_3d=in_3d)
        if not self.marks.exist():
            raise TopoTraceError("Paint the object, or draw a box round it.")
        return _Subject(view, patch, in_3d=in_3d)

    def pair(self) -> _Subject:
        self.session.require_idle()
        view, plane = self.session.here()
        regions = on_plane(view.document.selection, plane.key)
        if len(regions) < 2:
            raise TopoTraceError("Shift-click the pieces to connect.")
        return _Subject(view, view.patch_round(plane, regions, 0.5), lambda: regions, connect=True)

    def cut(self) -> None:
        subject, last = self.subject(), self._subject
        if (
            last
            and self.source is not Source.REGIONS
            and last.view is subject.view
            and (last.in_3d or last.patch.plane == subject.patch.plane)
        ):
            subject.results = last.results
            if self.source is Source.STROKES and last.corrects and _is_intact(last):
                subject = last
        may_correct = self.source is Source.STROKES and not (subject.in_3d or subject.corrects)
        if may_correct and (corrected := self._regions_under_strokes(subject)):
            subject.regions, subject.corrects, subject.results = lambda: corrected, True, []
        self._run(subject)

    def _regions_under_strokes(self, subject: _Subject) -> list[Region]:
        """The accepted regions that the strokes correct; none if they mark a new object."""
        view, patch = subject.view, subject.patch
        work = view.document.work.without(subject.results)
        regions = on_plane(work.accepted, patch.plane.key)
        if not regions or on_plane(view.marks.enclosures(), patch.plane.key):
            return []
        seeds, holes = view.marks.snapshot(patch)()
        labels = to_labels(patch.within(regions), patch.shape)
        under = labels[seeds >= OBJECT]
        if len(under) and np.count_nonzero(under) < _CORRECTING_SHARE * len(under):
            return []
        touched = np.unique(under if len(under) else labels[(seeds > 0) | holes])
        return [region for region in regions if region.label in touched]

    def connect(self) -> None:
        self._run(self.pair())

    def prefer_the_image(self) -> None:
        """A map that was opened last is the layer in use, but its outlines belong on the image."""
        view, layer = self.session.view, self.prediction
        if self.source is Source.PREDICTION and view and view.image is layer and not view.has_work:
            under = [x for x in self.session.images if data_shape(x) == data_shape(layer)]
            under.remove(layer)
            if under:
                self.session.viewer.layers.selection.active = under[-1]

    def next_object(self) -> None:
        self._subject = None
        view, plane = self.session.here()
        self.marks.clear(plane)
        if repairs := view.overlay("repairs").layer:
            repairs.visible = False

    def close(self) -> None:
        """Let the cutting process go, once any cut that is under way has ended."""
        self._subject, self._closed = None, True
        self._dismiss_child()

    def open(self) -> None:
        self._closed = False
        self.flow.start()

    def _dismiss_child(self) -> None:
        if self._closed and not self.lane.busy:
            self.flow.dismiss()

    def _reader(self, patch: Patch, in_3d: bool) -> Callable[[], np.ndarray]:
        layer = self.prediction
        if layer is None or layer not in self.session.viewer.layers:
            raise TopoTraceError("Open the probability map or mask, and pick its layer.")
        plane = plane_in_view(self.session.viewer, layer)
        if plane_shape(layer, plane) != patch.full or (in_3d and not plane.index):
            raise TopoTraceError(f"{layer.name} does not have the image's shape.")

        def read() -> np.ndarray:
            planes = planes_through(layer, plane) if in_3d else []
            values = (
                np.stack([each.read(layer) for each in planes])
                if in_3d
                else patch.read(layer, plane)
            )
            if isinstance(layer, Labels):
                return values
            return as_probability(values[..., 0] if layer.rgb else values)

        return read

    def _on_marks(self) -> None:
        self.session.changed.emit()
        self._soon.start(0)

    def _on_settings(self, step: str) -> None:
        if step in ("topology", "cut"):
            self._soon.start(0)

    def _cut_again(self) -> None:
        subject, session = self._subject, self.session
        if subject is None or not _is_intact(subject):
            return
        try:
            view, plane = session.here()
            if not self.lane.busy:
                session.require_idle()
            if view is subject.view and (subject.in_3d or plane == subject.patch.plane):
                self._run(subject)
        except TopoTraceError:
            return  # the user has turned to something else

    def _plane_job(self, subject: _Subject) -> Callable[[], Generator[CutProgress, None, Outcome]]:
        view, patch, model, flow = subject.view, subject.patch, self.session.model, self.flow
        marks, work = view.marks.snapshot(patch), view.document.work
        recipe = patch.rescaled(self.session.recipe)

        def rounds() -> Generator[CutProgress, None, Outcome]:
            given, (seeds, holes) = subject.regions(), marks()
            others = patch.within(
                on_plane(work.without([*given, *subject.results]).accepted, patch.plane.key)
            )
            taken = ndi.maximum_filter(to_labels(others, patch.shape) > 0, 3) if others else None
            if subject.prediction:
                job = iter_repair(
                    subject.prediction(), recipe, seeds, hole_seeds=holes, taken=taken, flow=flow
                )
            else:
                regions, asked = numbered(map(patch.local, given)), recipe
                if subject.connect:
                    regions, seeds = _as_one(regions, seeds)
                    asked = recipe.with_options(components=1, holes=None, exact=False, band=2)
                job = iter_cut(
                    view.picture(patch),
                    asked,
                    seeds,
                    regions=regions,
                    model=model,
                    hole_seeds=holes,
                    taken=taken,
                    flow=flow,
                )
            result = yield from job
            return result, given, [patch.placed(r) for r in from_labels(result.labels, smooth=True)]

        return rounds

    def _run(self, subject: _Subject) -> None:
        session, view, plane = self.session, subject.view, subject.patch.plane
        before = view.document.work
        if subject.in_3d:
            plane, others = view.plane(), view.document.work.without(subject.results)
            rounds = volume_job(view, plane, subject.prediction, others, session.recipe, self.flow)
        else:
            rounds = self._plane_job(subject)

        def done(outcome: Outcome) -> None:
            result, given, found = outcome
            work = view.document.work
            gone = {*before.accepted, *before.kept} - {*work.accepted, *work.kept}
            gone |= set(work.rejected) - set(before.rejected)
            if not gone.isdisjoint(subject.results):
                session.said.emit("The cut was dropped, since you changed its result meanwhile.")
                return
            changed = {
                new.label for old, new in zip(given, numbered(given), strict=True) if old in gone
            }
            self._commit(subject, given, [r for r in found if r.label not in changed])
            if subject.in_3d:
                show_volume(view, plane, result.labels)
            else:
                self._edits = (subject, result.edits)
                self._later.start(30)  # after the outline has been drawn
            session.said.emit("Cut. Paint to correct it; Next object clears the marks.")
            self.finished.emit(result)

        def draw(frame: CutProgress) -> None:
            sides = sides_round(frame[1], frame[0])
            view.live.show(sides if subject.in_3d else subject.patch.full_points(sides), plane)

        def stopped() -> None:
            self.flow.interrupt()
            session.said.emit("Stopped; nothing has changed.")

        self._subject = subject
        self.lane.start(
            rounds, done, draw, stopped, quiet_for=0.6, clean_up=view.live.hide, image=view
        )

    def _commit(self, subject: _Subject, given: list[Region], found: list[Region]) -> None:
        document = subject.view.document
        work = document.work.without([*given, *subject.results])
        own_ids = {region.label for region in given}
        taken = {region.label for region in work.accepted}
        if not subject.prediction or len({region.label for region in found}) == 1:
            taken |= {region.label for region in found} - own_ids  # brush values are no ids
        result = work.accept(with_free_labels([[region] for region in found], taken))
        subject.results = list(result.accepted[len(work.accepted) :])
        document.commit(result)

    def _show_edits(self) -> None:
        if self._edits is None or self._edits[0].view is not self.session.view:
            return
        (subject, edits), self._edits = self._edits, None
        overlay, plane = subject.view.overlay("repairs"), subject.patch.plane
        if overlay.layer is not None or edits.any():
            colours: dict[Any, str] = {int(edit): colour for edit, colour in EDIT_COLOURS.items()}
            colormap = DirectLabelColormap(
                color_dict={0: "transparent", None: "transparent", **colours}
            )
            data = np.expand_dims(edits, plane.other_axes)
            layer = overlay.ensure(Labels, data, colormap=colormap, opacity=0.6)
            layer.data, layer.visible = data, True
            overlay.lay_on(
                plane.embed(subject.patch.origin[None])[0], plane.axes, subject.patch.step
            )


def _is_intact(subject: _Subject) -> bool:
    """Whether the last cut's results are still as it left them."""
    return set(subject.results) <= set(subject.view.document.work.accepted)


def _as_one(regions: list[Region], seeds: np.ndarray) -> tuple[list[Region], np.ndarray]:
    """One label for all, and a seed deep in each so that none is discarded."""
    for region in regions:
        centre = np.round(shapely.maximum_inscribed_circle(region.polygon).coords[0]).astype(int)
        seeds[tuple(np.clip(centre, 0, np.array(seeds.shape) - 1))] = OBJECT
    label = min(region.label or 1 for region in regions)
    return [region.labelled(label) for region in regions], seeds
