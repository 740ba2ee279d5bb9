"""Generated fields of nuclei, of which any window can be made on its own."""

import numpy as np


def nuclei(shape, corner=(0, 0), spacing=44, seed=0):
    """One ellipse in each cell of a grid that is skewed, so that seams cut through some."""
    rows, columns = np.indices(shape, np.float32) + np.float32(corner)[:, None, None]
    rows, columns = rows + 0.13 * columns + 17, columns + 0.07 * rows + 11
    cell = (rows // spacing).astype(int) * 7919 + (columns // spacing).astype(int) * 104_729
    traits = np.random.default_rng(seed).random((5, 65_521), np.float32)[:, cell % 65_521]
    down = rows % spacing - spacing / 2 - 12 * (traits[0] - 0.5)
    across = columns % spacing - spacing / 2 - 12 * (traits[1] - 0.5)
    inside = np.clip(
        (1 - np.hypot(down / (8 + 4 * traits[2]), across / (8 + 4 * traits[3]))) * 5, 0, 1
    )
    noise = np.random.default_rng([seed, *corner]).normal(20, 4, shape)
    return np.clip(inside * (90 + 110 * traits[4]) + noise, 0, 255).astype(np.uint8)
