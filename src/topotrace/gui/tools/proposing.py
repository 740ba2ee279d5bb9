"""Propose, and keep the candidates up to date as the sliders move."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from weakref import WeakSet

import numpy as np
from napari.layers import Image, Shapes
from psygnal import Signal

from topotrace.candidates.candidates import Candidates
from topotrace.candidates.choice import reference_shape
from topotrace.candidates.feedback import reranked, scores_after
from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.canvas.sides import sides_of
from topotrace.gui.session.session import Session
from topotrace.gui.tools.pools import Pools
from topotrace.gui.tools.regions import RegionTool
from topotrace.imaging.grid import to_pixels
from topotrace.parameters import ChoiceSettings, ProposeSettings, Recipe
from topotrace.segmentation.objects import choose_objects
from topotrace.segmentation.proposing import CandidatePool
from topotrace.segmentation.quality import is_probably_poor
from topotrace.words import counted, counted_objects, group_title
from topotrace.workspace.objects import GroupName
from topotrace.workspace.overlaps import large_overlaps
from topotrace.workspace.work import Work

MAX_SHOWN = 10_000
_CACHE_SIZE = 5  # images whose hidden candidates stay in memory, for Grow and Shrink
_LATEST_DECISIONS = 200  # of each kind, that the ranking learns from
_REPEAT_SAMPLE = 50  # candidates that are compared with the other groups
_IDLE = 700  # ms without a slider's move, after which the low levels are ranked


@dataclass(frozen=True)
class Proposal:
    """What one press of Propose, or one move of a slider, gave."""

    view: ImageView
    window: ReadWindow
    pool: CandidatePool
    settings: ProposeSettings  # with the automatic ones filled in
    candidates: Candidates  # in the window's coordinates
    shown: list[Region]
    boundaries: tuple[np.ndarray, int] | None  # the map, and the factor that it is shrunk by
    warning: str | None  # that the image is unlike the model's examples
    is_poor: bool  # probably, by the quality that the network predicts
    repeated: str | None  # the title of another group whose objects these candidates are


class ProposeTool:
    counted = Signal(np.ndarray, float)  # every candidate's persistence, and T
    proposed = Signal(Proposal)  # on the image in use

    def __init__(self, session: Session) -> None:
        self.session = session
        self.runner = session.runners.add()
        self._proposals: dict[ImageView, Proposal] = {}  # the latest last
        self._ranker = session.runners.add(stoppable=False)
        self._counter = session.runners.add()
        self._counting = session.runners.debounce(self._count_levels, _IDLE)
        self._pools = session.tool(Pools)
        self._regions = session.tool(RegionTool)
        self._asked_for: WeakSet[ImageView] = WeakSet()  # the sliders act on these images
        self._with_boundaries = False
        self._news = ""  # to be said with the next proposal
        self._pattern: Region | None = None
        session.workspace.settings_changed.connect(self._on_settings)
        session.workspace.group_changed.connect(self._on_group)
        session.images.switched.connect(self._counting.request)
        session.images.pixels_changed.connect(self._forget)
        session.images.closing.connect(self._forget)

    @property
    def last(self) -> Proposal | None:
        """What was last proposed on the image in use."""
        return self._proposals.get(self.session.view) if self.session.view else None

    @property
    def is_poor(self) -> bool:
        """Whether the plane in view has candidates that wait, and that are probably poor."""
        return bool(self.last and self.last.is_poor and self._waiting())

    @property
    def repeats_a_group(self) -> bool:
        """Whether the candidates that wait are another group's objects over again."""
        return bool(self.last and self.last.repeated and self._waiting())

    @property
    def is_filtered(self) -> bool:
        return self.session.workspace.recipe.choose != ChoiceSettings()

    @property
    def found_nothing(self) -> bool:
        """Whether the plane in view was searched at these settings, in vain."""
        try:
            return not self.require_proposal().shown
        except TopoTraceError:
            return False

    def require_proposal(self) -> Proposal:
        view, plane = self.session.require_plane()
        if self.last is None or (self.last.view, self.last.window.plane) != (view, plane):
            raise TopoTraceError("Press Propose first.")
        return self.last

    def search(self, then: Callable[[], None] | None = None) -> None:
        """Propose, once the regions that confine the search are there."""
        if self._regions.is_ready(lambda: self.search(then)):
            self.propose(then)

    def propose(self, then: Callable[[], None] | None = None) -> None:
        """Find candidates, and `then` go on, if there are any and their plane is still in view."""
        view, plane = self.session.require_plane()
        window = view.window(plane)
        recipe = window.local_recipe(self.session.workspace.recipe)
        model, with_boundaries = self.session.workspace.model, self._with_boundaries
        accepted, rejected = _decisions(view, window)
        reference, area = self._reference_shape(view), self._regions.area(view, plane)
        decided, group = view.document.work, view.document.group
        area = area.mapped(window.local) if area else None

        def work() -> Generator[np.ndarray | None, None, Proposal]:
            """Yield the sides of any preview. Yielding None lets a newer request take over."""
            image, pool = view.read(window), self._pools.latest
            if pool is None or not pool.serves(image, recipe.propose, model):
                if pool and pool.image is image and (rough := pool.preview(recipe, model)):
                    yield window.full_points(sides_of(rough))
                pool = self._pools.pool(image, recipe.propose, model)
            yield None
            settings = pool.settings_at(recipe.propose.threshold)
            candidates = pool.at(settings.threshold)
            yield None
            judged = reranked(candidates, accepted, rejected)
            chosen = choose_objects(pool, judged, recipe, reference, area)
            chosen = area.kept(chosen) if area else chosen
            whole = [region for region in chosen if not window.cuts(region)]
            shown = [window.placed(region) for region in whole[:MAX_SHOWN]]
            return Proposal(
                view,
                window,
                pool,
                window.full_recipe(Recipe(propose=settings)).propose,
                candidates,
                shown,
                pool.boundary_map(settings.threshold or 0) if with_boundaries else None,
                model.unfamiliar(image) if model else None,
                is_probably_poor(chosen, recipe.propose, model),
                None if model else _repeated_group(shown, decided, group),
            )

        def draw(sides: np.ndarray | None) -> None:
            if sides is not None:
                view.preview.show(sides, plane)

        def done(proposal: Proposal) -> None:
            self._show(proposal)
            if then and self.last is proposal and self._waiting():
                self.session.attempt(then)

        for other in set(self._asked_for) - {view}:
            other.preview.hide()
        self._asked_for.add(view)
        self._counting.cancel()
        self.runner.start(work, done, draw, view.preview.hide, image=view)
        view.candidates.open_soon()  # adding a layer takes a while; the worker runs meanwhile

    def clear(self) -> None:
        """Take the candidates away, without holding them to be wrong."""
        view = self.session.require_view()
        self.runner.stop()
        self._asked_for.discard(view)
        self._forget(view)
        view.document.propose([])
        self.session.said.emit("Cleared the candidates. Propose brings them back.")

    def rerank(self) -> None:
        """Put the shown candidates that resemble the accepted first. None appears or vanishes."""
        last = self.last
        if last is None or self.runner.busy or self.session.workspace.recipe.choose.like != "score":
            return
        accepted, rejected = _decisions(last.view, last.window)

        def work() -> list[Region]:
            local = [last.window.local(region) for region in last.shown]
            scores = scores_after(last.candidates, local, accepted, rejected)
            return [last.shown[i] for i in np.argsort(np.negative(scores), kind="stable")]

        def done(ordered: list[Region]) -> None:
            if self.last is last:
                last.view.document.propose(ordered)

        self._ranker.start(work, done)

    def show_boundaries(self, shown: bool) -> None:
        self._with_boundaries = shown
        self._on_settings("propose")

    def _waiting(self) -> list[Region]:
        """Return the undecided candidates, if the last proposal is on the plane in view."""
        try:
            last = self.require_proposal()
        except TopoTraceError:
            return []
        return on_plane(last.view.document.candidates, last.window.plane)

    def _reference_shape(self, view: ImageView) -> np.ndarray | None:
        """Return the shape to sort by. A selected region stays that until another is selected."""
        self._pattern = next(iter(view.document.selection), self._pattern)
        workspace = self.session.workspace
        shapes = workspace.model.shape if workspace.model else None
        return reference_shape(workspace.recipe.choose, shapes, self._pattern)

    def _forget(self, view: ImageView) -> None:
        self._proposals.pop(view, None)

    def _on_group(self) -> None:
        self.runner.stop()
        self._proposals.clear()
        self._asked_for.clear()

    def _on_settings(self, step: str) -> None:
        is_in_use = self.session.view in self._asked_for
        if is_in_use and step in ("image", "propose", "choose", "model", "region"):
            self.session.attempt(self.propose)

    def _show(self, proposal: Proposal) -> None:
        proposal.view.preview.hide()
        is_in_use, group = self.session.view is proposal.view, self.session.workspace.group
        if is_in_use and self._regions.adopt_drawn(
            proposal.view, proposal.window.plane, proposal.shown
        ):
            self.propose()
            self._news = f"{group} is now a group of regions, to search in. Undo takes that back."
            return
        self._forget(proposal.view)
        self._proposals = dict([*self._proposals.items(), (proposal.view, proposal)][-_CACHE_SIZE:])
        view, selection = proposal.view, self.session.viewer.layers.selection
        self._show_boundaries(proposal)
        view.document.propose(proposal.shown)
        if self.session.view is not view:
            return
        layer = view.candidates.open()
        if not isinstance(selection.active, Shapes):
            selection.active = layer
        words, self._news = [self._news, _summary(proposal, self.is_filtered), proposal.warning], ""
        self.session.said.emit(" ".join(filter(None, words)))
        self.session.changed.emit()
        self.proposed.emit(proposal)
        self._counting.request()

    def _count_levels(self) -> None:
        """Count the candidates at every T. That ranks the low levels, so lowering T is instant."""
        if last := self.last:
            self._counter.start(
                lambda: last.pool.persistence,
                lambda levels: self.counted.emit(levels, last.settings.threshold or 0),
                image=last.view,
            )

    def _show_boundaries(self, proposal: Proposal) -> None:
        overlay, window = proposal.view.overlay("boundaries"), proposal.window
        if proposal.boundaries is not None:
            boundaries, factor = proposal.boundaries
            data = np.expand_dims(boundaries, window.plane.other_axes)
            layer = overlay.ensure(
                Image, data, blending="additive", contrast_limits=(0, 1), rgb=False
            )
            layer.data = data
            origin = window.full_points(to_pixels(np.zeros((1, 2)), factor))
            overlay.lay_on(window.plane.embed(origin)[0], window.plane.axes, factor * window.step)
        else:
            overlay.remove()


def _summary(proposal: Proposal, is_filtered: bool) -> str:
    if waiting := on_plane(proposal.view.document.candidates, proposal.window.plane):
        if proposal.repeated:
            return f"These are the {proposal.repeated} again. Try another size or channel."
        if proposal.is_poor:
            teach = "Outline five right ones, and press Find more like these."
            if proposal.settings.look == "auto":
                teach = "Set “Objects are”, or outline five right ones."
            return f"{counted(len(waiting), 'candidate')}, probably poor. {teach}"
        found = counted_objects(len(waiting), proposal.view.document.group)
        found += " found by the filter" if is_filtered else " found"
        return f"{found}. Click an outline to accept it, or right-click to reject it."
    if proposal.shown:
        return "Nothing new was found, and the settings leave accepted outlines as they are."
    return "Nothing was found at these settings. A click still outlines what is under it."


def _repeated_group(shown: list[Region], work: Work, group: GroupName) -> str | None:
    """Name another group that has most of the candidates as objects, if this one has none yet."""
    if group in work.groups:
        return None
    sample = shown[:_REPEAT_SAMPLE]
    for other in work.groups:
        overlaps = large_overlaps(sample, work.accepted_in(other))
        if 2 * sum(overlap.is_most_of_both for overlap in overlaps) > len(sample):
            return group_title(other)
    return None


def _decisions(view: ImageView, window: ReadWindow) -> tuple[list[Region], list[Region]]:
    """Return the latest accepted and the latest rejected regions, in the window's coordinates."""
    work, group = view.document.work, view.document.group
    accepted = work.accepted_in(group, window.plane)
    rejected = [r for r in on_plane(work.rejected, window.plane) if r.group == group]
    return window.within(accepted[-_LATEST_DECISIONS:]), window.within(
        rejected[-_LATEST_DECISIONS:]
    )
