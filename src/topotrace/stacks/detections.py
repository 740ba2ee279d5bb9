"""A detection is an object in one frame, with its links to the frames before and after."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from topotrace.curves.overlap import valid_area
from topotrace.curves.region import Region

FORWARD, BACKWARD = 1, -1
_UNIT_VARIANCE = 1 / 12  # of the points of one pixel or slice
_NECKED_BELOW = 0.94  # of the convex hull; two discs that just touch fill 0.88 of theirs
_NECK_DEPTH, _MIN_NECK_DEPTH = 0.15, 1.5  # in radii, and in pixels


@dataclass(eq=False)
class Detection:
    """One object in one frame: the pieces of a flat object, or the slices of a solid."""

    frame: int
    regions: list[Region]
    centre: np.ndarray
    size: float  # the area or the volume
    covariance: np.ndarray  # of its points
    contrast: float = 1.0  # the root mean square of its difference from the background
    worth: float = 0.0  # what its own frame says for choosing it; a typical object has about 1
    links: dict[int, "Detection"] = field(default_factory=dict, repr=False)  # by direction
    mother: "Detection | None" = field(default=None, repr=False)
    divides: bool = False

    @classmethod
    def flat(cls, frame: int, regions: list[Region], contrast: float = 1.0) -> "Detection":
        """Measure an object that lies in one plane."""
        areas, centres, covariances = _moments(regions)
        return cls(frame, regions, *_pooled(areas, centres, covariances), contrast)

    @classmethod
    def solid(cls, frame: int, regions: list[Region], spacing: Sequence[float]) -> "Detection":
        """Measure a solid, in the units of the (z, row, column) spacing."""
        areas, centres, covariances = _moments(regions)
        centres = np.column_stack([[region.plane[0] for region in regions], centres])
        covariances = np.pad(covariances, [(0, 0), (1, 0), (1, 0)])
        covariances[:, 0, 0] = _UNIT_VARIANCE
        volumes = areas * np.prod(spacing)
        scaled = covariances * np.outer(spacing, spacing)
        return cls(frame, regions, *_pooled(volumes, centres * spacing, scaled))

    @property
    def radius(self) -> float:
        """The radius of a disc or ball of the same size."""
        if len(self.centre) == 2:
            return (self.size / np.pi) ** (1 / 2)
        return (self.size / (4 / 3 * np.pi)) ** (1 / 3)

    @cached_property
    def footprint(self) -> shapely.Geometry:
        """The projection of the object along z."""
        areas = [valid_area(region) for region in self.regions]
        return areas[0] if len(areas) == 1 else shapely.union_all(areas)

    def is_unlinked(self, direction: int) -> bool:
        """Tell whether nothing says yet what becomes of the object, or where it came from."""
        at_division = self.divides if direction == FORWARD else self.mother is not None
        return direction not in self.links and not at_division

    def follow_links(self, direction: int) -> Iterator["Detection"]:
        """Yield this detection, and then the rest of its track in one direction."""
        detection: Detection | None = self
        while detection:
            yield detection
            detection = detection.links.get(direction)

    def link(self, other: "Detection") -> None:
        """Make this and a detection in another frame neighbours in one track."""
        direction = FORWARD if other.frame > self.frame else BACKWARD
        self.unlink(direction)
        other.unlink(-direction)
        self.links[direction], other.links[-direction] = other, self

    def unlink(self, *directions: int) -> None:
        """Break the track on these sides of the detection."""
        for direction in directions:
            if other := self.links.pop(direction, None):
                del other.links[-direction]


Film = list[list[Detection]]  # by frame


def unlinked(detections: Iterable[Detection], direction: int) -> list[Detection]:
    """Return the detections whose tracks stop unexplained in a direction."""
    return [each for each in detections if each.is_unlinked(direction)]


def tracks_in(film: Film) -> list[list[Detection]]:
    """Return every track, in the order in which they begin."""
    starts = (each for frame in film for each in frame if BACKWARD not in each.links)
    return [list(start.follow_links(FORWARD)) for start in starts]


def has_neck(area: shapely.Geometry) -> bool:
    """Tell whether a shape is dented as two objects that touch are."""
    outlines, hull = shapely.get_exterior_ring(shapely.get_parts(area)), area.convex_hull
    if shapely.area(shapely.polygons(outlines)).sum() < _NECKED_BELOW * hull.area:
        return True
    dent = shapely.distance(shapely.points(shapely.get_coordinates(outlines)), hull.exterior).max()
    return bool(dent > max(_NECK_DEPTH * np.sqrt(hull.area / np.pi), _MIN_NECK_DEPTH))


def _moments(regions: Sequence[Region]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the area, centre and covariance of what each outline encloses."""
    sizes = np.array([len(region.outline) for region in regions])
    starts = np.cumsum(sizes) - sizes
    points = np.concatenate([region.outline for region in regions])
    origins = points[starts]
    # Sum the triangles between an outline's first point and each side. The point after its last
    # is the next outline's first, which is at zero too.
    start = points - origins.repeat(sizes, axis=0)
    end = np.roll(start, -1, axis=0)
    triangles = (start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0]) / 2
    corners = np.stack([start, end, start + end])
    squares = np.einsum("n,kni,knj->nij", triangles / 12, corners, corners)
    areas = np.add.reduceat(triangles, starts)
    with np.errstate(invalid="ignore", divide="ignore"):
        centres = np.add.reduceat(triangles[:, None] * corners[2] / 3, starts) / areas[:, None]
        covariances = np.add.reduceat(squares, starts) / areas[:, None, None]
    covariances += _UNIT_VARIANCE * np.eye(2) - centres[:, :, None] * centres[:, None]
    return abs(areas), origins + centres, covariances


def _pooled(
    sizes: np.ndarray, centres: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the centre, size and covariance of several parts together."""
    if len(sizes) == 1:
        return centres[0], float(sizes[0]), covariances[0]
    weights = sizes / sizes.sum()
    centre = weights @ centres
    offsets = centres - centre
    covariance = np.einsum("i,ijk->jk", weights, covariances) + (weights * offsets.T) @ offsets
    return centre, float(sizes.sum()), covariance
