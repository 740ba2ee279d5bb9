"""What belongs together: a cell and its nucleus, the slices of a solid, the frames of a track."""

from itertools import pairwise

import numpy as np
from common import Figure, examples, f1, iou, smooth_noise
from scipy import ndimage as ndi

EMBRYO_SPACING = (2.18, 1, 1)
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


def tracks(method, data):
    """Of the true steps from one frame to the next, the share that one id makes alone."""
    film, truth = warped_film(data)
    found = method.linked(film, "T")
    steps = [
        0 < now[label] == then[label]
        for now, then in pairwise(map(own_ids, found, truth))
        for label in now.keys() & then.keys()
    ]
    yield Figure("steps followed", np.mean(steps), at_least=0.68)
    yield Figure("ids / true tracks", len(np.unique(found)) / len(np.unique(truth)), at_most=1.3)


CASES = [expanded, solids, tracks]
