"""This module scores shapes and pixels by linear models, before any constraint is enforced."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.interactive.picking.boxes import BoxShapes, box_bias, box_features, centre_in
from topotrace.interactive.picking.click_neighbourhood import ClickNeighbourhood
from topotrace.interactive.picking.corrective_click import CorrectiveClick
from topotrace.interactive.picking.hypotheses import Hypotheses
from topotrace.interactive.picking.pyramid import Pyramid
from topotrace.interactive.picking.rays import Rays
from topotrace.interactive.picking.sources import ShapeSource
from topotrace.interactive.picking.taken import Taken
from topotrace.interactive.picking.weights import linear_score
from topotrace.interactive.picking.windows import mask_in
from topotrace.methods.topocut.interactive.neighbourhood import Features

logger = logging.getLogger(__name__)

_SOFTMAX_TEMPERATURE = 2.5  # gives weight to more shapes than the likeliest
_MIN_GAP_TO_HOLE = 4  # pixels from the outline
_MAX_HOLE_SHARE = 0.8  # of the object


@dataclass(frozen=True)
class Scorer:
    """A scorer weighs the shapes of its sources, and the pixels of its image."""

    pyramid: Pyramid
    sources: Sequence[ShapeSource]
    hollow: Callable[[Region], Region] | None = None  # gives a filled object a model's holes

    def first_outline(self, centre: tuple[int, int], taken: Taken) -> Region:
        """Return the likeliest object round a pixel."""
        hypotheses = Hypotheses(Rays(self.pyramid, centre, taken.cover, None), self.sources)
        return self._best(hypotheses, hypotheses.size_features(taken.typical_area), "first")

    def boxed_outline(self, centre: tuple[int, int], box: Window, taken: Taken) -> Region:
        """Return the likeliest object in a box, given a free pixel near its middle."""
        centre = centre_in(box, centre, self.sources, taken.cover)
        rays = Rays(self.pyramid, centre, taken.cover, box)
        sources = [*self.sources, BoxShapes(self.pyramid.image, box)]
        hypotheses = Hypotheses(rays, sources, box_bias(rays, box))
        return self._best(hypotheses, box_features(hypotheses, box), "box")

    def _best(self, hypotheses: Hypotheses, more_features: Features, table: str) -> Region:
        region = hypotheses.best(
            self.score_shapes(hypotheses, hypotheses.features | more_features, table)
        )
        return self.hollow(region) if self.hollow and not region.holes else region

    def hole_at(self, corrective: CorrectiveClick, taken: Taken) -> np.ndarray | None:
        """Return the hole that a click points out, as a mask of the outline's window, if any."""
        if corrective.click.inside or corrective.gap < _MIN_GAP_TO_HOLE:
            return None
        hypotheses = Hypotheses(
            Rays(self.pyramid, corrective.click.pixel, taken.cover, None), self.sources
        )
        fits = hypotheses.areas < corrective.mask.sum() * _MAX_HOLE_SHARE
        if not fits.any():
            return None
        region = hypotheses.best(
            np.where(fits, linear_score(hypotheses.features, "first"), -np.inf)
        )
        shape = mask_in(region.replace(holes=()), corrective.window)
        if not corrective.is_hole(shape, self.pyramid.image.values()[corrective.window]):
            return None
        logger.info("The background click at %s is taken for a hole.", corrective.click.pixel)
        return shape

    def correction(
        self, corrective: CorrectiveClick, taken: Taken
    ) -> tuple[ClickNeighbourhood, np.ndarray]:
        """Return a click's neighbourhood, and those of its pixels that go to the click's side."""
        rays = Rays(self.pyramid, corrective.middle, taken.cover, None)
        hypotheses = Hypotheses(rays, self.sources, corrective.bias(rays))
        scores = self.score_shapes(
            hypotheses, hypotheses.features | corrective.features(hypotheses), "later"
        )
        probabilities = np.dstack(
            [
                hypotheses.probability_inside(scores / temperature)
                for temperature in (1, _SOFTMAX_TEMPERATURE)
            ]
        )
        near = ClickNeighbourhood(self.pyramid, corrective, taken.cover)
        probabilities = rays.to_cartesian(probabilities, near.points)
        if self.hollow:  # a model's shapes are filled, so they say nothing of the holes
            probabilities[corrective.in_hole(near.points)] = 0
        features = near.features(probabilities)
        table = "add" if corrective.click.inside else "remove"
        return near, near.cut(self.score_pixels(near, features, table))

    def score_shapes(self, hypotheses: Hypotheses, features: Features, table: str) -> np.ndarray:
        """Return the logarithm of each shape's probability of being the object, less a constant."""
        return linear_score(features, table)

    def score_pixels(self, near: ClickNeighbourhood, features: Features, table: str) -> np.ndarray:
        """Return each pixel's log odds of being wrong."""
        return linear_score(features, table)
