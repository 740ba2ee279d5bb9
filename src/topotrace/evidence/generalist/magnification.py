"""Finding how much larger an image's objects are than a fine-tuned network's examples."""

import logging
from weakref import WeakKeyDictionary

import numpy as np

from topotrace.evidence.generalist import scale
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork, channel_values
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

logger = logging.getLogger(__name__)

_PROBE_SIDE = 288  # cells
_MAX_ROUNDS = 4
# In octaves:
_SETTLED = 0.2
_SAME_SIZE = 0.45  # the images of one kind differ so much, and the network has learnt that
_MAX_OCTAVES = 2

_MIN_TRUSTED = 4  # fewer objects may be debris, and no sign of another objective
_MIN_SHARE_KEPT = 0.8  # of the trusted objects that the examples' own size shows

_found: WeakKeyDictionary[NormalisedImage, WeakKeyDictionary[FineTunedNetwork, float]] = (
    WeakKeyDictionary()
)


def find_zoom(network: FineTunedNetwork, image: NormalisedImage) -> float:
    """Return the ratio of the objects' size to the examples'. It is found once for an image."""
    known = _found.setdefault(image, WeakKeyDictionary())
    if network not in known:
        known[network] = _search(network, image)
    return known[network]


def _search(network: FineTunedNetwork, image: NormalisedImage) -> float:
    """Rescale by the radius that the network reports, until that is the examples' radius."""
    octaves, densities = 0.0, []
    for _ in range(_MAX_ROUNDS):
        summary, area = _summary(network, image, 2**octaves)
        densities.append(summary.trusted / area)
        if not summary.cover:
            return 1.0
        error = float(np.log2(summary.radius * network.spacing / network.radius))
        octaves = float(np.clip(octaves + error, -_MAX_OCTAVES, _MAX_OCTAVES))
        if abs(error) < _SETTLED:
            break
    if abs(octaves) < _SAME_SIZE or summary.trusted < _MIN_TRUSTED:
        return 1.0
    # Among objects of mixed sizes the radius follows the largest, and the others would be lost.
    if densities[-1] < _MIN_SHARE_KEPT * densities[0]:
        return 1.0
    logger.info("The objects are %.2f times as large as the model's examples.", 2**octaves)
    return 2**octaves


def _summary(
    network: FineTunedNetwork, image: NormalisedImage, zoom: float
) -> tuple[scale.LevelSummary, float]:
    """Return what the network sees in a window of the image, and that window's area in pixels."""
    cells = network.cells_in(image, zoom)
    grid, values = channel_values(image, cells)
    step = cells.spacing / grid.spacing
    values = scale.probe(values, round(_PROBE_SIDE * step))
    window = Grid.of(values)
    maps = network.maps(window.resample(values, Grid.covering(window.shape, step)))
    return scale.summarise(maps), values[..., 0].size * grid.spacing**2
