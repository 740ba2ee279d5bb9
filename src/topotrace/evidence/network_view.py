"""How the network looks at an image: at what scale, and with what range of values."""

from dataclasses import dataclass

import numpy as np

from topotrace.imaging.filters import blur
from topotrace.imaging.normalised import NormalisedImage

POSITION_PLANES = 2
_KNEE = 2.0  # in spreads; values beyond it are compressed, so that bright specks do not dominate
_MIN_CONTRAST = 0.1  # in spreads


@dataclass(frozen=True, eq=False)
class NetworkView:
    """The scale and the range that the examples called for.

    Objects that may lie anywhere are seen at `spacing` pixels to a working pixel. Those that have
    their place in the picture are seen with the whole of it, resized to `side` × `side` working
    pixels, and with each pixel's position.
    """

    spreads: np.ndarray  # by channel, how far the examples' values strayed, in percent
    spacing: float
    side: int | None = None
    upright: bool = False  # whether turning a picture would put its objects out of place

    @property
    def plane_count(self) -> int:
        """The number of planes that `inputs` gives."""
        return len(self.spreads) + (POSITION_PLANES if self.side else 0)

    def spacing_in(self, image: NormalisedImage) -> np.ndarray:
        """Return the height and the width of a working pixel, in pixels of the image."""
        return np.divide(image.shape, self.side) if self.side else np.full(2, self.spacing)

    def shrink_factor(self, image: NormalisedImage) -> int:
        """Return the factor of `planes`, which are at least as fine as the working pixels."""
        return max(int(self.spacing_in(image).min()), 1)

    def planes(self, image: NormalisedImage) -> np.ndarray:
        """Return the shrunk image about its median, in spreads, and smooth enough to resample."""
        factor = self.shrink_factor(image)
        planes = centred_values(image, factor) / (_KNEE * self.spreads).astype(np.float32)
        excess = self.spacing_in(image).mean() / factor - 1
        return blur(_KNEE * np.arcsinh(planes, out=planes), excess / 2)

    def inputs(self, picture: np.ndarray) -> np.ndarray:
        """Return what the first layer reads of a picture at the working scale."""
        if not self.side:
            return picture
        picture = picture - np.median(picture, axis=(0, 1))
        picture /= max(picture.std(), _MIN_CONTRAST)
        across = np.linspace(-1, 1, self.side, dtype=np.float32)
        return np.dstack([picture, *np.meshgrid(across, across)])


def centred_values(image: NormalisedImage, factor: int) -> np.ndarray:
    """Return the shrunk values less the median of those that are valid."""
    values, valid = image.values(factor), image.valid_blocks(factor)
    return values - np.median(values[valid if valid.any() else ~valid], axis=0)


def mirrored(places: np.ndarray, size: np.ndarray | int) -> np.ndarray:
    """Fold places into the frame, as if the image were mirrored at its edges."""
    periods = (places + 0.5) / (2 * size)
    return 2 * size * abs(periods - np.rint(periods)) - 0.5
