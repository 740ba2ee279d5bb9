"""This module makes a mask obey the clicks and the topology, wherever the mask came from."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy import ndimage as ndi
from skimage import draw

from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.filters import depths
from topotrace.interactive.picking.clicks import Click
from topotrace.methods.topocut.interactive.neighbourhood import connected_to, nearest_valid
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT
from topotrace.parameters import TopologySettings
from topotrace.segmentation.counts import CountRange
from topotrace.topology.betti import label_holes

_BRIDGE_SHARE = 0.25  # of its length; a bridge to a far click is so wide on each side
_NOTCH_SHARE = 0.5  # the same, for a notch to a deep background click
_SPECK_DEPTH = 2  # pixels; what is no deeper is a speck, and no object
_UNCHANGED_COST = 20.0  # a pixel far from a correction costs so many times more to change


def seeds_in(window: Window, clicks: Sequence[Click], barred: np.ndarray) -> np.ndarray:
    """Return the seeds of a window, from the clicks and a mask of where the object cannot be."""
    seeds = barred * np.uint8(BACKGROUND)
    for click in clicks:
        if place := click.within(window):
            seeds[place] = OBJECT if click.inside else BACKGROUND
    return seeds


def changed_round(
    click: Click, before: np.ndarray, side: np.ndarray, seeds: np.ndarray, window: Window
) -> np.ndarray:
    """Give a click's side those pixels of `side` that hang together with the click."""
    place = click.row - window[0].start, click.column - window[1].start
    may_change = (before != click.inside) & (seeds != (BACKGROUND if click.inside else OBJECT))
    clicked = np.zeros_like(before)
    clicked[place] = True
    change = connected_to(side & may_change, clicked)
    if not click.inside:
        return before & ~change
    if before.any() and ndi.label(before | change)[1] > 1:
        change |= _bridge(change, before, _BRIDGE_SHARE) & may_change
    return _without_new_holes(before | change, before, seeds)


def constrain_near(
    click: Click,
    before: np.ndarray,
    mask: np.ndarray,
    seeds: np.ndarray,
    window: Window,
    holes: CountRange,
) -> np.ndarray:
    """Make a correction constrain, and undo any of it that a repair has parted from the click."""
    place = click.row - window[0].start, click.column - window[1].start
    if not click.inside:
        mask = _without_slit(place, before, mask, seeds, holes)
    mask = constrain(mask, seeds, holes, before)
    changes, count = ndi.label(mask != before, np.ones((3, 3)))
    if count == 1:
        return mask
    return constrain(np.where(changes == changes[place], mask, before), seeds, holes, before)


def _without_slit(
    place: tuple[int, int],
    before: np.ndarray,
    mask: np.ndarray,
    seeds: np.ndarray,
    holes: CountRange,
) -> np.ndarray:
    """Cut a wide notch to a background click, where it would leave a speck, a pinhole or a slit.

    The cheapest way to open a hole that is not allowed would be a slit one pixel wide.
    """
    clicked = np.zeros_like(mask)
    clicked[place] = True
    if not mask.any() or depths(mask).max() <= _SPECK_DEPTH < depths(before).max() / 2:
        mask = before & ~clicked  # the user wants less of the object, not none of it
    enclosed, count = label_holes(mask)
    hole = enclosed == enclosed[place]
    if not enclosed[place] or (hole & ~before).any():
        return mask
    if count <= holes.most and hole.sum() > 1:
        return mask
    to_click, kept = depths(~clicked), seeds == OBJECT
    may_go = to_click < depths(~kept) if kept.any() else np.ones_like(mask)
    outside = ~np.pad(before[1:-1, 1:-1], 1) & may_go  # a notch may open at the frame too
    if not outside.any():
        return mask
    notched = mask & ~(_bridge(clicked, outside, _NOTCH_SHARE) & may_go)
    return notched if notched.any() else mask


def _bridge(piece: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    """Return a straight band across the narrowest gap between two masks.

    On each side it is as wide as a share of its length.
    """
    to_other = depths(~other)
    line = np.zeros_like(piece)
    start = np.unravel_index(np.where(piece, to_other, np.inf).argmin(), piece.shape)
    ends = np.argwhere(other)
    end = ends[np.linalg.norm(ends - start, axis=1).argmin()]
    line[draw.line(*start, *end)] = True
    return depths(~line) <= 1 + share * to_other[start]


def _without_new_holes(mask: np.ndarray, before: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Fill what a correction enclosed, unless it was a hole already or is marked as background."""
    holes, count = label_holes(mask)
    if not count:
        return mask
    stays = np.zeros(count + 1, bool)
    stays[0] = stays[holes[(seeds == BACKGROUND) | (label_holes(before)[0] > 0)]] = True
    return mask | ~stays[holes]


def constrain(
    mask: np.ndarray, seeds: np.ndarray, holes: CountRange, before: np.ndarray | None = None
) -> np.ndarray:
    """Return one piece, as like the mask as can be, that agrees with the seeds and the holes.

    If the mask is a correction of the one `before`, repairs are kept to what was corrected.
    """
    wanted = (mask & (seeds != BACKGROUND)) | (seeds == OBJECT)
    if not wanted.any():
        raise TopoTraceError("Nothing is left to outline here. Click inside an object.")
    only_grew = before is not None and not (before & ~mask).any()
    wanted, anchors = _main_pieces(wanted, seeds == OBJECT, before if only_grew else None)
    if anchors.sum() == 1 and holes == CountRange():
        return wanted
    # A correction keeps the holes that are asked for, but makes none far from the click.
    least = holes.least if before is None else min(holes.least, label_holes(before)[1])
    if anchors.sum() == 1 and least <= label_holes(wanted)[1] <= holes.most:
        return wanted
    cost = 1.0 if before is None else np.where(wanted == before, _UNCHANGED_COST, 1.0)
    seeds = np.where(anchors, np.uint8(OBJECT), seeds)
    if least:
        with suppress(TopoTraceError):  # the object may have no room for its holes
            exact = TopologySettings(components=1, holes=least, exact=True)
            return run_to_end(nearest_valid(wanted, exact, seeds, cost=cost)).mask
    most = None if np.isinf(holes.most) else int(holes.most)
    bounded = TopologySettings(components=1, holes=most)
    try:
        return run_to_end(nearest_valid(wanted, bounded, seeds, cost=cost)).mask
    except TopoTraceError as error:
        raise TopoTraceError(
            "No outline in one piece obeys these clicks: background clicks or accepted "
            "objects are in the way."
        ) from error


def _main_pieces(
    mask: np.ndarray, clicked: np.ndarray, kept: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pieces that stay, and a mask of one pixel in each.

    Those that were clicked stay, and the one with most of `kept`; failing both, the largest.
    """
    pieces, count = ndi.label(mask)
    staying = set(pieces[clicked].tolist())
    if kept is None and not staying:
        kept = mask
    if kept is not None and (kept & mask).any():
        staying.add(int(np.bincount(pieces[kept & mask]).argmax()))
    anchors = np.zeros_like(mask)
    if count == 1:
        anchors.flat[(clicked if clicked.any() else mask).argmax()] = True
        return mask, anchors
    for piece in staying:
        own = pieces == piece
        anchors.flat[(own & clicked if (own & clicked).any() else own).argmax()] = True
    return np.isin(pieces, list(staying)), anchors
