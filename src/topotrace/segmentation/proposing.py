"""From an image to its ranked candidates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np

from topotrace.candidates import depth_ranking, learnt_ranking, ranking, wishes
from topotrace.candidates.candidates import Candidates, RegionCache
from topotrace.candidates.choice import choose
from topotrace.candidates.grid import Grid
from topotrace.candidates.ordering import order_candidates
from topotrace.candidates.properties import BACKGROUND_SHARE, RegionProperties, measure_masks
from topotrace.candidates.scores import Scores
from topotrace.candidates.significance import measure_disturbances, significance
from topotrace.candidates.sources import CandidateSource, MaskTable, join_tables
from topotrace.candidates.table import CandidateTable
from topotrace.curves.region import Region
from topotrace.evidence.evidence import Evidence
from topotrace.imaging.background import flattened
from topotrace.imaging.filters import blur
from topotrace.imaging.looks import Sought, sought_in
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.scale import object_scale
from topotrace.methods.top.bandwidths import fill_in_settings, shrink_factor
from topotrace.methods.top.boundary_map import boundary_map
from topotrace.methods.top.sources import (
    DepthSource,
    LeadingSource,
    MeanShiftSource,
    image_sources,
    network_sources,
    probability_sources,
)
from topotrace.models.model import Model
from topotrace.parameters import ChoiceSettings, ProposeSettings, Recipe
from topotrace.segmentation.counts import wanted_counts
from topotrace.segmentation.object_cuts import Counts, ObjectCutter, Span
from topotrace.segmentation.options import check_propose_options
from topotrace.threads import run_in_parallel

# All sizes are in working pixels.
_MIN_AREA = 6
_MIN_AREA_IN_CELLS = 1.5  # a cell of the density is σ₂ wide
_MIN_RADIUS = 5
_PREVIEW_ABOVE = 300_000
_PREVIEW_SIZE = 80_000
_MAX_FRAME_SHARE = 0.75  # a candidate that runs along more of the frame is not even offered
_FRAMED_SHARE = 0.95  # but the framed objects of a model may run along so much of it
_DEPTH_BLUR = 0.5  # of the pre-smoothing; a network's depth is smooth already


def propose(
    image: np.ndarray,
    *,
    sigma_value: float | None = None,
    sigma_space: float | None = None,
    threshold: float | None = None,
    model: Model | None = None,
    rgb: bool | None = None,
    **options: Any,
) -> Candidates:
    """Find candidate regions, best first, at all levels of the hierarchy above `threshold`.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        The image to search.
    sigma_value : float, optional
        σ₁, in percent of the image's range. Lower finds fainter objects.
    sigma_space : float, optional
        σ₂, in pixels. Lower finds smaller objects.
    threshold : float, optional
        T. Higher leaves fewer, more persistent candidates.
    model : Model, optional
        It ranks the candidates by what it has learnt.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are if they are 8-bit or
        lie between 0 and 1. A model treats the image as it treated its examples.
    **options
        The other fields of `ProposeSettings`. Of these, `look`, `diameter` and `interior` say
        what is wanted, as in `look="darker", diameter=20, interior="solid"`.

    Returns
    -------
    candidates : sequence of Region
        Each is traced when it is first read. They may nest and overlap.

    References
    ----------
    .. [1] H. Luo and J. D. Strait, "Combining Geometric and Topological Information for Boundary
           Estimation", Section 2.2.
    .. [2] S. Paris and F. Durand, "A topological approach to hierarchical segmentation using mean
           shift", CVPR, 2007.

    Examples
    --------
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> best = tt.propose(samples.blurred_donut())[0]
    >>> len(best.holes)
    1
    """
    options |= {"sigma_value": sigma_value, "sigma_space": sigma_space, "threshold": threshold}
    settings = Recipe().with_options_for(["propose"], options).propose
    check_propose_options(options, model)
    return CandidatePool(NormalisedImage.of(image, rgb=rgb), settings, model).at(threshold)


class CandidatePool:
    """The candidates of one image at one σ₁ and σ₂. Moving T only filters them.

    Several threads may use one pool. `extra_sources` compete with the hierarchies, except where
    the settings ask for the paper's flat clusters alone.
    """

    def __init__(
        self,
        image: NormalisedImage,
        settings: ProposeSettings,
        model: Model | None = None,
        extra_sources: Sequence[CandidateSource] = (),
    ) -> None:
        self.image = image
        self.model = model
        self._requested = settings
        self._extra_sources = extra_sources
        sought = (
            Sought(model.as_trained(image), "auto", 0) if model else sought_in(image, settings.look)
        )
        self.searched = sought.image  # in which outlines are best refined, too
        self._sign = sought.sign
        self._working_image = self.searched.cropped()
        if settings.diameter and not model:
            radius = settings.diameter / 2
        else:
            radius = image.shared_radius or typical_radius(self._working_image, model)
        settings = settings.replace(look=sought.look)
        self.settings = fill_in_settings(self._working_image, settings, radius, trained=bool(model))
        self._default_threshold = self.settings.threshold or 0.0

        factor = shrink_factor(self._working_image, self.settings)
        self.radius = radius / factor  # of a typical object, in working pixels
        values = _prepare_values(self._working_image, self.settings, factor)
        valid = self._working_image.valid_blocks(factor) if self._working_image.has_gaps else None
        self._evidence = model.evidence(self._working_image) if model else None
        grid = replace(
            self._make_grid(values, factor), corner=self.searched.data_corner, valid=valid
        )
        self.cutter = ObjectCutter(grid, self._evidence)
        self.grid = replace(grid, hollow=self._hollowing())
        self._leading = self._leading_source(values)
        sources = [self._leading, *self._other_sources()]
        tasks: list[Callable[[], Any]] = [partial(self._search, each) for each in sources]
        disturbances = partial(measure_disturbances, self._working_image, self.grid, self.settings)
        # The thread that is free first measures the noise, which a model has no use for.
        tasks.append(lambda: None if model else disturbances())
        *searches, self._disturbances = run_in_parallel(tasks)
        tables, self._persistent_properties = zip(*searches, strict=True)
        self._found = join_tables(tables)
        self._source_starts = np.cumsum([0, *map(len, tables)])

        self._cache = RegionCache()
        self._rankings: dict[float, Candidates] = {}
        self._ranking_locks = {self._default_threshold: Lock(), 0.0: Lock()}

    @property
    def has_depth(self) -> bool:
        """Whether the model is a network, which tells filled objects apart by their depth."""
        return bool(self._evidence and self._evidence.filled)

    @cached_property
    def is_too_faint(self) -> bool:
        """Whether what the model finds here is too weak to be its kind of object."""
        return bool(self.model and self.model.is_too_faint(self.image))

    def serves(
        self, image: NormalisedImage, settings: ProposeSettings, model: Model | None
    ) -> bool:
        """Return whether this pool holds the candidates for a request, whatever its T."""
        same_settings = settings.replace(threshold=self._requested.threshold) == self._requested
        return same_settings and image is self.image and model is self.model

    def settings_at(self, threshold: float | None) -> ProposeSettings:
        """Return the settings in force at a T, and what the objects were found to be like.

        The look, diameter and interior are those of the objects that stand out at the automatic T.
        """
        settings = self.settings.replace(threshold=self._level(threshold))
        candidates = self.at(threshold if settings.flat else None)
        rgb = self._working_image.rgb
        return wishes.describe_choice(candidates, settings, rgb=rgb, trained=bool(self.model))

    @property
    def persistence(self) -> np.ndarray:
        """The T at which each candidate disappears."""
        return self._ranked_above(0.0).table.persistence

    def at(self, threshold: float | None) -> Candidates:
        """Return the candidates at a T, best first. None stands for the automatic T."""
        level = self._level(threshold)
        if self.settings.flat:
            return self._rank_clusters(level)
        # Most candidates lie below the automatic T, and are measured only if they are asked for.
        floor = self._default_threshold if level >= self._default_threshold else 0.0
        return self._ranked_above(floor).above(level)

    def boundary_map(self, threshold: float | None) -> tuple[np.ndarray, int]:
        """Return a picture of TOP's boundaries at a T, and the factor by which it is shrunk."""
        level = self._level(threshold)
        picture, grid = boundary_map(self._leading.tree, level), self.grid
        if grid.valid is not None:
            picture *= grid.valid
        return np.pad(picture, [(start // grid.factor, 0) for start in grid.corner]), grid.factor

    def preview(self, recipe: Recipe, model: Model | None) -> list[Region] | None:
        """Choose objects for a new recipe on a coarser grid, unless its own pool is quick."""
        sigma_space = recipe.propose.sigma_space or self._sigma_space
        pixels = np.prod(self.grid.shape) * (self._sigma_space / sigma_space) ** 2
        if pixels < _PREVIEW_ABOVE:
            return None
        coarsening = np.ceil(np.sqrt(pixels / _PREVIEW_SIZE))
        coarse = recipe.propose.replace(sigma_space=sigma_space * coarsening)
        pool = CandidatePool(self.image, coarse, model, self._extra_sources)
        return choose(pool.at(coarse.threshold), recipe.choose)

    def _level(self, threshold: float | None) -> float:
        return self._default_threshold if threshold is None else threshold

    @property
    def _sigma_value(self) -> float:
        assert self.settings.sigma_value
        return self.settings.sigma_value

    @property
    def _sigma_space(self) -> float:
        assert self.settings.sigma_space
        return self.settings.sigma_space

    def _make_grid(self, image_values: np.ndarray, factor: int) -> Grid:
        """Candidates are measured on a model's probabilities, or else on the image's values."""
        min_area = max(_MIN_AREA_IN_CELLS * (self._sigma_space / factor) ** 2, _MIN_AREA)
        shape = self._working_image.shape
        interior = self.settings.interior
        if interior == "auto" and self.model and self.model.objects_are_solid:
            interior = "solid"
        elif interior == "auto" and self._learnt_counts.holes.least:
            interior = "with holes"
        min_hole = np.inf if interior == "solid" or self.has_depth else min_area
        grid = Grid(
            image_values, factor, shape, min_area, min_hole, holes_expected=interior == "with holes"
        )
        if self.model is None or self._evidence is None:
            return grid
        probabilities = _sample_probabilities(self._evidence, factor, image_values.shape[:2])
        may_fill_frame = self.model.expects_one_object or self.has_depth
        share = _FRAMED_SHARE if may_fill_frame else BACKGROUND_SHARE
        return replace(grid, values=probabilities, background_share=share)

    @property
    def _learnt_counts(self) -> Counts:
        return wanted_counts(self.model, self.settings.interior, ChoiceSettings())

    def _hollowing(self) -> Callable[[Region], Region] | None:
        """Return what gives a network's filled candidates their holes, unless they are solid."""
        pieces, holes = self._learnt_counts
        if not self.has_depth or holes.most == 0:
            return None
        of_one_piece = holes if pieces.most == 1 else Span(0, holes.most)
        return partial(self.cutter.hollow, counts=Counts(holes=of_one_piece))

    def _leading_source(self, image_values: np.ndarray) -> LeadingSource:
        factor = self.grid.factor
        if self.has_depth:
            smoothing = (self.settings.smoothing or 0.0) / factor
            return DepthSource(self.grid.values, self._sigma_value, _DEPTH_BLUR * smoothing)
        return MeanShiftSource(image_values, self._sigma_value, self._sigma_space / factor)

    def _other_sources(self) -> list[CandidateSource]:
        if self.settings.flat:
            return []
        if self.has_depth:
            return [*network_sources(self.grid.values, self._sigma_value), *self._extra_sources]
        make_sources = (
            probability_sources if self.model else partial(image_sources, sign=self._sign)
        )
        radius = max(self.radius, _MIN_RADIUS)
        return [*make_sources(self.grid.values, self._sigma_value, radius), *self._extra_sources]

    def _search(self, source: CandidateSource) -> tuple[MaskTable, RegionProperties]:
        """Return a source's masks, and the properties of those above the automatic T.

        Measuring them at once keeps a core busy while the slowest source is still at work.
        """
        found = source.find_masks(self.grid)
        persistent = np.flatnonzero(found.persistence > self._default_threshold)
        return found, measure_masks(found.masks.take(persistent), self.grid.values)

    def _ranked_above(self, floor: float) -> Candidates:
        with self._ranking_locks[floor]:
            if floor not in self._rankings:
                self._rankings[floor] = self._rank_levels(floor)
            return self._rankings[floor]

    def _rank_levels(self, floor: float) -> Candidates:
        rows_by_source = [
            start + np.flatnonzero(self._found.persistence[start:stop] > floor)
            for start, stop in pairwise(self._source_starts)
        ]
        if floor == self._default_threshold:
            masks = self._found.take(np.concatenate(rows_by_source))
            table = CandidateTable.of(self.grid, masks, self._persistent_properties)
        else:
            table = CandidateTable.measure(self.grid, self._found, rows_by_source)
        found = table.properties
        most_frame = max(_MAX_FRAME_SHARE, self.grid.background_share)
        offered = (found.frame_share < most_frame) & ~found.is_halo & self._has_the_look(table)
        table = table.take(np.flatnonzero(offered))
        persistent = table.persistence > self._default_threshold
        return order_candidates(table, self._score(table), persistent, self._cache)

    def _rank_clusters(self, threshold: float) -> Candidates:
        clusters = self._leading.clusters_at(threshold, self.grid)
        table = CandidateTable.measure(self.grid, clusters, [np.arange(len(clusters))])
        offered = (table.properties.frame_share < BACKGROUND_SHARE) & self._has_the_look(table)
        table = table.take(np.flatnonzero(offered))
        scores = self._score(table)
        return Candidates(table, scores).take(np.argsort(-scores.rank, kind="stable"))

    def _has_the_look(self, table: CandidateTable) -> np.ndarray:
        return self._sign * wishes.polarity(table, self._working_image.rgb) >= 0

    def _score(self, table: CandidateTable) -> Scores:
        if self.model and self.has_depth:
            alone, faint = self.model.expects_one_object, self.is_too_faint
            scores = depth_ranking.by_depth(table, self.radius, alone=alone, too_faint=faint)
            # Its masks are filled, so they cannot be judged by their holes.
            return scores.times(wishes.suitability(table, self.settings.replace(interior="auto")))
        suitability = wishes.suitability(table, self.settings)
        if self.model:
            faint, ranker = self.is_too_faint, self.model.ranker
            scores = learnt_ranking.trained(table, self.radius, ranker, too_faint=faint)
            return scores.times(suitability)
        context = ranking.Context(
            significance=significance(table, self._disturbances, self.settings),
            persistent=table.persistence > self._default_threshold,
            suitability=suitability,
            radius=self.radius,
            texture=self._disturbances.texture,
        )
        return ranking.untrained(table, context)


def typical_radius(image: NormalisedImage, model: Model | None) -> float:
    """Return the radius, in pixels, of the objects to look for."""
    return model.size.thickness_in(image) if model else object_scale(image.cropped())


def _prepare_values(image: NormalisedImage, settings: ProposeSettings, factor: int) -> np.ndarray:
    """Shrink and smooth the image and, unless the paper's units are asked for, level it."""
    smoothing = (settings.smoothing or 0.0) / factor
    if settings.paper_units:
        return blur(image.paper_values(factor), smoothing)
    return flattened(blur(image.values(factor), smoothing))


def _sample_probabilities(evidence: Evidence, factor: int, shape: tuple[int, int]) -> np.ndarray:
    """Return the chances, in percent, of being inside an object and of being in its core.

    For a network, they are the chance of being in a filled object, and the depth.
    """
    maps = (evidence.filled or evidence, evidence.cores or evidence)
    log_odds = [each.on_grid(factor, shape) for each in maps]
    return 100 / (1 + np.exp(-np.dstack(log_odds)))
