"""Step 1: Propose, and keep the candidates up to date as the sliders move."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from napari.layers import Image
from psygnal import Signal

from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.line_layer import sides_of
from topotrace.gui.patches import Patch
from topotrace.gui.session import Session
from topotrace.learning.model import Model
from topotrace.methods.top.boundary_map import boundary_map
from topotrace.methods.top.candidates import Candidates
from topotrace.methods.top.choice import choose, reference_shape
from topotrace.methods.top.proposals import Proposal
from topotrace.methods.top.teaching import liking, taught
from topotrace.parameters import ProposeSettings, Recipe
from topotrace.workspace.work import on_plane

MOST_SHOWN = 10_000
_PREVIEW_ABOVE = 300_000  # working pixels


@dataclass(frozen=True)
class Proposed:
    view: ImageView
    patch: Patch
    proposal: Proposal
    settings: ProposeSettings  # with the automatic ones filled in
    candidates: Candidates
    shown: list[Region]
    boundaries: np.ndarray | None


class Proposing:
    finished = Signal(Proposed)
    counted = Signal(np.ndarray, float)  # every candidate's persistence, and T

    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane()
        self._ranking = session.lane(stoppable=False)
        self._ahead, self._idle = session.lane(), session.timer(self._look_ahead)
        self.last: Proposed | None = None
        self._proposal: Proposal | None = None
        self._asked_for: ImageView | None = None
        self._with_boundaries = False
        self._pattern: Region | None = None
        session.settings_changed.connect(self._on_settings)
        session.pixels_changed.connect(self._forget)

    def current(self) -> Proposed:
        view, plane = self.session.here()
        if self.last is None or (self.last.view, self.last.patch.plane) != (view, plane):
            raise TopoTraceError("Press Propose first.")
        return self.last

    def propose(self) -> None:
        view, plane = self.session.here()
        patch, with_boundaries = view.patch(plane), self._with_boundaries
        recipe = patch.rescaled(self.session.recipe)
        decisions = _decisions(view, patch)
        model, reference = self.session.model, self._reference(view)

        def work() -> Generator[np.ndarray | None, None, Proposed]:
            picture, proposal = view.picture(patch), self._proposal
            if proposal is None or not proposal.serves(picture, recipe.propose, model):
                if proposal and proposal.picture is picture:
                    sides = _preview(proposal, recipe, model)
                    yield None if sides is None else patch.full_points(sides)
                self._proposal = proposal = Proposal(picture, recipe.propose, model)
            yield None
            settings = proposal.settings_at(recipe.propose.threshold)
            candidates = proposal.at(settings.threshold)
            yield None
            judged = taught(candidates, *decisions)
            chosen = [r for r in choose(judged, recipe.choose, reference) if not patch.cuts(r)]
            shown = [patch.placed(region) for region in chosen[:MOST_SHOWN]]
            boundaries = None
            if with_boundaries:
                boundaries = boundary_map(proposal.hierarchies[0], settings.threshold or 0)
            settings = patch.rescaled(Recipe(propose=settings), 1).propose
            return Proposed(view, patch, proposal, settings, candidates, shown, boundaries)

        def draw(sides: np.ndarray | None) -> None:
            if sides is not None:
                view.preview.show(sides, plane)

        if self._asked_for and self._asked_for is not view:
            self._asked_for.preview.hide()
        self._asked_for = view
        self._idle.stop()
        self.lane.start(work, self._show, draw, view.preview.hide, image=view)
        view.candidates.open()  # napari takes a while to add a layer; let the worker run meanwhile

    def rerank(self) -> None:
        """Put the shown candidates that resemble the accepted first. None appears or vanishes."""
        last = self.last
        if last is None or self.lane.busy or self.session.recipe.choose.like != "score":
            return
        decisions = _decisions(last.view, last.patch)

        def work() -> list[Region]:
            scores = last.candidates.verdict.score * liking(last.candidates, *decisions)
            twins = {
                region: last.candidates.twin_of(last.patch.local(region)) for region in last.shown
            }
            return sorted(last.shown, key=lambda r: 0 if twins[r] is None else -scores[twins[r]])

        def done(ordered: list[Region]) -> None:
            if self.last is last:
                last.view.document.propose(ordered)

        self._ranking.start(work, done)

    def show_boundaries(self, shown: bool) -> None:
        self._with_boundaries = shown
        self._on_settings("propose")

    def _reference(self, view: ImageView) -> np.ndarray | None:
        """A selected region stays the pattern until another is selected."""
        self._pattern = next(iter(view.document.selection), self._pattern)
        return reference_shape(self.session.recipe.choose, self.session.model, self._pattern)

    def _forget(self, view: ImageView) -> None:
        if self.last and self.last.view is view:
            self.last = None

    def _on_settings(self, step: str) -> None:
        if (
            step in ("propose", "choose", "model")
            and self._asked_for is self.session.view is not None
        ):
            self.session.attempt(self.propose)

    def _show(self, proposed: Proposed) -> None:
        view, self.last = proposed.view, proposed
        self._show_boundaries(proposed)
        view.document.propose(proposed.shown)
        layer = view.candidates.open()
        if self.session.view is view and not isinstance(
            self.session.viewer.layers.selection.active, type(layer)
        ):
            self.session.viewer.layers.selection.active = layer
        shown, more = len(proposed.shown), len(proposed.candidates) - len(proposed.shown)
        if shown or more:
            self.session.said.emit(f"{shown} shown, {more} more: click anywhere to fetch one.")
        else:
            self.session.said.emit("Nothing stands out in this image at these settings.")
        self.finished.emit(proposed)
        self._idle.start(700)

    def _look_ahead(self) -> None:
        """Rank the low levels while the user looks, so that lowering T is instant too."""
        if last := self.last:
            self._ahead.start(
                lambda: last.proposal.persistence,
                lambda levels: self.counted.emit(levels, last.settings.threshold or 0),
                image=last.view,
            )

    def _show_boundaries(self, proposed: Proposed) -> None:
        overlay, plane = proposed.view.overlay("boundaries"), proposed.patch.plane
        if proposed.boundaries is not None:
            factor = proposed.proposal.grid.factor
            data = np.expand_dims(proposed.boundaries, plane.other_axes)
            layer = overlay.ensure(
                Image, data, blending="additive", contrast_limits=(0, 1), rgb=False
            )
            layer.data = data
            origin = proposed.patch.full_points(np.full((1, 2), (factor - 1) / 2))
            overlay.lay_on(plane.embed(origin)[0], plane.axes, factor * proposed.patch.step)
        if overlay.layer is not None:
            overlay.layer.visible = proposed.boundaries is not None


def _preview(last: Proposal, recipe: Recipe, model: Model | None) -> np.ndarray | None:
    """The outlines' sides from a coarser grid, where the true one takes long."""
    assert last.settings.sigma_space
    sigma_space = recipe.propose.sigma_space or last.settings.sigma_space
    pixels = np.prod(last.grid.shape) * (last.settings.sigma_space / sigma_space) ** 2
    if pixels < _PREVIEW_ABOVE:
        return None
    coarse = recipe.propose.replace(sigma_space=sigma_space * np.ceil(np.sqrt(pixels / 80_000)))
    candidates = Proposal(last.picture, coarse, model).at(coarse.threshold)
    return sides_of(choose(candidates, recipe.choose))


def _decisions(view: ImageView, patch: Patch) -> tuple[list[Region], list[Region]]:
    work, key = view.document.work, patch.plane.key
    return patch.within(on_plane(work.accepted[-200:], key)), patch.within(
        on_plane(work.rejected[-200:], key)
    )
