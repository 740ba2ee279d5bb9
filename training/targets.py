"""What the network learns to give for a label image."""

import cv2
import numpy as np

from training.fields import distance_to_zero

INSIDE, FILLED, DEPTH, EDGE, LOG_RADIUS, WEIGHT, LABELS = range(7)

# Objects outside this range of radii, in pixels, are for another level of the pyramid.
_MIN_RADIUS, _MAX_RADIUS = 2.5, 26


def inner_distances(labels: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the edge of its object, and 0 outside objects."""
    values = labels.astype(np.float32)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    interior = (cv2.erode(values, cross) == cv2.dilate(values, cross)) & (labels > 0)
    return (distance_to_zero(interior) + np.float32(0.5)) * (labels > 0)


def object_radii(labels: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return the radius of the largest disc in each object, by label."""
    radii = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(radii, labels.ravel(), distances.ravel())
    return radii


def make_targets(
    labels: np.ndarray, inside: np.ndarray, radii: np.ndarray | None = None
) -> np.ndarray:
    """Return the (H, W, 7) targets of filled objects, of which `inside` is what is not hole.

    `radii` gives each pixel its object's true radius, where the picture is too small or too
    coarse to show it.
    """
    distances, filled = inner_distances(labels), labels > 0
    seen_radii = np.maximum(object_radii(labels, distances), 0.5)[labels]
    radii = np.maximum(seen_radii if radii is None else radii, 0.5)
    edge = filled * np.clip(2.25 - distances, 0, 1)
    weight = np.clip(np.sqrt(8 / radii), 0.7, 1.4)
    weight *= np.clip(np.minimum(radii / _MIN_RADIUS, _MAX_RADIUS / radii) ** 2, 0.1, 1)
    maps = [
        inside,
        filled,
        distances / seen_radii,
        edge,
        np.log2(radii),
        np.where(filled, weight, 1),
    ]
    numbers = np.cumsum(np.bincount(np.append(labels, 0)) > 0) - 1
    return np.stack([*maps, numbers[labels]], -1, dtype=np.float32)
