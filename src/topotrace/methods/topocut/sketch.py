"""Learning an object's appearance over a few cuts of a shrunken image."""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from topotrace.appearance.log_ratio import LogRatio, by_densities, by_mixtures
from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.filters import blur, enlarge, shrink
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.topocut import evidence, ring
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.marks import Marks
from topotrace.methods.topocut.solver import BACKGROUND, solve
from topotrace.parameters import CutSettings, TopologySettings

_WORKING_PIXELS, _ROUNDS = 40_000, 4
SMOOTHNESS, _MOST_EVIDENCE = 12.0, 8.0  # in nats: for a pair of like pixels, and for a colour
_FREE = TopologySettings(components=None)


@dataclass(frozen=True)
class Sketch:
    """Images shrunk by `factor`."""

    factor: int
    marks: Marks
    values: np.ndarray
    prior: np.ndarray  # the log ratio from all but colour
    log_ratio: LogRatio
    unary: np.ndarray
    plain: np.ndarray  # the last cut
    main: np.ndarray  # its pieces that count


def sketch(
    picture: NormalisedImage,
    marks: Marks,
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
    known: np.ndarray | None = None,
) -> Generator[np.ndarray, None, Sketch]:
    """Yield the mask of each round. `known` is a model's log ratio, added to what is learnt."""
    factor = max(round(np.sqrt(marks.inside.size / _WORKING_PIXELS)), 1)
    if marks.start is not None:
        factor = max(min(factor, int(marks.band / 3)), 1)
    small, values = marks.shrunk(factor), picture.denoised(factor)
    prior, mask = _position_prior(values, small)
    prior = settings.nearness * prior
    if known is not None:
        known = shrink(known[..., None], factor)[..., 0]
        prior, mask = prior + known, small.inside | ((known + 2 * mask - 1 > 0) & ~small.outside)
    fit = by_mixtures if settings.appearance == "mixtures" else by_densities
    weights = evidence.edge_weights(values, SMOOTHNESS * settings.smoothness)
    settled = None if small.start is None else beyond(small.start, small.band)
    no_sample = small.taken
    if not small.inside.any() and small.start is None:
        no_sample = no_sample | (small.outside & ~_sampled(small.outside))
    middle = ring.middle_of(small.inside, small.holes) if _is_ring(marks, topology) else None
    rounds_left = _ROUNDS
    while rounds_left:
        rounds_left -= 1
        log_ratio = _learnt(fit, values, mask, ~mask & ~no_sample)
        unary = bounded(log_ratio(values.reshape(mask.size, -1))).reshape(mask.shape)
        unary = -(unary + prior)
        seeds = np.where(small.holes, BACKGROUND, small.seeds)
        plain = run_to_end(
            solve(unary, weights, _FREE, seeds=seeds, settled=settled, neighbours=8, flow=flow)
        ).mask
        kept = _main_pieces(plain, small.inside, topology.components)
        if middle is not None and kept.any() and ring.has_flooded(kept, small.inside, middle):
            prior, middle = ring.wall_prior(values, small.inside, middle), None
            mask, no_sample = small.inside | (prior > 0), no_sample | (prior == ring.FAR_OFF)
            rounds_left = _ROUNDS - 1
            continue
        changed, mask = np.count_nonzero(kept != mask), kept if kept.any() else mask
        yield enlarge(mask, factor, picture.shape)
        if changed <= 0.005 * mask.sum():
            break
    return Sketch(factor, small, values, prior, log_ratio, unary, plain, mask)


def _is_ring(marks: Marks, topology: TopologySettings) -> bool:
    asked = marks.holes.any() or (topology.exact and topology.holes == 1)
    return bool(asked and marks.inside.any() and marks.start is None and topology.components == 1)


def bounded(log_ratio: np.ndarray) -> np.ndarray:
    return _MOST_EVIDENCE * np.tanh(log_ratio / _MOST_EVIDENCE)


def beyond(mask: np.ndarray, reach: float) -> np.ndarray:
    """1 deep inside the mask, -1 far outside, and 0 within reach of its edge."""
    size = 2 * int(np.ceil(reach)) + 1
    return ndi.minimum_filter(mask, size).astype(np.int8) - ~ndi.maximum_filter(mask, size)


def _position_prior(values: np.ndarray, marks: Marks) -> tuple[np.ndarray, np.ndarray]:
    """A log ratio from position alone, and a first guess at the object."""
    outside = marks.outside | marks.holes | marks.taken
    if marks.start is not None:
        return np.clip(evidence.signed_depth(marks.start) / marks.band, -2, 2), marks.start
    if not marks.inside.any():
        if outside.all():
            raise TopoTraceError("Everything is marked as background; there is nothing to cut.")
        middle = evidence.central(~outside)
        guess = 0.8 * middle + evidence.unlike_surroundings(values, _sampled(outside), ~outside)
        return 0.1 * middle, (guess > -0.1) & ~outside
    if not marks.outside.any():  # the frame stands in for a background stroke
        outside[[0, -1]] = outside[:, [0, -1]] = True
    guide = marks.inside
    if ndi.label(marks.holes)[1] == 1:  # a stroke on part of a ring speaks for the way round
        radius = ndi.distance_transform_edt(~marks.holes)
        guide = guide | ((abs(radius - np.median(radius[marks.inside])) < 1) & ~outside)
    straight = evidence.nearer(values, guide, outside, 0.0)
    winding = evidence.nearer(blur(values, 0.7), guide, outside, 4.0)
    # The more is marked, the more its position says about the rest.
    prior = (2 + 3 * (marks.inside | outside).mean()) * straight + 2 * winding
    colour = _learnt(by_mixtures, values, marks.inside, outside & ~marks.inside & ~marks.taken)
    like_strokes = bounded(colour(values.reshape(prior.size, -1))).reshape(prior.shape)
    return prior, marks.inside | (prior + 0.3 * like_strokes > 0)


def _sampled(outside: np.ndarray) -> np.ndarray:
    """The background marks, less slivers: one along the frame may well cut through the object."""
    wide = ndi.maximum_filter(ndi.minimum_filter(outside, 5, mode="constant"), 5)
    return wide if wide.sum() > 0.3 * outside.sum() else outside


def _learnt(
    fit: Callable[[np.ndarray, np.ndarray], LogRatio],
    values: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
) -> LogRatio:
    if not (inside.any() and outside.any()):
        return lambda values: np.zeros(len(values))
    return fit(values[inside], values[outside])


def _main_pieces(mask: np.ndarray, inside: np.ndarray, most: int | None) -> np.ndarray:
    """The pieces to learn from: those with strokes, and the largest."""
    pieces, count = ndi.label(mask)
    if most is None or count <= most:
        return mask
    sizes = np.bincount(pieces[mask], minlength=count + 1)
    stays = np.zeros(count + 1, bool)
    stays[pieces[inside]] = True
    stays[np.argsort(-sizes)[: max(most - stays.sum(), 0)]] = True
    return stays[pieces] & mask
