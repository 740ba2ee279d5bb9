"""What each part contributes: accuracy with one part left out.

python benchmarks/ablation.py DATA [image | network] [--models FOLDER]

The folder keeps a network for each kind, as KIND.topomodel. One that is missing is trained.
"""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import Figure, betti, examples, f1, iou, training
from peers import grey
from scipy import ndimage as ndi
from scipy.cluster.vq import kmeans2
from scipy.special import expit
from skimage import morphology, segmentation

import topotrace as tt
from topotrace.candidates import ranking
from topotrace.candidates.sources import MaskList
from topotrace.imaging import looks
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.top import bandwidths
from topotrace.methods.top.sources import MeanShiftSource
from topotrace.segmentation import decoders

PAPER_TOP = {"sigma_value": 3, "sigma_space": 5, "threshold": 5, "flat": True, "paper_units": True}
PAPER_BAC = {"per_contour": True, "lambda_image": 0.3, "lambda_smooth": 0.3}

# The paper's images have no `train` folder of all their kinds.
UNTAUGHT = ("paper/test", "lesions/train", "nuclei/train", "histology/train", "neurons/train")
UNTAUGHT += ("blood/train", "particles/train", "bacteria/train")
UNLABELLED = {"paper/test", "lesions/train"}  # their truth is a mask
IMAGES_OF_A_CROWD = 3

TAUGHT = ("histology", "cells", "twochannel", "myelin", "glands", "ultrasound")
SCORED_BY_IOU = {"ultrasound"}
MIN_PROMINENCE, MIN_SUMMIT = 0.12, 0.3  # of the depth, for a plain watershed's markers


def on_pixels(**options):
    def segment(image):
        return tt.segment(image, evidence="image", **options)

    return segment


def from_k_means(image):
    """The paper's baseline start: the pieces of the rarer of two clusters of grey values."""
    plane = ndi.gaussian_filter(grey(image), 1.5)
    centres = kmeans2(plane.ravel()[::7], np.percentile(plane, [5, 99]), minit="matrix")[0]
    bright = plane > centres.mean()
    pieces = tt.from_labels(ndi.label(min(bright, ~bright, key=np.sum))[0], smooth=True)
    return tt.refine(image, [piece for piece in pieces if piece.area > 15], evidence="image")


def without(name):
    whole = decoders.image_sources

    def others(*arguments, **options):
        return [source for source in whole(*arguments, **options) if source.name != name]

    return patch.object(decoders, "image_sources", others)


def without_top():
    return patch.object(MeanShiftSource, "find_masks", MaskList([]).find_masks)


def mean_f1(segment, data, folder):
    pairs = [(image, truth) for _, image, truth in examples(data / folder)]
    if folder in UNLABELLED:
        pairs = [(image, ndi.label(truth)[0]) for image, truth in pairs]
    else:
        pairs = pairs[:IMAGES_OF_A_CROWD]
    scores = [f1(tt.to_labels(segment(image), truth.shape), truth) for image, truth in pairs]
    return Figure(folder, np.mean(scores))


def print_row(name, figures):
    print(
        f"| {name} | " + " | ".join(f"{figure.value:.2f}" for figure in figures) + " |", flush=True
    )


def pixels_alone(data):
    """A column of F1 for each kind, with `evidence="image"`."""
    changes = {
        "all parts": nullcontext(),
        "without TOP's own candidates": without_top(),
        "without level sets": without("level sets"),
        "without ridges": without("ridges"),
        "without likeness in colour": patch.object(ranking, "_OPPOSITE_COLOUR", 0),
        "without likeness in size": patch.object(ranking, "_ODD_SIZE", 0),
        "without the doubt of clumps": patch.object(ranking, "_CLUMP_RADII", np.inf),
        "without the background's level": patch.object(ranking, "_AT_BACKGROUND", 0),
        "without the term for surrounds": patch.object(ranking, "_SURROUND", 0),
        "without crisp outlines": patch.object(ranking, "_is_crisp", return_value=False),
        "without recognising H&E": patch.object(looks, "shows_haematoxylin", return_value=False),
        "without shrinking texture": patch.object(bandwidths, "is_textured", return_value=False),
        "without levelling": patch.object(
            decoders, "flattened", lambda v: v - np.median(v, (0, 1))
        ),
    }
    methods = {
        "without BAC": on_pixels(max_steps=0),
        "the paper's TOP+BAC at (3, 5, 5)": on_pixels(**PAPER_TOP, **PAPER_BAC),
        "k-means start, then BAC": from_k_means,
    }
    for name, change in changes.items():
        with change:
            print_row(name, [mean_f1(on_pixels(), data, folder) for folder in UNTAUGHT])
    for name, segment in methods.items():
        print_row(name, [mean_f1(segment, data, folder) for folder in UNTAUGHT])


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
    parser.add_argument("parts", nargs="*", default=["image", "network"])
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.models or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts = {
            "image": pixels_alone,
            "network": lambda data: network(data, folder),
        }
        for part in arguments.parts:
            parts[part](arguments.data)


if __name__ == "__main__":
    main()
