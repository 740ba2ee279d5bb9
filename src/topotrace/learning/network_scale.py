"""Choosing from the examples how the network looks at an image."""

from collections.abc import Sequence

import numpy as np

from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork, starting_weights
from topotrace.evidence.generalist.layers import STRIDE
from topotrace.learning.examples import Example
from topotrace.learning.network_targets import Piece, pieces_of
from topotrace.models.model import Model

# In cells:
_RADIUS = 13.0  # of a typical object, with its holes filled
_MIN_RADIUS = 9.0  # an image is enlarged only as far as this calls for
_MIN_WALL = 3.0  # a thinner wall calls for a finer scale,
_MAX_RADIUS = 20.0  # as long as the network still sees the whole object
_SIDES = (96, 160)  # the minimum and maximum for a whole picture
_MAX_FRAME = 240  # a larger picture would lose its objects if it were seen whole

_FINEST_SPACING = 2 / 3
_MEASURED_THICKNESS = 16  # large objects are shrunk to this many pixels to be measured
_MAX_PLACED = 4  # objects in an image
_LAYOUT_CELLS = 24  # along each side
_MIN_AGREEMENT = 0.4  # the correlation between layouts at which objects have their place
_TURNED_AGREEMENT = 0.7  # the share of it that must outlast a quarter turn


def starting_network(examples: Sequence[Example], model: Model) -> FineTunedNetwork:
    """Return the shipped network, looking at images in the way that suits the examples."""
    factor, by_image = _measured_pieces(examples, model)
    radii = [factor * _typical_radius(pieces) for pieces in by_image if pieces]
    radius = float(np.exp(np.log(radii).mean()))
    for_walls = max(model.thickness / _MIN_WALL, radius / _MAX_RADIUS)
    for_size = max(radius / _RADIUS, min(radius / _MIN_RADIUS, 1))
    spacing = max(min(for_size, for_walls), _FINEST_SPACING)
    side, upright = _whole_picture(examples, model, model.frame / spacing)
    weights = starting_weights(model.channels, whole_picture=side is not None)
    return FineTunedNetwork(weights, radius, spacing, side, upright)


def are_rings(examples: Sequence[Example], model: Model) -> bool:
    """Return whether most of the examples' area lies in objects with a hole."""
    pieces = [piece for each in _measured_pieces(examples, model)[1] for piece in each]
    ring_area = sum(piece.mask.sum() for piece in pieces if piece.is_ring)
    return bool(2 * ring_area > sum(piece.mask.sum() for piece in pieces))


def _measured_pieces(examples: Sequence[Example], model: Model) -> tuple[int, list[list[Piece]]]:
    """Return a shrink factor, and the pieces in each example when it is shrunk so far."""
    factor = max(int(model.thickness / _MEASURED_THICKNESS), 1)
    return factor, [list(pieces_of(example.shrunk_labels(factor))) for example in examples]


def _whole_picture(
    examples: Sequence[Example], model: Model, frame: float
) -> tuple[int | None, bool]:
    """Return the side at which to see pictures whole, if at all, and whether they are upright."""
    # A crowd agrees with itself too, in the frames of a film or the slices of a stack.
    is_crowd = model.objects > _MAX_PLACED * model.images
    if is_crowd or frame > _MAX_FRAME or any(example.partial for example in examples):
        return None, False
    layouts = np.array([_layout(example) for example in examples if example.labels.any()])
    agreement = _agreement(layouts, layouts)
    is_placed = agreement >= _MIN_AGREEMENT
    if not (is_placed or model.expects_one_object):
        return None, False
    turned = _agreement(np.rot90(layouts, axes=(1, 2)), layouts)
    side = STRIDE * round(np.clip(frame, *_SIDES) / STRIDE)
    return side, is_placed and turned < _TURNED_AGREEMENT * agreement


def _typical_radius(pieces: Sequence[Piece]) -> float:
    """Return a median in which each piece counts by its radius, so that specks hardly do."""
    radii = np.array([piece.depths().max() for piece in pieces])
    return float(np.quantile(radii, 0.5, weights=radii, method="inverted_cdf"))


def _layout(example: Example) -> np.ndarray:
    """Return where the filled objects lie in the frame, on a coarse square grid."""
    filled = np.zeros(example.labels.shape, bool)
    for piece in pieces_of(example.labels):
        filled[piece.box] |= piece.filled
    middles = (np.arange(_LAYOUT_CELLS) + 0.5) / _LAYOUT_CELLS
    rows, columns = np.outer(filled.shape, middles).astype(int)
    return filled[np.ix_(rows, columns)].astype(float)


def _agreement(layouts: np.ndarray, references: np.ndarray) -> float:
    """Return the mean correlation of each layout with the sum of the other images' references."""
    correlations = []
    for layout, own in zip(layouts, references, strict=True):
        pair = layout.ravel(), (references.sum(axis=0) - own).ravel()
        correlations.append(np.corrcoef(*pair)[0, 1] if all(map(np.ptp, pair)) else 0.0)
    return float(np.mean(correlations))
