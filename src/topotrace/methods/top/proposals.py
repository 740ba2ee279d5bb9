"""From an image to its ranked candidates."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from topotrace.appearance.evidence import Evidence
from topotrace.imaging.background import flattened
from topotrace.imaging.filters import blur
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.scale import clutter, is_textured, object_scale
from topotrace.learning.model import Model
from topotrace.methods.top import pool, ranking
from topotrace.methods.top.candidates import Candidates, Grid, Traced
from topotrace.methods.top.hierarchy import Hierarchy
from topotrace.methods.top.mean_shift import mean_shift_hierarchy
from topotrace.methods.top.pool import Origin
from topotrace.methods.top.ranking import Verdict
from topotrace.methods.top.survey import Survey, survey
from topotrace.parameters import ProposeSettings, Recipe
from topotrace.threads import run_in_parallel

_TILE = 3  # σ₂ in working pixels: the image is shrunk to make it about this
_PAPER_TILE = 8
_ALIKE = 0.8  # candidates with a higher IoU are duplicates
_SIMILAR = 0.55  # and above this, the lesser waits until other objects have had their turn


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
    options |= {"sigma_value": sigma_value, "sigma_space": sigma_space, "threshold": threshold}
    settings = Recipe().with_options_for(["propose"], options).propose
    return Proposal(NormalisedImage.of(image), settings, model).at(threshold)


def automatic(
    picture: NormalisedImage, settings: ProposeSettings, radius: float, model: Model | None
) -> ProposeSettings:
    """The settings, with those left open chosen from the image and its objects' radius."""
    sigma_value = settings.sigma_value or 3.0
    sigma_space = settings.sigma_space
    if sigma_space is None:
        most = round(max(picture.shape) / 200)
        least = 2 if most > 1 and not model and is_textured(picture) else 1
        sigma_space = _TILE * max(min(radius // 16, most), least)
    settings = settings.replace(sigma_value=sigma_value, sigma_space=sigma_space)
    smoothing, factor = settings.smoothing, _factor(picture, settings)
    if smoothing is None:
        needed = max(picture.denoising_blur(factor, 1.5), 1.0)
        smoothing = 0 if settings.paper_units else factor * needed
    return settings.replace(smoothing=smoothing, threshold=1 / sigma_value**2)


def _factor(picture: NormalisedImage, settings: ProposeSettings) -> int:
    tile = _PAPER_TILE if settings.paper_units else _TILE
    return max(min(round((settings.sigma_space or 0) / tile), max(picture.shape)), 1)


class Proposal:
    """The hierarchies of one image at one σ₁ and σ₂. Moving T only filters what they hold."""

    def __init__(
        self, picture: NormalisedImage, settings: ProposeSettings, model: Model | None = None
    ) -> None:
        self.picture, self.asked, self.model = picture, settings, model
        radius = model.thickness_in(picture) if model else object_scale(picture)
        self.settings = chosen = automatic(picture, settings, radius, model)
        assert chosen.sigma_value and chosen.sigma_space and chosen.smoothing is not None
        factor, sigma_value = _factor(picture, chosen), chosen.sigma_value
        self._usual = chosen.threshold or 0.0
        self._traced: Traced = {}
        tile, self._radius = chosen.sigma_space / factor, radius / factor
        values = picture.paper_values(factor) if chosen.paper_units else picture.values(factor)
        values = blur(values, chosen.smoothing / factor)
        if not chosen.paper_units:
            values = flattened(values)
        trees: pool.Pool = [
            (Origin.MEAN_SHIFT, partial(mean_shift_hierarchy, values, sigma_value, tile))
        ]
        if model:
            values = _probabilities(model.evidence(picture), factor, values.shape[:2])
        if not chosen.flat:
            more = pool.from_probabilities if model else pool.from_values
            trees += more(values, sigma_value, max(self._radius, 5))
        min_area = max(1.5 * tile**2, 6)
        solid = model and model.outline_prior and not model.hole_prior  # no example had a hole
        self.grid = Grid(values, factor, picture.shape, min_area, np.inf if solid else min_area)
        self._origins = np.array([origin for origin, _ in trees])
        self._orders = np.empty((len(trees), len(values) + 2, values.shape[1] + 2), np.int32)
        self.hierarchies = run_in_parallel(
            [partial(_built_into, self._orders[i], build) for i, (_, build) in enumerate(trees)]
        )

    def serves(
        self, picture: NormalisedImage, settings: ProposeSettings, model: Model | None
    ) -> bool:
        """Whether these settings need no new hierarchy."""
        same = settings.replace(threshold=self.asked.threshold) == self.asked
        return same and picture is self.picture and model is self.model

    def settings_at(self, threshold: float | None) -> ProposeSettings:
        """The settings in force, with nothing left automatic."""
        return self.settings if threshold is None else self.settings.replace(threshold=threshold)

    @property
    def persistence(self) -> np.ndarray:
        """The T at which each candidate disappears."""
        return self.all_levels.survey.persistence

    def at(self, threshold: float | None) -> Candidates:
        level = self.settings_at(threshold).threshold or 0.0
        if not self.settings.flat:
            ranked = self.usual_levels if level >= self._usual else self.all_levels
            return ranked.subset(ranked.survey.persistence > level)
        tree = self.hierarchies[0]
        nodes = tree.cut(level, self.grid.min_area)
        found = survey(0, tree, nodes, tree.death[nodes], self.grid.values)
        flat = self._judged(found[found.frame_share < ranking.BACKGROUND_SHARE])
        return flat.subset(np.argsort(-flat.verdict.score, kind="stable"))

    @cached_property
    def usual_levels(self) -> Candidates:
        """Those above the automatic T. Most nodes lie below it, and are seldom asked for."""
        return self._ranked(self._usual)

    @cached_property
    def all_levels(self) -> Candidates:
        return self._ranked(0)

    def _ranked(self, floor: float) -> Candidates:
        """The best disjoint set comes first, then other objects, then other versions of them."""
        surveys = [partial(self._surveyed, index, floor) for index in range(len(self.hierarchies))]
        every = self._judged(Survey.joined(run_in_parallel(surveys)))
        verdict, persistence = every.verdict, every.survey.persistence
        usual, rank = persistence > self._usual, verdict.score.copy()
        rank[every.disjoint_rows(verdict.worth, usual & (verdict.standing >= 1))] *= 1e3
        rows = np.lexsort((-rank, ~usual))
        first = every.first_of_alike(rows, _ALIKE)
        np.maximum.at(persistence, first, persistence[rows])
        rows = rows[first == rows]
        rank[rows[every.first_of_alike(rows, _SIMILAR) != rows]] *= 0.15
        return every.subset(rows[np.lexsort((-rank[rows], ~usual[rows]))])

    def traits(self, found: Survey) -> np.ndarray:
        return ranking.traits(found, self._radius, self.grid.shape)

    def _surveyed(self, index: int, floor: float) -> Survey:
        tree = self.hierarchies[index]
        nodes, persistence = tree.distinct(self.grid.min_area)
        above = persistence > floor
        found = survey(index, tree, nodes[above], persistence[above], self.grid.values)
        return found[(found.frame_share < 0.75) & ~found.is_halo]

    def _judged(self, found: Survey) -> Candidates:
        blank = Verdict(*np.zeros((3, len(found))))
        candidates = Candidates(
            self.grid, self._orders, found, blank, {} if self.settings.flat else self._traced
        )
        usual = found.persistence > self._usual
        if self.model:
            candidates.verdict = ranking.trained(found, self.traits(found), self.model.ranking)
        else:
            candidates.verdict = ranking.untrained(
                found,
                self._origins[found.tree],
                clutter(self.picture.values(self.grid.factor)),
                self._radius,
                self.grid.shape,
                lambda worth, eligible: candidates.disjoint_rows(worth, eligible & usual),
            )
        return candidates


def _built_into(order: np.ndarray, build: Callable[[], Hierarchy]) -> Hierarchy:
    """Move each `order` into the shared stack at once, so that they are never all held twice."""
    tree = build()
    order[:] = tree.order
    return replace(tree, order=order)


def _probabilities(evidence: Evidence, factor: int, shape: tuple[int, int]) -> np.ndarray:
    odds = [each.on_grid(factor, shape) for each in (evidence, evidence.cores or evidence)]
    return 100 / (1 + np.exp(-np.dstack(odds)))
