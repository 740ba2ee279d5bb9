"""Fit the weights of the doubt, and measure them on images and kinds that they have not seen.

PYTHONPATH=benchmarks python training/fit_doubt.py DATA MODELS

MODELS is a folder that holds KIND.topomodel for each kind; one that is missing is trained and
saved there. A model knows its examples by heart, so its outlines come from test images, but the
first few of the `MEASURED` kinds are set aside. Untrained outlines come from training images. This
prints the numbers for `topotrace.candidates.doubt_cues`.
"""

import sys
from itertools import islice
from pathlib import Path
from typing import NamedTuple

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
TRAINED = (*MEASURED, "twochannel", "myelin", "glands")
UNTRAINED = ("histology", "nuclei", "neurons")  # of the other kinds, next to nothing is right
MEASURED_IMAGES, MAX_IMAGES = 8, 12
CUES = DoubtWeights._fields[1:-1]  # the last is the shipped network's alone
# Networks are for ragged objects too, and did better on unseen kinds without this cue.
NOT_FOR_EVIDENCE = "concave"
RIGHT_IOU, SOFTNESS = 0.6, 0.07  # an outline near the bound counts as partly wrong
OBJECTS_PER_KIND, MAX_WEIGHT = 300, 1.5  # so that each kind has about the same say
PENALTY = 50  # on the squares of the standardised weights


class Kind(NamedTuple):
    """The outlines found in one kind of image, with a row for each."""

    name: str
    trained: bool
    cues: np.ndarray
    iou: np.ndarray
    set_aside: np.ndarray


def best_ious(regions, truth):
    found, areas = tt.to_labels(regions, truth.shape), np.bincount(truth.ravel())
    for region in regions:
        both = np.bincount(truth[found == region.label], minlength=len(areas))
        yield (both / np.maximum(areas + both.sum() - both, 1))[1:].max(initial=0)


def outlines(name, folder, model):
    rows = []
    for number, (_, pixels, truth) in enumerate(islice(examples(folder), MAX_IMAGES)):
        image = NormalisedImage(pixels)
        recipe = tt.Recipe(propose={"evidence": "image"})
        regions = tt.segment(image, model=model, recipe=recipe)
        cues = Doubter(image, model=model, recipe=recipe).cues(regions)
        set_aside = name in MEASURED and number < MEASURED_IMAGES
        for own, iou in zip(cues, best_ious(regions, truth), strict=True):
            if own:
                rows.append(([own[cue] for cue in CUES], iou, set_aside))
    return Kind(name, model is not None, *map(np.array, zip(*rows, strict=True)))


def gather(data, models):
    for name in TRAINED:
        path = models / f"{name}.topomodel"
        if not path.exists():
            tt.save_model(path, tt.train(*training(data / name)))
        yield outlines(name, data / name / "test", tt.load_model(path))
    for name in UNTRAINED:
        yield outlines(f"{name}, untrained", data / name / "train", None)


def fit(kinds):
    """Fit weights that are never negative, to kinds that are all trained or all untrained.

    Each kind has its own intercept, and the result has the mean of those.
    """
    cues = [kind.cues[~kind.set_aside] for kind in kinds]
    counts = np.array([len(each) for each in cues])
    spread = np.mean([each.std(axis=0) for each in cues], axis=0)
    owner = np.repeat(np.arange(len(kinds)), counts)
    samples = np.column_stack([np.vstack(cues) / spread, np.eye(len(kinds))[owner]])
    ious = np.concatenate([kind.iou[~kind.set_aside] for kind in kinds])
    wrong = expit((RIGHT_IOU - ious) / SOFTNESS)
    say = np.minimum(OBJECTS_PER_KIND / counts, MAX_WEIGHT)[owner]
    is_cue = np.arange(samples.shape[1]) < len(CUES)

    def loss(weights):
        odds, penalised = samples @ weights, weights * is_cue
        value = say @ (np.logaddexp(0, odds) - wrong * odds) + PENALTY * penalised @ penalised
        return value, samples.T @ (say * (expit(odds) - wrong)) + 2 * PENALTY * penalised

    bounds = [(0 if cue else None, None) for cue in is_cue]
    if kinds[0].trained:
        bounds[CUES.index(NOT_FOR_EVIDENCE)] = (0, 0)
    weights = minimize(loss, np.zeros(len(is_cue)), jac=True, bounds=bounds).x
    intercept = round(float(weights[~is_cue].mean()), 2)
    return DoubtWeights(intercept, *(weights[is_cue] / spread).round(2).tolist())


def doubts(kind, weights):
    return expit(weights.intercept + kind.cues @ weights[1:-1])


def report(kinds):
    weights = fit(kinds)
    print(weights)
    for kind in kinds:
        wrong, aside = kind.iou < RIGHT_IOU, kind.set_aside
        unseen = doubts(kind, fit([other for other in kinds if other is not kind]))
        line = f"{kind.name}: AUC {roc_auc_score(wrong, unseen):.3f} with the kind left out"
        if aside.any():
            area = roc_auc_score(wrong[aside], doubts(kind, weights)[aside])
            line += f", {area:.3f} on the images set aside"
        print(f"{line}; mean doubt {unseen.mean():.2f}, share wrong {wrong.mean():.2f}")


if __name__ == "__main__":
    found = list(gather(*map(Path, sys.argv[1:])))
    for trained in (True, False):
        print("From evidence" if trained else "From the pixels alone")
        report([kind for kind in found if kind.trained == trained])
