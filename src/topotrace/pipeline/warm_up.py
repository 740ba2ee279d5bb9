"""Compile the hot loops before they are needed, by running each on a tiny image."""

from collections.abc import Iterator

import numpy as np

from topotrace.curves.raster import to_labels
from topotrace.curves.trace import from_labels
from topotrace.methods.top.proposals import propose
from topotrace.pipeline.cutting import cut
from topotrace.pipeline.segmentation import segment
from topotrace.pipeline.training import train
from topotrace.samples import donut_mask


def warm_up() -> Iterator[float]:
    """Yield the share that is done."""
    image = 200 * donut_mask((48, 64)).astype(np.uint8)
    yield 0.0
    to_labels(from_labels(image), image.shape)
    yield 0.1
    propose(np.dstack([image, image // 2, image]))
    yield 0.3
    segment(image.astype(float))
    yield 0.7
    cut(image, np.pad(np.zeros((44, 60), int), 2, constant_values=1), holes=1, exact=True)
    seeds = np.zeros(image.shape, int)
    seeds[24, 20] = 2
    cut(image, seeds, holes=0)
    yield 0.85
    segment(image, model=train([image], [image]))
    yield 1.0
