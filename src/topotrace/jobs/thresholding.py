"""Regions from a threshold on a blurred overview of the image, such as the tissue on a slide."""

import logging
import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage as ndi
from skimage import filters, measure

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.curves.trace import from_labels
from topotrace.imaging.source import ImageSource
from topotrace.parameters.regions import RegionSettings

logger = logging.getLogger(__name__)

_OVERVIEW_SIDE = 1024  # pixels
_STRIP_PIXELS = 4_000_000  # of the image, that are read at once
_BLUR_SHARE = 0.01  # of the longer side
_MIN_WIDTH = 4  # blurs; a piece or a hole with less area than a square of this side is dropped


def threshold_regions(
    view: ImageSource, settings: RegionSettings, planes: Sequence[Plane]
) -> list[Region]:
    """Return each connected piece beyond the threshold, with a label of its own on all planes."""
    regions = [x.placed(plane) for plane in planes for x in _on_plane(view, settings, plane)]
    return [region.labelled(label) for label, region in enumerate(regions, 1)]


def _on_plane(view: ImageSource, settings: RegionSettings, plane: Plane) -> list[Region]:
    shape = plane.shape_in(view.shape)
    step = math.ceil(max(shape) / _OVERVIEW_SIDE)
    grey = _overview(view, plane, step)
    has_value = np.isfinite(grey)
    if not has_value.any():
        return []
    sigma = min((settings.region_blur or _BLUR_SHARE * max(shape)) / step, max(grey.shape))
    weights = ndi.gaussian_filter(has_value.astype(np.float32), sigma)
    blurred = ndi.gaussian_filter(np.where(has_value, grey, 0), sigma) / np.maximum(weights, 1e-6)
    level = settings.region_level
    if level is None:
        if np.ptp(grey[has_value]) == 0:
            return []
        level = filters.threshold_otsu(blurred[has_value])
        logger.info("The threshold of the regions is %g.", level)
    is_darker = view.rgb if settings.region_look == "auto" else settings.region_look == "darker"
    mask = (blurred < level if is_darker else blurred > level) & has_value
    min_area = (_MIN_WIDTH * sigma) ** 2
    mask = _without_specks(~_without_specks(~mask, min_area), min_area)
    scale = np.divide(shape, grey.shape)
    pieces = from_labels(mask, smooth=True)
    return [piece.mapped(lambda ring: (ring + 0.5) * scale - 0.5) for piece in pieces]


def _overview(view: ImageSource, plane: Plane, step: int) -> np.ndarray:
    """Return the mean of the channels at every so many pixels, reading a strip at a time."""
    height, width = plane.shape_in(view.shape)
    rows = step * max(_STRIP_PIXELS // (width * step), 1)
    strips = (view.read(plane, np.s_[top : top + rows, 0:width]) for top in range(0, height, rows))
    samples = (np.atleast_3d(strip[::step, ::step]) for strip in strips)
    return np.concatenate(
        [each[..., : 3 if view.rgb else None].mean(axis=-1, dtype=np.float32) for each in samples]
    )


def _without_specks(mask: np.ndarray, min_area: float) -> np.ndarray:
    pieces = measure.label(mask, connectivity=1)
    return mask & (np.bincount(pieces.ravel()) >= min_area)[pieces]
