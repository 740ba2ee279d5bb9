"""sRGB to CIE Lab, by look-up because it runs on every pixel."""

import numpy as np

from topotrace.compiled import kernel

# The numbers in this file are those of the sRGB and CIE standards.
_STEPS = 4096
_LEVELS = np.arange(_STEPS + 2) / _STEPS
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_CUBE_ROOT = np.where(_LEVELS > 0.008856, np.cbrt(_LEVELS), 7.787 * _LEVELS + 16 / 116)


def to_lab(rgb: np.ndarray) -> np.ndarray:
    """Return Lab under D65 for (H, W, 3) values between 0 and 1."""
    pixels = np.ascontiguousarray(rgb, np.float32).reshape(-1, 3)
    lab = np.empty(pixels.shape, np.float32)
    _convert(pixels, _LINEAR, _CUBE_ROOT, lab)
    return lab.reshape(rgb.shape)


@kernel
def _look_up(table: np.ndarray, value: float) -> float:
    position = min(max(value, 0.0), 1.0) * _STEPS
    index = int(position)
    return table[index] + (position - index) * (table[index + 1] - table[index])


@kernel
def _convert(rgb: np.ndarray, linear: np.ndarray, cube_root: np.ndarray, lab: np.ndarray) -> None:
    for i in range(len(rgb)):
        red = _look_up(linear, np.float64(rgb[i, 0]))
        green = _look_up(linear, np.float64(rgb[i, 1]))
        blue = _look_up(linear, np.float64(rgb[i, 2]))
        x = _look_up(cube_root, 0.433953 * red + 0.376219 * green + 0.189828 * blue)
        y = _look_up(cube_root, 0.212671 * red + 0.715160 * green + 0.072169 * blue)
        z = _look_up(cube_root, 0.017758 * red + 0.109477 * green + 0.872765 * blue)
        lab[i, 0], lab[i, 1], lab[i, 2] = 116 * y - 16, 500 * (x - y), 200 * (y - z)


def grey_lightness(grey: np.ndarray) -> np.ndarray:
    """Return L* for grey values between 0 and 1, with Paris and Durand's gamma of 2.2."""
    luminance = np.clip(grey, 0, 1) ** 2.2
    return np.where(luminance > 0.008856, 116 * np.cbrt(luminance) - 16, 903.3 * luminance)


def over_black(rgba: np.ndarray) -> np.ndarray:
    """Drop the alpha channel, leaving what a viewer with a black canvas shows."""
    colour, alpha = rgba[..., :-1], rgba[..., -1:]
    if alpha.size == 0 or alpha.min() == alpha.max():
        return colour
    return colour * (alpha / np.float32(alpha.max()))
