"""This module gives the shapes that a box suggests, and measures how well any shape fits it."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from topotrace.curves.raster import Window, widened
from topotrace.errors import TopoTraceError
from topotrace.generators import run_to_end
from topotrace.imaging.filters import depths
from topotrace.imaging.normalised import NormalisedImage
from topotrace.interactive.cutting import iter_cut
from topotrace.interactive.picking.hypotheses import Hypotheses
from topotrace.interactive.picking.rays import DIRECTIONS, Rays
from topotrace.interactive.picking.sources import EvidenceShapes, ShapeSet, ShapeSource
from topotrace.interactive.picking.windows import mask_in, traced
from topotrace.methods.topocut.interactive.neighbourhood import Features
from topotrace.parameters import Recipe
from topotrace.topology.betti import largest_piece

_BACKGROUND_SHARE, _BACKGROUND_PIXELS = 0.3, 4  # the margin round a box that a cut learns from
_OVAL_SHARE = 0.92  # of the box's sides
_EVEN_AT = 0.8  # of the way to the inscribed oval; nearer samples are pulled in, farther pushed out
_DEEP = 0.6  # of an object's greatest depth
_BIAS = 0.6  # in standard deviations of the edges, for each sample


def _ovalness(points: np.ndarray, box: Window) -> np.ndarray:
    """Return a measure of distance that is 0 in a box's middle and 1 on its inscribed oval."""
    middle = [(span.start + span.stop - 1) / 2 for span in box]
    halves = [(span.stop - span.start) / 2 for span in box]
    return np.linalg.norm((points - middle) / halves, axis=-1)


def centre_in(
    box: Window, middle: tuple[int, int], sources: Sequence[ShapeSource], cover: np.ndarray
) -> tuple[int, int]:
    """Return the pixel nearest a box's `middle` that lies deep in the object that fills the box.

    The middle itself is often off a bent object, and then no shape round it is that object.
    """
    for source in sources:
        if isinstance(source, EvidenceShapes) and (region := source.filling(box)):
            free = np.pad(mask_in(region, box) & (cover[box] == 0), 1)
            if free.any():
                depth = depths(free)[1:-1, 1:-1]
                deep = np.argwhere(depth >= _DEEP * depth.max()) + [span.start for span in box]
                row, column = deep[np.linalg.norm(deep - middle, axis=1).argmin()].tolist()
                return row, column
    return middle


def box_bias(rays: Rays, box: Window) -> np.ndarray:
    """Return what each sample gains by being inside an object that fills a box."""
    return _BIAS * np.clip(_EVEN_AT - _ovalness(rays.points, box), -1, 1) / _EVEN_AT


class BoxShapes:
    """The oval that fits a box, and what TopoCut finds in it."""

    def __init__(self, image: NormalisedImage, box: Window) -> None:
        self._box = box
        oval = _ovalness(np.moveaxis(np.mgrid[box], 0, 2), box) <= _OVAL_SHARE
        self._masks = [oval]
        window = widened(box, image.shape, share=_BACKGROUND_SHARE, pixels=_BACKGROUND_PIXELS)
        part = image.part(window)
        within = tuple(
            slice(inner.start - outer.start, inner.stop - outer.start)
            for inner, outer in zip(box, window, strict=True)
        )
        seeds = np.ones(part.shape, np.uint8)
        seeds[within] = 0
        with suppress(TopoTraceError):  # nothing in the box may stand out
            labels = run_to_end(
                iter_cut(part, Recipe().with_options(evidence="image"), seeds)
            ).labels
            self._masks.append(largest_piece(labels[within] > 0))

    def shapes_at(self, rays: Rays) -> ShapeSet:
        masks = np.array(self._masks)
        corner = [span.start for span in self._box]
        places = np.clip(rays.pixels - corner, 0, np.subtract(masks.shape[1:], 1))
        is_cut = np.arange(len(masks)) > 0
        features = {"box_oval": ~is_cut, "box_cut": is_cut}
        sampled = masks[:, places[..., 0], places[..., 1]] & rays.free
        return ShapeSet(sampled, features, lambda index: traced(masks[index], self._box))


def box_features(hypotheses: Hypotheses, box: Window) -> Features:
    """Measure how nearly each shape reaches the four sides of a box, and how much it fills."""
    reach = np.where(hypotheses.masks, hypotheses.rays.radii, 0).max(axis=2)
    points = hypotheses.rays.centre + reach[..., None] * DIRECTIONS
    low, high = np.transpose([(span.start, span.stop - 1) for span in box])
    sides = high - low + 1
    gaps = np.hstack([(points.min(axis=1) - low) / sides, (high - points.max(axis=1)) / sides])
    filled = hypotheses.areas / sides.prod()
    return {
        "gap_to_box": gaps.mean(axis=1),
        "widest_gap_to_box": gaps.max(axis=1),
        "fills_box": filled,
        "fills_box_squared": filled**2,
    }
