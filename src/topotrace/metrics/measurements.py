"""The measurements table: one row for each object on each plane."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np
import shapely

from topotrace.curves.calibration import PIXELS, Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, greatest_doubt
from topotrace.errors import TopoTraceError
from topotrace.imaging.layout import MAX_CHANNELS
from topotrace.imaging.source import ImageSource, PlaneReader
from topotrace.imaging.white import white_of, white_of_planes
from topotrace.metrics.columns import NEIGHBOUR_COLUMNS, SHAPE_COLUMNS, Row, count_columns
from topotrace.metrics.intensities import Intensities, nucleus_columns, of_nucleus, values_inside
from topotrace.metrics.neighbours import (
    background_values,
    count_touching,
    nearest_neighbours,
    pieces_nearby,
)
from topotrace.metrics.relations import NO_JOB, Family, Nesting, count_rows, families_of
from topotrace.metrics.shapes import measure_shape, touches_frame

_MAX_PIXELS_READ_WHOLE = 4096**2  # of a larger plane, only each object's window is read
_MAX_READ_BY_WINDOW = 4  # objects; an edit changes few, and need not wait for the whole plane


@dataclass(frozen=True)
class MeasuredObject:
    """The pieces that one object has on one plane, and the size of that plane's pixels."""

    pieces: Sequence[Region]
    calibration: Calibration

    @property
    def first(self) -> Region:
        """The first piece, which has the id, name and class that all of them share."""
        return self.pieces[0]

    @cached_property
    def centre(self) -> list[float]:
        """The centroid's row and column in the calibration's unit."""
        polygons = [piece.polygon for piece in self.pieces]
        whole = polygons[0] if len(polygons) == 1 else shapely.GeometryCollection(polygons)
        return (shapely.get_coordinates(whole.centroid)[0] * self.calibration.spacing).tolist()


# These come first in every table. The means over all channels and by number follow them.
COLUMNS: dict[str, Callable[[MeasuredObject], Any]] = {
    "id": lambda item: item.first.label,
    "name": lambda item: item.first.name,
    "class": lambda item: item.first.category,
    "group": lambda item: item.first.group,
    "parent": lambda item: None,  # it is filled in from the object's family
    "mother": lambda item: item.first.mother,
    "plane": lambda item: " ".join(map(str, item.first.plane)),
    "area": lambda item: sum(map(item.calibration.area, item.pieces)),
    "perimeter": lambda item: sum(map(item.calibration.perimeter, item.pieces)),
    "centre_row": lambda item: item.centre[0],
    "centre_column": lambda item: item.centre[1],
    "unit": lambda item: item.calibration.unit,
    "pieces": lambda item: len(item.pieces),
    "holes": lambda item: sum(len(piece.holes) for piece in item.pieces),
    "score": lambda item: item.first.score,
    "doubt": lambda item: greatest_doubt(item.pieces),
}
ONLY_WHERE_USED = ("group", "parent", "mother", "doubt")
_OF_REGIONS = [name for name in COLUMNS if name == "group" or name not in ONLY_WHERE_USED]


def measure(
    regions: Iterable[Region],
    image: Any = None,
    calibration: Calibration = PIXELS,
    *,
    channels: Sequence[str] | None = None,
    rgb: bool = False,
    white: float | None = None,
) -> list[Row]:
    """Measure objects, taking the pieces of one label on one plane together.

    Parameters
    ----------
    regions : iterable of Region
        Those without a label are numbered in order. No two groups may use the same label. Each
        object's parent is worked out from the outlines. Cytoplasm is measured without the group
        that is called "nuclei".
    image : (H, W) or (H, W, channels) array, optional
        The plane that the regions lie in. Without it, no intensity is measured. For a stack,
        use `measure_stack`.
    calibration : Calibration, optional
        The size of a pixel. By default, lengths and areas are in pixels.
    channels : sequence of str, optional
        A name for each channel, for columns such as ``mean_DAPI``. By default they go by number.
    rgb : bool
        The image is a colour picture, so haematoxylin and DAB are measured too.
    white : float, optional
        The value at which a colour picture has no stain. By default it is 255 for 8 bits, and
        otherwise comes from the blank glass.

    Returns
    -------
    rows : list of dict
        One for each object on each plane, in order of id, with the columns of an export.

    Examples
    --------
    >>> import numpy as np, topotrace
    >>> image = np.zeros((8, 8, 2))
    >>> image[2:5, 2:6] = 7, 3
    >>> regions = topotrace.from_labels(image[..., 0] > 0)
    >>> (row,) = topotrace.measure(regions, image, channels=["DAPI", "GFP"])
    >>> row["area"], row["perimeter"], row["mean_DAPI"], row["sum_GFP"]
    (12.0, 14.0, 7.0, 36.0)
    """
    shape, intensities, regions = None, None, list(regions)
    if image is not None:
        _check_plane(image.shape, regions)
        shape, count = image.shape[:2], math.prod(image.shape[2:])
        if channels is not None and len(channels) != count:
            raise TopoTraceError(f"The image has {count} channels, but {len(channels)} are named.")
        if white is not None and not 0 < white < math.inf:
            raise TopoTraceError(f"White is a value above 0, not {white}.")
        if white is None and rgb and count in (3, 4):
            white = white_of_planes([image])
        intensities = Intensities([""] * count if channels is None else channels, rgb, white)
    families = families_of(regions)
    measurer = _PlaneMeasurer(calibration, shape, intensities, lambda objects: image)
    rows = _table(families, dict.fromkeys(families, measurer), intensities)
    return sorted(rows, key=lambda row: row["id"])


def _check_plane(shape: tuple[int, ...], regions: Sequence[Region]) -> None:
    """Refuse a stack, and an image with its channels first, whose columns would be channels."""
    if len({region.lies_in for region in regions}) > 1:
        raise TopoTraceError(
            "The regions lie on several planes. Use measure_stack, or give those of one plane."
        )
    is_plane = len(shape) == 2 or (len(shape) == 3 and shape[2] <= MAX_CHANNELS)
    if is_plane and len(shape) == 3 and regions:
        corner = np.max([region.bounds[2:] for region in regions], axis=0)
        # It is not, if the regions leave the first two axes and would fit the last two.
        is_plane = bool((corner <= shape[:2]).all() or (corner > shape[1:]).any())
    if not is_plane:
        raise TopoTraceError(
            f"An array of shape {shape} is not the plane of these regions. Give (height, width) or "
            f"(height, width, up to {MAX_CHANNELS} channels), or use measure_stack."
        )


def measure_source(
    regions: Iterable[Region],
    source: ImageSource,
    intensities: bool = True,
    *,
    nesting: Nesting = NO_JOB,
) -> list[Row]:
    """Measure objects plane by plane. Without `intensities`, no pixel is read.

    The job's groups are counted in their parents even if this image has none of their objects.
    """
    return Measurer(source, intensities=intensities).rows(regions, nesting=nesting)


def mean_values(pieces: Sequence[Region], image: Any) -> np.ndarray:
    """Return the mean of each channel over the regions' pixels, leaving missing values out."""
    values = values_inside(pieces, image).astype(float)
    return values.mean(axis=0) if len(values) else np.full(values.shape[1], np.nan)


class Measurer:
    """This measures a source's objects, and remembers each for as long as its regions live.

    It notices new channel names or a new pixel size. If the pixels change, make a new one.
    """

    def __init__(self, source: ImageSource, *, intensities: bool = True) -> None:
        self._source, self._reads_pixels = source, intensities
        self._measurers: dict[tuple[Plane, Calibration, tuple[str, ...]], _PlaneMeasurer] = {}

    @cached_property
    def _white(self) -> float | None:
        return white_of(self._source) if self._source.rgb else None

    def rows(self, regions: Iterable[Region], *, nesting: Nesting = NO_JOB) -> list[Row]:
        """Return the rows of `measure_source`, which the caller may change."""
        source, families = self._source, families_of(regions, nesting)
        channels = source.channels
        intensities = Intensities(channels, source.rgb, self._white) if self._reads_pixels else None
        measurers = {}
        for plane in families:
            calibration, shape = source.calibration(plane), plane.shape_in(source.shape)
            fresh = _PlaneMeasurer(
                calibration, shape, intensities, partial(pixels_of, source, plane)
            )
            measurers[plane] = self._measurers.setdefault((plane, calibration, channels), fresh)
        return _table(families, measurers, intensities)


def pixels_of(source: ImageSource, plane: Plane, objects: int) -> np.ndarray | PlaneReader:
    """Return a plane for measuring so many objects: whole, or to be read by windows."""
    is_large = math.prod(plane.shape_in(source.shape)) > _MAX_PIXELS_READ_WHOLE
    by_window = is_large or objects <= _MAX_READ_BY_WINDOW
    return PlaneReader(source, plane) if by_window else source.read(plane)


@dataclass(frozen=True)
class _CachedRow:
    made_from: list[ref[Region]]  # the object's pieces, and then those of its nuclei or neighbours
    row: Row


class _PlaneMeasurer:
    """This measures what depends on an object, its nuclei, its neighbours and the pixels."""

    def __init__(
        self,
        calibration: Calibration,
        shape: Sequence[int] | None,
        intensities: Intensities | None,
        pixels_for: Callable[[int], Any],  # given the number of objects to measure
    ) -> None:
        self._calibration, self._shape = calibration, shape
        self._intensities, self._pixels_for = intensities, pixels_for
        self._cache: WeakKeyDictionary[Region, _CachedRow] = WeakKeyDictionary()
        self._surroundings: WeakKeyDictionary[Region, _CachedRow] = WeakKeyDictionary()

    def rows(self, family: Family) -> dict[int, Row]:
        """Return each object's row by id, measuring only what has changed."""
        rows, unknown = {}, {}
        for label, pieces in family.objects.items():
            made_from = list(map(ref, pieces + family.nucleus_pieces(label)))
            known = self._cache.get(pieces[0])
            if known and known.made_from == made_from:
                rows[label] = known.row
            else:
                unknown[label] = made_from
        pixels = self._pixels_for(len(unknown)) if self._intensities else None
        for label in sorted(unknown, key=family.nuclei.__contains__):  # nuclei before their cells
            pieces = family.objects[label]
            if family.groups[label] in family.nesting.regions:  # it may be as large as a slide
                item = MeasuredObject(pieces, self._calibration)
                rows[label] = {name: COLUMNS[name](item) for name in _OF_REGIONS}
                continue
            rows[label] = self._measure(pieces, pixels)
            if label in family.nuclei:
                rows[label] |= self._measure_parts(label, family, rows, pixels)
            self._cache[pieces[0]] = _CachedRow(unknown[label], rows[label])
        for label, nearby in pieces_nearby(family).items():
            rows[label] = rows[label] | self._around(family.objects[label], nearby, pixels)
        for label, distance in nearest_neighbours(list(rows.values())).items():
            rows[label]["nearest_neighbour"] = distance
        return rows

    def _around(self, pieces: Sequence[Region], nearby: Sequence[Region], pixels: Any) -> Row:
        """Return an object's touching neighbours and local background."""
        made_from = list(map(ref, (*pieces, *nearby)))
        known = self._surroundings.get(pieces[0])
        if known and known.made_from == made_from:
            return known.row
        row: Row = {"touching_neighbours": count_touching(pieces, nearby)}
        if self._intensities:
            row |= self._intensities.of_background_values(background_values(pieces, nearby, pixels))
        self._surroundings[pieces[0]] = _CachedRow(made_from, row)
        return row

    def _measure_parts(
        self, cell: int, family: Family, rows: Mapping[int, Row], pixels: Any
    ) -> Row:
        """Return the columns of a cell's nucleus and cytoplasm. Several nuclei count as one."""
        (first, *others), nuclei = family.nuclei[cell], family.nucleus_pieces(cell)
        nucleus = rows[first] if first in rows and not others else self._measure(nuclei, pixels)
        row = of_nucleus(nucleus, self._intensities)
        if self._intensities:
            row |= self._intensities.of_cytoplasm(family.objects[cell], nuclei, pixels)
        return row

    def _measure(self, pieces: Sequence[Region], pixels: Any) -> Row:
        item = MeasuredObject(pieces, self._calibration)
        row = {name: column(item) for name, column in COLUMNS.items()}
        for name in ONLY_WHERE_USED:
            if row[name] is None:
                del row[name]
        row |= measure_shape(pieces, self._calibration)
        if self._shape is not None:
            row["touches_frame"] = int(touches_frame(pieces, self._shape))
        if self._intensities:
            row |= self._intensities.of_object(pieces, pixels)
        return row


def _table(
    families: Mapping[Plane, Family],
    measurers: Mapping[Plane, _PlaneMeasurer],
    intensities: Intensities | None,
) -> list[Row]:
    """Join what is measured of each object with its relations, in rows with the same columns."""
    parts = []
    counts = count_rows(list(families.values()))
    for (plane, family), relations in zip(families.items(), counts, strict=True):
        own = measurers[plane].rows(family)
        for label, parent in family.parents.items():
            relations[label]["parent"] = parent
        parts += [(own[label], relations[label]) for label in sorted(own)]
    blank = dict.fromkeys(_ordered_columns(parts, intensities))
    return [{**blank, **own, **relations} for own, relations in parts]


def _ordered_columns(
    parts: Sequence[tuple[Row, Row]], intensities: Intensities | None
) -> list[str]:
    """List the columns that any object has, in an order that does not depend on the objects."""
    used: set[str] = set().union(*(row for part in parts for row in part))
    counted = {name for _, relations in parts for name in relations} - {"parent"}
    counts = sorted(counted, key=lambda name: (name != count_columns([None])[None], name))
    order = [*COLUMNS, *(intensities.mean_columns if intensities else ()), *SHAPE_COLUMNS, *counts]
    if intensities:
        order += intensities.columns + intensities.cytoplasm_columns
        order += intensities.background_columns + intensities.correlation_columns
    order += [*nucleus_columns(intensities), *NEIGHBOUR_COLUMNS]
    return [name for name in order if name in used]
