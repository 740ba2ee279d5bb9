"""The smooth surface that an image's objects lie on."""

import numpy as np

_SAMPLES = 2500


def flattened(values: np.ndarray) -> np.ndarray:
    """The values less their background, which takes out uneven light and vignetting.

    The background is a quadric through the commonest value in the outer part of the image.
    """
    stride = max(int(np.sqrt(values[..., 0].size / _SAMPLES)), 1)
    rows, columns = (np.linspace(-1, 1, size, dtype=np.float32) for size in values.shape[:2])
    y, x = (axis.ravel() for axis in np.meshgrid(rows[::stride], columns[::stride], indexing="ij"))
    samples = values[::stride, ::stride].reshape(len(y), -1).astype(float)
    basis = np.column_stack([np.ones_like(y), y, y * y, x, x * x, x * y]).astype(float)
    # The middle is where the object is, and the corners are where a dark surround is.
    trust = np.where((np.maximum(abs(y), abs(x)) > 0.6) & (np.hypot(y, x) < 1.2), 1.0, 0.25)
    few = np.s_[:: len(y) // 150 + 1]
    apart = np.linalg.norm(samples[few, None] - samples[few], axis=2)
    start = samples[few][(np.exp(-apart / 6) @ trust[few]).argmax()]
    residuals = samples - start
    stiffness = np.diag([1e-9] + [1e-3 * len(y)] * 5)
    for _ in range(6):
        sizes = np.linalg.norm(residuals, axis=1)
        scale = 5 * np.percentile(sizes, 25) + 0.3
        weighted = basis.T * (trust * np.maximum(1 - (sizes / scale) ** 2, 0) ** 2)
        terms = np.linalg.solve(weighted @ basis + stiffness, weighted @ samples)
        residuals = samples - basis @ terms
    c = terms.astype(np.float32)
    y, x = rows[:, None, None], columns[None, :, None]
    return values - (c[0] + c[1] * y + c[2] * y * y) - (c[3] + c[4] * x + c[5] * y) * x


def leading_channel(values: np.ndarray) -> np.ndarray:
    """Flattened values along the direction in which they stray furthest from the background."""
    if values.shape[2] == 1:
        return values[..., 0]
    samples = values[::3, ::3].reshape(-1, values.shape[2]).astype(float)
    direction = np.linalg.eigh(samples.T @ samples)[1][:, -1]
    return values @ (direction * np.sign(direction[0] or 1)).astype(np.float32)
