"""What each part contributes: the accuracy cases again, with one part left out.

python benchmarks/ablation.py DATA [untrained | network] [--models FOLDER]

The folder keeps a network for each kind, as KIND.topomodel. One that is missing is trained.
"""

import argparse
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import accuracy
import numpy as np
from common import Figure, betti, examples, f1, iou, training
from peers import Product, grey
from scipy import ndimage as ndi
from scipy.cluster.vq import kmeans2
from scipy.special import expit
from skimage import morphology, segmentation

import topotrace as tt
from topotrace.candidates import ranking
from topotrace.candidates.sources import MaskList
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.top.sources import MeanShiftSource
from topotrace.parameters import RefineSettings
from topotrace.segmentation import decoders

PAPER_TOP = {"sigma_value": 3, "sigma_space": 5, "threshold": 5, "flat": True, "paper_units": True}
PAPER_BAC = {"per_contour": True, "lambda_image": 0.3, "lambda_smooth": 0.3}

TAUGHT = ("histology", "cells", "twochannel", "myelin", "glands", "ultrasound")
SCORED_BY_IOU = {"ultrasound"}
MIN_PROMINENCE, MIN_SUMMIT = 0.12, 0.3  # of the depth, for a plain watershed's markers


class Variant(Product):
    def __init__(self, model=None, **options):
        super().__init__()
        self.model, self.options = model, options

    def train(self, images, labels):
        return self.model

    def segment(self, image, model=None, count=None):
        regions = tt.segment(image, model=model, count=count, **self.options)
        return tt.to_labels(regions, image.shape[:2])

    def candidates(self, image, most):
        refining = RefineSettings.model_fields
        options = {name: value for name, value in self.options.items() if name not in refining}
        for region in tt.propose(image, **options)[:most]:
            yield tt.to_labels([region], image.shape[:2]) > 0


class KMeans(Product):
    """The paper's baseline start: the pieces of two clusters of grey values."""

    def pieces(self, image):
        plane = ndi.gaussian_filter(grey(image), 1.5)
        centres = kmeans2(plane.ravel()[::7], np.percentile(plane, [5, 99]), minit="matrix")[0]
        bright = plane > centres.mean()
        sides = sorted((bright, ~bright), key=np.count_nonzero)
        return [
            [r for r in tt.from_labels(ndi.label(side)[0], smooth=True) if r.area > 15]
            for side in sides
        ]

    def segment(self, image, model=None, count=None):
        return tt.to_labels(
            tt.evolve(image, self.pieces(image)[0]).finish().regions, image.shape[:2]
        )

    def candidates(self, image, most):
        fewer, more = self.pieces(image)
        for region in sorted(fewer + more, key=lambda region: -region.area)[:most]:
            yield tt.to_labels([region], image.shape[:2]) > 0


def without(name):
    whole = decoders.image_sources

    def others(*arguments, **options):
        return [source for source in whole(*arguments, **options) if source.name != name]

    return patch.object(decoders, "image_sources", others)


def without_top():
    return patch.object(MeanShiftSource, "find_masks", MaskList([]).find_masks)


def photos_and_histology(method, data):
    """The best IoU among a photo's first ten candidates and first hundred, and F1 on H&E nuclei."""
    overlaps = []
    for _, image, truth in examples(data / "photos/test"):
        masks = method.candidates(image, 100)
        overlaps.append([iou(mask & (truth != 128), truth == 255) for mask in masks])
    yield Figure("photos", np.mean([max(each[:10], default=0) for each in overlaps]))
    yield Figure("photos, a hundred", np.mean([max(each, default=0) for each in overlaps]))
    histology = examples(data / "histology/test")
    yield Figure("histology", np.mean([f1(method.segment(i), truth) for _, i, truth in histology]))


def by_rank():
    """With a steep enough additive score, the best one always beats its rivals together."""
    whole = ranking.untrained

    def greedy(*arguments):
        scores = whole(*arguments)
        return replace(scores, additive=(scores.rank / scores.rank.max()) ** 40)

    return patch.object(ranking, "untrained", greedy)


def print_row(name, figures):
    print(
        f"| {name} | " + " | ".join(f"{figure.value:.2f}" for figure in figures) + " |", flush=True
    )


def untrained(data):
    rows = {
        "TopoTrace": (Variant(), nullcontext()),
        "without TOP's own candidates": (Variant(), without_top()),
        "without level sets": (Variant(), without("level sets")),
        "without ridges": (Variant(), without("ridges")),
        "without necks": (Variant(), without("necks")),
        "without the background": (
            Variant(),
            patch.object(decoders, "flattened", lambda v: v - np.median(v, (0, 1))),
        ),
        "chosen greedily by rank": (Variant(), by_rank()),
        "without BAC": (Variant(max_steps=0), nullcontext()),
        "the paper's TOP+BAC at (3, 5, 5)": (
            Variant(**PAPER_TOP, **PAPER_BAC),
            nullcontext(),
        ),
        "k-means start, then BAC": (KMeans(), nullcontext()),
    }
    for name, (method, change) in rows.items():
        with change:
            cases = (accuracy.proposals, accuracy.nuclei, photos_and_histology)
            print_row(name, [figure for case in cases for figure in case(method, data)])


def plain_watershed(image, model, least_area, one_object):
    """The network alone: its largest piece, or a watershed of its depth, less the lumens."""
    evidence = model.evidence(image)
    pixels = Grid.covering(image.shape)
    inside, filled = expit(evidence.inside_on(pixels)), expit(evidence.filled_on(pixels))
    depth = evidence.depth_on(pixels)
    if one_object:
        pieces = ndi.label(filled > 0.5)[0]
        largest = 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()
        return ndi.binary_fill_holes(pieces == largest).astype(int)
    summits = morphology.local_maxima(morphology.reconstruction(depth - MIN_PROMINENCE, depth))
    markers = ndi.label(summits & (depth > MIN_SUMMIT) & (filled > 0.5), np.ones((3, 3)))[0]
    labels = segmentation.watershed(-depth, markers, mask=filled > 0.5)
    return labels * (inside > 0.5) * (np.bincount(labels.ravel())[labels] >= least_area)


def typical_radius(masks):
    """The median radius of the largest disc in an object with its holes filled."""
    radii = [
        ndi.distance_transform_edt(np.pad(ndi.binary_fill_holes(mask[box] == label), 1)).max()
        for mask in masks
        for label, box in enumerate(ndi.find_objects(mask.astype(int)), 1)
        if box
    ]
    return np.median(radii)


def rings_off_the_frame(labels):
    """For each object that the frame does not cut, whether it is one piece with one hole."""
    return [
        betti(labels[box] == label) == (1, 1)
        for label, box in enumerate(ndi.find_objects(labels), 1)
        if box and all(s.start > 0 and s.stop < n for s, n in zip(box, labels.shape, strict=True))
    ]


def network(data, folder):
    """A column for each kind, on one network's maps, and one for myelin's share of rings."""
    variants = {
        "the network alone, with a watershed": None,
        "with persistence and TopoCut": {"max_steps": 0, "lambda_prior": 0},
        "and BAC, without the shape prior": {"lambda_prior": 0},
        "and BAC: TopoTrace": {},
    }
    scores = {name: {kind: [] for kind in TAUGHT} for name in variants}
    rings = {name: [] for name in variants}
    for kind in TAUGHT:
        images, masks = training(data / kind)
        path = folder / f"{kind}.topomodel"
        if not path.exists():
            tt.save_model(path, tt.train(images, masks, learner="network"))
        model, least_area = tt.load_model(path), typical_radius(masks) ** 2 / 4
        one_object = kind in SCORED_BY_IOU
        for _, pixels, truth in examples(data / kind / "test"):
            image = model.as_trained(NormalisedImage.of(pixels))  # its evidence is then kept
            for name, options in variants.items():
                if options is None:
                    found = plain_watershed(image, model, least_area, one_object)
                else:
                    found = tt.to_labels(tt.segment(image, model=model, **options), truth.shape)
                score = iou(found > 0, truth > 0) if one_object else f1(found, truth)
                scores[name][kind].append(score)
                if kind == "myelin":
                    rings[name] += rings_off_the_frame(found)
    for name in variants:
        columns = {**scores[name], "rings": rings[name]}
        print_row(name, [Figure(title, np.mean(values)) for title, values in columns.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["untrained", "network"])
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.models or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts = {
            "untrained": untrained,
            "network": lambda data: network(data, folder),
        }
        for part in arguments.parts:
            parts[part](arguments.data)


if __name__ == "__main__":
    main()
