"""This module decides which pixels a corrective stroke changes, in a plane or a volume.

A click is a short stroke. The stroke's *side* is the object for an object stroke, and the
background for a background stroke. That side can only grow, and only near the stroke, so a
correction never undoes good work elsewhere. People mark the middle of an error, so the stroke's
*gap* to its side tells the error's size, and is the unit of distance here.

Each pixel gets features of position, colour and geodesic distance [1]_. Their weighted sum is the
log odds that it is wrong, and a graph cut [2]_ of those chooses the pixels that change.

References
----------
.. [1] B. L. Price, B. Morse and S. Cohen, "Geodesic graph cut for interactive image
   segmentation", CVPR 2010, 3161-3168.
.. [2] Y. Boykov and M.-P. Jolly, "Interactive graph cuts for optimal boundary and region
   segmentation of objects in N-D images", ICCV 2001, volume 1, 105-112.
"""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from topotrace.generators import run_to_end
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.interactive.colours import SMOOTHNESS, edge_weights
from topotrace.methods.topocut.interactive.distances import geodesic_distance
from topotrace.methods.topocut.interactive.volume import voxel_weights
from topotrace.methods.topocut.solver import Solution, solve
from topotrace.parameters import TopologySettings

Features = dict[str, np.ndarray]  # each has a value for every pixel, or for every shape

WORKING_PIXELS = 14_000  # a larger neighbourhood in a plane is shrunk to about so many
_SURELY_RIGHT = 2.5  # gaps from the old outline
_MIN_COLOUR_SHARE = 0.01
_CONTRAST_WEIGHT = 1.0  # working pixels of path, for each percent of change
_COLOUR_BLUR = 1.0  # working pixels
_ANY_TOPOLOGY = TopologySettings(components=None)


@dataclass(frozen=True)
class Neighbourhood:
    """The part of an image that a stroke may change. All maps are on one working grid."""

    values: np.ndarray  # with channels last
    colours: np.ndarray  # each pixel's entry in a palette
    stroke: np.ndarray
    sample: np.ndarray  # the pixels round the stroke that show what the error looks like
    opposed: np.ndarray  # the pixels that are known to be right, and not on the stroke's side
    barred: np.ndarray  # further pixels that cannot change
    to_stroke: np.ndarray  # in gaps
    to_side: np.ndarray  # in gaps; it is 0 or less on the side itself
    gap: float  # in working pixels
    spacing: tuple[float, ...] = (1.0, 1.0)  # in units of a pixel's shortest side

    @property
    def may_change(self) -> np.ndarray:
        return (self.to_side > 0) & ~self.barred & ~self.opposed

    @cached_property
    def path(self) -> np.ndarray:
        """The length of the shortest path from the sample. In a plane it heeds the edges."""
        return self._path_from(self.sample)

    def features(self) -> Features:
        """Measure what speaks for changing each pixel."""
        nearer = np.zeros_like(self.path)
        if (right := self.opposed | (self.to_side > _SURELY_RIGHT)).any():
            other = self._path_from(right)
            nearer = (other - self.path) / (other + self.path + 1)
        farther = (self.to_side > 0) & (self.to_stroke > 1)
        return {
            "any": np.ones_like(nearer),
            "within_1": np.exp(-(self.to_stroke**2)),
            "colour_of_stroke": self.colour_log_ratio(self.sample, farther),
            "nearer_by_path": nearer,
        }

    def colour_log_ratio(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return how much commoner each pixel's colour is under one map of weights than another."""
        counts = [np.bincount(self.colours.ravel(), each.ravel()) for each in (one, other)]
        first, second = (each / max(each.sum(), 1) + _MIN_COLOUR_SHARE for each in counts)
        log_ratio = np.log(first / second, dtype=np.float32)[self.colours]
        return ndi.gaussian_filter(log_ratio, np.divide(_COLOUR_BLUR, self.spacing))

    def trusted(self, votes: np.ndarray) -> np.ndarray:
        """Scale a model's votes for the stroke's side, from -1 to 1, by its vote at the stroke.

        A model that is wrong there has nothing to say of this error.
        """
        return votes * max(votes[self.sample].mean(), 0)

    def cut(self, log_odds: np.ndarray, smoothness: float, flow: Flow | None = None) -> np.ndarray:
        """Return the stroke's side as it has grown, given each pixel's log odds of being wrong."""
        settled = np.where(self.to_side <= 0, np.int8(1), -np.int8(1) * self.barred)
        settled[self.opposed] = -1
        settled[self.stroke] = 1
        return plain_cut(log_odds, self.values, settled, smoothness, self.spacing, flow)

    def _path_from(self, seeds: np.ndarray) -> np.ndarray:
        if seeds.ndim == 3:
            return ndi.distance_transform_edt(~seeds, self.spacing).astype(np.float32)
        return geodesic_distance(self.values, seeds, _CONTRAST_WEIGHT)


def weighted_sum(features: Features, weights: Mapping[str, float]) -> np.ndarray:
    """Add up the features that have a weight."""
    return np.asarray(sum(weights[name] * features[name] for name in weights if name in features))


def plain_cut(
    log_odds: np.ndarray,
    values: np.ndarray,
    settled: np.ndarray,
    smoothness: float,
    spacing: tuple[float, ...],
    flow: Flow | None,
) -> np.ndarray:
    """Cut the pixels at which `settled` is 0. `smoothness` is in nats, for a pair in a plane."""
    if log_odds.ndim == 3:
        weights, neighbours = voxel_weights(values, smoothness / SMOOTHNESS, spacing), None
    else:
        weights, neighbours = edge_weights(values, smoothness), 8
    iterations = solve(
        -log_odds, weights, _ANY_TOPOLOGY, settled=settled, neighbours=neighbours, flow=flow
    )
    return run_to_end(iterations).mask


def connected_to(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Return the seeds, with the pieces of a mask that join them."""
    pieces, _ = ndi.label(mask | seeds)
    return np.isin(pieces, pieces[seeds], kind="table")


def nearest_valid(
    mask: np.ndarray,
    topology: TopologySettings,
    seeds: np.ndarray,
    *,
    cost: np.ndarray | float = 1.0,
    hole_seeds: np.ndarray | None = None,
    flow: Flow | None = None,
) -> Generator[np.ndarray, None, Solution]:
    """Give a corrected mask its topology, at a low total `cost` of the pixels that change."""
    side = np.where(mask, np.int8(1), np.int8(-1))
    return solve(
        -cost * side, 0.0, topology, seeds=seeds, hole_seeds=hole_seeds, settled=side, flow=flow
    )
