"""One range of values for an image that is read a tile or a plane at a time."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from topotrace.imaging.extremes import few_blocks
from topotrace.imaging.filters import shrink
from topotrace.imaging.normalised import NormalisedImage

Piece = TypeVar("Piece")

_BLOCK = 3  # pixels
_MAX_PIECES = 4  # that are held at once,
_ENOUGH_PIXELS = 10_000_000  # or fewer, once they have this size together


class Extent(NamedTuple):
    """The lowest and highest stored values of a piece, by channel, leaving out specks."""

    low: np.ndarray
    high: np.ndarray


def has_values(pixels: np.ndarray) -> bool:
    """Tell whether any of the (H, W, channels) pixels is not missing."""
    return pixels.dtype.kind != "f" or bool(np.isfinite(pixels).all(axis=2).any())


def extent_of(pixels: np.ndarray, rgb: bool) -> Extent | None:
    """Sum up one piece, or return None if it is blank."""
    if not has_values(pixels):
        return None
    picture = NormalisedImage(pixels, rgb).picture()
    blocks = shrink(np.ascontiguousarray(picture, np.float32), _BLOCK)
    if (blocks == blocks[0, 0]).all():
        return None
    return Extent(*np.transpose([few_blocks(plane) for plane in np.moveaxis(blocks, 2, 0)]))


def telling_pieces(extents: Mapping[Piece, Extent]) -> list[Piece]:
    """Return the piece with the most contrast, then those that hold a channel's extremes."""
    pieces = list(extents)
    lows, highs = (np.array(ends) for ends in zip(*extents.values(), strict=True))
    whole_spans = highs.max(axis=0) - lows.min(axis=0)
    contrasts = ((highs - lows) / np.where(whole_spans > 0, whole_spans, 1)).sum(axis=1)
    order = [contrasts.argmax(), *highs.argmax(axis=0), *lows.argmin(axis=0)]
    return [pieces[index] for index in dict.fromkeys(order)][:_MAX_PIECES]


def joined(pieces: list[Piece], read: Callable[[Piece], np.ndarray], rgb: bool) -> NormalisedImage:
    """Return the pieces as one image, whose range is that of the whole that they tell of."""
    pictures: list[np.ndarray] = []
    for piece in pieces:
        if sum(picture[..., 0].size for picture in pictures) < _ENOUGH_PIXELS:
            pictures.append(NormalisedImage(read(piece), rgb).picture())
    width = max(picture.shape[1] for picture in pictures)
    widened = [
        np.pad(picture, [(0, 0), (0, width - picture.shape[1]), (0, 0)], mode="symmetric")
        for picture in pictures
    ]
    return NormalisedImage(np.concatenate(widened), rgb)
