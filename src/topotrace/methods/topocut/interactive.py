"""Cutting one object out of an image, from whatever marks the user gave.

Appearance is learnt over a few cuts of a shrunken image. Only a band round that outline is then
decided at full size, where the topology is enforced.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from topotrace.appearance.log_ratio import LogRatio, by_densities, by_mixtures
from topotrace.curves.raster import window_round
from topotrace.errors import TopoTraceError
from topotrace.imaging.filters import blur, enlarge, shrink
from topotrace.imaging.picture import Picture
from topotrace.methods.topocut import evidence, ring
from topotrace.methods.topocut.energy import require_memory
from topotrace.methods.topocut.flow import Flow
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT, Solution, solve
from topotrace.parameters import CutSettings, TopologySettings
from topotrace.rounds import finish, relayed

_WORKING_PIXELS, _ROUNDS = 40_000, 4
_SMOOTHNESS, _MOST_EVIDENCE = 12.0, 8.0  # in nats: for a pair of like pixels, and for a colour
_FREE = TopologySettings(components=None)


@dataclass(frozen=True)
class Marks:
    """Boolean images. The first three are never overruled."""

    inside: np.ndarray
    outside: np.ndarray
    holes: np.ndarray
    taken: np.ndarray  # by other objects: barred, but no sample of the background
    start: np.ndarray | None = None  # an outline to decide anew within `band` pixels
    band: float = 0.0

    @property
    def seeds(self) -> np.ndarray:
        barred = (self.outside | self.taken).astype(np.uint8)
        return np.where(self.inside, np.uint8(OBJECT), BACKGROUND * barred)

    def shrunk(self, factor: int) -> "Marks":
        if factor == 1:
            return self

        def share(mask: np.ndarray) -> np.ndarray:
            return shrink(mask.view(np.uint8)[..., None], factor)[..., 0]

        inside = share(self.inside) > 0
        outside, holes = ((share(mask) > 0) & ~inside for mask in (self.outside, self.holes))
        start = None if self.start is None else share(self.start) >= 0.5
        taken = (share(self.taken) > 0.5) & ~inside
        return Marks(inside, outside, holes, taken, start, self.band / factor)


def cut_object(
    picture: Picture,
    marks: Marks,
    topology: TopologySettings,
    settings: CutSettings,
    flow: Flow,
    known: np.ndarray | None = None,
) -> Generator[np.ndarray, None, Solution]:
    """Yield the mask of each round. `known` is a model's log ratio, added to what is learnt."""
    require_memory(marks.inside.size, 0, 0)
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
    weights = evidence.edge_weights(values, _SMOOTHNESS * settings.smoothness)
    settled = None if small.start is None else _beyond(small.start, small.band)
    no_sample = small.taken
    if not small.inside.any() and small.start is None:
        no_sample = no_sample | (small.outside & ~_sampled(small.outside))
    middle = ring.middle_of(small.inside, small.holes) if _is_ring(marks, topology) else None
    rounds_left = _ROUNDS
    while rounds_left:
        rounds_left -= 1
        log_ratio = _learnt(fit, values, mask, ~mask & ~no_sample)
        unary = _bounded(log_ratio(values.reshape(mask.size, -1))).reshape(mask.shape)
        unary = -(unary + prior)
        seeds = np.where(small.holes, BACKGROUND, small.seeds)
        plain = finish(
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
    if marks.inside.any() and marks.start is None and not topology.exact:
        # A few strokes point at one object among look-alikes; a lasso vouches for all within it.
        vouched = max((small.inside | small.outside).mean(), 0.02)
        topology = topology.but(eagerness=topology.eagerness * vouched)
    # Rings and bridges may have to go far round; any other repair stays near the object.
    local = not (topology.exact or marks.holes.any()) and ndi.label(mask)[1] == 1
    coarse = window_round((plain | small.inside) & local, share=0.1, pixels=6)
    window = tuple(slice(span.start * factor, span.stop * factor) for span in coarse)
    sides = evidence.side_colours(values[coarse], plain[coarse])
    values = picture.part(window).denoised(1)
    weights = evidence.edge_weights(values, _SMOOTHNESS * settings.smoothness)
    settled = enlarge(_beyond(plain[coarse], 2), factor, values.shape)
    unary, band = enlarge(unary[coarse], factor, values.shape), np.nonzero(settled == 0)
    blocks = (band[0] // factor, band[1] // factor)
    nearby = evidence.between_sides(values[band], sides[blocks])
    unary[band] = -(
        0.35 * _bounded(log_ratio(values[band])) + 0.7 * _bounded(nearby) + prior[coarse][blocks]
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
    solution = yield from relayed(rounds, whole)
    return Solution(whole(solution.mask), whole(solution.plain))


def _is_ring(marks: Marks, topology: TopologySettings) -> bool:
    asked = marks.holes.any() or (topology.exact and topology.holes == 1)
    return bool(asked and marks.inside.any() and marks.start is None and topology.components == 1)


def _bounded(log_ratio: np.ndarray) -> np.ndarray:
    return _MOST_EVIDENCE * np.tanh(log_ratio / _MOST_EVIDENCE)


def _beyond(mask: np.ndarray, reach: float) -> np.ndarray:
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
    like_strokes = _bounded(colour(values.reshape(prior.size, -1))).reshape(prior.shape)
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
