"""This module tells what a pixel's position among the seeds says about it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError
from topotrace.evidence.log_ratio import by_mixtures, thinned
from topotrace.evidence.mixtures import Mixture
from topotrace.imaging.filters import blur
from topotrace.methods.topocut.interactive.colours import learn_colours, saturate
from topotrace.methods.topocut.interactive.distances import barrier_distance, geodesic_distance
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.topology.distance import signed_distance

_MAX_OUTLINE_PRIOR = 2  # nats, reached two bands away from a given outline

# These numbers serve a box or a lasso that has no stroke in it.
_BOX_WIDTH_IN_SIGMAS = 5  # of the blur that rounds it
_CENTRALITY_IN_PRIOR = 0.1  # nats
_CENTRALITY_IN_GUESS = 0.8
_GUESS_THRESHOLD = -0.1
_BARRIER_BLUR = 0.5  # pixels
_WALLED_PERCENTILE = 90  # of the barriers in the box; one so high counts in full
_NOVEL_PERCENTILE = 15  # of the surroundings' log densities; a rarer colour is new
_NOVELTY_RANGE = 2  # nats below that, at which it counts in full
_NOVELTY_BLUR = 1.5  # pixels
_NOVELTY_WEIGHT = 0.5
_SLIVER_WIDTH = 5  # pixels
_MIN_WIDE_SHARE = 0.3  # of the background seeds; if less is wide, the slivers count too

# These numbers serve strokes.
_STRAIGHT_WEIGHT = 2  # nats, for nearness in a straight line
_STRAIGHT_WEIGHT_IF_ALL_SEEDED = 3  # nats more, in proportion to the share of seeded pixels
_GEODESIC_WEIGHT = 2  # nats, for nearness along paths that avoid edges
_GEODESIC_BLUR = 0.7  # pixels
_CONTRAST_WEIGHT = 4.0  # pixels of path for each percent of change
_COLOUR_IN_GUESS = 0.3


class FirstGuess(NamedTuple):
    """The first guess is what the seeds suggest before any cut."""

    prior: np.ndarray  # a log ratio from position alone
    mask: np.ndarray


def guess_object(values: np.ndarray, seeds: Seeds) -> FirstGuess:
    """Guess the object from an outline, else from strokes, else from a box."""
    if seeds.start is not None:
        depth = signed_distance(seeds.start) / seeds.band
        return FirstGuess(np.clip(depth, -_MAX_OUTLINE_PRIOR, _MAX_OUTLINE_PRIOR), seeds.start)
    outside = seeds.outside | seeds.holes | seeds.taken
    if seeds.inside.any():
        return _guess_from_strokes(values, seeds, outside)
    return _guess_from_box(values, outside)


def _guess_from_box(values: np.ndarray, outside: np.ndarray) -> FirstGuess:
    if outside.all():
        raise TopoTraceError("Everything is marked as background; there is nothing to cut.")
    middle = _centrality(~outside)
    unlike = _unlike_surroundings(values, without_slivers(outside), ~outside)
    score = _CENTRALITY_IN_GUESS * middle + unlike
    return FirstGuess(_CENTRALITY_IN_PRIOR * middle, (score > _GUESS_THRESHOLD) & ~outside)


def _guess_from_strokes(values: np.ndarray, seeds: Seeds, outside: np.ndarray) -> FirstGuess:
    if not seeds.outside.any():  # the frame stands in for a background stroke
        outside = outside.copy()
        outside[[0, -1]] = True
        outside[:, [0, -1]] = True
    guide = seeds.inside
    if ndi.label(seeds.holes)[1] == 1:  # a stroke on part of a ring speaks for the way round
        radius = ndi.distance_transform_edt(~seeds.holes)
        guide = guide | ((abs(radius - np.median(radius[seeds.inside])) < 1) & ~outside)
    straight = _relative_nearness(values, guide, outside, contrast_weight=0.0)
    geodesic = geodesic_nearness(values, guide, outside)
    # The more is seeded, the more its position says about the rest.
    seeded_share = (seeds.inside | outside).mean()
    straight_weight = _STRAIGHT_WEIGHT + _STRAIGHT_WEIGHT_IF_ALL_SEEDED * seeded_share
    prior = straight_weight * straight + _GEODESIC_WEIGHT * geodesic
    background = outside & ~seeds.inside & ~seeds.taken
    log_ratio = learn_colours(by_mixtures, values, seeds.inside, background)
    like_strokes = saturate(log_ratio(values.reshape(prior.size, -1))).reshape(prior.shape)
    return FirstGuess(prior, seeds.inside | (prior + _COLOUR_IN_GUESS * like_strokes > 0))


def without_slivers(outside: np.ndarray) -> np.ndarray:
    """Return the background seeds that are safe to learn from.

    A sliver along the frame may well cut through the object.
    """
    wide = ndi.maximum_filter(
        ndi.minimum_filter(outside, _SLIVER_WIDTH, mode="constant"), _SLIVER_WIDTH
    )
    return wide if wide.sum() > _MIN_WIDE_SHARE * outside.sum() else outside


def geodesic_nearness(values: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Score each pixel from -1 on `outside` to 1 on `inside`, along paths that avoid edges."""
    return _relative_nearness(blur(values, _GEODESIC_BLUR), inside, outside, _CONTRAST_WEIGHT)


def _relative_nearness(
    values: np.ndarray, inside: np.ndarray, outside: np.ndarray, contrast_weight: float
) -> np.ndarray:
    """Score each pixel from -1 on the background's seeds to 1 on the object's.

    A path is longer by `contrast_weight` for each unit that the values change along it.
    """
    near, far = (geodesic_distance(values, seeds, contrast_weight) for seeds in (inside, outside))
    return (far - near) / (far + near + 1e-6)


def _centrality(enclosed: np.ndarray) -> np.ndarray:
    """Score a box or a lasso from 1 in its rounded middle to below 0 at its rim and corners."""
    (window,) = ndi.find_objects(enclosed.astype(np.uint8))
    spread = [(span.stop - span.start) / _BOX_WIDTH_IN_SIGMAS for span in window]
    blurred = ndi.gaussian_filter(
        enclosed.astype(np.float32), spread, mode="constant", truncate=_BOX_WIDTH_IN_SIGMAS / 2
    )
    return 2 * blurred / blurred.max() - 1


def _unlike_surroundings(
    values: np.ndarray, around: np.ndarray, enclosed: np.ndarray
) -> np.ndarray:
    """Score a pixel above 0 if edges part it from the seeds `around`, or they lack its colour.

    If the whole box were the first guess, the object would learn the background's colours.
    """
    wall = barrier_distance(blur(values, _BARRIER_BLUR), around)
    walled = np.clip(
        2 * wall / (np.percentile(wall[enclosed], _WALLED_PERCENTILE) + 1e-6) - 1, -1, 1
    )
    familiar = Mixture.fit(thinned(values[around])).log_density(values.reshape(wall.size, -1))
    familiar = familiar.reshape(wall.shape)
    threshold = np.percentile(familiar[around], _NOVEL_PERCENTILE)
    novel = np.clip((threshold - familiar) / _NOVELTY_RANGE, -1, 1)
    return walled + _NOVELTY_WEIGHT * blur(novel, _NOVELTY_BLUR)
