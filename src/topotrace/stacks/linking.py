"""Linking sightings by linear assignment, after Jaqaman et al., Nature Methods, 2008."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from topotrace.stacks.motion import Motion
from topotrace.stacks.sightings import BACKWARD, FORWARD, Film, Sighting, loose

LONGEST_GAP = 3  # frames in which an object may go unseen
_NEAREST = 8  # so many partners are weighed for each object
# A change by one of these factors is as unlikely as a move by the whole reach.
_SIZE_FACTOR, _CONTRAST_FACTOR = 3.0, 4.0
_LENIENCE = 3.0  # what is left over may be linked at so many times the cost
_COST_PER_GAP = 0.3  # for each frame that is skipped


def link_neighbours(film: Film, motion: Motion) -> None:
    """Link what is loose in each frame to the next frame that has any objects."""
    for earlier, later in pairwise(frame for frame in film if frame):
        if later[0].frame - earlier[0].frame <= LONGEST_GAP + 1:
            link(loose(earlier, FORWARD), loose(later, BACKWARD), motion)


def close_gaps(film: Film, motion: Motion) -> None:
    """Link the ends of tracks to starts that follow soon, over the shortest gaps first."""
    for skipped in range(LONGEST_GAP + 1):
        limit = _LENIENCE / (1 + _COST_PER_GAP * skipped)
        for earlier, later in zip(film, film[skipped + 1 :], strict=False):
            link(loose(earlier, FORWARD), loose(later, BACKWARD), motion, limit)


def link(
    sources: Sequence[Sighting], targets: Sequence[Sighting], motion: Motion, limit: float = 1.0
) -> None:
    """Link two frames' sightings at the least total cost. No link costs more than `limit`."""
    if not sources or not targets:
        return
    ranks = np.arange(min(_NEAREST, len(targets))) + 1
    distances, nearest = KDTree(motion.places(targets)).query(motion.places(sources), ranks)
    reaches = np.array([motion.reach(each) for each in sources])
    changes = _traits(targets)[nearest] - _traits(sources)[:, None]
    costs = (distances / reaches[:, None]) ** 2 + (changes**2).sum(axis=2)
    rows, choices = np.nonzero(costs < limit)

    # Each source also has a column of its own, which stands for staying unlinked.
    own = np.arange(len(sources))
    weights = np.append(costs[rows, choices], np.full(len(own), limit)) + 1  # 0 would be no edge
    edges = np.append(rows, own), np.append(nearest[rows, choices], len(targets) + own)
    matches = min_weight_full_bipartite_matching(sparse.csr_matrix((weights, edges)))
    for source, target in zip(*matches, strict=True):
        if target < len(targets):
            sources[source].link(targets[target])


def _traits(sightings: Sequence[Sighting]) -> np.ndarray:
    traits = [(each.size, each.contrast) for each in sightings]
    return np.log(traits) / np.log([_SIZE_FACTOR, _CONTRAST_FACTOR])
