"""Fit the weights of `Picker`, on the images that the network may be trained on.

PYTHONPATH=benchmarks python -m training.fit_picking DATA [ROUNDS]

A simulated user clicks on objects of real images and of generated scenes: mostly in the middle of
the largest mistake, and sometimes carelessly. Each round fits the weights to what the last round's
weights led to, and writes `fitted.json`. A round takes about two minutes.
Run `fit_advice.py` afterwards, as its weights build on these.
"""

import json
import sys
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from common import iou
from scipy.optimize import minimize
from scipy.special import expit, softmax

import topotrace as tt
from topotrace.curves.raster import window_round
from topotrace.imaging.filters import depths
from topotrace.interactive.picking import weights
from topotrace.interactive.picking.scorer import Scorer
from topotrace.parameters import ProposeSettings
from training.fields import log_uniform
from training.generated_scenes import scenes
from training.samples import SETS, generate_scene

IMAGES, SIDE = 3, 400  # of each set of crowds, and the most pixels along their sides
LONE_SETS, LONE_IMAGES = ("free/breast", "free/ultrasound", "lesions/train"), 9
VARIED_SCENES, VARIED_SIDE, VARIED_RADII = 60, 224, (6, 60)
SESSIONS, CLICKS = 15, 5  # for each set
SHARES = {"plain scenes": 3, "varied scenes": 8} | dict.fromkeys(LONE_SETS, 1.8)
# Every so many images are seen without the network too, so the weights serve that setting as well.
WITHOUT_NETWORK = 4
CARELESS_SHARE, CARELESS_DEPTH = 0.35, 0.35
BOX_SLACK = 0.15  # the most on each side, as a share of the object
SHARPNESS = 20  # nats for each unit of IoU, in the probabilities that shapes should get
IOU_WORTH = 10  # nats for each unit of expected IoU
PIXELS = 300  # sampled at each click
SHAPE_PENALTY, PIXEL_PENALTY = 0.01, 0.001


class Case(NamedTuple):
    features: dict
    truth: np.ndarray  # each shape's IoU, or whether each pixel was wrong
    weight: float = 1.0
    given: np.ndarray | None = None  # scores to which the weighted features are added


class Notes(NamedTuple):
    """The truth about all that is scored in one session goes into `cases`."""

    target: np.ndarray
    cases: dict

    def add_shapes(self, hypotheses, features, table, given=None):
        rays = hypotheses.rays
        inside = self.target[rays.pixels[..., 0], rays.pixels[..., 1]] & rays.on_image
        shared = (hypotheses.masks & inside).sum(axis=1) @ rays.areas
        overlap = shared / (hypotheses.areas + inside.sum(axis=0) @ rays.areas - shared)
        self.cases[table].append(Case(features, overlap, given=given))

    def add_pixels(self, near, features, table, given=None):
        free = np.flatnonzero(near.pixels.may_change)
        if not len(free):
            return
        chosen = np.random.default_rng(0).choice(free, PIXELS)
        pixels = np.minimum(near.points.reshape(-1, 2)[chosen], np.subtract(self.target.shape, 1))
        wrong = self.target[tuple(pixels.astype(int).T)] == near.corrective.click.inside
        sampled = {name: values.ravel()[chosen] for name, values in features.items()}
        given = None if given is None else given.ravel()[chosen]
        # A click counts by the area at stake, but no single click swamps the rest.
        at_stake = len(free) * near.factor**2 / max(self.target.sum(), near.corrective.mask.sum())
        self.cases[table].append(Case(sampled, wrong, min(at_stake, 10), given))


class Recorder(Scorer):
    """A scorer that takes notes."""

    def score_shapes(self, hypotheses, features, table):
        self.notes.add_shapes(hypotheses, features, table)
        return super().score_shapes(hypotheses, features, table)

    def score_pixels(self, near, features, table):
        self.notes.add_pixels(near, features, table)
        return super().score_pixels(near, features, table)


class RecordingPicker(tt.Picker):
    def _scorer_for(self, prompt):
        scorer = Recorder(self._scorer.pyramid, self._scorer.sources)
        scorer.notes = self.notes
        return scorer


def real_images(folder, count, rng):
    """Yield some of a set's images with their labels. Of a crowd, a part is enough."""
    paths = sorted((folder / "images").iterdir())
    for path in paths[:: max(len(paths) // count, 1)][:count]:
        image = iio.imread(path)
        truth = iio.imread(next((folder / "truth").glob(f"{path.stem}.*"))).astype(int)
        if len(np.unique(truth)) > 2:
            on_objects = np.argwhere(truth > 0)
            middle = on_objects[rng.integers(len(on_objects))]
            last = np.maximum(np.subtract(truth.shape, SIDE), 0)
            top, left = np.clip(middle - SIDE // 2, 0, last)
            image, truth = (each[top : top + SIDE, left : left + SIDE] for each in (image, truth))
        if truth.any():
            yield image, truth


def varied_scenes(rng):
    """Yield scenes of the kinds that the network was trained on, with their labels."""
    while True:
        scene = generate_scene(rng, VARIED_SIDE, log_uniform(rng, *VARIED_RADII))
        if (truth := scene.labels * (scene.inside > 0)).any():
            yield scene.image, truth.astype(int)


def labelled_images(data, rng):
    """Return each set's images with their labels."""
    counts = {name: LONE_IMAGES if name in LONE_SETS else IMAGES for name in SETS}
    found = {name: list(real_images(data / name, count, rng)) for name, count in counts.items()}
    found["plain scenes"] = [(image, truth) for _, image, truth in scenes()]
    found["varied scenes"] = list(islice(varied_scenes(rng), VARIED_SCENES))
    return found


def pickers(images):
    """Return for each set its images' pickers and labels."""
    pixels_alone = tt.Recipe(propose=ProposeSettings(evidence="image"))
    return {
        kind: [(RecordingPicker(image), truth) for image, truth in own]
        + [
            (RecordingPicker(image, recipe=pixels_alone), truth)
            for image, truth in own[::WITHOUT_NETWORK]
        ]
        for kind, own in images.items()
    }


def next_click(target, found, rng):
    window = window_round(target | found, pixels=1)
    missed, extra = (np.pad(each[window], 1) for each in (target & ~found, found & ~target))
    depth = np.maximum(depths(missed), depths(extra))[1:-1, 1:-1]
    if depth.max() <= 1:
        return None
    least = CARELESS_DEPTH if rng.random() < CARELESS_SHARE else 0.95
    row, column = rng.choice(np.argwhere(depth >= least * depth.max()))
    pixel = row + window[0].start, column + window[1].start
    return *pixel, target[pixel]


def loose_box(target, rng):
    rows, columns = window_round(target)
    corners = np.array([(rows.start, columns.start), (rows.stop, columns.stop)]) - 0.5
    slack = rng.uniform(0, BOX_SLACK, (2, 2)) * np.ptp(corners, axis=0) + 1
    return (corners + slack * [[-1], [1]]).ravel()


def simulate(by_kind, cases, rng, clicks, boxes=True, sessions=SESSIONS):
    """Note the cases of each kind, and print the mean IoU after each click and then of a box."""
    for kind, images in by_kind.items():
        curves, order = [], rng.permutation(len(images))
        for session in range(int(sessions * SHARES.get(kind, 1))):
            picker, truth = images[order[session % len(images)]]
            labels, areas = np.unique(truth[truth > 0], return_counts=True)
            target = truth == rng.choice(labels[areas >= np.median(areas) / 2])
            picker.notes = Notes(target, cases)
            picker._start.cache_clear()
            made, found, curve = [], np.zeros_like(target), []
            for _ in range(clicks):
                if click := next_click(target, found, rng):
                    made.append(click)
                    found = tt.to_labels([picker.outline(made)], target.shape) > 0
                curve.append(iou(found, target))
            if boxes:
                boxed = picker.outline([], loose_box(target, rng))
                curve.append(iou(tt.to_labels([boxed], target.shape) > 0, target))
            curves.append(curve)
        print(f"{kind:18}", np.mean(curves, axis=0).round(2), flush=True)


def stacked(cases):
    names = dict.fromkeys(name for case in cases for name in case.features)
    names = [name for name in names if name not in weights.SET_BY_HAND]
    columns = [
        np.concatenate([case.features.get(name, np.zeros(len(case.truth))) for case in cases])
        for name in names
    ]
    table = np.column_stack(columns).astype(np.float32)
    return names, table, np.where(table.std(axis=0) > 0, table.std(axis=0), 1)


def fitted(loss, cases, penalty):
    """Minimise a loss of the rows' scores, with a penalty on the standardised weights."""
    names, table, scales = stacked(cases)
    given = 0 if cases[0].given is None else np.concatenate([case.given for case in cases])

    def objective(standard):
        value, gradients = loss(given + table @ (standard / scales).astype(np.float32))
        gradient = gradients.astype(np.float32) @ table / scales
        return value + penalty * standard @ standard / 2, gradient + penalty * standard

    best = minimize(
        objective, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    return {
        name: round(float(value), 3) for name, value in zip(names, best.x / scales, strict=True)
    }


def fit_shapes(cases):
    """Fit the shapes' probabilities to their IoUs, and make the expected IoU high."""
    wanted = np.concatenate([softmax(SHARPNESS * case.truth) for case in cases])
    overlaps = np.concatenate([case.truth for case in cases])
    sizes = [len(case.truth) for case in cases]
    starts = np.cumsum([0, *sizes[:-1]])

    def of_case(function, values):
        return np.repeat(function.reduceat(values, starts), sizes)

    def loss(scores):
        scores = scores.astype(float) - of_case(np.maximum, scores)
        logs = scores - np.log(of_case(np.add, np.exp(scores)))
        probabilities = np.exp(logs)
        value = -wanted @ logs - IOU_WORTH * probabilities @ overlaps
        better = overlaps - of_case(np.add, probabilities * overlaps)
        return value / len(cases), (
            probabilities - wanted - IOU_WORTH * probabilities * better
        ) / len(cases)

    return fitted(loss, cases, SHAPE_PENALTY)


def fit_pixels(cases):
    """Fit a logistic regression of whether pixels were wrong."""
    wrong = np.concatenate([case.truth for case in cases])
    shares = np.repeat([case.weight for case in cases], PIXELS)
    shares = shares / shares.sum()

    def loss(scores):
        return shares @ (np.logaddexp(0, scores) - wrong * scores), shares * (expit(scores) - wrong)

    return fitted(loss, cases, PIXEL_PENALTY)


def fit(cases):
    for table, found in cases.items():
        is_of_pixels = table.endswith(("add", "remove"))
        weights.FITTED[table] = (fit_pixels if is_of_pixels else fit_shapes)(found)


def save():
    text = json.dumps(weights.FITTED, indent=2)
    Path(weights.__file__).with_name("fitted.json").write_text(text + "\n")


def main(data, rounds):
    rng, cases = np.random.default_rng(0), defaultdict(list)
    by_kind = pickers(labelled_images(data, rng))
    for _ in range(rounds):
        # The pixels' features depend on the shapes' weights, so older cases of them mislead.
        cases["add"], cases["remove"] = [], []
        simulate(by_kind, cases, rng, CLICKS)
        simulate(by_kind, cases, rng, 1, boxes=False)  # a session has only one first click
        fit(cases)
        save()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 2)
