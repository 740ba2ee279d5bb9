"""Complete evidence from a source that only classifies pixels.

The classified pixels are parted into objects by a watershed of their distance transform, and each
object gets the depth that a network would have been trained to give it.

References
----------
.. [1] L. Vincent, "Morphological grayscale reconstruction in image analysis: applications and
       efficient algorithms", IEEE Transactions on Image Processing, 1993.
"""

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit
from skimage import measure, morphology, segmentation

from topotrace.evidence.evidence import TRUSTED_QUALITY, Evidence, ObjectPrior
from topotrace.imaging.filters import blur, depths
from topotrace.imaging.grid import Grid

_FOUR_CONNECTED = ndi.generate_binary_structure(2, 1)
_HOLE_LOG_ODDS = 3.0  # of being in the filled object
_MIN_HOLE_SOLIDITY = 0.8  # a more concave hole is the space between objects that touch
_MAX_PINHOLE = 10  # cells; so small a hole has no shape to judge it by
_NECK_DEPTH = 0.85  # two summits are two objects if the pass is under this share of the lower
_MIN_PART_SHARE = 0.4  # of a typical area; a smaller part stays with its neighbour
_MIN_HALF_WIDTH = 0.5  # in thicknesses; a narrower object is less plausible
_FULL_CERTAINTY = 0.75  # the mean probability from which an object loses no plausibility
_MIN_LUMEN_SHARE = 0.05
_WITHOUT_LUMEN = 0.3  # the plausibility that is left to a solid object among rings
_MIDDLE = 0.25  # as a share of the image's side, from its centre
_SIDE_PENALTY = 4.0


def complete_evidence(
    grid: Grid, inside: np.ndarray, prior: ObjectPrior, cores: np.ndarray | None = None
) -> Evidence:
    """Derive the other maps from the log odds of being inside an object.

    `cores` are the log odds of being well inside one, and help to part objects that touch.
    """
    inside = np.ascontiguousarray(inside, np.float32)
    thickness = prior.thickness / grid.spacing
    mask = _with_holes_filled(inside > 0, prior, thickness)
    objects = _separate(mask, prior, cores, _MIN_PART_SHARE * prior.area / grid.spacing**2)
    distance = depths(mask & ~_touching(objects)) + mask / 2
    distance = np.minimum(distance, max(mask.shape), dtype=np.float32)

    half_width = np.zeros(objects.max() + 1, np.float32)
    np.maximum.at(half_width, objects.ravel(), distance.ravel())
    filled = np.where(mask & (inside <= 0), np.float32(_HOLE_LOG_ODDS), inside)
    plausibility = _plausibility(objects, inside, filled, prior)
    plausibility *= np.minimum(half_width / (_MIN_HALF_WIDTH * thickness), 1)

    share = distance / np.maximum(half_width, 1)[objects]
    summits = np.where(distance == half_width[objects], share, 0)
    # Lesser lobes are levelled to their necks, so that each object is one basin.
    level = morphology.reconstruction(summits, share)
    depth = np.where(_touching(objects), 0, level * plausibility[objects]).astype(np.float32)
    # Pixels alone cannot vouch for a whole object, so the quality stays short of being trusted.
    quality = np.minimum(plausibility[objects], expit(abs(filled))) * TRUSTED_QUALITY / 2
    return Evidence(grid, inside, filled, depth, quality.astype(np.float32))


def _with_holes_filled(mask: np.ndarray, prior: ObjectPrior, thickness: float) -> np.ndarray:
    filled = mask | _holes(mask, only_convex=prior.convex and not prior.alone)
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
    is_hole[[0, *gaps[[0, -1]].ravel(), *gaps[:, [0, -1]].ravel()]] = False
    if only_convex:
        has_shape = is_hole & (np.bincount(gaps.ravel()) > _MAX_PINHOLE)
        for hole in measure.regionprops(gaps * has_shape[gaps]):
            is_hole[hole.label] = hole.solidity >= _MIN_HOLE_SOLIDITY
    return is_hole[gaps]


def _separate(
    mask: np.ndarray, prior: ObjectPrior, cores: np.ndarray | None, min_part: float
) -> np.ndarray:
    """Label the objects of a mask. Convex ones part at necks, and any between their cores."""
    use_cores = cores is not None and prior.holes == 0  # a rim round a hole parts nothing
    if prior.alone or not (prior.convex or use_cores) or mask.all() or not mask.any():
        return ndi.label(mask)[0]
    heights = blur(depths(mask), 1) if prior.convex else np.ones(mask.shape, np.float32)
    if cores is not None and use_cores:
        heights = np.sqrt(heights) * (1 + expit(cores))  # beside cores, necks count for less
    heights = heights * mask
    domes = morphology.reconstruction(_NECK_DEPTH * heights, heights, footprint=_FOUR_CONNECTED)
    markers = ndi.label(morphology.local_maxima(domes, connectivity=1) & mask)[0]
    parts = segmentation.watershed(-heights, markers, mask=mask)
    is_large = np.bincount(parts.ravel()) >= min_part
    objects = segmentation.watershed(-heights, parts * is_large[parts], mask=mask)
    small, _ = ndi.label(mask & (objects == 0))  # the pieces that have no large part
    return np.where(small > 0, small + objects.max(), objects)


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
        has_lumen[np.append(objects[[0, -1]], objects[:, [0, -1]])] = True
        plausibility[~has_lumen] *= _WITHOUT_LUMEN
    if prior.alone:
        # What lies at a photograph's side, as a marker does, is not what it was taken of.
        rows, columns = (means(each) for each in np.indices(objects.shape))
        off_centre = np.hypot(rows / objects.shape[0] - 0.5, columns / objects.shape[1] - 0.5)
        plausibility *= np.exp(-_SIDE_PENALTY * np.maximum(off_centre - _MIDDLE, 0))
    return plausibility
