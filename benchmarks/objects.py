"""What belongs together: a cell and its nucleus, the slices of a solid, the frames of a track."""

import csv
from itertools import pairwise

import numpy as np
from common import Figure, examples, f1, iou, smooth_noise
from scipy import ndimage as ndi

EMBRYO_SPACING = (2.18, 1, 1)
OVULE_SPACING = (2.24, 1, 1)
FRAMES, FADING, NOISE = 12, 0.96, 2  # of the film
WARP, WARP_WIDTH = 2.5, 40  # pixels, from one frame to the next
MAX_PIXELS = 1e5  # of the image that the film is made from


def expanded(method, data):
    """Nuclei from one channel, and whole cells round them from the other, with no training."""
    scores, astray = [], 0
    for _, image, truth in examples(data / "twochannel/test"):
        nuclei, cells = method.expanded(image[..., 0], image[..., 1])
        scores.append(f1(cells, truth))
        astray += np.count_nonzero((nuclei > 0) & (cells != nuclei))
    yield Figure("F1", np.mean(scores), at_least=0.86)
    yield Figure("pixels of a nucleus outside its own cell", astray, at_most=0)


def solids(method, data):
    """Nuclei in a real stack: all of them with no clicks, and the fullest slice's carried."""
    ((_, stack, truth),) = examples(data / "nuclei3d/test")
    found = method.linked(stack, "Z", EMBRYO_SPACING)
    yield Figure("F1 in 3D", f1(found, truth), at_least=0.90)
    error = abs(np.count_nonzero(found) / np.count_nonzero(truth) - 1)
    yield Figure("error of the total volume", error, at_most=0.15)
    if hasattr(method, "carried"):
        start = int(np.argmax([np.count_nonzero(plane) for plane in truth]))
        found = method.carried(stack, truth[start], start)
        overlaps = [iou(found == label, truth == label) for label in np.unique(truth[start])[1:]]
        yield Figure("carried: mean IoU in 3D", np.mean(overlaps), at_least=0.65)


def warped_film(data):
    """A real field and its truth, each frame warped further and dimmer, with fresh noise."""
    rng = np.random.default_rng(0)
    small = (each for each in examples(data / "nuclei/test") if each[2].size < MAX_PIXELS)
    _, image, truth = max(small, key=lambda each: each[2].max())
    where, frames, labels = np.indices(truth.shape).astype(float), [], []
    for frame in range(FRAMES):
        plane = ndi.map_coordinates(image[..., 0] * FADING**frame, where, order=1, mode="nearest")
        frames.append(rng.normal(plane, NOISE))
        labels.append(ndi.map_coordinates(truth, where, order=0, mode="nearest"))
        where += WARP * np.stack([smooth_noise(rng, truth.shape, WARP_WIDTH) for _ in range(2)])
    return np.stack(frames), np.stack(labels)


def own_ids(found, truth):
    """For each true object, the id found on it, or 0 if there is none or another shares it."""
    under = {label: np.bincount(found[truth == label]).argmax() for label in np.unique(truth)[1:]}
    uses = np.bincount(list(under.values()))
    return {label: found_id * (uses[found_id] == 1) for label, found_id in under.items()}


def steps_followed(ids):
    """Of the true steps from one frame to the next, the share that one id makes alone."""
    steps = [
        0 < now[label] == then[label]
        for now, then in pairwise(ids)
        for label in now.keys() & then.keys()
    ]
    return np.mean(steps)


def tracks(method, data):
    """A film that is warped from one image of nuclei."""
    film, truth = warped_film(data)
    found = method.linked(film, "T")
    yield Figure("steps followed", steps_followed(map(own_ids, found, truth)), at_least=0.68)
    yield Figure("ids / true tracks", len(np.unique(found)) / len(np.unique(truth)), at_most=1.3)


def films(method, data):
    """Real films. The truth marks each cell, and tracks.csv names its mother."""
    for folder in sorted((data / "films").iterdir()):
        _, film, truth = map(np.stack, zip(*examples(folder), strict=True))
        found, mothers = method.tracked(film)
        ids = list(map(own_ids, found, truth))
        yield Figure(f"{folder.name}: steps followed", steps_followed(ids), at_least=0.88)
        with (folder / "tracks.csv").open() as file:
            lineage = {int(row["id"]): int(row["parent"]) for row in csv.DictReader(file)}
        lives = {label: [frame[label] for frame in ids if label in frame] for label in lineage}
        daughters = [
            (lives[daughter][0], lives[mother][-1])
            for daughter, mother in lineage.items()
            if lives[daughter] and lives.get(mother) and list(lineage.values()).count(mother) == 2
        ]
        right = sum(0 < mother == mothers.get(daughter) for daughter, mother in daughters)
        score = 2 * right / (len(daughters) + len(mothers))
        yield Figure(f"{folder.name}: F1 of {len(daughters)} daughters", score, at_least=0.4)


def packed_solids(method, data):
    """Noisy nuclei that nearly touch, in plant tissue."""
    ((_, stack, truth),) = examples(data / "ovules3d/test")
    yield Figure("F1 in 3D", f1(method.linked(stack, "Z", OVULE_SPACING), truth), at_least=0.78)


CASES = [expanded, solids, packed_solids, tracks, films]
