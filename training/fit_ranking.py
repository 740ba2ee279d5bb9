"""Choose the weights of the untrained score, and measure them on kinds that they have not seen.

PYTHONPATH=benchmarks python training/fit_ranking.py DATA

Each weight in turn is stepped up and down from `START`, and a step is kept if it raises the mean
merit of the images and harms no kind. That is done once without each kind, which is then measured,
and once with all, which gives the numbers for `topotrace.candidates.weights`. It takes minutes.
"""

import sys
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from common import examples
from generated_scenes import scenes
from scipy import ndimage as ndi
from scipy.special import expit

import topotrace as tt
from topotrace.candidates import ranking
from topotrace.candidates.candidates import RegionCache
from topotrace.candidates.ordering import order_candidates
from topotrace.candidates.table import CandidateTable
from topotrace.candidates.weights import Weights

# Every n-th test image of a kind is used, so that no kind takes most of the time.
STRIDES = {
    "cells": 5,
    "glands": 6,
    "hearts": 6,
    "histology": 2,
    "lesions": 1,
    "myelin": 6,
    "neurons": 5,
    "nuclei": 1,
    "paper": 2,
    "photos": 2,
    "twochannel": 2,
    "ultrasound": 4,
}
VOLUMES = ("nuclei3d", "volumes")  # three slices of each are used
# These were set by eye on all the kinds, so the left-out figures are still a little hopeful.
START = Weights(
    contrast=0.35,
    edge=0.85,
    evenness=2.5,
    persistence=0.1,
    size_alone=0.6,
    size_in_crowd=0.45,
    wholeness=0.9,
    irregularity_alone=0.5,
    irregularity_in_crowd=2.0,
    parted_alone=0.4,
    off_centre_alone=2.0,
    carpet=1.0,
    surround=10.0,
    unlike_colour=2.0,
    unlike_size_in_crowd=0.5,
    bar_alone=0.4,
    bar_in_crowd=0.06,
)
STEP = 1.5  # a factor; the three powers of the area are far more sensitive
SMALL_STEP, SMALL_STEPPED = 1.1, ("size_alone", "size_in_crowd", "wholeness")
MIN_GAIN = 0.002  # a smaller one is chance
MAX_LOSS, MIN_IMAGES = 0.01, 10  # no kind of so many images may lose more than this
CROP_WIDTHS = 5  # of an object
ORDERED = 5  # times as many candidates as are looked at; ordering them all would be slow


class Case(NamedTuple):
    """An image's candidates, with each one's nearest true object and its IoU with that."""

    table: CandidateTable
    context: ranking.Context
    nearest: np.ndarray
    overlap: np.ndarray
    count: int


def prepare(image, truth):
    with patch.object(ranking, "untrained", wraps=ranking.untrained) as scorer:
        tt.propose(image)
    table, context = scorer.call_args.args
    by_area = sorted(tt.from_labels(truth.astype(int)), key=lambda region: region.area)
    objects = {region.label: region for region in by_area}.values()  # without their stray pixels
    overlaps = np.array([table.iou_with(region) for region in objects])
    # The row numbers follow the candidates through the ordering.
    table.found.features["row"] = np.arange(len(table))
    return Case(table, context, overlaps.argmax(axis=0), overlaps.max(axis=0), len(objects))


def reframed(image, truth, rng):
    """Yield the picture seen through a round field stop, and cropped close to its object."""
    down, across = np.indices(truth.shape) - np.reshape(truth.shape, (2, 1, 1)) / 2
    stop = rng.uniform(0.48, 0.58) * max(truth.shape)
    light = 0.1 + 0.9 * expit((stop - np.hypot(down, across)) / rng.uniform(3, 25))
    darkened = image[..., :3] * light[..., None] + rng.normal(0, 2, (*truth.shape, 3))
    yield darkened.clip(0, 255).astype(np.uint8), truth
    (box,) = ndi.find_objects(1 * (truth > 0))
    yield image[box], truth[box]


def sparse_crops(image, truth):
    """Yield a few windows that hold only a handful of the objects, wherever those fall."""
    side = int(CROP_WIDTHS * np.sqrt(np.count_nonzero(truth) / len(np.unique(truth))))
    corners = product(*(range(0, size - side, side) for size in truth.shape))
    windows = (np.s_[row : row + side, column : column + side] for row, column in corners)
    sparse = (window for window in windows if 1 <= np.count_nonzero(np.unique(truth[window])) <= 6)
    for window in islice(sparse, 2):
        yield image[window], truth[window]


def load(data):
    kinds = {"generated": [prepare(image, truth) for _, image, truth in scenes()]}
    for kind, stride in STRIDES.items():
        pairs = list(examples(data / kind / "test"))[::stride]
        kinds[kind] = [prepare(i, t == 255 if kind == "photos" else t) for _, i, t in pairs]
    rng = np.random.default_rng(0)
    kinds["lesions"] += [
        prepare(*pair)
        for _, image, truth in examples(data / "lesions/train")
        for pair in reframed(image, truth, rng)
    ]
    kinds["nuclei"] += [
        prepare(*pair)
        for _, image, truth in examples(data / "nuclei/test")
        for pair in sparse_crops(image, truth)
    ]
    for kind in VOLUMES:
        ((_, volume, truth),) = examples(data / kind / "test")
        planes = np.percentile(np.nonzero(truth)[0], [25, 50, 75]).astype(int)
        kinds[kind] = [prepare(volume[plane], truth[plane]) for plane in planes]
    return kinds


def measure(case, weights):
    """Return the F1 of the choice, and the true objects' mean best IoU among the first 3n + 7."""
    scores = ranking.untrained(case.table, case.context, weights)
    chosen = case.table.best_disjoint(scores.additive, scores.stands_out)
    wanted = 3 * case.count + 7
    top = np.union1d(chosen, np.argsort(-scores.rank)[: ORDERED * wanted])
    persistent = case.context.persistent[top]
    listed = order_candidates(case.table.take(top), scores.take(top), persistent, RegionCache())
    matches = len(set(case.nearest[chosen[case.overlap[chosen] > 0.5]]))
    first, best = listed.table.source_feature("row")[:wanted], np.zeros(case.count)
    np.maximum.at(best, case.nearest[first], case.overlap[first])
    return 2 * matches / (case.count + len(chosen)), best.mean()


def fit(figures, kinds):
    def merit(weights):
        return np.concatenate([figures(kind, weights) for kind in kinds]).mean()

    def harms_none(weights):
        large = (kind for kind in kinds if len(figures(kind, START)) >= MIN_IMAGES)
        return all(
            (figures(kind, START) - figures(kind, weights)).mean(axis=0).max() < MAX_LOSS
            for kind in large
        )

    best = START
    for name in Weights._fields:
        step = SMALL_STEP if name in SMALL_STEPPED else STEP
        values = (float(f"{getattr(best, name) * factor:.2g}") for factor in (step, 1 / step))
        trial = max((best._replace(**{name: value}) for value in values), key=merit)
        if merit(trial) > merit(best) + MIN_GAIN and harms_none(trial):
            best = trial
    return best


def main(data):
    cases = load(data)

    @cache
    def figures(kind, weights):
        return np.array([measure(case, weights) for case in cases[kind]])

    fitted = fit(figures, list(cases))
    print(fitted, flush=True)
    print("| Kind | Images | F1, left out | F1, fitted | IoU, left out | IoU, fitted |")
    for kind in sorted(cases):
        unseen = figures(kind, fit(figures, [other for other in cases if other != kind]))
        pairs = zip(unseen.mean(axis=0), figures(kind, fitted).mean(axis=0), strict=True)
        cells = " | ".join(f"{value:.2f}" for pair in pairs for value in pair)
        print(f"| {kind} | {len(cases[kind])} | {cells} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
