"""This module corrects a mask near the strokes that disagree with it, and keeps the rest."""

from collections.abc import Generator

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import window_round
from topotrace.methods.topocut.exact import room_needed
from topotrace.methods.topocut.interactive.neighbourhood import Scene, find_reach, spread_stroke
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT, Solution, placed, solve
from topotrace.parameters import TopologySettings

_REPAIR_MARGIN = 8  # pixels round the object in which a bridge or a wall may run
_SEVERED_SHARE = 0.1  # of the object; a smaller part that a stroke cuts off goes with the stroke


def correct(
    scene: Scene, previous: np.ndarray, seeds: Seeds, topology: TopologySettings
) -> Generator[np.ndarray, None, Solution]:
    """Make the previous mask obey the seeds and the topology, yielding the masks on the way.

    An object stroke beyond the box opens the box within its reach.
    """
    beyond = seeds.beyond_box.copy()
    if (seeds.inside & beyond).any():
        beyond &= ~previous
    background = (seeds.outside | seeds.holes) & ~seeds.inside
    mask = previous & ~seeds.taken & ~beyond
    for adds, strokes in ((False, background), (True, seeds.inside)):
        while (wrong := strokes & (mask != adds)).any():
            stroke = _first_piece(wrong)
            reach = find_reach(scene, stroke, mask, adds=adds)
            window = reach.window
            if adds and (stroke & seeds.beyond_box).any():
                beyond[window] = False
            kept = (background | seeds.taken | beyond if adds else seeds.inside)[window]
            side = mask[window] == adds
            # Strokes that lie close together are one correction.
            joined = spread_stroke(scene, reach, wrong[window], side, kept, adds=adds)
            if adds:
                mask[window] |= joined
            else:
                mask = _without(mask, window, joined, seeds.inside, topology)
    yield mask
    barred = background | seeds.taken | beyond
    return (yield from _enforce_topology(scene, mask, seeds, barred, topology))


def _first_piece(mask: np.ndarray) -> np.ndarray:
    """Return one connected piece of a mask that is not empty."""
    window = window_round(mask)
    piece = np.zeros_like(mask)
    piece[window] = ndi.label(mask[window], np.ones((3,) * mask.ndim))[0] == 1
    return piece


def _without(
    mask: np.ndarray,
    window: tuple[slice, ...],
    removed: np.ndarray,
    inside: np.ndarray,
    topology: TopologySettings,
) -> np.ndarray:
    """Remove pixels of a window from the mask, with any small parts that this cuts off."""
    rest = mask.copy()
    rest[window] &= ~removed
    box = window_round(mask)
    pieces, count = ndi.label(rest[box])
    if topology.components is None or count <= topology.components:
        return rest
    sizes = np.bincount(pieces[rest[box]])
    goes = sizes < _SEVERED_SHARE * sizes.max()
    goes[pieces[inside[box]]] = False
    # A piece that the stroke did not touch was there before.
    touched = ndi.binary_dilation(mask[box] & ~rest[box])
    goes &= np.bincount(pieces[touched], minlength=len(sizes)) > 0
    rest[box] &= ~goes[pieces]
    return rest


def _enforce_topology(
    scene: Scene, mask: np.ndarray, seeds: Seeds, barred: np.ndarray, topology: TopologySettings
) -> Generator[np.ndarray, None, Solution]:
    """Give the whole object its topology, by changing as few pixels as can be."""
    margin = max(_REPAIR_MARGIN, room_needed(topology, mask.ndim))
    window = window_round(mask | seeds.holes, pixels=margin)
    own = mask[window]
    inside = seeds.inside[window]
    if topology.components == 1:
        inside = inside | _anchor(own, barred[window], inside)

    iterations = solve(
        unary=np.where(own, -1.0, 1.0),
        smoothness=0.0,
        settings=topology,
        seeds=np.where(inside, np.uint8(OBJECT), np.uint8(BACKGROUND) * barred[window]),
        hole_seeds=seeds.holes[window],
        settled=np.where(own, np.int8(1), np.int8(-1)),
        flow=scene.flow,
    )
    return (yield from placed(iterations, window, mask.shape))


def _anchor(mask: np.ndarray, barred: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return a seed in the largest piece, so that it is not dropped for a stroke that lies apart.

    There is none if background strokes wall the two off from each other.
    """
    anchor = np.zeros_like(mask)
    pieces, count = ndi.label(mask)
    if count > 1 and inside.any():
        largest = pieces == np.bincount(pieces[mask]).argmax()
        areas, _ = ndi.label(~barred | inside)
        if not (largest & inside).any() and np.isin(areas[inside], areas[largest][0]).all():
            anchor.flat[ndi.distance_transform_cdt(largest).argmax()] = True
    return anchor
