"""TopoSimp makes the least change to a field that simplifies its object's topology."""

from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel
from topotrace.errors import TopoTraceError
from topotrace.topology.betti import TopologyBounds, label_holes
from topotrace.topology.lattice import Lattice
from topotrace.topology.union_find import find

_TINY = float(np.finfo(np.float32).tiny)  # the paper's ε
_NEVER = -1  # the destroyer of the eldest piece

# These constants of SplitMix64 spread consecutive numbers over all 64 bits.
_HASH_STEP = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(31)
_HASH_FACTOR = np.uint64(0xBF58476D1CE4E5B9)


class _MergeTree(NamedTuple):
    """A merge tree records how pieces join as the level rises (Theorem 2). Entries are pixels."""

    creators: np.ndarray  # for each piece, its lowest pixel
    elders: np.ndarray  # the creator of the piece that absorbs it
    destroyers: np.ndarray  # the saddle at which that happens
    edges: np.ndarray  # the pairs in the minimum spanning tree of all pixels


def toposimp(
    field: np.ndarray, *, components: int | None = None, holes: int | None = None
) -> np.ndarray:
    """Perturb a field so that its object, `field <= 0`, has at most so many pieces and holes.

    This is TopoSimp, from section 3.1 of [1]_. The most robust pieces and holes stay, and each
    other one is removed or merged, whichever changes the field less. With one bound, no valid field
    is nearer in the largest change to any pixel (Theorem 3). With both, the result is valid but may
    not be the nearest, since one pixel can be wanted by both.

    Parameters
    ----------
    field : array
        Finite numbers, in any number of dimensions.
    components, holes : int, optional
        The most pieces and holes that the object may have. None leaves a count free.

    Returns
    -------
    simplified : float array
        A copy of the field, in which each pixel that changed sides lies just across zero.

    References
    ----------
    .. [1] C. Chen, D. Freedman and C. H. Lampert, "Enforcing topological constraints in random
           field image segmentation", CVPR, 2011.

    Examples
    --------
    The low wall of 1 is broken through, and the shallow piece behind the wall of 9 is removed.

    >>> from topotrace import toposimp
    >>> simplified = toposimp([[-5, 1, -4, 9, -3]], components=1)
    >>> (simplified <= 0).astype(int)
    array([[1, 1, 1, 0, 0]])
    """
    bounds = TopologyBounds(components, holes)
    field = np.array(field, float)
    if field.ndim < 1 or field.size == 0 or not np.isfinite(field).all():
        raise TopoTraceError("The field must be a non-empty array of finite numbers.")
    if components is None or holes is None:
        return _simplify(_simplify(field, components, dual=False), holes, dual=True)
    results = [_simplify_both(field, bounds, holes_first) for holes_first in (False, True)]
    return min(results, key=lambda result: np.abs(result - field).max())


def _simplify_both(field: np.ndarray, bounds: TopologyBounds, holes_first: bool) -> np.ndarray:
    """Meet both bounds, by simplifying the pieces and the holes in turn."""
    if holes_first:
        field = _simplify(field, bounds.holes, dual=True)
    field = _simplify(field, bounds.components, dual=False)
    opened = _simplify(field, bounds.holes, dual=True)
    if bounds.met_by(opened <= 0):
        return opened
    # Filling a hole never adds a piece, so this always ends within both bounds.
    field = _simplify(opened, bounds.components, dual=False)
    gaps, count = label_holes(field <= 0)
    depths = np.zeros(count + 1)
    np.maximum.at(depths, gaps, field)
    surplus = np.argsort(-depths[1:], kind="stable")[bounds.holes :] + 1
    return np.where(np.isin(gaps, surplus), -_TINY, field)


def _simplify(field: np.ndarray, keep: int | None, *, dual: bool) -> np.ndarray:
    """Keep the most robust pieces or, if `dual`, the most robust holes.

    Holes are the pieces of the negated field, with the outside as one more that always stays.
    """
    if keep is None:
        return field
    lattice = Lattice(field.shape)
    values = lattice.flat(-field, -np.inf) if dual else lattice.flat(field, np.inf)
    members = values < 0 if dual else values <= 0
    pixels = np.flatnonzero(~lattice.margin)
    pixels = pixels[np.argsort(values[pixels], kind="stable")]
    outside = lattice.margin if dual else np.zeros_like(members)
    tree = _merge_tree(pixels, lattice.neighbours(full=dual), outside, members)
    creators = tree.creators
    depth = -values[creators]
    wall = np.where(tree.destroyers == _NEVER, np.inf, values[tree.destroyers])
    robustness = np.minimum(depth, wall)  # Theorem 2
    # Ties go to the deeper piece, and then to the one that lasted longer.
    ranked = np.lexsort((np.arange(len(creators))[::-1], -depth, -robustness))
    if dual:
        keep += 1  # for the outside
    kept, surplus = ranked[:keep], ranked[keep:]
    merged = surplus[depth[surplus] > wall[surplus]]  # the paper's MERGE; the rest are its REMOVE
    # Bridges come first: a piece may be merged into one that is then removed, or lie on a bridge.
    bridged = members | _tree_paths(tree.edges, len(values), creators[merged], tree.elders[merged])
    pieces, _ = lattice.label(bridged, full=dual)
    inside = lattice.image(np.isin(pieces, pieces[creators[kept]])) != dual
    return np.where(inside == (field <= 0), field, np.where(inside, -_TINY, _TINY))


@kernel
def _merge_tree(
    pixels: np.ndarray, offsets: np.ndarray, outside: np.ndarray, members: np.ndarray
) -> _MergeTree:
    """Build the merge tree from pixels in rising order. Pixel 0 stands for all of the outside."""
    parent = np.arange(len(members))
    age = np.full(len(members), -1)
    for pixel in np.flatnonzero(outside):
        parent[pixel] = age[pixel] = 0
    creators = np.empty(len(pixels) + 1, np.int64)
    elders = np.empty_like(creators)
    destroyers = np.empty_like(creators)
    edges = np.empty((len(pixels), 2), np.int64)
    count = 0
    edge_count = 0
    for time, pixel in enumerate(pixels):
        age[pixel] = time + 1
        for offset in offsets:
            other = 0 if outside[pixel + offset] else pixel + offset
            if age[other] < 0:
                continue
            elder, younger = find(parent, other), find(parent, pixel)
            if elder != younger:
                if age[younger] < age[elder]:
                    elder, younger = younger, elder
                parent[younger] = elder
                edges[edge_count, 0], edges[edge_count, 1] = pixel, other
                edge_count += 1
                if members[younger] and not members[pixel]:
                    creators[count] = younger
                    elders[count] = elder
                    destroyers[count] = pixel
                    count += 1
    eldest = find(parent, pixels[0])
    if members[eldest]:
        creators[count] = eldest
        elders[count] = eldest
        destroyers[count] = _NEVER
        count += 1
    return _MergeTree(creators[:count], elders[:count], destroyers[:count], edges[:edge_count])


@kernel
def _tree_paths(tree: np.ndarray, size: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Mark the pixels on the tree's paths between pairs, in one pass however long they are.

    Both ends of a pair carry one token. Leaves are peeled off and hand their tokens on; a token
    is under way until it meets its twin and cancels.
    """
    degree = np.zeros(size, np.int64)
    beside = np.zeros(size, np.int64)  # the xor of all neighbours, which for a leaf is its one
    for edge in range(len(tree)):
        for side in range(2):
            degree[tree[edge, side]] += 1
            beside[tree[edge, side]] ^= tree[edge, 1 - side]
    tokens = np.zeros(size, np.uint64)
    on_path = np.zeros(size, np.bool_)
    for pair in range(len(starts)):
        token = np.uint64(pair + 1) * _HASH_STEP
        token = (token ^ (token >> _HASH_SHIFT)) * _HASH_FACTOR
        tokens[starts[pair]] ^= token
        tokens[ends[pair]] ^= token
    for first in range(size):
        leaf = first
        while degree[leaf] == 1:
            inner = beside[leaf]
            degree[leaf] = 0
            degree[inner] -= 1
            beside[inner] ^= leaf
            if tokens[leaf]:
                on_path[leaf] = on_path[inner] = True
                tokens[inner] ^= tokens[leaf]
            leaf = inner
    return on_path
