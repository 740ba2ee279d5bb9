"""This module gathers the shapes that a click may mean, and gives each a chance."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from topotrace.curves.region import Region
from topotrace.interactive.picking.loops import find_loops
from topotrace.interactive.picking.rays import DIRECTIONS, RAYS, Rays, leading, radius_at
from topotrace.interactive.picking.sources import Source
from topotrace.interactive.picking.traits import colour_traits, edge_traits, shape_traits
from topotrace.interactive.picking.weights import Traits

_FINALISTS = 48
_FINER_BY = 0.04  # of IoU; a source's outline follows the pixels more closely than rays can tell
_SIZE_SPREAD = 0.7  # of the logarithm of the areas of one image's objects
# A loop is made to lie round the click and on edges, so these say other things of a source's shape.
_WEIGHED_APART = (
    "size",
    "size_squared",
    "speck",
    "centrality",
    "depth",
    "lopsidedness",
    "jaggedness",
    "stopped",
    "steady_edge",
    "contrast",
    "darker",
    "edges_within",
    "unlike_surroundings",
    "unlike_across_edge",
)


class Guesses:
    """The shapes round the centre of some rays: those of the sources, and then loops."""

    def __init__(
        self, rays: Rays, sources: Sequence[Source], pull: np.ndarray | None = None
    ) -> None:
        self.rays = rays
        offers = [source.offer(rays) for source in sources]
        self._offered = [(offer, i) for offer in offers for i in range(len(offer.masks))]
        offered = np.vstack([offer.masks for offer in offers])
        loops, is_oval = find_loops(rays, pull)
        free = offered & rays.free
        self.masks = np.vstack([free, rays.masks(loops)])
        self.ends = np.vstack([np.maximum(leading(free), 1), loops])
        loop_areas = np.pi * (radius_at(np.arange(rays.length + 1)) ** 2)[loops].mean(axis=1)
        free_areas = np.maximum(free.sum(axis=1) @ rays.areas, 1)
        self.areas = np.append(free_areas, loop_areas)
        self.traits = (
            shape_traits(rays, self.ends, self.areas)
            | edge_traits(rays, self.ends)
            | colour_traits(rays, self.ends)
        )
        self._add_traits({"oval": is_oval}, len(offered))
        for name in _WEIGHED_APART:
            self._add_traits({f"{name}_if_offered": self.traits[name][: len(offered)]}, 0)
        start = 0
        for offer in offers:
            self._add_traits(offer.traits, start)
            start += len(offer.masks)

    def _add_traits(self, traits: Traits, start: int) -> None:
        """Note traits that only the shapes from `start` on have. They are 0 for the others."""
        for name, values in traits.items():
            column = self.traits.setdefault(name, np.zeros(len(self.ends)))
            column[start : start + len(values)] = values

    @property
    def outlines(self) -> np.ndarray:
        """The (shapes, rays, 2) points at which the rays first leave each shape."""
        radii = radius_at(np.arange(self.rays.length + 1))[self.ends]
        return self.rays.centre + radii[..., None] * DIRECTIONS

    def size_traits(self, typical_area: float | None) -> Traits:
        """Measure how unlike the accepted objects the shapes are in size."""
        if not typical_area:
            return {}
        return {"odd_size": np.log1p((np.log(self.areas / typical_area) / _SIZE_SPREAD) ** 2)}

    def chance_inside(self, scores: np.ndarray) -> np.ndarray:
        """Return each sample's chance of being in the object."""
        rows = np.argsort(-scores)[:_FINALISTS]
        return np.tensordot(softmax(scores[rows]).astype(np.float32), self.masks[rows], 1)

    def best(self, scores: np.ndarray) -> Region:
        """Return the shape whose expected IoU with the object is highest."""
        rows = np.argsort(-scores)[:_FINALISTS]
        masks = self.masks[rows].reshape(len(rows), -1).astype(np.float32)
        shared = (masks * np.tile(self.rays.areas, RAYS)) @ masks.T
        areas = np.maximum(shared.diagonal(), 1)
        expected = (shared / (areas + areas[:, None] - shared)) @ softmax(scores[rows])
        row = rows[(expected * (1 + _FINER_BY * (rows < len(self._offered)))).argmax()]
        if row < len(self._offered):
            offer, index = self._offered[row]
            return offer.region(index)
        return self.rays.region(self.ends[row])
