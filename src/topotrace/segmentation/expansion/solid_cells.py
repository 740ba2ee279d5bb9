"""Cells round solid nuclei, which reach above and below them too."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.overlap import polygons_in, valid_area
from topotrace.curves.plane import Plane
from topotrace.curves.raster import rasterise, to_labels, widened
from topotrace.curves.region import Region, by_plane
from topotrace.segmentation.expansion.cell_labels import outlined, seed_labels, whole_cells

Slices = Mapping[int, Sequence[Region]]  # labelled regions without a plane, by slice

_SURFACE = 0.3  # voxels from the centre of the nearest one to a rounded surface

# Lengths are in radii of the nucleus.
_CORE = 0.5  # the column in which the stain is followed, and the seed of a cap
_MAX_REACH = 4  # past the nucleus's pole
_POLE_BLUR = 0.5  # so far past the pole, the stain may still have the nucleus's shade
_CAP_MARGIN = 0.5  # by which a cap may overhang the cell's outline round the widest section
_MIN_GROWTH = 1.5  # of the nucleus's area; less shows no stain
_EDGE_BAND = 2  # pixels
_EDGE_PERCENTILE, _DARK_PERCENTILE = 90, 5


def iter_solid_cells(
    nuclei: Sequence[Region],
    depth_axis: int,
    shape: tuple[int, int, int],
    spacing: Sequence[float],
    distance: float | None,
    read: Callable[[Plane], np.ndarray],
    grow: Callable[[Plane, Sequence[Region]], list[Region]],
) -> Iterator[list[Region]]:
    """Yield the cells of one volume's labelled nuclei, a slice at a time.

    `shape` and `spacing` have the depth first. Without a `distance`, `read` gives a plane's stain
    and `grow` its cells round some nuclei. The regions that `grow` takes and gives have no plane.
    """
    plane_at = partial(nuclei[0].lies_in.moved, depth_axis)
    slices = {
        plane.position[plane.other_axes.index(depth_axis)]: [each.placed(Plane()) for each in own]
        for plane, own in by_plane(nuclei).items()
    }
    if distance is None:
        step = spacing[0] / float(np.sqrt(spacing[1] * spacing[2]))
        found = _cells_by_stain(
            slices,
            shape[0],
            step,
            lambda z: read(plane_at(z)),
            lambda z, own: grow(plane_at(z), own),
        )
    else:
        found = _cells_by_distance(slices, shape, distance, spacing)
    for z, cells in found:
        yield [cell.placed(plane_at(z)) for cell in cells]


def _cells_by_distance(
    nuclei: Slices, shape: tuple[int, int, int], distance: float, spacing: Sequence[float]
) -> Iterator[tuple[int, list[Region]]]:
    """Yield each slice's cells, which are the voxels within a distance of the nearest nucleus."""
    step, *pixel = spacing
    reach = min(int(distance / step + _SURFACE), shape[0])

    @lru_cache(2 * reach + 1)
    def nearest_in(z: int) -> tuple[np.ndarray, np.ndarray]:
        seeds = seed_labels(nuclei[z], [each.label or 0 for each in nuclei[z]], [], shape[1:])
        gaps, nearest = ndi.distance_transform_edt(seeds == 0, pixel, return_indices=True)
        return np.maximum(gaps - _SURFACE * min(pixel), 0).astype(np.float32), seeds[tuple(nearest)]

    for z in range(shape[0]):
        gaps, labels = np.full(shape[1:], np.inf), np.zeros(shape[1:], np.int32)
        for other in range(z - reach, z + reach + 1):
            if nuclei.get(other):
                across, nearest = nearest_in(other)
                own = np.hypot(across, max(abs(other - z) - _SURFACE, 0) * step)
                labels = np.where((own < gaps) & (own <= distance) & (nearest > 0), nearest, labels)
                gaps = np.where(nearest > 0, np.minimum(gaps, own), gaps)
        if labels.any():
            seeds = labels * (gaps == 0)
            for label, box in enumerate(ndi.find_objects(labels), 1):
                if box and not (seeds[box] == label).any():  # a cap grows from its deepest voxel
                    within = np.where(labels[box] == label, gaps[box], np.inf)
                    seeds[box][np.unravel_index(within.argmin(), within.shape)] = label
            yield z, outlined(whole_cells(labels, seeds), [])


@dataclass
class _Column:
    """The stain above and below one nucleus, against that of its cell beside it."""

    core: Region
    radius: float
    footprint: shapely.Geometry  # beyond which no cap goes
    level: np.ndarray
    contrast: float
    departures: dict[int, float] = field(default_factory=dict)  # from the level, by slice

    def caps(self, pole: int, direction: int, step: float) -> range:
        """Return the slices past a pole until the stain is halfway to what surrounds the cell."""
        last, z = pole, pole + direction
        while z in self.departures:
            if self.departures[z] < self.contrast / 2:
                last = z
            elif last != pole or abs(z - pole) * step > _POLE_BLUR * self.radius:
                break
            z += direction
        return range(pole + direction, last + direction, direction)


def _cells_by_stain(
    nuclei: Slices,
    count: int,
    step: float,
    read: Callable[[int], np.ndarray],
    grow: Callable[[int, Sequence[Region]], list[Region]],
) -> Iterator[tuple[int, list[Region]]]:
    """Yield each slice's cells, as `grow` gives them round its nuclei and round the seeds of caps.

    Slices are `step` pixels apart, and `read` gives their (H, W, channels) stain. Before the
    cells are known, slices are yielded with none, so that the work can be stopped.
    """
    sections: dict[int | None, list[tuple[int, Region]]] = defaultdict(list)
    for z in sorted(nuclei):
        for nucleus in nuclei[z]:
            sections[nucleus.label].append((z, nucleus))
    widest: dict[int, list[Region]] = defaultdict(list)
    for own in sections.values():
        z, nucleus = max(own, key=lambda section: section[1].area)
        widest[z].append(nucleus)

    columns, grown = {}, {}
    for z, middles in widest.items():
        grown[z], values = grow(z, nuclei[z]), read(z).astype(np.float32)
        cells = {cell.label: cell for cell in grown[z]}
        dark = np.nanpercentile(values, _DARK_PERCENTILE, axis=(0, 1))
        for nucleus in middles:
            cell = cells.get(nucleus.label)
            if cell and (column := _column_of(nucleus, cell, values, dark)):
                columns[nucleus.label] = column
        yield z, []
    for z in range(count):
        values = read(z)
        for label, column in columns.items():
            past = max(sections[label][0][0] - z, z - sections[label][-1][0])
            if 0 < past * step <= _MAX_REACH * column.radius:
                window, mask = rasterise(column.core, values.shape[:2])
                if mask.any():
                    mean = values[window][mask].mean(axis=0)
                    column.departures[z] = float(np.linalg.norm(mean - column.level))

    runs = [
        (column.core, column.caps(sections[label][end][0], direction, step))
        for label, column in columns.items()
        for end, direction in ((0, -1), (-1, 1))
    ]
    seeds = _cap_seeds(runs, nuclei)
    for z in sorted(nuclei.keys() | seeds.keys()):
        capped = {seed.label for seed in seeds[z]}
        result = []
        for cell in (
            grown[z] if z in grown and not capped else grow(z, [*nuclei.get(z, ()), *seeds[z]])
        ):
            if cell.label not in capped:
                result.append(cell)
            elif parts := polygons_in(valid_area(cell) & columns[cell.label].footprint):
                result.append(cell.shaped(parts[0]))
        yield z, result


def _column_of(
    nucleus: Region, cell: Region, values: np.ndarray, dark: np.ndarray
) -> _Column | None:
    """Measure a cell round its nucleus's widest section, if it has a stain there."""
    if cell.area < _MIN_GROWTH * nucleus.area:
        return None
    shape, radius = values.shape[:2], float(np.sqrt(nucleus.area / np.pi))
    window = widened(rasterise(cell, shape)[0], shape, share=0, pixels=_EDGE_BAND)
    corner, values = np.array([span.start for span in window]), values[window]
    whole, inner = (
        to_labels([each.shifted(-corner)], values.shape[:2]) > 0 for each in (cell, nucleus)
    )
    edge = ndi.binary_dilation(whole, iterations=_EDGE_BAND) & ~whole
    if not (edge.any() and (whole & ~inner).any()):
        return None
    level = np.median(values[whole & ~inner], axis=0)
    at_edge = np.percentile(np.linalg.norm(values[edge] - level, axis=1), _EDGE_PERCENTILE)
    core = valid_area(nucleus).point_on_surface().buffer(_CORE * radius)
    return _Column(
        nucleus.shaped(core),
        radius,
        valid_area(cell).buffer(_CAP_MARGIN * radius),
        level,
        max(float(at_edge), float(np.linalg.norm(level - dark))),
    )


def _cap_seeds(runs: list[tuple[Region, range]], nuclei: Slices) -> dict[int, list[Region]]:
    """Advance all caps a slice at a time. Each stops where it meets another, or a nucleus."""
    seeds: dict[int, list[Region]] = defaultdict(list)
    while runs := [(core, slices) for core, slices in runs if slices]:
        advanced = []
        for core, slices in runs:
            others = [each.polygon for each in (*nuclei.get(slices[0], ()), *seeds[slices[0]])]
            if not shapely.intersects(core.polygon, others).any():
                seeds[slices[0]].append(core)
                advanced.append((core, slices[1:]))
        runs = advanced
    return seeds
