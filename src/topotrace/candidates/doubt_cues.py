"""Signs that an outline is wrong. The higher a cue is, the more doubtful the outline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from scipy.special import expit, logit

from topotrace.candidates.candidates import Candidates
from topotrace.candidates.grid import WorkingGrid
from topotrace.curves.raster import Window, rasterise, widened
from topotrace.curves.region import Region
from topotrace.curves.rings import signed_area
from topotrace.imaging.filters import depths

_REACH = 0.4  # the surroundings are so wide, as a share of the region's depth
_MIN_REACH = 2  # working pixels
_RIVAL_IOU = 0.15  # a candidate that overlaps less is a neighbour, not a rival
_NEARNESS_POWER = 4  # makes the overlap count for more than the score, in finding a twin
_SAME_IOU = 0.75  # refinement, and tracing on a grid, change an outline by so much
_MIN_CHANCE = 0.005
_MAX_SUPPORT = 4  # in salience
_PERSISTENCE_RANGE = (0.01, 1.5)  # a candidate that lasts still longer is no surer
_LOW_LEVEL, _HIGH_LEVEL = 0.25, 0.75  # between which the threshold is moved
# These bounds keep noise from deciding a ratio or a logarithm.
_MIN_CONCAVITY = 0.01  # of the area
_MIN_DENT = 0.03  # of the radius
_MIN_CONTRAST = 0.5  # percent
_MIN_DIFFERENCE = 1.0  # percent
_TINY = 1e-6


@dataclass(frozen=True)
class Maps:
    """What is known of each pixel of a grid. Only evidence gives the chances, from 0 to 1."""

    grid: WorkingGrid
    values: np.ndarray  # the image, smoothed
    inside: np.ndarray | None = None  # the chance of being object
    core: np.ndarray | None = None  # the evidence's depth


@dataclass(frozen=True)
class Patch:
    """A region and its surroundings on the grid."""

    window: Window
    mask: np.ndarray
    filled: np.ndarray  # the mask with its holes
    depth: float  # of the innermost pixel of `filled`
    around: np.ndarray
    colour: np.ndarray  # the region's mean value, by channel
    background: np.ndarray  # the median value round it

    @classmethod
    def of(cls, region: Region, maps: Maps) -> "Patch | None":
        """Return a region's patch, or None if it holds no pixel of the grid, or all of them."""
        grid = maps.grid
        local = region.mapped(grid.from_image)
        box, own = rasterise(local, grid.shape)
        if not own.any() or not region.polygon.convex_hull.area:
            return None
        window = widened(box, grid.shape, share=_REACH / 2, pixels=_MIN_REACH + 1)
        values = maps.values[window]
        place = tuple(
            slice(inner.start - outer.start, inner.stop - outer.start)
            for inner, outer in zip(box, window, strict=True)
        )
        mask, filled = np.zeros((2, *values.shape[:2]), bool)
        mask[place] = own
        filled[place] = rasterise(Region(local.outline), grid.shape)[1] if local.holes else own
        if filled.all():
            return None
        depth, distance = float(depths(filled).max()), depths(~filled)
        around = ~filled & (distance <= max(_REACH * depth, _MIN_REACH))
        colour, background = values[mask].mean(axis=0), np.median(values[around], axis=0)
        return cls(window, mask, filled, depth, around, colour, background)

    def relief(self, values: np.ndarray) -> np.ndarray:
        """Put the image's values on a scale from 0 in the surroundings to 1 in the region."""
        step = self.colour - self.background
        return (values - self.background) @ step / (step @ step + _TINY)


class Descriptor(NamedTuple):
    """What a region is compared with the others by."""

    log_area: float
    log_contrast: float
    colour: np.ndarray

    @classmethod
    def of(cls, patch: Patch) -> "Descriptor":
        contrast = np.linalg.norm(patch.colour - patch.background)
        return cls(np.log(patch.mask.sum()), np.log(contrast + _MIN_CONTRAST), patch.colour)


class Population:
    """What is usual among the regions of an image."""

    def __init__(self, descriptors: Sequence[Descriptor]) -> None:
        areas, contrasts, colours = map(np.array, zip(*descriptors, strict=True))
        self._usual = Descriptor(np.median(areas), np.median(contrasts), np.median(colours, axis=0))
        self._colour_spread = np.median(np.linalg.norm(colours - self._usual.colour, axis=1))

    def cues(self, own: Descriptor) -> dict[str, float]:
        """Return how far a region differs from the usual."""
        difference = np.linalg.norm(own.colour - self._usual.colour)
        return {
            "small": max(self._usual.log_area - own.log_area, 0),
            "faint": self._usual.log_contrast - own.log_contrast,
            "odd_colour": np.log1p(difference / (self._colour_spread + _MIN_DIFFERENCE)),
        }


def own_cues(region: Region, patch: Patch, maps: Maps, candidates: Candidates) -> dict[str, float]:
    """Return the cues that do not depend on the other regions of the image."""
    cues = _candidate_cues(region, candidates) | _shape_cues(region)
    return cues | {"unstable": _instability(patch, maps), "surrounded": _surroundings(patch, maps)}


def _candidate_cues(region: Region, candidates: Candidates) -> dict[str, float]:
    """Tell whether a good and lasting candidate agrees with the region, and whether others vie."""
    iou = candidates.table.iou_with(region)
    near = np.flatnonzero(iou > _RIVAL_IOU)
    iou, salience = iou[near], candidates.own_scores.salience[near]
    votes = salience**2
    twin = near[np.argsort(salience * iou**_NEARNESS_POWER)[-1:]]
    persistence = np.clip(candidates.table.persistence[twin].max(initial=0), *_PERSISTENCE_RANGE)
    likeness = np.minimum(iou / _SAME_IOU, 1) ** _NEARNESS_POWER
    quality = (candidates.own_scores.rank[near] / 100 * likeness).max(initial=0)
    return {
        "low_quality": -logit(np.clip(quality, _MIN_CHANCE, 1 - _MIN_CHANCE)),
        "unsupported": 1 - min((salience * iou).max(initial=0) / _MAX_SUPPORT, 1),
        "rivalled": 1 - votes @ iou / (votes.sum() + _TINY),
        "fleeting": -np.log(persistence),
    }


def _instability(patch: Patch, maps: Maps) -> float:
    """Tell how much of the region's area comes and goes as a threshold on the image is moved."""
    relief = patch.relief(maps.values[patch.window])
    at_high = patch.mask & (relief > _HIGH_LEVEL)
    at_low = patch.mask | (patch.around & (relief > _LOW_LEVEL))
    return 1 - at_high.sum() / at_low.sum()


def _shape_cues(region: Region) -> dict[str, float]:
    """Tell how the outline falls short of its convex hull, as that of two joined objects does."""
    hull, area = region.polygon.convex_hull, abs(signed_area(region.outline))
    deepest = shapely.distance(shapely.points(region.outline), hull.boundary).max()
    return {
        "concave": np.log(max(1 - area / hull.area, 0) + _MIN_CONCAVITY),
        "necked": np.log(deepest / np.sqrt(hull.area / np.pi) + _MIN_DENT),
    }


def _surroundings(patch: Patch, maps: Maps) -> float:
    """Return the mean chance that the pixels round the region are object too."""
    if maps.inside is None:
        return 0.0
    return maps.inside[patch.window][patch.around].mean()


class DoubtWeights(NamedTuple):
    """What each cue adds to the log odds of being wrong. `training/fit_doubt.py` fits them."""

    intercept: float = 0
    unsupported: float = 0  # no candidate with a high score is like the region
    rivalled: float = 0  # the candidates with high scores there are unlike it
    fleeting: float = 0  # its own candidate soon merges with a neighbour as T rises
    unstable: float = 0  # its area changes much with the threshold
    concave: float = 0  # it fills little of its convex hull
    necked: float = 0  # it has a deep dent
    surrounded: float = 0  # the evidence goes on beyond its outline
    # These compare it with the other regions of the image.
    small: float = 0
    faint: float = 0
    odd_colour: float = 0
    # This is the predicted log odds that the likeliest candidate like the region is wrong.
    low_quality: float = 0

    def chance(self, cues: Mapping[str, float]) -> float:
        """Return the chance that a region with these cues is wrong."""
        return float(expit(self.intercept + sum(getattr(self, n) * cues[n] for n in cues)))


# A candidate's predicted quality already sums up what the other cues say of evidence.
FROM_EVIDENCE = DoubtWeights(intercept=-0.89, rivalled=1.59, surrounded=2.88, low_quality=0.78)
FROM_PIXELS = DoubtWeights(
    intercept=-1.42,
    unsupported=0.81,
    rivalled=1.2,
    fleeting=0.5,
    unstable=3.8,
    concave=0.32,
    necked=0.27,
    small=0.19,
    faint=0.25,
    odd_colour=0.56,
)
