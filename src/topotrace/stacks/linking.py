"""Choosing detections, moves and divisions together, as an integer linear program.

References
----------
Bragantini, Lange and Royer, "Large-scale multi-hypotheses cell tracking using ultrametric contours
maps", ECCV, 2024.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from topotrace.stacks.detections import BACKWARD, FORWARD, Detection, Film, unlinked
from topotrace.stacks.link_costs import DIVISION_WEIGHTS, MOVE_WEIGHTS, possible_events
from topotrace.stacks.motion import Motion

MAX_GAP = 3  # frames in which an object may go unseen
_END_COST = 4.0  # of a track's start or end, as the negative logarithm of its chance
_MAX_MOVE_COST = 10.0
_MOVE_WEIGHT = 0.4  # real cells differ more in speed than those of the fit
_DIVISION_BIAS = 2.7  # log odds; the selection has removed most of the false starts of the fit
_MAX_DIVISION_GAIN = 3.0  # less than a start costs, so that no object is split for the gain
_INTEGRAL = 1e-6


class Link(NamedTuple):
    """A move to one target or a division into two, and the cost that it saves."""

    source: Detection
    targets: tuple[Detection, ...]
    gain: float


def possible_links(
    sources: Sequence[Detection], targets: Sequence[Detection], motion: Motion
) -> list[Link]:
    """Return the links that cost less than ending the source's track and starting the targets'."""
    if not sources or not targets:
        return []
    moves, divisions = possible_events(sources, targets, motion)
    move_costs = np.logaddexp(0, -moves.log_odds(MOVE_WEIGHTS))
    move_gains = np.where(move_costs < _MAX_MOVE_COST, 2 * _END_COST - _MOVE_WEIGHT * move_costs, 0)
    by_pair = sparse.csr_array((move_gains, (moves.sources, moves.targets[:, 0])))
    # The odds of a division are those against a move to one daughter, and a start of the other.
    odds = divisions.log_odds(DIVISION_WEIGHTS) + _DIVISION_BIAS
    division_gains = np.zeros(len(odds))
    if (likely := odds > 0).any():
        either = by_pair[divisions.sources[likely, None], divisions.targets[likely]].toarray()
        division_gains[likely] = either.max(axis=1) + odds[likely].clip(max=_MAX_DIVISION_GAIN)
    return [
        Link(
            sources[events.sources[row]], tuple(targets[i] for i in events.targets[row]), gains[row]
        )
        for events, gains in ((moves, move_gains), (divisions, division_gains))
        for row in np.flatnonzero(gains > 0)
    ]


def best_selection(
    film: Film,
    links: Sequence[Link],
    rewards: Sequence[float],
    exclusive: Sequence[Sequence[Detection]] = (),
    fixed: Sequence[Detection] = (),
) -> tuple[set[Detection], list[Link]]:
    """Return the detections and links with the most rewards and gains, less the tracks' ends.

    There is a reward for each detection, frame by frame. At most one of each `exclusive` group is
    chosen, and all that are `fixed`. Tracks start freely in the first frame, and end in the last.
    """
    detections = [each for frame in film for each in frame]
    if not (count := len(detections)):
        return set(), []
    index = {each: row for row, each in enumerate(detections)}
    ends = np.full(len(film), 2)
    np.subtract.at(ends, [0, -1], 1)
    costs = _END_COST * ends.repeat([len(frame) for frame in film]) - rewards
    costs = np.append(costs, [-link.gain for link in links])

    # A detection has a row for the links that leave it, and another for those that reach it.
    entries = [(side + row, row, -1) for side in (0, count) for row in range(count)]
    for column, link in enumerate(links, count):
        entries.append((index[link.source], column, 1))
        entries += [(count + index[target], column, 1) for target in link.targets]
    for row, group in enumerate(exclusive, 2 * count):
        entries += [(row, index[each], 1) for each in group]
    rows, columns, values = np.transpose(entries)
    upper = np.repeat([0, 1], [2 * count, len(exclusive)])
    matrix = sparse.csr_array((values, (rows, columns)), (len(upper), len(costs)))
    lower = np.zeros(len(costs))
    lower[[index[each] for each in fixed]] = 1
    is_chosen = _solve(costs, LinearConstraint(matrix, ub=upper), lower)
    return (
        {detections[row] for row in np.flatnonzero(is_chosen[:count])},
        [links[row] for row in np.flatnonzero(is_chosen[count:]).tolist()],
    )


def _solve(costs: np.ndarray, constraint: LinearConstraint, lower: np.ndarray) -> np.ndarray:
    """Solve the linear relaxation, and then in integers for what it left fractional.

    The relaxation decides nearly everything. Keeping that saves a search of the whole program,
    whose time has no useful bound. Rounding down links is always feasible, so a solution exists.
    """
    relaxed = milp(costs, constraints=constraint, bounds=Bounds(lower, 1)).x
    low, high = np.floor(relaxed + _INTEGRAL), np.ceil(relaxed - _INTEGRAL)
    if (low < high).any():
        low = milp(costs, constraints=constraint, bounds=Bounds(low, high), integrality=1).x
    return low > 0.5


def link_film(film: Film) -> Iterator[None]:
    """Link each frame's objects to the next one's, and then over gaps. Yield after each pair."""
    motion = Motion.estimate(film)
    neighbours = [
        (earlier, later)
        for earlier, later in pairwise(frame for frame in film if frame)
        if later[0].frame - earlier[0].frame <= MAX_GAP + 1
    ]
    gaps = [
        pair for gap in range(1, MAX_GAP + 1) for pair in zip(film, film[gap + 1 :], strict=False)
    ]
    for earlier, later in neighbours + gaps:
        link(unlinked(earlier, FORWARD), unlinked(later, BACKWARD), motion)
        yield


def link(sources: list[Detection], targets: list[Detection], motion: Motion) -> None:
    """Make the likeliest moves and divisions between two frames' detections."""
    if not (links := possible_links(sources, targets, motion)):
        return
    both = sources + targets
    _, chosen = best_selection([sources, targets], links, [0.0] * len(both), fixed=both)
    for source, successors, _ in chosen:
        if len(successors) == 1:
            source.link(successors[0])
            continue
        source.divides = True
        for daughter in successors:
            daughter.mother = source
