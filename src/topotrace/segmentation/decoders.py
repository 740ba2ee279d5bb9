"""The two ways from an image to scored masks: from evidence, or from the pixels alone.

`decoder_for` chooses between them, and nothing else does. A decoder holds for one σ₁ and σ₂, and
for any T. The evidence is cached for each image, so a new decoder never works it out again.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from topotrace.candidates import preferences, ranking, scoring
from topotrace.candidates.candidates import Scores
from topotrace.candidates.doubt_cues import FROM_EVIDENCE, FROM_PIXELS, DoubtWeights
from topotrace.candidates.grid import WorkingGrid
from topotrace.candidates.properties import measure_masks
from topotrace.candidates.significance import Disturbances, measure_disturbances, significance
from topotrace.candidates.sources import CandidateSource
from topotrace.candidates.table import CandidateTable
from topotrace.curves.region import Region
from topotrace.evidence.evidence import Evidence, ObjectPrior
from topotrace.evidence.generalist.source import generalist_of
from topotrace.imaging.background import flattened
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.looks import Sought, seen_by_network, sought_in
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.scale import object_scale
from topotrace.methods.top.bandwidths import SIGMA_VALUE, fill_in_settings, shrink_factor
from topotrace.methods.top.sources import (
    DepthSource,
    LeadingSource,
    MeanShiftSource,
    filled_level_sets,
    image_sources,
)
from topotrace.models.model import Model
from topotrace.models.object_topology import ObjectTopology
from topotrace.models.shapes import ElasticShapes
from topotrace.parameters import ChoiceSettings, ProposeSettings
from topotrace.segmentation.counts import CountRange, Counts, wanted_counts
from topotrace.segmentation.network_holes import NetworkHoles
from topotrace.segmentation.object_cuts import ObjectCutter

logger = logging.getLogger(__name__)

# All sizes are in working pixels.
_MIN_AREA = 6
_MIN_AREA_IN_CELLS = 1.5  # a cell of the density is σ₂ wide
_MIN_RADIUS = 5
_MAX_FRAME_SHARE = 0.95  # an object in the evidence may run along so much of the frame
_LOG_ODDS_PER_SIGMA = 1.5  # for each factor of e in σ₁
_TOLD_LOG_ODDS = 1.0  # a size or examples from the user count for the objects that are like them
_DEPTH_BLUR = 0.5  # of the pre-smoothing; the depth is smooth already


def decoder_for(
    image: NormalisedImage, settings: ProposeSettings, model: Model | None
) -> "Decoder":
    """Return the decoder of a model's evidence, of the shipped network's, or of the pixels."""
    sought = searched_in(image, settings, model)
    if model:
        prior = model.prior_in(sought.image)
        return EvidenceDecoder(
            sought,
            settings,
            model.evidence(sought.image.cropped()),
            replace(prior, thickness=image.shared_radius or prior.thickness),
            topology=model.topology_in(sought.image),
            shapes=model.shape,
            is_too_faint=model.is_too_faint(sought.image),
        )
    if not settings.uses_network:
        return PixelDecoder(sought, settings, image.shared_radius)
    radius, evidence = network_evidence(sought.image.cropped(), settings, image.shared_radius)
    return EvidenceDecoder(
        sought,
        settings,
        evidence,
        ObjectPrior(radius),
        is_guide=True,
        is_too_faint=sought.image.cropped().is_blank,
    )


def searched_in(image: NormalisedImage, settings: ProposeSettings, model: Model | None) -> Sought:
    """Return the version of an image in which objects are sought, and outlines are refined."""
    if model:
        return Sought(model.as_trained(image), "auto", 0)
    return (seen_by_network if settings.uses_network else sought_in)(image, settings.look)


def network_evidence(
    image: NormalisedImage, settings: ProposeSettings, shared_radius: float | None = None
) -> tuple[float, Evidence]:
    """Return the radius of the objects that the shipped network outlines, and its evidence."""
    network, diameter = generalist_of(image), settings.diameter
    radius = diameter / 2 if diameter else shared_radius or network.radius(image)
    return radius, network.evidence(image, radius, told=bool(diameter))


class Decoder(ABC):
    """The sources of an image's masks, their scores, and what the later steps need of both."""

    doubt_weights: ClassVar[DoubtWeights]
    fills_holes: ClassVar[bool]  # whether its masks are the objects with their holes filled

    searched: NormalisedImage  # in which outlines are best refined, too
    settings: ProposeSettings  # with all that was automatic filled in
    radius: float  # of a typical object, in working pixels
    grid: WorkingGrid
    cutter: ObjectCutter
    leading: LeadingSource
    others: list[CandidateSource]

    evidence: Evidence | None = None  # of `searched.cropped()`
    is_guide = False  # then BAC follows the image, and the evidence only holds outlines near it
    topology = ObjectTopology()
    shapes: ElasticShapes | None = None
    is_too_faint = False  # then no candidate is chosen unasked

    @abstractmethod
    def score(self, table: CandidateTable) -> Scores:
        """Score measured masks."""

    @abstractmethod
    def has_the_look(self, table: CandidateTable) -> np.ndarray:
        """Return which masks are brighter or darker than their surroundings, as was asked."""

    def background_tasks(self) -> list[Callable[[], Any]]:
        """Return work that must be done before scoring, and can run beside the sources."""
        return []

    def _settle(self, settings: ProposeSettings, radius: float, *, trained: bool) -> int:
        """Fill in the automatic settings for objects of a radius, and return the shrink factor."""
        image = self.searched.cropped()
        self.settings = settings = fill_in_settings(image, settings, radius, trained=trained)
        assert settings.sigma_value
        assert settings.sigma_space
        self._sigma_value, self._sigma_space = settings.sigma_value, settings.sigma_space
        factor = shrink_factor(image, settings)
        self.radius = radius / factor
        logger.info(
            "%s: objects of radius %.3g px, sigma_value %.3g, sigma_space %.3g, shrunk by %d",
            *(type(self).__name__, radius, self._sigma_value, self._sigma_space, factor),
        )
        return factor

    def _grid_of(self, values: np.ndarray, factor: int) -> WorkingGrid:
        """Return the grid on which masks are measured, with all their holes filled."""
        image = self.searched.cropped()
        return WorkingGrid(
            self.searched.data_corner,
            (factor, factor),
            values.shape[:2],
            values=values,
            full_shape=image.shape,
            min_area=max(_MIN_AREA_IN_CELLS * (self._sigma_space / factor) ** 2, _MIN_AREA),
            valid=image.valid_blocks(factor) if image.has_gaps else None,
        )


class EvidenceDecoder(Decoder):
    """The basins of the evidence's depth are the objects, and TopoCut gives them their holes."""

    doubt_weights = FROM_EVIDENCE
    fills_holes = True

    def __init__(
        self,
        sought: Sought,
        settings: ProposeSettings,
        evidence: Evidence,
        prior: ObjectPrior,
        *,
        is_guide: bool = False,
        topology: ObjectTopology = Decoder.topology,
        shapes: ElasticShapes | None = None,
        is_too_faint: bool = False,
    ) -> None:
        image = self.searched = sought.image
        self._sign = sought.sign
        self.evidence, self._prior, self.is_guide = evidence, prior, is_guide
        self._is_calibrated = evidence.is_calibrated
        self.topology, self.shapes, self.is_too_faint = topology, shapes, is_too_faint
        logger.info("Expecting objects that are %s; %s", topology, prior)
        if is_too_faint:
            logger.info("The evidence is too faint for any object to be chosen unasked.")
        factor = self._settle(settings.replace(look=sought.look), prior.thickness, trained=True)

        cells = Grid.covering(image.cropped().shape, factor)
        # σ₁ is the contrast that an object needs, which for evidence is its odds.
        self._min_log_odds = _LOG_ODDS_PER_SIGMA * np.log(self._sigma_value / SIGMA_VALUE)
        filled = expit(evidence.filled_on(cells) - np.float32(self._min_log_odds))
        values = 100 * np.dstack([filled, evidence.depth_on(cells)])
        self._quality = evidence.grid.resample(evidence.quality, cells)
        self.grid = replace(self._grid_of(values, factor), background_share=_MAX_FRAME_SHARE)
        self.cutter = ObjectCutter(self.grid, evidence, image.cropped())
        pieces, holes = wanted_counts(topology, self.settings.interior, ChoiceSettings())
        if holes.most > 0:
            of_one_piece = Counts(holes=holes if pieces.most == 1 else CountRange(0, holes.most))
            hollow: Callable[[Region], Region] = partial(self.cutter.hollow, counts=of_one_piece)
            if is_guide:
                shades = replace(self.grid, values=image.cropped().denoised(factor))
                hollow = NetworkHoles(
                    shades, of_one_piece, hollow, settings.interior == "with holes"
                )
            self.grid = replace(self.grid, hollow=hollow)

        smoothing = _DEPTH_BLUR * (self.settings.smoothing or 0.0) / factor
        self.leading = DepthSource(values, SIGMA_VALUE, smoothing)
        self.others = [filled_level_sets(values, SIGMA_VALUE)]

    def has_the_look(self, table: CandidateTable) -> np.ndarray:
        if not self._sign:
            return np.ones(len(table), bool)
        values = self.searched.cropped().values(self.grid.factor)
        on_image = replace(table, properties=measure_masks(table.masks, values))
        return self._sign * preferences.polarity(on_image, self.searched.rgb) >= 0

    def score(self, table: CandidateTable) -> Scores:
        if self._is_calibrated:
            radius = self._prior.radius / self.grid.factor if self._prior.radius else self.radius
            chances = scoring.learnt_quality(table, radius, self._quality)
        else:
            chances = scoring.depth_quality(table, self.radius)
        min_log_odds = np.inf if self.is_too_faint else self._min_log_odds
        if self._is_calibrated and (self.settings.diameter or not self.is_guide):
            min_log_odds -= _TOLD_LOG_ODDS
        scores = scoring.score(table, chances, min_log_odds, alone=self._prior.alone)
        # The masks are filled, so they cannot be judged by their holes.
        return scores.times(preferences.suitability(table, self.settings.replace(interior="auto")))


class PixelDecoder(Decoder):
    """TOP on the image's own values, as in Luo and Strait, beside level sets and ridges."""

    doubt_weights = FROM_PIXELS
    fills_holes = False

    _disturbances: Disturbances

    def __init__(
        self, sought: Sought, settings: ProposeSettings, shared_radius: float | None
    ) -> None:
        self.searched, self._sign = sought.image, sought.sign
        if settings.diameter:
            radius = settings.diameter / 2
        else:
            radius = shared_radius or object_scale(self.searched.cropped())
        factor = self._settle(settings.replace(look=sought.look), radius, trained=False)

        values = self._prepare_values(factor)
        grid, interior = self._grid_of(values, factor), self.settings.interior
        min_hole = np.inf if interior == "solid" else grid.min_area
        self.grid = replace(grid, min_hole=min_hole, holes_expected=interior == "with holes")
        self.cutter = ObjectCutter(self.grid, None)
        self.leading = MeanShiftSource(values, self._sigma_value, self._sigma_space / factor)
        radius = max(self.radius, _MIN_RADIUS)
        self.others = [*image_sources(values, self._sigma_value, radius, sign=self._sign)]

    def background_tasks(self) -> list[Callable[[], Any]]:
        return [self._measure_noise]

    def has_the_look(self, table: CandidateTable) -> np.ndarray:
        return self._sign * preferences.polarity(table, self.searched.rgb) >= 0

    def score(self, table: CandidateTable) -> Scores:
        context = ranking.Context(
            significance=significance(table, self._disturbances, self.settings),
            persistent=table.persistence > (self.settings.threshold or 0.0),
            suitability=preferences.suitability(table, self.settings),
            radius=self.radius,
            texture=self._disturbances.texture,
        )
        return ranking.untrained(table, context)

    def _measure_noise(self) -> None:
        self._disturbances = measure_disturbances(self.searched.cropped(), self.grid, self.settings)

    def _prepare_values(self, factor: int) -> np.ndarray:
        """Shrink and smooth the image and, unless the paper's units are asked for, level it."""
        image, smoothing = self.searched.cropped(), (self.settings.smoothing or 0.0) / factor
        if self.settings.paper_units:
            return blur(image.paper_values(factor), smoothing)
        return flattened(blur(image.values(factor), smoothing))
