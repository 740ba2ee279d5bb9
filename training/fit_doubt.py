"""Fit the weights of the doubt, and measure them on images and kinds that they have not seen.

PYTHONPATH=benchmarks python training/fit_doubt.py DATA MODELS

MODELS is a folder that holds KIND.topomodel for each kind; one that is missing is trained and
saved there. The weights for evidence are fitted to outlines on the images in DATA/free, with and
without a model, and measured on test images. This prints the numbers for
`topotrace.candidates.doubt_cues`.
"""

import sys
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from common import examples, training
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import topotrace as tt
from topotrace.candidates.doubt_cues import DoubtWeights
from topotrace.imaging.normalised import NormalisedImage
from topotrace.segmentation.doubt import Doubter

MEASURED = ("histology", "cells", "nuclei", "neurons")
FREE_SETS = {"histology": "tnbc", "cells": "cells", "nuclei": "dsb"}  # that each model outlines
UNTRAINED = ("cells", "dsb", "powder", "tnbc", "twochannel")
ON_PIXELS = ("histology", "nuclei", "neurons")  # of the other kinds, next to nothing is right
TRAINED_IMAGES, UNTRAINED_IMAGES, MAX_SIDE = 8, 4, 512
# No further cue for evidence was of use on a set that was left out.
EVIDENCE_CUES = ("low_quality", "rivalled", "surrounded")
PIXEL_CUES = tuple(n for n in DoubtWeights._fields[1:] if n not in ("low_quality", "surrounded"))
RIGHT_IOU, SOFTNESS = 0.6, 0.07  # an outline near the bound counts as partly wrong
OBJECTS_PER_KIND, MAX_WEIGHT = 300, 1.5  # so that each kind has about the same say
EVIDENCE_PENALTY, PIXEL_PENALTY = 10, 50  # on the squares of the standardised weights


class Kind(NamedTuple):
    """The outlines found in one kind of image, with a row for each."""

    name: str
    cues: tuple[dict[str, float], ...]
    iou: tuple[float, ...]


def best_ious(regions, truth):
    found, areas = tt.to_labels(regions, truth.shape), np.bincount(truth.ravel())
    for region in regions:
        both = np.bincount(truth[found == region.label], minlength=len(areas))
        yield (both / np.maximum(areas + both.sum() - both, 1))[1:].max(initial=0)


def free_examples(folder, count):
    """Yield the corners of some images that are spread over a set, as `examples` does."""
    paths = sorted((folder / "images").iterdir())
    for path in paths[1 :: max(len(paths) // count, 1)][:count]:
        truth = next((folder / "truth").glob(f"{path.stem}.*"))
        yield path.stem, *(iio.imread(each)[:MAX_SIDE, :MAX_SIDE] for each in (path, truth))


def outlines(name, images, model=None, evidence="network"):
    rows, recipe = [], tt.Recipe(propose={"evidence": evidence})
    for _, pixels, truth in images:
        is_too_colourful = model and model.channels == 1 and pixels.ndim == 3
        image = NormalisedImage(pixels[..., :3].mean(axis=2) if is_too_colourful else pixels)
        regions = tt.segment(image, model=model, recipe=recipe)
        cues = Doubter(image, model=model, recipe=recipe).cues(regions)
        rows += [row for row in zip(cues, best_ious(regions, truth), strict=True) if row[0]]
    return Kind(name, *zip(*rows, strict=True))


def model_of(name, data, models):
    path = models / f"{name}.topomodel"
    if not path.exists():
        tt.save_model(path, tt.train(*training(data / name)))
    return tt.load_model(path)


def fit(kinds, names, penalty):
    """Fit weights that are never negative to the named cues.

    Each kind has its own intercept, and the result has the mean of those.
    """
    cues = [np.array([[row[name] for name in names] for row in kind.cues]) for kind in kinds]
    counts = np.array([len(each) for each in cues])
    spread = np.mean([each.std(axis=0) for each in cues], axis=0)
    owner = np.repeat(np.arange(len(kinds)), counts)
    samples = np.column_stack([np.vstack(cues) / spread, np.eye(len(kinds))[owner]])
    wrong = expit((RIGHT_IOU - np.concatenate([kind.iou for kind in kinds])) / SOFTNESS)
    say = np.minimum(OBJECTS_PER_KIND / counts, MAX_WEIGHT)[owner]
    is_cue = np.arange(samples.shape[1]) < len(names)

    def loss(weights):
        odds, penalised = samples @ weights, weights * is_cue
        value = say @ (np.logaddexp(0, odds) - wrong * odds) + penalty * penalised @ penalised
        return value, samples.T @ (say * (expit(odds) - wrong)) + 2 * penalty * penalised

    bounds = [(0 if cue else None, None) for cue in is_cue]
    weights = minimize(loss, np.zeros(len(is_cue)), jac=True, bounds=bounds).x
    by_name = zip(names, (weights[is_cue] / spread).round(2).tolist(), strict=True)
    return DoubtWeights(round(float(weights[~is_cue].mean()), 2), **dict(by_name))


def describe(kind, weights):
    doubts, wrong = list(map(weights.chance, kind.cues)), np.less(kind.iou, RIGHT_IOU)
    area = roc_auc_score(wrong, doubts)
    return (
        f"{kind.name}: AUC {area:.3f}, mean doubt {np.mean(doubts):.2f}, wrong {wrong.mean():.2f}"
    )


def report(kinds, names, penalty):
    """Print and return the weights, and measure each kind with weights fitted to the others."""
    weights = fit(kinds, names, penalty)
    print(weights)
    for kind in kinds:
        others = [other for other in kinds if other is not kind]
        print("Left out,", describe(kind, fit(others, names, penalty)))
    return weights


def main(data, folder):
    models = {name: model_of(name, data, folder) for name in MEASURED}
    kinds = [
        outlines(f"{free}, trained", free_examples(data / "free" / free, TRAINED_IMAGES), models[k])
        for k, free in FREE_SETS.items()
    ]
    kinds += [outlines(n, free_examples(data / "free" / n, UNTRAINED_IMAGES)) for n in UNTRAINED]
    print("From evidence")
    weights = report(kinds, EVIDENCE_CUES, EVIDENCE_PENALTY)
    for name, model in models.items():
        tested = islice(examples(data / name / "test"), TRAINED_IMAGES)
        print("Tested,", describe(outlines(name, tested, model), weights))
    print("From the pixels alone")
    kinds = [outlines(n, examples(data / n / "train"), evidence="image") for n in ON_PIXELS]
    report(kinds, PIXEL_CUES, PIXEL_PENALTY)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
