"""A pixel or voxel is simple if flipping it does not change the topology.

The test in 2D is that of [1]_, and the test in 3D that of [2]_.

References
----------
.. [1] S. Yokoi, J. Toriwaki and T. Fukumura, "An analysis of topological properties of digitized
       binary pictures using local features", Computer Graphics and Image Processing 4(1), 1975.
.. [2] G. Bertrand and G. Malandain, "A new characterization of three-dimensional simple points",
       Pattern Recognition Letters 15(2), 1994.
"""

import numpy as np

from topotrace.compiled import inlined, kernel

# The eight neighbours in order round the pixel; the even ones share a side with it.
AROUND_ROWS = np.array([0, -1, -1, -1, 0, 1, 1, 1])
AROUND_COLUMNS = np.array([1, 1, 0, -1, -1, -1, 0, 1])


def _is_simple_in_2d(code: int) -> bool:
    """Tell whether Yokoi's connectivity number, for a 4-connected object, is one."""
    on = [code >> (k % 8) & 1 for k in range(10)]
    return sum(on[k] - on[k] * on[k + 1] * on[k + 2] for k in range(0, 8, 2)) == 1


# Indexed by a byte whose bit k says whether neighbour k is in the object.
SIMPLE = np.array([_is_simple_in_2d(code) for code in range(256)])

CUBE = np.array(list(np.ndindex(3, 3, 3))) - 1  # bit k of a neighbourhood is cell k


def _bits(chosen: np.ndarray) -> int:
    return int((1 << np.flatnonzero(chosen)).sum())


# These sets of bits are the neighbours that share at least a face, an edge or a corner.
_STEPS = abs(CUBE).sum(axis=1)
_FACES = _bits(_STEPS == 1)
_EDGES = _FACES | _bits(_STEPS == 2)
_ALL = _bits(_STEPS > 0)
_NOT_LEFT = _bits(CUBE[:, 2] != -1)
_NOT_RIGHT = _bits(CUBE[:, 2] != 1)
_NOT_TOP = _bits(CUBE[:, 1] != -1)
_NOT_BOTTOM = _bits(CUBE[:, 1] != 1)
_ROW = 3  # bits from a cell to the one below it
_SLICE = 9  # and to the one behind it


@inlined
def _is_one_piece(members: int, starts: int, full: bool) -> bool:
    """Tell whether the neighbours in `starts` are connected within `members`, by flooding bits."""
    reached = starts & -starts  # the lowest bit
    before = 0
    while reached != before:
        before = reached
        along = before | (before & _NOT_RIGHT) << 1 | (before & _NOT_LEFT) >> 1
        base = along if full else before
        across = along | (base & _NOT_BOTTOM) << _ROW | (base & _NOT_TOP) >> _ROW
        base = across if full else before
        reached = (across | base << _SLICE | base >> _SLICE) & members
    return starts != 0 and starts & ~reached == 0


@kernel
def is_simple(code: int) -> bool:
    """Tell whether a voxel can flip without changing the topology, given its neighbours' bits.

    The object is 6-connected, and the background 26-connected.
    """
    gaps = ~code & _ALL
    return _is_one_piece(code & _EDGES, code & _FACES, False) and _is_one_piece(gaps, gaps, True)
