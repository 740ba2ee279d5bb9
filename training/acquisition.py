"""What comes between a specimen and its file: dirt, vessels, light, optics, noise and captions."""

import cv2
import numpy as np
from numpy.random import Generator

from training.fields import blur, log_uniform, smooth_noise, sometimes, spots, texture


def add_clutter(rng: Generator, image: np.ndarray, radius: float) -> np.ndarray:
    """Add a faint texture, and perhaps dust, blurred smudges and hairs."""
    side = len(image)
    clutter = log_uniform(rng, 0.004, 0.08) * texture(rng, side, 0.8 * radius)
    if radius > 4 and rng.random() < 0.3:
        clutter += rng.normal(0, 0.6) * spots(
            rng, side, log_uniform(rng, 1e-4, 3e-3), 0.3 + 0.05 * radius
        )
    if rng.random() < 0.15:
        clutter += rng.normal(0, 0.12) * spots(rng, side, 2e-4, rng.uniform(3, 9))
    if radius > 6 and rng.random() < 0.12:
        hairs, along = np.zeros((side, side), np.uint8), np.linspace(-1, 1, 20)[:, None]
        for _ in range(rng.integers(1, 8)):
            path = side * (
                rng.random(2) + rng.normal(0, 0.5, 2) * along + rng.normal(0, 0.2, 2) * along**2
            )
            cv2.polylines(hairs, [path.astype(np.int32)], False, 255, 1, cv2.LINE_AA)
        clutter += rng.normal(-0.2, 0.4) * hairs / 255
    return image + clutter[..., None] * rng.uniform(0.6, 1, image.shape[2])


def vessel(rng: Generator, side: int, radius: float) -> np.ndarray:
    """Return the mask of a dish, well or channel that is far larger than the objects in it."""
    size = max(
        log_uniform(rng, 0.15 if radius < 4 else 0.3, 1.2) * side, min(9 * radius, 0.5 * side)
    )
    offsets = np.indices((side, side)) - side / 2
    angle, turn = rng.uniform(0, 7), sometimes(rng, 0.5, 0, 3)
    shift = max(size - rng.uniform(0.1, 0.5) * side, 0)
    place = (offsets[0] + 1j * offsets[1]) * np.exp(1j * turn) + shift * np.exp(1j * angle)
    power = rng.choice([2, 2, 5, 20])
    return np.abs(place.real / size) ** power + np.abs(place.imag / size) ** power < 1


def put_in_vessel(
    rng: Generator, image: np.ndarray, within: np.ndarray, ground: np.ndarray
) -> np.ndarray:
    """Replace what is outside a vessel, and draw its wall. `ground` is the background's colour."""
    soft = blur(within, log_uniform(rng, 0.5, 4))[..., None]
    outside = ground + rng.choice([-2.5, -1.5, -0.7, 0, 0.7]) * rng.uniform(0.6, 1.4)
    wall = sometimes(rng, 0.5, -1, 1) * 4 * soft * (1 - soft)
    return image * soft + outside * (1 - soft) + wall


def add_caption(rng: Generator, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Burn in a scale bar and its text. Return the image and the mask of what they hide."""
    mask = np.zeros(image.shape[:2], np.uint8)
    x, y = (int(each) for each in rng.integers(0, len(image) - 20, 2))
    size = rng.uniform(0.25, 0.9)
    text = str(rng.choice(["100 nm", "20 um", "5 um", "(a)", "B", "d)", "15.0kV x300"]))
    cv2.putText(
        mask,
        text,
        (x, y + 10),
        int(rng.choice([0, 2, 3])),
        size,
        255,
        1 + (size > 0.6),
        cv2.LINE_AA,
    )
    cv2.rectangle(
        mask, (x, y + 15), (x + int(rng.uniform(15, 80)), y + 16 + int(5 * size)), 255, -1
    )
    ink = image.max() + 0.2 if rng.random() < 0.6 else image.min() - 0.2
    opacity = mask[..., None] / 255
    return image * (1 - opacity) + ink * opacity, mask > 127


def add_shading(rng: Generator, image: np.ndarray) -> np.ndarray:
    """Light an image unevenly, sometimes as a mosaic of vignetted tiles."""
    side = len(image)
    shading = smooth_noise(rng, side, log_uniform(rng, 60, 200))
    if rng.random() < 0.25:
        period = log_uniform(rng, 60, 400)
        place = (np.indices((side, side)) / period + rng.random((2, 1, 1))) % 1 - 0.5
        shading = rng.uniform(4, 12) * (0.17 - (place**2).sum(0))
    offset = sometimes(rng, 0.6, 0, 1) ** 3 * shading
    return image * np.exp(sometimes(rng, 0.4, 0, 0.3) * shading)[..., None] + offset[..., None]


def record(rng: Generator, image: np.ndarray, radius: float, strength: float = 1.0) -> np.ndarray:
    """Blur an image, add noise, and perhaps saturate, quantise or compress it."""
    image = blur(image, log_uniform(rng, 0.3, strength * max(0.16 * radius, 0.6)))
    noise = rng.standard_normal(image.shape, np.float32)
    if rng.random() < 0.35:
        noise = blur(noise, rng.uniform(0.4, 1.2))
        noise /= noise.std()
    if rng.random() < 0.5:
        noise *= np.sqrt(0.1 + np.abs(image - np.quantile(image[::4, ::4], 0.05)))
    level = strength * log_uniform(rng, 0.004, min(0.04 * radius, 0.35))
    image = image + (rng.random() < 0.95) * level * noise
    low, high = np.quantile(
        image[::2, ::2], [sometimes(rng, 0.12, 0, 0.3), 1 - sometimes(rng, 0.12, 0, 0.08)]
    )
    image = ((image - low) / (high - low + 1e-6)).clip(0, 1) ** log_uniform(rng, 0.75, 1.35)
    if rng.random() < 0.2:
        if image.shape[2] in (1, 3) and rng.random() < 0.6:
            image = _as_jpeg(rng, image * rng.uniform(80, 255))
        else:
            image = np.round(image * log_uniform(rng, 10, 255))
    return image.astype(np.float32)


def empty_field(rng: Generator, side: int) -> np.ndarray:
    """Return a field with nothing in it but noise, a few photons or uneven light."""
    channels = int(rng.choice([1, 1, 3]))
    if rng.random() < 0.2:
        return rng.poisson(log_uniform(rng, 0.01, 2), (side, side, channels)).astype(np.float32)
    noise = blur(rng.standard_normal((side, side, channels)), log_uniform(rng, 0.2, 2))
    noise += sometimes(rng, 0.3, 0, 0.3) * noise.std() * texture(rng, side, 12)[..., None]
    noise /= noise.std()
    image = noise + add_shading(rng, 0 * noise) / log_uniform(rng, 0.01, 0.3)
    if rng.random() < 0.35:  # vignetting, of one field or of each tile of a mosaic
        period = side if rng.random() < 0.5 else log_uniform(rng, 16, side)
        place = (np.indices((side, side)) + 0.5) / period % 1 - rng.normal(0.5, 0.03, (2, 1, 1))
        light = np.exp(-rng.uniform(0.3, 4) * (place**2).sum(0))
        image += log_uniform(rng, 5, 300) * light[..., None]
        image -= image.mean()
    if rng.random() < 0.5:
        return image.astype(np.float32)
    levels = np.round(128 + image * min(log_uniform(rng, 0.3, 10), 120 / np.abs(image).max())).clip(
        0, 255
    )
    return (_as_jpeg(rng, levels, 20) if rng.random() < 0.6 else levels).astype(np.float32)


def _as_jpeg(rng: Generator, levels: np.ndarray, min_quality: int = 60) -> np.ndarray:
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(min_quality, 95))]
    _, packed = cv2.imencode(".jpg", levels.round().astype(np.uint8), options)
    return np.asarray(cv2.imdecode(packed, cv2.IMREAD_UNCHANGED)).reshape(levels.shape)
