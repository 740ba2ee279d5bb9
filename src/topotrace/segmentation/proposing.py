"""From an image to its ranked candidates."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np

from topotrace.candidates import preferences
from topotrace.candidates.candidates import Candidates, RegionCache
from topotrace.candidates.choice import choose
from topotrace.candidates.ordering import order_candidates
from topotrace.candidates.properties import BACKGROUND_SHARE, RegionProperties, measure_masks
from topotrace.candidates.sources import CandidateSource, MaskTable, join_tables
from topotrace.candidates.table import CandidateTable
from topotrace.curves.region import Region
from topotrace.curves.search_area import SearchArea
from topotrace.imaging.channels import on_chosen_channels
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.top.boundary_map import boundary_map
from topotrace.models.model import Model
from topotrace.parameters import ImageSettings, ProposeSettings, Recipe
from topotrace.parameters.job import PIXEL_SIZE, PREPROCESSING
from topotrace.segmentation.decoders import decoder_for
from topotrace.segmentation.options import check_pixel_size, check_propose_options
from topotrace.threads import run_in_parallel

# All sizes are in working pixels.
_PREVIEW_ABOVE = 300_000
_PREVIEW_SIZE = 80_000
_PIXELS_PER_OBJECT = 5_000
_MAX_FRAME_SHARE = 0.75  # a candidate that runs along more of the frame is not even offered


def propose(
    image: np.ndarray,
    *,
    sigma_value: float | None = None,
    sigma_space: float | None = None,
    threshold: float | None = None,
    model: Model | None = None,
    within: Iterable[Region] | None = None,
    without: Iterable[Region] | None = None,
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
        The candidates then come from its evidence, and not from the pixels alone.
    within, without : sequence of Region, optional
        Only the candidates whose middle lies in one of the regions `within`, and in none of those
        `without`.
    rgb : bool, optional
        Whether three channels are red, green and blue. By default they are if they are 8-bit or
        lie between 0 and 1. A model treats the image as it treated its examples.
    **options
        The other fields of `ProposeSettings`. Of these, `look`, `diameter` and `interior` say
        what is wanted, as in `look="darker", diameter=20, interior="solid"`.
        `colour`, `padding`, `range_min` and `range_max` say how the image is read, and
        a model follows its `pixel_size`.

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
    area = SearchArea.of(within, without)
    check_pixel_size(options, model)
    reading = {name: options.pop(name) for name in PREPROCESSING + PIXEL_SIZE if name in options}
    settings = Recipe().with_options_for(["propose"], options).propose
    check_propose_options(options, model)
    normalised = on_chosen_channels(image, ImageSettings.of(**reading), rgb)
    candidates = CandidatePool(normalised, settings, model).at(threshold)
    return candidates.within(area) if area else candidates


class CandidatePool:
    """The candidates of one image at one σ₁ and σ₂. Moving T only filters them.

    Its `decoder` finds and scores the masks; the pool measures them, and keeps their ranking.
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
        self.decoder = decoder = decoder_for(image, settings, model)
        self.searched, self.settings = decoder.searched, decoder.settings
        self.grid, self.radius = decoder.grid, decoder.radius
        self._default_threshold = self.settings.threshold or 0.0

        others = [] if self.settings.flat else [*decoder.others, *extra_sources]
        sources = [decoder.leading, *others]
        tasks: list[Callable[[], Any]] = [partial(self._search, source) for source in sources]
        searches = run_in_parallel([*tasks, *decoder.background_tasks()])[: len(tasks)]
        tables, self._persistent_properties = zip(*searches, strict=True)
        self._found = join_tables(tables)
        self._source_starts = np.cumsum([0, *map(len, tables)])

        self._cache = RegionCache()
        self._rankings: dict[float, Candidates] = {}
        self._ranking_locks = {self._default_threshold: Lock(), 0.0: Lock()}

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
        rgb, trained = self.searched.rgb, self.decoder.evidence is not None
        return preferences.describe_choice(candidates, settings, rgb=rgb, trained=trained)

    @cached_property
    def of_pixels(self) -> "CandidatePool":
        """The pool of the pixels alone, for the outlines that the evidence does not offer."""
        # σ₁, σ₂ and T were set for the evidence's maps, so they do not carry over.
        kept = () if self.model else ("look", "diameter", "interior")
        wanted = {name: getattr(self._requested, name) for name in kept}
        return CandidatePool(self.image, ProposeSettings(evidence="image", **wanted))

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
        picture, grid = boundary_map(self.decoder.leading.tree, level), self.grid
        if grid.valid is not None:
            picture *= grid.valid
        return np.pad(picture, [(start // grid.factor, 0) for start in grid.corner]), grid.factor

    def preview(self, recipe: Recipe, model: Model | None) -> list[Region] | None:
        """Choose objects for a new recipe on a coarser grid, unless its own pool is quick."""
        assert self.settings.sigma_space
        sigma_space = recipe.propose.sigma_space or self.settings.sigma_space
        pixels = np.prod(self.grid.shape) * (self.settings.sigma_space / sigma_space) ** 2
        # With evidence, each object of a crowd costs as much on a coarser grid.
        objects = self.at(None).scores.stands_out.sum() if self.decoder.evidence else 0
        if pixels < _PREVIEW_ABOVE + _PIXELS_PER_OBJECT * objects:
            return None
        coarsening = np.ceil(np.sqrt(pixels / _PREVIEW_SIZE))
        coarse = recipe.propose.replace(sigma_space=sigma_space * coarsening)
        pool = CandidatePool(self.image, coarse, model, self._extra_sources)
        return choose(pool.at(coarse.threshold), recipe.choose)

    def _level(self, threshold: float | None) -> float:
        return self._default_threshold if threshold is None else threshold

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
        offered = (
            (found.frame_share < most_frame) & ~found.is_halo & self.decoder.has_the_look(table)
        )
        table = table.take(np.flatnonzero(offered))
        persistent = table.persistence > self._default_threshold
        return order_candidates(table, self.decoder.score(table), persistent, self._cache)

    def _rank_clusters(self, threshold: float) -> Candidates:
        clusters = self.decoder.leading.clusters_at(threshold, self.grid)
        table = CandidateTable.measure(self.grid, clusters, [np.arange(len(clusters))])
        offered = (table.properties.frame_share < BACKGROUND_SHARE) & self.decoder.has_the_look(
            table
        )
        table = table.take(np.flatnonzero(offered))
        scores = self.decoder.score(table)
        return Candidates(table, scores).take(np.argsort(-scores.rank, kind="stable"))
