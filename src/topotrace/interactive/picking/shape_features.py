"""This module measures how much each shape round a click looks like the object that was meant."""

import numpy as np

from topotrace.compiled import kernel
from topotrace.interactive.picking.evidence_levels import DEPTH, FILLED, QUALITY
from topotrace.interactive.picking.rays import (
    DIRECTIONS,
    RAYS,
    Rays,
    at_ends,
    at_levels,
    cumulative,
    place_at,
    radius_at,
)
from topotrace.methods.topocut.interactive.neighbourhood import Features

_RIM, _SURROUNDINGS = 3, 8  # samples
_FAINT = 0.3  # percent; no step counts as less
_SPECK = 4.0  # pixels of radius
_PROBES = (0.25, 0.5)  # shares of the way out, at which a point may lie deeper than the click
_PROBED_RAYS = slice(None, None, 4)
_HALFWAY, _JUST_INSIDE, _JUST_OUTSIDE = 0.45, 0.8, 1.25  # shares of the way to the outline
_CHORD = 4  # rays on each side
_EPSILON = 1e-6


def shape_features(rays: Rays, ends: np.ndarray, areas: np.ndarray) -> Features:
    """Measure the size and form of shapes, and how near the click is to their middle."""
    radii = radius_at(np.arange(rays.length + 1))[ends]
    seen = np.pi * (radii**2).mean(axis=1)
    depth, radius = radii.min(axis=1), np.sqrt(areas / np.pi)
    outlines = (radii[..., None] * DIRECTIONS).astype(np.float32)
    probes = np.hstack([share * outlines[:, _PROBED_RAYS] for share in _PROBES])
    centrality = depth / np.maximum(_deepest(outlines, probes), depth)
    size = np.log(areas / np.prod(rays.pyramid.shape)) / 2
    turns = ends - np.roll(ends, 1, axis=1)
    stopped = (ends >= rays.limits).mean(axis=1)
    return {
        "size": size,
        "size_squared": size**2,
        "speck": _SPECK / np.maximum(radius, 1),
        "centrality": centrality,
        "centrality_squared": centrality**2,
        "depth": np.log(depth / radius),
        "reach": np.log(radii.max(axis=1) / depth),
        "dent": _dent(radii),
        "lopsidedness": abs(ends - np.roll(ends, RAYS // 2, axis=1)).mean(axis=1) / _SURROUNDINGS,
        "jaggedness": np.log1p(abs(turns - np.roll(turns, 1, axis=1)).mean(axis=1)),
        "seen_share": np.minimum(seen / areas, 1),
        "stopped": stopped,
        "stopped_squared": stopped**2,
    }


def _dent(radii: np.ndarray) -> np.ndarray:
    """Return how far outlines dip within their chords, as at the neck between two objects."""
    before, after = np.roll(radii, _CHORD, axis=1), np.roll(radii, -_CHORD, axis=1)
    chord = 2 * before * after / (before + after) * np.cos(2 * np.pi * _CHORD / RAYS)
    return np.log(np.maximum((chord / radii).max(axis=1), 1))


def edge_features(rays: Rays, ends: np.ndarray) -> Features:
    """Measure the edges under shapes' outlines, against those within them and round them."""
    is_open = ends < rays.limits
    shares = (is_open / np.maximum(is_open.sum(axis=1, keepdims=True), 1)).astype(np.float32)

    def along(table: np.ndarray, offset: int = 0) -> np.ndarray:
        found = at_ends(table, ends + offset)
        return np.vecdot(shares, found) if found.ndim == 2 else (shares[:, None] @ found)[:, 0]

    def log(step: np.ndarray) -> np.ndarray:
        return np.log(step + _FAINT)

    def between(sums: np.ndarray, start: int, stop: int) -> np.ndarray:
        return (along(sums, stop) - along(sums, start)) / (stop - start)

    log_edges, wide = cumulative(log(rays.edge)), along(rays.wide_step)
    wide_edge = np.linalg.norm(rays.wide_step[..., :-1], axis=2)
    contrast, mean_wide = np.linalg.norm(wide[:, :-1], axis=1), along(wide_edge)
    sharp = np.linalg.norm(along(rays.step[..., :-1]), axis=1)
    rings = np.linalg.norm(rays.wide_step[..., :-1].mean(axis=0), axis=1)
    strongest_within = np.maximum.accumulate(rings)[np.maximum(ends.min(axis=1) - _RIM, 0)]
    return {
        "edge": log(along(rays.edge)),
        "steady_edge": along(log(rays.edge)),
        "wide_edge": log(mean_wide),
        "steady_wide_edge": along(log(wide_edge)),
        "contrast": log(contrast),
        "sharp_contrast": log(sharp),
        "one_way_edge": contrast / (mean_wide + _FAINT),
        "darker": wide[:, 0] / (mean_wide + _FAINT),
        "rougher": -np.arcsinh(wide[:, -1]),
        "texture_contrast": log(abs(wide[:, -1])),
        "lined": np.arcsinh(along(rays.ridge)),
        "lined_within": np.arcsinh(along(rays.ridge, -_RIM)),
        "lined_without": np.arcsinh(along(rays.ridge, _RIM)),
        "line": log(abs(along(rays.ridge))),
        "edges_within": between(log_edges, -_SURROUNDINGS, -1),
        "edges_without": between(log_edges, 2, _SURROUNDINGS),
        "edges_throughout": (at_ends(log_edges, ends) / ends).mean(axis=1),
        "object_within": log(strongest_within),
    }


def evidence_features(rays: Rays, ends: np.ndarray, areas: np.ndarray) -> Features:
    """Read the evidence in and round shapes, each between the two levels that suit its size."""
    if not rays.pyramid.evidence:
        return {}
    radii = radius_at(np.arange(rays.length + 1))[ends]
    # The network sees a long object at a level between those for its width and for its area.
    half_width = np.partition(radii, RAYS // 4, axis=1)[:, RAYS // 4]
    level = rays.pyramid.evidence.level_for(np.sqrt(half_width * np.sqrt(areas / np.pi)))
    finer, coarser, blend = level.astype(int), np.ceil(level).astype(int), level[:, None] % 1
    everywhere, is_open = np.ones(ends.shape, bool), ends < rays.limits

    def mean_at(share: float, counted: np.ndarray) -> np.ndarray:
        places = np.rint(place_at(share * radius_at(np.arange(rays.length + 1)))).astype(int)[ends]
        shares = (counted / np.maximum(counted.sum(axis=1, keepdims=True), 1)).astype(np.float32)
        fine, coarse = (
            (shares[:, None] @ at_levels(rays.evidence, levels, places))[:, 0]
            for levels in (finer, coarser)
        )
        return (fine + blend * (coarse - fine)).T

    halfway, inside = mean_at(_HALFWAY, everywhere), mean_at(_JUST_INSIDE, everywhere)
    on_outline, outside = mean_at(1, is_open), mean_at(_JUST_OUTSIDE, is_open)
    return {
        "quality_halfway": halfway[QUALITY],
        "filled_inside": inside[FILLED],
        "filled_outside": outside[FILLED],
        "depth_halfway": halfway[DEPTH],
        "depth_inside": inside[DEPTH],
        "depth_on_outline": on_outline[DEPTH],
        "depth_outside": outside[DEPTH],
    }


def colour_features(rays: Rays, ends: np.ndarray) -> Features:
    """Compare the colours in shapes with those round them, and with those of the image's frame."""
    core, inner, whole, outer, far = (
        np.ones(RAYS, np.float32) @ at_ends(rays.colour_areas, ends + offset)
        for offset in (-_SURROUNDINGS, -_RIM, 0, _RIM, _SURROUNDINGS)
    )
    frame = rays.pyramid.frame_colours[None]
    shares, unlike = _shares(whole), _chi_squared(whole, far - whole)
    return {
        "unlike_surroundings": unlike,
        "unlike_surroundings_squared": unlike**2,
        "unlike_across_edge": _chi_squared(whole - inner, outer - whole),
        "unlike_core": _chi_squared(core, whole - core),
        "surroundings_change": _chi_squared(outer - whole, far - outer),
        "unlike_frame": _chi_squared(whole, frame),
        "rim_unlike_frame": _chi_squared(whole - inner, frame),
        "surroundings_unlike_frame": _chi_squared(far - whole, frame),
        "variety": -(shares * np.log(shares + _EPSILON)).sum(axis=1),
    }


def _shares(areas: np.ndarray) -> np.ndarray:
    areas = np.maximum(areas, 0)
    return areas / (areas.sum(axis=1, keepdims=True) + _EPSILON)


def _chi_squared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the χ² distance of histograms, from 0 to 1."""
    first, second = _shares(first), _shares(second)
    return ((first - second) ** 2 / (first + second + _EPSILON)).sum(axis=1) / 2


@kernel
def _deepest(outlines: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Return for each outline the greatest distance from it of any of its probes."""
    deepest = np.zeros(len(outlines))
    for i in range(len(outlines)):
        for j in range(probes.shape[1]):
            nearest = np.inf
            for k in range(outlines.shape[1]):
                down = outlines[i, k, 0] - probes[i, j, 0]
                across = outlines[i, k, 1] - probes[i, j, 1]
                nearest = min(nearest, down * down + across * across)
            deepest[i] = max(deepest[i], nearest)
    return np.sqrt(deepest)
