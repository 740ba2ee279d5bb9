"""The generalist as a source of evidence."""

import logging
from functools import partial
from threading import RLock
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, logit

from topotrace.evidence.evidence import Evidence
from topotrace.evidence.generalist import pyramid, scale
from topotrace.evidence.generalist.layers import DEPTH, FILLED, INSIDE, QUALITY
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage

logger = logging.getLogger(__name__)

_FILLED_BIAS = 0.3  # log odds; the scorer can reject a faint object, but not find a missing one
_MAX_RATIO = 0.999


class Generalist:
    """What the shipped network has seen in one image. Threads may share it.

    It holds no reference to the image, so that it goes when the image does.
    """

    def __init__(self) -> None:
        self._lock = RLock()
        self.whole_levels: dict[int, np.ndarray] = {}  # from the search for the size
        self._radius: float | None = None
        self._evidence: dict[tuple[float, bool], Evidence] = {}

    def radius(self, image: NormalisedImage) -> float:
        """Return the radius of a typical object, in pixels."""
        with self._lock:
            if self._radius is None:
                self._radius = scale.best_radius(self.summaries(image))
                logger.info("The network finds objects of radius %.3g px.", self._radius)
            return self._radius

    def summaries(self, image: NormalisedImage) -> dict[int, scale.LevelSummary]:
        """Describe each level of the image, from its own size down."""
        summaries = {}
        for level in range(pyramid.coarsest_level(image.shape) + 1):
            values = pyramid.values_at(image, level)
            maps = pyramid.predict(scale.probe(values))
            if maps.shape[:2] == values.shape[:2]:
                self.whole_levels[level] = maps
            summaries[level] = scale.summarise(maps)
        return summaries

    def evidence(self, image: NormalisedImage, radius: float, *, told: bool = False) -> Evidence:
        """Return the evidence round a radius. If it is `told`, far larger objects are ignored."""
        with self._lock:
            if (radius, told) not in self._evidence:
                if len(self._evidence) > 1:  # the first and the latest are kept
                    self._evidence.popitem()
                self._evidence[radius, told] = self._compute(image, radius, told)
            return self._evidence[radius, told]

    def _compute(self, image: NormalisedImage, radius: float, told: bool) -> Evidence:
        levels = pyramid.levels_for(radius, image.shape, 1 if told else pyramid.OCTAVES)
        known, self.whole_levels = {} if told else self.whole_levels, {}
        predict = partial(pyramid.predict_level, image, radius=radius if told else None)
        maps = {level: known[level] if level in known else predict(level) for level in levels}
        grid = Grid.covering(image.shape, 2 ** max(levels[0], 0))
        fused = pyramid.fuse(maps, radius, grid)
        filled = fused[..., FILLED] + _FILLED_BIAS
        # A pixel is a hole only if the network says so of an object, not if it doubts the object.
        wall = np.minimum(expit(fused[..., INSIDE]) / expit(fused[..., FILLED]), _MAX_RATIO)
        inside = np.minimum(filled, logit(wall))
        depth, quality = expit(fused[..., DEPTH]), expit(fused[..., QUALITY])
        return Evidence(grid, inside, filled, depth, quality, is_calibrated=True)


_by_image: WeakKeyDictionary[NormalisedImage, Generalist] = WeakKeyDictionary()


def generalist_of(image: NormalisedImage) -> Generalist:
    """Return the same `Generalist` for as long as an image lives, so no slider runs it again."""
    return _by_image.setdefault(image, Generalist())
