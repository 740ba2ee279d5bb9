"""A job on a large image, as overlapping tiles.

An object belongs to the tile that holds its middle, and a cell to its nucleus's tile.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product
from typing import Any

import numpy as np

from topotrace.batch.seams import LEEWAY, TileObject, boxes_of, joined, pieces_by_label
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region
from topotrace.imaging.buffered import BufferedSource
from topotrace.imaging.normalised import MAX_PIXELS
from topotrace.imaging.source import ImageSource
from topotrace.imaging.survey import Extent, extent_of
from topotrace.io.images import ImageFile
from topotrace.jobs.analysis import Analysis, analyse
from topotrace.jobs.checks import check_job
from topotrace.jobs.finding import Finder, find_groups, grow_cells, view_for
from topotrace.jobs.groups import Groups
from topotrace.segmentation.counts import wanted_count
from topotrace.segmentation.limits import Limits, is_dropped
from topotrace.segmentation.shared_settings import SharedSettings

TILE = 2048  # pixels on a side, by default
_MAX_TILES_WHOLE = 4  # a plane with more pixels than this many tiles is tiled
_OVERLAPS = (96, 384, 1536)  # pixels; each is tried until none of a tile's objects is cut short

# As `Runner.map`, it yields each task with its result or its error, in any order.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[tuple[Any, Any]]]


@dataclass(frozen=True, eq=False)
class Tile:
    """One worker's task: a group's objects in one square of one plane."""

    open_image: Callable[[], ImageFile]
    groups: Groups
    group: str | None
    side: int
    plane: Plane
    corner: tuple[int, int]
    shared: SharedSettings | None = None  # for outlining, once the whole image has been surveyed
    nuclei: Sequence[Sequence[Region]] = ()  # for expanding: those within the widest overlap

    def view(self) -> ImageSource:
        return view_for(self.open_image(), self.groups, self.group)

    def holds(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Tell which of the (N, 2) points lie in the tile or within a margin of it."""
        offsets = points - self.corner
        return ((offsets >= -margin) & (offsets < self.side + margin)).all(axis=1)


def is_tiled(image: ImageSource, groups: Groups, side: int) -> bool:
    """Tell whether an image is too large to be worked on a whole plane at a time."""
    size = image.shape[-2] * image.shape[-1]
    # An object that fills the picture is in no one tile.
    is_framed = any(group.model and group.model.size.is_framed for group in groups.values())
    return size > _MAX_TILES_WHOLE * side**2 and not (is_framed and size <= MAX_PIXELS)


def run_in_tiles(
    open_image: Callable[[], ImageFile], groups: Groups, side: int, share: Map
) -> Analysis:
    """Run a job on every plane, whose tiles `share` hands to the workers."""
    image = open_image()
    check_job(image, groups)
    planes = image.planes()
    height, width = image.shape[-2:]
    corners = list(product(range(0, height, side), range(0, width, side)))

    def finder_of(name: str | None) -> Finder:
        tiles = {
            plane: [Tile(open_image, groups, name, side, plane, corner) for corner in corners]
            for plane in planes
        }
        if groups[name].recipe.expand.enabled:
            limits = Limits.within(groups[name].recipe.choose, (height, width))
            return lambda plane, nuclei: limits.marked(_expand_plane(tiles[plane], nuclei, share))
        shared = _survey([tile for plane in planes for tile in tiles[plane]], share)
        return lambda plane, _: _outline_plane(tiles[plane], shared, share) if shared else []

    regions = find_groups(planes, groups, finder_of)
    return analyse(regions, BufferedSource(image, side), groups)


def _results(function: Callable[[Tile], Any], tiles: Sequence[Tile], share: Map) -> list[Any]:
    """Return each tile's result in the tiles' order, however the workers finish."""
    results = {}
    for tile, result in share(function, tiles):
        if isinstance(result, Exception):
            raise result
        results[tile] = result
    return [results[tile] for tile in tiles]


def _survey(tiles: Sequence[Tile], share: Map) -> SharedSettings | None:
    """Read every tile once, and choose the range and the settings. None means that all is blank."""
    extents = dict(zip(tiles, _results(_extent, tiles, share), strict=True))
    view, group = tiles[0].view(), tiles[0].groups[tiles[0].group]
    return SharedSettings.choose(extents, partial(_read, view), view.rgb, group.recipe, group.model)


def _extent(tile: Tile) -> Extent | None:
    view = tile.view()
    return extent_of(_read(view, tile), view.rgb)


def _read(view: ImageSource, tile: Tile) -> np.ndarray:
    """Read a tile. The last in a row or column starts earlier, so that it is no mere sliver."""
    top, left = np.maximum(np.minimum(tile.corner, np.subtract(view.shape[-2:], tile.side)), 0)
    return view.read(tile.plane, np.s_[top : top + tile.side, left : left + tile.side])


def _outline_plane(tiles: Sequence[Tile], shared: SharedSettings, share: Map) -> list[Region]:
    found = _results(_find, [replace(tile, shared=shared) for tile in tiles], share)
    objects = joined([each for of_tile in found for each in of_tile], drop_twins=True)
    group = tiles[0].groups[tiles[0].group]
    if count := wanted_count(group.model, group.recipe.choose):
        firsts = [pieces[0] for pieces in objects if not is_dropped(pieces[0])]
        surplus = set(sorted(firsts, key=lambda region: -(region.score or 0))[count:])
        objects = [pieces for pieces in objects if pieces[0] not in surplus]
    return [piece.labelled(label) for label, pieces in enumerate(objects, 1) for piece in pieces]


def _expand_plane(tiles: Sequence[Tile], nuclei: Sequence[Region], share: Map) -> list[Region]:
    objects = pieces_by_label(nuclei)
    middles = _middles(objects)
    tasks = [
        replace(tile, nuclei=list(compress(objects, tile.holds(middles, _OVERLAPS[-1]))))
        for tile in tiles
        if tile.holds(middles, 0).any()
    ]
    cells = [each for of_tile in _results(_find, tasks, share) for each in of_tile]
    return [piece for pieces in joined(cells, drop_twins=False) for piece in pieces]


def _middles(objects: Sequence[Sequence[Region]]) -> np.ndarray:
    return np.maximum(boxes_of(objects).mean(axis=1), 0)


def _find(tile: Tile) -> list[TileObject]:
    """Return a tile's own objects, in the whole image's coordinates."""
    view = tile.view()
    shape, start = np.array(view.shape[-2:]), np.array(tile.corner)
    stop = start + tile.side
    for overlap in _OVERLAPS:
        low, high = np.maximum(start - overlap, 0), np.minimum(stop + overlap, shape)
        pixels = view.read(tile.plane, np.s_[low[0] : high[0], low[1] : high[1]])
        if tile.shared:
            objects = _outlined(tile, tile.shared, pixels, view.rgb, low)
        else:
            objects = _expanded(tile, view, pixels, low, overlap)
        boxes = boxes_of(objects)
        cut_at_start = (boxes[:, 0] < low + 1) & (low > 0)
        cut_at_end = (boxes[:, 1] > high - 2) & (high < shape)
        if not (cut_at_start | cut_at_end).any():
            break
    # Another tile's object can reach only about as far in as the largest here is wide.
    reach = np.ptp(boxes, axis=1).max(initial=0) + LEEWAY
    on_seam = ((boxes[:, 0] < start + reach) | (boxes[:, 1] > stop - reach)).any(axis=1)
    return list(map(TileObject, objects, on_seam.tolist()))


def _outlined(
    tile: Tile, shared: SharedSettings, pixels: np.ndarray, rgb: bool, low: np.ndarray
) -> list[list[Region]]:
    regions = shared.segment(pixels, rgb, tile.groups[tile.group].model)
    objects = pieces_by_label(_moved(regions, low))
    return list(compress(objects, tile.holds(_middles(objects), LEEWAY)))


def _expanded(
    tile: Tile, view: ImageSource, pixels: np.ndarray, low: np.ndarray, overlap: int
) -> list[list[Region]]:
    """Grow the tile's cells, with the neighbouring tiles' nuclei to hold them back."""
    middles = _middles(tile.nuclei)
    near = [piece for each in compress(tile.nuclei, tile.holds(middles, overlap)) for piece in each]
    own = {pieces[0].label for pieces in compress(tile.nuclei, tile.holds(middles, 0))}
    expand, pixel = tile.groups[tile.group].recipe.expand, view.calibration(tile.plane)
    cells = grow_cells(pixels, view.rgb, _moved(near, -low), expand, pixel)
    return pieces_by_label(_moved([cell for cell in cells if cell.label in own], low))


def _moved(regions: Iterable[Region], offset: np.ndarray) -> list[Region]:
    return [region.shifted(offset).with_attributes(doubt=region.doubt) for region in regions]
