"""Generated images with known outlines, for trying the methods."""

import numpy as np
from scipy import ndimage as ndi


def donut_mask(shape: tuple[int, int] = (384, 512)) -> np.ndarray:
    """Return the mask of an upright oval ring in the middle of the image."""
    rows, columns = np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2
    rows, columns = rows / shape[0], columns / shape[0]
    inside_outline = np.hypot(rows / 0.4, columns / 0.32) < 1
    outside_hole = np.hypot(rows / 0.26, columns / 0.16) > 1
    return inside_outline & outside_hole


def blurred_donut() -> np.ndarray:
    """Return the ring in white on black, with a wide blur."""
    return np.round(ndi.gaussian_filter(255.0 * donut_mask(), 7)).astype(np.uint8)


def speckled_donut() -> np.ndarray:
    """Return the ring with three pixels in ten set to black or white at random."""
    mask = donut_mask()
    rng = np.random.default_rng(0)
    speckled = np.where(rng.random(mask.shape) < 0.3, rng.random(mask.shape) < 0.5, mask)
    return (255 * speckled).astype(np.uint8)


def two_part_lesion() -> np.ndarray:
    """Return two ragged brown patches on textured skin, in RGB."""
    shape = (480, 640)
    skin, brown = (228, 188, 168), (96, 56, 42)
    rng = np.random.default_rng(1)

    def texture(size: float) -> np.ndarray:
        noise = ndi.gaussian_filter(rng.standard_normal(shape), size)
        return noise / noise.std()

    rows, columns = np.indices(shape)
    distance = np.minimum(
        np.hypot((rows - 205) / 125, (columns - 235) / 150),
        np.hypot((rows - 335) / 68, (columns - 495) / 60),
    )
    pigment = ndi.gaussian_filter(1.0 * (distance + 0.06 * texture(12) < 1), 4)
    pigment = (pigment * (0.85 + 0.06 * texture(5)))[..., None]
    colour = (1 - pigment) * skin + pigment * brown
    return np.clip(colour + (3 * texture(1) + 2 * texture(20))[..., None], 0, 255).astype(np.uint8)
