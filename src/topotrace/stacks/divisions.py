"""Finding where one track ends in two daughters."""

from collections.abc import Iterator
from itertools import combinations, islice, pairwise

import numpy as np
from scipy.spatial import KDTree

from topotrace.stacks.linking import LONGEST_GAP
from topotrace.stacks.motion import Motion
from topotrace.stacks.sightings import BACKWARD, FORWARD, Film, Sighting, has_neck, loose

_FRAMES_WEIGHED = 10  # before and after a division
_DAUGHTERS_REACH = 2.0  # times the mother's
_NEAREST = 4  # so many newcomers are tried as a mother's daughters
_MAX_UNLIKE = 2.2  # the ratio of the sisters' sizes, or of their contrasts
_DAUGHTER_SHARES = (0.1, 0.8)  # of the mother's size before she rounded up,
_FULL_SIZE = 0.75  # which is this quantile of her recent sizes
_MAX_NECKED = 0.6  # the share of those frames in which a mother may show a neck
_OFF_CENTRE = 0.4  # of the way between the sisters, from its middle to the mother
# Sisters get so many times further apart than their radii together, or than they began.
_APART, _PARTING = 1.2, 1.5


def find_divisions(film: Film, motion: Motion) -> None:
    """End each mother's track, and give her daughters their `mother`, likeliest first."""
    for earlier, later in pairwise(frame for frame in film if frame):
        if later[0].frame - earlier[0].frame > LONGEST_GAP + 1:
            continue
        families = [
            (cost, mother, sisters)
            for mother, sisters in _families(earlier, later, motion)
            if (cost := _cost(mother, sisters, motion)) is not None
            and _sisters_part(sisters, len(film))
            and _was_single(mother)
        ]
        for _, mother, sisters in sorted(families, key=lambda family: family[0]):
            if not mother.divides and not any(each.mother for each in sisters):
                mother.unlink(FORWARD)
                mother.divides = True
                for daughter in sisters:
                    daughter.mother = mother


def _families(
    earlier: list[Sighting], later: list[Sighting], motion: Motion
) -> Iterator[tuple[Sighting, tuple[Sighting, Sighting]]]:
    """Yield each object with two newcomers near it, or with one and its own successor."""
    if not (newcomers := loose(later, BACKWARD)):
        return
    ranks = np.arange(_NEAREST) + 1
    distances, nearest = KDTree(motion.places(newcomers)).query(motion.places(earlier), ranks)
    for mother, ways, indices in zip(earlier, distances, nearest, strict=True):
        near = [newcomers[i] for i in indices[ways < _DAUGHTERS_REACH * motion.reach(mother)]]
        if successor := mother.links.get(FORWARD):
            yield from ((mother, (successor, each)) for each in near)
        else:
            yield from ((mother, pair) for pair in combinations(near, 2))


def _cost(mother: Sighting, sisters: tuple[Sighting, Sighting], motion: Motion) -> float | None:
    """Return how far two objects are from being equal halves either side of one, unless too far."""
    first, second = sisters
    unlike = np.abs(np.log([first.size / second.size, first.contrast / second.contrast])).max()
    past = islice(mother.onwards(BACKWARD), _FRAMES_WEIGHED)
    full_size = np.quantile([each.size for each in past], _FULL_SIZE)
    least, most = _DAUGHTER_SHARES
    if not all(least < each.size / full_size < most for each in sisters):
        return None
    origin, one, other = motion.places([mother, first, second])
    leeway = _OFF_CENTRE * np.linalg.norm(one - other) + motion.step
    misfits = np.array(
        [np.linalg.norm((one + other) / 2 - origin) / leeway, unlike / np.log(_MAX_UNLIKE)]
    )
    return float(misfits @ misfits) if misfits.max() < 1 else None


def _sisters_part(sisters: tuple[Sighting, Sighting], frame_count: int) -> bool:
    """Tell whether both last and move apart, which the halves of a wrong outline do not."""
    first, second = sisters
    pairs = zip(first.onwards(FORWARD), second.onwards(FORWARD), strict=False)
    ways = [np.linalg.norm(a.centre - b.centre) for a, b in islice(pairs, _FRAMES_WEIGHED)]
    lasts = len(ways) > 1 or first.frame == frame_count - 1
    needed = min(_APART * (first.radius + second.radius), _PARTING * ways[0])
    return lasts and bool(max(ways) > needed)


def _was_single(mother: Sighting) -> bool:
    """Tell a mother from two objects that lay together, which mostly show a neck."""
    past = islice(mother.onwards(BACKWARD), _FRAMES_WEIGHED)
    return bool(np.mean([has_neck(each.shadow) for each in past]) <= _MAX_NECKED)
