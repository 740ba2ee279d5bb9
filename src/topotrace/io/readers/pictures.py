"""PNG, JPEG and the other pictures that Pillow reads."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageSequence

from topotrace.errors import FileError
from topotrace.imaging.layout import MAX_PIXELS
from topotrace.io.readers.stored import UPRIGHT, Series, Stored, is_opacity

_PALETTE_ENTRIES = 256


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """List a picture as one series."""
    yield [Series("", partial(_load, path))]


def _load(path: Path) -> Stored:
    too_large = FileError(f"{path} has more than {MAX_PIXELS:,} pixels; save it as a tiled TIFF.")
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(path)
    except Image.DecompressionBombError:
        raise too_large from None
    with picture:
        # A JPEG's further frames are previews and depth maps.
        frames = getattr(picture, "n_frames", 1) if picture.format == "PNG" else 1
        if frames * math.prod(picture.size) > MAX_PIXELS:
            raise too_large
        orientation = picture.getexif().get(ExifTags.Base.Orientation) or UPRIGHT
        palette = _palette(picture) if picture.mode == "P" and frames == 1 else None
        if frames > 1:
            mode = "RGBA" if picture.mode == "P" else picture.mode
            data = np.stack([np.array(f.convert(mode)) for f in ImageSequence.Iterator(picture)])
        elif picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
            data = imagecodecs.png_decode(path.read_bytes())  # Pillow would keep 8 of 16 bits
        else:
            data = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
    axes = "TYX" if frames > 1 else "YX"
    if data.ndim == len(axes):
        return Stored(data, axes, palette=palette, orientation=orientation)
    samples = data.shape[-1]
    alpha = samples in (2, 4) and (data.dtype == np.uint8 or is_opacity(data[..., -1]))
    return Stored(data, axes + "S", rgb=samples - alpha == 3, alpha=alpha, orientation=orientation)


def _palette(picture: Image.Image) -> np.ndarray:
    picture.apply_transparency()
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    colours = np.array(picture.getpalette(mode), np.uint8).reshape(-1, len(mode))
    return np.pad(colours, ((0, _PALETTE_ENTRIES - len(colours)), (0, 0)))
