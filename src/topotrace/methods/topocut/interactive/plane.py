"""This module cuts one object out of a 2D image, from whatever seeds the user gave.

Only a band round a coarse outline is decided at full size, where the topology is enforced.
"""

from collections.abc import Generator

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import window_round
from topotrace.generators import map_yields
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
from topotrace.methods.topocut.solver import Solution, solve
from topotrace.parameters import CutSettings, TopologySettings

_LEAST_SEEDED_SHARE = 0.02  # the most that few strokes lower the eagerness
_WINDOW_SHARE = 0.1  # of the object's size, added round it
_WINDOW_PIXELS = 6  # coarse pixels, added round it
_BAND = 2  # coarse pixels on each side of the outline that are decided again
_LEARNT_COLOUR_WEIGHT = 0.35
_NEARBY_COLOUR_WEIGHT = 0.7


def cut_object(
    image: NormalisedImage,
    seeds: Seeds,
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
    model_log_ratio: np.ndarray | None = None,
) -> Generator[np.ndarray, None, Solution]:
    """Cut the object, yielding the mask of each iteration.

    A `model_log_ratio`, which has the image's shape, is added to what the seeds teach.
    """
    require_memory(seeds.inside.size, 0, 0)
    coarse = yield from cut_coarsely(image, seeds, topology, settings, flow, model_log_ratio)
    factor = coarse.factor
    plain = coarse.plain
    if seeds.inside.any() and seeds.start is None and not topology.exact:
        # A few strokes point at one object among look-alikes; a lasso asks for all within it.
        seeded_share = max((coarse.seeds.inside | coarse.seeds.outside).mean(), _LEAST_SEEDED_SHARE)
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

    def to_full_size(part: np.ndarray) -> np.ndarray:
        full = np.zeros(image.shape, bool)
        full[window] = part
        return full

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
    solution = yield from map_yields(iterations, to_full_size)
    return Solution(to_full_size(solution.mask), to_full_size(solution.plain))
