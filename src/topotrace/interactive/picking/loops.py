"""This module finds closed outlines round a point: the best of each size, for each sort of edge.

References
----------
.. [1] A. A. Amini, T. E. Weymouth and R. C. Jain, "Using dynamic programming for solving
   variational problems in vision", IEEE TPAMI 12(9), 855-867, 1990.
"""

import numpy as np

from topotrace.compiled import kernel
from topotrace.interactive.picking.evidence_levels import DEPTH, FILLED
from topotrace.interactive.picking.rays import (
    ANGLES,
    RAYS,
    Rays,
    at_ends,
    cumulative,
    place_at,
    radius_at,
)

# A loop keeps within a band. These are in samples along a ray.
_FIRST_BAND, _BAND_STEP, _BAND_WIDTH = 4, 4, 22
_MAX_JUMP = 4  # from one ray to the next
_FLEXIBLE, _STIFF = 0.12, 0.6  # costs of a squared jump, in standard deviations of the edges
_OUTWARD_COST = 0.03  # for each sample, so that of equal edges the first is taken
_SURROUNDINGS = 12  # samples from a band's start to what is taken for background
_RARE_SHARE = 0.01  # of a colour
_REGION_WEIGHT = 0.4
_EPSILON = 1e-6
_HARMONICS = np.column_stack(
    [f(k * ANGLES) for k in (1, 2) for f in (np.sin, np.cos)] + [np.ones(RAYS)]
)
_TO_OVAL = _HARMONICS @ np.linalg.pinv(_HARMONICS)
_LONGEST_OVAL = 1.2  # times the reach of the loop that it is fitted to


def find_loops(rays: Rays, bias: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the (loops, rays) ends of many loops, and which of them are plain ovals.

    `bias` is what each sample gains by being inside.
    """
    last = max(int(np.median(rays.limits)), _FIRST_BAND + 1)
    starts = np.arange(_FIRST_BAND, last, _BAND_STEP)
    places = starts[:, None, None] + np.arange(_BAND_WIDTH)  # (bands, 1, width)
    held = np.minimum(places, rays.limits[:, None]).transpose(0, 2, 1)  # (bands, width, rays)
    is_open = held < rays.limits
    flat = np.arange(RAYS) * rays.length + np.minimum(held, rays.length - 1)

    def standardised(bands: np.ndarray) -> np.ndarray:
        bands = bands - bands.mean(axis=(1, 2), keepdims=True)
        return is_open * bands / (bands.std(axis=(1, 2), keepdims=True) + _EPSILON)

    edges = [standardised(table.take(flat)) for table in _edge_maps(rays)]
    edges.append(_REGION_WEIGHT * _by_colour(rays, starts, held) + edges[0] / 2)
    if rays.pyramid.evidence:
        heights = rays.evidence[..., FILLED] + rays.evidence[..., DEPTH]
        falls = -np.diff(heights, axis=2, prepend=heights[..., :1])
        levels = rays.pyramid.evidence.level_for(radius_at(places.mean(axis=2, keepdims=True)))
        edges.append(standardised(falls.take(flat + np.rint(levels).astype(int) * falls[0].size)))
    gains = np.stack(edges) - _OUTWARD_COST * np.arange(_BAND_WIDTH)[:, None]
    if bias is not None:
        gains += at_ends(cumulative(bias), held)
    gains = np.ascontiguousarray(gains.transpose(0, 1, 3, 2), np.float32)

    def best(stiffness: float) -> np.ndarray:
        found = _best_loops(gains.reshape(-1, RAYS, _BAND_WIDTH), stiffness)
        return found + np.tile(starts, len(gains))[:, None]

    flexible = best(_FLEXIBLE)
    ovals = np.vstack([_as_ovals(best(_STIFF)), np.repeat(starts[:, None], RAYS, axis=1)])
    ends = np.clip(np.vstack([flexible, ovals]), 1, rays.limits)
    return ends, np.arange(len(ends)) >= len(flexible)


def _edge_maps(rays: Rays) -> list[np.ndarray]:
    brightening = rays.step[..., 0] + rays.wide_step[..., 0] / 2
    brightening = np.sign(brightening) * np.sqrt(abs(brightening))
    return [
        np.sqrt(rays.edge),
        brightening,
        -brightening,
        -rays.wide_step[..., -1],  # the texture ends
    ]


def _by_colour(rays: Rays, starts: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Return what each place gains by enclosing the colours within its band, and no others."""
    areas = rays.colour_areas.sum(axis=0)
    within, near, far = (
        areas[np.minimum(starts + offset, rays.length)]
        for offset in (0, _SURROUNDINGS, _BAND_WIDTH)
    )
    inside, outside = (
        each / (each.sum(axis=1, keepdims=True) + _EPSILON) + _RARE_SHARE
        for each in (within, far - near)
    )
    votes = (inside - outside) / (inside + outside)
    colours = at_ends(rays.colours, held)
    gains = votes[np.arange(len(starts))[:, None, None], colours] * (held < rays.limits)
    return np.cumsum(gains, axis=1) - gains


def _as_ovals(ends: np.ndarray) -> np.ndarray:
    """Fit ovals to loops. An ellipse's inverse squared radius is a wave of two periods."""
    radii = radius_at(ends)
    least = (_LONGEST_OVAL * radii.max(axis=1, keepdims=True)) ** -2
    return np.rint(place_at(np.maximum(radii**-2 @ _TO_OVAL, least) ** -0.5)).astype(int)


@kernel
def _best_loops(gains: np.ndarray, stiffness: float) -> np.ndarray:
    """Find each band's best path by dynamic programming. It overruns both ends, and so closes."""
    count, rays, width = gains.shape
    overrun = rays // 4
    steps, jumps = rays + 2 * overrun, 2 * _MAX_JUMP + 1
    loops = np.empty((count, rays), np.int64)
    totals = np.full((steps + 1, width + jumps - 1), -np.inf, np.float32)  # with margins
    totals[0] = 0
    costs = np.empty(jumps, np.float32)
    for jump in range(jumps):
        costs[jump] = stiffness * (jump - _MAX_JUMP) ** 2
    for band in range(count):
        for step in range(steps):
            before, gain = totals[step], gains[band, (step + rays - overrun) % rays]
            after = totals[step + 1, _MAX_JUMP:]
            for place in range(width):
                best = before[place] - costs[0]
                for jump in range(1, jumps):
                    total = before[place + jump] - costs[jump]
                    best = total if total > best else best
                after[place] = best + gain[place]
        place = totals[steps].argmax() - _MAX_JUMP
        for step in range(steps - 1, overrun - 1, -1):
            loops[band, (step - overrun) % rays] = place
            best, best_jump = totals[step, place] - costs[0], 0
            for jump in range(1, jumps):
                total = totals[step, place + jump] - costs[jump]
                if total > best:
                    best, best_jump = total, jump
            place += best_jump - _MAX_JUMP
    return loops
