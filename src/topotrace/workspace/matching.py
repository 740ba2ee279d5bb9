"""Telling which object a freshly cut outline is, so that it keeps its id, name and class."""

from collections import Counter
from collections.abc import Sequence

import shapely

from topotrace.curves.region import Region
from topotrace.workspace.objects import Change, objects_from


def matched_changes(found: Sequence[Region], replaced: Sequence[Region]) -> list[Change]:
    """Return a change for each object found, in place of the old one that it overlaps most.

    An old object that nothing was matched with goes with the new one that overlaps it most, as
    when two are connected. If there is none, it is in no change.
    """
    new, old = objects_from(found), objects_from(replaced)
    heirs: dict[int, int] = {}  # for each old object, a new one
    taken_over: list[list[Region]] = [[] for _ in new]
    pairs = [pair for pair, area in _shared_areas(new, old).most_common() if area > 0]
    for only_first in (True, False):
        for i, j in pairs:
            if j not in heirs and not (only_first and taken_over[i]):
                heirs[j] = i
                taken_over[i] += old[j]
    return [Change(pieces, before) for pieces, before in zip(new, taken_over, strict=True)]


def _shared_areas(new: list[list[Region]], old: list[list[Region]]) -> Counter[tuple[int, int]]:
    ours = [(number, piece) for number, pieces in enumerate(new) for piece in pieces]
    theirs = [(number, piece) for number, pieces in enumerate(old) for piece in pieces]
    areas: Counter[tuple[int, int]] = Counter()
    if ours and theirs:
        tree = shapely.STRtree([piece.polygon for _, piece in theirs])
        for a, b in tree.query([piece.polygon for _, piece in ours]).T.tolist():
            (i, piece), (j, other) = ours[a], theirs[b]
            if piece.lies_in == other.lies_in:
                areas[i, j] += piece.polygon.intersection(other.polygon).area
    return areas
