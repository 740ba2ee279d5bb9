"""Whether what the shipped network outlined in an image is probably poor as a whole."""

from collections.abc import Iterable, Sequence

import numpy as np

from topotrace.curves.region import Region
from topotrace.models.model import Model
from topotrace.parameters import ProposeSettings

MIN_MEAN_SCORE = 70  # few training images that were outlined well score less
MIN_JUDGED_WIDTH = 8  # pixels; in narrower objects, half a pixel of doubt costs that much
PROBABLY_POOR = "The outlines are probably poor: the network is unsure of these objects."


def is_probably_poor(
    regions: Iterable[Region], settings: ProposeSettings, model: Model | None
) -> bool:
    """Judge the objects that these settings found by their mean predicted quality.

    Only the shipped network's scores predict quality, so no other result is called poor.
    Nor is an empty one, or one of spots that were asked for by their width.
    """
    asks_for_spots = settings.diameter and settings.diameter < MIN_JUDGED_WIDTH
    if model or not settings.uses_network or asks_for_spots:
        return False
    scored = [region for region in regions if region.score is not None]
    return bool(scored) and mean_score(scored) < MIN_MEAN_SCORE


def mean_score(regions: Sequence[Region]) -> float:
    """Average by width, so that a few doubtful specks do not condemn a well outlined lesion."""
    widths = np.sqrt([region.area for region in regions])
    return float(np.average([region.score or 0 for region in regions], weights=widths))
