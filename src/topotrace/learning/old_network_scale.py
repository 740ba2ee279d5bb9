"""Choosing from the examples how the network looks at an image."""

from collections.abc import Sequence

import numpy as np

from topotrace.evidence.network_layers import STRIDE
from topotrace.evidence.network_view import NetworkView, centred_values
from topotrace.learning.examples import Example
from topotrace.learning.network_targets import Piece, pieces_of
from topotrace.models.model import Model

# In working pixels:
_RADIUS = 9.0  # of a typical object, with its holes filled
_MIN_WALL = 3.0  # a thinner wall calls for a finer scale,
_MAX_RADIUS = 20.0  # as long as the network still sees the whole object
_SIDES = (96, 160)  # the minimum and maximum for a whole picture
_MAX_FRAME = 240  # a larger picture would lose its objects if it were seen whole

_FINEST_SPACING = 2 / 3
_MEASURED_THICKNESS = 16  # large objects are shrunk to this many pixels to be measured
_MIN_SPREAD = 1.0  # percent
_MIN_SPREAD_SHARE = 0.25  # of the widest channel's, so that an empty one stays quiet
_MAX_PLACED = 4  # objects in an image
_LAYOUT_CELLS = 24  # along each side
_MIN_AGREEMENT = 0.4  # the correlation between layouts at which objects have their place
_TURNED_AGREEMENT = 0.7  # the share of it that must outlast a quarter turn


def choose_view(examples: Sequence[Example], model: Model) -> tuple[NetworkView, bool]:
    """Return the view that suits the examples, and whether most of their objects are rings."""
    factor = max(int(model.thickness / _MEASURED_THICKNESS), 1)
    by_image = [list(pieces_of(example.shrunk_labels(factor))) for example in examples]
    radii = [factor * _typical_radius(pieces) for pieces in by_image if pieces]
    radius = float(np.exp(np.log(radii).mean()))
    for_walls = max(model.thickness / _MIN_WALL, radius / _MAX_RADIUS)
    spacing = max(min(radius / _RADIUS, for_walls), _FINEST_SPACING)
    pieces = [piece for each in by_image for piece in each]
    ring_area = sum(piece.mask.sum() for piece in pieces if piece.is_ring)
    rings = 2 * ring_area > sum(piece.mask.sum() for piece in pieces)

    spreads = _spreads(examples, max(int(spacing), 1))
    frame = model.frame / spacing
    # A crowd agrees with itself too, in the frames of a film or the slices of a stack.
    is_crowd = model.objects > _MAX_PLACED * model.images
    if is_crowd or frame > _MAX_FRAME or any(example.partial for example in examples):
        return NetworkView(spreads, spacing), rings
    layouts = np.array([_layout(example) for example in examples if example.labels.any()])
    agreement = _agreement(layouts, layouts)
    is_placed = agreement >= _MIN_AGREEMENT
    if not (is_placed or model.expects_one_object):
        return NetworkView(spreads, spacing), rings
    turned = _agreement(np.rot90(layouts, axes=(1, 2)), layouts)
    side = STRIDE * round(np.clip(frame, *_SIDES) / STRIDE)
    upright = is_placed and turned < _TURNED_AGREEMENT * agreement
    return NetworkView(spreads, spacing, side, upright), rings


def _typical_radius(pieces: Sequence[Piece]) -> float:
    """Return a median in which each piece counts by its radius, so that specks hardly do."""
    radii = np.array([piece.depths().max() for piece in pieces])
    return float(np.quantile(radii, 0.5, weights=radii, method="inverted_cdf"))


def _spreads(examples: Sequence[Example], factor: int) -> np.ndarray:
    each = [centred_values(example.image, factor).std(axis=(0, 1)) for example in examples]
    spreads = np.mean(each, axis=0)
    return np.maximum(spreads, max(_MIN_SPREAD_SHARE * spreads.max(), _MIN_SPREAD))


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
