"""The part of a model that knows its objects' shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.shape.statistics import ShapePrior

_FEWEST_HOLE_POINTS = 12  # a smaller hole has no shape to speak of
_MIN_CONVEX_SOLIDITY = 0.95


@dataclass(frozen=True, eq=False)
class ElasticShapes:
    """The priors of Luo and Strait's Appendix A, for outlines and, if there were any, for holes."""

    kind: ClassVar[str] = "elastic"
    outline: ShapePrior
    hole: ShapePrior | None = None

    @cached_property
    def _mean(self) -> shapely.Polygon:
        return shapely.Polygon(self.outline.outline())

    @property
    def is_convex(self) -> bool:
        """Whether the mean outline all but fills its convex hull."""
        return bool(self._mean.area >= _MIN_CONVEX_SOLIDITY * self._mean.convex_hull.area)

    def area_at(self, thickness: float) -> float:
        """Return the area within the mean outline, scaled until 2·area / perimeter is this."""
        return (thickness * self._mean.length) ** 2 / (4 * self._mean.area or np.inf)

    @classmethod
    def fit(cls, regions: Sequence[Region]) -> "ElasticShapes":
        holes = [
            hole for region in regions for hole in region.holes if len(hole) >= _FEWEST_HOLE_POINTS
        ]
        outline_prior = ShapePrior.fit([region.outline for region in regions])
        return cls(outline_prior, ShapePrior.fit(holes) if holes else None)
