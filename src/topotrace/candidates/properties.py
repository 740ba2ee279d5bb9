"""The size, shape and contrast of candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from topotrace.candidates.masks import MaskSet
from topotrace.candidates.outline_walk import mean_values, walk_outlines

BACKGROUND_SHARE = 0.3  # a region that runs along more of the frame is the background
_HALO_FILL = 0.9  # a halo's pixels are less than this share of the area that it encloses
_COMPACTNESS_POWER = 4


@dataclass(frozen=True)
class RegionProperties:
    """A row for each candidate, in working pixels. Shape is measured with the holes filled."""

    pixels: np.ndarray  # the area without the holes
    box: np.ndarray  # top, left, bottom and right; the last two are exclusive
    area: np.ndarray
    perimeter: np.ndarray
    on_frame: np.ndarray  # the length of outline that lies along the image's frame
    frame_share: np.ndarray  # the share of the frame that this length is
    centre: np.ndarray
    hull_area: np.ndarray
    ellipse_area: np.ndarray  # of the ellipse with the same second moments
    elongation: np.ndarray  # the ratio of that ellipse's axes
    inside: np.ndarray  # the mean value, by channel
    outside: np.ndarray  # the mean value just beyond the outline, by channel
    in_holes: np.ndarray  # the mean value in the holes, by channel
    slope: np.ndarray  # the mean slope across the outline, inwards, by channel
    slope_spread: np.ndarray  # how much the slope varies along the outline
    spread: np.ndarray  # the standard deviation of the values inside

    def take(self, rows: np.ndarray) -> "RegionProperties":
        columns = (getattr(self, field.name) for field in fields(self))
        return RegionProperties(*(column.take(rows, axis=0) for column in columns))

    @classmethod
    def join(cls, parts: "Sequence[RegionProperties]") -> "RegionProperties":
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @cached_property
    def edge_strength(self) -> np.ndarray:
        return np.linalg.norm(self.slope, axis=1) + 1e-9

    @cached_property
    def height(self) -> np.ndarray:
        """How far the inside lies from the image's background, in the direction of the slope."""
        return (self.inside * self.slope).sum(axis=1) / self.edge_strength

    @cached_property
    def contrast(self) -> np.ndarray:
        """How far the inside lies from its surroundings, in the direction of the slope."""
        return self.height - (self.outside * self.slope).sum(axis=1) / self.edge_strength

    @cached_property
    def evenness(self) -> np.ndarray:
        """This is 1 where the edge is equally steep all round, and near 0 for a random blotch."""
        return self.edge_strength / np.hypot(self.edge_strength, self.slope_spread)

    @property
    def is_halo(self) -> np.ndarray:
        """Whether a candidate is a band round something that stands out further the same way."""
        holes_stand_out = ((self.in_holes - self.inside) * self.slope).sum(axis=1) > 0
        return holes_stand_out & (self.pixels < _HALO_FILL * self.area)

    @cached_property
    def compactness(self) -> np.ndarray:
        """This is 1 for any ellipse, and about a half for two that touch."""
        return (self.solidity * self.ellipticity) ** _COMPACTNESS_POWER

    @property
    def solidity(self) -> np.ndarray:
        return np.minimum(self.area / self.hull_area, 1)

    @property
    def ellipticity(self) -> np.ndarray:
        return np.minimum(self.area / self.ellipse_area, 1)

    @property
    def roundness(self) -> np.ndarray:
        return np.minimum(4 * np.pi * self.area / self.perimeter**2, 1)


def measure_masks(masks: MaskSet, values: np.ndarray) -> RegionProperties:
    """Measure masks on (h, w, channels) values, at a cost of their rasters and perimeters."""
    outlines = walk_outlines(masks, values)
    inside, mean_square = mean_values(masks, values)
    row_variance, column_variance = outlines.row_variance, outlines.column_variance
    determinant = np.maximum(row_variance * column_variance - outlines.covariance**2, 1e-6)
    half_trace = (row_variance + column_variance) / 2
    major_variance = half_trace + np.sqrt(np.maximum(half_trace**2 - determinant, 0))
    sum_in_holes = outlines.enclosed_sum - inside * masks.pixels[:, None]
    return RegionProperties(
        pixels=masks.pixels,
        box=outlines.box,
        area=outlines.area,
        perimeter=outlines.perimeter,
        on_frame=outlines.on_frame,
        frame_share=outlines.on_frame / (2 * sum(values.shape[:2])),
        centre=outlines.centre,
        hull_area=outlines.hull_area,
        ellipse_area=4 * np.pi * np.sqrt(determinant),
        elongation=major_variance / np.sqrt(determinant),
        inside=inside,
        outside=outlines.outside,
        in_holes=sum_in_holes / np.maximum(outlines.area - masks.pixels, 1)[:, None],
        slope=outlines.slope,
        slope_spread=outlines.slope_spread,
        spread=np.sqrt(np.maximum(mean_square - (inside**2).sum(axis=1), 0)),
    )
