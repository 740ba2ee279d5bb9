"""Which examples a learner studies, and which it is tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from topotrace.curves.raster import Window
from topotrace.learning.examples import Example

_MIN_TILE = 640  # pixels
_OBJECTS_ACROSS_TILE = 16
_IMAGES_PER_TEST = 4  # so many examples for each that is held out
_MAX_TESTS = 3
_SEEN_TESTS = 2
_FEWEST_TO_SPLIT = 6  # objects in a lone image
_SEEN_SHARE = 2 / 3  # of a lone image's objects


class Exam(NamedTuple):
    """An example to segment, of which the objects in `window` count."""

    example: Example
    window: Window = np.s_[:, :]


@dataclass(frozen=True)
class Split:
    """Examples to learn from, and exams that show how well that went."""

    studied: list[Example]
    withheld: list[Example]  # the rest, which may be nothing
    unseen_exams: list[Exam]
    seen_exams: list[Exam]
    within_image: bool = False  # whether the two sides are parts of one image


def in_tiles(examples: Sequence[Example]) -> tuple[list[Example], int]:
    """Cut large examples into tiles that hold many objects each. Return a tile's area too."""
    bounds = np.array([region.bounds for example in examples for region in example.regions])
    extents = (bounds[:, 2:] - bounds[:, :2]).max(axis=1)
    extent = np.quantile(
        extents, 0.5, weights=extents, method="inverted_cdf"
    )  # specks count little
    side = max(int(_OBJECTS_ACROSS_TILE * extent), _MIN_TILE)
    tiles = []
    for example in examples:
        height, width = example.image.shape
        windows = list(product(_spans(height, side), _spans(width, side)))
        tiles += [example] if len(windows) == 1 else _telling_tiles(example, windows)
    return tiles, side**2


def _telling_tiles(example: Example, windows: Sequence[Window]) -> list[Example]:
    """Return the tiles that hold objects, and at most as many of known background alone."""
    filled = [window for window in windows if example.labels[window].any()]
    empty = [window for window in windows if not example.labels[window].any()]
    if example.partial:
        rejected = example.rejected
        empty = [window for window in empty if rejected is not None and rejected[window].any()]
    return [example.part(window) for window in filled + empty[: max(len(filled), 1)]]


def _spans(length: int, side: int) -> list[slice]:
    edges = np.linspace(0, length, max(round(length / side), 1) + 1).astype(int)
    return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]


def spread_sample(examples: Sequence[Example], most: int, most_pixels: int) -> list[Example]:
    """Return as many examples as fit, evenly spread from the fullest to the emptiest."""
    mean_pixels = np.mean([example.labels.size for example in examples])
    count = int(np.clip(most_pixels // mean_pixels, 1, most))
    if count >= len(examples):
        return list(examples)
    filled = sorted((each for each in examples if each.labels.any()), key=_share_outlined)
    chosen = _evenly(filled, count)
    empty = [each for each in examples if not each.labels.any()]
    return chosen + empty[:1]


def hold_out(examples: Sequence[Example], most_pixels: int) -> Split:
    """Withhold typical images, or a part of the only one. Too few objects are all studied."""
    filled = sorted((each for each in examples if each.regions), key=_share_outlined)
    # Only a fully outlined image shows whether something that was found is wrong.
    telling = [each for each in filled if not each.partial] or filled
    if len(filled) == 1:
        return _split_image(filled[0], examples)
    count = int(np.clip(len(telling) // _IMAGES_PER_TEST, 1, _MAX_TESTS))
    withheld = spread_sample(_evenly(telling, count), count, most_pixels)
    seen = _evenly([each for each in telling if each not in withheld], _SEEN_TESTS)
    seen = seen or _evenly([each for each in filled if each not in withheld], _SEEN_TESTS)
    seen = spread_sample(seen, _SEEN_TESTS, most_pixels)
    studied = [each for each in examples if each not in withheld]
    return Split(studied, withheld, [*map(Exam, withheld)], [*map(Exam, seen)])


def hold_nothing_out(examples: Sequence[Example]) -> Split:
    """Study all the examples, and test on some of the same."""
    seen = _evenly([each for each in examples if each.regions], _SEEN_TESTS)
    return Split(list(examples), [], [], [*map(Exam, seen)])


def _split_image(example: Example, examples: Sequence[Example]) -> Split:
    """Cut across the direction in which the objects spread furthest."""
    if len({region.label for region in example.regions}) == 1:
        count = len(example.whole_regions())  # a mask may have specks
    else:
        count = len(example.regions)
    if count < _FEWEST_TO_SPLIT:
        return hold_nothing_out(examples)
    bounds = np.array([region.bounds for region in example.regions])
    middles = (bounds[:, :2] + bounds[:, 2:]) / 2
    axis = int(np.ptp(middles, axis=0).argmax())
    places = np.sort(middles[:, axis])
    # The cut goes through the widest gap among the middle objects, and so harms the fewest.
    first, last = len(places) // 2, int(np.ceil(_SEEN_SHARE * len(places)))
    after = first + int(np.diff(places[first - 1 : last + 1]).argmax())
    cut = int(np.ceil((places[after - 1] + places[after]) / 2))
    seen, unseen = (
        (slice(None), span) if axis else (span, slice(None))
        for span in (slice(0, cut), slice(cut, None))
    )
    if not (example.labels[seen].any() and example.labels[unseen].any()):
        return hold_nothing_out(examples)
    studied = [example.part(seen), *(each for each in examples if each is not example)]
    exams = [Exam(example, unseen)], [Exam(example, seen)]
    return Split(studied, [example.part(unseen)], *exams, within_image=True)


def _share_outlined(example: Example) -> float:
    return np.count_nonzero(example.labels) / example.labels.size


def _evenly(examples: Sequence[Example], count: int) -> list[Example]:
    """Return the middle one of each of `count` equal runs of the examples."""
    count = min(count, len(examples))
    return [examples[(2 * run + 1) * len(examples) // (2 * count)] for run in range(count)]
