"""From an image to its ranked candidates."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from topotrace.imaging.filters import blur, noise_level
from topotrace.imaging.picture import Picture
from topotrace.imaging.scale import object_scale
from topotrace.learning.model import Model
from topotrace.methods.top import ranking
from topotrace.methods.top.candidates import Candidates, Grid
from topotrace.methods.top.hierarchy import Hierarchy
from topotrace.methods.top.masks import first_of_alike
from topotrace.methods.top.mean_shift import mean_shift_hierarchy
from topotrace.methods.top.survey import Survey, running_totals, survey
from topotrace.parameters import ProposeSettings

_TILE = 3  # σ₂ in working pixels: the image is shrunk to make it about this
_PAPER_TILE = 8
_ALIKE = 0.85  # candidates with a higher IoU are duplicates


def propose(
    image: np.ndarray,
    *,
    sigma_value: float | None = None,
    sigma_space: float | None = None,
    threshold: float | None = None,
    model: Model | None = None,
    **options: Any,
) -> Candidates:
    """Candidate regions, best first, from all levels of the hierarchy at or above `threshold`.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
    sigma_value : float, optional
        σ₁, in percent of the image's range. Lower finds fainter objects.
    sigma_space : float, optional
        σ₂, in pixels. Lower finds smaller objects.
    threshold : float, optional
        T. Higher leaves fewer, more persistent candidates.
    model : Model, optional
        Ranks the candidates by what it has learnt.
    **options
        The other fields of `ProposeSettings`: `smoothing`, `flat` and `paper_units`.

    Returns
    -------
    A read-only sequence of `Region`, each traced when it is first read. They may nest.
    """
    settings = ProposeSettings.of(
        sigma_value=sigma_value, sigma_space=sigma_space, threshold=threshold, **options
    )
    return Proposal(Picture.of(image), settings, model).at(threshold)


def automatic(picture: Picture, settings: ProposeSettings) -> ProposeSettings:
    """The settings, with those left open chosen from the image."""
    sigma_value = settings.sigma_value or 3.0
    sigma_space = settings.sigma_space
    if sigma_space is None:
        coarsest = max(picture.shape) // 300
        sigma_space = _TILE * max(min(object_scale(picture) // 16, coarsest), 1)
    settings = settings.but(sigma_value=sigma_value, sigma_space=sigma_space)
    smoothing, factor = settings.smoothing, _factor(picture, settings)
    if smoothing is None:
        wanted = max(picture.denoising_blur(factor, 1.5), 1.0)
        smoothing = 0 if settings.paper_units else factor * wanted
    return settings.but(smoothing=smoothing, threshold=1 / sigma_value**2)


def _factor(picture: Picture, settings: ProposeSettings) -> int:
    tile = _PAPER_TILE if settings.paper_units else _TILE
    return max(min(round((settings.sigma_space or 0) / tile), max(picture.shape)), 1)


class Proposal:
    """The hierarchies of one image at one σ₁ and σ₂. Moving T only filters what they hold."""

    def __init__(
        self, picture: Picture, settings: ProposeSettings, model: Model | None = None
    ) -> None:
        self.picture, self.asked, self.model = picture, settings, model
        self.settings = chosen = automatic(picture, settings)
        assert chosen.sigma_value and chosen.sigma_space and chosen.smoothing is not None
        factor = _factor(picture, chosen)
        values = picture.paper_values(factor) if chosen.paper_units else picture.values(factor)
        tile = chosen.sigma_space / factor
        smoothed = blur(values, chosen.smoothing / factor)
        self.grid = Grid(
            smoothed, factor, picture.shape, noise_level(values), max(1.5 * tile**2, 6)
        )
        self.hierarchies: list[Hierarchy] = [
            mean_shift_hierarchy(smoothed, chosen.sigma_value, tile)
        ]
        self._orders = np.stack([hierarchy.order for hierarchy in self.hierarchies])

    def serves(self, picture: Picture, settings: ProposeSettings, model: Model | None) -> bool:
        """Whether these settings need no new hierarchy."""
        same = settings.but(threshold=self.asked.threshold) == self.asked
        return same and picture is self.picture and model is self.model

    def settings_at(self, threshold: float | None) -> ProposeSettings:
        """The settings in force, with nothing left automatic."""
        return self.settings if threshold is None else self.settings.but(threshold=threshold)

    @property
    def persistence(self) -> np.ndarray:
        """The T at which each candidate disappears."""
        return self.all_levels.survey.persistence

    def at(self, threshold: float | None) -> Candidates:
        level = self.settings_at(threshold).threshold or 0.0
        if not self.settings.flat:
            return self.all_levels.subset(self.all_levels.survey.persistence > level)
        tree = self.hierarchies[0]
        nodes = tree.cut(level, self.grid.min_area)
        found = survey(0, tree, nodes, tree.death[nodes], self.grid.values)
        return self._ranked(found[ranking.frame_share(found, self.grid.shape) < 0.3])

    @cached_property
    def all_levels(self) -> Candidates:
        found = Survey.joined(
            [
                survey(index, tree, *tree.distinct(self.grid.min_area), self.grid.values)
                for index, tree in enumerate(self.hierarchies)
            ]
        )
        ranked = self._ranked(found[ranking.frame_share(found, self.grid.shape) < 0.75])
        rows = ranked.survey
        first = first_of_alike(
            self._orders, rows.tree, rows.low, rows.high, rows.box, rows.pixels, _ALIKE
        )
        persistence = rows.persistence.copy()
        np.maximum.at(persistence, first, rows.persistence)
        ranked.survey = replace(rows, persistence=persistence)
        return ranked.subset(np.unique(first))

    def _ranked(self, found: Survey) -> Candidates:
        scores = ranking.scores(found, self.grid.shape)
        if self.model:
            ratios = self.model.evidence(self.picture).on_grid(self.grid.factor, self.grid.shape)
            for tree, order in enumerate(self._orders):
                totals, mine = (
                    running_totals(order, np.tanh(ratios)[..., None])[:, 0],
                    found.tree == tree,
                )
                scores[mine] *= (totals[found.high[mine]] - totals[found.low[mine]]) / found.pixels[
                    mine
                ]
        best_first = np.argsort(-scores, kind="stable")
        return Candidates(self.grid, self._orders, found[best_first], scores[best_first])
