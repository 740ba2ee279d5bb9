"""Finding how much larger an image's objects are than a fine-tuned network's examples."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from topotrace.evidence.generalist import scale
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork, channel_values
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

logger = logging.getLogger(__name__)

_PROBE_SIDE = 288  # cells
_MAX_ROUNDS = 5
# In octaves:
_SETTLED = 0.15
_SAME_SIZE = 0.45  # the images of one kind differ so much, and the network has learnt that
_MARGIN = 0.15  # beyond the examples' own range
_MAX_OCTAVES = 2

_MIN_TRUSTED = 4  # fewer objects may be debris, and no sign of another objective

_found: WeakKeyDictionary[NormalisedImage, WeakKeyDictionary[FineTunedNetwork, float]] = (
    WeakKeyDictionary()
)


def find_zoom(network: FineTunedNetwork, image: NormalisedImage) -> float:
    """Return the ratio of the objects' size to the examples'. It is found once for an image."""
    known = _found.setdefault(image, WeakKeyDictionary())
    if network not in known:
        known[network] = _search(network, image)
    return known[network]


def with_size_range(
    network: FineTunedNetwork, images: Sequence[NormalisedImage]
) -> FineTunedNetwork:
    """Add the sizes that a network reports for its own examples, which are then no zoom."""
    sizes = [2 ** _reported_size(network, image)[0] for image in images]
    return replace(network, size_range=(min(sizes), max(sizes)))


def _search(network: FineTunedNetwork, image: NormalisedImage) -> float:
    octaves, trusted = _reported_size(network, image)
    least, most = np.log2(network.size_range)
    beyond_middle = float(octaves - (least + most) / 2)
    if trusted < _MIN_TRUSTED or abs(beyond_middle) < max((most - least) / 2 + _MARGIN, _SAME_SIZE):
        return 1.0
    logger.info("The objects are %.2f times as large as the model's examples.", 2**beyond_middle)
    return 2**beyond_middle


def _reported_size(network: FineTunedNetwork, image: NormalisedImage) -> tuple[float, int]:
    """Rescale until the network reports the examples' radius.

    Return the octaves that this took, and the number of objects that it then trusts.
    """
    octaves = 0.0
    for _ in range(_MAX_ROUNDS):
        summary = _summary(network, image, 2**octaves)
        if not summary.cover:
            return 0.0, 0
        error = float(np.log2(summary.radius * network.spacing / network.radius))
        octaves = float(np.clip(octaves + error, -_MAX_OCTAVES, _MAX_OCTAVES))
        if abs(error) < _SETTLED or abs(octaves) < 2 * _SETTLED:
            break
    return octaves, summary.trusted


def _summary(network: FineTunedNetwork, image: NormalisedImage, zoom: float) -> scale.LevelSummary:
    cells = network.cells_in(image, zoom)
    grid, values = channel_values(image, cells)
    step = cells.spacing / grid.spacing
    values = scale.probe(values, round(_PROBE_SIDE * step))
    window = Grid.of(values)
    maps = network.maps(window.resample(values, Grid.covering(window.shape, step)))
    return scale.summarise(maps)
