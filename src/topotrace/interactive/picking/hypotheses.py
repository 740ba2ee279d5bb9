"""This module gathers the shapes that a click may mean, with their features."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from topotrace.curves.region import Region
from topotrace.interactive.picking.loops import find_loops
from topotrace.interactive.picking.rays import DIRECTIONS, RAYS, Rays, leading_run, radius_at
from topotrace.interactive.picking.shape_features import (
    colour_features,
    edge_features,
    evidence_features,
    shape_features,
)
from topotrace.interactive.picking.sources import ShapeSource
from topotrace.methods.topocut.interactive.neighbourhood import Features

_TOP_K = 48
_SOURCE_BONUS = (
    0.04  # of IoU; a source's outline follows the pixels more closely than rays can tell
)
_SAME_OBJECT = 0.8  # IoU; the network's outlines are coarse, so from here on the edges decide
_SIZE_SPREAD = 0.7  # of the logarithm of the areas of one image's objects
# A loop is made to lie round the click and on edges, so these say other things of a source's shape.
_INTERACTION_FEATURES = (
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


class Hypotheses:
    """The shapes round the centre of some rays: those of the sources, and then loops."""

    def __init__(
        self, rays: Rays, sources: Sequence[ShapeSource], bias: np.ndarray | None = None
    ) -> None:
        self.rays = rays
        sets = [source.shapes_at(rays) for source in sources]
        self._offered = [(shapes, i) for shapes in sets for i in range(len(shapes.masks))]
        offered = np.vstack([shapes.masks for shapes in sets])
        loops, is_oval = find_loops(rays, bias)
        free = offered & rays.free
        self.masks = np.vstack([free, rays.masks(loops)])
        self.ends = np.vstack([np.maximum(leading_run(free), 1), loops])
        loop_areas = np.pi * (radius_at(np.arange(rays.length + 1)) ** 2)[loops].mean(axis=1)
        free_areas = np.maximum(free.sum(axis=1) @ rays.areas, 1)
        self.areas = np.append(free_areas, loop_areas)
        self.features = (
            shape_features(rays, self.ends, self.areas)
            | edge_features(rays, self.ends)
            | colour_features(rays, self.ends)
            | evidence_features(rays, self.ends, self.areas)
        )
        self._add_features({"oval": is_oval}, len(offered))
        for name in _INTERACTION_FEATURES:
            self._add_features({f"{name}_if_offered": self.features[name][: len(offered)]}, 0)
        start = 0
        for shapes in sets:
            self._add_features(shapes.features, start)
            start += len(shapes.masks)
            if (chances := shapes.features.get("chance")) is not None:
                self.features["like_evidence"] = self._likeness_to(shapes.masks, chances)

    def _likeness_to(self, masks: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Measure from 0 to 1 how nearly each shape is a likely one of these masks."""
        alike = np.minimum(self.ious_with(masks & self.rays.free) / _SAME_OBJECT, 1)
        return (alike * chances).max(axis=1, initial=0) ** 2

    def ious_with(self, masks: np.ndarray) -> np.ndarray:
        """Return the IoU of each shape with each of some masks on the same rays."""
        weighted = masks * self.rays.areas
        shared = np.tensordot(self.masks.astype(np.float32), weighted, axes=((1, 2), (1, 2)))
        return shared / np.maximum(self.areas[:, None] + weighted.sum(axis=(1, 2)) - shared, 1)

    def _add_features(self, features: Features, start: int) -> None:
        """Note features that only the shapes from `start` on have. They are 0 for the others."""
        for name, values in features.items():
            column = self.features.setdefault(name, np.zeros(len(self.ends)))
            column[start : start + len(values)] = values

    @property
    def outlines(self) -> np.ndarray:
        """The (shapes, rays, 2) points at which the rays first leave each shape."""
        radii = radius_at(np.arange(self.rays.length + 1))[self.ends]
        return self.rays.centre + radii[..., None] * DIRECTIONS

    def size_features(self, typical_area: float | None) -> Features:
        """Measure how unlike the accepted objects the shapes are in size."""
        if not typical_area:
            return {}
        return {"odd_size": np.log1p((np.log(self.areas / typical_area) / _SIZE_SPREAD) ** 2)}

    def probability_inside(self, scores: np.ndarray) -> np.ndarray:
        """Return each sample's probability of being in the object."""
        rows = np.argsort(-scores)[:_TOP_K]
        return np.tensordot(softmax(scores[rows]).astype(np.float32), self.masks[rows], 1)

    def best(self, scores: np.ndarray) -> Region:
        """Return the shape whose expected IoU with the object is highest."""
        rows = np.argsort(-scores)[:_TOP_K]
        masks = self.masks[rows].reshape(len(rows), -1).astype(np.float32)
        shared = (masks * np.tile(self.rays.areas, RAYS)) @ masks.T
        areas = np.maximum(shared.diagonal(), 1)
        expected = (shared / (areas + areas[:, None] - shared)) @ softmax(scores[rows])
        row = rows[(expected * (1 + _SOURCE_BONUS * (rows < len(self._offered)))).argmax()]
        if row < len(self._offered):
            shapes, index = self._offered[row]
            return shapes.region(index)
        return self.rays.region(self.ends[row])
