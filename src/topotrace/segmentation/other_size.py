"""The second good answer of an image that has two, such as nuclei and their cells."""

from typing import NamedTuple

import numpy as np

from topotrace.curves.region import Region
from topotrace.imaging.normalised import NormalisedImage
from topotrace.parameters import Recipe
from topotrace.segmentation.choosing import choose_objects
from topotrace.segmentation.proposing import CandidatePool
from topotrace.segmentation.quality import mean_score

# Of the likelier diameter. Nearer to it, the network gives a blend of the two answers.
_TRIED_RATIOS = (1 / 3.5, 3.5)
_MIN_RATIO = 1.5  # at a lower one, the two answers are the same objects
_MIN_DIAMETER = 6
_MIN_SCORE = 75
_WINDOW_DIAMETERS, _MIN_WINDOW = 16, 256  # a size is tried in a window of the larger side


class OtherSize(NamedTuple):
    """The `diameter` that gives the other answer, and whether its objects are the smaller."""

    diameter: int
    is_smaller: bool


def find_other_size(image: NormalisedImage) -> OtherSize | None:
    """Return the size at which the shipped network outlines other objects well, if there is one.

    Told a wrong size, the network may outline the same objects again, so each size is tried out.
    """
    if not (likelier := _objects(image, None)):
        return None
    own, centre = _typical_diameter(likelier), likelier[0].outline.mean(axis=0)
    answers = []
    for ratio in _TRIED_RATIOS:
        diameter = round(ratio * own)
        if not _MIN_DIAMETER <= diameter <= min(image.shape):
            continue
        if others := _objects(_window_round(image, centre, diameter), diameter):
            found = _typical_diameter(others)
            if (own / found if ratio < 1 else found / own) >= _MIN_RATIO:
                answers.append((mean_score(others), OtherSize(diameter, ratio < 1)))
    score, best = max(answers, default=(0.0, None))
    return best if score >= _MIN_SCORE else None


def _window_round(image: NormalisedImage, centre: np.ndarray, diameter: int) -> NormalisedImage:
    """Return a copy of a part, so that no work on the image itself waits for its evidence."""
    side = max(_WINDOW_DIAMETERS * diameter, _MIN_WINDOW)
    starts = np.minimum(centre - side / 2, np.subtract(image.shape, side)).clip(0).astype(int)
    part = image.part(tuple(slice(start, start + side) for start in starts))
    return part.with_range(image.value_range)


def _objects(image: NormalisedImage, diameter: int | None) -> list[Region]:
    recipe = Recipe().with_options(diameter=diameter)
    pool = CandidatePool(image, recipe.propose)
    return choose_objects(pool, pool.at(None), recipe)


def _typical_diameter(regions: list[Region]) -> float:
    """Return the median diameter, weighted by diameter so that specks count for little."""
    diameters = 2 * np.sqrt(np.array([region.area for region in regions]) / np.pi)
    return float(np.quantile(diameters, 0.5, weights=diameters, method="inverted_cdf"))
