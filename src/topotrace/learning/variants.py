"""Other ways in which a framed object might have been photographed.

A handful of examples show one distance, one contrast and even light. A classifier that has seen
only those takes them for part of what an object is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.imaging.filters import blur, shrink

_FURTHER = 3  # times as far away
_FADED_CONTRAST = 0.4
_FADING_MARGIN = 3  # working pixels
_NARROWEST_STRIP = 12  # working pixels
_VIGNETTING = 0.4  # what the corners gain, as a share of the object's contrast


class View(NamedTuple):
    """A view is an example at the classifier's working size."""

    values: np.ndarray  # (h, w, channels)
    labels: np.ndarray
    known: np.ndarray  # the pixels whose labels can be trusted


def variants(view: View) -> Iterator[View]:
    """Yield the view from further away, with a fainter object in uneven light, and with none."""
    inside = view.labels > 0
    outside = view.known & ~inside
    if inside.any() and outside.any():
        background = np.median(view.values[outside], axis=0)
        yield _from_afar(view, background)
        yield _faded(view, background)
        yield from _beside_the_object(view)


def _from_afar(view: View, background: np.ndarray) -> View:
    small = shrink(view.values, _FURTHER)
    height, width = small.shape[:2]
    top, left = (view.labels.shape[0] - height) // 2, (view.labels.shape[1] - width) // 2
    window = np.s_[top : top + height, left : left + width]
    values = np.broadcast_to(background, view.values.shape).copy()
    values[window] = small
    labels, known = np.zeros_like(view.labels), np.zeros_like(view.known)
    middles = np.ix_(
        *(
            np.minimum(_FURTHER * np.arange(count) + _FURTHER // 2, size - 1)
            for count, size in zip((height, width), view.labels.shape, strict=True)
        )
    )
    labels[window], known[window] = view.labels[middles], view.known[middles]
    return View(values, labels, known)


def _faded(view: View, background: np.ndarray) -> View:
    inside = view.labels > 0
    near = ndi.binary_dilation(inside, iterations=2 * _FADING_MARGIN)
    weight = blur(near.astype(np.float32), _FADING_MARGIN)[..., None]
    values = view.values + (1 - _FADED_CONTRAST) * weight * (background - view.values)
    contrast = np.median(values[inside], axis=0) - background
    rows, columns = (np.linspace(-1, 1, size) for size in inside.shape)
    off_centre = (rows[:, None, None] ** 2 + columns[None, :, None] ** 2) / 2
    return view._replace(values=(values + _VIGNETTING * off_centre * contrast).astype(np.float32))


def _beside_the_object(view: View) -> Iterator[View]:
    """Yield a view of bare background, mirrored from the widest strip along the frame, if any."""
    ((rows, columns),) = ndi.find_objects((view.labels > 0).view(np.uint8))
    strips = (
        np.s_[: rows.start, :],
        np.s_[rows.stop :, :],
        np.s_[:, : columns.start],
        np.s_[:, columns.stop :],
    )
    strip = max(strips, key=lambda strip: min(view.labels[strip].shape))
    if min(view.labels[strip].shape) >= _NARROWEST_STRIP:
        padding = [(0, more) for more in np.subtract(view.labels.shape, view.labels[strip].shape)]
        values = np.pad(view.values[strip], [*padding, (0, 0)], "symmetric")
        yield View(
            values, np.zeros_like(view.labels), np.pad(view.known[strip], padding, "symmetric")
        )
