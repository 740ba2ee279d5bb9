"""How much a candidate looks like an object, judged by the pixels alone.

An object differs from its surroundings, has a steep edge that is the same all round, lasts through
its hierarchy, and has few dents. It is also like the image's other objects, so a first choice is
made to see what those are like. `benchmarks/ablation.py` measures what each part is worth.
"""

from typing import NamedTuple

import numpy as np

from topotrace.candidates.candidates import Scores
from topotrace.candidates.properties import RegionProperties
from topotrace.candidates.table import CandidateTable

# The score is a product, and these are the powers of its factors.
_CONTRAST, _EDGE, _EVENNESS, _PERSISTENCE = 0.35, 0.85, 2.5, 0.1
_AREA = 0.6  # of two candidates that are as clear, the larger is the likelier to be meant
_AREA_AGAINST_PARTS = 0.9
_IRREGULARITY, _OPPOSITE_COLOUR, _ODD_SIZE = 1.25, 2.0, 0.5
_AT_BACKGROUND, _SURROUND = 3.0, 6.7

_MIN_CONTRAST = 1e-3  # percent
_PERSISTENCE_RANGE = (0.01, 3)
_MANY = 4  # crowding rises from 0 for one object, to 1 for so many of equal score
_CLUMP_RADII = 12  # what is so many times wider than the image's detail may be a packed crowd
_SIZE_DEVIATIONS = 2.5  # a crowd's sizes range over so many mean deviations of the log area,
_MIN_SIZE_RANGE = 0.8  # and at least so far
# A candidate is chosen unasked from this share of the leading objects' score.
_MIN_SHARE_ALONE, _MIN_SHARE_IN_CROWD = 0.4, 0.06

_CRISP_EVENNESS, _CRISP_COMPACTNESS = 0.9, 0.3
_CRISP_EDGE = 0.12  # of its contrast, in one working pixel
_CRISP_HEIGHT = 0.7  # above the background, as a share of its contrast
_CRISP_OVER_TEXTURE, _CRISP_CONTRAST = 12, 1  # its contrast is so many textures, and percent more
_CRISP_WIDTH = 10  # working pixels; what is only so wide needs twice that contrast


class Context(NamedTuple):
    """What is known of the candidates and their image, beside their own measurements."""

    significance: np.ndarray  # from 1 up, noise cannot explain it
    persistent: np.ndarray  # only those above the automatic T set the standard
    suitability: np.ndarray  # from 0 to 1: how well it fits what the user asked for
    radius: float  # of the image's detail, in working pixels
    texture: float  # how much the image's quieter parts vary from pixel to pixel, in percent


def untrained(table: CandidateTable, context: Context) -> Scores:
    """Score candidates by the image alone."""
    found = table.properties
    quality = _quality(table) * context.suitability
    eligible = (context.significance >= 1) & (context.suitability > 0) & ~table.is_background
    sets_standard = eligible & context.persistent
    plain = Scores(
        quality * found.area**_AREA, quality * found.area**_AREA_AGAINST_PARTS, np.zeros(len(table))
    )
    unlike_clump = 1 / (1 + found.area / (np.pi * (_CLUMP_RADII * context.radius) ** 2))
    first = plain.times(unlike_clump)
    if not sets_standard.any():
        return first

    chosen = table.best_disjoint(first.additive, sets_standard, rough=True)
    votes = first.rank[chosen] ** 2
    effective_count = votes.sum() ** 2 / (votes**2).sum()
    crowding = np.clip((effective_count - 1) / (_MANY - 1), 0, 1)
    # In a packed crowd, the objects' own level passes for the background's.
    off_background = _off_background(found) ** (1 - crowding)
    scores = plain.times(
        off_background
        * _like_in_colour(found, chosen, (first.additive * off_background)[chosen])
        * (_like_in_size(found, chosen, votes) * unlike_clump) ** crowding
    )

    leaders = scores.rank[table.best_disjoint(scores.additive, sets_standard, rough=True)]
    min_share = _MIN_SHARE_ALONE ** (1 - crowding) * _MIN_SHARE_IN_CROWD**crowding
    salience = scores.rank / (min_share * np.average(leaders, weights=leaders**2))
    salience = np.maximum(salience, _is_crisp(found, context.texture))
    return Scores(scores.rank, scores.additive, eligible * salience)


def _quality(table: CandidateTable) -> np.ndarray:
    found = table.properties
    return (
        np.maximum(found.contrast, _MIN_CONTRAST) ** _CONTRAST
        * found.edge_strength**_EDGE
        * found.evenness**_EVENNESS
        * np.clip(table.persistence, *_PERSISTENCE_RANGE) ** _PERSISTENCE
        * np.exp(-_IRREGULARITY * (1 - found.compactness))
        # What is hollow and runs along the frame is the surround of something else.
        * np.exp(-_SURROUND * (1 - found.solidity) * found.on_frame / found.perimeter)
    )


def _off_background(found: RegionProperties) -> np.ndarray:
    """Return 1, or less for a candidate at the background's level, such as a lumen or a dish."""
    height = np.clip(found.height / np.maximum(found.contrast, _MIN_CONTRAST), 0, 1)
    return np.exp(-_AT_BACKGROUND * (1 - height))


def _like_in_colour(found: RegionProperties, chosen: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return 1, or less for a candidate whose contrast is opposite to that of the chosen."""
    colours = found.slope / found.edge_strength[:, None]
    usual = np.average(colours[chosen], axis=0, weights=votes)
    return np.exp(_OPPOSITE_COLOUR * np.minimum(colours @ usual, 0))


def _like_in_size(found: RegionProperties, chosen: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Return 1 for a candidate as large as the chosen, and less for a larger or smaller one."""
    size = np.log(found.area)
    usual = np.quantile(size[chosen], 0.5, weights=votes, method="inverted_cdf")
    deviation = np.average(abs(size[chosen] - usual), weights=votes)
    size_range = max(_SIZE_DEVIATIONS * deviation, _MIN_SIZE_RANGE)
    return (1 + ((size - usual) / size_range) ** 2) ** -_ODD_SIZE


def _is_crisp(found: RegionProperties, texture: float) -> np.ndarray:
    """Mark the even, sharp outlines far above the texture, however faint beside the others."""
    smallness = 1 + _CRISP_WIDTH / np.sqrt(found.pixels)
    return (
        (found.evenness > _CRISP_EVENNESS)
        & (found.edge_strength > _CRISP_EDGE * found.contrast)
        & (found.height > _CRISP_HEIGHT * found.contrast)
        & (found.compactness > _CRISP_COMPACTNESS)
        & (found.on_frame == 0)
        & (found.contrast > (_CRISP_OVER_TEXTURE * texture + _CRISP_CONTRAST) * smallness)
    )
