"""This module learns an object's colours over a few cuts of a shrunken image."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from topotrace.evidence.log_ratio import LogRatio, by_densities, by_mixtures
from topotrace.generators import run_to_end
from topotrace.imaging.filters import enlarge, shrink
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.interactive.colours import (
    SMOOTHNESS,
    edge_weights,
    learn_colours,
    saturate,
)
from topotrace.methods.topocut.interactive.position import guess_object, without_slivers
from topotrace.methods.topocut.interactive.ring import (
    FAR_FROM_WALL,
    asks_for_ring,
    find_hole_middle,
    has_flooded,
    wall_prior,
)
from topotrace.methods.topocut.interactive.seeds import Seeds
from topotrace.methods.topocut.solver import BACKGROUND, solve
from topotrace.parameters import CutSettings, TopologySettings

_WORKING_PIXELS = 40_000
_MIN_BAND = 3  # working pixels on each side of a given outline
_MAX_ITERATIONS = 4
_MAX_RING_ITERATIONS = 3
_CONVERGED_SHARE = 0.005  # of the mask's area; a smaller change ends the learning
_ANY_TOPOLOGY = TopologySettings(components=None)


@dataclass(frozen=True)
class CoarseCut:
    """A coarse cut is the last plain cut of a shrunken image, with what was learnt on the way."""

    factor: int  # by which all its images are shrunk
    seeds: Seeds
    values: np.ndarray
    prior: np.ndarray  # the log ratio from all but colour
    log_ratio: LogRatio  # of a colour
    unary: np.ndarray
    plain: np.ndarray
    main: np.ndarray  # the pieces of the plain cut that count


def cut_coarsely(
    image: NormalisedImage,
    seeds: Seeds,
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
    model_log_ratio: np.ndarray | None = None,
) -> Generator[np.ndarray, None, CoarseCut]:
    """Learn colours and cut in turn, yielding each mask at the image's full size."""
    factor = _working_factor(seeds)
    small = seeds.shrink(factor)
    values = image.denoised(factor)
    prior, mask = guess_object(values, small)
    prior = settings.nearness * prior
    if model_log_ratio is not None:
        from_model = shrink(model_log_ratio[..., None], factor)[..., 0]
        prior = prior + from_model
        # The guess so far counts for one nat either way.
        mask = small.inside | ((from_model + 2 * mask - 1 > 0) & ~small.outside)
    fit = by_mixtures if settings.appearance == "mixtures" else by_densities
    weights = edge_weights(values, SMOOTHNESS * settings.smoothness)
    labels = np.where(small.holes, BACKGROUND, small.labels)
    settled = None if small.start is None else settled_beyond(small.start, small.band)

    def iterate(
        prior: np.ndarray, mask: np.ndarray, unsampled: np.ndarray, limit: int
    ) -> Iterator[CoarseCut]:
        """Yield cuts until they converge. `unsampled` pixels teach nothing of the background."""
        for _ in range(limit):
            log_ratio = learn_colours(fit, values, mask, ~mask & ~unsampled)
            from_colour = saturate(log_ratio(values.reshape(mask.size, -1))).reshape(mask.shape)
            unary = -(from_colour + prior)
            iterations = solve(
                unary,
                weights,
                _ANY_TOPOLOGY,
                seeds=labels,
                settled=settled,
                neighbours=8,
                flow=flow,
            )
            plain = run_to_end(iterations).mask
            main = _main_pieces(plain, small.inside, topology.components)
            changed = np.count_nonzero(main != mask)
            if main.any():
                mask = main
            yield CoarseCut(factor, small, values, prior, log_ratio, unary, plain, mask)
            if changed <= _CONVERGED_SHARE * mask.sum():
                return

    unsampled = small.taken
    if not small.inside.any() and small.start is None:
        unsampled = unsampled | (small.outside & ~without_slivers(small.outside))
    middle = find_hole_middle(small.inside, small.holes) if _is_ring(seeds, topology) else None
    for coarse in iterate(prior, mask, unsampled, _MAX_ITERATIONS):
        if middle is not None and has_flooded(coarse.main, small.inside, middle):
            break
        yield enlarge(coarse.main, factor, image.shape)
    else:
        return coarse

    # Colour does not tell the ring's wall from its surroundings, so start again from its shape.
    prior = wall_prior(values, small.inside, middle)
    mask = small.inside | (prior > 0)
    for coarse in iterate(prior, mask, unsampled | (prior == FAR_FROM_WALL), _MAX_RING_ITERATIONS):
        yield enlarge(coarse.main, factor, image.shape)
    return coarse


def _working_factor(seeds: Seeds) -> int:
    """Choose how much to shrink the image, leaving room in the band round a given outline."""
    factor = round(np.sqrt(seeds.inside.size / _WORKING_PIXELS))
    if seeds.start is not None:
        factor = min(factor, int(seeds.band / _MIN_BAND))
    return max(factor, 1)


def _is_ring(seeds: Seeds, topology: TopologySettings) -> bool:
    """Tell whether the user asks for one piece round a hole, and has painted on its wall."""
    return bool(asks_for_ring(seeds.holes, topology) and seeds.inside.any() and seeds.start is None)


def settled_beyond(mask: np.ndarray, reach: float) -> np.ndarray:
    """Return 1 deep inside the mask, -1 far outside it, and 0 within `reach` of its edge."""
    size = 2 * int(np.ceil(reach)) + 1
    return ndi.minimum_filter(mask, size).astype(np.int8) - ~ndi.maximum_filter(mask, size)


def _main_pieces(mask: np.ndarray, inside: np.ndarray, most: int | None) -> np.ndarray:
    """Keep the pieces to learn from: those with strokes, and then the largest."""
    pieces, count = ndi.label(mask)
    if most is None or count <= most:
        return mask
    sizes = np.bincount(pieces[mask], minlength=count + 1)
    stays = np.zeros(count + 1, bool)
    stays[pieces[inside]] = True
    stays[np.argsort(-sizes)[: max(most - stays.sum(), 0)]] = True
    return stays[pieces] & mask
