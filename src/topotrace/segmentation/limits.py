"""The limits on size, shape and place, as they hold on finished objects.

An object that they drop is still in the image, where it keeps its neighbours' cells from growing
over it. Between the steps of a job it is therefore passed on, marked, and removed only at the end.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from topotrace.curves.overlap import disjoint
from topotrace.curves.raster import Window
from topotrace.curves.region import Region, by_label
from topotrace.curves.search_area import SearchArea
from topotrace.metrics.shapes import smooth_length, touches_frame
from topotrace.parameters import ChoiceSettings

_DROPPED = "dropped by a limit"  # the category that marks such an object


@dataclass(frozen=True)
class Limits:
    """The limits of a recipe on one picture. Each method takes the pieces of one object."""

    settings: ChoiceSettings
    picture: Window  # the part of the image that is within any bars

    @classmethod
    def within(cls, settings: ChoiceSettings, shape: Sequence[int]) -> "Limits":
        """Return the limits on a picture that fills an image of this shape."""
        return cls(settings, (slice(0, shape[0]), slice(0, shape[1])))

    def allow(self, pieces: Sequence[Region]) -> bool:
        """Tell whether an object meets every limit."""
        return not (self.is_too_small(pieces) or self.drop(pieces))

    def marked(self, regions: Sequence[Region]) -> list[Region]:
        """Return the regions of one plane, with a mark on each object that is beyond a limit."""
        objects = by_label(regions).values()
        beyond = {piece for pieces in objects if not self.allow(pieces) for piece in pieces}
        return [mark_dropped(each) if each in beyond else each for each in regions]

    def is_too_small(self, pieces: Sequence[Region]) -> bool:
        """Tell whether an object is debris, which has no cell and holds back no other."""
        return sum(piece.area for piece in pieces) < self.settings.min_area

    def drop(self, pieces: Sequence[Region]) -> bool:
        """Tell whether an object is too large, too far out, not round enough or on the frame."""
        settings = self.settings
        return (
            sum(piece.area for piece in pieces) > (settings.max_area or np.inf)
            or (settings.max_distance < 1 and self._distance(pieces) > settings.max_distance)
            or (
                settings.min_roundness > 0 and min(map(_roundness, pieces)) < settings.min_roundness
            )
            or self.drop_for_frame(pieces)
        )

    def drop_for_frame(self, pieces: Sequence[Region]) -> bool:
        """Tell whether an object is on the frame, where it may not be."""
        if not self.settings.drop_on_frame:
            return False
        corner, shape = self._corner_and_shape()
        return touches_frame([piece.shifted(-corner) for piece in pieces], shape.tolist())

    def _corner_and_shape(self) -> tuple[np.ndarray, np.ndarray]:
        corner, end = np.transpose([(span.start, span.stop) for span in self.picture])
        return corner, end - corner

    def _distance(self, pieces: Sequence[Region]) -> float:
        """Return how far out an object's centroid is, as a share of the way to a corner."""
        corner, shape = self._corner_and_shape()
        middle = (shape - 1) / 2
        centroid = shapely.MultiPolygon([piece.polygon for piece in pieces]).centroid
        offset = shapely.get_coordinates(centroid)[0] - corner - middle
        return float(np.hypot(*offset) / np.hypot(*middle))


def allow_solid(slices: Sequence[tuple[Limits, Sequence[Region]]]) -> bool:
    """Judge a solid by its largest slice, and by whether any of them is on the frame."""
    limits, widest = max(slices, key=lambda each: sum(piece.area for piece in each[1]))
    return limits.allow(widest) and not any(own.drop_for_frame(pieces) for own, pieces in slices)


def lifted(settings: ChoiceSettings) -> ChoiceSettings:
    """Return the settings without the limits that `Limits.drop` applies."""
    return settings.replace(max_area=None, max_distance=1, min_roundness=0, drop_on_frame=False)


def can_drop(settings: ChoiceSettings) -> bool:
    """Tell whether any of the limits that `Limits.drop` applies is set."""
    return settings != lifted(settings)


def mark_dropped(region: Region) -> Region:
    """Return a region with the mark that `is_dropped` reads."""
    return region.with_attributes(category=_DROPPED)


def marked_outside(regions: Sequence[Region], area: SearchArea | None) -> list[Region]:
    """Return the regions of one plane, with that mark on each object outside the area."""
    kept = set(area.kept(regions) if area else regions)
    return [each if each in kept else mark_dropped(each) for each in regions]


def is_dropped(region: Region) -> bool:
    """Tell whether a region is only passed on to hold back its neighbours."""
    return region.category == _DROPPED


def without_dropped(regions: Iterable[Region]) -> list[Region]:
    """Return the regions that belong in a result."""
    return [region for region in regions if not is_dropped(region)]


def neighbours_of(nuclei: Sequence[Region], others: Sequence[Region]) -> list[Region]:
    """Return the others that are no nuclei, marked, clear of them and with labels after theirs."""
    tree = shapely.STRtree([nucleus.polygon for nucleus in nuclei])
    last = max((nucleus.label or 0 for nucleus in nuclei), default=0)
    apart = [
        mark_dropped(each.labelled(last + (each.label or 1)))
        for each in others
        if not tree.query(each.polygon.point_on_surface(), "within").size
    ]
    return [parts[0] for parts in disjoint(apart, nuclei) if parts]


def _roundness(region: Region) -> float:
    """Return the circularity that the tables give."""
    length = smooth_length(region.outline, np.ones(2))
    return float(4 * np.pi * shapely.Polygon(region.outline).area / length**2)
