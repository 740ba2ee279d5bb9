"""A quick decoding of the network's maps, and how well its objects match the true ones."""

import numpy as np

from topotrace.methods.top.height_maps import basins

_MIN_PROMINENCE = 0.17
_USUAL_AREA = 200  # cells; each pixel of a smaller object counts for more


def flood(height: np.ndarray, mask: np.ndarray, prominence: float = _MIN_PROMINENCE) -> np.ndarray:
    """Label the basins of a height map whose summits stand out by a prominence."""
    tree = basins(height, mask, 0.1)
    nodes = tree.cut(prominence, 1)
    nodes = nodes[np.argsort(tree.low[nodes])]
    by_leaf = np.repeat(np.arange(len(nodes)) + 1, tree.high[nodes] - tree.low[nodes])
    return by_leaf[tree.order[1:-1, 1:-1]] * mask


def best_overlaps(found: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each found object's best IoU with a true one, and its area."""
    columns = labels.max() + 2
    pairs = np.bincount((found * columns + labels).ravel(), minlength=(found.max() + 1) * columns)
    shared = pairs.reshape(-1, columns)
    areas = shared.sum(1)
    union = areas[:, None] + shared.sum(0) - shared
    return (shared / np.maximum(union, 1))[:, 1:].max(1), areas


def quality_targets(found: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best IoU of each pixel's found object, and the pixel's weight in the loss."""
    best, areas = best_overlaps(found, labels)
    weights = np.clip(np.sqrt(_USUAL_AREA / np.maximum(areas, 1)), 0.3, 2)
    weights[0] = 0
    return best[found], weights[found]
