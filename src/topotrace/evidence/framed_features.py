"""Pixel features for an object that the photographer has framed, such as a lesion.

Such an object may be faint beside a dark surround or a hair, or leave little background in sight.
So neither the image's range nor its commonest value can be trusted. What can is the `direction`
in which the examples' values differed from their backgrounds'.
"""

import numpy as np
from scipy import ndimage as ndi
from skimage import filters, morphology

from topotrace.imaging.filters import blur

_SCALES = (0.7, 1.5, 3.0, 6.0, 12.0)
_HAIR_WIDTH = 3  # working pixels; thinner lines are no part of an object
_ENDS = (slice(3), slice(-3, None))  # working pixels
_CORNERS = [(down, across) for down in _ENDS for across in _ENDS]
_SURROUND_RADII = (0.35, 0.65)  # a surround fades in between these shares of the half diagonal
_BACKGROUND_PERCENTILE = 25
_IN_SURROUND = 0.5  # a pixel is left out if the surround adds this share of the objects' contrast
_MIDDLE_RADIUS = 0.45  # as a share of the half diagonal
_MIN_WEIGHT = 1e-6  # which leaves no class of a threshold empty
_BINS = 256
_OBJECT_PERCENTILE = 99
_HEIGHT_RANGE = (-0.5, 1.0)  # the background is 0; nothing is more of an object than the object
_FOOT = 0.1  # the logarithm magnifies heights below this, where a fading edge ends
_MIN_CONTRAST = 0.1  # percent


def framed_features(values: np.ndarray, direction: np.ndarray) -> dict[str, np.ndarray]:
    """Return (H, W) features on a scale that runs from the background, 0, to the object, 1.

    Saved models refer to these by name, so one whose meaning changes needs a new name.
    """
    leading = ndi.grey_opening(values @ direction.astype(np.float32), _HAIR_WIDTH)
    radius = _radius(leading.shape)
    surround = _surround(leading, radius)
    leading -= surround
    in_view = surround <= _IN_SURROUND * (
        np.percentile(leading, _OBJECT_PERCENTILE) - leading.min()
    )
    # The middle counts most, since a marker or a ruler lies to one side.
    weights = in_view * np.exp(-((radius / _MIDDLE_RADIUS) ** 2)) + _MIN_WEIGHT
    is_object = leading > _threshold(leading, weights)
    background, level = _levels(leading, is_object, in_view, weights)
    in_corners = sorted(np.median(leading[corner]) for corner in _CORNERS)[1]
    if background - in_corners > level - background:
        # The threshold has only parted the shades of an object that leaves little but the corners.
        is_object = leading > (in_corners + background) / 2
        background, level = _levels(leading, is_object, in_view, weights)
    contrast = max(level - background, _MIN_CONTRAST)
    height = np.clip((leading - background) / contrast, *_HEIGHT_RANGE)

    planes = {
        "height": height,
        "log_height": np.arcsinh(height / _FOOT),
        "filled_height": np.arcsinh(_fill_hollows(height) / _FOOT),
    }
    # Where the background itself varies much, a low height says little.
    unevenness = np.median(abs(height[~is_object]))
    features = {"unevenness": np.full(height.shape, unevenness, np.float32)}
    for scale in _SCALES:
        for name, plane in planes.items():
            features[f"{name}@{scale}"] = blur(np.ascontiguousarray(plane, np.float32), scale)
        slopes = np.gradient(np.pad(features[f"height@{scale}"], 1, "edge"))
        features[f"height_gradient@{scale}"] = scale * np.hypot(*slopes)[1:-1, 1:-1]
    return features


def _levels(
    leading: np.ndarray, is_object: np.ndarray, in_view: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Return the typical values of the background and of the object."""
    is_background = in_view & ~is_object
    background = float(np.median(leading[is_background if is_background.any() else ~is_object]))
    if not is_object.any():
        return background, background
    level = np.quantile(leading, 0.5, weights=weights * is_object, method="inverted_cdf")
    return background, float(level)


def _radius(shape: tuple[int, ...]) -> np.ndarray:
    """Return each pixel's distance from the middle, which is 1 in the corners."""
    middle = (np.array(shape) - 1) / 2
    rows, columns = np.indices(shape)
    return np.hypot(rows - middle[0], columns - middle[1]) / max(np.hypot(*middle), 1)


def _threshold(values: np.ndarray, weights: np.ndarray) -> float:
    """Return Otsu's threshold of weighted values. Nothing exceeds it if they hardly differ."""
    if np.ptp(values) < _MIN_CONTRAST:
        return np.inf
    counts, edges = np.histogram(values.astype(float), _BINS, weights=weights)
    return filters.threshold_otsu(hist=(counts, edges[1:]))


def _surround(leading: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Return what vignetting or an eyepiece adds: all that falls away from the corners.

    It shows in two corners at least, while an object may happen to cover one.
    """
    background = np.percentile(leading, _BACKGROUND_PERCENTILE)
    excess = np.maximum(leading - background, 0) * np.interp(radius, _SURROUND_RADII, (0, 1))
    second_highest = sorted(excess[corner].max() for corner in _CORNERS)[-2]
    seed = np.zeros_like(excess)
    for corner in _CORNERS:
        seed[corner] = np.minimum(excess[corner], second_highest)
    return morphology.reconstruction(seed, excess).astype(np.float32)


def _fill_hollows(height: np.ndarray) -> np.ndarray:
    """Raise each hollow to its rim, so that an object's pale middle counts as the object."""
    seed = height.copy()
    seed[1:-1, 1:-1] = height.max()
    return morphology.reconstruction(seed, height, method="erosion")
