"""An object's contrast on one slice, and its outline at half maximum where it fades at a pole."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels

SMOOTHING = 1.0  # pixels of blur, which the values given to this module should have

_BACKGROUND_BAND = (2.0, 5.0)  # pixels from the outline, between which the surroundings are read
_EDGE_LEVEL = 0.5  # a blurred edge lies at half the object's height above its surroundings
_IN_FOCUS = 0.75  # the share of its full contrast down to which an object keeps its outline
_MIN_CONTRAST_TO_NOISE = 1.5  # contrast, in standard deviations of the object's own values
_MIN_CAP = 0.15  # what is left at a pole, as a share of the outline that it is sought in


class Contrast(NamedTuple):
    """The local background, the object's difference from it, and the object's own deviation."""

    background: np.ndarray
    difference: np.ndarray
    deviation: float

    @classmethod
    def of(cls, region: Region, values: np.ndarray, taken: np.ndarray | None = None) -> "Contrast":
        """Measure a region on (H, W, channels) values. `taken` pixels are not surroundings."""
        near, far = _BACKGROUND_BAND
        (rows, columns), mask = rasterise(region, values.shape[:2])
        nothing = cls(np.zeros(values.shape[2]), np.zeros(values.shape[2]), 0.0)
        if not mask.any():
            return nothing
        top, left = max(rows.start - int(far), 0), max(columns.start - int(far), 0)
        window = np.s_[top : rows.stop + int(far), left : columns.stop + int(far)]
        patch = values[window]
        outside = np.ones(patch.shape[:2], bool)
        outside[
            rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
        ] = ~mask
        distance = ndi.distance_transform_edt(outside)
        band = (distance > near) & (distance <= far)
        if taken is not None and (free := band & ~taken[window]).any():
            band = free
        if not band.any():
            return nothing
        background, inside = np.median(patch[band], axis=0), patch[~outside]
        deviation = float(np.linalg.norm(inside.std(axis=0)))
        return cls(background, np.median(inside, axis=0) - background, deviation)

    @property
    def magnitude(self) -> float:
        """The norm of the difference over all channels."""
        return float(np.linalg.norm(self.difference))

    @property
    def is_clear(self) -> bool:
        """Whether intensity sets the object apart, rather than texture or a border."""
        return self.magnitude > _MIN_CONTRAST_TO_NOISE * self.deviation

    def relative_to(self, full: "Contrast") -> float:
        """Return how much of a clear contrast this one has. The opposite polarity is negative."""
        return float(self.difference @ full.difference) / full.magnitude**2

    def has_faded_from(self, full: "Contrast") -> bool:
        """Tell whether an outline with this contrast is likely to take in blur."""
        return full.is_clear and self.relative_to(full) < _IN_FOCUS


def cap_within(region: Region, values: np.ndarray, full: Contrast) -> Region | None:
    """Return the part of a region that has half the object's full contrast, if enough does."""
    (rows, columns), mask = rasterise(region, values.shape[:2])
    levels = (values[rows, columns] - full.background) @ full.difference / full.magnitude**2
    above = mask & (levels > _EDGE_LEVEL)
    if not above.any():
        return None
    if not region.holes:
        above = ndi.binary_fill_holes(above)
    cap = max(from_labels(above, smooth=True), key=lambda piece: piece.area)
    if cap.area < _MIN_CAP * region.area:
        return None
    cap = cap.shifted((rows.start, columns.start))
    return region.replace(outline=cap.outline, holes=cap.holes, doubt=region.doubt)
