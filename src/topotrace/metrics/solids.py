"""The size, shape and intensities of solids, from their outlines on each slice."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane
from topotrace.imaging.source import ImageSource
from topotrace.imaging.white import white_of
from topotrace.metrics.columns import Row
from topotrace.metrics.intensities import Intensities, of_nucleus, values_inside
from topotrace.metrics.measurements import pixels_of
from topotrace.metrics.relations import Family, valid_polygon
from topotrace.metrics.shapes import smooth_length, touches_frame


class StackGeometry(NamedTuple):
    """A stack's shape, which of its axes is depth, and the step along each axis in one unit."""

    shape: tuple[int, ...]
    depth_axis: int
    steps: np.ndarray
    unit: str

    @property
    def space(self) -> list[int]:
        return [self.depth_axis, len(self.shape) - 2, len(self.shape) - 1]


class _SliceShape(NamedTuple):
    """What a slice shows of a solid, in the stack's unit."""

    shape: shapely.Geometry
    perimeter: float


def measure_solid(regions: Sequence[Region], geometry: StackGeometry) -> Row:
    """Return a solid's size, place and shape. Each slice stands for a slab one step thick.

    If it was outlined in several views, that with the most outlines is measured.
    """
    ((axes, _),) = Counter(region.lies_in.axes for region in regions).most_common(1)
    regions = [region for region in regions if region.lies_in.axes == axes]
    if not set(axes) <= set(geometry.space):  # a view along time shows no solid
        return {}
    (across,) = set(geometry.space) - set(axes)
    spacing, step = geometry.steps[list(axes)], float(geometry.steps[across])
    centres = np.concatenate(
        [each.lies_in.embed(shapely.get_coordinates(each.polygon.centroid)) for each in regions]
    )
    slices = defaultdict(list)
    for region, index in zip(regions, centres[:, across].astype(int).tolist(), strict=True):
        slices[index].append(region)
    areas = np.array([region.area for region in regions])
    volume = float(areas.sum() * spacing.prod() * step)
    surface = _surface({at: _slice_shape(pieces, spacing) for at, pieces in slices.items()}, step)
    centre = np.average(centres, axis=0, weights=areas if volume else None) * geometry.steps
    depth, row, column = centre[geometry.space].tolist()
    ball_surface = (36 * math.pi * volume**2) ** (1 / 3)
    at_end = min(slices) == 0 or max(slices) == geometry.shape[across] - 1
    at_side = touches_frame(regions, regions[0].lies_in.shape_in(geometry.shape))
    return {
        "volume": volume,
        "surface": surface,
        "sphericity": min(ball_surface / surface, 1.0) if surface else math.nan,
        "centre_depth": depth,
        "centre_row": row,
        "centre_column": column,
        "unit": geometry.unit,
        "slices": len(slices),
        "touches_frame": int(at_end or at_side),
    }


def _slice_shape(pieces: Sequence[Region], spacing: np.ndarray) -> _SliceShape:
    shape = shapely.union_all([valid_polygon(piece) for piece in pieces])
    perimeter = sum(smooth_length(ring, spacing) for piece in pieces for ring in piece.rings)
    return _SliceShape(shapely.transform(shape, lambda points: points * spacing), perimeter)


def _surface(sections: Mapping[int, _SliceShape], step: float) -> float:
    """Add up a sloping band between each two slices, and a cap at each end.

    Seen from the side, a band is a perimeter long and a step high; seen from above, it is what
    only one of its slices covers. Its area follows by Pythagoras, so the steps do not count.
    """
    surface = 0.0
    for index, section in sections.items():
        caps = (index - 1 not in sections) + (index + 1 not in sections)
        surface += caps * math.hypot(section.perimeter * step / 2, section.shape.area)
    for below, above in pairwise(sorted(sections)):
        if above == below + 1:
            first, second = sections[below], sections[above]
            ledge = first.shape.symmetric_difference(second.shape).area
            surface += math.hypot((first.perimeter + second.perimeter) / 2 * step, ledge)
    return surface


def solid_intensities(family: Family, source: ImageSource) -> Iterator[tuple[int, Row]]:
    """Yield each solid's id and statistics. Its voxels are kept only until its last slice."""
    intensities = Intensities(source.channels, source.rgb, white_of(source) if source.rgb else None)
    planes: dict[Plane, dict[int, list[Region]]] = defaultdict(dict)
    for label, regions in family.objects.items():
        for plane, pieces in by_plane(regions).items():
            planes[plane][label] = pieces
    last = {label: plane for plane in sorted(planes) for label in planes[plane]}
    inside, cytoplasm, nucleus = defaultdict(list), defaultdict(list), defaultdict(list)
    cells_of = defaultdict(list)
    for cell, own in family.nuclei.items():
        for each in own:
            cells_of[each].append(cell)
            last[cell] = max(last[cell], last[each])  # a nucleus may stick out of its cell
        planes[last[cell]].setdefault(cell, [])
    for plane, objects in sorted(planes.items()):
        pixels = pixels_of(source, plane, len(objects))
        for label, pieces in objects.items():
            if not pieces:
                continue
            inside[label].append(values_inside(pieces, pixels))
            for cell in cells_of[label]:
                nucleus[cell].append(inside[label][-1])
            if label in family.nuclei:
                nuclei = [piece for each in family.nuclei[label] for piece in objects.get(each, ())]
                cytoplasm[label].append(values_inside(pieces, pixels, nuclei))
        for label in objects:
            if plane == last[label]:
                row = intensities.of_values(np.concatenate(inside.pop(label)))
                if label in family.nuclei:
                    row |= intensities.of_cytoplasm_values(np.concatenate(cytoplasm.pop(label)))
                    own_row = intensities.of_values(np.concatenate(nucleus.pop(label)))
                    row |= of_nucleus(own_row, intensities)
                yield label, row
