"""Random numbers, smooth noise and textures, from which scenes are drawn."""

import cv2
import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(max(high, low)))))


def sometimes(rng: Generator, chance: float, low: float, high: float) -> float:
    """Return a uniform number with the given chance, and otherwise 0."""
    return rng.uniform(low, high) if rng.random() < chance else 0.0


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    blurred = cv2.GaussianBlur(image.astype(np.float32), (0, 0), max(sigma, 0.05))
    return blurred.reshape(image.shape)


def distance_to_zero(mask: np.ndarray) -> np.ndarray:
    distance = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5)
    return np.minimum(distance, max(mask.shape))


def smooth_noise(rng: Generator, side: int, scale: float, stretch: float = 1.0) -> np.ndarray:
    """Return noise of about unit variance, whose features are `scale` pixels wide."""
    cells = int(1.5 * side / scale) + 4
    angle = rng.uniform(0, 2 * np.pi)
    cos, sin = np.cos(angle) / scale, np.sin(angle) / scale
    matrix = np.array([[cos / stretch, sin / stretch, rng.random()], [-sin, cos, rng.random()]])
    matrix[:, 2] += (cells - 1) / 2 - matrix[:, :2].sum(1) * side / 2
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if scale > 2 else cv2.INTER_LINEAR)
    values = rng.standard_normal((cells, cells), np.float32)
    return 1.2 * cv2.warpAffine(values, matrix, (side, side), flags=flags)


def warp(rng: Generator, image: np.ndarray, amount: float, scale: float) -> np.ndarray:
    """Move the pixels of an image or of labels by smooth noise."""
    side = len(image)
    rows, columns = np.indices((side, side), np.float32)
    maps = [axis + np.float32(amount) * smooth_noise(rng, side, scale) for axis in (columns, rows)]
    moved = cv2.remap(
        image.astype(np.float32), maps[0], maps[1], cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
    )
    return moved.astype(image.dtype)


def spots(rng: Generator, side: int, density: float, sigma: float) -> np.ndarray:
    """Return Gaussian spots of a height near 1, with `density` of them in a pixel."""
    count = rng.poisson(density * side**2)
    image = np.zeros((side, side), np.float32)
    image[tuple(rng.integers(side, size=(2, count)))] = rng.uniform(0.5, 1.3, count)
    return blur(image, sigma) * max(2 * np.pi * sigma**2, 1)


def texture(rng: Generator, side: int, max_scale: float) -> np.ndarray:
    """Return clouds, fibres, grains or a net, of unit variance."""
    scale, kind = log_uniform(rng, 1, max(max_scale, 1.5)), rng.integers(6)
    fine, sign = min(scale, max_scale / 2 + 1), rng.choice([-1.0, 1.0])
    if kind == 0:
        plane = smooth_noise(rng, side, scale) + smooth_noise(rng, side, 2 * scale)
        plane += 0.6 * smooth_noise(rng, side, max(scale / 2, 1))
    elif kind == 1:
        fibres = smooth_noise(rng, side, fine, log_uniform(rng, 2, 12))
        plane = warp(rng, fibres, rng.uniform(0, 5), 30)
    elif kind == 2:
        plane = sign * np.maximum(smooth_noise(rng, side, fine) - rng.uniform(0.5, 2), 0)
    elif kind == 3:
        plane = sign * np.exp(-4 * smooth_noise(rng, side, fine, log_uniform(rng, 1, 5)) ** 2)
    else:
        plane = smooth_noise(rng, side, scale)
    return ((plane - plane.mean()) / (plane.std() + 1e-6)).astype(np.float32)
