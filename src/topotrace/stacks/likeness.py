"""Finding an object again in another frame, by how it and its surroundings looked."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi
from skimage.feature import match_template

from topotrace.curves.raster import to_labels
from topotrace.stacks.detections import Detection

_MARGIN_IN_RADII, _MIN_MARGIN = 0.3, 2  # of the surroundings; the latter is in pixels
_BLUR = 1.0  # pixels
_GLARE, _HALO = 2.5, 2  # times the object's own peak, and the pixels round that
_STRAYING = 0.15  # a match at the edge of the search loses so much of its correlation


class Match(NamedTuple):
    """Where an object was found again, and how well."""

    shift: np.ndarray  # from where it was seen
    correlation: float
    strength: float  # its contrast, as a share of what it had


@dataclass(frozen=True)
class Likeness:
    """A small picture of an object, from a frame in which it was outlined."""

    seen: Detection
    corner: np.ndarray
    mask: np.ndarray
    colour: np.ndarray  # the mixture of channels in which it differs most from its surroundings
    picture: np.ndarray

    @classmethod
    def of(cls, seen: Detection, values: np.ndarray) -> "Likeness":
        """Cut an object out of its frame's (H, W, channels) values."""
        margin = max(_MARGIN_IN_RADII * seen.radius, _MIN_MARGIN)
        bounds = np.reshape(seen.footprint.bounds, (2, 2))
        corner, end = np.rint(bounds + np.array([[-margin], [margin + 1]])).astype(int)
        patch = _patch(values, corner, end)
        mask = to_labels([each.shifted(-corner) for each in seen.regions], patch.shape[:2]) > 0
        colour = (patch[mask] - patch[~mask].mean(axis=0)).sum(axis=0) / max(mask.sum(), 1)
        picture = ndi.gaussian_filter(patch @ colour, _BLUR)
        return cls(seen, corner, mask, colour, picture)

    def find(self, values: np.ndarray, expected: np.ndarray, reach: float) -> Match:
        """Return the best match that has its centre within `reach` of the expected point."""
        span = int(np.ceil(reach))
        first = np.rint(expected - self.seen.centre).astype(int) - span
        start = self.corner + first
        area = _patch(values, start, start + self.mask.shape + 2 * span) @ self.colour
        area = self._without_glare(ndi.gaussian_filter(area, _BLUR))
        correlations = match_template(area, self._without_glare(self.picture))
        straying = ((np.indices(correlations.shape) / span - 1) ** 2).sum(axis=0)
        merits = np.where(straying <= 1, correlations - _STRAYING * straying, -np.inf)
        row, column = np.unravel_index(merits.argmax(), merits.shape)
        there = area[row:, column:][: self.mask.shape[0], : self.mask.shape[1]]
        had = self._contrast(self.picture)
        strength = self._contrast(there) / had if had > 0 else 0.0
        return Match(first + np.array([row, column]), float(correlations[row, column]), strength)

    def _without_glare(self, picture: np.ndarray) -> np.ndarray:
        """Blank out far brighter neighbours, which would outweigh a dim object."""
        background = np.median(self.picture[~self.mask])
        peak = self.picture[self.mask].max(initial=background)
        glare = ndi.binary_dilation(
            picture - background > _GLARE * (peak - background), iterations=_HALO
        )
        return np.where(glare, background, picture)

    def _contrast(self, picture: np.ndarray) -> float:
        if not self.mask.any():
            return 0.0
        return float(np.median(picture[self.mask]) - np.median(picture[~self.mask]))


def _patch(values: np.ndarray, corner: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return a window of the values, in which the frame's edge is repeated beyond it."""
    rows, columns = (np.arange(corner[k], end[k]).clip(0, values.shape[k] - 1) for k in (0, 1))
    return values[np.ix_(rows, columns)].astype(float)
