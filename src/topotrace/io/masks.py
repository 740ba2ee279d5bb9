"""Masks and label images, as people and programs save them."""

from pathlib import Path

import numpy as np

from topotrace.curves.trace import as_labels
from topotrace.errors import FileError
from topotrace.imaging.paint import (
    has_grain,
    is_flat,
    is_photograph,
    labels_of_grey,
    labels_of_palette,
    labels_of_picture,
)
from topotrace.io.files import PathLike, reading
from topotrace.io.images import read_array, read_stored
from topotrace.io.readers.stored import Stored


def read_labels(path: PathLike) -> np.ndarray:
    """Read a label image exactly, or number the colours of a painted mask."""
    with reading(path) as source:
        _require_lossless(source)
        return _labels_of(read_stored(source))


def read_objects(path: PathLike) -> np.ndarray:
    """Read labels that are to be traced, and refuse an image that was chosen in their place."""
    with reading(path) as source:
        _require_lossless(source)
        stored = read_stored(source)
        labels = _labels_of(stored)
        # The greys of an 8-bit photograph can pass for soft edges, and are then gone from `labels`.
        grey = np.asarray(stored.data)
        if stored.axes.endswith("S") and (grey[..., :3] == grey[..., :1]).all():
            grey = grey[..., 0]
        is_8_bit_grey = grey.dtype == np.uint8 and grey.shape == labels.shape
        if is_photograph(labels) or (is_8_bit_grey and has_grain(grey)):
            raise ValueError(
                "it looks like an image from a camera, not like labels. Choose its mask"
            )
        return labels


def _labels_of(stored: Stored) -> np.ndarray:
    values = as_labels(stored.data)
    if stored.palette is not None:
        return as_labels(labels_of_palette(values, stored.palette[values]))
    if stored.axes.endswith("S"):
        return as_labels(labels_of_picture(values))
    return as_labels(labels_of_grey(stored.data if stored.data.dtype == bool else values))


def read_seeds(path: PathLike) -> np.ndarray:
    """Read seeds, whose numbers have a meaning that colours cannot give."""
    with reading(path) as source:
        _require_lossless(source)
        return as_labels(read_array(source))


def looks_like_mask(path: Path) -> bool:
    """Tell whether a file can be read as labels, and is made of flat areas."""
    try:
        return is_flat(read_labels(path))
    except FileError:
        return False


def _require_lossless(path: Path) -> None:
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise FileError(f"{path}: JPEG does not keep labels exactly; save them as PNG or TIFF.")
