"""Image files."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np

from topotrace.curves.trace import as_labels
from topotrace.io.files import PathLike, reading

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".pbm")


def read_image(path: PathLike) -> np.ndarray:
    with reading(path) as source:
        return iio.imread(source)


def read_labels(path: PathLike) -> np.ndarray:
    with reading(path) as source:
        return as_labels(iio.imread(source))


def image_files(folder: Path) -> list[Path]:
    with reading(folder):
        files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return sorted(path for path in files if path.suffix.lower() in SUFFIXES)
