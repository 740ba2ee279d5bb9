"""This module says what the image and the clicks suggest, before any rule is enforced."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.interactive.picking.boxes import BoxShapes, box_pull, box_traits
from topotrace.interactive.picking.guesses import Guesses
from topotrace.interactive.picking.holes import is_hole
from topotrace.interactive.picking.mistake import Mistake
from topotrace.interactive.picking.pyramid import Pyramid
from topotrace.interactive.picking.rays import Rays
from topotrace.interactive.picking.sources import Source
from topotrace.interactive.picking.spreading import Neighbourhood
from topotrace.interactive.picking.taken import Taken
from topotrace.interactive.picking.weights import Traits, weigh
from topotrace.interactive.picking.windows import mask_in

_DOUBT = 2.5  # scores are divided by this, to hear more shapes than the likeliest
_MIN_GAP_TO_HOLE = 4  # pixels from the outline
_MAX_HOLE_SHARE = 0.8  # of the object


@dataclass(frozen=True)
class Judge:
    """A judge weighs the shapes of its sources, and the pixels of its image."""

    pyramid: Pyramid
    sources: Sequence[Source]
    hollow: Callable[[Region], Region] | None = None  # gives a filled object a model's holes

    def first_outline(self, centre: tuple[int, int], taken: Taken) -> Region:
        """Return the likeliest object round a pixel."""
        guesses = Guesses(Rays(self.pyramid, centre, taken.cover, None), self.sources)
        return self._best(guesses, guesses.size_traits(taken.typical_area), "first")

    def boxed_outline(self, centre: tuple[int, int], box: Window, taken: Taken) -> Region:
        """Return the likeliest object in a box, given a free pixel near its middle."""
        rays = Rays(self.pyramid, centre, taken.cover, box)
        sources = [*self.sources, BoxShapes(self.pyramid.image, box)]
        guesses = Guesses(rays, sources, box_pull(rays, box))
        return self._best(guesses, box_traits(guesses, box), "box")

    def _best(self, guesses: Guesses, more_traits: Traits, table: str) -> Region:
        region = guesses.best(self.score_shapes(guesses, guesses.traits | more_traits, table))
        return self.hollow(region) if self.hollow and not region.holes else region

    def hole_at(self, mistake: Mistake, taken: Taken) -> np.ndarray | None:
        """Return the hole that a click points out, as a mask of the mistake's window, if any."""
        if mistake.click.inside or mistake.gap < _MIN_GAP_TO_HOLE:
            return None
        guesses = Guesses(Rays(self.pyramid, mistake.click.pixel, taken.cover, None), self.sources)
        fits = guesses.areas < mistake.mask.sum() * _MAX_HOLE_SHARE
        if not fits.any():
            return None
        region = guesses.best(np.where(fits, weigh(guesses.traits, "first"), -np.inf))
        shape = mask_in(region.replace(holes=()), mistake.window)
        return shape if is_hole(shape, mistake, self.pyramid) else None

    def correction(self, mistake: Mistake, taken: Taken) -> tuple[Neighbourhood, np.ndarray]:
        """Return a click's neighbourhood, and those of its pixels that go to the click's side."""
        rays = Rays(self.pyramid, mistake.middle, taken.cover, None)
        guesses = Guesses(rays, self.sources, mistake.pull(rays))
        scores = self.score_shapes(guesses, guesses.traits | mistake.traits(guesses), "later")
        chances = np.dstack([guesses.chance_inside(scores / doubt) for doubt in (1, _DOUBT)])
        near = Neighbourhood(self.pyramid, mistake, taken.cover)
        chances = rays.spread_over(chances, near.points)
        if self.hollow:  # a model's shapes are filled, so they say nothing of the holes
            chances[mistake.in_hole(near.points)] = 0
        traits = near.traits(chances)
        table = "add" if mistake.click.inside else "remove"
        return near, near.spread(self.score_pixels(near, traits, table))

    def score_shapes(self, guesses: Guesses, traits: Traits, table: str) -> np.ndarray:
        """Return the logarithm of each shape's chance of being the object, less a constant."""
        return weigh(traits, table)

    def score_pixels(self, near: Neighbourhood, traits: Traits, table: str) -> np.ndarray:
        """Return each pixel's log odds of being wrong."""
        return weigh(traits, table)
