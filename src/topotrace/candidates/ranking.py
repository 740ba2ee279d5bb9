"""How much a candidate looks like an object, when there is no model to say.

An object has a strong, even edge round a large area. What else it should be like is read from the
image: where a first choice finds a crowd, objects are also expected to be convex, of the crowd's
size, and as bright or dark as the crowd is.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from topotrace.candidates.scores import Scores
from topotrace.candidates.sources import PARTED_AT_NECK, PARTED_AT_RIDGE
from topotrace.candidates.table import CandidateTable

Choose = Callable[[Scores], np.ndarray]  # gives the rows of the objects that these scores imply


def untrained(
    table: CandidateTable, noise_by_octave: np.ndarray, radius: float, choose: Choose
) -> Scores:
    """Score candidates by the image alone. `radius` is that of its objects, in working pixels."""
    found = table.properties
    finest_noise = noise_by_octave[0]
    contrast = np.maximum(found.contrast, 1e-6)
    off_background = _weigh_against_background(table, contrast)
    above_noise = contrast * np.sqrt(found.pixels) > 30 * finest_noise
    strength = found.edge_strength**0.8 * contrast**0.4 * off_background
    uncut = np.clip(1 - found.frame_share / 0.4, 0.01, 1) * (
        1 - 0.4 * found.on_frame / found.perimeter
    )
    convexity = found.solidity**3 * found.ellipticity**5 / np.sqrt(found.elongation)
    smallness = 1 + 10 / np.sqrt(found.pixels)
    octave = np.log2(np.sqrt(found.area / np.pi))
    noise_at_size = np.interp(octave, range(len(noise_by_octave)), noise_by_octave)
    at_ridge = table.source_feature(PARTED_AT_RIDGE) > 0
    at_neck = table.source_feature(PARTED_AT_NECK) > 0
    # However faint, a crisp outline far above the noise is real.
    certain = (
        (found.evenness > 0.9)
        & (found.edge_strength > 0.12 * contrast)
        & (found.height > 0.7 * contrast)
        & (contrast > (12 * finest_noise + 1) * smallness)
        & (found.on_frame == 0)
        & (convexity > 0.3)
    )

    def score(crowding: float, typicality: np.ndarray) -> Scores:
        floor = 0.7 - 0.5 * crowding
        quality = found.evenness**2.5 * uncut * (floor + (1 - floor) * convexity) * typicality
        # Ridges and necks cut things up, which is more often right in a crowd.
        quality *= np.where(at_ridge, 0.55 + 0.6 * crowding, 1)
        quality *= np.where(at_neck, 0.7 + 0.1 * crowding, 1)
        # A crowd passes for noise at its own size, so there the finest noise is the better measure.
        noise = noise_at_size - crowding * np.maximum(noise_at_size - 2.5 * finest_noise, 0)
        signal_to_noise = contrast * quality / ((0.6 * noise + 0.12) * smallness)
        return Scores(
            rank=quality * strength * found.area**0.4,
            additive=quality * strength ** (1 + crowding / 2) * found.area**0.85,
            salience=(above_noise & (off_background > 0.5)) * np.maximum(signal_to_noise, certain),
        )

    first = score(0.0, 1 / (1 + found.area / (np.pi * (12 * radius) ** 2)))
    chosen = choose(first)
    if not len(chosen):
        return first
    crowding, typicality = _compare_with_crowd(table, first, chosen, convexity)
    second = score(crowding, typicality)
    chosen = choose(second)
    if not len(chosen):
        return second
    # What is much weaker than the leading objects must stand out far more to be chosen.
    leading = np.average(second.rank[chosen], weights=second.rank[chosen] ** 2)
    beside_leaders = second.rank / (leading * (0.35 - 0.31 * crowding))
    by_itself = second.salience / np.where(certain, 1, 16)
    salience = np.minimum(second.salience, np.maximum(beside_leaders, by_itself))
    return replace(second, salience=salience)


def _weigh_against_background(table: CandidateTable, contrast: np.ndarray) -> np.ndarray:
    """Return 1 for a candidate that differs from the image's background, and less otherwise."""
    found, shape = table.properties, table.grid.shape
    # The gap between objects has a contrast too, but not with the background.
    weights = np.clip(found.height / contrast, 0.7, 1)
    # Nor has the lit field of an eyepiece, however sharp its rim.
    lit_field = (found.height < 0.3 * contrast) & (found.area > 0.1 * np.prod(shape))
    # Its dark corners are concave, unlike an object that the frame cuts.
    in_corner = ((found.box[:, :2] == 0) | (found.box[:, 2:] == shape)).all(axis=1)
    dark_corner = in_corner & (found.on_frame > 0.35 * found.perimeter) & (found.solidity < 0.92)
    weights[lit_field | dark_corner] = 0.01
    return weights


def _compare_with_crowd(
    table: CandidateTable, scores: Scores, chosen: np.ndarray, convexity: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return how crowded the chosen are, from 0 to 1, and how like them each candidate is."""
    weights = scores.rank[chosen] ** 2
    effective_count = weights.sum() ** 2 / (weights**2).sum()
    crowding = float(np.clip((effective_count - 2) / 4, 0, 1))

    polarity = np.sign(table.properties.slope[:, 0])
    mean_polarity = np.average(polarity[chosen], weights=scores.additive[chosen])
    by_polarity = np.where(polarity * mean_polarity < 0, 1 - 0.9 * abs(mean_polarity), 1)

    size = np.log(table.properties.area)
    median_size = np.quantile(
        size[chosen], 0.5, weights=weights * convexity[chosen], method="inverted_cdf"
    )
    size_range = max(2.5 * np.average(abs(size[chosen] - median_size), weights=weights), 0.8)
    by_size = (1 + ((size - median_size) / size_range) ** 2) ** (-crowding / 2)
    return crowding, by_polarity * by_size
