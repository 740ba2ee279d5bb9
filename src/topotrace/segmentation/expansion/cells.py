"""A cell round each nucleus, as far as a stain shows or by a distance."""

from collections.abc import Generator, Iterable, Sequence

import numpy as np
import shapely
from scipy import ndimage as ndi

from topotrace.curves.overlap import valid_area
from topotrace.curves.raster import label_type
from topotrace.curves.region import Region, by_plane, numbered
from topotrace.errors import TopoTraceError
from topotrace.generators import map_yields, run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.models.model import Model
from topotrace.segmentation.expansion.cell_labels import outlined, paint, seed_labels, whole_cells
from topotrace.segmentation.expansion.growth import grow_cells

_ARC_SIDES = 32  # to a quarter turn, which misses a circle by 0.03 % of its radius


def expand(
    image: np.ndarray | NormalisedImage,
    regions: Iterable[Region],
    *,
    distance: float | None = None,
    spacing: Sequence[float] = (1, 1),
    model: Model | None = None,
    rgb: bool | None = None,
) -> list[Region]:
    """Grow a cell round each nucleus. Each is one piece, holds its nucleus and overlaps no other.

    Parameters
    ----------
    image : (H, W) or (H, W, channels) array
        A stain of the cytoplasm or of the membranes, light on dark or dark on light.
    regions : iterable of Region
        The nuclei. Those without a label are numbered, and pieces with one label give one cell.
    distance : float, optional
        Ignore the stain, and take the pixels within this distance of a nucleus's outline. A pixel
        within reach of several goes to the nearest.
    spacing : pair of float
        A pixel's height and width, in the unit of `distance`.
    model : Model, optional
        A model of whole cells, which then decides how far each goes.
    rgb : bool, optional
        Whether three or four channels are a colour picture, as in `segment`.

    Returns
    -------
    cells : list of Region
        Each has its nucleus's label. A nucleus with no stain round it grows by one pixel, and one
        that lies outside the image gets no cell.

    Examples
    --------
    >>> import numpy as np
    >>> from topotrace import expand, from_labels, to_labels
    >>> radius = np.hypot(*np.ogrid[-32:32, -32:32])
    >>> (cell,) = expand(radius < 20, from_labels(radius < 8))
    >>> cell.label, round((cell.area / np.pi) ** 0.5)
    (1, 20)
    """
    image = NormalisedImage.of(image, rgb)
    return run_to_end(iter_expand(image, regions, distance=distance, spacing=spacing, model=model))


def iter_expand(
    image: np.ndarray | NormalisedImage,
    regions: Iterable[Region],
    *,
    distance: float | None = None,
    spacing: Sequence[float] = (1, 1),
    model: Model | None = None,
    obstacles: Iterable[Region] = (),
) -> Generator[np.ndarray, None, list[Region]]:
    """Do as `expand` does, yielding label images as the cells grow. No cell enters an obstacle."""
    image, nuclei, obstacles = NormalisedImage.of(image), numbered(regions), list(obstacles)
    steps = _checked_spacing(spacing)
    if distance is not None and not 0 <= distance < np.inf:
        raise TopoTraceError(f"The distance must be a number from 0 up, not {distance}.")
    if len(by_plane(nuclei)) > 1:
        raise TopoTraceError("The nuclei lie on several planes. Expand one plane at a time.")
    labels = [0, *dict.fromkeys(nucleus.label or 0 for nucleus in nuclei)]
    place_of = {label: place for place, label in enumerate(labels)}
    places = [place_of[nucleus.label or 0] for nucleus in nuclei]
    seeds = seed_labels(nuclei, places, obstacles, image.shape)
    if seeds.max() <= 0:
        return []
    lookup = np.array(labels, label_type(nuclei))

    def shown(cells: np.ndarray) -> np.ndarray:
        return lookup[np.maximum(cells, 0)]

    yield shown(seeds)
    if distance is None:
        grown = yield from map_yields(grow_cells(image, seeds, steps, model), shown)
    else:
        grown = _grow_by_distance(nuclei, seeds, distance, steps)
    cells = whole_cells(grown, seeds)
    yield shown(cells)
    return [
        cell.labelled(labels[cell.label or 0]).placed(nuclei[0].lies_in)
        for cell in outlined(cells, obstacles)
    ]


def _checked_spacing(spacing: Sequence[float]) -> np.ndarray:
    steps = np.asarray(spacing, float)
    if steps.shape != (2,) or not (np.isfinite(steps) & (steps > 0)).all():
        raise TopoTraceError(f"The spacing is a pixel's height and width, above 0, not {spacing}.")
    return steps


def _grow_by_distance(
    nuclei: Sequence[Region], seeds: np.ndarray, distance: float, spacing: np.ndarray
) -> np.ndarray:
    """Give each pixel within the distance of any outline to the nearest nucleus."""
    gaps, nearest = ndi.distance_transform_edt(seeds <= 0, spacing, return_indices=True)
    reached = np.ones_like(seeds)
    if distance < gaps.max() + spacing.max():
        reached[:] = 0
        for nucleus in nuclei:
            area = shapely.transform(valid_area(nucleus), lambda points: points * spacing)
            reach = area.buffer(distance, quad_segs=_ARC_SIDES)
            paint(reached, shapely.transform(reach, lambda points: points / spacing), 1)
    return seeds[tuple(nearest)] * reached
