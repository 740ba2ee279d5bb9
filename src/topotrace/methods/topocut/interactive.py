"""Cutting one object out of an image, from whatever marks the user gave.

Only a band round a rough outline is decided at full size, where the topology is enforced.
"""

from collections.abc import Generator

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import window_round
from topotrace.generators import map_yields
from topotrace.imaging.filters import enlarge
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut import evidence
from topotrace.methods.topocut.energy import require_memory
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.marks import Marks
from topotrace.methods.topocut.sketch import SMOOTHNESS, beyond, bounded, sketch
from topotrace.methods.topocut.solver import Solution, solve
from topotrace.parameters import CutSettings, TopologySettings


def cut_object(
    picture: NormalisedImage,
    marks: Marks,
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
    known: np.ndarray | None = None,
) -> Generator[np.ndarray, None, Solution]:
    """Yield the mask of each round. `known` is a model's log ratio, added to what is learnt."""
    require_memory(marks.inside.size, 0, 0)
    rough = yield from sketch(picture, marks, topology, settings, flow, known)
    factor, plain = rough.factor, rough.plain
    if marks.inside.any() and marks.start is None and not topology.exact:
        # A few strokes point at one object among look-alikes; a lasso vouches for all within it.
        vouched = max((rough.marks.inside | rough.marks.outside).mean(), 0.02)
        topology = topology.replace(eagerness=topology.eagerness * vouched)
    # Rings and bridges may have to go far round; any other repair stays near the object.
    local = not (topology.exact or marks.holes.any()) and ndi.label(rough.main)[1] == 1
    coarse = window_round((plain | rough.marks.inside) & local, share=0.1, pixels=6)
    window = tuple(slice(span.start * factor, span.stop * factor) for span in coarse)
    sides = evidence.side_colours(rough.values[coarse], plain[coarse])
    values = picture.part(window).denoised(1)
    weights = evidence.edge_weights(values, SMOOTHNESS * settings.smoothness)
    settled = enlarge(beyond(plain[coarse], 2), factor, values.shape)
    unary, band = enlarge(rough.unary[coarse], factor, values.shape), np.nonzero(settled == 0)
    blocks = (band[0] // factor, band[1] // factor)
    nearby = evidence.between_sides(values[band], sides[blocks])
    unary[band] = -(
        0.35 * bounded(rough.log_ratio(values[band]))
        + 0.7 * bounded(nearby)
        + rough.prior[coarse][blocks]
    )

    def whole(part: np.ndarray) -> np.ndarray:
        full = np.zeros(picture.shape, bool)
        full[window] = part
        return full

    rounds = solve(
        unary,
        weights,
        topology,
        seeds=marks.seeds[window],
        hole_seeds=marks.holes[window],
        settled=settled,
        neighbours=8,
        flow=flow,
        distrust_specks=True,
    )
    solution = yield from map_yields(rounds, whole)
    return Solution(whole(solution.mask), whole(solution.plain))
