"""Splitting examples into a training and a validation set, and scoring a model on either."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import Window, to_labels
from topotrace.learning.examples import Example
from topotrace.metrics.evaluation import matched_objects, numbered_objects
from topotrace.models.model import Model
from topotrace.models.report import HeldOutScore, Measure
from topotrace.segmentation.objects import segment

_MIN_TILE = 640  # pixels
_OBJECTS_ACROSS_TILE = 16
_EXAMPLES_PER_VALIDATION_CASE = 4
_MAX_VALIDATION_CASES = 3
_MIN_OBJECTS_TO_SPLIT = 6  # objects in a lone image
_MAX_TRAINING_SHARE = 2 / 3  # of a lone image's objects

_SLIVER_SHARE = 0.25  # of a typical area; outlines differ on whether so little counts at the frame


class ValidationCase(NamedTuple):
    """An example to segment, of which the objects in `window` count."""

    example: Example
    window: Window = np.s_[:, :]


@dataclass(frozen=True)
class DataSplit:
    """A training set and a validation set, with the cases of each that a model is scored on."""

    training_set: list[Example]
    validation_set: list[Example]  # the rest, which may be nothing
    validation_cases: list[ValidationCase]
    training_cases: list[ValidationCase]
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
        tiles += [example] if len(windows) == 1 else _useful_tiles(example, windows)
    return tiles, side**2


def _useful_tiles(example: Example, windows: Sequence[Window]) -> list[Example]:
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


def spread_sample(examples: Sequence[Example], max_count: int, max_pixels: int) -> list[Example]:
    """Return as many examples as fit, evenly spread from the fullest to the emptiest."""
    mean_pixels = np.mean([example.labels.size for example in examples])
    count = int(np.clip(max_pixels // mean_pixels, 1, max_count))
    if count >= len(examples):
        return list(examples)
    filled = sorted((each for each in examples if each.labels.any()), key=_share_outlined)
    chosen = _evenly(filled, count)
    empty = [each for each in examples if not each.labels.any()]
    return chosen + empty[:1]


def hold_out(examples: Sequence[Example], max_pixels: int, seen: Collection[str] = ()) -> DataSplit:
    """Hold out typical images, or a part of the only one, unless the objects are too few.

    No image is held out whose identity is among those that have been `seen`.
    """
    filled = sorted((each for each in examples if each.regions), key=_share_outlined)
    # Only a fully outlined image shows whether something that was found is wrong.
    complete = [each for each in filled if not each.partial] or filled
    unseen = [each for each in complete if each.identity not in seen]
    if not unseen:
        return hold_nothing_out(examples)
    if len(filled) == 1:
        return _split_image(filled[0], examples)
    count = int(np.clip(len(complete) // _EXAMPLES_PER_VALIDATION_CASE, 1, _MAX_VALIDATION_CASES))
    validation_set = spread_sample(_evenly(unseen, count), count, max_pixels)
    others = [each for each in complete if each not in validation_set]
    others = others or [each for each in filled if each not in validation_set]
    scored = spread_sample(_evenly(others, len(validation_set)), len(validation_set), max_pixels)
    training_set = [each for each in examples if each not in validation_set]
    return DataSplit(
        training_set,
        validation_set,
        [*map(ValidationCase, validation_set)],
        [*map(ValidationCase, scored)],
    )


def hold_nothing_out(examples: Sequence[Example]) -> DataSplit:
    """Train on all the examples, and score on none."""
    return DataSplit(list(examples), [], [], [])


def _split_image(example: Example, examples: Sequence[Example]) -> DataSplit:
    """Cut across the direction in which the objects spread furthest."""
    if len({region.label for region in example.regions}) == 1:
        count = len(example.whole_regions())  # a mask may have specks
    else:
        count = len(example.regions)
    if count < _MIN_OBJECTS_TO_SPLIT:
        return hold_nothing_out(examples)
    bounds = np.array([region.bounds for region in example.regions])
    middles = (bounds[:, :2] + bounds[:, 2:]) / 2
    axis = int(np.ptp(middles, axis=0).argmax())
    places = np.sort(middles[:, axis])
    # The cut goes through the widest gap among the middle objects, and so harms the fewest.
    first, last = len(places) // 2, int(np.ceil(_MAX_TRAINING_SHARE * len(places)))
    after = first + int(np.diff(places[first - 1 : last + 1]).argmax())
    cut = int(np.ceil((places[after - 1] + places[after]) / 2))
    seen, unseen = (
        (slice(None), span) if axis else (span, slice(None))
        for span in (slice(0, cut), slice(cut, None))
    )
    if not (example.labels[seen].any() and example.labels[unseen].any()):
        return hold_nothing_out(examples)
    training_set = [example.part(seen), *(each for each in examples if each is not example)]
    cases = [ValidationCase(example, unseen)], [ValidationCase(example, seen)]
    return DataSplit(training_set, [example.part(unseen)], *cases, within_image=True)


def _share_outlined(example: Example) -> float:
    return np.count_nonzero(example.labels) / example.labels.size


def _evenly(examples: Sequence[Example], count: int) -> list[Example]:
    """Return the middle one of each of `count` equal runs of the examples."""
    count = min(count, len(examples))
    return [examples[(2 * run + 1) * len(examples) // (2 * count)] for run in range(count)]


class ValidationScore(NamedTuple):
    """How well a model outlined some cases."""

    score: float
    objects: int  # that the score rests on


def held_out_score(model: Model, split: DataSplit, images: int) -> HeldOutScore:
    """Score a model of the training set on both sides of a split, which holds out `images`."""
    measure = measure_for([*split.validation_cases, *split.training_cases], model)
    held_out = validate(model, split.validation_cases, measure)
    seen = validate(model, split.training_cases, measure)
    return HeldOutScore(measure, held_out.score, held_out.objects, images, seen.score)


def measure_for(cases: Sequence[ValidationCase], model: Model) -> Measure:
    """Return what a score on these cases can tell."""
    if any(case.example.partial for case in cases):
        return "recall"
    return "iou" if model.expects_one_object or model.objects <= model.images else "f1"


def validate(model: Model, cases: Sequence[ValidationCase], measure: Measure) -> ValidationScore:
    """Segment the cases' images with default settings, and compare with their outlines."""
    overlap = 0.0
    true_count = found_count = matched = 0
    for example, window in cases:
        regions = segment(example.image, model=model, count=1 if measure == "iou" else None)
        found = to_labels(regions, example.labels.shape)
        if measure == "iou":
            overlap += _iou(found > 0, example.labels > 0)
            true_count += 1
            continue
        found, truth = _renumbered(found), numbered_objects(example.labels)
        min_area = _SLIVER_SHARE * np.median(np.bincount(truth.ravel())[1:])
        counted_found, counted_truth = (_counted(x, window, min_area) for x in (found, truth))
        for ours, true in matched_objects(found, truth):
            counted_found[ours - 1] = counted_truth[true - 1]  # a pair is on one side of a cut
            matched += int(counted_truth[true - 1])
        true_count += int(counted_truth.sum())
        found_count += int(counted_found.sum())
    by_measure = {
        "iou": overlap / max(true_count, 1),
        "f1": 2 * matched / max(true_count + found_count, 1),
        "recall": matched / max(true_count, 1),
    }
    return ValidationScore(by_measure[measure], true_count)


def _renumbered(labels: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.union1d(labels, 0), labels)


def _iou(a: np.ndarray, b: np.ndarray) -> float:
    return int((a & b).sum()) / max(int((a | b).sum()), 1)


def _counted(objects: np.ndarray, window: Window, min_area: float) -> np.ndarray:
    """Tell which objects have their middle in the window, and are no slivers at the frame."""
    inside = np.zeros(objects.shape, bool)
    inside[window] = True
    boxes = ndi.find_objects(objects)
    middles = (tuple((span.start + span.stop - 1) // 2 for span in box) for box in boxes)
    at_frame = np.isin(np.arange(len(boxes)) + 1, np.append(objects[[0, -1]], objects[:, [0, -1]]))
    is_sliver = at_frame & (np.bincount(objects.ravel())[1:] < min_area)
    return np.array([inside[middle] for middle in middles], bool) & ~is_sliver
