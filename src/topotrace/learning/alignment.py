"""Whether masks lie on their images.

An outline that fits poorly may be an honest one round a faint object. So a mask is refused only if
it plainly fits far better somewhere else: shifted, flipped, turned, or on another image.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy import ndimage as ndi

from topotrace.errors import TopoTraceError
from topotrace.imaging.filters import shrink
from topotrace.learning.examples import Example

_WORKING_SIDE = 256  # pixels
_EDGE_BLUR = 1.0  # working pixels
# A fit is counted in standard deviations of the fits that chance gives.
_MIN_Z_SCORE = 7.0
_MIN_FIT_RATIO = 3.0  # of the better fit to the mask's own
_SHIFT_RATIO = 1.5  # of the fit after a shift to that after the opposite one

_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "flipped top to bottom": lambda edges: edges[::-1].conj(),
    "flipped left to right": lambda edges: edges[:, ::-1].conj(),
    "turned by 180°": lambda edges: edges[::-1, ::-1],
    "turned left by 90°": lambda edges: -np.rot90(edges),
    "turned right by 90°": lambda edges: -np.rot90(edges, -1),
    "flipped about its diagonal": lambda edges: -edges.T.conj(),
}


class _EdgeMaps(NamedTuple):
    """The edges of an example's image and of its mask, at a size that is `factor` times smaller."""

    example: Example
    factor: int
    image: np.ndarray
    mask: np.ndarray


def require_aligned(examples: Sequence[Example]) -> None:
    """Raise an error if a mask plainly misses its image."""
    all_edges = [_edges_of(example) for example in examples]
    for edges in all_edges:
        fits = _fits_by_shift(edges.image, edges.mask)
        if not fits.any():
            continue
        fit, change = max(_other_fits(edges, fits, all_edges), default=(0.0, ""))
        if _is_far_better(fit, _fit_near(fits, (0, 0))):
            raise TopoTraceError(
                f"The mask of {edges.example.name} misses its image: it fits far better {change}. "
                "Correct the mask, or leave the pair out."
            )


def _other_fits(
    edges: _EdgeMaps, fits: np.ndarray, all_edges: Sequence[_EdgeMaps]
) -> Iterator[tuple[float, str]]:
    """Yield how well the mask fits after each change, with the words for that change."""
    best = np.unravel_index(fits.argmax(), fits.shape)
    down, right = (
        edges.factor * (int(at) if at < size / 2 else int(at) - size)
        for at, size in zip(best, fits.shape, strict=True)
    )
    # A lone outline fits any object of its shape, and a loose one gains by a shift either way.
    opposite = _fit_near(fits, (-int(best[0]), -int(best[1])))
    if not edges.example.partial and fits[best] > _SHIFT_RATIO * opposite:
        yield fits[best], f"when moved by about {right} pixels in x and {down} in y"
    for words, turn in _TRANSFORMS.items():
        if (turned := turn(edges.mask)).shape == edges.image.shape:
            yield _fits_by_shift(edges.image, turned)[0, 0], f"when {words}"
    alike = [other for other in all_edges if other.example.image.shape == edges.example.image.shape]
    other = max(alike, key=lambda other: np.vdot(edges.mask, other.image).real)
    fit = _fits_by_shift(other.image, edges.mask)[0, 0]
    # Two images of one scene may rightly have the same mask.
    if _is_far_better(fit, _fits_by_shift(other.image, other.mask)[0, 0]):
        yield fit, f"on {other.example.name}"


def _is_far_better(fit: float, own_fit: float) -> bool:
    return fit > max(_MIN_Z_SCORE, _MIN_FIT_RATIO * own_fit)


def _fit_near(fits: np.ndarray, shift: tuple[int, int]) -> float:
    """Return the best fit within a working pixel of a shift, since no hand is surer than that."""
    rows, columns = (
        np.arange(at - 1, at + 2) % size for at, size in zip(shift, fits.shape, strict=True)
    )
    return float(fits[np.ix_(rows, columns)].max())


def _fits_by_shift(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return how well the edges agree at each circular shift of the mask."""
    agreement = fft.ifft2(fft.fft2(image) * fft.fft2(mask).conj()).real
    return (agreement - agreement.mean()) / (agreement.std() or 1)


def _edges_of(example: Example) -> _EdgeMaps:
    factor = max(round(np.sqrt(example.labels.size) / _WORKING_SIDE), 1)
    mask = shrink((example.labels > 0).astype(np.uint8)[..., None], factor)
    return _EdgeMaps(example, factor, _edges(example.image.values(factor)), _edges(mask))


def _edges(values: np.ndarray) -> np.ndarray:
    """Return edges as complex numbers of twice their angle, so either side may be the brighter."""
    down, right = (
        ndi.gaussian_filter(values, (_EDGE_BLUR, _EDGE_BLUR, 0), order)
        for order in ((1, 0, 0), (0, 1, 0))
    )
    edges = ((right + 1j * down) ** 2).sum(axis=2)
    # The root of the gradient keeps a few bright edges from outweighing all the faint ones.
    edges /= np.maximum(np.abs(edges), np.finfo(np.float32).tiny) ** 0.75
    return edges / (np.linalg.norm(edges) or 1)
