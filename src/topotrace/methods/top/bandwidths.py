"""Choosing the settings of TOP that the user left automatic."""

from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.scale import is_textured
from topotrace.parameters import ProposeSettings

_WORKING_SIGMA_SPACE = 3  # the image is shrunk until σ₂ is about so many working pixels
_PAPER_WORKING_SIGMA_SPACE = 8
SIGMA_VALUE = 3.0
_WORKING_RADIUS = 16  # automatic shrinking leaves objects at least this radius,
_WORKING_SIDE = 200  # and the image about this long
_MIN_DIAMETER = 3  # in σ₂
_TOLERATED_NOISE = 1.5  # in percent, after smoothing


def fill_in_settings(
    image: NormalisedImage, settings: ProposeSettings, radius: float, *, trained: bool
) -> ProposeSettings:
    """Return the settings with σ₁, σ₂ and the smoothing filled in, and with the automatic T."""
    sigma_value = settings.sigma_value or SIGMA_VALUE
    sigma_space = settings.sigma_space
    if sigma_space is None:
        most = round(max(image.shape) / _WORKING_SIDE)
        # Without a model to tell them apart, texture would be taken for objects.
        may_be_large = not settings.diameter or radius >= _WORKING_RADIUS
        least = 2 if most > 1 and not trained and may_be_large and is_textured(image) else 1
        sigma_space = _WORKING_SIGMA_SPACE * max(min(radius // _WORKING_RADIUS, most), least)
        if settings.diameter or trained:
            sigma_space = min(sigma_space, max(2 * radius / _MIN_DIAMETER, 0.5))
    settings = settings.replace(sigma_value=sigma_value, sigma_space=sigma_space)
    smoothing = settings.smoothing
    if smoothing is None and settings.paper_units:
        smoothing = 0
    elif smoothing is None and trained:  # evidence has none of the image's noise
        smoothing = sigma_space / _WORKING_SIGMA_SPACE
    elif smoothing is None:
        factor = shrink_factor(image, settings)
        smoothing = factor * max(image.denoising_blur(factor, _TOLERATED_NOISE), 1.0)
    if settings.look == "haematoxylin" and settings.interior == "auto":
        settings = settings.replace(interior="solid")  # a nucleus is often pale within
    threshold = 1 / (SIGMA_VALUE if trained else sigma_value) ** 2
    return settings.replace(smoothing=smoothing, threshold=threshold)


def shrink_factor(image: NormalisedImage, settings: ProposeSettings) -> int:
    """Return how many pixels of the image lie along the side of one working pixel."""
    working = _PAPER_WORKING_SIGMA_SPACE if settings.paper_units else _WORKING_SIGMA_SPACE
    return max(min(round((settings.sigma_space or 0) / working), max(image.shape)), 1)
