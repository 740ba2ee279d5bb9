"""One group's objects on a plane, found in overlapping tiles. A small plane is a single tile.

An object belongs to the tile that holds its middle, and a cell to its nucleus's tile.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
import shapely

from topotrace.candidates.choice import reference_shape
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.curves.region import Region, by_label
from topotrace.curves.search_area import SearchArea
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import calibrated_recipe
from topotrace.imaging.source import ImageSource
from topotrace.imaging.survey import Extent, extent_of, has_values
from topotrace.jobs.groups import Group, Groups, view_for
from topotrace.jobs.regions import RegionsByGroup, search_area
from topotrace.jobs.seams import LEEWAY, TileObject, boxes_of, joined
from topotrace.jobs.units import reach_of
from topotrace.parameters import ChoiceSettings
from topotrace.segmentation.counts import wanted_count
from topotrace.segmentation.doubt import segment_with_doubts
from topotrace.segmentation.expansion.cells import iter_expand
from topotrace.segmentation.limits import Limits, is_dropped, marked_outside
from topotrace.segmentation.shared_settings import SharedSettings
from topotrace.shape.registration import shape_distance

TILE = 2048  # pixels on a side, by default
OVERLAPS = (128, 384, 1536)  # pixels; each is tried until none of a tile's objects is cut short
# A tile that starts at a multiple of this is shrunk and pooled in the whole image's own blocks.
_ALIGNMENT = 128
# A tile this near a region is read too, since an object's centroid is not the middle of its box.
_REGION_MARGIN = 32

# As `Runner.map`, it yields each task with its result or its error, in any order.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[tuple[Any, Any]]]


def in_turn(function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Do the tasks in this process, one after another."""
    return ((task, function(task)) for task in tasks)


@dataclass(frozen=True, eq=False)
class Tiling:
    """One group of a job, and the image that it is found in. It can be sent to workers."""

    open_image: Callable[[], ImageSource]
    groups: Groups
    name: str | None
    side: int
    regions: RegionsByGroup = field(default_factory=dict)  # those that confine the group

    @property
    def group(self) -> Group:
        return self.groups[self.name]

    def view(self) -> ImageSource:
        return view_for(self.open_image(), self.groups, self.name)

    def area(self, plane: Plane) -> SearchArea | None:
        """Return where the group is sought on a plane, or None if that is everywhere."""
        return search_area(self.group, self.regions, plane)

    def outline(self, planes: Sequence[Plane], share: Map) -> list[Region]:
        """Find the objects of each plane, labelled from 1. All tiles share their settings."""
        view, model = self.view(), self.group.model
        recipe = calibrated_recipe(self.group.recipe, view)
        tiles = self._searched_tiles(planes)
        if not tiles:
            return []
        if len(self._tiles(planes)) == 1:
            image = NormalisedImage(view.read(planes[0]), view.rgb, recipe.image)
            found = segment_with_doubts(image, model, recipe, self.area(planes[0]))
            return [each.placed(planes[0]) for each in found]
        extents = dict(zip(tiles, _results(_extent, tiles, share), strict=True))
        read = partial(_read, view, overlap=OVERLAPS[0])
        shared = SharedSettings.choose(extents, read, view.rgb, recipe, model)
        if shared is None:
            return []
        return [
            piece.labelled(label).placed(plane)
            for plane in planes
            for label, pieces in enumerate(self._outline_plane(plane, shared, share), 1)
            for piece in pieces
        ]

    def grow(self, plane: Plane, nuclei: Sequence[Region], share: Map) -> list[Region]:
        """Return a cell round each nucleus of a plane, with that nucleus's label."""
        objects = list(by_label(nuclei).values())
        middles = _middles(objects)
        tiles = [
            replace(tile, nuclei=list(compress(objects, tile.holds(middles, OVERLAPS[-1]))))
            for tile in self._tiles([plane])
            if tile.holds(middles, 0).any()
        ]
        cells = [each for of_tile in _results(_find, tiles, share) for each in of_tile]
        return [piece for pieces in joined(cells, drop_twins=False) for piece in pieces]

    def limits(self, plane: Plane, share: Map) -> Limits:
        """Return the limits on a whole plane. Padding is looked for only if a limit needs it."""
        settings = self.group.recipe.choose
        needs_frame = settings.drop_on_frame or settings.max_distance < 1
        pictures = _results(_picture, self._tiles([plane]), share) if needs_frame else []
        if not any(each.is_padded for each in pictures if each):
            return Limits.within(settings, self.view().shape[-2:])
        low = np.min([each.low for each in pictures if each], axis=0)
        high = np.max([each.high for each in pictures if each], axis=0)
        return Limits(settings, _window(low, high))

    def _tiles(self, planes: Sequence[Plane]) -> list["Tile"]:
        rows, columns = (range(0, size, self.side) for size in self.view().shape[-2:])
        corners = list(product(rows, columns))
        bare = replace(self, regions={})  # which is less to send to each worker
        return [Tile(bare, plane, corner) for plane in planes for corner in corners]

    def _searched_tiles(self, planes: Sequence[Plane]) -> list["Tile"]:
        """Return the tiles that reach into the search area. No other is read."""
        areas = {plane: self.area(plane) for plane in planes}
        return [tile for tile in self._tiles(planes) if tile.meets(areas[tile.plane])]

    def _outline_plane(
        self, plane: Plane, shared: SharedSettings, share: Map
    ) -> list[list[Region]]:
        """Return the pieces of each object, best first and as if the plane were outlined whole."""
        tiles, settings = self._searched_tiles([plane]), self.group.recipe.choose
        area = self.area(plane)

        def outlined(choose: ChoiceSettings) -> list[list[Region]]:
            own = replace(shared, recipe=shared.recipe.model_copy(update={"choose": choose}))
            found = _results(_find, [replace(tile, shared=own) for tile in tiles], share)
            objects = joined([each for of_tile in found for each in of_tile], drop_twins=True)
            return [marked_outside(pieces, area) for pieces in objects] if area else objects

        if len(tiles) == 1 and not area:
            return outlined(settings)
        # The centre, the best score and the count are those of the plane, and not of a tile.
        in_tile = settings.replace(max_distance=1, min_score=0, count=None, learnt_count=False)
        limits = self.limits(plane, share)
        kept, dropped = self._choose(outlined(in_tile), limits)
        count = wanted_count(self.group.model.topology if self.group.model else None, settings)
        if len(kept) < (count or 0):  # so those that do not stand out are tried too
            enough = settings.count and settings.count + len(dropped)
            in_tile = settings.replace(max_distance=1, min_score=0, count=enough)
            kept, dropped = self._choose(outlined(in_tile), limits)
        return kept[:count] + dropped

    def _choose(
        self, objects: Sequence[list[Region]], limits: Limits
    ) -> tuple[list[list[Region]], list[list[Region]]]:
        """Return the objects that score well enough, best first, and then the dropped ones."""
        settings = limits.settings
        lowest = settings.min_score * max(map(_score, objects), default=0)
        ranked = sorted((x for x in objects if _score(x) >= lowest), key=_score, reverse=True)
        shapes = self.group.model.shape if self.group.model else None
        if (shape := reference_shape(settings, shapes, None)) is not None:
            ranked.sort(key=lambda pieces: shape_distance(pieces[0].outline, shape, rough=True))
        marked = [limits.marked(pieces) for pieces in ranked]
        return [x for x in marked if not is_dropped(x[0])], [x for x in marked if is_dropped(x[0])]


@dataclass(frozen=True, eq=False)
class Tile:
    """One worker's task: a group's objects in one square of one plane."""

    tiling: Tiling
    plane: Plane
    corner: tuple[int, int]
    shared: SharedSettings | None = None  # for outlining, once the whole image has been surveyed
    nuclei: Sequence[Sequence[Region]] = ()  # for expanding: those within the widest overlap

    def holds(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Tell which of the (N, 2) points lie in the tile or within a margin of it."""
        offsets = points - self.corner
        return ((offsets >= -margin) & (offsets < self.tiling.side + margin)).all(axis=1)

    def meets(self, area: SearchArea | None) -> bool:
        """Tell whether any of the tile's objects could lie in an area."""
        low, high = np.add.outer([-_REGION_MARGIN, self.tiling.side + _REGION_MARGIN], self.corner)
        return area is None or area.meets(shapely.box(*low, *high))

    def bounds(self, shape: Sequence[int], overlap: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the first corner and the end of the tile with an overlap, within the image."""
        start = np.array(self.corner)
        stop = start + self.tiling.side
        return np.maximum(start - overlap, 0), np.minimum(stop + overlap, shape[-2:])


class _Picture(NamedTuple):
    """The part of a tile that is no padding, in the whole image's coordinates."""

    low: np.ndarray
    high: np.ndarray
    is_padded: bool


def _results(function: Callable[[Tile], Any], tiles: Sequence[Tile], share: Map) -> list[Any]:
    """Return each tile's result in the tiles' order, however the workers finish."""
    results = {}
    for tile, result in share(function, tiles):
        if isinstance(result, Exception):
            raise result
        results[tile] = result
    return [results[tile] for tile in tiles]


def _extent(tile: Tile) -> Extent | None:
    view = tile.tiling.view()
    return extent_of(_read(view, tile), view.rgb, tile.tiling.group.recipe.image.padding)


def _read(view: ImageSource, tile: Tile, overlap: int = 0) -> np.ndarray:
    """Read a tile. One at the image's edge is moved inwards, so that it is no mere sliver."""
    side, start = tile.tiling.side + 2 * overlap, np.subtract(tile.corner, overlap)
    low = np.maximum(np.minimum(start, np.subtract(view.shape[-2:], side)), 0)
    return view.read(tile.plane, _window(low, low + side))


def _picture(tile: Tile) -> _Picture | None:
    """Return None for a tile that is blank, and so may be all padding."""
    view = tile.tiling.view()
    low, high = tile.bounds(view.shape, OVERLAPS[0])
    pixels = view.read(tile.plane, _window(low, high))
    if not has_values(pixels) or (pixels == pixels[0, 0]).all():
        return None
    image = NormalisedImage(pixels, view.rgb, tile.tiling.group.recipe.image)
    start, stop = np.transpose([(span.start, span.stop) for span in image.data_box])
    return _Picture(low + start, low + stop, image.has_gaps)


def _find(tile: Tile) -> list[TileObject]:
    """Return a tile's own objects, in the whole image's coordinates."""
    view = tile.tiling.view()
    shape = view.shape[-2:]

    def near_seam(low: np.ndarray, high: np.ndarray, reach: float) -> np.ndarray:
        at_start = (boxes[:, 0] < low + reach) & (low > 0)
        return (at_start | (boxes[:, 1] > high - 1 - reach) & (high < shape)).any(axis=1)

    for overlap in OVERLAPS:
        low, high = tile.bounds(shape, overlap)
        low -= low % _ALIGNMENT
        pixels = view.read(tile.plane, _window(low, high))
        if tile.shared:
            objects = _outlined(tile, tile.shared, pixels, view.rgb, low)
        else:
            objects = _expanded(tile, view, pixels, low, overlap)
        boxes = boxes_of(objects)
        if not near_seam(low, high, 1).any():
            break
    # Another tile's object can reach only about as far in as the largest here is wide.
    on_seam = near_seam(*tile.bounds(shape, 0), np.ptp(boxes, axis=1).max(initial=0) + LEEWAY)
    return list(map(TileObject, objects, on_seam.tolist()))


def _outlined(
    tile: Tile, shared: SharedSettings, pixels: np.ndarray, rgb: bool, low: np.ndarray
) -> list[list[Region]]:
    regions = _moved(shared.segment(pixels, rgb, tile.tiling.group.model), low)
    objects = list(by_label(regions).values())
    return list(compress(objects, tile.holds(_middles(objects), LEEWAY)))


def _expanded(
    tile: Tile, view: ImageSource, pixels: np.ndarray, low: np.ndarray, overlap: int
) -> list[list[Region]]:
    """Grow the tile's cells, with the neighbouring tiles' nuclei to hold them back."""
    if not has_values(pixels):
        return []
    middles = _middles(tile.nuclei)
    near = [piece for each in compress(tile.nuclei, tile.holds(middles, overlap)) for piece in each]
    own = {pieces[0].label for pieces in compress(tile.nuclei, tile.holds(middles, 0))}
    recipe, model = calibrated_recipe(tile.tiling.group.recipe, view), tile.tiling.group.model
    distance, spacing = reach_of(recipe.expand, view.calibration(tile.plane))
    image, nuclei = NormalisedImage(pixels, view.rgb, recipe.image), _moved(near, -low)
    cells = run_to_end(iter_expand(image, nuclei, distance=distance, spacing=spacing, model=model))
    return list(by_label(_moved([cell for cell in cells if cell.label in own], low)).values())


def _score(pieces: Sequence[Region]) -> float:
    return max(piece.score or 0 for piece in pieces)


def _middles(objects: Sequence[Sequence[Region]]) -> np.ndarray:
    return np.maximum(boxes_of(objects).mean(axis=1), 0)


def _window(low: np.ndarray, high: np.ndarray) -> Window:
    return np.s_[int(low[0]) : int(high[0]), int(low[1]) : int(high[1])]


def _moved(regions: Iterable[Region], offset: np.ndarray) -> list[Region]:
    return [region.shifted(offset).with_attributes(doubt=region.doubt) for region in regions]
