"""This module corrects a mask near the strokes that disagree with it, and keeps the rest."""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import widened, window_round
from topotrace.imaging.filters import enlarge, shrink
from topotrace.methods.topocut.exact import room_needed
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.interactive.coarse import settled_beyond
from topotrace.methods.topocut.interactive.colours import find_palette, nearest_colours
from topotrace.methods.topocut.interactive.neighbourhood import (
    WORKING_PIXELS,
    Neighbourhood,
    connected_to,
    nearest_valid,
    plain_cut,
    weighted_sum,
)
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT, Solution, placed
from topotrace.parameters import CutSettings, TopologySettings

logger = logging.getLogger(__name__)

Window = tuple[slice, ...]

_REACH_IN_GAPS = 3.0
_MIN_REACH_SHARE = 0.3  # of the object's width
_MIN_REACH = 4  # pixels
_RIM_SHARE = 0.25  # of the reach; so much beyond it shows the colours that stay
_MAX_REACHED_PERCENTILE = 80  # of the other side's distances; the rest always stays
_SAMPLE_RADIUS = 2  # working pixels
_SMOOTHNESS = 6.0  # nats; half of a first cut's, as an error is often a thin part
_REPAIR_MARGIN = 8  # pixels round the object in which a bridge or a wall may run
_SEVERED_SHARE = 0.1  # of the object; a smaller part that a stroke cuts off goes with the stroke

# These are the weights of a neighbourhood's features, in nats. `nearness` scales the second set.
_WEIGHTS = {"any": -1.0, "colour_of_stroke": 0.7, "trusted_evidence": 1.0}
_NEARNESS_WEIGHTS = {"within_1": 1.5, "nearer_by_path": 2.0}


@dataclass(frozen=True)
class Scene:
    """A scene is the image that a correction looks at, and how it is to be cut."""

    read: Callable[[Window], np.ndarray]  # gives a window's values, with channels last
    spacing: tuple[float, ...]
    settings: CutSettings
    flow: Flow
    model_log_ratio: Callable[[Window], np.ndarray] | None = None

    @property
    def sides(self) -> tuple[float, ...]:
        """A pixel's sides, in units of the shortest."""
        return tuple(side / min(self.spacing) for side in self.spacing)

    def distance_to(self, mask: np.ndarray) -> np.ndarray:
        """Return each pixel's distance to a mask, in units of a pixel's shortest side."""
        return ndi.distance_transform_edt(~mask, self.sides).astype(np.float32)


class _Reach(NamedTuple):
    """The reach of a stroke is the part of the image that it may change."""

    window: Window
    gap: float  # the stroke's mean distance from its side
    radius: float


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
            reach = _find_reach(scene, stroke, mask, adds=adds)
            window = reach.window
            if adds and (stroke & seeds.beyond_box).any():
                beyond[window] = False
            kept = (background | seeds.taken | beyond if adds else seeds.inside)[window]
            side = mask[window] == adds
            # Strokes that lie close together are one correction.
            joined = _spread(scene, reach, wrong[window], side, kept, adds=adds)
            if adds:
                mask[window] |= joined
            else:
                mask = _without(mask, window, joined, seeds.inside, topology)
    yield mask
    barred = background | seeds.taken | beyond
    return (yield from _enforce_topology(scene, mask, seeds, barred, topology))


def _find_reach(scene: Scene, stroke: np.ndarray, mask: np.ndarray, *, adds: bool) -> _Reach:
    """Choose the reach of a stroke that adds to a mask, or takes from it."""
    width = (np.count_nonzero(mask) * np.prod(scene.sides)) ** (1 / mask.ndim)
    box = window_round(stroke)
    side = mask if adds else ~mask
    gap = max(width, 1)  # unless there is some of the side to measure to
    margin = _MIN_REACH
    while margin < 4 * max(mask.shape):  # the window doubles, so a small gap is found quickly
        window = widened(box, mask.shape, share=0, pixels=margin)
        if side[window].any():
            gap = scene.distance_to(side[window])[stroke[window]].mean()
            if gap <= margin:
                break
        margin *= 2
    min_radius = scene.settings.band or max(_MIN_REACH_SHARE * width, _MIN_REACH)
    radius = max(min(_REACH_IN_GAPS * gap, gap + width), min_radius)
    logger.info("A stroke %.1f pixels from the outline reaches %.1f pixels.", gap, radius)
    margin = int((1 + _RIM_SHARE) * radius) + 1
    return _Reach(widened(box, mask.shape, share=0, pixels=margin), float(gap), float(radius))


def _spread(
    scene: Scene,
    reach: _Reach,
    stroke: np.ndarray,
    side: np.ndarray,
    kept: np.ndarray,
    *,
    adds: bool,
) -> np.ndarray:
    """Return the pixels that join the stroke's side. All masks are those of the reach's window.

    The `kept` pixels cannot join.
    """
    values = scene.read(reach.window)
    factor = max(round(np.sqrt(side.size / WORKING_PIXELS)), 1) if side.ndim == 2 else 1

    def shrunk(image: np.ndarray) -> np.ndarray:
        if factor == 1:
            return image
        return shrink(np.ascontiguousarray(image, np.float32)[..., None], factor)[..., 0]

    small_values = np.ascontiguousarray(values if factor == 1 else shrink(values, factor))
    small_stroke = shrunk(stroke) > 0
    small_side = (shrunk(side) >= 0.5) & ~small_stroke
    other = ~small_side & ~small_stroke
    if not other.any():
        return stroke
    distance, gap = scene.distance_to(small_stroke), reach.gap / factor
    radius = min(reach.radius / factor, np.percentile(distance[other], _MAX_REACHED_PERCENTILE))
    stays = other & ((distance >= radius) | (shrunk(kept) >= 0.5))
    near = Neighbourhood(
        values=small_values,
        colours=nearest_colours(small_values, find_palette(small_values[~small_side])),
        stroke=small_stroke,
        sample=small_stroke | (other & ~stays & (distance <= _SAMPLE_RADIUS)),
        opposed=stays,
        barred=stays,
        to_stroke=distance / gap,
        to_side=scene.distance_to(small_side) / gap if small_side.any() else np.ones_like(distance),
        gap=gap,
        spacing=scene.sides,
    )
    features = near.features()
    if scene.model_log_ratio:
        votes = np.tanh(shrunk(scene.model_log_ratio(reach.window)) / 2)
        features["trusted_evidence"] = near.trusted(votes if adds else -votes)
    log_odds = weighted_sum(features, _WEIGHTS)
    log_odds += scene.settings.nearness * weighted_sum(features, _NEARNESS_WEIGHTS)
    smoothness = _SMOOTHNESS * scene.settings.smoothness
    grown = near.cut(log_odds, smoothness, scene.flow)
    if factor > 1:  # the working pixels along the outline are decided again at full size
        settled = enlarge(settled_beyond(grown, 1), factor, side.shape)
        settled[kept | enlarge(stays, factor, side.shape)] = -1
        settled[side | stroke] = 1
        log_odds = enlarge(log_odds, factor, side.shape)
        grown = plain_cut(log_odds, values, settled, smoothness, scene.sides, scene.flow)
    return connected_to(grown & ~side, stroke)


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

    labels = np.where(inside, np.uint8(OBJECT), np.uint8(BACKGROUND) * barred[window])
    holes = seeds.holes[window]
    iterations = nearest_valid(own, topology, labels, hole_seeds=holes, flow=scene.flow)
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
