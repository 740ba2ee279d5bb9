"""Images with their outlines, as training takes them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.region import Region
from topotrace.curves.trace import as_labels, from_labels
from topotrace.errors import TopoTraceError
from topotrace.imaging.normalised import NormalisedImage


@dataclass(frozen=True, eq=False)
class Example:
    """If `partial`, what has no label is unknown, except right beside an object."""

    picture: NormalisedImage
    labels: np.ndarray
    partial: bool = False
    name: str = field(default="an image")

    def __post_init__(self) -> None:
        labels = as_labels(self.labels)
        if (
            labels.ndim == 3
            and labels.shape[2] in (3, 4)
            and (labels[..., :3] == labels[..., :1]).all()
        ):
            labels = labels[..., 0]  # a grey mask saved as RGB
        if labels.shape != self.picture.shape:
            raise TopoTraceError(
                f"The labels of {self.name} have shape {labels.shape}, not {self.picture.shape}."
            )
        object.__setattr__(self, "labels", labels)

    @cached_property
    def regions(self) -> list[Region]:
        return from_labels(self.labels, smooth=True)

    def whole_regions(self) -> list[Region]:
        """Those that the frame does not cut, specks aside."""
        far, largest = (
            np.subtract(self.picture.shape, 1),
            max((r.area for r in self.regions), default=0),
        )
        return [
            region
            for region in self.regions
            if min(region.bounds[:2]) > 0
            and (region.bounds[2:] < far).all()
            and region.area >= max(12, 0.02 * largest)
        ]

    def inside(self, factor: int) -> np.ndarray:
        """The labels of the working image's pixels."""
        rows, columns = (
            np.minimum(np.arange(0, n, factor) + factor // 2, n - 1) for n in self.labels.shape
        )
        return self.labels[np.ix_(rows, columns)]

    def bands(self, factor: int, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Working pixels within `width` pixels of the outlines, on each side."""
        mask, reach = self.inside(factor) > 0, max(width / factor, 1.5)
        return (
            mask & (ndi.distance_transform_edt(mask) <= reach),
            ~mask & (ndi.distance_transform_edt(~mask) <= reach) & mask.any(),
        )
