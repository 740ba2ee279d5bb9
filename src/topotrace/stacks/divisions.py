"""Finding where one track ends in two daughters."""

from collections.abc import Iterator
from itertools import combinations, islice, pairwise

import numpy as np
from scipy.spatial import KDTree

from topotrace.stacks.detections import BACKWARD, FORWARD, Detection, Film, has_neck, unlinked
from topotrace.stacks.linking import MAX_GAP, Motion

_CONTEXT_FRAMES = 10  # before and after a division
_DAUGHTER_REACH_FACTOR = 2.0  # times the mother's
_MAX_NEIGHBOURS = 4  # new tracks that are tried as a mother's daughters
_MAX_SISTER_RATIO = 2.2  # the ratio of the sisters' sizes, or of their contrasts
_DAUGHTER_SHARES = (0.1, 0.8)  # of the mother's size before she rounded up,
_FULL_SIZE_QUANTILE = 0.75  # which is this quantile of her recent sizes
_MAX_NECKED = 0.6  # the share of those frames in which a mother may show a neck
_MAX_OFF_CENTRE = 0.4  # of the way between the sisters, from its middle to the mother
# Sisters get so many times further apart than their radii together, or than they began.
_SEPARATION_IN_RADII, _SEPARATION_GROWTH = 1.2, 1.5


def find_divisions(film: Film, motion: Motion) -> None:
    """End each mother's track, and give her daughters their `mother`, likeliest first."""
    for earlier, later in pairwise(frame for frame in film if frame):
        if later[0].frame - earlier[0].frame > MAX_GAP + 1:
            continue
        divisions = [
            (cost, mother, sisters)
            for mother, sisters in _possible_divisions(earlier, later, motion)
            if (cost := _cost(mother, sisters, motion)) is not None
            and _sisters_separate(sisters, len(film))
            and _was_single(mother)
        ]
        for _, mother, sisters in sorted(divisions, key=lambda division: division[0]):
            if not mother.divides and not any(each.mother for each in sisters):
                mother.unlink(FORWARD)
                mother.divides = True
                for daughter in sisters:
                    daughter.mother = mother


def _possible_divisions(
    earlier: list[Detection], later: list[Detection], motion: Motion
) -> Iterator[tuple[Detection, tuple[Detection, Detection]]]:
    """Yield each object with two new tracks near it, or with one and its own successor."""
    if not (starts := unlinked(later, BACKWARD)):
        return
    ranks = np.arange(_MAX_NEIGHBOURS) + 1
    distances, nearest = KDTree(motion.registered_centres(starts)).query(
        motion.registered_centres(earlier), ranks
    )
    for mother, offsets, indices in zip(earlier, distances, nearest, strict=True):
        near = [starts[i] for i in indices[offsets < _DAUGHTER_REACH_FACTOR * motion.reach(mother)]]
        if successor := mother.links.get(FORWARD):
            yield from ((mother, (successor, each)) for each in near)
        else:
            yield from ((mother, pair) for pair in combinations(near, 2))


def _cost(mother: Detection, sisters: tuple[Detection, Detection], motion: Motion) -> float | None:
    """Return how far two objects are from being equal halves either side of one, unless too far."""
    first, second = sisters
    log_ratio = np.abs(np.log([first.size / second.size, first.contrast / second.contrast])).max()
    past = islice(mother.follow_links(BACKWARD), _CONTEXT_FRAMES)
    full_size = np.quantile([each.size for each in past], _FULL_SIZE_QUANTILE)
    min_share, max_share = _DAUGHTER_SHARES
    if not all(min_share < each.size / full_size < max_share for each in sisters):
        return None
    origin, one, other = motion.registered_centres([mother, first, second])
    tolerance = _MAX_OFF_CENTRE * np.linalg.norm(one - other) + motion.step
    residuals = np.array(
        [
            np.linalg.norm((one + other) / 2 - origin) / tolerance,
            log_ratio / np.log(_MAX_SISTER_RATIO),
        ]
    )
    return float(residuals @ residuals) if residuals.max() < 1 else None


def _sisters_separate(sisters: tuple[Detection, Detection], frame_count: int) -> bool:
    """Tell whether both last and move apart, which the halves of a wrong outline do not."""
    first, second = sisters
    pairs = zip(first.follow_links(FORWARD), second.follow_links(FORWARD), strict=False)
    separations = [np.linalg.norm(a.centre - b.centre) for a, b in islice(pairs, _CONTEXT_FRAMES)]
    lasts = len(separations) > 1 or first.frame == frame_count - 1
    needed = min(
        _SEPARATION_IN_RADII * (first.radius + second.radius), _SEPARATION_GROWTH * separations[0]
    )
    return lasts and bool(max(separations) > needed)


def _was_single(mother: Detection) -> bool:
    """Tell a mother from two objects that lay together, which mostly show a neck."""
    past = islice(mother.follow_links(BACKWARD), _CONTEXT_FRAMES)
    return bool(np.mean([has_neck(each.footprint) for each in past]) <= _MAX_NECKED)
