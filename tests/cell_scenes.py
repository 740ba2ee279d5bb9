"""Generated cells under several stains, with their nuclei."""

import numpy as np
from scipy import ndimage as ndi
from skimage import segmentation

KINDS = (
    "plain",
    "dim beside bright",
    "dark nuclei",
    "uneven light",
    "noisy",
    "dark on light",
    "brown on white",
    "green in colour",
    "membranes",
    "membranes and cytoplasm",
    "dark membranes",
    "sheet of membranes",
    "sheet of dark membranes",
)


def stained_cells(kind, size=192, seed=0):
    """Return an image, its nuclei and its cells. Many cells touch, and nuclei are off centre."""
    rng = np.random.default_rng(seed)
    grid = np.mgrid[24 : size - 16 : 36, 24 : size - 16 : 36].reshape(2, -1).T
    if "sheet" not in kind:
        grid = grid[rng.random(len(grid)) < 0.7]
    centres = grid + rng.integers(-5, 6, grid.shape)
    cells, nuclei = np.zeros((2, size, size), int)
    cells[tuple(centres.T)] = nuclei[tuple((centres + rng.integers(-5, 6, grid.shape)).T)] = range(
        1, len(grid) + 1
    )
    cells = segmentation.expand_labels(cells, size if "sheet" in kind else 20)
    nuclei = segmentation.expand_labels(nuclei, 6)
    levels = np.append(0, rng.uniform(60, 100, len(grid)))
    if kind == "dim beside bright":
        levels[1::2] /= 7
    image = levels[cells]
    if "membranes" in kind:
        image = image * (0.4 * ("cytoplasm" in kind)) + 120 * segmentation.find_boundaries(cells)
    if kind == "dark nuclei":
        image[ndi.binary_dilation(nuclei)] = 0
    image = ndi.gaussian_filter(image, 0.8) + 20
    if kind == "uneven light":
        y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
        image = (image + 80) * (1 + 0.4 * x - 0.2 * (x * x + y * y))
    image = rng.normal(image, 30 if kind == "noisy" else 2)
    if kind == "dark on light" or "dark membranes" in kind:
        image = 200 - image
    if kind == "brown on white":
        densities = image[..., None] / 100 * (0.3, 0.6, 0.8) + (nuclei > 0)[..., None] * (1, 1, 0.3)
        image = (250 * np.exp(-densities)).astype(np.uint8)
    if kind == "green in colour":
        image = np.dstack([0 * image, image, 220 * (nuclei > 0)]).clip(0, 255).astype(np.uint8)
    return image, nuclei, cells


def sheet_of_cells():
    """Nuclei and stain of 4 by 4 cells that are 44 pixels wide. The frame cuts the outer 12."""
    offsets = (np.indices((137, 137)) - 2 + 22) % 44 - 22
    ways = np.hypot(*offsets)
    light = np.dstack([ndi.gaussian_filter(2000.0 * (ways <= 9), 0.8), 1000 * np.exp(-ways / 60)])
    return np.random.default_rng(0).poisson(light + 100).astype(np.uint16)
