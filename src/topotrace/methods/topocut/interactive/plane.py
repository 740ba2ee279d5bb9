"""This module cuts one object out of a 2D image, from whatever seeds the user gave.

Only a band round a coarse outline is decided at full size, where the topology is enforced.
"""

from collections.abc import Generator

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import window_round
from topotrace.imaging.filters import enlarge
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut.energy import require_memory
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.interactive.coarse import cut_coarsely, settled_beyond
from topotrace.methods.topocut.interactive.colours import (
    SMOOTHNESS,
    between_sides,
    edge_weights,
    saturate,
    side_colours,
)
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import Solution, placed, solve
from topotrace.parameters import CutSettings, TopologySettings

_MIN_SEEDED_SHARE = 0.02  # the most that few strokes lower the eagerness
_WINDOW_SHARE = 0.1  # of the object's size, added round it
_WINDOW_PIXELS = 6  # coarse pixels, added round it
_BAND = 2  # coarse pixels on each side of the outline that are decided again
_LEARNT_COLOUR_WEIGHT = 0.35
_NEARBY_COLOUR_WEIGHT = 0.7

# The outline of a small or faint object can cost more than its colours gain, so that it collapses.
_COLLAPSED_SHARE = 0.05  # of a box
_RECOVERED_SHARE = 0.15
_MIN_CONTRAST_SHARE = 0.1  # of the remnant's, that the recovered part must have
_LOWER_SMOOTHNESS = (1 / 4, 1 / 16)


def cut_object(
    image: NormalisedImage,
    seeds: Seeds,
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
    model_log_ratio: np.ndarray | None = None,
) -> Generator[np.ndarray, None, Solution]:
    """Cut the object, yielding the mask of each iteration.

    A `model_log_ratio`, which has the image's shape, is added to what the seeds teach. If a box
    alone gives next to nothing, it is cut again with less smoothness.
    """
    first = yield from _cut_once(image, seeds, topology, settings, flow, model_log_ratio)
    room = np.count_nonzero(~seeds.outside & ~seeds.taken)
    is_box = seeds.start is None and not seeds.inside.any()
    if is_box and first.mask.sum() < _COLLAPSED_SHARE * room:
        for share in _LOWER_SMOOTHNESS:
            lower = settings.replace(smoothness=share * settings.smoothness)
            again = yield from _cut_once(image, seeds, topology, lower, flow, model_log_ratio)
            is_large = again.mask.sum() >= _RECOVERED_SHARE * room
            if is_large and not _stands_alone(image.values(), first.mask, again.mask):
                return again
    return first


def _stands_alone(values: np.ndarray, small: np.ndarray, large: np.ndarray) -> bool:
    """Tell whether a small mask is a whole object, to which the large one adds only background."""
    added, around = large & ~small, ~large & ~small
    if not (small.any() and around.any()):
        return bool(small.any())
    background = values[around].mean(axis=0)
    own, rest = (np.linalg.norm(values[part].mean(axis=0) - background) for part in (small, added))
    return bool(rest < _MIN_CONTRAST_SHARE * own)


def _cut_once(
    image: NormalisedImage,
    seeds: Seeds,
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
    model_log_ratio: np.ndarray | None,
) -> Generator[np.ndarray, None, Solution]:
    require_memory(seeds.inside.size, 0, 0)
    coarse = yield from cut_coarsely(image, seeds, topology, settings, flow, model_log_ratio)
    factor = coarse.factor
    plain = coarse.plain
    if seeds.inside.any() and seeds.start is None and not topology.exact:
        # A few strokes point at one object among look-alikes; a lasso asks for all within it.
        seeded_share = max((coarse.seeds.inside | coarse.seeds.outside).mean(), _MIN_SEEDED_SHARE)
        topology = topology.replace(eagerness=topology.eagerness * seeded_share)
    # Rings and bridges may have to go far round; any other repair stays near the object.
    local = not (topology.exact or seeds.holes.any()) and ndi.label(coarse.main)[1] == 1
    wanted = plain | coarse.seeds.inside if local else np.ones_like(plain)
    coarse_window = window_round(wanted, share=_WINDOW_SHARE, pixels=_WINDOW_PIXELS)
    window = tuple(slice(span.start * factor, span.stop * factor) for span in coarse_window)
    sides = side_colours(coarse.values[coarse_window], plain[coarse_window])
    values = image.part(window).denoised(1)
    weights = edge_weights(values, SMOOTHNESS * settings.smoothness)
    settled = enlarge(settled_beyond(plain[coarse_window], _BAND), factor, values.shape)
    unary = enlarge(coarse.unary[coarse_window], factor, values.shape)
    band = np.nonzero(settled == 0)
    blocks = (band[0] // factor, band[1] // factor)
    nearby = between_sides(values[band], sides[blocks])
    unary[band] = -(
        _LEARNT_COLOUR_WEIGHT * saturate(coarse.log_ratio(values[band]))
        + _NEARBY_COLOUR_WEIGHT * saturate(nearby)
        + coarse.prior[coarse_window][blocks]
    )

    iterations = solve(
        unary,
        weights,
        topology,
        seeds=seeds.labels[window],
        hole_seeds=seeds.holes[window],
        settled=settled,
        neighbours=8,
        flow=flow,
        discount_specks=True,
    )
    return (yield from placed(iterations, window, image.shape))
