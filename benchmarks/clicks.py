"""A simulated user clicks in an object's middle, and then in the middle of the largest error."""

import numpy as np
from common import Figure, betti, examples, iou
from scipy import ndimage as ndi

KINDS = ("lesions", "photos", "ultrasound", "glands", "cells", "histology")
UNFAMILIAR = ("histology", "neurons", "bacteria", "blood", "particles", "glands")
SINGLE = ("lesions", "photos", "ultrasound")  # one object an image
IMAGES, OBJECTS, CLICKS = 6, 3, 5
REPORTED = (1, 3, 5)  # clicks
PHOTO_UNSURE = 128  # the label of the pixels along an outline


def deepest(mask):
    depth = ndi.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    return depth.max(), np.unravel_index(depth.argmax(), mask.shape)


def targets(kind, truth):
    """The image's one object, or a few of spread sizes that are no slivers."""
    if kind in SINGLE:
        return [truth > (PHOTO_UNSURE if kind == "photos" else 0)]
    areas = np.bincount(truth.ravel())
    whole = [i for i in np.argsort(areas) if i and areas[i] >= np.median(areas[1:]) / 2]
    places = {len(whole) * (2 * k + 1) // (2 * OBJECTS) for k in range(OBJECTS)}
    return [truth == whole[place] for place in sorted(places)]


def clicked(pick, target):
    """The IoU after each click, and how many answers broke a click or were not one piece."""
    made, scores, broken, found = [], [], 0, np.zeros_like(target)
    for _ in range(CLICKS):
        depth, point = max(deepest(target & ~found), deepest(found & ~target))
        if depth > 1:
            made.append((*map(int, point), bool(target[point])))
            found = pick(list(made))
            obeyed = all(found[row, column] == inside for row, column, inside in made)
            broken += not obeyed or betti(found)[0] != 1
        scores.append(iou(found, target))
    return scores, broken


def by_clicks(method, data, pretrained, bounds, kinds=KINDS):
    means, broken = [], 0
    for kind in kinds:
        pairs, curves = list(examples(data / kind / "test")), []
        for _, image, truth in pairs[:: max(len(pairs) // IMAGES, 1)][:IMAGES]:
            pick = method.picker(image, pretrained)
            for target in targets(kind, truth):
                curve, wrong = clicked(pick, target)
                curves.append(curve)
                broken += wrong
        means.append(np.mean(curves, axis=0))
        for count in REPORTED:
            yield Figure(f"{kind}: IoU after {count}", means[-1][count - 1])
    for count, bound in zip(REPORTED, bounds, strict=True):
        yield Figure(f"mean IoU after {count}", np.mean(means, axis=0)[count - 1], at_least=bound)
    yield Figure("answers that broke a click or were in pieces", broken, at_most=0)


def clicks(method, data):
    """No training and no downloaded weights."""
    yield from by_clicks(method, data, False, (0.50, 0.66, 0.76))


def clicks_pretrained(method, data):
    """With SAM's advice, which needs the pretrained extra."""
    yield from by_clicks(method, data, True, (0.62, 0.76, 0.83))


def clicks_unfamiliar(method, data):
    """On sets that neither the network nor the clicks' weights learnt from."""
    yield from by_clicks(method, data, False, (0.70, 0.83, 0.87), UNFAMILIAR)


CASES = [clicks, clicks_pretrained, clicks_unfamiliar]
