"""The size of an image's objects, before any has been found."""

import numpy as np

from topotrace.imaging.filters import blur, noise_level, shrink
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.value_range import percentile

_FIRST_RADIUS = 4.0  # pixels; the size of object that the first octave responds to
_SMALLEST_BAND_IMAGE, _SMALLEST_OCTAVE = 6, 12  # pixels on a side
_NOISE_IN_BAND = 0.25  # the share of white noise that passes a band
_STRONG_OCTAVE, _STRONG_PEAK = 0.75, 0.65  # shares of the strongest octave's contrast
_MIN_TEXTURE = 2  # percent
_CLUTTER_BLUR = 1.5  # pixels
_NOISE_SAMPLES = 100  # along the shorter side
_QUIET_PERCENTILE = 30


def octave_energies(picture: NormalisedImage) -> np.ndarray:
    """Return the contrast in bands an octave apart, less that of the noise."""
    energies = []
    level = picture.values(2)
    noise = noise_level(level)
    while min(level.shape[:2]) >= _SMALLEST_BAND_IMAGE:
        band = blur(level, 1) - blur(level, 2)
        # The fourth power lets a few strong objects outweigh faint texture everywhere.
        strength = float(np.mean(np.einsum("ijk,ijk->ij", band, band) ** 2) ** 0.25)
        energies.append(np.sqrt(max(strength**2 - (_NOISE_IN_BAND * noise) ** 2, 0)))
        level, noise = shrink(level, 2), noise / 2
    return np.array(energies)


def object_scale(picture: NormalisedImage) -> float:
    """Estimate the radius, in pixels, of the smallest objects that stand out."""
    energies = octave_energies(picture)
    if not energies.any():
        return _FIRST_RADIUS
    share = energies / energies.max()
    peaks = share >= np.append(share[1:], 0)
    stands_out = (share >= _STRONG_OCTAVE) | (peaks & (share >= _STRONG_PEAK))
    return _FIRST_RADIUS * 2 ** int(np.argmax(stands_out))


def is_textured(picture: NormalisedImage) -> bool:
    """Tell whether there is detail everywhere, as in electron microscopy, beside the objects.

    Noise is everywhere too, but fades from one octave to the next.
    """
    levels = noise_by_octave(picture.values(2), 2)
    return len(levels) == 2 and levels[1] > levels[0] > _MIN_TEXTURE


def noise_by_octave(values: np.ndarray, octaves: int) -> np.ndarray:
    """Return how much the image's quieter parts vary, by octave from a radius of one pixel."""
    levels: list[float] = []
    while not levels or (min(values.shape[:2]) >= _SMALLEST_OCTAVE and len(levels) < octaves):
        stride = max(min(values.shape[:2]) // _NOISE_SAMPLES, 1)
        band = (values - blur(values, _CLUTTER_BLUR))[::stride, ::stride]
        levels.append(float(percentile(np.linalg.norm(band, axis=2).ravel(), _QUIET_PERCENTILE)))
        values = shrink(values, 2)
    return np.array(levels)
