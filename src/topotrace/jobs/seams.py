"""Where tiles meet: objects that both found, and objects that overlap a little."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from topotrace.curves.overlap import disjoint
from topotrace.curves.region import Region

LEEWAY = 3  # pixels by which two tiles may disagree about a middle, so both claim it
_MIN_SHARE_LEFT = 0.6  # an object that loses more to its neighbours was found twice


class TileObject(NamedTuple):
    """The pieces of an object that one tile found, and whether another tile's may touch them."""

    pieces: list[Region]
    on_seam: bool


def boxes_of(objects: Sequence[Sequence[Region]]) -> np.ndarray:
    """Return the first and last corner of the box round each object's pieces, as (N, 2, 2)."""
    corners = (np.reshape([piece.bounds for piece in pieces], (-1, 2)) for pieces in objects)
    return np.array([(each.min(axis=0), each.max(axis=0)) for each in corners]).reshape(-1, 2, 2)


def joined(objects: Sequence[TileObject], *, drop_twins: bool) -> list[list[Region]]:
    """Clip the objects that overlap. With `drop_twins`, keep one of each that two tiles found."""
    seam = [piece for each in objects if each.on_seam for piece in each.pieces]
    clipped = dict(zip(seam, disjoint(seam), strict=True))
    kept = []
    for pieces, _ in objects:
        # Clipping only trims what two tiles disagreed about, so the doubt stands.
        left = [
            parts[0].with_attributes(doubt=piece.doubt)
            for piece in pieces
            if (parts := clipped.get(piece, [piece]))
        ]
        if _area(left) > (_MIN_SHARE_LEFT * _area(pieces) if drop_twins else 0):
            kept.append(left)
    return kept


def _area(pieces: Iterable[Region]) -> float:
    return sum(piece.area for piece in pieces)
