"""Dividing an outline among several objects, and joining two halves of one object."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import shapely
from scipy import ndimage as ndi
from shapely.affinity import translate

from topotrace.curves.joining import joined
from topotrace.curves.overlap import polygons_in
from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.stacks.detections import BACKWARD, FORWARD, Detection, Film, has_neck

_CELL_MARGIN = 2  # pixels

_MAX_SPLIT_FRAMES = 3  # frames
_MAX_TOUCHING_DISTANCE = 2.0  # pixels
_MIN_SHAPE_IOU = 0.7  # the IoU of the two halves with the whole object in the next frame

Pair = tuple[Detection, Detection]


def divide_among(whole: Region, seeds: Sequence[Sequence[Region]]) -> list[Region | None]:
    """Give each point of a region to the seed that it lies deepest in, or nearest to."""
    corner = np.floor(whole.bounds[:2]).astype(int) - _CELL_MARGIN
    shape = np.ceil(whole.bounds[2:]).astype(int) + _CELL_MARGIN + 1 - corner
    depths = []
    for seed in seeds:
        mask = to_labels([region.shifted(-corner) for region in seed], shape) > 0
        depths.append(ndi.distance_transform_edt(mask) - ndi.distance_transform_edt(~mask))
    cells = from_labels(np.argmax(depths, axis=0) + 1, smooth=True)
    parts: list[Region | None] = []
    for label in range(1, len(seeds) + 1):
        own = shapely.union_all([c.shifted(corner).polygon for c in cells if c.label == label])
        pieces = polygons_in(whole.polygon.intersection(own))
        parts.append(whole.shaped(pieces[0]) if pieces else None)
    return parts


def merge_halves(film: Film) -> None:
    """Make one of two objects that briefly touch, have no neck, and are one before or after.

    The joined detections are left unlinked.
    """
    for frame in film:
        for pair in _touching(frame):
            if all(each in frame for each in pair) and (run := _brief_split(pair, len(film))):
                for halves, whole in run:
                    for half in halves:
                        half.unlink(FORWARD, BACKWARD)
                        film[half.frame].remove(half)
                    film[whole.frame].append(whole)


def _touching(frame: list[Detection]) -> list[Pair]:
    """Return the pairs that touch, and of which one has just appeared."""
    new = [each for each in frame if BACKWARD not in each.links]
    if not new:
        return []
    tree = shapely.STRtree([each.footprint for each in frame])
    pairs = tree.query([each.footprint for each in new], "dwithin", _MAX_TOUCHING_DISTANCE).T
    return [(new[mine], frame[other]) for mine, other in pairs if new[mine] is not frame[other]]


def _brief_split(pair: Pair, frame_count: int) -> list[tuple[Pair, Detection]]:
    """Return the two halves and their whole in each frame, or nothing if they are two objects."""
    together = zip(*(each.follow_links(FORWARD) for each in pair), strict=False)
    pairs = [(first, second) for first, second in islice(together, _MAX_SPLIT_FRAMES + 1)]
    if len(pairs) > _MAX_SPLIT_FRAMES:
        return []
    run = [(halves, whole) for halves in pairs if (whole := _merged(halves))]
    if len(run) < len(pairs):
        return []
    frames_whole = 0
    for (halves, whole), direction in ((run[0], BACKWARD), (run[-1], FORWARD)):
        if not 0 <= whole.frame + direction < frame_count:
            continue
        beyond = [each.links[direction] for each in halves if direction in each.links]
        if len(beyond) != 1 or not _is_same_shape(whole, beyond[0]):
            return []
        frames_whole += len(list(islice(beyond[0].follow_links(direction), _MAX_SPLIT_FRAMES + 1)))
    return run if frames_whole > len(run) else []


def _merged(halves: Pair) -> Detection | None:
    first, second = halves
    if (
        len(first.regions + second.regions) > 2
        or first.footprint.distance(second.footprint) > _MAX_TOUCHING_DISTANCE
    ):
        return None
    polygon, *others = joined([first.regions[0].polygon, second.regions[0].polygon])
    if others or has_neck(polygon):
        return None
    larger = max(halves, key=lambda half: half.size)
    whole = Detection.flat(first.frame, [larger.regions[0].shaped(polygon)], larger.contrast)
    whole.faint = larger.faint
    return whole


def _is_same_shape(one: Detection, other: Detection) -> bool:
    shared = (
        translate(one.footprint, *(other.centre - one.centre)).intersection(other.footprint).area
    )
    return bool(shared > _MIN_SHAPE_IOU * (one.size + other.size - shared))
