"""Image files."""

import imageio.v3 as iio
import numpy as np

from topotrace.io.files import PathLike, reading


def read_image(path: PathLike) -> np.ndarray:
    with reading(path) as source:
        return iio.imread(source)
