"""The network's targets for an example, and each pixel's weight in the loss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from skimage import measure, morphology

from topotrace.evidence.network_layers import DEPTH, FILLED, INSIDE, MAPS
from topotrace.learning.examples import Example

WEIGHT, UNKNOWN, RADIUS, INSTANCE = range(MAPS, MAPS + 4)  # the planes that follow the maps
TARGET_PLANES = MAPS + 4

_MIN_HOLE = 0.05  # as a share of the filled object; a smaller one is a slip of the pen
_KNOWN_BAND = 2.0  # working pixels round an object of a partly outlined image
_BORDER_REACH = 2.0  # working pixels
_BORDER_WEIGHT = 3.0  # where two objects are that near


class Piece(NamedTuple):
    """A connected object, within a box that has a margin of one pixel where the image has."""

    box: tuple[slice, ...]
    mask: np.ndarray
    filled: np.ndarray

    @property
    def is_ring(self) -> bool:
        return bool(self.mask.sum() < (1 - _MIN_HOLE) * self.filled.sum())

    def depths(self) -> np.ndarray:
        """Return the distances from the filled object's outline, of which the frame is no part."""
        if self.filled.all():
            return np.full(self.filled.shape, min(self.filled.shape) / 2)
        return ndi.distance_transform_edt(self.filled)


def pieces_of(labels: np.ndarray) -> Iterator[Piece]:
    """Yield each connected piece of each label."""
    numbered = measure.label(labels)
    for number, tight in enumerate(ndi.find_objects(numbered), 1):
        box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in tight)
        mask = numbered[box] == number
        yield Piece(box, mask, ndi.binary_fill_holes(mask))


def target_planes(example: Example, factor: int, pixel: float, rings: bool) -> np.ndarray:
    """Return (h, w, TARGET_PLANES) for the shrunk example, where a working pixel is `pixel` wide.

    If the objects are `rings`, one without a hole is taken to be broken or cut by the frame.
    """
    labels = example.shrunk_labels(factor)
    targets = np.zeros((*labels.shape, TARGET_PLANES), np.float32)
    instances = np.zeros(labels.shape, np.int32)
    # What lies in another object's hole is drawn last.
    pieces = sorted(pieces_of(labels), key=lambda piece: -piece.filled.sum())
    for number, piece in enumerate(pieces, 1):
        if rings and not piece.is_ring:
            piece = piece._replace(filled=morphology.convex_hull_image(piece.mask))
        own = piece.mask | (piece.filled & (labels[piece.box] == 0))
        depths = _with_one_maximum(piece.depths())
        targets[piece.box][own, DEPTH] = depths[own] / depths.max()
        targets[piece.box][own, RADIUS] = depths.max()
        instances[piece.box][own] = number
    targets[..., INSIDE] = labels > 0
    targets[..., FILLED] = instances > 0
    targets[..., INSTANCE] = instances

    weights = np.where(_between_objects(instances, _BORDER_REACH * pixel), _BORDER_WEIGHT, 1)
    known = np.ones(labels.shape, bool)
    if example.partial:
        band = morphology.disk(max(round(_KNOWN_BAND * pixel), 1))
        known = ndi.binary_dilation(instances > 0, band) | example.shrunk_rejected(factor)
    valid = example.image.valid_blocks(factor)
    targets[..., WEIGHT] = weights * (known & valid)
    targets[..., UNKNOWN] = ~known & valid
    return targets


def _with_one_maximum(depths: np.ndarray) -> np.ndarray:
    """Level each lesser lobe to the neck that joins it, so that a maximum means an object."""
    return morphology.reconstruction(np.where(depths == depths.max(), depths, 0), depths)


def _between_objects(instances: np.ndarray, reach: float) -> np.ndarray:
    """Mark the pixels that have two different objects within reach."""
    window = 2 * max(round(reach), 1) + 1
    lowest = ndi.minimum_filter(np.where(instances > 0, instances, instances.max() + 1), window)
    return ndi.maximum_filter(instances, window) > lowest
