"""Whether a candidate stands out from the image's own noise, or could be a blotch of it."""

from typing import NamedTuple

import numpy as np

from topotrace.candidates.grid import WorkingGrid
from topotrace.candidates.table import CandidateTable
from topotrace.imaging.filters import shrink
from topotrace.imaging.noise import equivalent_white_noise
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.scale import noise_by_octave
from topotrace.parameters import ProposeSettings

# Candidates are the most striking of very many shapes, so chance alone takes them far.
_MIN_DEVIATIONS = 7.5
_WIDEST = 10  # working pixels; over more, shading disturbs a mean more than noise does
_COLOUR_NOISE = 2.5  # of a* and b* over that of L*, if red, green and blue are equally noisy
_SHADING_LEFT = 0.12  # the share of uneven light that levelling may leave, across the whole image
_SHADING_BLOCKS = 12  # along the longer side
_MIN_LEVELS = 3  # of the stored values; rounding draws outlines round any smooth shading


class Disturbances(NamedTuple):
    """These make an image vary where there is no object. All are in percent."""

    noise: np.ndarray  # by channel, like the next two
    rounding: np.ndarray
    shading: np.ndarray
    texture: float  # how much the image's quieter parts vary from pixel to pixel


def measure_disturbances(
    image: NormalisedImage, grid: WorkingGrid, settings: ProposeSettings
) -> Disturbances:
    """Measure them for a grid that was made of this image's values, with these settings."""
    values = image.paper_values(grid.factor) if settings.paper_units else image.values(grid.factor)
    noise = equivalent_white_noise(values)
    if image.rgb:  # compression turns the noise of colours into blotches too wide to measure
        noise[1:] = np.maximum(noise[1:], _COLOUR_NOISE * noise[0])
    return Disturbances(
        noise,
        rounding=np.zeros_like(noise) if settings.paper_units else image.level(),
        shading=_shading(values, grid.values),
        texture=noise_by_octave(image.values(grid.factor), 1)[0],
    )


def significance(
    table: CandidateTable, disturbances: Disturbances, settings: ProposeSettings
) -> np.ndarray:
    """Return a number for each candidate that is 1 or more if noise cannot explain it."""
    found, factor = table.properties, table.grid.factor

    def along_contrast(by_channel: np.ndarray) -> np.ndarray:
        return np.linalg.norm(found.slope * by_channel, axis=1) / found.edge_strength + 1e-6

    # A long, winding candidate can follow the noise, so its width counts, and not its area.
    half_width = np.minimum(2 * found.pixels / found.perimeter, _WIDEST)
    smoothing = (settings.smoothing or 0.0) / factor
    pixels_averaged = np.pi * (half_width**2 + (2 * smoothing) ** 2)
    by_chance = _MIN_DEVIATIONS * along_contrast(disturbances.noise) / np.sqrt(pixels_averaged)
    by_rounding = _MIN_LEVELS * along_contrast(disturbances.rounding)
    relative_size = np.sqrt(found.area / np.prod(table.grid.shape))
    by_shading = _SHADING_LEFT * relative_size * along_contrast(disturbances.shading)
    return found.contrast / np.maximum.reduce([by_chance, by_rounding, by_shading])


def _shading(values: np.ndarray, levelled: np.ndarray) -> np.ndarray:
    """Return by channel the range of the uneven light that was taken out of the values."""
    block = max(max(values.shape[:2]) // _SHADING_BLOCKS, 1)
    return np.ptp(shrink(values, block) - shrink(levelled, block), axis=(0, 1))
