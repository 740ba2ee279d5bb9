"""Evidence from a source that only classifies pixels.

Another tool's answers first become log odds of being inside, which is all that a cut reads. To find
objects, the pixels are parted by a watershed of their distance transform, and each object gets the
depth that a network would have been trained to give it.

References
----------
.. [1] L. Vincent, "Morphological grayscale reconstruction in image analysis: applications and
       efficient algorithms", IEEE Transactions on Image Processing, 1993.
"""

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit, logit
from skimage import measure, morphology, segmentation

from topotrace.evidence.evidence import TRUSTED_QUALITY, Evidence, ObjectPrior
from topotrace.imaging.filters import blur, depths
from topotrace.imaging.grid import Grid

WIDEST_RIM = 3.0  # in cells; a core begins at most so far within its object
CLEAR_LOGIT = 2.0  # from which a promptable network is sure of a pixel

_PROBABILITY_RANGE = (0.02, 0.98)
_MAX_NATS = 8.0  # for a pixel, which is as much as its colour can count

_FOUR_CONNECTED = ndi.generate_binary_structure(2, 1)
_HOLE_LOG_ODDS = 3.0  # of being in the filled object
_MIN_HOLE_SOLIDITY = 0.8  # a more concave hole is the space between objects that touch
_MAX_PINHOLE = 10  # cells; so small a hole has no shape to judge it by
_NECK_DEPTH = 0.85  # two summits are two objects if the pass is under this share of the lower
_CORE_NECK_DEPTH = 0.7  # the same within cores, whose edges are rougher
_CORE_LOG_ODDS = 1.0  # from which a pixel is in a core
_MIN_PART_SHARE = 0.4  # of a typical area; a smaller part stays with its neighbour
_TILT = 0.2  # the share of its depth that an object's furthest end loses
_MIN_HALF_WIDTH = 0.5  # in thicknesses; a narrower object is less plausible
_FULL_CERTAINTY = 0.75  # the mean probability from which an object loses no plausibility
_MIN_LUMEN_SHARE = 0.05
_WITHOUT_LUMEN = 0.3  # the plausibility that is left to a solid object among rings
_MIDDLE = 0.25  # as a share of the image's side, from its centre
_SIDE_PENALTY = 4.0


def inside_from_probability(probability: np.ndarray) -> np.ndarray:
    """Turn probabilities into log odds, bounded since other tools are surer than they should be."""
    return logit(np.clip(probability, *_PROBABILITY_RANGE))


def inside_from_logits(logits: np.ndarray, trust: float) -> np.ndarray:
    """Turn SAM's logits into bounded log odds, which count by a `trust` from 0 to 1."""
    return np.float32(_MAX_NATS * trust) * np.tanh(logits / CLEAR_LOGIT)


def complete_evidence(
    grid: Grid, inside: np.ndarray, prior: ObjectPrior, cores: np.ndarray | None = None
) -> Evidence:
    """Derive the other maps from the log odds of being inside an object.

    `cores` are the log odds of being well inside one, and help to part objects that touch.
    """
    inside = np.ascontiguousarray(inside, np.float32)
    thickness = prior.thickness / grid.spacing
    mask = _with_holes_filled(inside > 0, prior, thickness)
    if cores is not None and prior.holes is None:
        cores = _with_lumens(cores, inside > 0)
    objects = _separate(mask, prior, cores, _MIN_PART_SHARE * prior.area / grid.spacing**2)
    distance = depths(mask & ~_touching(objects)) + mask / 2
    distance = np.minimum(distance, max(mask.shape), dtype=np.float32)

    half_width = np.zeros(objects.max() + 1, np.float32)
    np.maximum.at(half_width, objects.ravel(), distance.ravel())
    filled = np.where(mask & (inside <= 0), np.float32(_HOLE_LOG_ODDS), inside)
    plausibility = _plausibility(objects, inside, filled, prior)
    plausibility *= np.minimum(half_width / (_MIN_HALF_WIDTH * thickness), 1)

    share = distance / np.maximum(half_width, 1)[objects]
    level = _one_basin_each(share, objects, mask & (distance == half_width[objects]))
    depth = np.where(_touching(objects), 0, level * plausibility[objects]).astype(np.float32)
    # Pixels alone cannot vouch for a whole object, so the quality stays short of being trusted.
    quality = np.minimum(plausibility[objects], expit(abs(filled))) * TRUSTED_QUALITY / 2
    return Evidence(grid, inside, filled, depth, quality.astype(np.float32))


def _with_holes_filled(mask: np.ndarray, prior: ObjectPrior, thickness: float) -> np.ndarray:
    filled = mask | _holes(mask, only_convex=not prior.alone and (prior.convex or not prior.rings))
    if prior.rings:  # a lumen is also what a wall encloses once its gaps are bridged
        reach = max(thickness, 1)
        lumens = _holes(depths(~mask) <= reach, only_convex=not prior.alone)
        if lumens.any():
            filled |= depths(~lumens) <= reach + 1
            filled |= _holes(filled, only_convex=not prior.alone)
    return filled


def _holes(mask: np.ndarray, *, only_convex: bool) -> np.ndarray:
    """Return the background that the mask encloses."""
    gaps, count = ndi.label(~mask, np.ones((3, 3)))
    is_hole = np.ones(count + 1, bool)
    is_hole[0] = is_hole[_along_frame(gaps)] = False
    if only_convex:
        has_shape = is_hole & (np.bincount(gaps.ravel()) > _MAX_PINHOLE)
        for hole in measure.regionprops(gaps * has_shape[gaps]):
            is_hole[hole.label] = hole.solidity >= _MIN_HOLE_SOLIDITY
    return is_hole[gaps]


def _with_lumens(cores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Count each lumen and its rim as core, so that the arcs of its wall are one object."""
    lumens = ndi.binary_opening(_holes(mask, only_convex=True), np.ones((3, 3)))  # no pinholes
    if not lumens.any():
        return cores
    return np.where(depths(~lumens) <= WIDEST_RIM + 1, np.maximum(cores, _HOLE_LOG_ODDS), cores)


def _separate(
    mask: np.ndarray, prior: ObjectPrior, cores: np.ndarray | None, min_part: float
) -> np.ndarray:
    """Label the objects of a mask. Any part between their cores, and convex ones at necks too."""
    if prior.alone or mask.all() or not mask.any():
        return ndi.label(mask)[0]
    if cores is not None and not prior.rings:  # a thin wall's core breaks too easily
        # Packed objects leave no necks in the mask, so the depth is measured in their cores.
        is_core = mask & (cores > _CORE_LOG_ODDS)
        is_core |= mask & _holes(is_core, only_convex=True)
        depth = depths(is_core) if prior.convex else np.zeros(mask.shape, np.float32)
        heights = (blur((depth + WIDEST_RIM) * is_core, 1) + expit(cores)) * mask
        return _watershed(heights, mask, _summits(heights, _CORE_NECK_DEPTH) & is_core, min_part)
    if not prior.convex:
        return ndi.label(mask)[0]
    heights = blur(depths(mask), 1) * mask
    return _watershed(heights, mask, _summits(heights, _NECK_DEPTH) & mask, min_part)


def _summits(heights: np.ndarray, neck_depth: float) -> np.ndarray:
    """Mark the summits from which every way to a higher one falls below this share of them."""
    domes = morphology.reconstruction(neck_depth * heights, heights, footprint=_FOUR_CONNECTED)
    return morphology.local_maxima(domes, connectivity=1)


def _watershed(
    heights: np.ndarray, mask: np.ndarray, summits: np.ndarray, min_part: float
) -> np.ndarray:
    """Share a mask among those summits whose parts of it are large enough."""
    parts = segmentation.watershed(-heights, ndi.label(summits)[0], mask=mask)
    areas = np.bincount(parts.ravel())
    areas[_along_frame(parts)] *= 2  # as much again may lie beyond it
    objects = segmentation.watershed(-heights, parts * (areas >= min_part)[parts], mask=mask)
    small, _ = ndi.label(mask & (objects == 0))  # the pieces that have no large part
    return np.where(small > 0, small + objects.max(), objects)


def _one_basin_each(depth: np.ndarray, objects: np.ndarray, is_deepest: np.ndarray) -> np.ndarray:
    """Lower a depth until it falls all the way from a single summit in each object.

    A long object's ridge is level, and each ripple on it would be taken for an object. So the
    depth is tilted away from the summit, and lesser lobes are then levelled to their necks.
    """
    within = objects > 0
    labels, places = objects[within], np.argwhere(within)
    summits = np.zeros((objects.max() + 1, 2), int)
    found, first = np.unique(objects[is_deepest], return_index=True)
    summits[found] = np.argwhere(is_deepest)[first]
    distances = np.linalg.norm(places - summits[labels], axis=1)
    furthest = np.ones(len(summits))
    np.maximum.at(furthest, labels, distances)
    tilted, seeds = np.zeros_like(depth), np.zeros_like(depth)
    tilted[within] = depth[within] * (1 - _TILT * distances / furthest[labels])
    seeds[within] = tilted[within] * (distances == 0)
    return morphology.reconstruction(seeds, tilted)


def _along_frame(labels: np.ndarray) -> np.ndarray:
    return np.append(labels[[0, -1]], labels[:, [0, -1]])


def _touching(objects: np.ndarray) -> np.ndarray:
    """Mark the pixels that lie beside another object."""
    highest = ndi.maximum_filter(objects, 3)
    lowest = ndi.minimum_filter(np.where(objects > 0, objects, highest.max() + 1), 3)
    return (objects > 0) & (lowest < highest)


def _plausibility(
    objects: np.ndarray, inside: np.ndarray, filled: np.ndarray, prior: ObjectPrior
) -> np.ndarray:
    """Return for each label, from 0 to 1, how far its pixels and its place speak for it."""
    labels = objects.ravel()
    areas = np.maximum(np.bincount(labels), 1)

    def means(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels, values.ravel()) / areas

    plausibility = np.clip((means(expit(filled)) - 0.5) / (_FULL_CERTAINTY - 0.5), 0, 1)
    plausibility[0] = 0
    if prior.rings:  # a ring has a lumen, unless the frame cuts it
        has_lumen = means(inside <= 0) >= _MIN_LUMEN_SHARE
        has_lumen[_along_frame(objects)] = True
        plausibility[~has_lumen] *= _WITHOUT_LUMEN
    if prior.alone:
        # What lies at a photograph's side, as a marker does, is not what it was taken of.
        rows, columns = map(means, np.indices(objects.shape, float))
        off_centre = np.hypot(rows / objects.shape[0] - 0.5, columns / objects.shape[1] - 0.5)
        plausibility *= np.exp(-_SIDE_PENALTY * np.maximum(off_centre - _MIDDLE, 0))
    return plausibility
