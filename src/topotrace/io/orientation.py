"""Photos that a camera marked as turned. We work on their pixels as stored, as napari does."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from topotrace.errors import FileError
from topotrace.io.files import reading
from topotrace.io.readers.stored import UPRIGHT

_PHOTOS = (".jpg", ".jpeg", ".png")
_MEANINGS = {
    2: "mirrored",
    3: "turned by 180°",
    4: "mirrored",
    5: "mirrored and turned by 90°",
    6: "turned by 90° clockwise",
    7: "mirrored and turned by 90°",
    8: "turned by 90° anticlockwise",
}
# From what a viewer shows back to what is stored, for the orientations that change the shape.
_TURN_BACK: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    5: np.transpose,
    6: np.rot90,
    7: lambda shown: np.rot90(shown, 2).T,
    8: lambda shown: np.rot90(shown, -1),
}


def orientation_note(path: Path) -> str:
    """Return a sentence for a photo that other programs show turned, or else nothing."""
    with suppress(FileError):  # whoever reads the pixels reports that
        if (orientation := _orientation_and_shape(path)[0]) != UPRIGHT:
            return f"Outlines lie on the stored pixels, which {_shown(orientation)}."
    return ""


def fit_to_photo(labels: np.ndarray, mask: Path, image: Path) -> np.ndarray:
    """Lay a mask's labels on a photo's stored pixels. Raise if either way round would fit."""
    orientation, shape = _orientation_and_shape(image)
    is_our_export = mask.name.endswith(".labels.tif")
    if orientation == UPRIGHT or is_our_export or orientation == _orientation_and_shape(mask)[0]:
        return labels
    if orientation in _TURN_BACK and shape != shape[::-1]:
        return _TURN_BACK[orientation](labels) if labels.shape == shape[::-1] else labels
    raise FileError(
        f"It is unclear which way round {mask} lies on {image}, which {_shown(orientation)}. "
        "Save the photo as a PNG or TIFF from the program in which the mask was made."
    )


def _shown(orientation: int) -> str:
    return f"photo viewers show {_MEANINGS[orientation]} (EXIF orientation {orientation})"


def _orientation_and_shape(path: Path) -> tuple[int, tuple[int, ...]]:
    if path.suffix.lower() not in _PHOTOS:
        return UPRIGHT, ()
    quietly = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with reading(path), quietly, Image.open(path) as photo:
        orientation = photo.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
        return orientation if orientation in _MEANINGS else UPRIGHT, (photo.height, photo.width)
