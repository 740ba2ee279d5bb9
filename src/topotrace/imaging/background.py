"""The smooth surface that an image's objects lie on."""

import numpy as np

from topotrace.imaging.value_range import percentile

_SAMPLES = 2500
_MODE_SAMPLES = 150  # of which each is compared with all the others
_MODE_WIDTH = 6  # percent; values this close count towards the same mode
# The middle is where the object is, and the corners are where a dark surround is. The image spans
# -1 to 1, and samples outside the band between these two have the lower weight.
_MIDDLE, _CORNERS, _LOW_TRUST = 0.6, 1.2, 0.25
_STIFFNESS = 1e-3  # which keeps the surface flat where no sample holds it
_ROUNDS = 6
_OUTLIER_QUARTILES, _MIN_OUTLIER = 5, 0.3  # a residual beyond their sum has no weight
_DIRECTION_STRIDE = 3


def flattened(values: np.ndarray) -> np.ndarray:
    """Subtract the background, which takes out uneven light and vignetting.

    The background is a quadric through the commonest value in the outer part of the image.
    """
    stride = max(int(np.sqrt(values[..., 0].size / _SAMPLES)), 1)
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in values.shape[:2])
    y, x = (axis.ravel() for axis in np.meshgrid(rows[::stride], columns[::stride], indexing="ij"))
    samples = values[::stride, ::stride].reshape(len(y), -1).astype(float)
    basis = np.column_stack([np.ones_like(y), y, y * y, x, x * x, x * y]).astype(float)
    is_outer = (np.maximum(abs(y), abs(x)) > _MIDDLE) & (np.hypot(y, x) < _CORNERS)
    trust = np.where(is_outer, 1.0, _LOW_TRUST)
    few = np.s_[:: len(y) // _MODE_SAMPLES + 1]
    apart = np.linalg.norm(samples[few, None] - samples[few], axis=2)
    start = samples[few][(np.exp(-apart / _MODE_WIDTH) @ trust[few]).argmax()]
    residuals = samples - start
    stiffness = np.diag([1e-9] + [_STIFFNESS * len(y)] * 5)
    for _ in range(_ROUNDS):  # least squares, reweighted by Tukey's biweight
        sizes = np.linalg.norm(residuals, axis=1)
        scale = _OUTLIER_QUARTILES * percentile(sizes, 25) + _MIN_OUTLIER
        weighted = basis.T * (trust * np.maximum(1 - (sizes / scale) ** 2, 0) ** 2)
        terms = np.linalg.solve(weighted @ basis + stiffness, weighted @ samples)
        residuals = samples - basis @ terms
    c = terms.astype(np.float32)
    y, x = rows[:, None, None], columns[None, :, None]
    return values - (c[0] + c[1] * y + c[2] * y * y) - (c[3] + c[4] * x + c[5] * y) * x


def leading_channel(values: np.ndarray) -> np.ndarray:
    """Project flattened values on the direction in which they differ most from the background."""
    if values.shape[2] == 1:
        return values[..., 0]
    samples = (
        values[::_DIRECTION_STRIDE, ::_DIRECTION_STRIDE].reshape(-1, values.shape[2]).astype(float)
    )
    direction = np.linalg.eigh(samples.T @ samples)[1][:, -1]
    return values @ (direction * np.sign(direction[0] or 1)).astype(np.float32)
