"""The holes of the shipped network's objects, checked against the image."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from topotrace.candidates.grid import WorkingGrid
from topotrace.curves.region import Region
from topotrace.imaging.evenness import Shades
from topotrace.segmentation.counts import Counts
from topotrace.segmentation.object_cuts import ObjectCutter

_EVEN_SHADE = 0.035  # of the contrast
_LARGE_AREA = 5000  # pixels; the network sees such an object too coarsely for its small holes
_LUMEN_SHARE = 0.1  # of the object's area; a smaller hole may be a nucleolus
_CLEAR_HOLE = 0.95  # of the way from the object's shade to the background's


@dataclass(frozen=True)
class NetworkHoles:
    """A function from a filled object to the object with its holes."""

    image: WorkingGrid  # with the image's own values
    counts: Counts
    from_evidence: Callable[[Region], Region]
    keeps_faint_holes: bool

    def __call__(self, filled: Region) -> Region:
        region = self.from_evidence(filled)
        if not region.holes and filled.area < _LARGE_AREA:
            return region
        shades = Shades.of(filled, self.image, self.image.values)
        if shades is None:
            return region
        if filled.area > _LARGE_AREA and shades.inside_deviation < _EVEN_SHADE:
            from_image = ObjectCutter(self.image, None).hollow(filled, self.counts)
            region = from_image if from_image.holes else region
        if self.keeps_faint_holes:
            return region
        min_area = _LUMEN_SHARE * filled.area
        holes = [hole for hole in region.holes if self._is_real(hole, min_area, shades)]
        return region.replace(holes=holes)

    def _is_real(self, hole: np.ndarray, min_area: float, shades: Shades) -> bool:
        polygon = shapely.Polygon(hole)
        if polygon.area > min_area:
            return True
        middle = shapely.get_coordinates(polygon.point_on_surface())
        values = self.image.sample(self.image.values, (hole + middle) / 2)
        return shades.towards_outside(values.mean(axis=0)) > _CLEAR_HOLE
