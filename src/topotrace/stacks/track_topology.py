"""Giving an object the same number of holes in every frame of its track."""

from collections.abc import Sequence

import numpy as np
import shapely

from topotrace.curves.region import Region
from topotrace.metrics.shapes import touches_frame
from topotrace.stacks.detections import Detection, Film

_HOLE_SHARE = 0.7  # of the frames must show a hole; one that comes and goes is texture
_MIN_WALL = 1.5  # pixels, so that a hole survives in a label image
_HOLE_SCALES = (1.0, 0.8, 0.6, 0.4)  # a hole from another frame is shrunk until it fits


def keep_holes_constant(track: Sequence[Detection], film: Film, shape: Sequence[int]) -> None:
    """Fill the holes that only some frames show, and copy those that nearly all do to the rest.

    Where the frame cuts the object it may have fewer. A hole that holds another object stays.
    """
    single = [each for each in track if len(each.regions) == 1]
    if len({len(each.regions[0].holes) for each in single}) < 2:
        return
    whole = [each for each in single if not touches_frame(each.regions, shape)]
    counts = [len(each.regions[0].holes) for each in whole or single]
    count = int(np.quantile(counts, 1 - _HOLE_SHARE, method="inverted_cdf"))
    for detection in single:
        if len(detection.regions[0].holes) > count:
            others = [each.footprint for each in film[detection.frame] if each is not detection]
            detection.regions = [_with_largest_holes(detection.regions[0], count, others)]
    complete = [each for each in single if len(each.regions[0].holes) == count]
    for detection in whole:
        if complete and len(detection.regions[0].holes) < count:
            nearest = complete[np.argmin([abs(each.frame - detection.frame) for each in complete])]
            detection.regions = [_with_holes_of(detection, nearest)]


def _with_largest_holes(region: Region, count: int, others: Sequence[shapely.Geometry]) -> Region:
    holes = sorted(region.holes, key=lambda hole: -shapely.Polygon(hole).area)
    occupied = [h for h in holes[count:] if shapely.intersects(shapely.Polygon(h), others).any()]
    return region.replace(holes=holes[:count] + occupied, doubt=region.doubt)


def _with_holes_of(detection: Detection, other: Detection) -> Region:
    """Return a detection's region with another's holes, or unchanged if they do not fit in it."""
    (region,) = detection.regions
    room = shapely.Polygon(region.outline).buffer(-_MIN_WALL)
    zoom = detection.radius / other.radius
    moved = [(hole - other.centre) * zoom + detection.centre for hole in other.regions[0].holes]
    for scale in _HOLE_SCALES:
        holes = [(hole - hole.mean(axis=0)) * scale + hole.mean(axis=0) for hole in moved]
        holed = region.replace(holes=holes, doubt=region.doubt)
        if holed.is_valid and all(room.contains(shapely.Polygon(hole)) for hole in holes):
            return holed
    return region
