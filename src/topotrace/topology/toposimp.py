"""Chen, Freedman and Lampert's TopoSimp: the least change to a field that simplifies its object."""

import numpy as np

from topotrace.compiled import kernel
from topotrace.errors import TopoTraceError
from topotrace.topology.betti import Bounds, label_holes
from topotrace.topology.lattice import Lattice
from topotrace.topology.union_find import find

_TINY = float(np.finfo(np.float32).tiny)


def toposimp(
    field: np.ndarray, *, components: int | None = None, holes: int | None = None
) -> np.ndarray:
    """Perturb a field so that its object, `field <= 0`, has at most so many pieces and holes.

    With one bound, no valid field is nearer in the largest change to any pixel. With both, the
    result is valid but may not be the nearest, since one pixel can be wanted by both.
    """
    bounds, field = Bounds(components, holes), np.array(field, float)
    if field.ndim < 1 or field.size == 0 or not np.isfinite(field).all():
        raise TopoTraceError("The field must be a non-empty array of finite numbers.")
    if components is None or holes is None:
        return _simplified(_simplified(field, components, dual=False), holes, dual=True)
    results = [_alternated(field, bounds, holes_first) for holes_first in (False, True)]
    return min(results, key=lambda result: np.abs(result - field).max())


def _alternated(field: np.ndarray, bounds: Bounds, holes_first: bool) -> np.ndarray:
    if holes_first:
        field = _simplified(field, bounds.holes, dual=True)
    field = _simplified(field, bounds.components, dual=False)
    opened = _simplified(field, bounds.holes, dual=True)
    if bounds.met_by(opened <= 0):
        return opened
    # Filling a hole never adds a piece, so this always ends within both bounds.
    field = _simplified(opened, bounds.components, dual=False)
    gaps, count = label_holes(field <= 0)
    depths = np.zeros(count + 1)
    np.maximum.at(depths, gaps, field)
    surplus = np.argsort(-depths[1:], kind="stable")[bounds.holes :] + 1
    return np.where(np.isin(gaps, surplus), -_TINY, field)


def _simplified(field: np.ndarray, keep: int | None, *, dual: bool) -> np.ndarray:
    """Holes are the pieces of the negated field, with the outside as one more that always stays."""
    if keep is None:
        return field
    lattice = Lattice(field.shape)
    values = lattice.flat(-field, -np.inf) if dual else lattice.flat(field, np.inf)
    members = values < 0 if dual else values <= 0
    pixels = np.flatnonzero(~lattice.margin)
    pixels = pixels[np.argsort(values[pixels], kind="stable")]
    outside = lattice.margin if dual else np.zeros_like(members)
    pairs, tree = _merge_tree(pixels, lattice.neighbours(full=dual), outside, members)
    creators, elders, destroyers = pairs.T
    depth = -values[creators]
    wall = np.where(destroyers < 0, np.inf, values[destroyers])
    ranked = np.lexsort((np.arange(len(pairs))[::-1], -depth, -np.minimum(depth, wall)))
    kept, surplus = ranked[: keep + dual], ranked[keep + dual :]
    merged = surplus[depth[surplus] > wall[surplus]]
    # Bridges come first: a piece may be merged into one that is then removed, or lie on a bridge.
    bridged = members | _tree_paths(tree, len(values), creators[merged], elders[merged])
    pieces, _ = lattice.label(bridged, full=dual)
    inside = lattice.image(np.isin(pieces, pieces[creators[kept]])) != dual
    return np.where(inside == (field <= 0), field, np.where(inside, -_TINY, _TINY))


@kernel
def _merge_tree(
    pixels: np.ndarray, offsets: np.ndarray, outside: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's creator, the elder creator that absorbs it, and its destroyer; and the edges
    of the minimum spanning tree. Pixel 0 stands for all of the outside."""
    parent, age = np.arange(len(members)), np.full(len(members), -1)
    for pixel in np.flatnonzero(outside):
        parent[pixel] = age[pixel] = 0
    pairs, tree = np.empty((len(pixels) + 1, 3), np.int64), np.empty((len(pixels), 2), np.int64)
    count = edges = 0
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
                parent[younger], tree[edges, 0], tree[edges, 1] = elder, pixel, other
                edges += 1
                if members[younger] and not members[pixel]:
                    pairs[count, 0], pairs[count, 1], pairs[count, 2] = younger, elder, pixel
                    count += 1
    eldest = find(parent, pixels[0])
    pairs[count, 0], pairs[count, 1], pairs[count, 2] = eldest, eldest, -1
    return pairs[: count + members[eldest]], tree[:edges]


@kernel
def _tree_paths(tree: np.ndarray, size: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The pixels on the tree's paths between pairs, in one pass however long they are.

    Both ends of a pair carry one token. Leaves are peeled off and hand their tokens on; a token
    is under way until it meets its twin and cancels.
    """
    degree, beside = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for edge in range(len(tree)):
        for side in range(2):
            degree[tree[edge, side]] += 1
            beside[tree[edge, side]] ^= tree[edge, 1 - side]
    tokens, on_path = np.zeros(size, np.uint64), np.zeros(size, np.bool_)
    for pair in range(len(starts)):
        token = np.uint64(pair + 1) * np.uint64(0x9E3779B97F4A7C15)
        token = (token ^ token >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        tokens[starts[pair]] ^= token
        tokens[ends[pair]] ^= token
    for first in range(size):
        leaf = first
        while degree[leaf] == 1:
            inner = beside[leaf]
            degree[leaf], degree[inner] = 0, degree[inner] - 1
            beside[inner] ^= leaf
            if tokens[leaf]:
                on_path[leaf] = on_path[inner] = True
                tokens[inner] ^= tokens[leaf]
            leaf = inner
    return on_path
