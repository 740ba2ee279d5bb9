"""This module decides when a click or a box means a ring, such as the sheath round an axon."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.raster import Window, rasterise
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.picking.clicks import Click
from topotrace.interactive.picking.taken import Taken
from topotrace.interactive.rings import MIN_LUMEN_SHARE, RingFinder
from topotrace.segmentation.counts import CountRange
from topotrace.segmentation.proposing import CandidatePool
from topotrace.topology.walls import with_wall_checked

_MIN_HOLE_SHARE = 0.15  # of all that the evidence fills, in an image of rings
_HOLE_LOG_ODDS = -1.0
_CLEAR_SCORE = 0.55  # myelin mostly has more, and a gland round its lumen less
_PROBED_HOLES = 5
_HAIRLINE = 2.0  # pixels


class Sheaths:
    """Rings are sought if the user or a model expects holes, or if the image is one of rings."""

    def __init__(self, image: NormalisedImage, pool: CandidatePool, holes: CountRange) -> None:
        self._image, self._holes = image, holes
        self._is_asked = holes.least == 1 or pool.settings.interior == "with holes"
        self._evidence = evidence = pool.decoder.evidence
        if evidence:
            placed = replace(evidence.grid, origin=pool.searched.data_corner)
            self._evidence = replace(evidence, grid=placed)
        self._learnt = self._evidence if pool.model else None

    def at_click(self, click: Click, taken: Taken) -> Region | None:
        """Return the ring round a click. Only if all objects are rings may it be on the wall."""
        if not self._are_sought:
            return None
        ring = RingFinder(self._image, taken.cover, self._learnt).at_point(click.pixel)
        if ring is None or not (self._holes.least or is_in_hole(ring.region, click)):
            return None
        return ring.region

    def in_box(self, box: Window, taken: Taken) -> Region | None:
        """Return the ring that a box was drawn round."""
        if not self._are_sought:
            return None
        ring = RingFinder(self._image, taken.cover, self._learnt).in_box(box)
        return ring.region if ring else None

    def checked(self, region: Region) -> Region:
        """Mark an outline that was forced into a ring, and refuse it if its wall is a hairline."""
        if not (self._holes.least and self._evidence):
            return region
        region = with_wall_checked(region, self._evidence.inside, self._evidence.grid)
        window, mask = rasterise(region, self._image.shape)
        is_unseen = np.median(self._evidence.inside_on(Grid.over(window))[mask]) < 0
        has_speck = region.area > (1 - MIN_LUMEN_SHARE) * shapely.Polygon(region.outline).area
        if region.holes and (is_unseen or has_speck):
            region = region.with_attributes(invented_wall=True)
        if region.invented_wall and 2 * region.area < _HAIRLINE * region.perimeter:
            raise TopoTraceError(
                "No ring shows here. Paint along its wall on the TopoCut tab, and press Cut."
            )
        return region

    @cached_property
    def _are_sought(self) -> bool:
        if self._holes.nearest(1) != 1:
            return False
        if self._is_asked or self._evidence is None:
            return self._is_asked
        return self._is_image_of_rings()

    def _is_image_of_rings(self) -> bool:
        """Whether much of the evidence is holes, and the clearest lie in clear rings."""
        assert self._evidence
        filled = self._evidence.filled > 0
        holes, count = ndi.label(filled & (self._evidence.inside < _HOLE_LOG_ODDS))
        if not count or np.count_nonzero(holes) < _MIN_HOLE_SHARE * filled.sum():
            return False
        clarity = -self._evidence.inside * self._evidence.quality
        probed = np.argsort(ndi.mean(clarity, holes, np.arange(1, count + 1)))[-_PROBED_HOLES:] + 1
        middles = self._evidence.grid.to_image(np.array(ndi.center_of_mass(filled, holes, probed)))
        finder = RingFinder(self._image, np.zeros(self._image.shape, bool), self._learnt)
        rings = [finder.at_point(tuple(middle)) for middle in middles]
        return bool(np.median([ring.score if ring else 0 for ring in rings]) > _CLEAR_SCORE)


def is_in_hole(region: Region, click: Click) -> bool:
    """Tell whether a click lies in a hole of a region."""
    return any(shapely.intersects_xy(shapely.Polygon(hole), *click.pixel) for hole in region.holes)
