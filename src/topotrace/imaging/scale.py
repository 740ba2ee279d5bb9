"""The size of an image's objects, before any has been found."""

import numpy as np

from topotrace.imaging.filters import blur, noise_level, shrink
from topotrace.imaging.normalised import NormalisedImage


def octave_energies(picture: NormalisedImage) -> np.ndarray:
    """Contrast in bands an octave apart, the first at about four pixels, less that of noise."""
    level, energies = picture.values(2), []
    noise = noise_level(level)
    while min(level.shape[:2]) >= 6:
        band = blur(level, 1) - blur(level, 2)
        # The fourth power lets a few strong objects outweigh faint texture everywhere.
        strength = float(np.mean(np.einsum("ijk,ijk->ij", band, band) ** 2) ** 0.25)
        energies.append(np.sqrt(max(strength**2 - (0.25 * noise) ** 2, 0)))
        level, noise = shrink(level, 2), noise / 2
    return np.array(energies)


def object_scale(picture: NormalisedImage) -> float:
    """Roughly the radius, in pixels, of the smallest objects that stand out."""
    energies = octave_energies(picture)
    if not energies.any():
        return 4.0
    share = energies / energies.max()
    peaks = share >= np.append(share[1:], 0)
    return 4.0 * 2 ** int(np.argmax((share >= 0.75) | (peaks & (share >= 0.65))))


def is_textured(picture: NormalisedImage) -> bool:
    """Whether there is detail everywhere, as in electron microscopy. It is then not the objects.

    Noise is everywhere too, but fades from one octave to the next.
    """
    levels = clutter(picture.values(2), 2)
    return len(levels) == 2 and levels[1] > levels[0] > 2


def clutter(values: np.ndarray, octaves: int = 32) -> np.ndarray:
    """By octave, from a radius of one pixel: how much the quieter parts of the image vary."""
    levels: list[float] = []
    while not levels or (min(values.shape[:2]) >= 12 and len(levels) < octaves):
        stride = max(min(values.shape[:2]) // 100, 1)
        band = (values - blur(values, 1.5))[::stride, ::stride]
        levels.append(np.percentile(np.linalg.norm(band, axis=2), 30))
        values = shrink(values, 2)
    return np.array(levels)
