"""Joining the halves of an object that is outlined as two for a few frames."""

from itertools import islice

import shapely
from shapely.affinity import translate

from topotrace.curves.joining import joined
from topotrace.stacks.sightings import BACKWARD, FORWARD, Film, Sighting, has_neck

_LONGEST_SPLIT = 3  # frames
_TOUCHING = 2.0  # pixels
_SAME_SHAPE = 0.7  # the IoU of the two halves with the whole object in the next frame

Pair = tuple[Sighting, Sighting]


def rejoin_halves(film: Film) -> None:
    """Make one of two objects that briefly touch, have no neck, and are one before or after.

    The joined sightings are left unlinked.
    """
    for frame in film:
        for pair in _touching(frame):
            if all(each in frame for each in pair) and (run := _brief_split(pair, len(film))):
                for halves, whole in run:
                    for half in halves:
                        half.unlink(FORWARD, BACKWARD)
                        film[half.frame].remove(half)
                    film[whole.frame].append(whole)


def _touching(frame: list[Sighting]) -> list[Pair]:
    """Return the pairs that touch, and of which one has just appeared."""
    new = [each for each in frame if BACKWARD not in each.links]
    if not new:
        return []
    tree = shapely.STRtree([each.shadow for each in frame])
    pairs = tree.query([each.shadow for each in new], "dwithin", _TOUCHING).T
    return [(new[mine], frame[other]) for mine, other in pairs if new[mine] is not frame[other]]


def _brief_split(pair: Pair, frame_count: int) -> list[tuple[Pair, Sighting]]:
    """Return the two halves and their whole in each frame, or nothing if they are two objects."""
    together = zip(*(each.onwards(FORWARD) for each in pair), strict=False)
    pairs = [(first, second) for first, second in islice(together, _LONGEST_SPLIT + 1)]
    if len(pairs) > _LONGEST_SPLIT:
        return []
    run = [(halves, whole) for halves in pairs if (whole := _whole(halves))]
    if len(run) < len(pairs):
        return []
    frames_whole = 0
    for (halves, whole), direction in ((run[0], BACKWARD), (run[-1], FORWARD)):
        if not 0 <= whole.frame + direction < frame_count:
            continue
        beyond = [each.links[direction] for each in halves if direction in each.links]
        if len(beyond) != 1 or not _is_same_shape(whole, beyond[0]):
            return []
        frames_whole += len(list(islice(beyond[0].onwards(direction), _LONGEST_SPLIT + 1)))
    return run if frames_whole > len(run) else []


def _whole(halves: Pair) -> Sighting | None:
    first, second = halves
    if len(first.regions + second.regions) > 2 or first.shadow.distance(second.shadow) > _TOUCHING:
        return None
    polygon, *others = joined([first.regions[0].polygon, second.regions[0].polygon])
    if others or has_neck(polygon):
        return None
    larger = max(halves, key=lambda half: half.size)
    whole = Sighting.flat(first.frame, [larger.regions[0].shaped(polygon)], larger.contrast)
    whole.faint = larger.faint
    return whole


def _is_same_shape(one: Sighting, other: Sighting) -> bool:
    shared = translate(one.shadow, *(other.centre - one.centre)).intersection(other.shadow).area
    return bool(shared > _SAME_SHAPE * (one.size + other.size - shared))
